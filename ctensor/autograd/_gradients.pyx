# cython: boundscheck=False, wraparound=False
"""Fitting a gradient to the edge that it travels along, and adding it to those that came before."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from ctensor._core cimport CONTIGUOUS, TensorBase as Tensor, dtype_of, flags_of, has_shape, item_size, shape_list
from ctensor._derivative cimport Deposit, Factors, as_tensor
from ctensor._mode cimport is_recording, mode_word
from ctensor._node cimport Metadata
from ctensor._support cimport reference_count

from ctensor._callables import Function
from ctensor.ops.arithmetic import add
from ctensor.ops.copies import cat
from ctensor.ops.reductions import sum_to

cdef object add_in_place = Function(add.op, True)


cdef bint is_exclusive(list holder, int place) noexcept:
    """Whether `holder[place]` is the only way to reach its memory, so that nobody can see it change."""
    cdef PyObject* item = PyList_GET_ITEM(holder, place)
    if reference_count(item) != 1 or not isinstance(<object>item, Tensor) or flags_of(<Tensor>item) != CONTIGUOUS:
        return False
    cdef Tensor tensor = <Tensor>item
    if tensor.base is not None and reference_count(<PyObject*>tensor.base) == 1:
        tensor.base = None  # a view of a temporary
    return (
        reference_count(<PyObject*>tensor.storage) == 1
        and tensor.storage.owner is None
        and tensor.storage.nbytes == tensor.count * item_size(tensor)
        and not tensor.storage.is_inference
        and not is_recording(mode_word()[0])
    )


cdef object conform(grad, Node node, int edge):
    """Undo broadcasting, promotion and moves between devices, so that no rule has to."""
    cdef Node receiver = <Node>node.edges[edge].node
    cdef int output = node.edges[edge].output
    cdef Metadata expected = receiver.outputs[output]
    if grad is None or expected.backend == NULL:
        return None
    grad = as_tensor(grad, receiver, output)
    if not isinstance(grad, Tensor):
        raise TypeError(f"{node._name} returned a {type(grad).__name__} as gradient {edge}, not a Tensor or None")
    if not has_shape(<Tensor>grad, expected.rank, receiver.sizes.data() + expected.first_size):
        try:
            grad = sum_to(grad, receiver.output_shape(output))
        except RuntimeError as error:
            raise RuntimeError(
                f"Function {node._name} returned an invalid gradient at index {edge} - got {shape_list(grad)} "
                f"but expected shape compatible with {list(receiver.output_shape(output))}"
            ) from error
    if <PyObject*>(<Tensor>grad).storage.backend != expected.backend:
        return grad.to((<object>expected.backend).device, dtype_of(expected.code))
    return grad if (<Tensor>grad).code == expected.code else grad.to(dtype_of(expected.code))


cdef int add_at_once(list sums, int place, list results, Node node, int edge) except -1:
    """`sums[place] += results[edge]`, in whichever of the two is free to be overwritten."""
    if type(results[edge]) is Deposit and is_exclusive(sums, place):
        (<Deposit>results[edge]).add_to(sums[place])
        return 0
    results[edge] = conform(results[edge], node, edge)
    if results[edge] is None:
        return 0
    if sums[place] is None:
        sums[place] = results[edge]
    elif is_exclusive(sums, place):
        add_in_place(sums[place], results[edge])
    elif is_exclusive(results, edge):
        sums[place] = add_in_place(results[edge], sums[place])
    else:
        sums[place] = add(sums[place], results[edge])
    return 0


@cython.final
cdef class Backlog:
    """Stands in for a sum while some of its terms are still `Factors`."""

    cdef list total, lefts, rights
    cdef object multiply
    cdef int64_t elements

    def __init__(self, total, multiply) -> None:
        self.total, self.multiply, self.lefts, self.rights = [total], multiply, [], []

    cdef int append(self, Factors term) except -1:
        # Copies, because a hook may write to either factor before they are multiplied.
        self.lefts.append(term.left.clone())
        self.rights.append(term.right.clone())
        self.elements += (<Tensor>term.left).count + (<Tensor>term.right).count
        return 0

    cdef bint is_full(self) except -1:
        """With their stacked copies, the factors would take as much memory as one product."""
        return 2 * self.elements >= (<Tensor>self.lefts[0]).sizes[1] * (<Tensor>self.rights[0]).sizes[1]


cdef int add_gradient(list sums, int place, list results, Node node, int edge, bint is_last) except -1:
    """As `add_at_once`, but the sum need not be a tensor until its node's last gradient has come."""
    if type(sums[place]) is not Backlog:
        if is_last or type(results[edge]) is not Factors or (<Node>node.edges[edge].node).outputs.size() > 1:
            return add_at_once(sums, place, results, node, edge)
        sums[place] = Backlog(sums[place], (<Factors>results[edge]).multiply)
    cdef Backlog backlog = sums[place]
    if type(results[edge]) is Factors and (<Factors>results[edge]).multiply is backlog.multiply:
        backlog.append(results[edge])
    else:
        add_at_once(backlog.total, 0, results, node, edge)
    if is_last or backlog.is_full():
        results[edge] = Factors(backlog.multiply, cat(backlog.lefts), cat(backlog.rights))
        add_at_once(backlog.total, 0, results, node, edge)
        sums[place] = backlog.total[0]
    return 0
