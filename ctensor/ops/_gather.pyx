"""The forward halves of the ops that read or write at positions given by index tensors.

Each restrides its operands to one shape, for the kernel "gather" or one of the scatters.
"""

cimport cython
from libc.stdint cimport int64_t

from ctensor._abi cimport BOOL, FLOAT32, INT64, is_floating, is_half
from ctensor._backends.kernel cimport Kernel, copy_elements, row_major_copy
from ctensor._core cimport (
    CONTIGUOUS, Geometry, TensorBase as Tensor, has_shape, new_tensor, shape_list, wrap_dim,
)
from ctensor._geometry cimport broadcast_with, expand_to, insert_dim, read_geometry, remove_dim, restrided

cdef Kernel GATHER = Kernel("gather"), SCATTER = Kernel("scatter"), SCATTER_ADD = Kernel("scatter_add")
cdef dict COMBINING = {name: Kernel(f"scatter_{name}") for name in ("prod", "amax", "amin")}
cdef Kernel COUNT_TRUE = Kernel("count_true"), LOCATE_TRUE = Kernel("locate_true")
cdef Kernel REVERSE_ROWS = Kernel("reverse_rows", needs_contiguous=True)

cdef int64_t SHORTEST_SPAN = 4096, MOST_SPANS = 2048


@cython.final
cdef class Places:
    """Positions in a tensor: `indexed` with stride 0 along the dims that `indices` choose."""

    cdef Tensor indexed
    cdef list indices, params

    cdef Tensor read(self):
        cdef Tensor indexed = self.indexed
        cdef Tensor result = new_tensor(indexed.storage.backend, indexed.code, indexed.rank, indexed.sizes)
        GATHER.launch(indexed.code, (result, indexed, *self.indices), tuple(self.params))
        return result

    cdef int write(self, Tensor values, Kernel kernel) except -1:
        cdef Geometry spread
        read_geometry(&spread, values)
        while spread.rank > self.indexed.rank and spread.sizes[0] == 1:
            remove_dim(&spread, 0)
        expand_to(&spread, self.indexed.rank, self.indexed.sizes)
        tensors = (self.indexed, restrided(values, &spread), *self.indices)
        return kernel.launch(values.code, tensors, tuple(self.params))


cdef Tensor as_int64(Tensor index):
    if is_floating(index.code) or index.code == BOOL:
        raise IndexError(f"an index tensor must hold integers, not {index.dtype}")
    return index if index.code == INT64 else row_major_copy(index, INT64)


