"""The base class of every layer and model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from ctensor._hooks import RemovableHandle
from ctensor.nn.modules._conversion import Conversions
from ctensor.nn.modules._hooks import GLOBAL_HOOKS, Function, Hook, add_global_hook, call_with_hooks
from ctensor.nn.modules._state_dict import IncompatibleKeys, Stateful
from ctensor.nn.parameter import clear_gradients

__all__ = [
    "Module", "register_module_forward_hook", "register_module_forward_pre_hook",
    "register_module_full_backward_hook", "register_module_full_backward_pre_hook",
]  # fmt: skip

_IncompatibleKeys = IncompatibleKeys  # PyTorch's name, which overrides of `load_state_dict` import.

_NO_INPUT: Any = object()


class Module(Stateful, Conversions):
    """A function with parameters. Assign its parts in `__init__`, and use them in `forward`:

        class Residual(nn.Module):
            def __init__(self, width):
                super().__init__()
                self.layer = nn.Linear(width, width)

            def forward(self, x):
                return x + self.layer(x).relu()

    Call the module itself rather than its `forward`, so that its hooks run.
    """

    def __init__(self) -> None:
        super().__init__()
        self.training = True

    def _forward_is_missing(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f'Module [{type(self).__name__}] is missing the required "forward" function'
        )

    # Declared as an attribute, so that a type checker lets each subclass choose its arguments.
    forward: Callable[..., Any] = _forward_is_missing

    def __call__(self, first: Any = _NO_INPUT, /, *rest: Any, **kwargs: Any) -> Any:
        if self._forward_hooks or self._forward_pre_hooks or self._backward_hooked or GLOBAL_HOOKS:
            return call_with_hooks(self, () if first is _NO_INPUT else (first, *rest), kwargs)
        if first is _NO_INPUT:
            return self.forward(**kwargs)
        # The usual call has one input, and is much quicker when no arguments are unpacked.
        return self.forward(first, *rest, **kwargs) if rest or kwargs else self.forward(first)

    def train(self, mode: bool = True) -> Self:
        """Tell layers such as `Dropout` whether the model is being trained."""
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`. Gradients are still recorded: see `no_grad`."""
        return self.train(False)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module below this one, children first, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or unfreeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, to which each backward pass would otherwise add."""
        clear_gradients(self.parameters(), set_to_none)

    def compile(self, *, backend: object = None, **hints: object) -> None:
        """Leave the module to run eagerly, which gives what PyTorch's compiler would."""
        if callable(backend):
            raise NotImplementedError("ctensor captures no graph to give to a backend= function")

    def extra_repr(self) -> str:
        """The settings to show between the brackets when the module is printed."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_reprs()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        body = "".join(f"\n{part}" for part in (settings, *children) if part)
        return self._get_name() + "(" + body.replace("\n", "\n  ") + "\n)"


def register_module_forward_pre_hook(hook: Function) -> RemovableHandle:
    """`register_forward_pre_hook` for every module. It runs before a module's own hooks."""
    return add_global_hook("_forward_pre_hooks", Hook(hook))


def register_module_forward_hook(
    hook: Function, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`register_forward_hook` for every module. It runs before a module's own hooks."""
    return add_global_hook("_forward_hooks", Hook(hook, with_kwargs, always_call))


def register_module_full_backward_pre_hook(hook: Function) -> RemovableHandle:
    """`register_full_backward_pre_hook` for every module. It runs before a module's own hooks."""
    return add_global_hook("_backward_pre_hooks", Hook(hook))


def register_module_full_backward_hook(hook: Function) -> RemovableHandle:
    """`register_full_backward_hook` for every module. It runs before a module's own hooks."""
    return add_global_hook("_backward_hooks", Hook(hook))
