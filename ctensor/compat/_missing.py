"""Members of PyTorch's Tensor that ours lacks. A `__getattr__` would slow every method call."""

from __future__ import annotations

from typing import NoReturn

from ctensor._core import Tensor

_NAMES = """
    ccol_indices cdouble cfloat chalf col_indices crow_indices dequantize dim_order imag int_repr
    istft map_ narrow_copy nonzero_static q_scale q_zero_point qscheme record_stream resize resize_as
    row_indices smm sparse_resize_ sspaddmm stft storage storage_type to_mkldnn to_padded_tensor
    to_sparse_bsc to_sparse_bsr to_sparse_csc to_sparse_csr xpu
"""


class _Missing:
    """`hasattr` is false, and the name can still be given a value on any one tensor."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(f"ctensor does not provide torch.Tensor.{self._name}")


def explain_missing_members() -> None:
    for name in _NAMES.split():
        if not hasattr(Tensor, name):
            setattr(Tensor, name, _Missing(name))
