"""The named tuples that ops return."""

from __future__ import annotations

from typing import NamedTuple

from ctensor._core import Tensor

__all__ = [
    "cummax", "cummin", "histogram", "kthvalue", "max", "median", "min", "mode", "nanmedian",
    "sort", "topk",
]  # fmt: skip


def _described(result: Extremes | histogram) -> str:
    fields = ",\n".join(f"{name}={value!r}" for name, value in result._asdict().items())
    return f"torch.return_types.{type(result).__name__}(\n{fields})"


class Extremes(NamedTuple):
    """Elements that an op chose along a dim, and their positions there."""

    values: Tensor
    indices: Tensor

    def __repr__(self) -> str:
        return _described(self)


class histogram(NamedTuple):
    """The count or weight in each bin, and the bins' edges."""

    hist: Tensor
    bin_edges: Tensor

    def __repr__(self) -> str:
        return _described(self)


# fmt: off
class cummax(Extremes): ...
class cummin(Extremes): ...
class kthvalue(Extremes): ...
class max(Extremes): ...
class median(Extremes): ...
class min(Extremes): ...
class mode(Extremes): ...
class nanmedian(Extremes): ...
class sort(Extremes): ...
class topk(Extremes): ...
# fmt: on
