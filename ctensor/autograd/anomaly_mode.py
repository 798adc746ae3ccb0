"""Finding the line that made a NaN, and the lines behind an error in the backward pass."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ctensor import _history
from ctensor._core import Tensor
from ctensor._dispatch import Op, Step, View, interceptors
from ctensor._guard import Guard, ImmediateGuard
from ctensor._mode import BitScope, Mode, is_on, switch
from ctensor._node import Node
from ctensor._source_lines import differentiating, users_line
from ctensor.autograd import _engine
from ctensor.autograd._sequences import flattened

__all__ = [
    "detect_anomaly",
    "is_anomaly_check_nan_enabled",
    "is_anomaly_enabled",
    "set_detect_anomaly",
]

_MUTED = Mode.ANOMALY << Mode.MUTE_SHIFT


class _Settings(NamedTuple):
    enabled: bool
    check_nan: bool
    check_inf: bool


class _State(threading.local):
    settings = _Settings(False, True, False)
    inside_an_op = False


_state = _State()


def is_anomaly_enabled() -> bool:
    """Whether this thread is in anomaly mode."""
    return is_on(Mode.ANOMALY)


def is_anomaly_check_nan_enabled() -> bool:
    """Whether anomaly mode, when it is on, stops at a NaN."""
    return _state.settings.check_nan


class detect_anomaly(Guard[_Settings]):
    """Stop at the first op that makes a NaN, forward or backward, and give its source line.

    `check_inf` stops at a new infinity too. Any other error in a backward pass also gains the line
    of its forward op. Ops are much slower inside, and no slower outside.
    """

    def __init__(self, check_nan: bool = True, *, check_inf: bool = False) -> None:
        super().__init__()
        self._settings = _Settings(True, check_nan, check_inf)

    def _apply(self) -> _Settings:
        before = _state.settings
        self._restore(self._settings)
        return before

    def _restore(self, state: _Settings) -> None:
        _state.settings = state
        switch(Mode.ANOMALY, state.enabled)


class set_detect_anomaly(ImmediateGuard[_Settings], detect_anomaly):
    """Switch anomaly mode at once. Used with `with`, it also switches it back."""

    def __init__(self, mode: bool, check_nan: bool = True, *, check_inf: bool = False) -> None:
        detect_anomaly.__init__(self)
        self._settings = _Settings(bool(mode), check_nan, check_inf)
        self._apply_now()


def _faults(values: Iterable[Any]) -> set[str]:
    """Which of "nan" and "inf" are among the values, as far as they are being looked for."""
    _, check_nan, check_inf = _state.settings
    found = set()
    with BitScope(_MUTED, True):
        for value in flattened(values):
            if isinstance(value, Tensor) and value.is_floating_point():
                value = value._values() if value.is_sparse else value.detach()
            elif not isinstance(value, float):
                continue
            if check_nan and _anywhere(value != value):
                found.add("nan")
            if check_inf and _anywhere(abs(value) == math.inf):
                found.add("inf")
    return found


def _anywhere(condition: Tensor | bool) -> bool:
    return bool(condition.any() if isinstance(condition, Tensor) else condition)


@contextlib.contextmanager
def _as_one_op() -> Iterator[None]:
    """The steps of an op or a rule may make a NaN and then mask it, so only what comes out counts."""
    before, _state.inside_an_op = _state.inside_an_op, True
    try:
        yield
    finally:
        _state.inside_an_op = before


def judged(
    name: str, compute: Callable[[], Any], args: Sequence[Any], written: Sequence[Any] = ()
) -> Any:
    """`compute()`, unless it returns or writes a kind of value that none of its `args` held."""
    if _state.inside_an_op:
        return compute()
    given = _faults(args)
    with _as_one_op():
        result = compute()
    if made := _faults([result, written]) - given:
        raise RuntimeError(f"{name} made {max(made)} values at {users_line()}")
    return result


def _intercept(op: Op, args: tuple[Any, ...], in_place: bool) -> Any:
    if isinstance(op, View):
        return op.call(args, in_place)
    name = op.in_place_name if in_place else op.name
    places = op.written if isinstance(op, Step) else [0] if in_place else []
    written = [args[place] for place in places if args[place] is not None]

    def compute() -> Any:
        result = op.call(args, in_place)
        for tensor in written:
            _history.name_last_writer(tensor, name)
        return result

    return judged(name, compute, args, written)


def _origin(node: Node) -> str:
    line = node.metadata.get("line")
    return f"whose forward op ran at {line}" if line else "which was recorded outside anomaly mode"


@contextlib.contextmanager
def _watching(node: Node) -> Iterator[None]:
    """The engine runs each node inside this."""
    try:
        with differentiating(node.metadata.get("line")), _as_one_op():
            yield
    except Exception as error:
        error.add_note(f"This arose in {node._name}, {_origin(node)}")
        raise


def _check_results(node: Node, grad: Any, results: list[Tensor | None]) -> None:
    """Only a NaN in the incoming gradient excuses one in the results. A saved one does not."""
    if isinstance(node, _engine.GraphRoot):
        return
    given = _faults([grad])
    for place, result in enumerate(results):
        if made := _faults([result]) - given:
            raise RuntimeError(
                f"Function '{node._name}' returned {max(made)} values in its {place}th output. "
                f"It is the node {_origin(node)}"
            )


interceptors[Mode.ANOMALY] = _intercept
_engine.watching, _engine.check_results = _watching, _check_results