def nonzero(input: Tensor) -> Tensor:
    """Spans of the elements are counted side by side, and then each lists its own in its own rows."""
    cdef Tensor mask = input, counts, found
    cdef int64_t spans = min((input.count + SHORTEST_SPAN - 1) // SHORTEST_SPAN, MOST_SPANS)
    cdef int64_t[2] shape = [0, input.rank]
    if input.code != BOOL or not input.flags & CONTIGUOUS:
        mask = row_major_copy(input, BOOL)
    counts = new_tensor(input.storage.backend, INT64, 1, &spans)
    COUNT_TRUE.launch(BOOL, (counts, mask), ())
    if spans:
        shape[0] = (counts if spans == 1 else counts.sum()).item()
    found = new_tensor(input.storage.backend, INT64, 2, shape)
    LOCATE_TRUE.launch(BOOL, (found, counts, mask), ())
    return found


cdef dict index_by_dim(Tensor tensor, tuple indices):
    """A mask stands for the coordinates of its true elements, one index for each of its dims."""
    cdef dict by_dim = {}
    cdef Tensor index
    cdef int dim = 0, covers
    for index in indices:
        covers = index.rank if index is not None and index.code == BOOL else 1
        if dim + covers > tensor.rank or covers == 0:
            raise IndexError(f"too many indices for tensor of dimension {tensor.rank}")
        if index is not None and index.code == BOOL:
            if not has_shape(index, covers, tensor.sizes + dim):
                raise IndexError(
                    f"The shape of the mask {shape_list(index)} does not match the shape of the indexed "
                    f"tensor {shape_list(tensor)} from dim {dim} on"
                )
            by_dim.update(enumerate(nonzero(index).unbind(1), dim))
        elif index is not None:
            by_dim[dim] = as_int64(index)
        dim += covers
    if not by_dim:
        raise IndexError("at least one index must be a tensor")
    return by_dim


cdef bint can_flatten_under(Tensor tensor, Tensor mask) except -1:
    """Whether one position can stand for the several coordinates of each true element."""
    if mask is None or mask.code != BOOL or not 1 < mask.rank <= tensor.rank:
        return False
    return tensor.count > 0 and tensor.flags & CONTIGUOUS and has_shape(mask, mask.rank, tensor.sizes)


cdef Tensor flattened(Tensor tensor, int leading_dims):
    cdef Geometry view
    read_geometry(&view, tensor)
    for _ in range(leading_dims - 1):
        if view.sizes[1] == 1:
            view.strides[1] = view.strides[0]
        view.sizes[1] *= view.sizes[0]
        remove_dim(&view, 0)
    return restrided(tensor, &view)


cdef Places advanced_places(Tensor tensor, tuple indices, bint wrap_negative):
    """The indices broadcast together, and their dims stand where the indexed dims stood.

    If those were not next to each other, they go in front.
    """
    if len(indices) == 1 and can_flatten_under(tensor, indices[0]):
        tensor, indices = flattened(tensor, (<Tensor>indices[0]).rank), (indices[0].reshape(-1),)
    cdef Places places = Places.__new__(Places)
    cdef dict by_dim = index_by_dim(tensor, indices)
    cdef list dims = list(by_dim)
    cdef int first = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0, dim
    cdef Geometry common, view, spread
    cdef Tensor index
    common.rank = 0
    try:
        for index in by_dim.values():
            broadcast_with(&common, index.rank, index.sizes)
    except RuntimeError:
        shapes = ", ".join([str(shape_list(index)) for index in by_dim.values()])
        message = f"shape mismatch: indexing tensors could not be broadcast together with shapes {shapes}"
        raise IndexError(message) from None
    read_geometry(&view, tensor)
    for dim in reversed(dims):
        remove_dim(&view, dim)
    for dim in range(common.rank):
        insert_dim(&view, first + dim, common.sizes[dim], 0)
    places.indexed, places.indices, places.params = restrided(tensor, &view), [], [wrap_negative]
    for dim, index in by_dim.items():
        # As in PyTorch, `tensor[index]` alone accepts an index that is still on the CPU.
        if wrap_negative and index.storage.backend is not tensor.storage.backend and index.is_cpu:
            index = index.to(tensor.device)
        read_geometry(&spread, index)
        for _ in range(view.rank - first - common.rank):
            insert_dim(&spread, spread.rank, 1, 0)
        expand_to(&spread, view.rank, view.sizes)
        places.indices.append(restrided(index, &spread))
        places.params += [tensor.sizes[dim], tensor.strides[dim]]
    return places


cdef Tensor at_least_1d(Tensor tensor):
    return tensor if tensor.rank else tensor.view(1)


cdef Tensor cropped(Tensor tensor, Tensor index, int free_dim):
    cdef Geometry view
    cdef bint fits = tensor.rank == index.rank
    read_geometry(&view, tensor)
    for dim in range(index.rank if fits else 0):
        fits &= dim == free_dim or index.sizes[dim] <= tensor.sizes[dim]
        view.sizes[dim], view.strides[dim] = index.sizes[dim], 0 if dim == free_dim else tensor.strides[dim]
    if not fits:
        raise RuntimeError(
            f"an index of shape {shape_list(index)} does not fit a tensor of shape {shape_list(tensor)}: "
            "it needs as many dims, and may be larger only along the dim that it indexes"
        )
    return restrided(tensor, &view)


cdef Places places_along(Tensor tensor, int dim, Tensor index):
    cdef Places places = Places.__new__(Places)
    tensor, index = at_least_1d(tensor), at_least_1d(as_int64(index))
    places.indexed, places.indices = cropped(tensor, index, dim), [index]
    places.params = [False, tensor.sizes[dim], tensor.strides[dim]]
    return places


cdef Tensor target_for(Tensor input, Tensor values, bint accumulate):
    """16-bit floats add up in a float32 copy, which the caller copies back."""
    if input.code != values.code:
        raise RuntimeError(
            f"the source and destination dtypes must match, but got {values.dtype} for the source "
            f"and {input.dtype} for the destination"
        )
    return row_major_copy(input, FLOAT32) if accumulate and is_half(input.code) else input


def take(input: Tensor, indices: tuple, bint wrap_negative=True) -> Tensor:
    return advanced_places(input, indices, wrap_negative).read()


def put(input: Tensor, indices: tuple, values: Tensor, bint accumulate, bint wrap_negative=True) -> None:
    cdef Tensor target = target_for(input, values, accumulate)
    if values.rank == 0 and values.storage.backend is not target.storage.backend:
        values = values.to(target)
    cdef Kernel kernel = SCATTER_ADD if accumulate else SCATTER
    advanced_places(target, indices, wrap_negative).write(values.to(target.dtype), kernel)
    if target is not input:
        copy_elements(input, target)


def gather(input: Tensor, dim: int64_t, index: Tensor) -> Tensor:
    dim = wrap_dim(dim, input.rank)
    if index.count == 0:
        return new_tensor(input.storage.backend, input.code, index.rank, index.sizes)
    result = places_along(input, dim, index).read()
    return result if index.rank else result.view(()).detach()


def scatter(input: Tensor, dim: int64_t, index: Tensor, src: Tensor, bint accumulate) -> None:
    scatter_with(SCATTER_ADD if accumulate else SCATTER, input, dim, index, src)


def scatter_combining(input: Tensor, dim: int64_t, index: Tensor, src: Tensor, reduce: str) -> None:
    if reduce not in COMBINING:
        raise RuntimeError(f"reduce must be one of {list(COMBINING)}, not {reduce!r}")
    scatter_with(COMBINING[reduce], input, dim, index, src)


cdef scatter_with(Kernel kernel, Tensor input, int64_t dim, Tensor index, Tensor src):
    cdef Tensor target = target_for(input, src, kernel is not SCATTER)
    dim = wrap_dim(dim, input.rank)
    if index.count == 0:
        return
    values = cropped(at_least_1d(src.to(target.dtype)), at_least_1d(index), -1)
    places_along(target, dim, index).write(values, kernel)
    if target is not input:
        copy_elements(input, target)


def reverse_rows(input: Tensor) -> Tensor:
    """A copy with the last dim reversed. There is at least one."""
    cdef Tensor result = new_tensor(input.storage.backend, input.code, input.rank, input.sizes)
    REVERSE_ROWS.launch(input.code, (result, input), ())
    return result
