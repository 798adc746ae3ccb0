"""The compiled function, which decides at each call whether to replay, capture or run eagerly."""

from __future__ import annotations

import functools
import sys
import threading
import types
import warnings
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from ctensor import _generator, dtypes, options
from ctensor._construct import serial_of
from ctensor._core import Tensor
from ctensor._mode import Mode, current_mode
from ctensor._source_lines import users_line
from ctensor._storage import Backend, Storage
from ctensor.amp import autocast_mode
from ctensor.autograd._levels import levels
from ctensor.jit._compiler import _memory
from ctensor.jit._compiler._guards import Expectation
from ctensor.jit._compiler.capture import ONE_AT_A_TIME, Capture, Refusal
from ctensor.jit._compiler.conclusion import Conclusion, Unrepeatable, assumptions_of_refusal
from ctensor.jit._compiler.links import Link, links_from
from ctensor.jit._compiler.plan import Plan, Replay
from ctensor.jit._compiler.trees import Identity, Outline, Plain, leaves_of, outline_of, swapped
from ctensor.jit._compiler.variables import assume_links
from ctensor.jit.ir import Graph

Params = ParamSpec("Params")
Result = TypeVar("Result")

CACHE_SIZE = 16
RETRY_EVERY = 100  # calls that fit no capture, once the cache is full

# Any other mode is there to watch ops one by one, or to hook into them.
_WATCHFUL_MODES = ~int(Mode.NO_GRAD | Mode.INFERENCE | Mode.OPTIONS_GUARD | Mode.AUTOCAST)


class EagerWarning(UserWarning):
    """A compiled step could not be captured. It gives the same results, at eager speed."""


def _settings() -> tuple[Any, ...]:
    return current_mode(), dtypes._default, options.guarded.options, autocast_mode._state.settings


