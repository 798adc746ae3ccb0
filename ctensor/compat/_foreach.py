"""`torch._foreach_add_` and its kin, with which optimizers update lists of tensors in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor._core import Tensor

PREFIX = "_foreach_"

# These take a number where the methods of the same name take only a tensor.
_METHODS = {
    "maximum": "clamp_min",
    "maximum_": "clamp_min_",
    "minimum": "clamp_max",
    "minimum_": "clamp_max_",
}


def method_of(name: str) -> Any:
    """The method that a name such as `_foreach_add_` applies, or None."""
    op = name.removeprefix(PREFIX)
    return getattr(Tensor, _METHODS.get(op, op), None) if op != name else None


def for_each(name: str) -> Callable[..., Any]:
    method = method_of(name)
    takes_value = name.startswith(f"{PREFIX}addc")

    def apply(tensors: Any, /, *args: Any, **kwargs: Any) -> Any:
        if name == f"{PREFIX}pow" and isinstance(tensors, (int, float)):
            return tuple(tensors**x for x in args[0])
        named = {"p" if key == "ord" else key: value for key, value in kwargs.items()}
        if takes_value and len(args) == 3:
            args, named["value"] = args[:-1], args[-1]
        for given in (*args, *named.values()):
            if isinstance(given, (list, tuple)) and len(given) != len(tensors):
                raise RuntimeError(f"{name} got lists of {len(tensors)} and {len(given)} items")
        results = tuple(
            method(x, *(_item(a, i) for a in args), **{k: _item(v, i) for k, v in named.items()})
            for i, x in enumerate(tensors)
        )
        return tensors if name.endswith("_") else results

    return apply


def _item(argument: Any, position: int) -> Any:
    return argument[position] if isinstance(argument, (list, tuple)) else argument


def group(tensorlistlist: Sequence[Sequence[Any]], with_indices: bool = False) -> dict[Any, Any]:
    """Parallel lists, and their positions, split by the device and dtype of the first list."""
    positions: dict[Any, list[int]] = {}
    for position, tensor in enumerate(tensorlistlist[0]):
        positions.setdefault((tensor.device, tensor.dtype), []).append(position)
    return {
        key: (
            [[items[i] for i in found] if items else [] for items in tensorlistlist],
            found if with_indices else [],
        )
        for key, found in positions.items()
    }
