"""Scaling the loss, so that gradients too small for float16 do not round to zero."""

from __future__ import annotations

import dataclasses
import warnings
from typing import Any, Protocol

from ctensor import dtypes, ops
from ctensor._backends import cuda
from ctensor._capturing import opaque, refuse_capture
from ctensor._core import Tensor
from ctensor.devices import Device, as_device
from ctensor.grad_mode import no_grad

_DECIDES_IN_PYTHON = "uses a GradScaler for more than scale(): call the rest after the step"


class Optimizer(Protocol):
    param_groups: list[dict[str, Any]]

    def step(self, *args: Any, **kwargs: Any) -> Any: ...


@dataclasses.dataclass
class _Unscaled:
    """An optimizer since the last `update`. `checks` hold, for each device, 0 or NaN."""

    checks: list[Tensor]
    stepped: bool = False

    def overflowed(self) -> bool:
        return any(check.item() != 0 for check in self.checks)


class GradScaler:
    """Multiplies the loss by a scale that it keeps just short of making the gradients overflow:

        scaler.scale(loss).backward()
        scaler.step(optimizer)  # skipped if a gradient is infinite or NaN
        scaler.update()

    If it is not enabled, or is for "cuda" and there is no GPU, these calls just pass through.
    """

    def __init__(
        self,
        device: Device | str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and as_device(device).type == "cuda" and not cuda.device_count():
            warnings.warn("CUDA is not available, so GradScaler is disabled", stacklevel=2)
            enabled = False
        if enabled and not 0 < backoff_factor < 1 < growth_factor:
            raise ValueError(
                "GradScaler needs 0 < backoff_factor < 1 < growth_factor, "
                f"but they are {backoff_factor} and {growth_factor}"
            )
        self._enabled, self._scale, self._growth_tracker = enabled, float(init_scale), 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        self._unscaled: dict[int, _Unscaled] = {}

    def scale(self, outputs: Any) -> Any:
        """A tensor times the scale, or a list or tuple of them."""
        if not self._enabled:
            return outputs
        if not isinstance(outputs, Tensor):
            return type(outputs)(map(self.scale, outputs))
        # As a tensor, it widens a float16 loss, which could not hold the product.
        factor = outputs.new_empty((), dtype=dtypes.float32)
        opaque(self._write_scale, factor, writes=1)
        return outputs * factor

    def _write_scale(self, factor: Tensor) -> None:
        factor.fill_(self._scale)

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide the optimizer's gradients by the scale now, so that they can be clipped."""
        if not self._enabled:
            return
        refuse_capture(_DECIDES_IN_PYTHON)
        if id(optimizer) in self._unscaled:
            raise RuntimeError(
                "unscale_() or step() has already been called on this optimizer since the last update()."
            )
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        grads = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if any(grad.dtype is dtypes.float16 for grad in grads):
            raise ValueError("Attempting to unscale FP16 gradients: keep the parameters in float32")
        checks: dict[Device, list[Tensor]] = {}
        with no_grad():
            for grad in grads:
                grad.mul_(1 / self._scale)
                values = grad.coalesce().values() if grad.is_sparse else grad
                # Zero times a finite number is zero, and times any other is NaN.
                checks.setdefault(grad.device, []).append((values * 0).sum())
        self._unscaled[id(optimizer)] = _Unscaled([ops.stack(x).sum() for x in checks.values()])

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients, and take the optimizer's step if they are all finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs or any(map(callable, args)):
            raise RuntimeError("GradScaler cannot scale the gradients that a closure computes")
        if id(optimizer) not in self._unscaled:
            self.unscale_(optimizer)
        unscaled = self._unscaled[id(optimizer)]
        if unscaled.stepped:
            raise RuntimeError("step() has already been called since the last update().")
        unscaled.stepped = True
        return None if unscaled.overflowed() else optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration: shrink the scale after an overflow, and grow it after a long run without."""
        if not self._enabled:
            return
        refuse_capture(_DECIDES_IN_PYTHON)
        if new_scale is not None:
            self._scale = float(new_scale)
        elif not self._unscaled:
            raise RuntimeError("update() needs a step() or unscale_() since the last update()")
        elif any(unscaled.overflowed() for unscaled in self._unscaled.values()):
            smaller = self._scale * self._backoff_factor
            self._scale, self._growth_tracker = max(smaller, dtypes.finfo(dtypes.float32).tiny), 0
        else:
            self._growth_tracker = (self._growth_tracker + 1) % self._growth_interval
            larger = self._scale * self._growth_factor
            if self._growth_tracker == 0 and larger <= dtypes.finfo(dtypes.float32).max:
                self._scale = larger
        self._unscaled = {}

    def is_enabled(self) -> bool:
        """Whether the loss is being scaled."""
        return self._enabled

    def get_scale(self) -> float:
        """What the loss is multiplied by now."""
        if not self._enabled:
            return 1.0
        refuse_capture(_DECIDES_IN_PYTHON)
        return self._scale

    def get_growth_factor(self) -> float:
        """What the scale is multiplied by after `growth_interval` steps without an overflow."""
        return self._growth_factor

    def get_backoff_factor(self) -> float:
        """What the scale is multiplied by after an overflow."""
        return self._backoff_factor

    def get_growth_interval(self) -> int:
        """How many steps in a row must be finite for the scale to grow."""
        return self._growth_interval

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint needs in order to resume. It is empty if this is not enabled."""
        return {key: getattr(self, name) for key, name in _SAVED.items()} if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume from what `state_dict` gave."""
        if not self._enabled:
            return
        if missing := _SAVED.keys() - state_dict.keys():
            raise RuntimeError(
                f"the state lacks {', '.join(sorted(missing))}: was it saved by a disabled GradScaler?"
            )
        for key, name in _SAVED.items():
            setattr(self, name, state_dict[key])


_SAVED = {
    "scale": "_scale",
    "growth_factor": "_growth_factor",
    "backoff_factor": "_backoff_factor",
    "growth_interval": "_growth_interval",
    "_growth_tracker": "_growth_tracker",
}
