"""Mixed precision: products in 16-bit floats, and a scaled loss to keep small gradients alive."""

from ctensor.amp.autocast_mode import autocast, custom_bwd, custom_fwd, is_autocast_available
from ctensor.amp.grad_scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]
