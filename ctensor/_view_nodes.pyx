"""The two nodes that a write through a view leaves. See Note [Views and writes] in _history.pyx."""

cimport cython
from cpython.object cimport PyObject

from ctensor._core cimport CONTIGUOUS, as_tuple
from ctensor._geometry cimport extent, may_overlap_itself
from ctensor._support cimport reference_count

import numpy

from ctensor._node import apply_backward


cpdef bint overlaps_itself(Tensor tensor) except -1:
    """Whether two of the tensor's elements are one in memory."""
    if tensor.flags & CONTIGUOUS or not may_overlap_itself(tensor):
        return False
    if tensor.count > extent(tensor.rank, tensor.sizes, tensor.strides):
        return True
    # Only as_strided can interleave dims so that nothing short of listing the elements will tell.
    places = numpy.zeros(1, numpy.int64)
    for dim in range(tensor.rank):
        places = numpy.add.outer(places, numpy.arange(tensor.sizes[dim]) * tensor.strides[dim]).ravel()
    return len(numpy.unique(places)) < tensor.count


cdef tuple geometry_of(Tensor tensor):
    return as_tuple(tensor.rank, tensor.sizes), as_tuple(tensor.rank, tensor.strides), tensor.offset


@cython.final
@cython.binding(False)
cdef class ViewOfBase(Node):
    """A view's history once its memory has been written: it is some elements of its base."""

    cdef readonly tuple base_geometry, view_geometry
    cdef object __weakref__

    def __init__(self) -> None:
        raise TypeError("this node is made by writing to a view or to its base")

    def name(self) -> str:
        return "AsStridedBackward0"

    def apply(self, grads) -> list:
        grad = grads[0]
        return [None if grad is None else grad._gather_into_base(self.base_geometry, self.view_geometry)]


cdef Node view_of_base(Tensor view):
    cdef ViewOfBase node = ViewOfBase.__new__(ViewOfBase)
    node.base_geometry, node.view_geometry = geometry_of(view.base), geometry_of(view)
    return node


@cython.final
@cython.binding(False)
cdef class CopySlices(Node):
    """A base's history after a write through a view: `write` for that part, unchanged elsewhere."""

    cdef readonly Node write
    cdef int edge  # of `write`, which led to the view
    cdef readonly tuple base_geometry, view_geometry
    cdef bint view_overlaps  # itself, as an expanded view does, which only a fill can write

    def __init__(self) -> None:
        raise TypeError("a CopySlices node is made by writing to a view")

    def name(self) -> str:
        return "torch::autograd::CopySlices"

    def apply(self, grads) -> list:
        return apply_backward(self, grads)

    cdef int backward(self, grad, bint owned, const char* wanted, list results) except -1:
        if grad is None:
            return 0
        base_sizes, base_strides, base_offset = self.base_geometry
        sizes, strides, offset = self.view_geometry
        if not (owned and grad.stride() == base_strides):
            grad = grad.new_empty_strided(base_sizes, base_strides).copy_(grad)
        # It now lies in memory as the base does, so the view's own strides pick out the written part.
        part = grad.as_strided(sizes, strides, grad.storage_offset() + offset - base_offset)
        if self.view_overlaps:
            # Elements of the view that are one in memory share its gradient.
            shares = grad._gather_into_base(self.view_geometry, self.base_geometry)
            self.write.backward(shares, False, wanted, results)
        else:
            self.write.backward(part.clone(), False, wanted, results)
        if wanted[self.edge]:
            if results[self.edge] is None or self.view_overlaps:
                part.zero_()
            else:
                part.copy_(results[self.edge])
            results[self.edge] = grad
        return 0

    cdef int release_saved(self) except -1:
        # If `write` saved its result, a recorded gradient may lead straight to it, so it may yet run.
        return self.write.release_saved() if reference_count(<PyObject*>self.write) == 1 else 0


cdef Node copy_slices(Tensor view, Node write, int edge):
    cdef CopySlices node = CopySlices.__new__(CopySlices)
    node.write, node.edge, node.view_overlaps = write, edge, overlaps_itself(view)
    node.base_geometry, node.view_geometry = geometry_of(view.base), geometry_of(view)
    return node
