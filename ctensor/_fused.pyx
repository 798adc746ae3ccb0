"""A hot op of several steps, such as a norm or attention: defined in other ops, computed by kernels.

The kernels serve only the usual case, which is a value and then its first-order gradients. Anything
more, a tangent or a gradient that will itself be differentiated, goes through the definition. So the
op needs no rules.
"""

cimport cython

from ctensor._core cimport REQUIRES_GRAD, TensorBase as Tensor, flags_of
from ctensor._dispatch cimport Op
from ctensor._history cimport add_edge_to, add_output, set_history
from ctensor._mode cimport DUAL, active_features, is_recording, mode_word
from ctensor._node cimport Node
from ctensor._saved cimport save, save_output, unpack
from ctensor._support cimport Arguments, tuple_of

from ctensor._node import apply_backward

# Autograd sets this: see autograd/_definitions.py.
differentiate_definition = None


@cython.final
@cython.binding(False)
cdef class Fused(Op):
    cdef readonly str node_name
    cdef readonly object gradients
    cdef readonly tuple differentiable  # the places of the parameters that can have a gradient
    cdef readonly tuple slot_names  # what a node saves: each argument, the memo, and the result if it is asked for
    cdef tuple asked  # the slots that `gradients` takes

    def __init__(self, declaration, forward, gradients, differentiable, node_name: str) -> None:
        super().__init__(declaration, forward, None)
        parameters, code = self.signature.parameters, gradients.__code__
        names = code.co_varnames[2:code.co_argcount]
        self.node_name, self.gradients = node_name, gradients
        self.differentiable = tuple([parameters.index(name) for name in differentiable])
        self.slot_names = (*parameters, "memo", "result") if "result" in names else (*parameters, "memo")
        self.asked = tuple([self.slot_names.index(name) for name in names])

    def by_definition(self, args: tuple):
        return self.declaration(**dict(zip(self.signature.parameters, args)))

    cdef object run(self, Arguments* args):
        cdef unsigned mode = mode_word()[0], features = active_features(mode, args.flags)
        if features & -features == DUAL:
            return self.by_definition(tuple_of(args.items, args.count))
        if features:
            return Op.run(self, args)
        result, memo = self.call_forward(args)
        if args.flags & REQUIRES_GRAD and is_recording(mode):
            self.record(args, <Tensor?>result, memo, mode)
        return result

    cdef int record(self, Arguments* args, Tensor result, memo, unsigned mode) except -1:
        cdef FusedNode node = FusedNode.__new__(FusedNode)
        node.op = self
        for place in self.differentiable:
            value = <object>args.items[<int>place]
            if requires_grad(value):
                add_edge_to(node, <Tensor>value)
            else:
                node.add_edge(None, 0)
        for i in range(args.count):
            if requires_grad(<object>args.items[i]) and i not in self.differentiable:
                raise RuntimeError(
                    f"{self.name} is not differentiable with respect to argument "
                    f"'{self.slot_names[i]}', which requires grad: detach() it"
                )
            save(node, <object>args.items[i], mode)
        save(node, memo, mode)
        add_output(node, result)
        if len(self.slot_names) > args.count + 1:
            save_output(node, result, 0, mode)
        return set_history(result, node, 0)


cdef inline bint requires_grad(value) noexcept:
    return isinstance(value, Tensor) and flags_of(<Tensor>value) & REQUIRES_GRAD


cdef bint has_tangent(list values) noexcept:
    for value in values:
        if isinstance(value, Tensor) and flags_of(<Tensor>value) & DUAL:
            return True
    return False


@cython.final
@cython.binding(False)
@cython.nonecheck(True)
cdef class FusedNode(Node):
    cdef readonly Fused op

    def __init__(self) -> None:
        raise TypeError("a FusedNode is made by calling an op on a tensor that requires grad")

    def name(self) -> str:
        return self.op.node_name

    def apply(self, grads) -> list:
        return apply_backward(self, grads)

    def _describe_saved(self, slot: int) -> str:
        return f"the `{self.op.slot_names[slot]}` that {self.op.name} saved"

    cdef int backward(self, grad, bint owned, const char* wanted, list results) except -1:
        cdef Fused op = self.op
        cdef tuple which = tuple([wanted[edge] != 0 for edge in range(self.edges.size())])
        if grad is None or True not in which:
            return 0
        cdef list values = [unpack(self, slot) for slot in range(self.saved.size())]
        if is_recording(mode_word()[0]) or has_tangent(values + [grad]):
            found = differentiate_definition(op, tuple(values[:op.signature.count]), grad, which)
        else:
            found = op.gradients(grad, which, *[values[slot] for slot in op.asked])
        for edge in range(len(which)):
            results[edge] = found[edge] if which[edge] else None
        return 0
