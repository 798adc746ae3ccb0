"""Forward mode: whenever an op meets a tensor with a tangent, work out its result's tangent too."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from ctensor import _history
from ctensor._core import Tensor
from ctensor._dispatch import Fill, Op, Step, View, interceptors, require_result_fits
from ctensor._mode import Mode
from ctensor.autograd import _levels, _tangents
from ctensor.autograd._levels import Level, levels
from ctensor.autograd._sequences import as_sequence, flattened
from ctensor.ops._declare import Tangent, op_of
from ctensor.ops.copies import copy
from ctensor.ops.factories import ones_like, zeros_like

Arguments = tuple[Any, ...]


def _call_rule(rule: Callable[..., Tensor], first: Tensor, named: dict[str, Any]) -> Tensor:
    names = rule.__code__.co_varnames[1 : rule.__code__.co_argcount]
    return rule(first, *[named[name] for name in names])


def _share(op: Op, rule: Any, tangent: Tensor, args: Arguments, result: Tensor) -> Tensor:
    """What one argument's tangent adds to the result's."""
    named: dict[str, Any] = dict(zip(op.signature.parameters, args, strict=True), result=result)
    if op.tangent is Tangent.ELEMENTWISE:
        return _call_rule(rule.function, tangent.to(result), named)
    if op.tangent is Tangent.BILINEAR:
        share: Tensor = op.call((*args[: rule.argument], tangent, *args[rule.argument + 1 :]))
        return share
    if op.tangent is Tangent.REDUCING:
        slopes = _call_rule(rule.function, ones_like(result), named)
        return (slopes * tangent).sum(named.get("dim"), named.get("keepdim", False))
    if op.tangent is None:
        raise NotImplementedError(f"{op.name} has no forward-mode derivative")
    return _call_rule(op.tangent[op.signature.parameters[rule.argument]], tangent, named)


def _tangent_or_zero(value: Any, level: Level) -> Any:
    if isinstance(value, tuple):
        return tuple(_tangent_or_zero(item, level) for item in value)
    if not isinstance(value, Tensor):
        return 0
    tangent = _tangents.get(value, level)
    return zeros_like(value) if tangent is None else tangent


def _tangent_of_result(op: Op, args: Arguments, result: Tensor, level: Level) -> Tensor:
    rules = op.derivative.rules
    if op.tangent is Tangent.LINEAR:
        ruled = {rule.argument for rule in rules}
        tangent: Tensor = op.call(
            tuple(_tangent_or_zero(arg, level) if i in ruled else arg for i, arg in enumerate(args))
        )
        return tangent
    tangents = [_tangents.get(arg, level) if isinstance(arg, Tensor) else None for arg in args]
    for place, name in enumerate(op.signature.parameters):
        if tangents[place] is not None and all(rule.argument != place for rule in rules):
            raise RuntimeError(f"{op.name} is not differentiable with respect to argument '{name}'")
    shares = [
        _share(op, rule, given, args, result)
        for rule in rules
        if (given := tangents[rule.argument]) is not None
    ]
    tangent = functools.reduce(operator.add, shares).to(result)
    # The result's tangent must not be the very tensor that an argument's is.
    return tangent.clone() if any(tangent is given for given in tangents) else tangent


def _view(op: Op, args: Arguments) -> Any:
    result, source = op.call(args), args[0]
    # A view finds its base's tangents by itself, but not those that another view owns.
    if source._tangents and (source._base is not None or source.is_inference()):
        for view in as_sequence(result):
            _tangents.hold(view, source._tangents)
    return result


def _overwrite(op: Op, args: Arguments, level: Level) -> Tensor:
    """A copy or a fill, which leaves the tangent of its source."""
    target: Tensor = args[0]
    with _levels.outside(level):
        source = args[1] if len(args) > 1 else 0
        tangent = _tangents.get(source, level) if isinstance(source, Tensor) else None
        op.call(args, True)
        _tangents.overwrite(target, level, tangent)
    return target


def _write(op: Op, args: Arguments) -> Tensor:
    """Compute out of place, while the old values are still there for the rules, and then copy."""
    target: Tensor = args[0]
    _history.derive_from_base(target)
    # An interceptor is muted while it runs, but these calls must come back to it.
    with _levels.only(levels.active):
        result = op.call((target.clone(), *args[1:]))
        require_result_fits(target, result)
        target.copy_(result)
    _history.name_last_writer(target, op.in_place_name)
    return target


def _intercept(op: Op, args: Arguments, in_place: bool) -> Any:
    if isinstance(op, View):
        return _view(op, args)
    involved = _tangents.levels_of(flattened(args))
    if not involved or (in_place and not args[0].is_floating_point()):
        return op.call(args, in_place)
    if isinstance(op, Step):
        raise NotImplementedError(f"{op.name} has no forward-mode derivative")
    # The call that is made inside deals with the other levels, in the same way.
    level = involved[-1]
    if in_place:
        overwrites = op is op_of(copy) or isinstance(op, Fill)
        return _overwrite(op, args, level) if overwrites else _write(op, args)
    with _levels.outside(level):
        result = op.call(args)
        if op.derivative is not None and result.is_floating_point():
            _tangents.give(result, level, _tangent_of_result(op, args, result, level))
            if result.grad_fn is not None:
                _tangents.keep_for_backward(result, result.grad_fn, 0)
    return result


interceptors[Mode.DUAL] = _intercept
