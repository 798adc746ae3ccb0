"""Two ways to run a checkpoint's pickle: trusting it, or letting it build only data.

A pickle is a program for a stack machine. Limiting the names that it can look up is not enough: it
could still call `bytearray(10**12)`, set attributes of a class, or overflow the C stack by hashing
a deep tuple. So `WeightsUnpickler` also checks each instruction that calls or changes an object.
"""

from __future__ import annotations

import codecs
import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, ClassVar, NoReturn, TypeAlias

from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.devices import Device
from ctensor.nn.parameter import Parameter
from ctensor.serialization import _safe_globals
from ctensor.serialization._allowance import Allowance, check_depth
from ctensor.serialization._diagnosis import CheckpointError, cut_off, damaged
from ctensor.serialization._files import Source
from ctensor.serialization._names import TENSOR_GLOBALS, lacking, our_global

Fetch: TypeAlias = Callable[[Any], Any]
MakeUnpickler: TypeAlias = Callable[..., "TrustingUnpickler | WeightsUnpickler"]

_STANDARD: dict[int, Callable[[Any], None]] = pickle._Unpickler.dispatch

# What a file may construct, and the types that the arguments may have.
_CONSTRUCTORS: dict[Any, tuple[type, ...]] = {
    OrderedDict: (list,),
    Counter: (dict,),
    set: (list,),
    frozenset: (list,),
    complex: (float, int),
    str: (str,),
    bytes: (),
    bytearray: (bytes,),
    codecs.encode: (str,),
    Size: (tuple, list),
    Device: (str, int),
    Parameter: (Tensor, bool),
}
_ALLOWED = {f"{value.__module__}.{value.__name__}": value for value in _CONSTRUCTORS}
_ALLOWED |= {"builtins.unicode": str, "torch.nn.parameter.Parameter": Parameter, **TENSOR_GLOBALS}


class TrustingUnpickler(pickle.Unpickler):
    def __init__(
        self, source: Source, fetch: Fetch, overrides: Mapping[str, Any] = {}, **options: str
    ) -> None:
        super().__init__(source, **options)  # type: ignore[arg-type]
        self._fetch, self._overrides = fetch, overrides

    def load(self) -> Any:
        try:
            return super().load()
        except EOFError as error:
            raise cut_off() from error

    def persistent_load(self, pid: Any) -> Any:
        return self._fetch(pid)

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "torch":
            return self._overrides.get(f"{module}.{name}") or our_global(module, name)
        return super().find_class(module, name)


class WeightsUnpickler(pickle._Unpickler):
    """Python's own unpickler, whose instructions can be replaced one by one."""

    stack: list[Any]
    metastack: list[list[Any]]

    def __init__(
        self, source: Source, fetch: Fetch, overrides: Mapping[str, Any] = {}, **options: str
    ) -> None:
        super().__init__(source, **options)  # type: ignore[arg-type]
        added = _safe_globals.by_name()
        self._fetch, self._allowed = fetch, {**added, **_ALLOWED, **overrides}
        self._added_classes = tuple(
            value
            for name, value in added.items()
            if isinstance(value, type) and name not in _ALLOWED
        )
        self._allowance = Allowance(source.whole_size)

    def load(self) -> Any:
        try:
            result = super().load()
        except (CheckpointError, MemoryError, OSError):
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise CheckpointError(f"its contents cannot be rebuilt ({cause})") from error
        check_depth(result)
        return result

    def persistent_load(self, pid: Any) -> Any:
        return self._fetch(pid)

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{'builtins' if module == '__builtin__' else module}.{name}"
        if full_name in self._allowed:
            return self._allowed[full_name]
        if module in ("torch", "torch._utils") and name not in import_module("ctensor").__all__:
            raise lacking(full_name)
        raise _not_weights(f"it uses {full_name}")

    def _check_call(self) -> None:
        function, arguments = self.stack[-2:]
        if type(arguments) is not tuple or function is Tensor or not callable(function):
            raise damaged("a call in it is malformed")
        self._allowance.spend_on_copying([arguments, *arguments])
        if function in _CONSTRUCTORS and not _can_construct(function, arguments):
            raise _not_weights(f"it calls {function.__name__} with unusual arguments")
        self._allowance.spend_on_hashing(_keys_given_to(function, arguments))

    def _set_state(self) -> None:
        target, state = self.stack[-2:]
        self._allowance.spend_on_copying([state])
        if type(target) is OrderedDict and isinstance(state, dict):  # A state dict's `_metadata`.
            vars(target).update(self.stack.pop())
        elif isinstance(target, self._added_classes):
            _STANDARD[pickle.BUILD[0]](self)
        else:
            raise _not_weights(f"it sets the state of a {type(target).__name__}")

    def _check_target(self, target: object, kind: type) -> None:
        if not isinstance(target, (kind, *self._added_classes)):
            raise _not_weights(f"it adds items to a {type(target).__name__}")

    def _read_bytearray(self) -> None:
        """Python's own allocates the length that is claimed before it reads anything."""
        _STANDARD[pickle.BINBYTES8[0]](self)
        self.stack[-1] = bytearray(self.stack[-1])

    def _refuse(self) -> NoReturn:
        raise _not_weights("it uses a pickle instruction that `save` never writes")

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = dict(_STANDARD)


