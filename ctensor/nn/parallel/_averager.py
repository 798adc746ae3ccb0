"""Averaging the ranks' gradients while the backward pass is still making them.

A hook on each parameter copies its gradient into a bucket, and a full bucket starts its all-reduce.
Every rank must start them in one order, so a bucket also waits for those before it. When the pass
ends, the last and any others are sent as they are: a parameter that some rank never used holds nobody up.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctensor import distributed, dtypes, ops
from ctensor._core import Tensor
from ctensor._hooks import RemovableHandle
from ctensor._mode import Mode, is_on
from ctensor.autograd._engine import final_callbacks
from ctensor.distributed._group import start_collective
from ctensor.distributed._memory import describe
from ctensor.distributed._objects import gather_objects_on_all
from ctensor.distributed._reductions import combine
from ctensor.distributed._work import advance_all
from ctensor.grad_mode import no_grad
from ctensor.nn.parallel._buckets import Bucket, fill_buckets

# A small first bucket sets out early.
_FIRST_BUCKET_BYTES = 1 << 20


@dataclass
class _Round:
    """The averaging of one backward pass."""

    callbacks: list[Callable[[], None]]  # The pass's own list, which also identifies it.
    missing: list[set[int]]  # For each bucket, the slots that are yet to be filled.
    sent: list[distributed.Work] = field(default_factory=list)
    # Buckets whose gradients grew after they were sent, as reentrant checkpoints can make them.
    stale: set[int] = field(default_factory=set)


class GradientAverager:
    """While `is_due`, the next backward pass that reaches a parameter averages all their gradients."""

    def __init__(
        self,
        name: str,
        parameters: Sequence[Tensor],
        sparse: Collection[Tensor],
        group: distributed.ProcessGroup,
        bucket_bytes: float,
        as_views: bool,
        overlaps: bool,
    ) -> None:
        """With `as_views` each gradient becomes its slot. Only if it `overlaps` do buckets go early."""
        self.is_due = False
        self._name, self._group, self._as_views, self._overlaps = name, group, as_views, overlaps
        self._round: _Round | None = None
        self._sparse = [parameter for parameter in parameters if parameter in sparse]
        # Gradients come in about the reverse of the order in which layers were made.
        dense = [parameter for parameter in reversed(parameters) if parameter not in sparse]
        groups = fill_buckets(dense, min(bucket_bytes, _FIRST_BUCKET_BYTES), bucket_bytes)
        # The last one has a flag too, which spares the usual pass a collective: see `_finish`.
        self._buckets = [Bucket(members, int(members is groups[-1])) for members in groups]
        weakref.finalize(self, _remove_all, self._add_hooks())

    def watch_output(self, output: Tensor) -> None:
        """Average in every pass through `output`, even one that reaches no parameter on this rank."""
        if output.grad_fn is not None:
            output.register_hook(_weakly(self._on_output_gradient))

    def _add_hooks(self) -> list[RemovableHandle]:
        hook = _weakly(self._current_round)
        handles = [parameter.register_post_accumulate_grad_hook(hook) for parameter in self._sparse]
        for number, bucket in enumerate(self._buckets):
            for place, parameter in enumerate(bucket.members):
                hook = _weakly(self._on_gradient, number, place)
                handles.append(parameter.register_post_accumulate_grad_hook(hook))
                if self._as_views:
                    handles.append(parameter.register_hook(_weakly(self._let_return, number)))
        return handles

    def _on_output_gradient(self) -> None:
        self.is_due = True
        # `autograd.grad`, as in a gradient penalty, leaves nothing to average.
        if not is_on(Mode.PRUNED_PASS):
            self._current_round()

    def _current_round(self) -> _Round | None:
        if not self.is_due:
            return None
        callbacks = final_callbacks()
        if self._round is None or self._round.callbacks is not callbacks:
            for work in self._round.sent if self._round else ():  # That pass ended in an error.
                work.wait()
            missing = [set(range(len(bucket.members))) for bucket in self._buckets]
            self._round = _Round(callbacks, missing)
            callbacks.append(self._finish)
        return self._round

    def _let_return(self, number: int) -> None:
        """A gradient that lies in its bucket must not be added to while the bucket is away."""
        if self._round and number < len(self._round.sent):
            self._round.sent[number].wait()

    def _on_gradient(self, number: int, place: int) -> None:
        if not (round := self._current_round()):
            return
        if number < len(round.sent):
            round.stale.add(number)
            return
        self._pack(self._buckets[number], place)
        round.missing[number].discard(place)
        for ready in range(len(round.sent), len(self._buckets) - 1) if self._overlaps else ():
            if round.missing[ready]:
                break
            round.sent.append(self._send(ready))
        if round.sent:
            advance_all()

    def _pack(self, bucket: Bucket, place: int) -> None:
        parameter, slot = bucket.members[place], bucket.slots[place]
        gradient = parameter.grad
        if gradient is None:
            slot.zero_()
        elif gradient is not slot:
            slot.copy_(gradient.detach().to_dense())
            if self._as_views:
                parameter.grad = slot

    def _send(self, number: int) -> distributed.Work:
        flat = self._buckets[number].flat
        # Named in full, so that it cannot be taken for another model's bucket of the same size.
        details = f"{self._name}, bucket {number}, {describe(flat)}"
        steps = combine(self._group, flat, distributed.ReduceOp.AVG)
        return start_collective(self._group, "backward", details, steps)

    def _finish(self) -> None:
        round = self._round
        assert round is not None
        members = [member for bucket in self._buckets for member in bucket.members]
        is_unusual = bool(round.stale) or any(member.grad is None for member in members)
        for number in range(len(round.sent), len(self._buckets)):
            self._buckets[number].spare.fill_(is_unusual)
            for place in round.missing[number]:
                self._pack(self._buckets[number], place)
            round.sent.append(self._send(number))
        self.is_due, self._round = False, None
        for work in round.sent:
            work.wait()
        notes = [[False] + [True] * len(bucket.members) for bucket in self._buckets]
        if self._buckets and self._buckets[-1].spare.item():
            notes = self._compare_notes(round.stale)
        for number, (is_stale, *are_used) in enumerate(notes):
            bucket = self._buckets[number]
            if is_stale:
                # Views hold the mean so far plus what came late, and the mean of that is right too.
                for place in () if self._as_views else range(len(bucket.members)):
                    self._pack(bucket, place)
                self._send(number).wait()
            self._unpack(bucket, are_used)
        for parameter in self._sparse:
            self._average_sparse(parameter)

    def _compare_notes(self, stale: set[int]) -> list[list[bool]]:
        """For each bucket: whether it is stale on any rank, and whether any has each gradient."""
        notes = [
            [number in stale, *(member.grad is not None for member in bucket.members)]
            for number, bucket in enumerate(self._buckets)
        ]
        flags = ops.tensor([x for note in notes for x in note], dtype=dtypes.bool, device="cpu")
        distributed.all_reduce(flags, distributed.ReduceOp.MAX, self._group)
        merged = iter(flags.tolist())
        return [[next(merged) for _ in note] for note in notes]

    def _unpack(self, bucket: Bucket, are_used: list[bool]) -> None:
        for parameter, slot, is_used in zip(bucket.members, bucket.slots, are_used, strict=True):
            gradient = parameter.grad
            if not is_used or gradient is slot:
                continue
            if self._as_views:
                parameter.grad = slot
            elif gradient is None or gradient.is_sparse:
                parameter.grad = slot.clone()
            else:
                gradient.detach().copy_(slot)

    @no_grad()
    def _average_sparse(self, parameter: Tensor) -> None:
        own = None if parameter.grad is None else parameter.grad.detach().cpu()
        gathered = gather_objects_on_all(self._group, "average of sparse gradients", own)
        # Dense ones first, since only a dense tensor can have either kind added to it.
        gradients = sorted((x for x in gathered if x is not None), key=lambda x: x.is_sparse)
        if gradients:
            mean = sum(gradients[1:], gradients[0]) / self._group.size()
            parameter.grad = (mean.coalesce() if mean.is_sparse else mean).to(parameter.device)


def _weakly(method: Callable[..., object], *arguments: Any) -> Callable[[Tensor], None]:
    """A hook that lets the averager die with its model's wrapper."""
    reference = weakref.WeakMethod(method)

    def hook(_: Tensor) -> None:
        if bound := reference():
            bound(*arguments)

    return hook


def _remove_all(handles: list[RemovableHandle]) -> None:
    for handle in handles:
        handle.remove()
