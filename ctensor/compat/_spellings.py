"""Names that PyTorch keeps at its top level for older programs and for its own libraries."""

from __future__ import annotations

from typing import Any

from ctensor import dtypes, options
from ctensor._core import Tensor
from ctensor.nn import functional as F
from ctensor.ops import legacy


def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    return F.dropout(input, p, train)


def set_default_tensor_type(t: Any, /) -> None:
    """Set the default dtype and device from a class such as `FloatTensor`, or from its name."""
    kind = legacy.typed_tensor(t)
    dtypes.set_default_dtype(kind.dtype)
    options.set_default_device(kind.device)


def typename(obj: object, /) -> str:
    if isinstance(obj, Tensor):
        return str(obj.type())
    named: Any = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


_LAYERS = """
    avg_pool1d group_norm layer_norm max_pool1d max_pool2d max_pool3d pixel_shuffle pixel_unshuffle
    rms_norm
"""
_IN_PLACE = """
    abs_ ceil_ clamp_max_ clamp_min_ clip_ cos_ detach_ exp_ fill_ floor_ log_ nan_to_num_ neg_
    reciprocal_ round_ rsqrt_ sigmoid_ sin_ sqrt_ square_ tanh_ zero_
"""

SPELLINGS: dict[str, Any] = {
    **{f.__name__: f for f in (_assert, dropout, set_default_tensor_type, typename)},
    **{name: getattr(F, name) for name in _LAYERS.split()},
    **{name: getattr(Tensor, name) for name in _IN_PLACE.split()},
}
