"""Ops of your own, with derivatives of your own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ctensor import _observing
from ctensor._core import Tensor
from ctensor._node import Node
from ctensor.autograd._context import FunctionCtx
from ctensor.autograd._function_call import Call
from ctensor.autograd._levels import levels
from ctensor.autograd._sequences import as_sequence
from ctensor.autograd.utils import collect_next_edges, is_fw_grad_defined_list, set_history
from ctensor.grad_mode import is_grad_enabled, no_grad

__all__ = ["Function", "FunctionCtx", "once_differentiable"]

_signature = functools.lru_cache(inspect.signature)


class Function:
    """Subclass this with static methods `forward` and `backward`, and call it through `apply`.

    `forward(ctx, *inputs)` runs with nothing recorded. It may instead leave `ctx` out, if
    `setup_context(ctx, inputs, output)` is defined. `backward(ctx, *grads)` takes a gradient for each
    output and gives one, or None, for each input. `jvp(ctx, *tangents)` adds forward mode.
    """

    _node_type: ClassVar[type[FunctionCtx]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._node_type = type(f"{cls.__name__}Backward", (FunctionCtx,), {"_forward_cls": cls})

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the output, or a tuple of them. Tensors inside a list or dict are not followed."""
        raise NotImplementedError("a Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Fill in `ctx` after a `forward` that does not take it."""
        raise NotImplementedError("this Function's forward takes ctx, so it needs no setup_context")

    @classmethod
    def backward(cls, ctx: Any, *grad_outputs: Any) -> Any:
        """Turn the gradients of the outputs into those of the inputs."""
        return cls.vjp(ctx, *grad_outputs)

    @staticmethod
    def vjp(ctx: Any, *grad_outputs: Any) -> Any:
        """Another name under which `backward` may be defined."""
        raise NotImplementedError(
            f"{ctx._forward_cls.__name__} must define backward to be used in reverse mode"
        )

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """Turn the tangents of the inputs into those of the outputs."""
        raise NotImplementedError(
            f"{ctx._forward_cls.__name__} must define jvp to be used in forward mode"
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"a Function is called as {type(self).__name__}.apply(...), not through an instance"
        )

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record the call as one node."""
        forward = cls.forward
        if cls.setup_context is not Function.setup_context:
            args = _by_position(cls.forward, args, kwargs, with_defaults=True)
            forward = cls._forward_then_setup
        elif kwargs:
            args = _by_position(cls.forward, (None, *args), kwargs, with_defaults=False)[1:]
        call = Call(cls._node_type, args)
        if _observing.this_thread.observers:
            return _observing.run_op(cls.__name__, args, functools.partial(call.run, forward))
        return call.run(forward)

    @classmethod
    def _forward_then_setup(cls, ctx: FunctionCtx, *args: Any) -> Any:
        output = cls.forward(*args)
        cls.setup_context(ctx, args, output)
        return output


def _by_position(
    forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], with_defaults: bool
) -> tuple[Any, ...]:
    """`backward` answers for the arguments by position, so each must have one."""
    bound = _signature(forward).bind(*args, **kwargs)
    skips_a_parameter = bool(bound.kwargs)
    if with_defaults or skips_a_parameter:
        bound.apply_defaults()
    if bound.kwargs:
        raise TypeError(
            f"a Function's forward cannot take {', '.join(bound.kwargs)} only by keyword"
        )
    return bound.args


_ONLY_ONCE = "trying to differentiate twice a function that was marked with @once_differentiable"


class _RefuseSecondOrder(Node):
    def apply(self, grads: Sequence[Tensor | None]) -> list[Any]:
        raise RuntimeError(_ONLY_ONCE)


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that autograd cannot see into, so that differentiating it is an error."""

    @functools.wraps(backward)
    def guarded(ctx: FunctionCtx, *grads: Any) -> Any:
        if levels.active and is_fw_grad_defined_list((*grads, *ctx.saved_tensors)):
            raise RuntimeError(_ONLY_ONCE)
        with no_grad():
            results = backward(ctx, *grads)
        if not is_grad_enabled():
            return results
        # The results may depend on the function's inputs as well as on the gradients.
        refusal = _RefuseSecondOrder([*collect_next_edges(grads), *ctx.next_functions])
        results = [x.detach() if isinstance(x, Tensor) else x for x in as_sequence(results)]
        set_history(
            [x for x in results if isinstance(x, Tensor) and x.is_floating_point()], refusal
        )
        return results

    return guarded
