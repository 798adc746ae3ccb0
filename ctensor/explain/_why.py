"""`why`: the cause of a gradient that is None, zero or not finite."""

from __future__ import annotations

import dataclasses

from ctensor._core import Tensor
from ctensor._history import gradient_edge
from ctensor._node import Node
from ctensor._source_lines import Line
from ctensor.autograd.function import FunctionCtx
from ctensor.explain._advice import advice
from ctensor.explain._blame import Rerun, finding_at
from ctensor.explain._description import number_nodes
from ctensor.explain._findings import Finding, has_nan, is_finite, is_zero
from ctensor.explain._nodes import overwritten_in
from ctensor.explain._origins import Origin, Route, known_origin, origin_of, trace_back
from ctensor.explain._recording import unwatched
from ctensor.utils._reentrant import CheckpointFunction


@dataclasses.dataclass(frozen=True, repr=False)
class Diagnosis:
    """`cause` is a word for programs to test, and `text`, which it prints as, is for people."""

    cause: str
    text: str
    op: str | None = None
    """The op that is to blame, if there is one."""
    line: Line | None = None
    """Where the program called that op, if it was recorded."""

    def __repr__(self) -> str:
        return self.text


def why(tensor: Tensor, loss: Tensor | None = None) -> Diagnosis:
    """Say why `tensor.grad` is None, all zero, or not finite, and what to do about it.

    Most causes can be found only with the `loss`. For a zero or a NaN its backward pass is run
    again, hooks included, but no `.grad` changes and nothing is freed. If it takes a recording or a
    retained graph to know, the answer says how to make one.
    """
    if not isinstance(tensor, Tensor) or not isinstance(loss, Tensor | None):
        wrong = loss if isinstance(tensor, Tensor) else tensor
        raise TypeError(f"why() takes a tensor and its loss, not a {type(wrong).__name__}")
    if loss is not None and loss.numel() != 1:
        raise ValueError(f"the loss must have one element, but has shape {list(loss.shape)}")
    with unwatched():
        node, _ = gradient_edge(tensor)
        if node is None:
            return _diagnosis("It gets no gradient.", _outside_autograd(tensor))
        if not (tensor.is_leaf or tensor.retains_grad):
            return _diagnosis("Its .grad stays None.", finding_at("not_leaf", node))
        if loss is not None:
            return _diagnose(tensor, node, loss)
        return _by_value_alone(tensor.grad, Finding("needs_loss"))


def _diagnosis(symptom: str, finding: Finding) -> Diagnosis:
    return Diagnosis(finding.cause, f"{symptom}\n{advice(finding)}", finding.op, finding.line)


def _state(grad: Tensor | None) -> str:
    if grad is None:
        return "None"
    if not is_finite(grad):
        return "NaN" if has_nan(grad) else "infinite"
    return "zero" if grad.numel() and is_zero(grad) else "fine"


def _by_value_alone(grad: Tensor | None, otherwise: Finding) -> Diagnosis:
    if _state(grad) == "fine":
        return Diagnosis("fine", "Its gradient is fine: it is finite, and not all zero.")
    return _diagnosis(f"Its gradient is {_state(grad)}.", otherwise)


def _diagnose(tensor: Tensor, node: Node, loss: Tensor) -> Diagnosis:
    graph = {} if gradient_edge(loss)[0] is None else number_nodes(loss)
    functions = {other._forward_cls for other in graph if isinstance(other, FunctionCtx)}
    grad, state = tensor.grad, _state(tensor.grad)
    if CheckpointFunction in functions:
        return _by_value_alone(grad, Finding("needs_graph"))
    if node not in graph:
        stale = "" if grad is None else " What its .grad holds came from elsewhere."
        return _diagnosis(f"It gets no gradient from this loss.{stale}", _break(tensor, loss))
    if state == "fine":
        return _by_value_alone(grad, Finding("fine"))
    if grad is None and (stuck := next(filter(overwritten_in, graph), None)):
        return _by_value_alone(grad, finding_at("saved_overwritten", stuck))

    has_run = next(iter(graph))._is_spent
    try:
        rerun = Rerun(loss, tensor)
    except RuntimeError as error:
        # Only a custom Function can give None, so otherwise the pass had a gradient for it.
        if grad is None and has_run and not functions:
            return _by_value_alone(grad, Finding("cleared"))
        diagnosis = _by_value_alone(grad, Finding("needs_graph"))
        return dataclasses.replace(diagnosis, text=f"{diagnosis.text}\nIt stopped at: {error}")

    due = _state(rerun.grad)
    is_due_faulty = due in ("NaN", "infinite")
    if grad is None and due == "fine":
        return _by_value_alone(grad, Finding("cleared" if has_run else "no_backward"))
    if state == "zero" and due not in ("zero", "None"):
        return _by_value_alone(grad, Finding("cleared"))
    if state in ("NaN", "infinite") and not is_due_faulty:
        return _by_value_alone(grad, Finding("stale"))
    finding = rerun.blame_for_fault() if is_due_faulty else rerun.blame_for_zero()
    return _diagnosis(f"Its gradient from this loss is {due}.", finding)


def _first_cut(route: Route) -> Finding:
    """A detach that came before a trip through NumPy is only a part of that trip."""
    return next((cut for cut in route.cuts if cut.cause == "rebuilt"), route.cuts[0])


def _outside_autograd(tensor: Tensor) -> Finding:
    """Why a tensor has neither a history nor a gradient of its own."""
    route = trace_back(
        origin_of(tensor), lambda origin: origin.required_grad and origin.subject() is not tensor
    )
    if route is not None and route.cuts:
        return _first_cut(route)
    if not tensor.is_floating_point():
        return Finding("integer")
    if tensor.is_inference():
        return Finding("inference_mode")
    # Only a view that was made with grad mode off claims to require grad, and leads nowhere.
    return Finding("no_grad" if tensor.requires_grad else "requires_grad_off")


def _break(tensor: Tensor, loss: Tensor) -> Finding:
    """Why no edge leads from `loss` to `tensor`."""
    recorded = known_origin(loss)
    if recorded is None or recorded.read_outs is None:
        return Finding("needs_recording")

    def is_tensor(origin: Origin) -> bool:
        return origin.subject() is tensor

    route = trace_back(origin_of(loss), is_tensor)
    if route is None:
        cuts = (cut for source, cut in recorded.read_outs if trace_back(source, is_tensor))
        return Finding("unused", behind=next(cuts, None))
    if not route.end.required_grad:
        return Finding("requires_grad_off")
    return _first_cut(route) if route.cuts else Finding("overwritten")
