"""Attention with several heads, as a layer."""

from __future__ import annotations

from ctensor import ops
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn import functional as F
from ctensor.nn import init
from ctensor.nn.modules.linear import NonDynamicallyQuantizableLinear
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

__all__ = ["MultiheadAttention"]

_SEPARATE_WEIGHTS = ("q_proj_weight", "k_proj_weight", "v_proj_weight")


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends in `num_heads` slices of them, and projects back.

    `add_bias_kv` appends one learned key and value to every sequence, and `add_zero_attn` one of
    zeros. `kdim` and `vdim` are the widths of the keys and values, if not `embed_dim`.
    """

    __module__ = "ctensor.nn.modules.activation"  # where checkpoints name it

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(
                f"embed_dim and num_heads must be greater than 0, got {embed_dim} and {num_heads}"
            )
        if embed_dim % num_heads:
            raise AssertionError("embed_dim must be divisible by num_heads")
        super().__init__()
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self._qkv_same_embed_dim = embed_dim == self.kdim == self.vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.batch_first = batch_first
        self.add_zero_attn = add_zero_attn

        def parameter(is_used: bool, *shape: int) -> Parameter | None:
            return Parameter(ops.empty(shape, device=device, dtype=dtype)) if is_used else None

        packs = self._qkv_same_embed_dim
        self.register_parameter("in_proj_weight", parameter(packs, 3 * embed_dim, embed_dim))
        for name, width in zip(_SEPARATE_WEIGHTS, (embed_dim, self.kdim, self.vdim), strict=True):
            self.register_parameter(name, parameter(not packs, embed_dim, width))
        self.register_parameter("in_proj_bias", parameter(bias, 3 * embed_dim))
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self.bias_k = parameter(add_bias_kv, 1, 1, embed_dim)
        self.bias_v = parameter(add_bias_kv, 1, 1, embed_dim)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name in ["in_proj_weight"] if self._qkv_same_embed_dim else _SEPARATE_WEIGHTS:
            init.xavier_uniform_(getattr(self, name))
        for bias in self.in_proj_bias, self.out_proj.bias:
            if bias is not None:
                init.zeros_(bias)
        for appended in self.bias_k, self.bias_v:
            if appended is not None:
                init.xavier_normal_(appended)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and the weights if they are needed. Doing without them is much quicker.

        A bool mask is true where a key is hidden, and a float one is added to the scores.
        `is_causal` promises that `attn_mask` hides just the keys after each query.
        """
        transposes = self.batch_first and query.ndim == 3
        if transposes and query is key is value:
            query = key = value = query.transpose(0, 1)
        elif transposes:
            query, key, value = (x.transpose(0, 1) for x in (query, key, value))
        output, weights = F.multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            need_weights,
            attn_mask,
            not self._qkv_same_embed_dim,
            self.q_proj_weight,
            self.k_proj_weight,
            self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
        )
        return output.transpose(0, 1) if transposes else output, weights
