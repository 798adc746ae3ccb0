# cython: nonecheck=True
"""An op's rules, and the node that saves what they ask for and later calls them.

A rule gives the gradient of one argument. It takes `grad`, or `grads` if the op has several
outputs, and then names what it needs: any argument, the `result`, or only `<argument>_shape` or
`<argument>_geometry`. Nothing else is kept, and nothing at all for an argument that needs no gradient.
"""

cimport cython
from libc.stdint cimport int64_t

from ctensor._backends.kernel cimport fill_elements
from ctensor._core cimport REQUIRES_GRAD, TensorBase as Tensor, as_tuple, flags_of, new_tensor
from ctensor._history cimport add_edge_to, add_output
from ctensor._node cimport CONSTANT, Metadata
from ctensor._saved cimport save, save_output, unpack
from ctensor._storage cimport Backend
from ctensor._support cimport MAX_PARAMETERS, vectorcall

from ctensor._node import apply_backward


cdef extern from "_recycling.hpp" namespace "ctensor":
    void recycle_instances(object)


@cython.final
cdef class Rule:
    pass


@cython.final
cdef class Deposit:
    """What a rule returns for a gradient that is mostly zeros: `add_to(total)` adds it in place.

    The engine passes the sum that it already has, so a slice costs its own size and not its source's.
    """

    def __init__(self, add_to) -> None:
        self.add_to = add_to


@cython.final
cdef class Factors:
    """What a rule returns for a gradient `multiply(left, right)` that is far larger than its factors.

    It must be a sum over their rows. The engine stacks the factors of several, so that a weight
    used at every step of a loop gets a few deep products and not one shallow product a step.
    """

    def __init__(self, multiply, Tensor left not None, Tensor right not None) -> None:
        self.multiply, self.left, self.right = multiply, left, right


cdef object zero_gradient(Node node, int output):
    cdef Metadata like = node.outputs[output]
    cdef Tensor zeros = new_tensor(<Backend>like.backend, like.code, like.rank, node.sizes.data() + like.first_size)
    fill_elements(zeros, 0)
    return zeros


cdef object as_tensor(grad, Node node, int output):
    if type(grad) is Factors:
        return (<Factors>grad).multiply((<Factors>grad).left, (<Factors>grad).right)
    if type(grad) is not Deposit:
        return grad
    total = zero_gradient(node, output)
    (<Deposit>grad).add_to(total)
    return total


cdef tuple parameters_of(function):
    return function.__code__.co_varnames[:function.__code__.co_argcount]


cdef inline bint requires_grad(value) noexcept:
    return isinstance(value, Tensor) and flags_of(<Tensor>value) & REQUIRES_GRAD


cdef list recent_shapes = [()] * 64


cdef tuple shared_shape(Tensor tensor):
    """Nodes share their shapes, since a new tuple for each would keep waking Python's collector."""
    cdef uint64_t place = 0
    for dim in range(tensor.rank):
        place = 31 * place + tensor.sizes[dim] + 1
    place %= len(recent_shapes)
    cdef tuple shape = recent_shapes[place]
    cdef bint is_same = len(shape) == tensor.rank
    for dim in range(tensor.rank if is_same else 0):
        is_same &= <int64_t>shape[dim] == tensor.sizes[dim]
    if not is_same:
        recent_shapes[place] = shape = as_tuple(tensor.rank, tensor.sizes)
    return shape


cdef object shape_of(value):
    if isinstance(value, Tensor):
        return shared_shape(<Tensor>value)
    return [shape_of(item) for item in <tuple>value] if type(value) is tuple else ()


@cython.final
cdef class Derivative:
    """`node_name` is a string, or a function that picks one from what it names, as a rule does."""

    def __init__(self, op_name: str, node_name, parameters: tuple, rules: dict) -> None:
        self.op_name, self.parameters, self.node_name = op_name, parameters, node_name
        wanted = [name for function in rules.values() for name in parameters_of(function)[1:]]
        if callable(node_name):
            wanted += parameters_of(node_name)
        # The result comes last, because an in-place op saves everything else before it runs.
        self.slot_names = sorted(dict.fromkeys(wanted), key="result".__eq__)
        if len(self.slot_names) >= MAX_PARAMETERS:
            raise ValueError(f"the rules of {op_name} name more than {MAX_PARAMETERS - 1} values")
        for name in self.slot_names:
            source, _, aspect = name.rpartition("_")
            if name == "result":
                self.slots.append(Slot(RESULT, 0))
            elif name in parameters:
                self.slots.append(Slot(VALUE, parameters.index(name)))
            else:
                self.slots.append(Slot({"shape": SHAPE, "geometry": GEOMETRY}[aspect], parameters.index(source)))
        self.rules = []
        for name in sorted(rules, key=parameters.index):
            first, *names = parameters_of(rules[name])
            self.rules.append(self.new_rule(rules[name], parameters.index(name), tuple(names)))
            self.ruled |= 1 << parameters.index(name)
            self.takes_all_grads = first == "grads"
        if callable(node_name):
            self.node_name = self.new_rule(node_name, -1, parameters_of(node_name))

    cdef Rule new_rule(self, function, int argument, tuple names):
        cdef Rule rule = Rule()
        rule.function, rule.argument = function, argument
        for name in names:
            rule.slots.append(self.slot_names.index(name))
            rule.needs |= 1 << self.slot_names.index(name)
        return rule

    cdef OpNode begin(self, Arguments* args, unsigned mode, bint in_place):
        """A node with its edges and saved arguments. `finish` gives it the result."""
        cdef OpNode node = OpNode.__new__(OpNode)
        node.derivative = self
        for i in range(args.count):
            if not self.ruled >> i & 1 and requires_grad(<object>args.items[i]):
                raise RuntimeError(
                    f"{self.op_name} is not differentiable with respect to argument "
                    f"'{self.parameters[i]}', which requires grad: detach() it"
                )
        cdef uint64_t needs = add_edges(self, node, args)
        if type(self.node_name) is Rule:
            needs |= (<Rule>self.node_name).needs
        save_needed(self, node, args, needs, mode, in_place)
        return node


