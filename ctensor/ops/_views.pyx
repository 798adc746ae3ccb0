"""The forward halves of the view ops: new sizes and strides over the same storage."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint64_t

from ctensor._core cimport (
    CONTIGUOUS, Geometry, TensorBase as Tensor, alias as new_alias, as_tuple, element_count, item_size,
    shape_list, wrap_dim,
)
from ctensor._geometry cimport (
    broadcast_with, expand_to, extent, insert_dim, read_geometry, read_shape, read_strides, remove_dim,
    restrided, select_dim, slice_dim, swap_dims, unsqueeze_dim,
)
from ctensor.ops._dims cimport dim_mask, reduced_dims


cdef int existing_dim(Tensor input, int64_t dim, str op) except -1:
    if input.rank == 0:
        raise IndexError(f"{op}() cannot be applied to a 0-dim tensor.")
    return wrap_dim(dim, input.rank)


def wrapped_dim(input: Tensor, dim) -> int:
    """`wrap_dim` for composites."""
    if not INT64_MIN <= dim <= INT64_MAX:
        raise IndexError(f"Dimension out of range: {dim}")
    return wrap_dim(dim, input.rank)


def alias(input: Tensor) -> Tensor:
    return new_alias(input)


def select(input: Tensor, dim: int64_t, index: int64_t) -> Tensor:
    cdef Geometry view
    read_geometry(&view, input)
    dim = existing_dim(input, dim, "select")
    select_dim(&view, dim, index, dim)
    return restrided(input, &view)


def slice(input: Tensor, dim: int64_t, start: int64_t, end: int64_t, step: int64_t) -> Tensor:
    cdef Geometry view
    read_geometry(&view, input)
    slice_dim(&view, existing_dim(input, dim, "slice"), start, end, step)
    return restrided(input, &view)


def transpose(input: Tensor, dim0: int64_t, dim1: int64_t) -> Tensor:
    cdef Geometry view
    read_geometry(&view, input)
    swap_dims(&view, wrap_dim(dim0, input.rank), wrap_dim(dim1, input.rank))
    return restrided(input, &view)


def t(input: Tensor) -> Tensor:
    if input.rank > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but this one is {input.rank}D")
    return transpose(input, 0, -1)


def permute(input: Tensor, dims: tuple) -> Tensor:
    cdef Geometry view
    cdef int source
    if len(dims) != input.rank:
        raise RuntimeError(f"permute() needs {input.rank} dims for this tensor, but was given {list(dims)}")
    dim_mask(dims, input.rank)
    read_geometry(&view, input)
    for dim in range(input.rank):
        source = wrap_dim(dims[dim], input.rank)
        view.sizes[dim], view.strides[dim] = input.sizes[source], input.strides[source]
    return restrided(input, &view)


def unsqueeze(input: Tensor, dim: int64_t) -> Tensor:
    cdef Geometry view
    read_geometry(&view, input)
    unsqueeze_dim(&view, wrap_dim(dim, input.rank + 1))
    return restrided(input, &view)


def squeeze(input: Tensor, tuple dims) -> Tensor:
    cdef Geometry view
    cdef uint64_t chosen = ~0ULL if dims is None else dim_mask(dims, input.rank)
    read_geometry(&view, input)
    for dim in range(input.rank - 1, -1, -1):
        if chosen >> dim & 1 and input.sizes[dim] == 1:
            remove_dim(&view, dim)
    return restrided(input, &view)


def expand(input: Tensor, size: tuple) -> Tensor:
    cdef Geometry view, shape
    read_geometry(&view, input)
    read_shape(&shape, size)
    expand_to(&view, shape.rank, shape.sizes)
    return restrided(input, &view)


def broadcast_shapes(shapes: list) -> tuple:
    cdef Geometry common, shape
    common.rank = 0
    for sizes in shapes:
        read_shape(&shape, sizes)
        element_count(shape.rank, shape.sizes)
        broadcast_with(&common, shape.rank, shape.sizes)
    return as_tuple(common.rank, common.sizes)


def spread(input: Tensor, shape: tuple, tuple dims, bint keepdim) -> Tensor:
    cdef Geometry view, full
    read_geometry(&view, input)
    read_shape(&full, shape)
    cdef uint64_t reduced = 0 if keepdim else reduced_dims(dims, full.rank)
    for dim in range(full.rank):
        if reduced >> dim & 1:
            insert_dim(&view, min(dim, view.rank), 1, 0)
    expand_to(&view, full.rank, full.sizes)
    return restrided(input, &view)


cdef int infer_shape(Geometry* view, Tensor input, tuple shape) except -1:
    cdef int unknown = -1
    cdef int64_t known
    read_shape(view, shape)
    for dim in range(view.rank):
        if view.sizes[dim] == -1:
            if unknown >= 0:
                raise RuntimeError(f"only one dimension can be inferred, but the shape is {list(shape)}")
            unknown, view.sizes[dim] = dim, 1
    known = element_count(view.rank, view.sizes)
    if unknown >= 0 and known and input.count % known == 0:
        view.sizes[unknown] = input.count // known
    elif unknown >= 0 or known != input.count:
        raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {input.count}")
    view.offset = input.offset
    return 0


cdef bint find_strides(Geometry* view, Tensor input) noexcept:
    """Deal the input's evenly spaced runs of elements out to the new dims, innermost first.

    A run is some neighbouring dims that one stride walks: sizes (2, 3) with strides (6, 2) are a run of
    6 at stride 2. A new dim has one stride, so there is no view if it would take from two runs.
    """
    cdef int source = input.rank - 1
    cdef int64_t stride = 1, left = 1  # of the run being dealt
    for dim in range(view.rank - 1, -1, -1):
        if view.sizes[dim] > 1 and not input.flags & CONTIGUOUS:
            while left % view.sizes[dim]:
                if left == 1:
                    stride = input.strides[source]
                elif input.sizes[source] > 1 and input.strides[source] != stride * left:
                    return False
                left *= input.sizes[source]
                source -= 1
            left //= view.sizes[dim]
        view.strides[dim] = stride
        stride *= max(view.sizes[dim], 1)
    return True


def flattened_shape(input: Tensor, start_dim: int64_t, end_dim: int64_t) -> tuple:
    cdef Geometry shape
    cdef int first = wrap_dim(start_dim, input.rank), last = wrap_dim(end_dim, input.rank)
    if first > last:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if input.rank == 0:
        return (1,)
    read_geometry(&shape, input)
    for _ in range(last - first):
        shape.sizes[first] *= shape.sizes[first + 1]
        remove_dim(&shape, first + 1)
    return as_tuple(shape.rank, shape.sizes)


def can_view(input: Tensor, shape: tuple) -> bool:
    cdef Geometry geometry
    if input.flags & CONTIGUOUS:
        return True
    infer_shape(&geometry, input, shape)
    return find_strides(&geometry, input)


def view(input: Tensor, shape: tuple) -> Tensor:
    cdef Geometry geometry
    infer_shape(&geometry, input, shape)
    if not find_strides(&geometry, input):
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one dimension "
            "spans across two contiguous subspaces). Use .reshape(...) instead."
        )
    return restrided(input, &geometry)


def as_strided(input: Tensor, size: tuple, stride: tuple, storage_offset) -> Tensor:
    cdef Geometry view
    cdef int64_t available = input.storage.nbytes // item_size(input), needed
    read_shape(&view, size)
    read_strides(&view, stride)
    view.offset = input.offset if storage_offset is None else storage_offset
    needed = extent(view.rank, view.sizes, view.strides)
    if view.offset < 0 or needed and view.offset > available - needed:
        raise RuntimeError(
            f"sizes {list(size)}, strides {list(stride)} and storage offset {view.offset} "
            f"are out of bounds for a storage of {available} elements"
        )
    return restrided(input, &view)


def whole_storage(input: Tensor) -> Tensor:
    return as_strided(input, (input.storage.nbytes // item_size(input),), (1,), 0)


def diagonal(input: Tensor, offset: int64_t, dim1: int64_t, dim2: int64_t) -> Tensor:
    cdef Geometry view
    dim1, dim2 = wrap_dim(dim1, input.rank), wrap_dim(dim2, input.rank)
    if dim1 == dim2:
        raise RuntimeError(f"diagonal dimensions cannot be identical, but both are {dim1}")
    read_geometry(&view, input)
    if offset >= 0:
        slice_dim(&view, dim2, offset, view.sizes[dim2], 1)
    else:
        slice_dim(&view, dim1, -max(offset, -view.sizes[dim1]), view.sizes[dim1], 1)
    cdef int64_t length = min(view.sizes[dim1], view.sizes[dim2])
    remove_dim(&view, max(dim1, dim2))
    remove_dim(&view, min(dim1, dim2))
    insert_dim(&view, view.rank, length, input.strides[dim1] + input.strides[dim2])
    return restrided(input, &view)


cdef tuple cut(Tensor input, int dim, sizes):
    cdef Geometry view
    cdef list parts = []
    read_geometry(&view, input)
    for size in sizes:
        view.sizes[dim] = size
        parts.append(restrided(input, &view))
        view.offset += view.sizes[dim] * view.strides[dim]
    return tuple(parts)


cdef tuple cut_evenly(Tensor input, int dim, int64_t size):
    cdef int64_t whole = input.sizes[dim] // size, rest = input.sizes[dim] % size
    return cut(input, dim, [size] * whole + [rest] if rest or not whole else [size] * whole)


def split(input: Tensor, split_size: int64_t, dim: int64_t) -> tuple:
    dim = existing_dim(input, dim, "split")
    if split_size < (input.sizes[dim] > 0):
        raise RuntimeError(f"split() needs a positive split size, not {split_size}")
    return cut_evenly(input, dim, max(split_size, 1))


def chunk(input: Tensor, chunks: int64_t, dim: int64_t) -> tuple:
    dim = existing_dim(input, dim, "chunk")
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    if input.sizes[dim] == 0:
        return cut(input, dim, [0] * chunks)
    return cut_evenly(input, dim, (input.sizes[dim] - 1) // chunks + 1)


def split_with_sizes(input: Tensor, sizes: tuple, dim: int64_t) -> tuple:
    dim = existing_dim(input, dim, "split")
    if sum(sizes) != input.sizes[dim] or min(sizes, default=0) < 0:
        raise RuntimeError(
            f"split sizes must be non-negative and sum exactly to {input.sizes[dim]}, the size of dim "
            f"{dim} in {shape_list(input)}, but they are {list(sizes)}"
        )
    return cut(input, dim, sizes)


def unbind(input: Tensor, dim: int64_t) -> tuple:
    cdef Geometry view
    dim = existing_dim(input, dim, "unbind")
    cdef list parts = [None] * input.sizes[dim]
    read_geometry(&view, input)
    remove_dim(&view, dim)
    for i in range(len(parts)):
        parts[i] = restrided(input, &view)
        view.offset += input.strides[dim]
    return tuple(parts)
