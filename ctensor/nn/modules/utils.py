"""Settings given once or for each dim. The names are private, but custom layers import them."""

from __future__ import annotations

from collections.abc import Callable, Iterable


def _ntuple(n: int) -> Callable[[int | Iterable[int]], tuple[int, ...]]:
    return lambda value: tuple(value) if isinstance(value, Iterable) else (value,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
