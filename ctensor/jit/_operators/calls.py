"""The nodes of a trace that are not ops. Saved traces name them, so none may ever be taken away.

`function::zeros`, `method::to` and `nn::batch_norm` call that Python function. Their inputs are its
arguments as they were given, and the attribute `keywords` names the last of them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor._dispatch import write_out
from ctensor._mode import Mode, switch
from ctensor._size import Size
from ctensor.jit._operators.arguments import tensor_method
from ctensor.jit._operators.binding import BINDERS, Call
from ctensor.jit._operators.containers import shallow
from ctensor.jit.ir import Node
from ctensor.layouts import Layout, MemoryFormat
from ctensor.nn import functional
from ctensor.nn.modules.rnn import RNNBase
from ctensor.nn.modules.rnn_cells import RNNCellBase


def _kinds(namespace: str, names: str) -> list[str]:
    return [f"{namespace}::{name}" for name in names.split()]


_POOLS = "adaptive_avg_pool adaptive_max_pool avg_pool lp_pool max_pool max_unpool"

# Those that have no tensor to take a dtype and a device from.
FACTORIES = _kinds("function", """
    arange bartlett_window blackman_window empty empty_strided eye full hamming_window hann_window
    kaiser_window linspace logspace ones rand randint randn randperm scalar_tensor tril_indices
    triu_indices zeros
""")  # fmt: skip
FUNCTIONS = _kinds("function", """
    atleast_1d atleast_2d atleast_3d bernoulli block_diag broadcast_shapes broadcast_tensors
    cartesian_prod einsum empty_like fill full_like lu meshgrid normal ones_like pca_lowrank
    rand_like randint_like randn_like result_type svd_lowrank zeros_like
""")  # fmt: skip
CONSTRUCTORS = _kinds("function", "as_tensor asarray tensor tensor_as_pytorch")
METHODS = _kinds("method", """
    __getitem__ __setitem__ as_strided_ bfloat16 bool byte char contiguous cpu cuda detach_ double
    fill_diagonal_ float half int is_contiguous is_floating_point long new_empty new_empty_strided
    new_full new_ones new_zeros requires_grad_ resize_ resize_as_ set_ short squeeze_ storage_offset
    stride swapaxes_ swapdims_ t_ to transpose_ type type_as unsqueeze_
""")  # fmt: skip
LAYERS = _kinds("nn", """
    affine_grid alpha_dropout batch_norm channel_shuffle cross_entropy dropout dropout1d dropout2d
    dropout3d embedding embedding_bag feature_alpha_dropout glu grid_sample gumbel_softmax
    instance_norm interpolate local_response_norm multi_head_attention_forward nll_loss normalize
    one_hot pixel_shuffle pixel_unshuffle rrelu
""")  # fmt: skip
LAYERS += [f"{pool}{dims}d" for pool in _kinds("nn", _POOLS) for dims in (1, 2, 3)]

RELATIONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge,
}  # fmt: skip
SETTINGS = {x.name: x for x in (*dtypes.ALL, *Layout, *MemoryFormat)}


class BrokenAssumption(RuntimeError):
    """The traced function would not have done, on these inputs, what it did on its example."""


def assume(found: Any, relation: str, expected: Any, needs: str) -> None:
    if not RELATIONS[relation](found, expected):
        raise BrokenAssumption(f"{needs} {relation} {expected}, and has {found}")


def set_grad_enabled(mode: bool) -> bool:
    """Returns the mode from before."""
    return not switch(Mode.NO_GRAD, not mode)


class RNN(RNNBase):
    """Layers that are made for one call, around weights that already exist."""

    def __init__(self, weights: list[list[Tensor]], settings: dict[str, Any]) -> None:
        vars(self).update(settings, _all_weights=weights, weight_ih_l0=weights[0][0])

    @property
    def all_weights(self) -> list[list[Tensor]]:
        return list(map(list, vars(self)["_all_weights"]))


class RNNCell(RNNCellBase):
    """The same for a cell."""

    def __init__(self, members: dict[str, Any]) -> None:
        vars(self).update(members)


RNN_SETTINGS = (
    "mode", "input_size", "hidden_size", "num_layers", "batch_first", "dropout", "bidirectional",
    "proj_size", "training",
)  # fmt: skip
CELL_MEMBERS = "input_size", "hidden_size", "weight_ih", "weight_hh", "bias_ih", "bias_hh"


def rnn(input: Tensor, hx: Any, weights: list[list[Tensor]], **settings: Any) -> Any:
    return RNN(weights, {name: settings[name] for name in RNN_SETTINGS}).forward(input, hx)


def rnn_cell(mode: str, input: Tensor, state: Any, **members: Any) -> Any:
    return RNNCell({name: members[name] for name in CELL_MEMBERS})._step(mode, input, state)


def _look_up(kind: str) -> Any:
    namespace, name = kind.split("::")
    if namespace == "method":
        return tensor_method(name)
    return getattr({"function": ops, "nn": functional}[namespace], name)


CALLS: dict[str, Callable[..., Any]] = {
    **{kind: _look_up(kind) for kind in FACTORIES + FUNCTIONS + CONSTRUCTORS + METHODS + LAYERS},
    "method::dtype": operator.attrgetter("dtype"),
    "method::new_tensor": tensor_method("new_tensor"),
    "nn::rnn": rnn,
    "nn::rnn_cell": rnn_cell,
    "trace::ellipsis": lambda: ...,
    "trace::set_grad_enabled": set_grad_enabled,
    "trace::setting": lambda name: SETTINGS[name],
    "trace::shape": Size,
    "trace::slice": lambda start, stop, step: shallow(slice(start, stop, step)),
    "trace::write_out": write_out,
}


def _bind_call(node: Node) -> Call:
    keywords = node.attributes.get("keywords", [])
    is_names = isinstance(keywords, list) and all(isinstance(name, str) for name in keywords)
    if not is_names or not len(set(keywords)) == len(keywords) <= len(node.inputs):
        raise node.error(f"the keywords of {node.kind} must name some of its inputs, each once")
    return Call(CALLS[node.kind], node.inputs, tuple(keywords))


def _bind_assume(node: Node) -> Call:
    needs = f"{node.attributes.get('line')} needs {node.attributes.get('what')}"
    return Call(assume, [*node.inputs, needs])


BINDERS.update(dict.fromkeys(CALLS, _bind_call) | {"trace::assume": _bind_assume})
