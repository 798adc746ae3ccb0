"""Functions that run around an optimizer's `step`, `state_dict` and `load_state_dict`."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from ctensor._hooks import Hook, RemovableHandle, check_callable


class HasHooks:
    """The tables are made on first use, since wrappers of optimizers often skip `__init__`."""

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return a new pair.

        `args` starts with the optimizer itself.
        """
        _make_step_run_hooks(type(self))
        return self._add_hook("before step", hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        _make_step_run_hooks(type(self))
        return self._add_hook("after step", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before the state is gathered."""
        return self._add_hook("before save", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` on the gathered state. It may return another."""
        return self._add_hook("after save", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. It may return another to load."""
        return self._add_hook("before load", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return self._add_hook("after load", hook, prepend)

    def _add_hook(self, moment: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
        check_callable(hook)
        hooks = vars(self).setdefault("_hook_tables", {}).setdefault(moment, OrderedDict())
        handle = RemovableHandle(hooks)
        hooks[handle.id] = hook
        hooks.move_to_end(handle.id, last=not prepend)
        return handle

    def _hooks_at(self, moment: str) -> list[Hook]:
        """A copy, since a hook may remove itself."""
        return list(vars(self).get("_hook_tables", {}).get(moment, {}).values())

    def _through_hooks(self, moment: str, state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in self._hooks_at(moment):
            replacement = hook(self, state_dict)
            state_dict = state_dict if replacement is None else replacement
        return state_dict


_WRAPPERS: set[Callable[..., Any]] = set()


def _make_step_run_hooks(cls: Any) -> None:
    """Done when a class gets its first hook, so that steps without hooks pay nothing."""
    step = cls.step
    if step in _WRAPPERS:
        return

    @functools.wraps(step)
    def step_with_hooks(*args: Any, **kwargs: Any) -> Any:
        optimizer = args[0]
        if type(optimizer).step is not step_with_hooks:
            # Reached through `super()`: the subclass's own step runs the hooks, once.
            return step(*args, **kwargs)
        for hook in optimizer._hooks_at("before step"):
            result = hook(optimizer, args, kwargs)
            if isinstance(result, tuple) and len(result) == 2:
                args, kwargs = result
            elif result is not None:
                raise RuntimeError(
                    f"a step pre-hook must return None or a tuple (args, kwargs), not {result!r}"
                )
        loss = step(*args, **kwargs)
        for hook in optimizer._hooks_at("after step"):
            hook(optimizer, args, kwargs)
        return loss

    _WRAPPERS.add(step_with_hooks)
    cls.step = step_with_hooks
