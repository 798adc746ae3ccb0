"""Making a module's tensor a function of others, such as a symmetric matrix of a free one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, NamedTuple, SupportsIndex

from ctensor._capturing import current_capture
from ctensor._core import Tensor
from ctensor.grad_mode import no_grad
from ctensor.nn.modules.container import ModuleDict, ModuleList
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter
from ctensor.nn.utils._weights import M

__all__ = [
    "ParametrizationList", "cached", "is_parametrized", "register_parametrization",
    "remove_parametrizations", "type_before_parametrizations",
]  # fmt: skip


class _Cache(NamedTuple):
    values: dict[Module, Tensor]
    capture: object  # that of the compiled step in which it was opened


_cache: ContextVar[_Cache | None] = ContextVar("parametrized values", default=None)


class ParametrizationList(ModuleList):
    """The functions that make one tensor, and their input: `original`, or `original0` and so on."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList requires one or more modules.")
        super().__init__(modules)
        self.unsafe = unsafe
        inputs = self._inverse(original, strict=False)
        self.is_tensor = isinstance(inputs, Tensor)
        self.ntensors = 1 if self.is_tensor else len(inputs)
        for name, tensor in zip(self._names(), [inputs] if self.is_tensor else inputs, strict=True):
            self._keep(name, tensor.detach(), like=original)
        if not unsafe:
            _check_alike(original, self(), "Registering a parametrization")
        if self.is_tensor:  # It stays the same object, for an optimizer or a tie that holds it.
            original.data = inputs.detach()
            self.original = original

    def forward(self) -> Tensor:
        first, *rest = self
        value: Tensor = first(*(getattr(self, name) for name in self._names()))
        for module in rest:
            value = module(value)
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the inputs so that the functions give `value`."""
        inputs = self._inverse(value, strict=True)
        originals = [getattr(self, name) for name in self._names()]
        pairs = list(zip(originals, [inputs] if self.is_tensor else inputs, strict=True))
        for original, tensor in pairs:
            _check_alike(original, tensor, "`right_inverse`")
        for original, tensor in pairs:
            original.data = tensor.detach()

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def _keep(self, name: str, tensor: Tensor, like: Tensor) -> None:
        if isinstance(like, Parameter):
            self.register_parameter(name, Parameter(tensor, like.requires_grad))
        else:
            self.register_buffer(name, tensor)

    @no_grad()
    def _inverse(self, value: Any, strict: bool) -> Any:
        """Unless `strict`, a function that has no `right_inverse` is taken for the identity."""
        for module in reversed(self):
            try:
                if not hasattr(module, "right_inverse"):
                    name = type(module).__name__
                    raise NotImplementedError(f"parametrization {name} has no right_inverse")
                value = module.right_inverse(value)
            except NotImplementedError:
                if strict:
                    raise
        return value


def register_parametrization(
    module: M, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> M:
    """Make reading the tensor `tensor_name` give `parametrization` of what it gave before.

    Assigning to it goes through the parametrization's `right_inverse`, which may return several
    tensors. Unless `unsafe`, the parametrization is run once to check that it keeps shape and dtype.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            value = getattr(module, tensor_name)
            _check_alike(value, parametrization(value), "Registering a parametrization")
        module.parametrizations[tensor_name].append(parametrization)
        return module
    original = module._parameters.get(tensor_name, module._buffers.get(tensor_name))
    if original is None:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer '{tensor_name}'")
    functions = ParametrizationList([parametrization], original, unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = functions
    _update_class(module)
    return module


def remove_parametrizations(module: M, tensor_name: str, leave_parametrized: bool = True) -> M:
    """Make the tensor an ordinary one again, with its present value or else its `original`'s."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"Module {module} does not have a parametrization on {tensor_name}")
    functions = module.parametrizations[tensor_name]
    if functions.is_tensor:
        tensor = functions.original
        if leave_parametrized:
            tensor.data = functions().detach()
    elif leave_parametrized:
        tensor, first = functions().detach(), functions.original0
        tensor = Parameter(tensor, first.requires_grad) if isinstance(first, Parameter) else tensor
    else:
        raise ValueError("leave_parametrized=False needs a parametrization of a single tensor")
    del module.parametrizations[tensor_name]
    _update_class(module)
    if not module.parametrizations:
        del module.parametrizations
    register = (
        module.register_parameter if isinstance(tensor, Parameter) else module.register_buffer
    )
    register(tensor_name, tensor)
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the named tensor, or else any of the module's own, has a parametrization."""
    table = module._modules.get("parametrizations")
    if not isinstance(table, ModuleDict):
        return False
    return len(table) > 0 if tensor_name is None else tensor_name in table


def type_before_parametrizations(module: Module) -> type:
    """The class that the module would have without parametrizations."""
    return vars(type(module)).get("_unparametrized", type(module))  # type: ignore[no-any-return]


@contextmanager
def cached() -> Iterator[None]:
    """Within this block, each parametrized tensor is computed only when it is first read."""
    token = _cache.set(_cache.get() or _Cache({}, current_capture()))
    try:
        yield
    finally:
        _cache.reset(token)


def _read(module: Module, name: str) -> Any:
    functions, opened = module.parametrizations[name], _cache.get()
    if opened is None:
        return functions()
    if (capture := current_capture()) not in (None, opened.capture):
        capture.refuse("is called inside parametrize.cached(): open that within the step")
    if functions not in opened.values:
        opened.values[functions] = functions()
    return opened.values[functions]


def _update_class(module: Module) -> None:
    """Only a class can have properties, so the module moves to a subclass with the right ones."""
    base, names = type_before_parametrizations(module), tuple(module.parametrizations)
    module.__class__ = _parametrized_class(base, names) if names else base


@cache
def _parametrized_class(base: Any, names: tuple[str, ...]) -> Any:
    def assign(module: Module, name: str, value: Any) -> None:
        if name in names:
            module.parametrizations[name].right_inverse(value)
        else:
            base.__setattr__(module, name, value)

    def reduce(module: Module, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _blank, (base, names), module.__getstate__()

    members = {"_unparametrized": base, "__setattr__": assign, "__reduce_ex__": reduce}
    properties = {name: property(partial(_read, name=name)) for name in names}
    return type(f"Parametrized{base.__name__}", (base,), members | properties)


def _blank(base: type, names: tuple[str, ...]) -> Any:
    return object.__new__(_parametrized_class(base, names))


def _check_alike(old: Tensor, new: object, action: str) -> None:
    if not isinstance(new, Tensor):
        raise ValueError(f"{action} must give a tensor, not a {type(new).__name__}")
    for field in ("dtype", "shape"):
        if getattr(old, field) != getattr(new, field):
            raise ValueError(
                f"{action} may not change the {field} of the tensor "
                f"from {getattr(old, field)} to {getattr(new, field)}"
            )
