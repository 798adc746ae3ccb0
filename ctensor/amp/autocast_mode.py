"""Autocast: an interceptor that casts the arguments of some ops before they run."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from ctensor import dtypes
from ctensor._backends import cuda
from ctensor._core import Tensor
from ctensor._dispatch import Op, autocast_names, interceptors
from ctensor._guard import Guard
from ctensor._mode import Mode, switch
from ctensor._trees import map_tensors
from ctensor.amp._policy import IN_FLOAT32, LOWERED
from ctensor.dtypes import DType

_CASTABLE = (dtypes.float16, dtypes.bfloat16, dtypes.float32)


class Setting(NamedTuple):
    enabled: bool
    dtype: DType


Settings = dict[str, Setting]


class _State(threading.local):
    """By device type. The dict is replaced and never changed, so that anyone may keep it."""

    def __init__(self) -> None:
        self.settings = {
            "cpu": Setting(False, dtypes.bfloat16),
            "cuda": Setting(False, dtypes.float16),
        }


_state = _State()


class AutocastState(Guard[Settings]):
    """The settings of the moment at which this was made, to put in force again later."""

    def __init__(self) -> None:
        super().__init__()
        self._settings = _state.settings

    def _apply(self) -> Settings:
        before = _state.settings
        self._restore({**before, **self._settings})
        return before

    def _restore(self, state: Settings) -> None:
        _state.settings = state
        switch(Mode.AUTOCAST, any(setting.enabled for setting in state.values()))


class autocast(AutocastState):
    """Run products and convolutions in a 16-bit dtype, and losses in float32, on one kind of device.

    `dtype` defaults to float16 on "cuda" and bfloat16 on "cpu". Ops on float64, in-place ops and ops
    given a `dtype=` are left alone. Wrap the forward pass and the loss, and call `backward` outside.
    """

    def __init__(
        self,
        device_type: str,
        dtype: DType | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        super().__init__()
        usual = get_autocast_dtype(device_type)
        dtype = usual if dtype is None else dtypes.checked(dtype)
        if enabled and device_type == "cuda" and not cuda.device_count():
            warnings.warn("CUDA is not available, so autocast is disabled", stacklevel=2)
            enabled = False
        # A GPU may be asked for float32, which scripts use to turn mixed precision off.
        if enabled and dtype not in (_CASTABLE if device_type == "cuda" else _CASTABLE[:2]):
            message = f"autocast on {device_type} cannot cast to {dtype}, so it is disabled"
            warnings.warn(message, stacklevel=2)
            enabled = False
        self._settings = {device_type: Setting(bool(enabled), dtype)}


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` takes this kind of device."""
    return device_type in _state.settings


def _setting(device_type: str) -> Setting:
    if not is_autocast_available(device_type):
        raise RuntimeError(f"autocast takes the device_type 'cpu' or 'cuda', not {device_type!r}")
    return _state.settings[device_type]


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread is inside `autocast` for that kind of device."""
    return _setting(device_type).enabled


def get_autocast_dtype(device_type: str) -> DType:
    """The dtype in which `autocast` runs products on that kind of device."""
    return _setting(device_type).dtype


def _cast(value: Any, device_type: str, dtype: DType) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_cast(item, device_type, dtype) for item in value)
    if isinstance(value, Tensor) and value.dtype in _CASTABLE and value.device.type == device_type:
        return value.to(dtype)
    return value


def _intercept(op: Op, args: tuple[Any, ...], in_place: bool) -> Any:
    if op.name in autocast_names and not in_place and DType not in map(type, args):
        for device_type, (enabled, dtype) in _state.settings.items():
            if enabled and op.name in LOWERED[device_type]:
                args = _cast(args, device_type, dtype)
            elif enabled and op.name in IN_FLOAT32[device_type]:
                args = _cast(args, device_type, dtypes.float32)
    return op.call(args, in_place)


autocast_names.update(*LOWERED.values(), *IN_FLOAT32.values())
interceptors[Mode.AUTOCAST] = _intercept


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: DType | None = None
) -> Callable[..., Any]:
    """Decorates the `forward` of a custom Function, so that `custom_bwd` knows how it ran.

    With `cast_inputs`, under autocast, its inputs are cast to that dtype and it runs without autocast.
    """
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any) -> Any:
        ctx._autocast = AutocastState()
        if cast_inputs is not None and is_autocast_enabled(device_type):
            ctx._autocast = autocast(device_type, enabled=False)
            args = map_tensors(lambda tensor: _cast(tensor, device_type, cast_inputs), args)
        with ctx._autocast:
            return fwd(ctx, *args)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """Decorates the `backward` of a custom Function, to run with the autocast that `forward` had."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *grads: Any) -> Any:
        with ctx._autocast:
            return bwd(ctx, *grads)

    return backward
