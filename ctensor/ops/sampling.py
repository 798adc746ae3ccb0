"""Random numbers from distributions whose parameters are tensors."""

from __future__ import annotations

import math
from typing import Any, NoReturn, Unpack

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor._dispatch import write_out
from ctensor._generator import Generator, draw
from ctensor.ops._declare import ELEMENTWISE, FUNCTION, export, method, primitive, zero
from ctensor.ops._requirements import require
from ctensor.ops._types import Shape
from ctensor.ops.factories import Options, factory
from ctensor.ops.random import check_one_float_dtype
from ctensor.ops.shapes import broadcast_shapes, broadcast_tensors

_POISSON, _BINOMIAL, _GAMMA, _GAMMA_SLOPE, _BETA_SLOPE = (
    Kernel(name, needs_contiguous=True)
    for name in ("poisson", "binomial", "gamma", "gamma_slope", "beta_slope")
)


@export
@method
def bernoulli(
    input: Tensor,
    p: float | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Ones and zeros, where `input` holds the probability of each one, unless `p` is given."""
    result = input.new_empty(input.shape)
    result.bernoulli_(input if p is None else p, generator=generator)
    return result if out is None else write_out(out, result, "bernoulli")


@export
def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Shape | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal numbers, one for each mean or standard deviation, or `size` if both are numbers.

    They carry no gradient. For one, compute `mean + std * randn_like(mean)`.
    """
    given: Any = mean, std
    if size is not None:
        return factory((size,), lambda x: x.normal_(*given, generator=generator), **options)
    tensors, out = [x for x in given if isinstance(x, Tensor)], options.pop("out", None)
    if not tensors or options:
        raise TypeError(
            "normal() takes tensors, or else two numbers, a size and a factory's options"
        )
    result = tensors[0].new_empty(broadcast_shapes(*(x.shape for x in tensors)))
    if isinstance(std, Tensor):
        require(std >= 0, "normal expects all elements of std >= 0.0")
        result.normal_(generator=generator).mul_(std.detach())
    else:
        result.normal_(0, std, generator=generator)
    result.add_(mean.detach() if isinstance(mean, Tensor) else mean)
    return result if out is None else write_out(out, result, "normal")


def _sample(kernel: Kernel, generator: Generator | None, *parameters: Tensor) -> Tensor:
    check_one_float_dtype(kernel.name, *parameters)
    given = broadcast_tensors(*parameters)
    return draw(kernel, given[0].new_empty(given[0].shape), generator, given=given)


@primitive(input=zero, tangent=ELEMENTWISE, forms=FUNCTION)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """How many events happen, when `input` holds how many are expected."""
    require((input >= 0) & (input < math.inf), "a Poisson rate must be non-negative and finite")
    return _sample(_POISSON, generator, input)


@primitive(count=zero, prob=zero, tangent=ELEMENTWISE, forms=FUNCTION)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """How many of `count` trials succeed, each with probability `prob`, which is kept to [0, 1]."""
    return _sample(_BINOMIAL, generator, count, prob)


@primitive(
    input=lambda grad, input, result: grad * _standard_gamma_grad(input, result),
    tangent=ELEMENTWISE,
    forms=FUNCTION,
)
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma numbers of shape `input` and scale 1, which are never zero and do carry a gradient."""
    require(input >= 0, "a gamma distribution's concentration must be non-negative")
    return _sample(_GAMMA, generator, input).clamp_(min=dtypes.finfo(input.dtype).tiny)


def _slopes_of_shares(input: Tensor, shares: Tensor) -> Tensor:
    """Each share is a beta number, which moves at a fixed quantile as the rest shrink in step."""
    return _dirichlet_grad(shares, input, input.sum(-1, True).expand_as(input))


def _tangent_of_shares(tangent: Tensor, input: Tensor, result: Tensor) -> Tensor:
    moves = _slopes_of_shares(input, result) * tangent
    return moves - result * moves.sum(-1, True)


@primitive(
    input=lambda grad, input, result: (
        _slopes_of_shares(input, result) * (grad - (result * grad).sum(-1, True))
    ),
    tangent={"input": _tangent_of_shares},
    forms=FUNCTION,
)
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Points strictly inside the simplex, for the concentrations along the last dim of `input`."""
    check_one_float_dtype("dirichlet", input)
    gammas, limits = _standard_gamma(input.double(), generator), dtypes.finfo(input.dtype)
    return (gammas / gammas.sum(-1, True)).to(input.dtype).clamp_(limits.tiny, 1 - limits.eps / 2)


def _slopes(kernel: Kernel, sample: Tensor, parameter: Tensor, total: Tensor | None) -> Tensor:
    given = (sample, parameter) if total is None else (sample, parameter, total)
    check_one_float_dtype(kernel.name, *given)
    x, *parameters = broadcast_tensors(*(tensor.double() for tensor in given))
    digamma = parameters[0].digamma() - (0 if total is None else parameters[1].digamma())
    slopes = x.new_empty(x.shape)
    kernel(dtypes.float64, (slopes, x, parameters[0], parameters[-1], digamma))
    return slopes.to(sample.dtype)


def _no_second_order(grad: Tensor) -> NoReturn:
    raise NotImplementedError("a gamma, beta or Dirichlet sample can be differentiated only once")


@primitive(input=_no_second_order, output=_no_second_order, forms=FUNCTION)
def _standard_gamma_grad(input: Tensor, output: Tensor) -> Tensor:
    """The derivative of the gamma sample `output` by its shape `input`, at a fixed quantile."""
    return _slopes(_GAMMA_SLOPE, output, input, None)


@primitive(x=_no_second_order, alpha=_no_second_order, total=_no_second_order, forms=FUNCTION)
def _dirichlet_grad(x: Tensor, alpha: Tensor, total: Tensor) -> Tensor:
    """The derivative by `alpha` of a Beta(alpha, total - alpha) sample `x`, divided by `1 - x`."""
    return _slopes(_BETA_SLOPE, x, alpha, total)
