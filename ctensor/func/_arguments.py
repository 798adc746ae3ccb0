"""The conventions that the derivative transforms share: `argnums` and `has_aux`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ctensor._core import Tensor
from ctensor._trees import leaves_matching, tensor_leaves

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | tuple[int, ...]


def partially_applied(
    func: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[[Any], Any], Any]:
    """`func` as a function of one tree, and that tree: the argument, or tuple of them, at `argnums`."""
    places = argnums if isinstance(argnums, tuple) else (argnums,)
    if not places or not all(isinstance(place, int) for place in places):
        raise RuntimeError(f"argnums must be an int or a non-empty tuple of ints, not {argnums!r}")
    if not all(-len(args) <= place < len(args) for place in places):
        raise RuntimeError(f"Got argnums={argnums}, but only {len(args)} positional inputs")
    if len({place % len(args) for place in places}) < len(places):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")

    def of_chosen(chosen: Any) -> Any:
        given = list(args)
        values = chosen if isinstance(argnums, tuple) else (chosen,)
        for place, value in zip(places, values, strict=True):
            given[place] = value
        return func(*given, **kwargs)

    chosen = tuple(args[place] for place in places)
    return of_chosen, chosen if isinstance(argnums, tuple) else chosen[0]


def split_aux(returned: Any, has_aux: bool) -> tuple[Any, Any]:
    """The output to differentiate, and whatever else the function hands back."""
    if not has_aux:
        return returned, None
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise RuntimeError("with has_aux=True, the function must return a tuple: (output, aux)")
    return returned


def floating_leaves(tree: Any, name: str) -> list[Tensor]:
    tensors = tensor_leaves(tree, name)
    for tensor in tensors:
        if not tensor.is_floating_point():
            raise RuntimeError(f"{name} must be floating point, but {tensor.dtype} was found")
    return tensors


def vectors_matching(tree: Any, like: Any, name: str) -> Sequence[Tensor]:
    """The leaves of a tree of tangents or cotangents, in the order of those of `like`."""
    vectors = tensor_leaves(leaves_matching(tree, like, name), name)
    for vector, tensor in zip(vectors, tensor_leaves(like, name), strict=True):
        if vector.shape != tensor.shape:
            raise RuntimeError(
                f"one of the {name} has shape {list(vector.shape)}, but needs {list(tensor.shape)}"
            )
    return vectors