class CompiledStep(Generic[Params, Result]):
    """What `compile` returns. `captures` and `replays` count the calls of each kind so far."""

    def __init__(self, step: Callable[Params, Result]) -> None:
        functools.update_wrapper(self, step, updated=())
        self.captures = self.replays = 0
        self._step: Callable[..., Any] = step
        self._plans: list[Plan] = []  # the most recently replayed first
        self._arenas: dict[Backend, Storage] = {}
        self._is_running = threading.Lock()
        self._pinned: dict[int, Tensor] = {}
        self._refused_once: set[Refusal] = set()
        self._warned: set[Refusal] = set()
        self._captures_in_vain = self._misses = 0

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """A decorated function goes by its name. Anything else is copied without its captures."""
        is_named = (
            getattr(sys.modules.get(self.__module__), getattr(self, "__name__", ""), None) is self
        )
        return self._step.__name__ if is_named else (compile, (self._step,))

    def __call__(self, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        settings = _settings()
        is_watched = settings[0] & _WATCHFUL_MODES or levels.open or _generator._logs.open
        # The arenas serve one call at a time.
        if is_watched or not self._is_running.acquire(False):
            return self._step(*args, **kwargs)  # type: ignore[no-any-return]
        try:
            return self._call(settings, args, kwargs)  # type: ignore[no-any-return]
        finally:
            self._is_running.release()

    def graph(self, after: str = "buffers") -> Graph:
        """The latest capture, as it stands after one of the passes or straight after "capture"."""
        from ctensor.jit._compiler.listing import graph_of

        for plan in self._plans:
            if plan.replay is not None:
                return graph_of(plan.replay, plan.assumed, after)
        raise RuntimeError("nothing has been captured: a step is captured at its second call")

    def _call(self, settings: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors: list[Tensor] = []
        key = settings, self._outline(args, kwargs, tensors)
        is_refused = False
        for plan in self._plans:
            if plan.key == key and (values := plan.admit(tensors)) is not None:
                if plan.replay is None:
                    is_refused = True
                    continue
                if plan is not self._plans[0]:
                    self._plans.insert(0, self._plans.pop(self._plans.index(plan)))
                self.replays += 1
                self._captures_in_vain = 0
                return plan.replay.run(values, self._arenas)
        if is_refused or not self._has_room() or not ONE_AT_A_TIME.acquire(False):
            return self._step(*args, **kwargs)
        try:
            return self._capture(key, tensors, args, kwargs)
        finally:
            ONE_AT_A_TIME.release()

    def _outline(self, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> Outline:
        if not args and not kwargs:
            return None
        places: dict[int, int] = {}

        def number(tensor: Tensor) -> Outline:
            # An optimizer or a module knows a parameter by its identity, so it cannot have a stand-in.
            if type(tensor) is not Tensor or id(tensor) in self._pinned:
                return Identity(tensor)
            if places.setdefault(id(tensor), len(tensors)) == len(tensors):
                tensors.append(tensor)
            return places[id(tensor)]

        return outline_of([args, kwargs] if kwargs else args, number)

    def _has_room(self) -> bool:
        self._plans = [plan for plan in self._plans if not plan.is_outdated()]
        if len(self._plans) < CACHE_SIZE and self._captures_in_vain < 2 * CACHE_SIZE:
            return True
        self._misses += 1
        if self._misses % RETRY_EVERY == 0:
            del self._plans[CACHE_SIZE - 1 :]
            return True
        if not self._warned:
            changing = "shapes, Python arguments, modules or tensors that it closes over"
            reason = f"has needed over {CACHE_SIZE} captures, for changing {changing}"
            self._warn(Refusal(reason, None))
        return False

    def _capture(self, key: Any, tensors: list[Tensor], args: Any, kwargs: dict[str, Any]) -> Any:
        capture = Capture()
        if reason := _unfit_argument(key[1], tensors):
            self._warn(Refusal(reason, None))
            return self._step(*args, **kwargs)
        capture.assumed.arguments = [Expectation(tensor) for tensor in tensors]
        stand_ins = {id(tensor): capture.add_argument(tensor) for tensor in tensors}
        originals = {id(each.stand_in): each.original for each in capture.arguments.values()}
        links = links_from(self._step, *_objects_in(key[1]))
        given = swapped([args, kwargs], stand_ins)
        try:
            before = outline_of(given, id)
            with capture.listening():
                result = self._step(*given[0], **given[1])
            if outline_of(given, id) != before:
                capture.refusal = capture.refusal or Refusal(
                    "changes a list or dict it is given", None
                )
            replay = self._conclude(capture, links, key[0], result)
        finally:
            swapped(given, originals)
            for argument in capture.arguments.values():
                _memory.retire(argument.stand_in, argument.original)
        self._keep(key, capture, replay)
        return swapped(result, originals)

    def _conclude(
        self, capture: Capture, links: list[Link], settings: Any, result: Any
    ) -> Replay | None:
        reasons = list(capture.modules.conclude(capture.assumed, capture.state))
        if _settings() != settings:
            reasons.append("leaves the grad mode or the default options changed")
        for argument in capture.arguments.values():
            if serial_of(argument.original) in capture.state.met:
                self._pinned[id(argument.original)] = argument.original
                reasons.append("also reaches its arguments by other names")
        replay = None
        if not reasons and not capture.refusal:
            try:
                replay = Conclusion(capture, result).replay()
            except Unrepeatable as reason:
                reasons.append(str(reason))
        # Last, since the conclusion meets the tensors that the step only passed on.
        reasons += assume_links(links, capture)
        if reasons and not capture.refusal:
            capture.refusal = Refusal(reasons[0], None)
        return None if capture.refusal else replay

    def _keep(self, key: Any, capture: Capture, replay: Replay | None) -> None:
        """A first call sets things up, so neither a first capture nor a first refusal is final."""
        self.captures += 1
        self._captures_in_vain += 1
        if capture.refusal is None and self.captures > 1:
            self._plans.insert(0, Plan(key, capture.assumed, replay))
            self._refused_once.clear()
        elif capture.refusal in self._refused_once or capture.refusal in self._warned:
            self._plans.append(Plan(key, assumptions_of_refusal(capture), None))
            self._captures_in_vain = 0
            self._warn(capture.refusal)
        elif capture.refusal is not None:
            self._refused_once.add(capture.refusal)

    def _warn(self, refusal: Refusal) -> None:
        if refusal not in self._warned:
            self._warned.add(refusal)
            name = getattr(self, "__name__", type(self._step).__name__)
            where = f"See {refusal.line or _definition_of(self._step)}."
            message = f"{name} runs eagerly, because it {refusal.reason}. {where}"
            warnings.warn(message, EagerWarning, stacklevel=_depth_of_caller())


def _objects_in(outline: Outline) -> list[Any]:
    return [leaf.value for leaf in leaves_of(outline) if isinstance(leaf, (Identity, Plain))]


def _unfit_argument(outline: Outline, tensors: list[Tensor]) -> str | None:
    if any(tensor.is_sparse for tensor in tensors):
        return "is given a sparse tensor"
    if any(not tensor.is_leaf and _memory.has_live_history(tensor, 0) for tensor in tensors):
        return "is given a tensor whose backward pass is still to come: detach() it"
    if any(isinstance(value, np.ndarray) for value in _objects_in(outline)):
        return "is given a NumPy array: pass from_numpy(array)"
    return None


def _definition_of(step: Callable[..., Any]) -> str:
    code = getattr(getattr(step, "forward", step), "__code__", None)
    return str(users_line()) if code is None else f"{code.co_filename}:{code.co_firstlineno}"


def _depth_of_caller() -> int:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame, depth = frame.f_back, depth + 1
    return depth


def compile(step: Callable[Params, Result]) -> CompiledStep[Params, Result]:
    """Capture the kernels of a whole training step, and from its third call on just launch them.

    The results are eager's, bit for bit. Parameters, gradients, optimizers, `train()` and random
    numbers are never stale, but your own Python values and side effects are fixed at capture. What
    cannot be captured runs eagerly, with one `EagerWarning`.
    """
    if not callable(step):
        raise TypeError(f"compile() takes a function or a module, not a {type(step).__name__}")
    return CompiledStep(step)
