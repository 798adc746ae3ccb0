"""The base class of every optimizer."""

from __future__ import annotations

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ctensor._core import Tensor
from ctensor.grad_mode import enable_grad
from ctensor.nn.parameter import clear_gradients
from ctensor.optim._hooks import HasHooks

__all__ = ["Optimizer", "ParamsT", "StateDict", "required"]

Group = dict[str, Any]
StateDict = dict[str, Any]
ParamsT = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"


required: Any = _Required()
"""The default of an option that every parameter group must set for itself."""


class Optimizer(HasHooks):
    """Holds parameters in groups, each with its own options. A subclass supplies `step`.

    `params` yields tensors, (name, tensor) pairs, or dicts that have "params" and any options
    that differ from `defaults`. Options in `param_groups` may be changed between steps.
    `state[parameter]` is a dict of whatever `step` remembers about that parameter.
    """

    # State that is read as a number. Loading leaves it on the CPU, and in its own dtype:
    # in float16 a count would stop at 2048.
    _scalar_state: tuple[str, ...] = ("step",)

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes an iterable of Tensors or dicts, not one Tensor")
        self.defaults = defaults
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        entries: list[Any] = _in_order(params)
        if not entries:
            raise ValueError("optimizer got an empty parameter list")
        for group in entries if isinstance(entries[0], dict) else [{"params": entries}]:
            self.add_param_group(group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. If given, `closure` first computes the loss, which is returned."""
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, to which each backward pass would otherwise add."""
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def add_param_group(self, param_group: Group) -> None:
        """Optimize more parameters: a dict with "params" and any options of their own."""
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group)}")
        group = {**param_group, **_unpack_params(param_group["params"])}
        for name, default in self.defaults.items():
            if group.setdefault(name, default) is required:
                raise ValueError(f"a parameter group does not set the required option {name}")
        self._check_options(group)
        if any(("param_names" in other) != ("param_names" in group) for other in self.param_groups):
            raise ValueError("either all parameter groups have names, or none has")
        identities = {id(parameter) for parameter in group["params"]}
        if len(identities) < len(group["params"]):
            warnings.warn("a parameter is listed twice, and will be updated twice", stacklevel=3)
        if any(id(parameter) in identities for parameter in _params_of(self.param_groups)):
            raise ValueError("some parameters appear in more than one parameter group")
        param_group.update(group)
        self.param_groups.append(param_group)

    def state_dict(self) -> StateDict:
        """The state and the groups, with each parameter replaced by its position."""
        for hook in self._hooks_at("before save"):
            hook(self)
        positions = {id(tensor): i for i, tensor in enumerate(_params_of(self.param_groups))}
        state_dict = {
            "state": {
                positions[id(key)] if isinstance(key, Tensor) else key: copy.copy(value)
                for key, value in self.state.items()
            },
            "param_groups": [
                {**_options(group), "params": [positions[id(tensor)] for tensor in group["params"]]}
                for group in self.param_groups
            ],
        }
        return self._through_hooks("after save", state_dict)

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take a copy of saved state and options. If this raises, nothing has changed."""
        state_dict = self._through_hooks("before load", dict(state_dict))
        saved_groups = state_dict["param_groups"]
        ours = [len(group["params"]) for group in self.param_groups]
        theirs = [len(group["params"]) for group in saved_groups]
        if ours != theirs:
            raise ValueError(
                f"loaded state dict has parameter groups of sizes {theirs}, "
                f"but the optimizer's have sizes {ours}"
            )
        groups = [
            {**group, **copy.deepcopy(_options(saved))}
            for group, saved in zip(self.param_groups, saved_groups, strict=True)
        ]
        for group in groups:
            # The rate goes unchecked: a schedule that ends at zero can round to just below it.
            self._check_options(group | {"lr": 0})
        parameters = dict(zip(_params_of(saved_groups), _params_of(groups), strict=True))
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            if key in parameters:
                state[parameters[key]] = self._copy_for(parameters[key], value)
            else:
                state[key] = copy.deepcopy(value)
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in self._hooks_at("after load"):
            hook(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_hook_tables"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        groups = [
            f"\nParameter Group {number}\n"
            + "".join(f"    {name}: {group[name]}\n" for name in sorted(_options(group)))
            for number, group in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} ({''.join(groups)})"

    def _check_options(self, group: Group) -> None:
        """Raise if `step` could not honour this group's options."""

    def _copy_for(self, parameter: Tensor, value: Any, name: object = None) -> Any:
        """A copy of saved state, on the device of `parameter` and in its precision."""
        if isinstance(value, dict):
            return {key: self._copy_for(parameter, item, key) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._copy_for(parameter, item) for item in value)
        if not isinstance(value, Tensor):
            return copy.deepcopy(value)
        if name in self._scalar_state:
            return value.detach().cpu().clone()
        follows = value.is_floating_point() and parameter.is_floating_point()
        dtype = parameter.dtype if follows else value.dtype
        return value.detach().to(device=parameter.device, dtype=dtype).clone()


def evaluate(closure: Callable[[], Any]) -> Any:
    with enable_grad():
        return closure()


def options_among(arguments: dict[str, Any]) -> Group:
    """The `defaults` of an optimizer, from the `locals()` of its `__init__`."""
    others = ("self", "params", "__class__")
    return {name: value for name, value in arguments.items() if name not in others}


def check_common_options(group: Group, *non_negative: str) -> None:
    for name in non_negative:
        if not group[name] >= 0:
            label = "learning rate" if name == "lr" else f"{name} value"
            raise ValueError(f"Invalid {label}: {group[name]}")
    if group.get("differentiable"):
        raise NotImplementedError("differentiable=True is not supported: a step is never recorded")
    if "betas" in group and len(group["betas"]) != 2:
        raise ValueError(f"betas must be two numbers, got {group['betas']}")
    for index, beta in enumerate(group.get("betas", ())):
        if not 0 <= beta < 1:
            raise ValueError(f"Invalid beta parameter at index {index}: {beta}")


def _in_order(params: Iterable[Any]) -> list[Any]:
    if isinstance(params, set | frozenset):
        raise TypeError("parameters must be in a list: the order of a set changes between runs")
    return list(params)


def _unpack_params(params: Any) -> Group:
    """The "params" entry of a group as a checked list, and "param_names" if they have names."""
    entries = [params] if isinstance(params, Tensor) else _in_order(params)
    names = [entry[0] for entry in entries if isinstance(entry, tuple)]
    tensors = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
    if names and len(names) != len(tensors):
        raise ValueError("either all parameters have names, or none has")
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(
                "optimizer can only optimize Tensors, "
                f"but one of the params is {type(tensor).__name__}"
            )
        if not tensor.is_leaf and not tensor.retains_grad:
            raise ValueError("can't optimize a non-leaf Tensor")
    return {"params": tensors, "param_names": names} if names else {"params": tensors}


def _params_of(groups: list[Group]) -> list[Any]:
    return [parameter for group in groups for parameter in group["params"]]


def _options(group: Group) -> Group:
    return {name: value for name, value in group.items() if name != "params"}
