"""The forward halves of the ops that scan or sort each line along a dim."""

from libc.stdint cimport int64_t

from ctensor._abi cimport INT32, INT64, is_floating
from ctensor._backends.kernel cimport Kernel, row_major_copy
from ctensor._core cimport (
    Geometry, TensorBase as Tensor, code_of, dtype_of, item_size, new_tensor, wrap_dim,
)
from ctensor._geometry cimport read_geometry, restrided

from ctensor.ops._copies import require_alike


cdef Tensor scan(Kernel kernel, tuple inputs, int64_t dim, bint reverse, int code):
    cdef Tensor first = inputs[0]
    cdef Tensor result = new_tensor(first.storage.backend, code, first.rank, first.sizes)
    tensors = (result, *inputs)
    params = (wrap_dim(dim, first.rank), reverse)
    kernel.launch(first.code, tensors if first.rank else tuple([t.view(1) for t in tensors]), params)
    return result


def running_total(name: str, bint reverse=False):
    """The forward half of a scan in a dtype of the caller's choice, which for integers is int64."""
    cdef Kernel kernel = Kernel(name, needs_contiguous=True)

    def forward(input: Tensor, dim: int64_t, *, dtype=None) -> Tensor:
        cdef int code = code_of(dtype) if dtype is not None else input.code if is_floating(input.code) else INT64
        return scan(kernel, (input if code == input.code else row_major_copy(input, code),), dim, reverse, code)

    return forward


cdef Kernel RECURRENCE = Kernel("recurrence", needs_contiguous=True)
cdef Kernel RUNNING_ARGMAX = Kernel("running_argmax", needs_contiguous=True)
cdef Kernel RUNNING_ARGMIN = Kernel("running_argmin", needs_contiguous=True)
cdef Kernel ARGSORT = Kernel("argsort", needs_contiguous=True)
cdef Kernel TOP_POSITIONS = Kernel("top_positions", needs_contiguous=True)
cdef Kernel RANKED_POSITION = Kernel("ranked_position", needs_contiguous=True)


def recurrence(input: Tensor, factors: Tensor, dim: int64_t, bint reverse) -> Tensor:
    require_alike("recurrence", input, (factors,))
    return scan(RECURRENCE, (input, factors), dim, reverse, input.code)


def running_extreme(input: Tensor, dim: int64_t, bint largest) -> Tensor:
    return scan(RUNNING_ARGMAX if largest else RUNNING_ARGMIN, (input,), dim, False, INT64)


cdef Tensor swapped_with_last(Tensor tensor, int dim):
    cdef Geometry view
    cdef int last = tensor.rank - 1
    if dim == last:
        return tensor
    read_geometry(&view, tensor)
    view.sizes[dim], view.sizes[last] = tensor.sizes[last], tensor.sizes[dim]
    view.strides[dim], view.strides[last] = tensor.strides[last], tensor.strides[dim]
    return restrided(tensor, &view)


cdef Tensor positions_in_order(Kernel kernel, Tensor input, int dim, bint descending, int64_t wanted):
    cdef Geometry shape
    cdef int64_t length = input.sizes[dim] if input.rank else 1
    if not (kernel is RANKED_POSITION) <= wanted <= length:
        raise RuntimeError(f"selected index k out of range: it is {wanted}, and dim {dim} has size {length}")
    if input.rank == 0:
        return input.new_zeros((), dtype=dtype_of(INT64))
    cdef Tensor lines = swapped_with_last(input, dim)
    if not is_floating(lines.code) and item_size(lines) < 4:
        lines = row_major_copy(lines, INT32)
    read_geometry(&shape, lines)
    shape.sizes[shape.rank - 1] = 1 if kernel is RANKED_POSITION else wanted
    cdef Tensor result = new_tensor(lines.storage.backend, INT64, shape.rank, shape.sizes)
    kernel.launch(lines.code, (result, lines), (descending, wanted))
    return result if dim == input.rank - 1 else row_major_copy(swapped_with_last(result, dim), INT64)


def sorted_positions(input: Tensor, dim: int64_t, bint descending, count) -> Tensor:
    dim = wrap_dim(dim, input.rank)
    if count is None:
        return positions_in_order(ARGSORT, input, dim, descending, input.sizes[dim] if input.rank else 1)
    return positions_in_order(TOP_POSITIONS, input, dim, descending, count)


def ranked_position(input: Tensor, dim: int64_t, k: int64_t) -> Tensor:
    return positions_in_order(RANKED_POSITION, input, wrap_dim(dim, input.rank), False, k)
