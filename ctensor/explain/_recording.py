"""`record`: noting the line and the module of each node, and where values leave autograd."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import numpy

from ctensor import _observing
from ctensor._core import Tensor
from ctensor._guard import Guard
from ctensor._mode import Mode, current_mode, is_on, switch
from ctensor._node import Node
from ctensor._observing import Observer, Result
from ctensor._source_lines import differentiating, users_line
from ctensor.autograd._sequences import flattened
from ctensor.explain._findings import Finding, cause_of_fault, has_nan, is_finite
from ctensor.explain._origins import Link, Origin, known_origin, origin_of, renew
from ctensor.nn.modules.module import Module


class record(Guard["Recorder | None"]):
    """Remember what the other tools need to point at your program. No result changes.

    Each node made inside gets `metadata["line"]`, a file and a number, and `metadata["module"]`,
    the dotted name of the running module within the outermost one, or "". `why` learns where values
    left autograd, and which op first made a NaN or an infinity. Ops are much slower inside.
    """

    def _apply(self) -> Recorder | None:
        if any(isinstance(other, Recorder) for other in _observing.this_thread.observers):
            return None
        _observing.start(recorder := Recorder())
        return recorder

    def _restore(self, state: Recorder | None) -> None:
        if state is not None:
            _observing.stop(state)


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For a tool's own ops, which no feature should see."""
    features = current_mode() & (Mode.FEATURES | Mode.FEATURES << Mode.MUTE_SHIFT)
    switch(features, False)
    observers, _observing.this_thread.observers = _observing.this_thread.observers, ()
    try:
        yield
    finally:
        _observing.this_thread.observers = observers
        switch(features, True)


