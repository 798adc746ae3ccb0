"""Checking derivatives against finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor._generator import Generator
from ctensor.autograd._checks import Checker, GradcheckError, random_like
from ctensor.autograd._finite_differences import Probe, requires_grad
from ctensor.autograd._jacobians import Tensors, dense, or_zeros, pull_back
from ctensor.autograd._sequences import as_sequence
from ctensor.grad_mode import enable_grad

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Compare autograd's derivatives with `(func(x + eps) - func(x - eps)) / (2 * eps)`.

    Each input that requires grad is checked, and should be float64 and away from any kink.
    Derivatives may differ by `atol + rtol * abs(numerical)`, and two backward passes by `nondet_tol`.
    A failure raises `GradcheckError`, or gives False without `raise_exception`.

    `check_backward_ad` and `check_forward_ad` choose the modes. The other switches check that
    backward accepts None for a gradient, gives the inputs' dtypes, and works with `is_grads_batched`.
    `fast_mode` tries one random direction, and builds whole Jacobians only if that disagrees.
    """
    if check_batched_forward_grad:
        raise ValueError("check_batched_forward_grad=True is not supported: use check_forward_ad")
    if masked:
        raise ValueError("masked=True is not supported: it concerns only sparse inputs")
    if not (check_backward_ad or check_forward_ad):
        raise ValueError("at least one of check_backward_ad and check_forward_ad must be True")
    if check_batched_grad and not check_backward_ad:
        raise ValueError("check_batched_grad=True needs check_backward_ad=True")
    if not eps > 0:
        raise ValueError(f"eps must be positive, not {eps}")
    checker = Checker(Probe(func, _checked_inputs(inputs), eps), atol, rtol)
    try:
        if not (fast_mode and checker.agrees_at_random(check_backward_ad, check_forward_ad)):
            checker.compare_jacobians(check_backward_ad, check_forward_ad)
        for place, output in checker.probe.recorded_outputs() if check_backward_ad else ():
            checker.check_repeatable(place, output, nondet_tol)
            checker.check_zero_gives_zero(place, output)
            if check_undefined_grad:
                checker.check_undefined(place, output)
            if check_grad_dtypes:
                checker.check_dtypes(place, output)
            if check_batched_grad:
                checker.check_batched(place, output)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """Check second derivatives: `gradcheck` for the function that gives `func`'s gradients.

    `grad_outputs` has a tensor for each output that requires grad. Left out, they are random, and
    strided with `gen_non_contig_grad_outputs`. This does not check that the gradients are right.
    """
    args = _checked_inputs(inputs)
    places = [place for place, arg in enumerate(args) if requires_grad(arg)]
    recorded = [dense(y) for y in as_sequence(func(*args)) if requires_grad(y)]
    if grad_outputs is None:
        generator = Generator()
        grad_outputs = [random_like(y, generator) for y in recorded]
        if gen_non_contig_grad_outputs:
            grad_outputs = [ops.stack([v, v], -1)[..., 0].detach() for v in grad_outputs]
        grad_outputs = [v.requires_grad_() for v in grad_outputs]
    vectors = tuple(as_sequence(grad_outputs))
    if len(vectors) != len(recorded) or not all(isinstance(v, Tensor) for v in vectors):
        raise ValueError(
            f"grad_outputs needs a Tensor for each of the {len(recorded)} outputs that require grad"
        )

    def gradients(*given: Any) -> Tensors:
        outputs = [dense(y) for y in as_sequence(func(*given[: len(args)])) if requires_grad(y)]
        varying = [given[place] for place in places]
        return or_zeros(pull_back(outputs, varying, given[len(args) :], True), varying)

    try:
        return gradcheck(
            gradients, args + vectors, eps=eps, atol=atol, rtol=rtol,
            raise_exception=raise_exception, nondet_tol=nondet_tol,
            check_undefined_grad=check_undefined_grad, check_grad_dtypes=check_grad_dtypes,
            check_batched_grad=check_batched_grad, check_forward_ad=check_fwd_over_rev,
            check_backward_ad=check_rev_over_rev, fast_mode=fast_mode, masked=masked,
        )  # fmt: skip
    except GradcheckError as error:
        raise GradcheckError(
            f"{error}\nThe outputs here are the gradients of inputs {places}, "
            f"and the inputs from {len(args)} on are the grad_outputs."
        ) from None


def _checked_inputs(inputs: Tensor | Sequence[Any]) -> tuple[Any, ...]:
    args = tuple(as_sequence(inputs))
    varying = {place: arg for place, arg in enumerate(args) if requires_grad(arg)}
    if not varying:
        raise ValueError("gradcheck expects at least one input tensor to require gradient")
    for place, x in varying.items():
        if x.is_sparse:
            raise ValueError(f"input {place} is sparse: pass its values, and build it from them")
        if any(size > 1 and stride == 0 for size, stride in zip(x.shape, x.stride(), strict=True)):
            raise RuntimeError(
                f"input {place} has a dimension with stride 0, so its elements cannot be moved "
                "one at a time: clone() it"
            )
        if x.dtype is not dtypes.float64:
            warnings.warn(
                f"input {place} is {x.dtype}, not double precision: rounding will probably "
                "swamp the finite differences",
                stacklevel=4,
            )
    return args
