"""How a workload is declared, and where its numbers come from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from ctensor.cli.bench.workloads.library import torch

Function = Callable[..., Any]


@dataclass
class Source:
    """Inputs and weights. NumPy draws them, so that every library computes the same numbers."""

    convert: Function  # From a NumPy array to what the library computes with.
    device: str
    wrap: Function = lambda model: model  # What a classifier or a transformer is trained inside.

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def normal(self, *shape: int, scale: float = 1.0, dtype: str = "float32") -> Any:
        return self.convert((self.rng.standard_normal(shape) * scale).astype(dtype))

    def labels(self, classes: int, *shape: int) -> Any:
        return self.convert(self.rng.integers(0, classes, shape))

    def weight(self, *shape: int) -> Any:
        fan_in = int(np.prod(shape[1:]))
        return self.normal(*shape, scale=fan_in**-0.5 if len(shape) > 1 else 0.3)


@dataclass
class Case:
    """A workload with its inputs built: the call to time, and the gradients that it leaves."""

    run: Callable[[], Any]
    gradients: Callable[[], Sequence[Any]] = list


Input = Callable[[Source], Any]
Build = Callable[[Source], Case]


@dataclass
class Workload:
    builds: dict[str, Build]  # By library. One that has no natural form of it is absent.
    random: bool = False  # Libraries draw different numbers, so only statistics can agree.


WORKLOADS: dict[str, Workload] = {}


def workload(
    name: str,
    build: Build,
    numpy: Build | None = None,
    jax: Build | None = None,
    random: bool = False,
) -> None:
    """Declare "group/name", with its forms in NumPy and JAX if it has any."""
    builds = {"ctensor": build, "torch": build, "numpy": numpy, "jax": jax}
    WORKLOADS[name] = Workload({library: x for library, x in builds.items() if x}, random)


def normal(*shape: int, dtype: str = "float32") -> Input:
    return lambda source: source.normal(*shape, dtype=dtype)


def positive(*shape: int, dtype: str = "float32") -> Input:
    return lambda source: abs(source.normal(*shape, dtype=dtype))


def labels(classes: int, *shape: int) -> Input:
    return lambda source: source.labels(classes, *shape)


def mask(*shape: int) -> Input:
    return lambda source: source.convert(source.rng.random(shape) < 0.5)


def expression(
    name: str,
    function: Function,
    *inputs: Input,
    arrays: Function | None = None,
    numpy: Function | None = None,
    jax: Function | None = None,
    random: bool = False,
) -> None:
    """Declare `function(*inputs)`.

    `arrays` is the same for NumPy and JAX, and takes `numpy` or `jax.numpy` first. Where the two
    differ, the keyword `numpy` takes the first, and the keyword `jax` the module `jax`.
    """

    def drawn(source: Source) -> list[Any]:
        return [draw(source) for draw in inputs]

    if arrays:
        numpy, jax = arrays, lambda module, *xs: arrays(module.numpy, *xs)
    workload(
        name,
        lambda source: Case(_bound(function, drawn(source))),
        numpy=(lambda source: Case(_bound(numpy, [np, *drawn(source)]))) if numpy else None,
        jax=(lambda source: _jax().expression(jax, drawn(source))) if jax else None,
        random=random,
    )


def with_backward(
    name: str, function: Function, *inputs: Input, jax: Function | None = None
) -> None:
    """Declare `function(*inputs)` and its gradient for each floating-point input."""

    def build(source: Source) -> Case:
        tensors = [draw(source) for draw in inputs]
        leaves = [x.requires_grad_() for x in tensors if x.is_floating_point()]
        upstream = source.normal(*function(*tensors).shape)
        gradients: Sequence[Any] = ()

        def run() -> Any:
            nonlocal gradients
            result = function(*tensors)
            gradients = torch.autograd.grad(result, leaves, upstream)
            return result

        return Case(run, lambda: gradients)

    def on_jax(source: Source) -> Any:
        return _jax().with_backward(jax, [draw(source) for draw in inputs], source)

    workload(name, build, jax=on_jax if jax else None)


def jax_step(model: str, sizes: dict[str, Any]) -> Build:
    """The training step of that name in `on_jax`."""
    return lambda source: getattr(_jax(), model)(source, **sizes)


def _jax() -> Any:
    from ctensor.cli.bench.workloads import on_jax

    return on_jax


def _bound(function: Function, arguments: Sequence[Any]) -> Callable[[], Any]:
    """A copy of `function` with these defaults. A `partial` would add to the time of each call."""
    code, namespace, closure = function.__code__, function.__globals__, function.__closure__
    return FunctionType(code, namespace, argdefs=tuple(arguments), closure=closure)
