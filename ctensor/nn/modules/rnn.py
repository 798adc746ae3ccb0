"""Recurrent layers, which run along whole sequences."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from ctensor import ops
from ctensor._core import Tensor
from ctensor._mode import Mode, is_on
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn.modules._recurrence import GATES, State, Weights, mode_for, run_layers
from ctensor.nn.modules.rnn_cells import GRUCell, LSTMCell, Recurrent, RNNCell, RNNCellBase
from ctensor.nn.parameter import Parameter

if TYPE_CHECKING:
    from ctensor.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]


def _check_settings(mode: str, sizes: dict[str, int], proj_size: int, dropout: float) -> None:
    if mode not in GATES:
        raise ValueError(f"Unrecognized RNN mode: {mode}")
    for name, size in sizes.items():
        if size <= 0:
            raise ValueError(f"{name} must be greater than zero")
    if proj_size and mode != "LSTM":
        raise ValueError("proj_size argument is only supported for LSTM, not RNN or GRU")
    if not 0 <= proj_size < sizes["hidden_size"]:
        raise ValueError("proj_size has to be smaller than hidden_size, and 0 for no projection")
    if isinstance(dropout, bool) or not 0 <= dropout <= 1:
        raise ValueError(f"dropout should be a number in range [0, 1], not {dropout}")
    if dropout and sizes["num_layers"] == 1:
        warnings.warn(
            "dropout acts between layers, so with num_layers=1 it does nothing", stacklevel=4
        )


def _reordered(state: State, indices: Tensor | None) -> State:
    return state if indices is None else [part.index_select(1, indices) for part in state]


class RNNBase(Recurrent):
    """A stack of recurrent layers, called as `output, state = layer(input, state)`.

    The input is (steps, batch, input_size), with the first two swapped if `batch_first`. It may also
    lack the batch dim, or be a `PackedSequence`. The output holds the last layer's hidden state at
    each step. The state is (layers * directions, batch, size), and starts as zeros unless given.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = {"input_size": input_size, "hidden_size": hidden_size, "num_layers": num_layers}
        _check_settings(mode, sizes, proj_size, dropout)
        super().__init__()
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            for suffix in (f"_l{layer}", f"_l{layer}_reverse")[: self._directions]:
                shapes = {name + suffix: shape for name, shape in self._shapes(layer).items()}
                self._all_weights.append(list(shapes))
                for name, shape in shapes.items():
                    setattr(self, name, Parameter(ops.empty(shape, device=device, dtype=dtype)))
        self.reset_parameters()

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    def _shapes(self, layer: int) -> dict[str, tuple[int, ...]]:
        gates, outputs = GATES[self.mode] * self.hidden_size, self.proj_size or self.hidden_size
        inputs = outputs * self._directions if layer else self.input_size
        shapes: dict[str, tuple[int, ...]] = {
            "weight_ih": (gates, inputs),
            "weight_hh": (gates, outputs),
        }
        if self.bias:
            shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
        if self.proj_size:
            shapes["weight_hr"] = (self.proj_size, self.hidden_size)
        return shapes

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each direction of each layer."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def __getstate__(self) -> dict[str, Any]:
        # PyTorch needs these two to load a saved layer.
        names = [name for names in self._all_weights for name in names]
        flat = [vars(self).get(name) for name in names]  # A parametrized one is not computed.
        return super().__getstate__() | {"_flat_weights_names": names, "_flat_weights": flat}

    def flatten_parameters(self) -> None:
        """Does nothing, as no kernel needs the parameters to lie together."""

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        is_lstm = self.mode == "LSTM"
        state = hx if is_lstm or hx is None else [hx]
        output: Tensor | PackedSequence
        if isinstance(input, tuple):
            counts = input.batch_sizes.tolist()
            state = _reordered(self._checked(input.data, state, counts[:1]), input.sorted_indices)
            data, state = self._run(input.data, counts, state)
            output, state = input._replace(data=data), _reordered(state, input.unsorted_indices)
        elif input.ndim == 2:
            state = [part.unsqueeze(1) for part in self._checked(input, state, [])]
            output, state = self._run(input, [1] * len(input), state)
            state = [part.squeeze(1) for part in state]
        elif input.ndim == 3:
            input = input.transpose(0, 1) if self.batch_first else input
            steps, batch, _ = input.shape
            state = self._checked(input, state, [batch])
            output, state = self._run(input.flatten(0, 1), [batch] * steps, state)
            output = output.unflatten(0, (steps, batch))
            output = output.transpose(0, 1) if self.batch_first else output
        else:
            name = type(self).__name__
            raise ValueError(f"{name}: Expected input to be 2D or 3D, got {input.ndim}D instead")
        return output, tuple(state) if is_lstm else state[0]

    def _checked(self, input: Tensor, state: State | None, batch: list[int]) -> State:
        """The first state, once it and the input are known to fit."""
        if input.size(-1) != self.input_size:
            raise RuntimeError(
                "input.size(-1) must be equal to input_size. "
                f"Expected {self.input_size}, got {input.size(-1)}"
            )
        sizes = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        shapes = [(self.num_layers * self._directions, *batch, size) for size in sizes]
        if state is None:
            state = [input.new_zeros(shape) for shape in shapes]
        elif (found := [tuple(part.shape) for part in state]) != shapes:
            raise RuntimeError(f"Expected hidden size {str(shapes)[1:-1]}, got {str(found)[1:-1]}")
        dtype = self.weight_ih_l0.dtype
        for x in input, *state:
            if x.dtype is not dtype and not is_on(Mode.AUTOCAST):
                raise ValueError(
                    f"RNN {'input' if x is input else 'state'} dtype ({x.dtype}) does not match "
                    f"weight dtype ({dtype}): convert one of them with to()"
                )
        return state

    def _run(self, data: Tensor, counts: list[int], first: State) -> tuple[Tensor, State]:
        weights = []
        for tensors in self.all_weights:
            projection = tensors.pop() if self.proj_size else None
            weights.append(Weights(*tensors)._replace(projection=projection))
        dropout = self.dropout if self.training else 0.0
        return run_layers(self.mode, data, counts, first, weights, self.bidirectional, dropout)

    def extra_repr(self) -> str:
        return self._settings(
            proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )


class RNN(RNNBase):
    """Layers of `RNNCell`. `nonlinearity` is "tanh" or "relu", and `RNNBase` explains the rest."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            mode_for(nonlinearity), input_size, hidden_size, num_layers, *args, **kwargs
        )
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Layers of `LSTMCell`, with the arguments of `RNNBase`. The state is a pair (hidden, cell).

    `proj_size` narrows the hidden state, by one more matrix, at every step.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class GRU(RNNBase):
    """Layers of `GRUCell`, with the arguments of `RNNBase`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)
