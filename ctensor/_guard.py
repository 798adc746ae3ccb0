"""The base of every mode switch, which makes it both a context manager and a decorator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar, cast

from ctensor._mode import BitScope, Scope

Function = TypeVar("Function", bound=Callable[..., Any])
State = TypeVar("State")


class Guard(Scope, Generic[State]):
    """One guard may be entered again while it is in force, and by several threads at once."""

    def _apply(self) -> State:
        """Switch the mode for this thread, and return what `_restore` needs."""
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        raise NotImplementedError

    def _drive(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The mode holds while the generator runs, and not while it is suspended."""
        resume: Callable[[Any], Any] = generator.send
        message = None
        while True:
            try:
                item = self._run(resume, message)
            except StopIteration as stop:
                return stop.value
            try:
                resume, message = generator.send, (yield item)
            except GeneratorExit:
                return self._run(generator.close)
            except BaseException as error:
                resume, message = generator.throw, error

    def __call__(self, function: Function) -> Function:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            return self._run(function, *args, **kwargs)

        def guarded_generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self._drive(function(*args, **kwargs)))

        wrapper = guarded_generator if inspect.isgeneratorfunction(function) else guarded
        return cast(Function, functools.wraps(function)(wrapper))


class BitGuard(BitScope, Guard[int]):
    """For a mode that is nothing but bits of the thread's word."""


class ImmediateGuard(Guard[State]):
    """A guard that applies as soon as it is made, so that it also works as a plain call."""

    def _apply_now(self) -> None:
        self._before = [self._apply()]

    def _take_back(self) -> None:
        if self._before:
            self._restore(self._before.pop())

    def __enter__(self) -> None:
        self._take_back()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._take_back()
        return super().__call__(function)


class BareDecorator:
    """Lets a guard that needs no arguments be written `@no_grad` as well as `@no_grad()`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and callable(args[0]):
            return cast(Guard[Any], cls())(args[0])
        return super().__new__(cls)
