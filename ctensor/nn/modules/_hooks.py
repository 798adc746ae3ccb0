"""Functions that run before and after a module's `forward` and its backward pass."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from ctensor._hooks import RemovableHandle, check_callable
from ctensor._mode import current_capture
from ctensor.nn.modules._members import Members

if TYPE_CHECKING:
    from ctensor.nn.modules._backward_hooks import BackwardHooks
    from ctensor.nn.modules.module import Module

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Function = Callable[..., Any]

# A class's stand-in for a rarely used table, until an instance needs one of its own.
NO_HOOKS: Mapping[int, Any] = MappingProxyType({})

_CALL_TABLES = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_OPTION_TABLES = (
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
)


class Hook(NamedTuple):
    function: Function
    with_kwargs: bool = False
    always_call: bool = False


# The hooks of every module, each with the name of the table whose hooks it precedes.
GLOBAL_HOOKS: dict[int, tuple[str, Hook]] = {}


class Hooked(Members):
    """The part of `Module` that keeps hooks, in PyTorch's tables: programs and pickles name them."""

    _forward_pre_hooks: OrderedDict[int, Function]
    _forward_hooks: OrderedDict[int, Function]
    _backward_pre_hooks: OrderedDict[int, Function]
    _backward_hooks: OrderedDict[int, Function]
    # Whether those two were ever used: quicker to test on every call than they are.
    _backward_hooked: bool
    _forward_pre_hooks_with_kwargs = NO_HOOKS
    _forward_hooks_with_kwargs = NO_HOOKS
    _forward_hooks_always_called = NO_HOOKS
    _is_full_backward_hook: bool | None = None

    def __init__(self) -> None:
        super().__init__()
        for name in _CALL_TABLES:
            object.__setattr__(self, name, OrderedDict())
        object.__setattr__(self, "_backward_hooked", False)

    def register_forward_pre_hook(
        self, hook: Function, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, args)` before `forward`. A result replaces the arguments.

        `with_kwargs` makes it `hook(module, args, kwargs)`, whose result replaces both.
        """
        return self._add_hook("_forward_pre_hooks", hook, prepend, with_kwargs=with_kwargs)

    def register_forward_hook(
        self,
        hook: Function,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Run `hook(module, args, output)` after `forward`. A result replaces the output.

        `with_kwargs` makes it `hook(module, args, kwargs, output)`. With `always_call` it runs
        even if the call raises.
        """
        return self._add_hook(
            "_forward_hooks", hook, prepend, with_kwargs=with_kwargs, always_called=always_call
        )

    def register_full_backward_pre_hook(
        self, hook: Function, prepend: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, grad_output)` when the outputs' gradients are known.

        A result replaces that tuple.
        """
        self._backward_hooked = True
        return self._add_hook("_backward_pre_hooks", hook, prepend)

    def register_full_backward_hook(self, hook: Function, prepend: bool = False) -> RemovableHandle:
        """Run `hook(module, grad_input, grad_output)` when the inputs' gradients are known.

        `grad_input` has an entry for each positional argument. A result replaces it.
        """
        return self._add_backward_hook(hook, prepend, is_full=True)

    def register_backward_hook(self, hook: Function) -> RemovableHandle:
        """An older `register_full_backward_hook`, which sees only the last op in `forward`."""
        return self._add_backward_hook(hook, False, is_full=False)

    def _add_backward_hook(self, hook: Function, prepend: bool, is_full: bool) -> RemovableHandle:
        if self._backward_hooks and self._is_full_backward_hook is not is_full:
            raise RuntimeError(
                "Cannot use both regular backward hooks and full backward hooks on a single Module"
            )
        object.__setattr__(self, "_is_full_backward_hook", is_full)
        self._backward_hooked = True
        return self._add_hook("_backward_hooks", hook, prepend)

    def _add_hook(
        self, table_name: str, hook: Function, prepend: bool = False, **options: bool
    ) -> RemovableHandle:
        """An option that is set is noted in a table of its own, named after both."""
        check_callable(hook)
        hooks = self._own_table(table_name)
        notes = [self._own_table(f"{table_name}_{name}") for name in options if options[name]]
        handle = RemovableHandle(hooks, *notes)
        hooks[handle.id] = hook
        hooks.move_to_end(handle.id, last=not prepend)
        for table in notes:
            table[handle.id] = True
        return handle

    def _own_table(self, name: str) -> OrderedDict[int, Any]:
        if getattr(self, name, NO_HOOKS) is NO_HOOKS:
            object.__setattr__(self, name, OrderedDict())
        table: OrderedDict[int, Any] = getattr(self, name)
        return table

    def __getstate__(self) -> dict[str, Any]:
        # A shallow copy shares the hooks, so it must share the options of later ones too.
        for name in _OPTION_TABLES:
            self._own_table(name)
        return super().__getstate__()

    def _restore(self) -> None:
        super()._restore()
        for name in _CALL_TABLES:
            hooks = self._own_table(name)
            for key, hook in hooks.items():
                if isinstance(hook, Hook):  # As version 0.1.0 pickled it.
                    hooks[key] = hook.function
                    if hook.with_kwargs:
                        self._own_table(f"{name}_with_kwargs")[key] = True
                    if hook.always_call:
                        self._own_table(f"{name}_always_called")[key] = True
        object.__setattr__(
            self, "_backward_hooked", bool(self._backward_hooks or self._backward_pre_hooks)
        )


def add_global_hook(table_name: str, hook: Hook) -> RemovableHandle:
    check_callable(hook.function)
    handle = RemovableHandle(GLOBAL_HOOKS)
    GLOBAL_HOOKS[handle.id] = table_name, hook
    return handle


def _for_all(table_name: str) -> list[Hook]:
    return [hook for name, hook in GLOBAL_HOOKS.values() if name == table_name]


def _before_forward(module: Module) -> list[Hook]:
    """A copy, since a hook may remove itself."""
    return _for_all("_forward_pre_hooks") + [
        Hook(function, key in module._forward_pre_hooks_with_kwargs)
        for key, function in module._forward_pre_hooks.items()
    ]


def _after_forward(module: Module) -> list[Hook]:
    with_kwargs, always = module._forward_hooks_with_kwargs, module._forward_hooks_always_called
    return _for_all("_forward_hooks") + [
        Hook(function, key in with_kwargs, key in always)
        for key, function in module._forward_hooks.items()
    ]


def _watch_backward(module: Module) -> BackwardHooks | None:
    before = [hook.function for hook in _for_all("_backward_pre_hooks")]
    after = [hook.function for hook in _for_all("_backward_hooks")]
    if not (before or after or module._backward_pre_hooks or module._backward_hooks):
        return None
    # Imported here, since custom functions are not loaded until they are needed.
    from ctensor.nn.modules._backward_hooks import BackwardHooks

    return BackwardHooks(module, before, after)


class WeightHook:
    """A forward pre-hook of ours that only computes a tensor, so that a replay need not call it."""


def _has_users_hooks(module: Module) -> bool:
    hooks = [hook for name in _CALL_TABLES for hook in getattr(module, name).values()]
    return bool(GLOBAL_HOOKS) or not all(isinstance(hook, WeightHook) for hook in hooks)


def call_with_hooks(module: Module, args: Arguments, kwargs: Keywords) -> Any:
    # Not `refuse_capture`, since a trace can record what the hooks compute.
    if (capture := current_capture()) is not None and _has_users_hooks(module):
        capture.refuse("calls a module that has hooks")
    output = waiting = None
    try:
        backward = _watch_backward(module)
        for hook in _before_forward(module):
            args, kwargs = _run_before(hook, module, args, kwargs)
        if backward:
            args = backward.watch_inputs(args)
        output = module.forward(*args, **kwargs)
        waiting = _after_forward(module)
        while waiting:
            output = _run_after(waiting.pop(0), module, args, kwargs, output)
    except Exception:
        for hook in _after_forward(module) if waiting is None else waiting:
            if hook.always_call:
                with suppress(Exception):  # The first error is the one to report.
                    _run_after(hook, module, args, kwargs, output)
        raise
    return backward.watch_output(output) if backward else output


def _run_before(
    hook: Hook, module: Module, args: Arguments, kwargs: Keywords
) -> tuple[Arguments, Keywords]:
    result = (
        hook.function(module, args, kwargs) if hook.with_kwargs else hook.function(module, args)
    )
    if result is None:
        return args, kwargs
    if not hook.with_kwargs:
        return result if isinstance(result, tuple) else (result,), kwargs
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError(
            f"a forward pre-hook with keywords must return None or (args, kwargs), got {result!r}"
        )
    return result


def _run_after(hook: Hook, module: Module, args: Arguments, kwargs: Keywords, output: Any) -> Any:
    inputs = (args, kwargs) if hook.with_kwargs else (args,)
    result = hook.function(module, *inputs, output)
    return output if result is None else result