def _guard(instructions: bytes, before: Any = None, after: Any = None) -> None:
    def guarded(run: Callable[[Any], None]) -> Callable[[Any], None]:
        steps = [step for step in (before, run, after) if step]

        def run_steps(unpickler: WeightsUnpickler) -> None:
            for step in steps:
                step(unpickler)

        return run_steps

    for code in instructions:
        WeightsUnpickler.dispatch[code] = guarded(WeightsUnpickler.dispatch[code])


WeightsUnpickler.dispatch[pickle.BUILD[0]] = WeightsUnpickler._set_state
WeightsUnpickler.dispatch[pickle.BYTEARRAY8[0]] = WeightsUnpickler._read_bytearray
_guard(
    pickle.REDUCE + pickle.NEWOBJ,
    before=WeightsUnpickler._check_call,
    after=lambda self: self._allowance.spend_on_result(self.stack[-1]),
)
_guard(pickle.APPEND, lambda self: self._check_target(self.stack[-2], list))
_guard(pickle.SETITEM, lambda self: self._check_target(self.stack[-3], dict))
_guard(pickle.APPENDS, lambda self: self._check_target(self.metastack[-1][-1], list))
_guard(pickle.SETITEMS, lambda self: self._check_target(self.metastack[-1][-1], dict))
_guard(pickle.ADDITEMS, lambda self: self._check_target(self.metastack[-1][-1], set))
_guard(
    pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3,
    after=lambda self: self._allowance.measure_tuple(self.stack[-1]),
)
_guard(pickle.SETITEM, lambda self: self._allowance.spend_on_hashing([self.stack[-2]]))
_guard(
    pickle.SETITEMS + pickle.DICT, lambda self: self._allowance.spend_on_hashing(self.stack[::2])
)
_guard(
    pickle.ADDITEMS + pickle.FROZENSET, lambda self: self._allowance.spend_on_hashing(self.stack)
)
_guard(
    pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.EXT1 + pickle.EXT2 + pickle.EXT4,
    WeightsUnpickler._refuse,
)


def _can_construct(function: Any, arguments: tuple[Any, ...]) -> bool:
    if not all(type(argument) in _CONSTRUCTORS[function] for argument in arguments):
        return False
    if function is OrderedDict:  # Python 2 wrote one as a list of pairs.
        return all(type(pair) in (list, tuple) for pairs in arguments for pair in pairs)
    if function is Size:
        return all(type(size) is int for sizes in arguments for size in sizes)
    # Protocol 2 has no bytes, and spells them as text to be encoded.
    return function is not codecs.encode or arguments[1:] == ("latin1",)


def _keys_given_to(function: Any, arguments: tuple[Any, ...]) -> list[Any]:
    if function is OrderedDict:
        return [pair[0] for pairs in arguments for pair in pairs]
    if function in (set, frozenset, Counter):
        return [key for keys in arguments for key in keys]
    return []


def _not_weights(reason: str) -> CheckpointError:
    return CheckpointError(
        f"{reason}, which weights_only=True does not allow. If you trust the file, pass "
        "weights_only=False, or allow its classes with serialization.safe_globals([...])"
    )
