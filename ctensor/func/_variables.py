"""The tensors that a reverse-mode transform differentiates by, and tidying up after them.

Note [Retired leaves]
To differentiate by a tensor that does not require grad, a transform makes a copy that does, and then
everything computed from the copy requires grad too. Once the function has returned, that leaf is
retired: no later derivative can be about it. A history that leads only to retired leaves is of no use,
so it is dropped. One that also leads to a parameter, or to an enclosing transform's leaf, is kept.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctensor._core import Tensor
from ctensor._history import gradient_edge
from ctensor._mode import BitScope, Mode
from ctensor._trees import map_leaves
from ctensor.autograd import _tangents
from ctensor.autograd._levels import levels
from ctensor.grad_mode import is_grad_enabled, no_grad


def outside_inference_mode() -> BitScope:
    """Inference mode turns off both kinds of derivative, so a transform takes it as `no_grad`."""
    return BitScope(Mode.INFERENCE, False)


def new_variable(tensor: Tensor) -> Tensor:
    """A copy, so that its gradient counts only its own uses, and not other uses of `tensor`."""
    # Unlike detach(), clone() keeps the history and tangents that an enclosing transform needs.
    return tensor.clone().requires_grad_()


def retire(variables: Iterable[Tensor]) -> None:
    for variable in variables:
        if variable.is_leaf:
            vars(variable)["_is_retired"] = True


def needs_history(tensors: Iterable[Tensor]) -> bool:
    """Whether a leaf that is not retired lies behind one of the tensors, or behind its tangents."""
    recorded = [x for tensor in tensors for x in _with_tangents(tensor) if x.requires_grad]
    pending = [gradient_edge(x)[0] for x in recorded]
    seen = {None}
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if edges := node.next_functions:
            pending += [successor for successor, _ in edges]
        elif not hasattr(getattr(node, "variable", None), "_is_retired"):
            return True
    return False


def _with_tangents(tensor: Tensor, below: int | None = None) -> Iterator[Tensor]:
    yield tensor
    for level in levels.open[:below]:
        if (tangent := _tangents.get(tensor, level)) is not None:
            yield from _with_tangents(tangent, level.number)


def tidied(tree: Any) -> Any:
    """The tree, with every history that is of no use dropped."""

    def tidy(leaf: Any) -> Any:
        if not (isinstance(leaf, Tensor) and leaf.requires_grad):
            return leaf
        if is_grad_enabled() and needs_history([leaf]):
            return leaf
        with no_grad():
            return leaf.clone()

    return map_leaves(tidy, tree)