@cython.nonecheck(False)
cdef inline int64_t add_edges(Derivative derivative, OpNode node, Arguments* args) except -1:
    """Link the node to its arguments' nodes. Returns a bit for each slot that a rule which can run names."""
    cdef uint64_t needs = 0
    for rule in derivative.rules:
        value = <object>args.items[(<Rule>rule).argument]
        if type(value) is tuple:
            for tensor in <tuple>value:
                add_edge_to(node, tensor)
        elif requires_grad(value):
            add_edge_to(node, <Tensor>value)
            # A view made under no_grad says that it requires grad, but leads nowhere.
            if node.edges[node.edges.size() - 1].node == NULL:
                continue
        else:
            node.add_edge(None, 0)
            continue
        needs |= (<Rule>rule).needs
    return needs


@cython.nonecheck(False)
cdef inline int save_needed(
    Derivative derivative, OpNode node, Arguments* args, uint64_t needs, unsigned mode, bint in_place
) except -1:
    """Fill the slots in `needs`, but for the result's. A target that is about to be written is copied."""
    cdef Slot slot
    for i in range(derivative.slots.size()):
        slot = derivative.slots[i]
        value = <object>args.items[slot.argument]
        if not needs >> i & 1:
            node.add_saved(None, CONSTANT, 0, 0)
        elif slot.aspect == VALUE:
            save(node, value.clone() if in_place and slot.argument == 0 else value, mode)
        elif slot.aspect == SHAPE:
            node.add_saved(shape_of(value), CONSTANT, 0, 0)
        elif slot.aspect == GEOMETRY:
            node.add_saved((shape_of(value), value.stride(), value.storage_offset()), CONSTANT, 0, 0)
        else:
            node.needs_result = True
    return 0


@cython.final
@cython.binding(False)
cdef class OpNode(Node):
    """The one kind of node that every built-in op records."""

    def __init__(self) -> None:
        raise TypeError("an OpNode is made by calling an op on a tensor that requires grad")

    def name(self) -> str:
        cdef Arguments values
        name = self.derivative.node_name
        if type(name) is not Rule:
            return name
        self.unpack_for((<Rule>name).needs, &values)
        return self.evaluate(<Rule>name, None, &values)

    def apply(self, grads) -> list:
        return [
            None if node is None else as_tensor(result, node, output)
            for result, (node, output) in zip(apply_backward(self, grads), self.next_functions)
        ]

    def _describe_saved(self, slot: int) -> str:
        return f"the `{self.derivative.slot_names[slot]}` that {self.derivative.op_name} saved"

    cdef int finish(self, result, unsigned mode) except -1:
        add_output(self, result)
        return save_output(self, result, 0, mode) if self.needs_result else 0

    cdef int unpack_for(self, uint64_t needs, Arguments* values) except -1:
        for slot in range(self.saved.size()):
            values.append(unpack(self, slot) if needs >> slot & 1 else None)
        return 0

    cdef object evaluate(self, Rule rule, grad, Arguments* values):
        cdef Arguments args
        if grad is not None:
            args.append(grad)
        for i in range(rule.slots.size()):
            args.append(<object>values.items[rule.slots[i]])
        return vectorcall(rule.function, args.items, args.count, NULL)

    cdef int backward(self, grad, bint owned, const char* wanted, list results) except -1:
        cdef list rules = self.derivative.rules
        cdef Arguments values
        cdef uint64_t needs = 0
        cdef int edge
        if grad is None or self.edges.size() == 1 and not wanted[0]:
            return 0
        if self.derivative.takes_all_grads:
            given = grad if type(grad) is list else [grad]
            grad = [zero_gradient(self, i) if item is None else item for i, item in enumerate(given)]
        for edge in range(len(rules)):
            if wanted[edge] or len(rules) == 1:
                needs |= (<Rule>rules[edge]).needs
        self.unpack_for(needs, &values)
        if len(rules) > 1:
            for edge in range(len(rules)):
                if wanted[edge]:
                    results[edge] = self.evaluate(<Rule>rules[edge], grad, &values)
            return 0
        result = self.evaluate(<Rule>rules[0], grad, &values)
        if type(result) is tuple or type(result) is list:
            # The op took a list of tensors, and its one rule has answered for them all.
            results[:len(result)] = result
        else:
            results[0] = result
        return 0


recycle_instances(OpNode)
