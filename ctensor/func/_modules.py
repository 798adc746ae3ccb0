"""Calling a module as a function of its parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from ctensor import ops
from ctensor._core import Tensor
from ctensor.nn.modules.module import Module

_ABSENT: Any = object()


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with the given tensors in place of the members that have their dotted names.

    `args` is a tuple of arguments, or a single one. With `tie_weights`, a tensor that the module
    holds under several names is replaced under all of them. With `strict`, every parameter and buffer
    must be given, and nothing else. The module is changed for the length of the call, so other threads
    must not use it meanwhile. If it assigns to a member, a single dict is updated with the new tensor.
    """
    given = _merged(parameter_and_buffer_dicts)
    members: dict[str, Tensor] = dict(module.named_parameters(remove_duplicate=False))
    members.update(module.named_buffers(remove_duplicate=False))
    replacements = _with_ties(given, members) if tie_weights else given
    if strict and replacements.keys() != members.keys():
        raise RuntimeError(
            f"strict=True, but the names do not match those of {type(module).__name__}. "
            f"Unexpected key(s): {sorted(replacements.keys() - members.keys())}. "
            f"Missing key(s): {sorted(members.keys() - replacements.keys())}."
        )
    if not isinstance(args, tuple):
        args = () if args is None else (args,)

    # The stack undoes the last change first, which matters when a submodule has two names.
    with contextlib.ExitStack() as changes:
        tables = {
            name: changes.enter_context(_replaced(module, name, tensor))
            for name, tensor in replacements.items()
        }
        result = module(*args, **(kwargs or {}))
        if isinstance(parameter_and_buffer_dicts, dict):
            for name in given:
                table, key = tables[name]
                parameter_and_buffer_dicts[name] = table[key]
        return result


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like models, stacked as new leaves for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state needs models of one class, all in the same mode")
    parameters = [dict(model.named_parameters()) for model in models]
    return _stacked(parameters), _stacked([dict(model.named_buffers()) for model in models])


def _stacked(tables: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    if any(table.keys() != tables[0].keys() for table in tables):
        raise RuntimeError("stack_module_state needs models whose tensors have the same names")
    stacks = {name: ops.stack([table[name] for table in tables]) for name in tables[0]}
    return {name: x.detach().requires_grad_(x.requires_grad) for name, x in stacks.items()}


def _merged(dicts: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for part in dicts if isinstance(dicts, (tuple, list)) else [dicts]:
        if not isinstance(part, Mapping):
            raise ValueError(f"expected a dict, or a list of dicts, not a {type(part).__name__}")
        for name, tensor in part.items():
            if name in merged:
                raise ValueError(f"{name!r} appeared in multiple dictionaries")
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(f"{name!r} must be a Tensor, not a {type(tensor).__name__}")
            merged[name] = tensor
    return merged


def _with_ties(given: dict[str, Tensor], members: Mapping[str, Tensor]) -> dict[str, Tensor]:
    given_names: dict[int, str] = {}
    for name in filter(members.__contains__, given):
        other = given_names.setdefault(id(members[name]), name)
        if given[other] is not given[name]:
            raise ValueError(
                f"functional_call got multiple values for keys {[other, name]}, which are tied. "
                "Give only one of them, or pass tie_weights=False."
            )
    tied = {name: given[given_names[id(x)]] for name, x in members.items() if id(x) in given_names}
    return given | tied


@contextlib.contextmanager
def _replaced(
    module: Module, name: str, tensor: Tensor
) -> Iterator[tuple[MutableMapping[str, Any], str]]:
    """Yields the table in which the member is kept, and its key there."""
    *path, key = name.split(".")
    for step in path:
        module = getattr(module, step)
        if not isinstance(module, Module):
            raise AttributeError(f"cannot replace {name!r}: `{step}` is not a Module")
    # A registry also sets the attribute, and unlike an assignment it takes any tensor as a parameter.
    registries = [table for table in (module._parameters, module._buffers) if key in table]
    table: MutableMapping[str, Any] = registries[0] if registries else vars(module)
    original = table.get(key, _ABSENT)
    if not isinstance(getattr(module, key, None), Tensor | None):
        raise TypeError(f"cannot replace {name!r}, which is not a Tensor")
    table[key] = tensor
    try:
        yield table, key
    finally:
        if original is _ABSENT:
            del table[key]
        else:
            table[key] = original