class Recorder(Observer):
    def __init__(self) -> None:
        self.is_inside_node = False
        # While an op runs: what requires grad among the arguments of the ops that it calls.
        self.used_inside: list[Origin] | None = None
        self.read_outs: list[Link] = []
        # The floats that were read out, by `id`. Each is held so that no other can take its id.
        self.numbers: dict[int, tuple[float, Link]] = {}
        self.module_names: WeakKeyDictionary[Module, WeakKeyDictionary[Module, str]]
        self.module_names = WeakKeyDictionary()

    def annotate(self, metadata: dict[str, Any]) -> None:
        metadata.update(line=users_line(), module=self.running_module())

    def running_module(self) -> str:
        """One that the outermost module does not hold counts as part of its caller."""
        modules = list(_running_modules())
        if not modules:
            return ""
        root = modules[-1]
        if modules[0] not in self.module_names.get(root, ()):
            names = {module: name for name, module in root.named_modules()}
            self.module_names[root] = WeakKeyDictionary(names)
        known = self.module_names[root]
        return next(known[module] for module in modules if module in known)

    def run_node(self, node: Node, run: Callable[[], None]) -> None:
        outer, self.is_inside_node = self.is_inside_node, True
        try:
            with differentiating(node.metadata.get("line")):
                run()
        finally:
            self.is_inside_node = outer

    def is_idle(self) -> bool:
        """A custom Function counts as one op, and a backward pass only if it makes a graph."""
        return self.used_inside is not None or (self.is_inside_node and is_on(Mode.NO_GRAD))

    def run_op(self, name: str, args: Sequence[Any], run: Callable[[], Result]) -> Result:
        inputs = flattened(args)
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        if self.used_inside is not None:
            self.used_inside += [origin_of(x) for x in tensors if x.requires_grad]
        if self.is_idle():
            return run()
        sources = [(x, origin_of(x)) for x in tensors]
        # An in-place op destroys what would show why it made a NaN.
        if name.endswith("_") and sources and inputs[0] is sources[0][0]:
            with unwatched():
                inputs[0] = inputs[0].detach().clone()
        used_inside: list[Origin] = []
        self.used_inside = used_inside
        try:
            result = run()
        finally:
            self.used_inside = None
        hidden = Finding("hidden_input", name, users_line()) if used_inside else None
        others = self.links_of_numbers(inputs) + [Link(used, hidden) for used in used_inside]
        for output in flattened([result]):
            if isinstance(output, Tensor):
                with unwatched():
                    fault = _fault(name, inputs, sources, output)
                self.note_output(name, sources, others, output, fault)
        return result

    def note_output(
        self,
        name: str,
        sources: list[tuple[Tensor, Origin]],
        other_links: list[Link],
        output: Tensor,
        fault: Finding | None,
    ) -> None:
        cause = _cause_of_cut(name, output)
        cut = None if cause is None else Finding(cause, name, users_line())
        links = [
            Link(origin, cut if origin.required_grad and tensor is not output else None)
            for tensor, origin in sources
        ]
        origin = self.made(output, links + other_links)
        origin.fault = fault
        if name == "detach":
            origin.detached_from = sources[0][1]
        is_written = any(tensor is output for tensor, _ in sources)
        base = output._base if is_written else None
        if base is not None:
            before = origin_of(base)
            self.made(base, [Link(before), Link(origin)]).fault = fault or before.fault
        if is_written:
            self.note_write_to_alias(name, origin_of(output if base is None else base))
        if fault and cut is None and (node := (output if base is None else base).grad_fn):
            node.metadata["fault"] = fault

    def note_write_to_alias(self, name: str, alias: Origin) -> None:
        """`weight.data.copy_(x)` gives `weight` the values of `x`, and none of its history."""
        owner = alias.detached_from.subject() if alias.detached_from else None
        if owner is not None:
            before, cut = origin_of(owner), Finding("detached", name, users_line())
            self.made(owner, [Link(before), Link(alias, cut)]).fault = alias.fault or before.fault

    def made(self, tensor: Tensor, links: list[Link]) -> Origin:
        origin = renew(tensor, links)
        origin.read_outs = self.read_outs
        return origin

    def links_of_numbers(self, values: list[Any]) -> list[Link]:
        """A number is recognised as the very object that was read out, or not at all."""
        return [self.numbers[id(value)][1] for value in values if id(value) in self.numbers]

    def bypassed(self, how: str, source: Any, result: Any) -> None:
        if self.is_idle():
            return
        if not isinstance(result, Tensor):
            self.note_read_out(how, source, result)
        elif how in ("tensor", "from_numpy"):
            self.note_rebuilt(how, source, result)
        else:
            origin = origin_of(source)
            cut = Finding("detached", how, users_line()) if origin.required_grad else None
            alias = self.made(result, [Link(origin, cut)])
            alias.fault = origin.fault
            if result is not source:
                alias.detached_from = origin

    def note_read_out(self, how: str, tensor: Tensor, values: Any) -> None:
        if not tensor.is_floating_point():
            return
        link = Link(origin_of(tensor), Finding("rebuilt", how, users_line()))
        self.read_outs.append(link)
        if isinstance(values, numpy.ndarray):
            renew(values, [link])
            return
        while isinstance(values, list) and values:
            values = values[0]
        self.numbers[id(values)] = values, link

    def note_rebuilt(self, how: str, data: Any, tensor: Tensor) -> None:
        cut = Finding("rebuilt", how, users_line())
        parts = flattened([data]) if tensor.numel() else []
        links = self.links_of_numbers(parts)
        for part in parts:
            if isinstance(part, Tensor):
                links.append(Link(origin_of(part), cut))
            elif isinstance(part, numpy.ndarray):
                links += [Link(found) for x in (part, part.base) if (found := known_origin(x))]
        # As in `tensor(numpy.sin(x.numpy()))`, where the numbers are new objects.
        if not links:
            links = [last for last in self.read_outs[-1:] if last.cut and last.cut.line == cut.line]
        self.made(tensor, links)


def _running_modules() -> Iterator[Module]:
    """Innermost first. They are read off the stack, so that calling a module costs no more."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is Module.__call__.__code__:
            yield frame.f_locals["self"]
        frame = frame.f_back


def _cause_of_cut(name: str, output: Tensor) -> str | None:
    """Why no gradient would pass from the op's `output` to an input that required one."""
    if name == "detach":
        return "detached"
    if is_on(Mode.INFERENCE):
        return "inference_mode"
    if is_on(Mode.NO_GRAD):
        return "no_grad"
    if output.requires_grad:
        return None
    return "integer" if name in ("to_copy", "copy_") else "no_derivative"


def _fault(
    name: str, inputs: list[Any], sources: list[tuple[Tensor, Origin]], output: Tensor
) -> Finding | None:
    """The op that first made the NaN or the infinity in `output`."""
    if is_finite(output):
        return None
    inherited = [origin.fault for x, origin in sources if origin.fault and not is_finite(x)]
    if inherited:
        # Memory that is not yet filled counts as a bad input, so any other cause says more.
        return min(inherited, key=lambda fault: fault.cause == "bad_input")
    cause = cause_of_fault(name, inputs, output)
    # An infinity that the program supplied, as in a mask, is meant.
    is_meant = cause == "bad_input" and not has_nan(output)
    return None if is_meant else Finding(cause, name, users_line())
