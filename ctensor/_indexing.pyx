"""`tensor[index]` and `tensor[index] = value`.

Ints, slices, None and ... make a view. Tensors, lists, arrays and masks then pick from that view.
"""

from cpython.number cimport PyIndex_Check, PyNumber_AsSsize_t
from cpython.slice cimport PySlice_Unpack

from ctensor._abi cimport BOOL, UINT8, is_floating
from ctensor._core cimport REQUIRES_GRAD, Geometry, TensorBase as Tensor, flags_of, has_shape, wrap
from ctensor._geometry cimport read_geometry, select_dim, slice_dim, unsqueeze_dim
from ctensor._history cimport mark_view
from ctensor._mode cimport active_features, is_recording, mode_word

import numpy

from ctensor._construct import from_data
from ctensor.dtypes import int64

cdef object numpy_array = numpy.ndarray, numpy_scalar = numpy.generic


cdef object normalised(item):
    """An int, a bool, a slice, None, ... or a Tensor."""
    if isinstance(item, Tensor):
        if is_floating((<Tensor>item).code):
            raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
        item = item.bool() if (<Tensor>item).code == UINT8 else item
        return item.item() if (<Tensor>item).rank == 0 else item
    if isinstance(item, (list, tuple, range, numpy_array, numpy.bool_)):
        item = from_data(item)
        return normalised(item if item.numel() or (<Tensor>item).code == BOOL else item.to(int64))
    if PyIndex_Check(item):
        return item if type(item) is bool else item.__index__()
    raise IndexError(
        "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables "
        f"are valid indices (got {type(item).__name__})"
    )


cdef inline bint is_basic(item) noexcept:
    return type(item) is int or type(item) is slice or item is None or item is Ellipsis


cdef tuple as_items(index):
    # PyTorch takes a short list that holds anything but numbers to mean the tuple of its items.
    if type(index) is list and len(index) < 32 and any([is_a_whole_index(item) for item in index]):
        index = tuple(index)
    cdef tuple items = tuple(index) if isinstance(index, tuple) else (index,)
    for item in items:
        if not is_basic(item):
            return tuple([item if is_basic(item) else normalised(item) for item in items])
    return items


cdef bint is_a_whole_index(item) noexcept:
    return item is None or item is Ellipsis or isinstance(item, (slice, list, tuple, Tensor, numpy_array))


cdef int dims_skipped_by_ellipsis(tuple items, int rank) except -1:
    cdef Py_ssize_t used = 0, ellipses = 0
    for item in items:
        if type(item) is int or type(item) is slice:
            used += 1
        elif item is Ellipsis:
            ellipses += 1
        elif isinstance(item, Tensor):
            used += (<Tensor>item).rank if (<Tensor>item).code == BOOL else 1
    if used > rank:
        raise IndexError(f"too many indices for tensor of dimension {rank}")
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    return rank - used


cdef Tensor take_view(Tensor tensor, tuple items, dict pickers):
    """Apply the basic indices. The others go into `pickers`, by the view's dim that they start at."""
    cdef Geometry geometry
    cdef unsigned mode = mode_word()[0]
    cdef bint by_ops = is_watched(tensor, mode)
    cdef int skipped = dims_skipped_by_ellipsis(items, tensor.rank), dim = 0
    cdef Py_ssize_t start, end, step
    cdef Tensor view = tensor
    # The `__index__` of a slice's bound could give the tensor other memory.
    storage, code = tensor.storage, tensor.code
    read_geometry(&geometry, tensor)
    for item in items:
        if type(item) is int:
            select_dim(&geometry, dim, PyNumber_AsSsize_t(item, IndexError), dim + tensor.rank - geometry.rank)
            view = view.select(dim, item) if by_ops else view
        elif type(item) is slice:
            PySlice_Unpack(item, &start, &end, &step)
            if by_ops and (len(items) == 1 or start or end < geometry.sizes[dim] or step != 1):
                view = view._slice(dim, start, end, step)
            slice_dim(&geometry, dim, start, end, step)
            dim += 1
        elif item is Ellipsis:
            dim += skipped
        elif item is None or type(item) is bool:
            unsqueeze_dim(&geometry, dim)
            view = view.unsqueeze(dim) if by_ops else view
            if item is not None:
                pickers[dim] = from_data([item])
            dim += 1
        else:
            pickers[dim] = item
            dim += (<Tensor>item).rank if (<Tensor>item).code == BOOL else 1
    if by_ops:
        return view._alias() if view is tensor and not pickers else view
    view = wrap(storage, code, &geometry)
    mark_view(view, tensor, mode, False)
    return view


cdef tuple by_dim(dict pickers):
    cdef list indices = []
    cdef int dim, covered = 0
    for dim, picker in pickers.items():
        indices += [None] * (dim - covered) + [picker]
        covered = dim + ((<Tensor>picker).rank if (<Tensor>picker).code == BOOL else 1)
    return tuple(indices)


cdef inline bint is_watched(Tensor tensor, unsigned mode) noexcept:
    """Unless something is watching, a view's geometry is all that matters and no op need run."""
    cdef unsigned flags = flags_of(tensor)
    return flags & REQUIRES_GRAD and is_recording(mode) or active_features(mode, flags)


cdef Tensor take_row(Tensor tensor, index):
    """`tensor[i]`, the commonest index, which needs none of the bookkeeping of the others."""
    cdef Geometry geometry
    cdef unsigned mode = mode_word()[0]
    read_geometry(&geometry, tensor)
    select_dim(&geometry, 0, PyNumber_AsSsize_t(index, IndexError), 0)
    if is_watched(tensor, mode):
        return tensor.select(0, index)
    cdef Tensor view = wrap(tensor.storage, tensor.code, &geometry)
    mark_view(view, tensor, mode, False)
    return view


def getitem(self: Tensor, index) -> Tensor:
    if type(index) is int and self.rank:
        return take_row(self, index)
    cdef dict pickers = {}
    cdef Tensor view = take_view(self, as_items(index), pickers)
    return view._index(by_dim(pickers)) if pickers else view


cdef inline bint is_whole_mask(Tensor index, Tensor view) noexcept:
    if index.code != BOOL or index.storage.backend is not view.storage.backend:
        return False
    return has_shape(index, view.rank, view.sizes)


def setitem(self: Tensor, index, value) -> None:
    cdef dict pickers = {}
    cdef Tensor view = self if index is Ellipsis else take_view(self, as_items(index), pickers), mask
    if isinstance(value, (int, float)):
        mask = pickers.get(0) if len(pickers) == 1 else None
        if not pickers:
            view.fill_(value)
            return
        if mask is not None and is_whole_mask(mask, view):
            view.masked_fill_(mask, value if is_floating(view.code) else from_data(value, view.dtype))
            return
    if isinstance(value, (int, float, numpy_array, numpy_scalar)):
        value = from_data(value, view.dtype)
    elif not isinstance(value, Tensor):
        raise TypeError(f"can't assign a {type(value).__name__} to a tensor: give a number, an array or a tensor")
    if pickers:
        view.index_put_(by_dim(pickers), value.to(view.dtype))
        return
    while value.ndim > view.rank and len(value) == 1:
        value = value.squeeze(0)
    if view.count > 1 and value.numel() == 1:
        view.fill_(value.view(()) if value.ndim else value)
    else:
        view.copy_(value)
