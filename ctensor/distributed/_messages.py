"""Sending a tensor from one rank to another.

A header goes first, under the user's tag. It says what is coming, so that the receiver can check it,
and under which tag, so that the elements of messages that are in flight together cannot be mixed up.
"""

from __future__ import annotations

import operator

import numpy

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.distributed import _departures, _mpi
from ctensor.distributed._group import Group, ProcessGroup, group_to_join, place_in
from ctensor.distributed._memory import blank, describe, to_read, to_write
from ctensor.distributed._transfers import receive_each, send_each
from ctensor.distributed._work import Steps, Work


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work | None:
    """Start sending `tensor` to rank `dst`, whose receive must give the same `tag`."""
    if not (members := group_to_join(group, "send")):
        return None
    receiver, memory = _peer(members, "dst", dst, group_dst), to_read(tensor, "send")
    channel = members._number, members.rank(), receiver, tag
    header_tag, body_tag = _header_tag(tag), 2 + 2 * (next(members._messages_sent) % _tag_count())

    def steps() -> Steps:
        header = numpy.array([members.rank(), body_tag, memory.numel(), memory.dtype.code])
        yield [members._comm.Isend(header, receiver, header_tag)]
        yield from send_each(members, {receiver: memory}, body_tag)
        _departures.finished[channel] += 1

    def deserters() -> list[int]:
        rank = members._ranks[receiver]
        return [rank] if _departures.has_abandoned(rank, channel) else []

    return Work("send", steps(), [], members._timeout, deserters)


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """As `isend`, but return only when `tensor` may be changed again."""
    if work := isend(tensor, dst, group, tag, group_dst):
        work.wait()


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work | None:
    """Start filling `tensor` with a message from rank `src`, or from any rank."""
    if not (members := group_to_join(group, "recv")):
        return None
    return _Receipt(members, tensor, src, group_src, tag)


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """As `irecv`, but wait for the message. Returns the rank that sent it."""
    if not (members := group_to_join(group, "recv")):
        return -1
    receipt = _Receipt(members, tensor, src, group_src, tag)
    receipt.wait()
    return receipt._sender


class _Receipt(Work):
    def __init__(
        self, group: ProcessGroup, tensor: Tensor, src: int | None, group_src: int | None, tag: int
    ) -> None:
        self._group, self._tag = group, tag
        if src is None and group_src is None:
            source = _mpi.library().ANY_SOURCE
            self._candidates = [place for place in range(group.size()) if place != group.rank()]
        else:
            source = _peer(group, "src", src, group_src)
            self._candidates = [source]
        steps = self._receive(to_write(tensor, "recv"), source, _header_tag(tag))
        super().__init__("recv", steps, [tensor], group._timeout, self._absent_senders)

    def _channel(self, place: int) -> tuple[int, ...]:
        return self._group._number, place, self._group.rank(), self._tag

    def _receive(self, target: Tensor, source: int, header_tag: int) -> Steps:
        header = numpy.empty(4, numpy.int64)
        yield [self._group._comm.Irecv(header, source, header_tag)]
        place, body_tag, count, code = header.tolist()
        self._sender = self._group._ranks[place]
        fits = (count, code) == (target.numel(), target.dtype.code)
        # One that does not fit is taken all the same, or its sender would wait.
        body = target if fits else blank(count, dtypes.ALL[code])
        yield from receive_each(self._group, {place: body}, body_tag)
        _departures.finished[self._channel(place)] += 1
        if not fits:
            raise RuntimeError(
                f"recv was given a tensor of {describe(target)}, "
                f"but rank {self._sender} sent {describe(body)}"
            )

    def _absent_senders(self) -> list[int]:
        senders = {self._group._ranks[place]: self._channel(place) for place in self._candidates}
        all_gone = all(_departures.has_abandoned(*sender) for sender in senders.items())
        return list(senders) if all_gone else []


def _peer(group: ProcessGroup, role: str, rank: int | None, place: int | None) -> int:
    peer = place_in(group, role, rank, place)
    if peer == group.rank():
        raise ValueError(f"{role} is the calling rank: a message must go to another")
    return peer


def _tag_count() -> int:
    """Headers have MPI's odd tags, and bodies the even ones."""
    mpi = _mpi.library()
    return int(mpi.COMM_WORLD.Get_attr(mpi.TAG_UB)) // 2


def _header_tag(tag: int) -> int:
    if not 0 <= operator.index(tag) < _tag_count():
        raise ValueError(f"tag must be from 0 to {_tag_count() - 1} with this MPI, but is {tag}")
    return 2 * operator.index(tag) + 1
