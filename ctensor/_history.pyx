"""How a tensor is joined to the backward graph, and how that changes when it is written to.

Note [Views and writes]
A view shares memory with its `base`, so a write to either changes both. The base keeps the truth:
a write through a view puts a CopySlices node on the base. Every other view then finds that the
shared version counter has moved on, and derives a new node from the base's when next asked.
"""

cimport cython
from cpython.object cimport PyObject

from ctensor._core cimport CONTIGUOUS, REQUIRES_GRAD, RETAINS_GRAD, flags_of
from ctensor._mode cimport ANOMALY, INFERENCE, NO_GRAD, SPARSE, is_recording, mode_word
from ctensor._view_nodes cimport copy_slices, view_of_base

import os
import threading
import weakref

from ctensor._hooks import Hooks
from ctensor._node import apply_backward
from ctensor._source_lines import users_line


# How a view came about, which decides whether it may be written to while ops are recorded.
cpdef enum CreationMeta:
    DEFAULT
    IN_CUSTOM_FUNCTION
    MULTI_OUTPUT_NODE
    NO_GRAD_MODE
    INFERENCE_MODE


# Threads can switch in the middle of an op, and two passes must not add into one gradient at once.
cdef object accumulating = threading.RLock()
os.register_at_fork(after_in_child=accumulating._at_fork_reinit)


@cython.final
@cython.no_gc_clear
@cython.binding(False)
cdef class AccumulateGrad(Node):
    """Where a path through the graph ends: it adds the gradient to a leaf's `.grad`."""

    def __init__(self) -> None:
        raise TypeError("an AccumulateGrad node is made by using a leaf that requires grad")

    def __dealloc__(self):
        if self.variable is not None and self.variable.accumulator == <PyObject*>self:
            self.variable.accumulator = NULL

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"

    @cython.nonecheck(True)
    def _own_hooks(self):
        if self._hooks is None:
            # The leaf keeps its own hooks, since this node lasts only as long as one graph.
            self.variable._hooks = self.variable._hooks or Hooks()
            self._hooks = self.variable._hooks.for_new_node()
        return self._hooks

    def apply(self, grads) -> list:
        return apply_backward(self, grads)

    cdef int backward(self, grad, bint owned, const char* wanted, list results) except -1:
        if grad is None or self.variable is None or not self.variable.flags & REQUIRES_GRAD:
            return 0
        if self.variable.node is not None:
            raise RuntimeError(
                "leaf variable has been moved into the graph interior: it was written to, "
                "and so given a history, after this graph used it as a leaf"
            )
        with accumulating:
            self.add(grad, owned)
        return 0

    cdef int add(self, Tensor grad, bint owned) except -1:
        cdef Tensor leaf = self.variable, total = leaf.grad
        if total is None and owned and leaf.flags & CONTIGUOUS:
            leaf.grad = grad
        elif total is None and (grad.flags | leaf.flags) & SPARSE:
            leaf.grad = grad.clone()
        elif total is None:
            leaf.grad = leaf._empty_like().copy_(grad)
        elif is_recording(mode_word()[0]) or total.flags & SPARSE:
            leaf.grad = grad + total
        else:
            total.add_(grad)
        return 0


cdef int refuse_view(Tensor view, bint written_directly) except -1:
    how = "is being modified inplace" if written_directly else "its base or another view of it was modified inplace"
    if view.creation_meta in (NO_GRAD_MODE, INFERENCE_MODE):
        mode = "no_grad mode" if view.creation_meta == NO_GRAD_MODE else "inference mode"
        raise RuntimeError(
            f"A view was created in {mode} and {how} with grad mode enabled. It is unclear whether "
            "the write should be recorded: put both the view and the write in that mode, or neither."
        )
    is_custom = view.creation_meta == IN_CUSTOM_FUNCTION
    source = "a custom Function" if is_custom else "a function that returns multiple views"
    subject = "A tensor" if view.node is None else f"Output {view.output} of {view.node._name}"
    raise RuntimeError(
        f"{subject} is a view and {how}. This view is the output of {source}, whose history "
        "cannot be rebuilt after a write. Use the out-of-place op, or clone() the view first."
    )


