"""The gate arithmetic of one step of an LSTM or a GRU, and all the steps of an LSTM as one op."""

from __future__ import annotations

from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.ops._copies import require_alike
from ctensor.ops._declare import INTERNAL, fused, primitive
from ctensor.ops.copies import cat, stack
from ctensor.ops.factories import new_like
from ctensor.ops.products import addmm, linear, outer_sum

_LSTM = Kernel("lstm_gates", writes=2, needs_contiguous=True)
_LSTM_BACKWARD = Kernel("lstm_gates_backward", writes=2, needs_contiguous=True)
_GRU = Kernel("gru_gates", needs_contiguous=True)
_GRU_BACKWARD = Kernel("gru_gates_backward", writes=3, needs_contiguous=True)


def _check_gates(gates: Tensor, count: int, state: Tensor) -> None:
    shape = state.shape
    if (
        len(shape) != 2
        or gates.shape != (shape[0], count * shape[1])
        or gates.dtype is not state.dtype
    ):
        raise RuntimeError(
            f"Expected a matrix of states and {count} gates of the same dtype for each element, but "
            f"got {list(shape)} of {state.dtype} and {list(gates.shape)} of {gates.dtype}"
        )


def _lstm_forward(gates: Tensor, cell: Tensor) -> tuple[Tensor, None]:
    _check_gates(gates, 4, cell)
    states = cell.new_empty((2, *cell.shape))
    _LSTM(cell.dtype, (*states.unbind(), gates, cell))
    return states, None


@primitive(forms=INTERNAL)
def lstm_gates_backward(
    by_hidden: Tensor, by_cell: Tensor, gates: Tensor, cell: Tensor
) -> tuple[Tensor, ...]:
    """From the gradients of the new states, those of the gates and of the old cell state."""
    _check_gates(gates, 4, cell)
    require_alike("lstm_gates_backward", cell, (by_hidden, by_cell))
    grads = new_like(gates), new_like(cell)
    _LSTM_BACKWARD(cell.dtype, (*grads, by_hidden, by_cell, gates, cell))
    return grads


@fused(
    _lstm_forward,
    lambda grad, wanted, gates, cell: lstm_gates_backward(grad[0], grad[1], gates, cell),
    of=("gates", "cell"),
)
def lstm_gates(gates: Tensor, cell: Tensor) -> Tensor:
    """The new hidden state and the new cell state, stacked."""
    input, forget, candidate, output = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + input.sigmoid() * candidate.tanh()
    return stack([output.sigmoid() * cell.tanh(), cell])


def _lstm_sequence_forward(
    shares: Tensor, hidden: Tensor, cell: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    _check_gates(shares[0], 4, cell)
    require_alike("lstm_sequence", cell, (hidden,))
    states, dtype = cell.new_empty((2, len(shares), *cell.shape)), cell.dtype
    all_gates, transposed = new_like(shares).copy_(shares), weight.t()
    for gates, new_hidden, new_cell in zip(all_gates, *states, strict=True):
        _LSTM(dtype, (new_hidden, new_cell, gates.addmm_(hidden, transposed), cell))
        hidden, cell = new_hidden, new_cell
    return states, all_gates


def _lstm_sequence_gradients(
    grad: Tensor,
    wanted: tuple[bool, ...],
    hidden: Tensor,
    cell: Tensor,
    weight: Tensor,
    result: Tensor,
    memo: Tensor,
) -> tuple[Tensor | None, ...]:
    steps = zip(*grad, memo, (cell, *result[1, :-1]), strict=True)
    by_each_step: list[Tensor] = []
    by_old_cell = cell.new_zeros(())
    for by_hidden, by_cell, gates, old_cell in reversed(list(steps)):
        if by_each_step:
            by_hidden = addmm(by_hidden, by_each_step[-1], weight)
        by_gates, by_old_cell = lstm_gates_backward(
            by_hidden, by_cell + by_old_cell, gates, old_cell
        )
        by_each_step.append(by_gates)
    by_shares = stack(by_each_step[::-1])
    by_weight = outer_sum(by_shares, cat([hidden[None], result[0, :-1]])) if wanted[3] else None
    return by_shares, by_shares[0] @ weight if wanted[1] else None, by_old_cell, by_weight


@fused(_lstm_sequence_forward, _lstm_sequence_gradients, of=("shares", "hidden", "cell", "weight"))
def lstm_sequence(shares: Tensor, hidden: Tensor, cell: Tensor, weight: Tensor) -> Tensor:
    """The hidden states and the cell states of every step, given the input's shares of the gates.

    As one op, it finds the weight's gradient by one large product in place of a thin one a step.
    """
    states = []
    for share in shares:
        states.append(lstm_gates(linear(hidden, weight, share), cell))
        hidden, cell = states[-1]
    return stack(states, 1)


def _gru_forward(of_input: Tensor, of_hidden: Tensor, hidden: Tensor) -> tuple[Tensor, None]:
    _check_gates(of_input, 3, hidden)
    require_alike("gru_gates", of_input, (of_hidden,))
    result = new_like(hidden)
    _GRU(hidden.dtype, (result, of_input, of_hidden, hidden))
    return result, None


@primitive(forms=INTERNAL)
def gru_gates_backward(
    upstream: Tensor, of_input: Tensor, of_hidden: Tensor, hidden: Tensor
) -> tuple[Tensor, ...]:
    """The gradients of both shares of the gates, and of the old hidden state."""
    _check_gates(of_input, 3, hidden)
    require_alike("gru_gates_backward", of_input, (of_hidden,))
    require_alike("gru_gates_backward", hidden, (upstream,))
    grads = new_like(of_input), new_like(of_hidden), new_like(hidden)
    _GRU_BACKWARD(hidden.dtype, (*grads, upstream, of_input, of_hidden, hidden))
    return grads


@fused(
    _gru_forward,
    lambda grad, wanted, of_input, of_hidden, hidden: gru_gates_backward(
        grad, of_input, of_hidden, hidden
    ),
    of=("of_input", "of_hidden", "hidden"),
)
def gru_gates(of_input: Tensor, of_hidden: Tensor, hidden: Tensor) -> Tensor:
    """The new hidden state, given the input's and the old state's shares of the gates."""
    reset, update, candidate = of_input.chunk(3, 1)
    hidden_reset, hidden_update, recalled = of_hidden.chunk(3, 1)
    candidate = (candidate + (reset + hidden_reset).sigmoid() * recalled).tanh()
    return candidate + (update + hidden_update).sigmoid() * (hidden - candidate)
