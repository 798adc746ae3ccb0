"""Showing the bytes of a tensor as elements of another dtype."""

from libc.stdint cimport int64_t

from ctensor._abi cimport ITEM_SIZES
from ctensor._core cimport Geometry, TensorBase as Tensor, code_of, item_size, require_strided, wrap
from ctensor._geometry cimport read_geometry


def reinterpret(input: Tensor, dtype) -> Tensor:
    cdef Geometry view
    cdef int code = code_of(dtype), last = input.rank - 1
    cdef int64_t old = item_size(input), new = ITEM_SIZES[code]
    require_strided(input, "view")
    read_geometry(&view, input)
    if old == new:
        return wrap(input.storage, code, &view)
    if last < 0 or view.sizes[last] > 1 and view.strides[last] != 1:
        raise RuntimeError(f"viewing {input.dtype} as {dtype} needs a last dim whose stride is 1")
    if <size_t>input.storage.data % new:
        raise RuntimeError(f"the memory is not aligned for {dtype}: clone() the tensor first")
    view.sizes[last] = rescaled(view.sizes[last], old, new, "the size of the last dim")
    view.offset = rescaled(view.offset, old, new, "the storage offset")
    view.strides[last] = 1
    for dim in range(last):
        view.strides[dim] = rescaled(view.strides[dim], old, new, f"the stride of dim {dim}")
    return wrap(input.storage, code, &view)


cdef int64_t rescaled(count, old, new, str what) except -1:
    if count * old % new:
        raise RuntimeError(f"{what} must be divisible by {new // old} to view this dtype, but is {count}")
    return count * old // new
