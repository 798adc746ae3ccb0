"""The fields of tensors, storages and nodes that a capture needs and Python cannot reach."""

from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from ctensor._backends.kernel cimport Kernel
from ctensor._core cimport REQUIRES_GRAD, TensorBase as Tensor, adopt, as_tuple, code_of, dtype_of
from ctensor._history cimport AccumulateGrad, gradient_node
from ctensor._node cimport Node
from ctensor._storage cimport Backend, Storage, borrowed_storage, new_storage


def latest_serials() -> tuple:
    """A tensor, a storage or a node with a greater number than these has not been made yet."""
    return Tensor().serial, borrowed_storage(Backend(), NULL, 0, (), True).serial, Node(()).sequence


def locate(tensor: Tensor) -> tuple:
    """The serial number of a tensor's memory, and the other fields of its Region."""
    sizes, strides = as_tuple(tensor.rank, tensor.sizes), as_tuple(tensor.rank, tensor.strides)
    return tensor.storage.serial, tensor.offset, dtype_of(tensor.code), sizes, strides


def memory_of(tensor: Tensor) -> tuple:
    """Its storage, back end and size in bytes."""
    return tensor.storage, tensor.storage.backend, tensor.storage.nbytes


def version_of(tensor: Tensor) -> int:
    return tensor.storage.version


def stored_gradient(tensor: Tensor):
    return tensor.gradient


def allocate(Backend backend not None, nbytes) -> Storage:
    cdef Storage storage = new_storage(backend, nbytes)
    storage.is_inference = False
    return storage


def kernel_address(Kernel kernel not None, Backend backend not None, dtype) -> int:
    return <size_t>backend.host_function(kernel.number, code_of(dtype))


def stand_in_for(original: Tensor) -> Tensor:
    """A twin of an argument, with its own serial number for the same memory.

    So a capture can tell what reached the step as this argument from what reached it in any other way,
    such as another slice of the same data.
    """
    cdef Tensor twin = Tensor._make_subclass(type(original), original)
    cdef Storage storage = original.storage
    twin.storage = borrowed_storage(storage.backend, storage.data, storage.nbytes, storage, storage.read_only)
    twin.storage.is_inference, twin.storage.version = storage.is_inference, storage.version
    twin.flags |= original.flags & REQUIRES_GRAD
    twin.node, twin.output = original.node, original.output
    twin.__dict__, twin._hooks = original.__dict__, original._hooks
    return twin


def share_accumulator(twin: Tensor, original: Tensor):
    """Make two leaves one leaf of the graph, for as long as the node that is returned lives."""
    cdef AccumulateGrad node = gradient_node(original) if original.node is None else None
    if node is not None:
        node.variable, twin.accumulator = twin, <PyObject*>node
    return node


def retire(twin: Tensor, original: Tensor) -> None:
    """Hand over to `original` whatever the step did to its stand-in."""
    cdef Storage storage = original.storage
    cdef AccumulateGrad accumulator
    if twin.storage.owner is storage:
        if twin.storage.version > storage.version:
            storage.version, storage.last_writer = twin.storage.version, twin.storage.last_writer
        twin.storage = storage
    adopt(original, twin)
    original.flags = original.flags & ~REQUIRES_GRAD | twin.flags & REQUIRES_GRAD
    original._hooks = twin._hooks
    if twin.node is not original.node:
        original.node, original.output, original.node_version = twin.node, twin.output, twin.node_version
    if twin.accumulator:
        accumulator = <AccumulateGrad>twin.accumulator
        accumulator.variable, original.accumulator = original, twin.accumulator
        # A graph that outlives the step may have saved the stand-in.
        twin.node = twin.node or accumulator
        twin.accumulator = NULL


def has_live_history(tensor: Tensor, uint64_t since) -> bool:
    """Whether a gradient could flow back from `tensor`: no node made after `since` has been used up."""
    cdef Node node
    if tensor.node is None:
        return tensor.flags & REQUIRES_GRAD != 0
    cdef list pending = [tensor.node]
    cdef set seen = set()
    while pending:
        node = pending.pop()
        if node.is_spent and node.sequence > since and type(node) is not AccumulateGrad:
            return False
        for edge in range(node.edges.size()):
            if node.edges[edge].node and <size_t>node.edges[edge].node not in seen:
                seen.add(<size_t>node.edges[edge].node)
                pending.append(<Node>node.edges[edge].node)
    return True
