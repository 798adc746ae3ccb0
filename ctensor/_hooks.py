"""The user's functions that the engine calls around one node."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ctensor._mode import refuse_capture

Hook = Callable[..., Any]

_ids = itertools.count()


class RemovableHandle:
    """Returned when a hook is registered. `remove()`, or leaving a `with` block, takes it off."""

    _notes: tuple[dict[int, Any], ...] = ()

    def __init__(self, hooks: dict[int, Any], *notes: dict[int, Any]) -> None:
        """`notes` are further tables that may have an entry under the hook's id."""
        # An unpickled table holds ids from another process.
        self.id = next(number for number in _ids if number not in hooks)
        self._hooks, self._notes = hooks, notes

    def remove(self) -> None:
        for table in (self._hooks, *self._notes):
            table.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def check_callable(hook: object) -> None:
    if not callable(hook):
        raise TypeError(f"a hook must be callable, but got {type(hook).__name__}")


def _add(hooks: dict[int, Hook], hook: Hook) -> RemovableHandle:
    check_callable(hook)
    refuse_capture("registers a hook")
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    return handle


def _checked(hook: Hook, old: Any, new: Any) -> Any:
    name = getattr(hook, "__name__", repr(hook))
    if new is not None and not hasattr(new, "grad_fn"):
        raise TypeError(f"hook '{name}' must return a Tensor or None, not {type(new).__name__}")
    for field in ("shape", "dtype", "device") if old is not None and new is not None else ():
        if getattr(old, field) != getattr(new, field):
            raise RuntimeError(
                f"hook '{name}' has changed the {field} of a gradient "
                f"from {getattr(old, field)} to {getattr(new, field)}"
            )
    return new


def _replaced(hook: Hook, old: Sequence[Any], new: Sequence[Any] | None) -> list[Any]:
    if new is None:
        return list(old)
    if not isinstance(new, (tuple, list)) or len(new) != len(old):
        raise RuntimeError(f"hook {hook!r} must return None or a tuple of {len(old)} gradients")
    return [_checked(hook, *pair) for pair in zip(old, new, strict=True)]


def _as_list(grad: Any) -> list[Any]:
    return grad if isinstance(grad, list) else [grad]


class Hooks:
    """The engine passes `grad` as it does to the node: a list only if there are several outputs."""

    def __init__(self) -> None:
        self._of_tensors: dict[int, dict[int, Hook]] = {}
        self._before: dict[int, Hook] = {}
        self._accumulated: dict[int, Hook] = {}
        self._after: dict[int, Hook] = {}
        self.retaining: dict[int, weakref.ref[Any]] = {}

    def for_new_node(self) -> Hooks:
        """Shares a leaf's hooks, which outlast its node. Hooks on the node itself go with it."""
        hooks = Hooks()
        hooks._of_tensors, hooks._accumulated = self._of_tensors, self._accumulated
        return hooks

    def has_functions(self) -> bool:
        return any((self._before, self._accumulated, self._after, *self._of_tensors.values()))

    def replaces_results(self) -> bool:
        return bool(self._after)

    def add_for_output(self, output: int, hook: Hook) -> RemovableHandle:
        return _add(self._of_tensors.setdefault(output, {}), hook)

    def add_before(self, hook: Hook) -> RemovableHandle:
        return _add(self._before, hook)

    def add_accumulated(self, hook: Hook) -> RemovableHandle:
        return _add(self._accumulated, hook)

    def add_after(self, hook: Hook) -> RemovableHandle:
        return _add(self._after, hook)

    def on_gradients(self, grad: Any) -> Any:
        """The hooks of the node's output tensors, which run even if the node itself does not."""
        if self.has_functions():
            refuse_capture("runs a hook in its backward pass")
        grads = _as_list(grad)
        for output, hooks in list(self._of_tensors.items()):
            for hook in list(hooks.values()) if grads[output] is not None else ():
                replacement = _checked(hook, grads[output], hook(grads[output]))
                grads[output] = grads[output] if replacement is None else replacement
        for output, reference in list(self.retaining.items()):
            tensor, final = reference(), grads[output]
            if tensor is not None and final is not None:
                tensor.grad = final.clone() if tensor.grad is None else tensor.grad + final
        return grads if isinstance(grad, list) else grads[0]

    def before(self, grad: Any) -> Any:
        grads = _as_list(grad)
        for hook in list(self._before.values()):
            grads = _replaced(hook, grads, hook(tuple(grads)))
        return grads if isinstance(grad, list) else grads[0]

    def after(self, node: Any, results: list[Any], grad: Any) -> list[Any]:
        for hook in list(self._accumulated.values()) if grad is not None else ():
            if hook(node.variable) is not None:
                raise RuntimeError("a post-accumulate hook must return None")
        for hook in list(self._after.values()):
            results = _replaced(hook, results, hook(tuple(results), tuple(_as_list(grad))))
        return results
