"""A vertex of the backward graph."""

cimport cython
from cpython.object cimport PyTypeObject, inquiry, traverseproc, visitproc
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libcpp.vector cimport vector

from ctensor._mode cimport ANOMALY, OBSERVE, mode_word
from ctensor._storage cimport Backend
from ctensor._support cimport reference_count

from collections import namedtuple

from ctensor import dtypes
from ctensor._hooks import Hooks
from ctensor._observing import new_metadata
from ctensor._size import Size

InputMetadata = namedtuple("InputMetadata", ["shape", "dtype", "device"])

cdef uint64_t nodes_made = 0


cdef inline PyObject* address_or_null(value) noexcept:
    if value is None:
        return NULL
    return <PyObject*>value


# Note [Checking self]
# Cython's usual methods trust their first argument, even in a call such as `Node._own_hooks(None)`.
# With `binding(False)` Python checks it, but the method has no signature to inspect. So compiled
# classes are declared that way, apart from public methods: those read no C field, or check for themselves.
cdef class Node:
    """Turns the gradients of an op's outputs into the gradients of its inputs.

    A subclass passes its edges, as from `collect_next_edges`, to `__init__` and defines `apply`.
    """

    def __cinit__(self):
        global nodes_made
        nodes_made += 1
        self.sequence = nodes_made
        if mode_word()[0] & (ANOMALY | OBSERVE):
            self.notes = new_metadata()

    def __init__(self, edges=()) -> None:
        cdef Node node
        cdef int output
        cdef list checked = [checked_edge(edge) for edge in edges]
        # Edges are set once, before anything can point here, so a graph never has a cycle.
        if self.edges.size() or self.outputs.size():
            raise RuntimeError(f"{self._name} is already part of a graph")
        for node, output in checked:
            self.add_edge(node, output)

    def __dealloc__(self):
        drop_references(self)

    def name(self) -> str:
        return type(self).__name__

    @property
    def _name(self) -> str:
        # A Function's `ctx.name = ...` hides the method from the instance.
        return type(self).name(self)

    def apply(self, grads):
        """Given a gradient or None for each output, return one for each edge."""
        raise NotImplementedError(f"{self._name} does not define apply(grads)")

    @property
    def next_functions(self) -> tuple:
        """For each input: the node that takes its gradient, or None, and which output it was."""
        return tuple([
            (<Node>self.edges[i].node if self.edges[i].node else None, self.edges[i].output)
            for i in range(self.edges.size())
        ])

    @property
    def input_metadata(self) -> list:
        """The shape, dtype and device of each gradient that this node takes."""
        return [
            InputMetadata(
                Size(self.output_shape(i)),
                dtypes.ALL[self.outputs[i].code],
                (<Backend>self.outputs[i].backend).device,
            ) if self.outputs[i].backend else None
            for i in range(self.outputs.size())
        ]

    @property
    def metadata(self) -> dict:
        """A dictionary for tools to annotate this node with."""
        if self.notes is None:
            self.notes = {}
        return self.notes

    @property
    def _is_spent(self) -> bool:
        return self.is_spent

    def __call__(self, *grads):
        results = checked_apply(self, list(grads))
        return results[0] if len(results) == 1 else tuple(results)

    def _describe_saved(self, slot: int) -> str:
        return f"tensor {slot} of those that {self._name} saved"

    def register_prehook(self, hook):
        """Call `hook(grad_outputs)` before this node runs. It may return others to use instead."""
        return self._own_hooks().add_before(hook)

    def register_hook(self, hook):
        """Call `hook(grad_inputs, grad_outputs)` after this node has run. It may return other `grad_inputs`."""
        return self._own_hooks().add_after(hook)

    @cython.binding(False)
    def _own_hooks(self):
        if self._hooks is None:
            self._hooks = Hooks()
        return self._hooks

    def __repr__(self) -> str:
        return f"<{self._name} object at {id(self):#x}>"

    cdef int add_edge(self, Node node, int output) except -1:
        self.edges.append(Edge(address_or_null(node), output))
        if node is not None:
            Py_INCREF(node)
        return 0

    cdef int add_output(self, backend, int code, int rank, const int64_t* sizes) except -1:
        """Describe the next output, and return its number. Back ends are never freed."""
        cdef int first = self.sizes.size()
        self.sizes.resize(first + rank)
        for dim in range(rank):
            self.sizes[first + dim] = sizes[dim]
        self.outputs.append(Metadata(address_or_null(backend), code, rank, first))
        return self.outputs.size() - 1

    cdef int add_saved(self, value, SavedKind kind, int64_t version, int output) except -1:
        self.saved.append(Saved(<PyObject*>value, version, kind, output))
        Py_INCREF(value)
        return 0

    cdef int backward(self, grad, bint owned, const char* wanted, list results) except -1:
        """The engine's form of `apply`: set `results[edge]` for each edge that is wanted.

        `grad` is a list only if there are several outputs. If `owned`, it may be overwritten.
        """
        given = checked_apply(self, grad if type(grad) is list else [grad])
        for edge in range(self.edges.size()):
            if wanted[edge]:
                results[edge] = given[edge]
        return 0

    cdef int release_saved(self) except -1:
        cdef PyObject* value
        self.is_spent = True
        for slot in range(self.saved.size()):
            if self.saved[slot].kind != CONSTANT:
                value = self.saved[slot].value
                self.saved[slot] = Saved(NULL, 0, RELEASED, 0)
                Py_XDECREF(value)
        return 0

    cdef tuple output_shape(self, int output):
        cdef Metadata metadata = self.outputs[output]
        return tuple([self.sizes[metadata.first_size + dim] for dim in range(metadata.rank)])


