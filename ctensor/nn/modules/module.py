"""The base class of every layer and model."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, Self

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor._hooks import RemovableHandle
from ctensor.devices import Device, cuda_device
from ctensor.grad_mode import no_grad
from ctensor.nn.modules import _state_dict
from ctensor.nn.modules._hooks import Hook, add_hook, call_with_hooks
from ctensor.nn.modules._tree import Tree
from ctensor.nn.parameter import clear_gradients

__all__ = ["Module"]

_NO_INPUT: Any = object()


class Module(Tree):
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
        self._forward_pre_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._forward_hooks: OrderedDict[int, Hook] = OrderedDict()

    def _forward_is_missing(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f'Module [{type(self).__name__}] is missing the required "forward" function'
        )

    # Declared as an attribute, so that a type checker lets each subclass choose its arguments.
    forward: Callable[..., Any] = _forward_is_missing

    def __call__(self, first: Any = _NO_INPUT, /, *rest: Any, **kwargs: Any) -> Any:
        hooked = self._forward_hooks or self._forward_pre_hooks
        # The usual call has one input, and is much quicker when no arguments are unpacked.
        if not (hooked or rest or kwargs or first is _NO_INPUT):
            return self.forward(first)
        args = () if first is _NO_INPUT else (first, *rest)
        return call_with_hooks(self, args, kwargs) if hooked else self.forward(*args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, args)` before `forward`. A result replaces the arguments.

        `with_kwargs` makes it `hook(module, args, kwargs)`, whose result replaces both.
        """
        return add_hook(self._forward_pre_hooks, Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Run `hook(module, args, output)` after `forward`. A result replaces the output.

        `with_kwargs` makes it `hook(module, args, kwargs, output)`. With `always_call` it runs
        even if the call raises.
        """
        return add_hook(self._forward_hooks, Hook(hook, with_kwargs, always_call), prepend)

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

    def state_dict(
        self,
        *,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """The parameters and persistent buffers by dotted name. They share the module's memory."""
        state = OrderedDict() if destination is None else destination
        for name, tensor in _state_dict.own_state(self):
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _state_dict.IncompatibleKeys:
        """Copy saved values into this module's tensors. If this raises, no value has changed.

        `strict` insists on exactly this module's keys. `assign` takes over the saved tensors'
        memory and dtypes, in new parameters, instead of copying.
        """
        return _state_dict.load(self, state_dict, strict, assign)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move the tensors to a device, cast the floating-point ones, or both.

        Each parameter stays the same object, so an optimizer that holds it follows.
        """
        device, dtype = ops.parse_to(*args, **kwargs)
        if dtype is not None and not dtype.is_floating_point:
            raise TypeError(f"Module.to only accepts floating point dtypes, but got {dtype}")
        return self._apply(
            lambda tensor: tensor.to(
                device=device, dtype=dtype if tensor.is_floating_point() else None
            )
        )

    def cpu(self) -> Self:
        """The same as `to("cpu")`."""
        return self.to("cpu")

    def cuda(self, device: Device | str | int | None = None) -> Self:
        """Move the tensors to a GPU, by default the current one."""
        return self.to(cuda_device(device))

    def float(self) -> Self:
        """The same as `to(float32)`."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """The same as `to(float64)`."""
        return self.to(dtypes.float64)

    def half(self) -> Self:
        """The same as `to(float16)`."""
        return self.to(dtypes.float16)

    def bfloat16(self) -> Self:
        """The same as `to(bfloat16)`."""
        return self.to(dtypes.bfloat16)

    def _apply(self, convert: Callable[[Tensor], Tensor]) -> Self:
        for child in self.children():
            child._apply(convert)
        with no_grad():
            for parameter in self._parameters.in_order:
                if parameter is not None and (converted := convert(parameter)) is not parameter:
                    grad = parameter.grad
                    parameter.grad = None
                    parameter.data = converted
                    parameter.grad = None if grad is None else convert(grad)
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = convert(buffer)
        return self

    def extra_repr(self) -> str:
        """The settings to show between the brackets when the module is printed."""
        return ""

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_reprs()
        if not children and "\n" not in settings:
            return f"{type(self).__name__}({settings})"
        body = "".join(f"\n{part}" for part in (settings, *children) if part)
        return type(self).__name__ + "(" + body.replace("\n", "\n  ") + "\n)"