cdef Node grad_fn(Tensor tensor):
    """A view's node is out of date once its storage has been written, and is then made anew."""
    if tensor.base is None or tensor.node_version == tensor.storage.version:
        return tensor.node
    if tensor.node is None and not tensor.base.flags & REQUIRES_GRAD:
        return None
    if tensor.creation_meta != DEFAULT:
        refuse_view(tensor, False)
    cdef Node node = view_of_base(tensor)
    add_edge_to(node, tensor.base)
    set_history(tensor, node, add_output(node, tensor))
    return node


cdef Node gradient_node(Tensor tensor):
    """The node that takes this tensor's gradient, as its output number `tensor.output`, or None."""
    cdef Node node = grad_fn(tensor)
    cdef AccumulateGrad accumulator
    if node is not None or not tensor.flags & REQUIRES_GRAD:
        return node
    if tensor.accumulator:
        return <Node>tensor.accumulator
    accumulator = AccumulateGrad.__new__(AccumulateGrad)
    accumulator.variable = tensor
    if tensor._hooks is not None:
        accumulator._hooks = tensor._hooks.for_new_node()
    add_output(accumulator, tensor)
    tensor.accumulator = <PyObject*>accumulator
    return accumulator


cdef int add_edge_to(Node node, Tensor input) except -1:
    cdef Node target = gradient_node(input)
    return node.add_edge(target, input.output)


cdef int add_output(Node node, Tensor output) except -1:
    return node.add_output(output.storage.backend, output.code, output.rank, output.sizes)


cdef int set_history(Tensor tensor, Node node, int output) except -1:
    cdef bint retains = tensor.flags & RETAINS_GRAD
    if retains:
        stop_retaining(tensor)
    tensor.node, tensor.output, tensor.node_version = node, output, tensor.storage.version
    tensor.flags |= REQUIRES_GRAD
    if retains:
        start_retaining(tensor)
    return 0


def start_retaining(tensor: Tensor) -> None:
    tensor.node._own_hooks().retaining[tensor.output] = weakref.ref(tensor)
    tensor.flags |= RETAINS_GRAD


cdef int stop_retaining(Tensor tensor) except -1:
    tensor.node._own_hooks().retaining.pop(tensor.output, None)
    tensor.flags &= ~RETAINS_GRAD
    return 0


cdef int mark_view(Tensor view, Tensor source, unsigned mode, bint one_of_many) except -1:
    cdef int inherited = DEFAULT if source.base is None else source.creation_meta
    if source.storage.is_inference:
        return 0
    view.base = source if source.base is None else source.base
    view.node_version = view.storage.version
    if mode & INFERENCE or inherited == INFERENCE_MODE:
        view.creation_meta = INFERENCE_MODE
    elif mode & NO_GRAD:
        view.creation_meta = NO_GRAD_MODE
    else:
        view.creation_meta = MULTI_OUTPUT_NODE if one_of_many else inherited
    return 0


cdef int check_in_place(Tensor tensor) except -1:
    """Refuse a recorded write that the graph could not represent."""
    cdef bint requires_grad = flags_of(tensor) & REQUIRES_GRAD
    if tensor.base is not None and tensor.creation_meta != DEFAULT:
        refuse_view(tensor, True)
    if tensor.base is not None and tensor.base.storage is not tensor.storage:
        raise RuntimeError(
            "a write to this view cannot be recorded, since its base has moved to other memory: clone() it first"
        )
    if requires_grad and tensor.base is not None and tensor.base.node is None:
        raise RuntimeError("a view of a leaf Variable that requires grad is being used in an in-place operation.")
    if requires_grad and grad_fn(tensor) is None:
        raise RuntimeError("a leaf Variable that requires grad is being used in an in-place operation.")
    return 0


