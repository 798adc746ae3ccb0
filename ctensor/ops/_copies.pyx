"""The forward halves of the ops that only move elements."""

from libc.stdint cimport int64_t

from ctensor._backends.kernel cimport Kernel, copy_elements, fill_elements, row_major_copy
from ctensor._core cimport (
    Geometry, TensorBase as Tensor, dtype_of, has_shape, new_tensor, shape_list, wrap_dim,
)
from ctensor._geometry cimport expand_to, read_geometry, restrided, unsqueeze_dim
from ctensor._support cimport add_overflows

from ctensor._backends import backend_for
from ctensor._construct import allocate_like, allocate_strided
from ctensor.dtypes import promote_types
from ctensor.layouts import contiguous_format, preserve_format, strides_in_format

cdef Kernel CONCATENATE = Kernel("concatenate")


def to_copy(input: Tensor, dtype=None, memory_format=preserve_format, device=None) -> Tensor:
    backend = input.storage.backend if device is None else backend_for(device)
    if memory_format is preserve_format or memory_format is contiguous_format:
        result = allocate_like(input, dtype, memory_format is preserve_format, backend)
    else:
        strides = strides_in_format(input.shape, memory_format)
        result = allocate_strided(input.shape, strides, dtype or input.dtype, backend)
    copy_elements(result, input)
    return result


def copy(input: Tensor, src: Tensor, non_blocking) -> None:
    cdef Geometry source
    read_geometry(&source, src)
    expand_to(&source, input.rank, input.sizes)
    copy_elements(input, src)


def fill(input: Tensor, value=0) -> None:
    if not isinstance(value, Tensor):
        fill_elements(input, value)
    elif (<Tensor>value).rank == 0:
        copy_elements(input, value)
    else:
        raise RuntimeError(f"fill_ only supports 0-dimension value tensor but got {value.ndim} dimensions")


cdef Tensor join(list parts, int dim, Geometry* shape):
    cdef Tensor part, first = parts[0]
    cdef int code = first.code
    for part in parts:
        if part.code != code:
            code = promote_types(dtype_of(code), dtype_of(part.code)).code
    cdef Tensor result = new_tensor(first.storage.backend, code, shape.rank, shape.sizes)
    parts = [part if part.code == code else row_major_copy(part, code) for part in parts if part.count]
    CONCATENATE.launch(code, (result, *parts), (dim,))
    return result


cdef inline bint is_placeholder(Tensor tensor) noexcept:
    """As in PyTorch, a tensor of shape [0] can be joined to one of any shape."""
    return tensor.rank == 1 and tensor.count == 0


def cat(tensors: tuple, dim: int64_t) -> Tensor:
    cdef Geometry shape
    cdef Tensor part, model = None
    cdef int64_t total = 0
    if not tensors:
        raise ValueError("cat() expected a non-empty list of Tensors")
    for part in tensors:
        if part.rank == 0:
            raise RuntimeError("zero-dimensional tensors cannot be concatenated: use stack()")
        if model is None or is_placeholder(model):
            model = part
    read_geometry(&shape, model)
    dim = 0 if is_placeholder(model) else wrap_dim(dim, model.rank)
    for position, part in enumerate(tensors):
        if is_placeholder(part):
            continue
        if part.rank == shape.rank:
            shape.sizes[dim] = part.sizes[dim]
        if not has_shape(part, shape.rank, shape.sizes):
            raise RuntimeError(
                f"Sizes of tensors must match except in dimension {dim}. Expected {shape_list(model)} "
                f"but got {shape_list(part)} for tensor number {position} in the list."
            )
        if add_overflows(total, part.sizes[dim], &total):
            raise RuntimeError("cat(): the total size overflowed")
    shape.sizes[dim] = total
    return join(list(tensors), dim, &shape)


def stack(tensors: tuple, dim: int64_t) -> Tensor:
    cdef Geometry shape
    cdef Tensor part, first
    cdef list parts = []
    if not tensors:
        raise RuntimeError("stack expects a non-empty list of Tensors")
    first = tensors[0]
    dim = wrap_dim(dim, first.rank + 1)
    for part in tensors:
        if not has_shape(part, first.rank, first.sizes):
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {shape_list(first)} at entry 0 "
                f"and {shape_list(part)} at entry {len(parts)}"
            )
        read_geometry(&shape, part)
        unsqueeze_dim(&shape, dim)
        parts.append(restrided(part, &shape))
    shape.sizes[dim] = len(parts)
    return join(parts, dim, &shape)


def require_alike(op: str, model: Tensor, tensors: tuple) -> None:
    """Check that each tensor, unless it is None, has the shape and dtype of `model`."""
    cdef Tensor tensor
    for tensor in tensors:
        if tensor is not None and (tensor.code != model.code or not has_shape(tensor, model.rank, model.sizes)):
            raise RuntimeError(
                f"{op}() expected a tensor of shape {shape_list(model)} and dtype {model.dtype}, "
                f"but got one of shape {shape_list(tensor)} and dtype {tensor.dtype}"
            )
