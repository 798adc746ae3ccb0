"""One step of a recurrent layer, for models that write their own loop."""

from __future__ import annotations

import math

from ctensor import ops
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn import init
from ctensor.nn.modules._recurrence import STEPS, State, Weights, input_share, mode_for
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]


class Recurrent(Module):
    """What cells and whole layers have in common."""

    hidden_size: int

    def reset_parameters(self) -> None:
        """Draw every parameter evenly within `1 / sqrt(hidden_size)` of zero."""
        bound = 1 / math.sqrt(self.hidden_size) if self.hidden_size else 0.0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _settings(self, **defaults: object) -> str:
        values = {name: getattr(self, name, default) for name, default in defaults.items()}
        changed = [f"{name}={value}" for name, value in values.items() if value != defaults[name]]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


class RNNCellBase(Recurrent):
    """The parameters of a cell that has `num_chunks` gates for each hidden unit."""

    __module__ = "ctensor.nn.modules.rnn"  # where checkpoints name it

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias

        def parameter(*columns: int) -> Parameter:
            shape = (num_chunks * hidden_size, *columns)
            return Parameter(ops.empty(shape, device=device, dtype=dtype))

        self.weight_ih = parameter(input_size)
        self.weight_hh = parameter(hidden_size)
        self.register_parameter("bias_ih", parameter() if bias else None)
        self.register_parameter("bias_hh", parameter() if bias else None)
        self.reset_parameters()

    def _step(self, mode: str, input: Tensor, state: State | None) -> State:
        name, shape = type(self).__name__, (*input.shape[:-1], self.hidden_size)
        if input.ndim not in (1, 2):
            raise ValueError(f"{name}: Expected input to be 1D or 2D, got {input.ndim}D instead")
        if input.size(-1) != self.input_size:
            raise RuntimeError(
                f"input has inconsistent input_size: got {input.size(-1)} expected {self.input_size}"
            )
        if state is None:
            state = [input.new_zeros(shape)] * (2 if mode == "LSTM" else 1)
        for part in state:
            if part.shape != shape:
                raise RuntimeError(
                    f"{name}: Expected a state of shape {list(shape)}, got {list(part.shape)}"
                )
        if input.ndim == 1:
            return [x[0] for x in self._step(mode, input[None], [part[None] for part in state])]
        weights = Weights(self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        return STEPS[mode](input_share(mode, input, weights), state, weights)

    def extra_repr(self) -> str:
        return self._settings(bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """`nonlinearity(linear(input) + linear(hx))`, where that is "tanh" or "relu"."""

    __module__ = "ctensor.nn.modules.rnn"  # where checkpoints name it

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(mode_for(self.nonlinearity), input, None if hx is None else [hx])[0]


class LSTMCell(RNNCellBase):
    """Gives the new hidden and cell states. Its gates are input, forget, candidate and output."""

    __module__ = "ctensor.nn.modules.rnn"  # where checkpoints name it

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: State | None = None) -> tuple[Tensor, Tensor]:
        hidden, cell = self._step("LSTM", input, hx)
        # They are views of one tensor, which the caller could not change or detach in place.
        return hidden.clone(), cell.clone()


class GRUCell(RNNCellBase):
    """Gives the new hidden state. Its gates are reset, update and candidate."""

    __module__ = "ctensor.nn.modules.rnn"  # where checkpoints name it

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step("GRU", input, None if hx is None else [hx])[0]
