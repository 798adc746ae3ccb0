"""How a module comes to own parameters, buffers and submodules."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ctensor._capturing import current_capture
from ctensor._core import Tensor
from ctensor.nn.modules._lookup import bypass_getattr
from ctensor.nn.modules._registry import Registry
from ctensor.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from ctensor.nn.modules.module import Module

_REGISTRIES = ("_parameters", "_buffers", "_modules")
_FOR_BUFFERS = (None, "_buffers")
# A class with any of these may reach for a member that is not yet, or never, an attribute.
_NEED_GETATTR = ("__getattr__", "__getattribute__", "__setstate__")


class Members:
    """The part of `Module` that sorts what is assigned to it into three registries."""

    _parameters: Registry[Parameter | None]
    _buffers: Registry[Tensor | None]
    _modules: Registry[Module | None]
    _has_registries = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        others = [vars(base) for base in cls.__mro__ if base not in (Members, object)]
        if not any(name in names for names in others for name in _NEED_GETATTR):
            bypass_getattr(cls)
        if "__setstate__" in vars(cls):
            cls.__setstate__ = _then_restoring(cls.__setstate__)  # type: ignore[method-assign]

    def __init__(self) -> None:
        for name in _REGISTRIES:
            object.__setattr__(self, name, Registry(self))
        object.__setattr__(self, "_has_registries", True)
        self._non_persistent_buffers_set: set[str] = set()

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. `None` reserves the name, as for a layer without a bias."""
        self._check_name(name, "parameter", "_parameters")
        _check_type(name, param, "_parameters")
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not learned. `state_dict` holds it if it is `persistent`."""
        self._check_name(name, "buffer", "_buffers")
        _check_type(name, tensor, "_buffers")
        self._buffers[name] = tensor
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a submodule."""
        self._check_name(name, "module", "_modules")
        check_module(module)
        self._modules[name] = module

    register_module = add_module

    def __getattr__(self, name: str) -> Any:
        """A member. Most classes never need this, and bypass it: see `Registry`."""
        if (holder := self._holder(name)) is not None:
            return getattr(self, holder)[name]
        if hasattr(super(), "__getattr__"):
            return super().__getattr__(name)  # type: ignore[misc]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        if (capture := current_capture()) is not None:
            capture.assigns(self, name)
        if self._has_registries and not self._owns_registries():
            self._restore()
        holder = self._holder(name)
        if isinstance(value, Parameter):
            self._claim(name, value, "parameter", "_parameters")
        elif isinstance(value, Members) and holder != "_parameters":
            self._claim(name, value, "module", "_modules")
        elif isinstance(value, Tensor) and isinstance(value, Buffer) and holder in _FOR_BUFFERS:
            self._claim(name, value, "buffer", "_buffers")
            self.register_buffer(name, value, value.persistent)
        elif holder is not None:
            _check_type(name, value, holder)
            getattr(self, holder)[name] = value
        elif name in _REGISTRIES:
            self._replace_registry(name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        holder = self._holder(name)
        if holder is None:
            super().__delattr__(name)
        else:
            del getattr(self, holder)[name]
            self._non_persistent_buffers_set.discard(name)

    def __getstate__(self) -> dict[str, Any]:
        # A member is saved in its registry alone. PyTorch would let a second mention go stale.
        return {name: value for name, value in vars(self).items() if self._holder(name) is None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            object.__setattr__(self, name, value)
        self._restore()

    def _owns_registries(self) -> bool:
        """False once a pickle's state, or another module's `__dict__`, has been copied in."""
        return isinstance(self._parameters, Registry) and self._parameters.owner() is self

    def _restore(self) -> None:
        """Make whole a module whose attributes were copied in."""
        for name in _REGISTRIES:
            self._fill_registry(name, getattr(self, name))
        object.__setattr__(self, "_has_registries", True)
        # A shallow copy now has buffers of its own, so it cannot share this.
        unsaved = set(getattr(self, "_non_persistent_buffers_set", ()))
        object.__setattr__(self, "_non_persistent_buffers_set", unsaved)

    def _fill_registry(self, registry_name: str, members: Mapping[str, Any]) -> None:
        registry: Registry[Any] = Registry(self)
        registry.update(members)
        object.__setattr__(self, registry_name, registry)

    def _replace_registry(self, registry_name: str, members: Mapping[str, Any]) -> None:
        """The old registry keeps its members, since whoever holds it may put it back."""
        old = self._registry(registry_name, "members")
        self._fill_registry(registry_name, members)
        old.owner = lambda: None
        for name, member in old.items():
            self._forget(name, member)

    def _forget(self, name: str, member: object) -> None:
        """Drop the attribute of a member that left a registry, unless the name is in use again."""
        if (holder := self._holder(name)) is not None:
            object.__setattr__(self, name, getattr(self, holder)[name])
        else:
            with suppress(AttributeError):
                if object.__getattribute__(self, name) is member:
                    object.__delattr__(self, name)

    def _holder(self, name: str) -> str | None:
        """The name of the registry that lists `name`, if one does."""
        if not self._has_registries:
            return None
        if name in self._parameters:
            return "_parameters"
        if name in self._buffers:
            return "_buffers"
        return "_modules" if name in self._modules else None

    def _registry(self, registry_name: str, kind: str) -> Registry[Any]:
        if not self._has_registries:
            raise AttributeError(f"cannot assign {kind} before Module.__init__() call")
        registry: Registry[Any] = getattr(self, registry_name)
        return registry

    def _claim(self, name: str, member: object, kind: str, registry_name: str) -> None:
        """Register `member`, in place of whatever else went by that name."""
        registry = self._registry(registry_name, kind)
        _check_spelling(name, kind)
        if self._holder(name) not in (None, registry_name):
            delattr(self, name)
        registry[name] = member

    def _check_name(self, name: str, kind: str, registry_name: str) -> None:
        registry = self._registry(registry_name, kind)
        _check_spelling(name, kind)
        if name not in registry and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")


def _then_restoring(set_state: Callable[..., None]) -> Any:
    """A subclass's `__setstate__` often just fills `__dict__`, which is enough in PyTorch."""

    @functools.wraps(set_state)
    def restoring(module: Members, state: Any) -> None:
        set_state(module, state)
        if isinstance(getattr(module, "_modules", None), dict):
            module._restore()

    return restoring


def check_module(module: object) -> None:
    if module is not None and not isinstance(module, Members):
        raise TypeError(f"{type(module).__name__} is not a Module subclass")


def _check_spelling(name: object, kind: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{kind} name should be a string. Got {type(name).__name__}")
    if not name or "." in name:
        raise KeyError(f"a {kind} name cannot be empty or contain a dot, got {name!r}")


def _check_type(name: str, value: object, registry_name: str) -> None:
    kind, expected, wanted = {
        "_parameters": ("parameter", Parameter, "Parameter"),
        "_buffers": ("buffer", Tensor, "Tensor"),
        "_modules": ("child module", Members, "Module"),
    }[registry_name]
    if value is not None and not isinstance(value, expected):
        raise TypeError(
            f"cannot assign '{type(value).__name__}' as {kind} '{name}' ({wanted} or None expected)"
        )
