"""The Kullback-Leibler divergence, chosen by the classes of two distributions."""

import warnings
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from typing import Any, TypeVar, cast

from ctensor._core import Tensor
from ctensor.distributions.distribution import Distribution

__all__ = ["kl_divergence", "register_kl"]

Formula = TypeVar("Formula", bound=Callable[[Any, Any], Tensor])

_KL_REGISTRY: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(
    type_p: type[Distribution], type_q: type[Distribution]
) -> Callable[[Formula], Formula]:
    """A decorator for a function of `(p, q)` that gives their divergence. It serves subclasses too."""
    for kind in type_p, type_q:
        if not (isinstance(kind, type) and issubclass(kind, Distribution)):
            raise TypeError(f"register_kl takes subclasses of Distribution, not {kind!r}")

    def register(formula: Formula) -> Formula:
        _KL_REGISTRY[type_p, type_q] = formula
        _formula_for.cache_clear()
        return formula

    return register


@cache
def _formula_for(type_p: type, type_q: type) -> Callable[[Any, Any], Tensor]:
    def nearest(pairs: Iterable[tuple[type, type]]) -> Any:
        return next((_KL_REGISTRY[pair] for pair in pairs if pair in _KL_REGISTRY), None)

    formula = nearest(product(type_p.__mro__, type_q.__mro__))
    names = f"p type {type_p.__name__} and q type {type_q.__name__}"
    if formula is None:
        raise NotImplementedError(f"No KL(p || q) is implemented for {names}")
    if formula is not nearest((p, q) for q, p in product(type_q.__mro__, type_p.__mro__)):
        message = f"Ambiguous kl_divergence for {names}: register_kl that pair to settle it"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return cast(Callable[[Any, Any], Tensor], formula)


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The expected value under `p` of `p.log_prob - q.log_prob`, for each member of the batch."""
    return _formula_for(cast(type, type(p)), cast(type, type(q)))(p, q)