cdef int rebase_history(Tensor tensor, Node node, int edge, int output) except -1:
    """`tensor`, to which edge number `edge` of `node` leads, has been overwritten with that output."""
    if tensor.base is None:
        return set_history(tensor, node, output)
    cdef Node slices = copy_slices(tensor, node, edge)
    for i in range(node.edges.size()):
        if i == edge:
            add_edge_to(slices, tensor.base)
        else:
            slices.add_edge(<Node>node.edges[i].node if node.edges[i].node else None, node.edges[i].output)
    set_history(tensor.base, slices, add_output(slices, tensor.base))
    # A result that `node` saved is this view, so its history is the view's for as long as that lasts.
    node.metadata["written_view"] = weakref.ref(grad_fn(tensor))
    return 0


def get_grad_fn(tensor: Tensor):
    """The node that differentiates the op which made this tensor, or None for a leaf."""
    return grad_fn(tensor)


def gradient_edge(tensor: Tensor) -> tuple:
    node = gradient_node(tensor)
    return node, tensor.output


def creation_meta(tensor: Tensor):
    """How a view was made, as a `CreationMeta`."""
    if tensor.base is None:
        raise RuntimeError("only a view has a CreationMeta, and this tensor is not one")
    return <CreationMeta>tensor.creation_meta


def has_own_history(tensor: Tensor) -> bool:
    """Unlike `requires_grad`, this is false for a view that was made with grad mode off."""
    return tensor.flags & REQUIRES_GRAD != 0


def append_output(node: Node, Tensor tensor) -> None:
    if tensor is None:
        return append_untracked_output(node, None)
    # A node from the user could not be rebuilt from the base, so such a view must not be written to.
    if tensor.base is not None and tensor.creation_meta != INFERENCE_MODE:
        tensor.creation_meta = IN_CUSTOM_FUNCTION
    set_history(tensor, node, add_output(node, tensor))


def append_untracked_output(node: Node, Tensor tensor) -> None:
    if tensor is None:
        node.add_output(None, 0, 0, NULL)
    else:
        add_output(node, tensor)


def append_overwritten_input(node: Node, tensor: Tensor, int edge, bint is_only_output) -> None:
    if tensor.base is not None and not is_only_output:
        raise RuntimeError("a Function that writes to a view can have only that one output")
    if not 0 <= edge < node.edges.size():
        raise IndexError(f"{node._name} has no edge {edge}")
    check_in_place(tensor)
    # The write came first, so that check gave a view a node that looks current and leaves `node` out.
    tensor.node_version = -1
    rebase_history(tensor, node, edge, add_output(node, tensor))


def name_last_writer(tensor: Tensor, writer: str) -> None:
    tensor.storage.last_writer = f"{writer} at {users_line()}" if mode_word()[0] & ANOMALY else writer


def derive_from_base(tensor: Tensor) -> None:
    """Have a view's history lead straight to its base, as a write through the view would see it."""
    if tensor.base is not None and tensor.base.node is not None and tensor.creation_meta == DEFAULT:
        tensor.node_version = -1


def note_write(tensor: Tensor, writer: str) -> None:
    """For a write that may have bypassed the ops, as one through NumPy does."""
    tensor.storage.version += 1
    name_last_writer(tensor, writer)


def forget_history(tensor: Tensor) -> None:
    if tensor.base is not None:
        raise RuntimeError("Can't detach views in-place. Use detach() instead.")
    if tensor.flags & RETAINS_GRAD:
        stop_retaining(tensor)
    tensor.node, tensor.output, tensor._tangents = None, 0, None
    tensor.flags &= ~REQUIRES_GRAD


def retains_grad(tensor: Tensor) -> bool:
    """Whether `retain_grad` has been called on this computed tensor."""
    return tensor.flags & RETAINS_GRAD != 0
