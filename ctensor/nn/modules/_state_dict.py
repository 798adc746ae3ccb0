"""A module's tensors as a dict, and back."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ctensor._core import Tensor
from ctensor._hooks import RemovableHandle
from ctensor.nn.modules._hooks import NO_HOOKS, Function, Hooked
from ctensor.nn.modules._writes import Writes

_EXTRA = "_extra_state"


class IncompatibleKeys(NamedTuple):
    """The keys that a state dict lacked, and those for which the module had no place."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return (
            f"_IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


class Stateful(Hooked):
    """The part of `Module` that saves and loads.

    A state dict's `_metadata` holds each module's `_version`, by which an override of
    `_load_from_state_dict` can tell an old checkpoint.
    """

    _version = 1
    _state_dict_pre_hooks = NO_HOOKS
    _state_dict_hooks = NO_HOOKS
    _load_state_dict_pre_hooks = NO_HOOKS
    _load_state_dict_pre_hooks_with_module = NO_HOOKS
    _load_state_dict_post_hooks = NO_HOOKS

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and persistent buffers by dotted name. They share the module's memory."""
        state: Any = destination
        if state is None:
            state = OrderedDict()
            state._metadata = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(state, "_metadata"):
            state._metadata[prefix[:-1]] = metadata
        for hook in list(self._state_dict_pre_hooks.values()):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in list(self._state_dict_hooks.values()):
            replacement = hook(self, state, prefix, metadata)
            state = state if replacement is None else replacement
        return state  # type: ignore[no-any-return]

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy saved values into this module's tensors. If this raises, none of them has changed.

        `strict` insists on exactly this module's keys. `assign` takes over the saved tensors'
        memory and dtypes, in new parameters, instead of copying.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"Expected state_dict to be dict-like, got {type(state_dict)}.")
        with Writes(assign) as writes:
            load = _Load(getattr(state_dict, "_metadata", None) or {}, writes)
            load.visit(self, OrderedDict(state_dict), "")
            if problems := [*(_key_problems(load.keys) if strict else ()), *load.problems]:
                heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
                raise RuntimeError("\n\t".join([heading, *problems]))
        return load.keys

    def get_extra_state(self) -> Any:
        """Override this, and `set_extra_state`, to add any one object to the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Take back what `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def register_state_dict_pre_hook(self, hook: Function) -> RemovableHandle:
        """Run `hook(module, prefix, keep_vars)` before the module adds to a state dict."""
        return self._add_hook("_state_dict_pre_hooks", hook)

    def register_state_dict_post_hook(self, hook: Function) -> RemovableHandle:
        """Run `hook(module, state_dict, prefix, local_metadata)` after it. It may edit the dict."""
        return self._add_hook("_state_dict_hooks", hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def register_load_state_dict_pre_hook(self, hook: Function) -> RemovableHandle:
        """Run `hook` before loading, with the module and the arguments of `_load_from_state_dict`."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Function, with_module: bool = False
    ) -> RemovableHandle:
        return self._add_hook("_load_state_dict_pre_hooks", hook, with_module=with_module)

    def register_load_state_dict_post_hook(self, hook: Function) -> RemovableHandle:
        """Run `hook(module, incompatible_keys)` after loading. It may edit the lists of keys."""
        return self._add_hook("_load_state_dict_post_hooks", hook)

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        """Add this module's own entries, without its children's."""
        for name, tensor in _own_state(self).items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if _overrides(self, "get_extra_state"):
            destination[prefix + _EXTRA] = self.get_extra_state()

    def _complete_old_state(self, state_dict: dict[str, Any], prefix: str, version: int) -> None:
        """Add the entries that a checkpoint from an earlier `_version` lacks."""

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own entries, and add to the three lists what does not fit."""
        reports = missing_keys, unexpected_keys, error_msgs
        for key, hook in list(self._load_state_dict_pre_hooks.items()):
            module = [self] if key in self._load_state_dict_pre_hooks_with_module else []
            hook(*module, state_dict, prefix, local_metadata, strict, *reports)

        self._complete_old_state(state_dict, prefix, local_metadata.get("version") or 1)
        writes = local_metadata.get("writes") or Writes(assign=False)
        tensors = _own_state(self)
        for name, tensor in tensors.items():
            if (path := prefix + name) in state_dict:
                if problem := _value_problem(path, tensor, state_dict[path]):
                    error_msgs.append(problem)
                else:
                    writes.add(self, name, tensor, state_dict[path])
        has_extra = _overrides(self, "set_extra_state")
        # A subclass's own code may go on to read the tensors.
        if has_extra or _overrides(self, "_load_from_state_dict") or "writes" not in local_metadata:
            writes.flush()
        if has_extra and prefix + _EXTRA in state_dict:
            self.set_extra_state(state_dict[prefix + _EXTRA])

        if strict:
            expected = [prefix + name for name in [*tensors, *[_EXTRA] * has_extra]]
            missing_keys += [path for path in expected if path not in state_dict]
            unexpected_keys += _strays(self, state_dict, prefix, set(expected))


class _Load:
    """One call of `load_state_dict`."""

    def __init__(self, metadata: Mapping[str, Any], writes: Writes) -> None:
        self.metadata, self.writes = metadata, writes
        self.keys = IncompatibleKeys([], [])
        self.problems: list[str] = []

    def visit(self, module: Stateful, saved: dict[str, Any], prefix: str) -> None:
        metadata = {**self.metadata.get(prefix[:-1], {}), "writes": self.writes}
        if self.writes.assign:
            metadata["assign_to_params_buffers"] = True
        missing, unexpected = self.keys
        module._load_from_state_dict(
            saved, prefix, metadata, True, missing, unexpected, self.problems
        )
        for name, child in module._modules.items():
            if child is not None:
                below = f"{prefix}{name}."
                entries = {key: saved[key] for key in saved if str(key).startswith(below)}
                self.visit(child, entries, below)
        for hook in list(module._load_state_dict_post_hooks.values()):
            self.writes.flush()
            hook(module, self.keys)


def _overrides(module: Stateful, name: str) -> bool:
    return getattr(type(module), name) is not getattr(Stateful, name)


def _own_state(module: Stateful) -> dict[str, Tensor]:
    return {
        name: tensor
        for name, tensor in (*module._parameters.items(), *module._buffers.items())
        if tensor is not None and name not in module._non_persistent_buffers_set
    }


def _strays(module: Stateful, saved: dict[str, Any], prefix: str, own: set[str]) -> Iterator[str]:
    """The keys under `prefix` that are neither the module's nor for a child to judge."""
    for key in saved:
        if key not in own and str(key).startswith(prefix):
            child, dot, _ = str(key).removeprefix(prefix).partition(".")
            if not dot or module._modules.get(child) is None:
                yield key


def _key_problems(keys: IncompatibleKeys) -> Iterator[str]:
    for kind, names in zip(("Missing", "Unexpected"), keys, strict=True):
        if names:
            quoted = ", ".join(f'"{name}"' for name in names)
            yield f"{kind} key(s) in state_dict: {quoted}. "


def _value_problem(key: str, current: Tensor, value: object) -> str | None:
    if not isinstance(value, Tensor):
        return f'expected a Tensor for "{key}", but the checkpoint holds {type(value).__name__}'
    if value.shape != current.shape:
        return (
            f"size mismatch for {key}: copying a param with shape {value.shape} from checkpoint, "
            f"the shape in current model is {current.shape}."
        )
    return None
