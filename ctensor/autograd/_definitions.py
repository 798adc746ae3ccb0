"""The gradients of a fused op, when they must be differentiable: run its definition, and go back."""

from __future__ import annotations

import itertools
from typing import Any

from ctensor import _fused
from ctensor._core import Tensor
from ctensor.autograd import reverse
from ctensor.grad_mode import enable_grad, is_grad_enabled


def _differentiate(
    op: _fused.Fused, args: tuple[Any, ...], grad: Tensor, wanted: tuple[bool, ...]
) -> list[Tensor | None]:
    places, create_graph = list(itertools.compress(op.differentiable, wanted)), is_grad_enabled()
    with enable_grad():
        # An alias has a node of its own, so arguments that are one tensor get their own shares.
        args = tuple(arg._alias() if i in places else arg for i, arg in enumerate(args))
        result = op.by_definition(args)
    inputs = [args[place] for place in places]
    found = iter(reverse.grad(result, inputs, grad, create_graph=create_graph, allow_unused=True))
    return [next(found) if is_wanted else None for is_wanted in wanted]


_fused.differentiate_definition = _differentiate
