"""Running a backward pass again, to find the node at which a gradient became zero or not finite."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from typing import NamedTuple

from ctensor._core import Tensor
from ctensor._derivative import OpNode
from ctensor._fused import FusedNode
from ctensor._history import gradient_edge
from ctensor._node import Node
from ctensor._saved import Packed
from ctensor._view_nodes import CopySlices
from ctensor.autograd._engine import BackwardPass, GraphRoot
from ctensor.autograd._sequences import as_sequence
from ctensor.autograd.function import FunctionCtx
from ctensor.explain._description import number_nodes
from ctensor.explain._findings import Finding, cause_of_fault, has_nan, is_finite, is_zero
from ctensor.explain._nodes import has_hooks, name_of, saved_by
from ctensor.grad_mode import no_grad
from ctensor.ops.factories import ones_like

_MASKING = {"index", "masked_fill", "select", "slice", "where"}


class Arrival(NamedTuple):
    """A gradient that `sender` sent along an edge, to the receiver's output of that number."""

    sender: Node
    edge: int
    output: int
    grad: Tensor | None


class Rerun:
    """The pass from `loss` to `tensor`. It frees nothing, and changes no `.grad`."""

    def __init__(self, loss: Tensor, tensor: Tensor) -> None:
        self.incoming: dict[Node, list[Tensor | None]] = {}
        self.arrivals: dict[Node | None, list[Arrival]] = defaultdict(list)
        node, output = target = gradient_edge(tensor)
        assert node is not None
        root = GraphRoot([gradient_edge(loss)], [ones_like(loss)])
        backward_pass = BackwardPass(root, True, False, [target], False)
        backward_pass.watcher = self
        with contextlib.ExitStack() as undo:
            for hooks in filter(None, (other._hooks for other in number_nodes(loss))):
                undo.callback(setattr, hooks, "retaining", hooks.retaining)
                hooks.retaining = {}
            backward_pass.run()
        self.end, self.grad = node, self.incoming[node][output]
        self.arrivals[node] = [it for it in self.arrivals[node] if it.output == output]

    def receives(self, node: Node, grad: Tensor | list[Tensor | None] | None) -> None:
        self.running = node
        self.incoming[node] = [None if it is None else it.clone() for it in as_sequence(grad)]

    def gives(self, edge: int, grad: Tensor | None) -> None:
        receiver, output = self.running.next_functions[edge]
        self.arrivals[receiver].append(Arrival(self.running, edge, output, grad))

    def blame_for_zero(self) -> Finding:
        node = self.end
        while all(is_zero(arrival.grad) for arrival in self.arrivals[node]):
            node, _, _, sent = self.arrivals[node][0]
            if not is_zero(self.incoming[node]):
                is_empty = sent is not None and not sent.numel()
                return _own_doing(node) or finding_at("too_few" if is_empty else "zero_slope", node)
        return finding_at("hook" if has_hooks(node) else "cancelled", node)

    def blame_for_fault(self) -> Finding:
        node = self.end
        while faulty := [it for it in self.arrivals[node] if not is_finite(it.grad)]:
            node, edge = faulty[0].sender, faulty[0].edge
            if is_finite(grads := self.incoming[node]):
                fault = node.metadata.get("fault") or _own_doing(node)
                fault = fault or _fault_in_rule(node, grads, edge)
                mask = self.mask_over(node, edge)
                return fault if mask is None else finding_at("masked_branch", mask, fault)
        return finding_at("hook" if has_hooks(node) else "sum_overflow", node)

    def mask_over(self, node: Node, edge: int) -> Node | None:
        """The node that left out every element at which `node` then made 0 * inf or 0 * NaN."""
        unsummed = _apply_rule(node, self.incoming[node], edge)
        if unsummed is None:
            return None
        faulty = ~unsummed.isfinite()

        def is_left_out(node: Node) -> bool:
            grad, *others = self.incoming[node]
            if others or grad is None or grad.is_sparse or grad.shape != faulty.shape:
                return False
            return is_zero(grad[faulty])

        if not (faulty.any() and is_left_out(node)):
            return None
        while is_left_out(node):
            node = self.arrivals[node][0].sender
        return node if op_of(node).strip("_") in _MASKING else None


def _maker(node: Node) -> Node:
    return node.write if isinstance(node, CopySlices) else node


def op_of(node: Node) -> str:
    node = _maker(node)
    if isinstance(node, OpNode):
        return node.derivative.op_name
    if isinstance(node, FusedNode):
        return node.op.name
    return node._forward_cls.__name__ if isinstance(node, FunctionCtx) else name_of(node)


def finding_at(cause: str, node: Node, behind: Finding | None = None) -> Finding:
    return Finding(cause, op_of(node), node.metadata.get("line"), behind)


def _own_doing(node: Node) -> Finding | None:
    """If the user's own code gave what came out of `node`."""
    if node._hooks is not None and node._hooks.replaces_results():
        return finding_at("hook", node)
    return finding_at("custom_function", node) if isinstance(_maker(node), FunctionCtx) else None


def _apply_rule(node: Node, grads: list[Tensor | None], edge: int) -> Tensor | None:
    """An op's gradient before any broadcasting is undone. The user's own code is not run for this."""
    if not isinstance(_maker(node), OpNode):
        return None
    with no_grad():
        result = node.apply(grads)[edge]
    return None if result is None or result.is_sparse else result


def _fault_in_rule(node: Node, grads: list[Tensor | None], edge: int) -> Finding:
    """What can be told without a recording, from the values that the node saved."""
    saved = saved_by(node)
    result = saved.pop("result", None)
    operands = [saved.pop("input", None), saved.pop("other", None)]
    operands += [value for value in saved.values() if isinstance(value, Tensor | Packed)]
    is_hidden = any(isinstance(value, Packed) for value in (*operands, result))
    if is_hidden or (operands[0] is None and has_nan(result)):
        return finding_at("not_finite", node)
    slope = _apply_rule(node, [None if grad is None else ones_like(grad) for grad in grads], edge)
    if slope is not None and is_finite(slope):
        return finding_at("overflow", node)
    return finding_at(cause_of_fault(op_of(node), operands, slope), node)