cdef tuple checked_edge(edge):
    if not (isinstance(edge, tuple) and len(edge) == 2 and (edge[0] is None or isinstance(edge[0], Node))):
        raise TypeError(f"an edge is a pair (node or None, output_nr) from collect_next_edges, not {edge!r}")
    node, output = edge
    if node is not None and not 0 <= output < (<Node>node).outputs.size():
        raise ValueError(f"{node._name} has no output {output} for an edge to lead to")
    return node, output


cdef object checked_apply(Node node, list grads):
    given = node.apply(grads)
    if not isinstance(given, (list, tuple)):
        given = [given]
    if len(given) != node.edges.size():
        raise RuntimeError(
            f"function {node._name} returned an incorrect number of gradients "
            f"(expected {node.edges.size()}, got {len(given)})"
        )
    return given


def apply_backward(node: Node, grads) -> list:
    """`apply`, for a compiled node that has a `backward` of its own."""
    cdef bytes wanted = bytes([node.edges[edge].node != NULL for edge in range(node.edges.size())])
    cdef list results = [None] * len(wanted)
    if len(grads) != node.outputs.size():
        raise TypeError(f"{node._name} takes {node.outputs.size()} gradients, not {len(grads)}")
    node.backward(list(grads) if len(grads) > 1 else grads[0], False, wanted, results)
    return results


# Note [Freeing a chain]
# A node owns the nodes before it. If each freed the next from inside its own destructor, a long
# chain would overflow the stack, so they queue up and the outermost destructor frees them in a loop.
cdef vector[PyObject*] doomed
cdef bint draining = False


cdef void drop(PyObject* reference) noexcept:
    global draining
    if reference == NULL or reference_count(reference) > 1:
        Py_XDECREF(reference)
        return
    doomed.push_back(reference)
    if draining:
        return
    draining = True
    while not doomed.empty():
        reference = doomed.back()
        doomed.pop_back()
        Py_XDECREF(reference)
    draining = False


cdef inline void drop_references(Node node) noexcept:
    while node.saved.size():
        drop(node.saved.pop().value)
    while node.edges.size():
        drop(node.edges.pop().node)


# Cython shows the collector only the attributes declared as objects, so add the edges and saved values.
cdef traverseproc traverse_attributes = (<PyTypeObject*>Node).tp_traverse
cdef inquiry clear_attributes = (<PyTypeObject*>Node).tp_clear


cdef int traverse(PyObject* self, visitproc visit, void* argument) except -1:
    cdef int stop = traverse_attributes(self, visit, argument)
    for i in range((<Node>self).edges.size()):
        if not stop and (<Node>self).edges[i].node:
            stop = visit((<Node>self).edges[i].node, argument)
    for i in range((<Node>self).saved.size()):
        if not stop and (<Node>self).saved[i].value:
            stop = visit((<Node>self).saved[i].value, argument)
    return stop


cdef int clear(self) except -1:
    drop_references(<Node>self)
    return clear_attributes(self)


(<PyTypeObject*>Node).tp_traverse = <traverseproc>traverse
(<PyTypeObject*>Node).tp_clear = <inquiry>clear
