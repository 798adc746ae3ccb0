"""The profiler. Its clock is replaced by one that ticks at each reading, so nothing here is timed."""

import itertools
import json
import threading
from types import SimpleNamespace

import explained_programs as programs
import pytest

import ctensor as ct
from ctensor import explain
from ctensor._backends import cuda
from ctensor._mode import current_mode
from ctensor.autograd import _timeline
from ctensor.autograd.profiler import record_function
from ctensor.compat import torch


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(_timeline, "time", SimpleNamespace(perf_counter=ticks.__next__))
    return ticks


def profiled(program):
    with explain.profile() as profile:
        loss, leaves = program()
        loss.backward()
    return profile, leaves


def by_name(totals):
    return {total.name: total for total in totals}


@pytest.mark.parametrize(
    ("program", "calls"),
    [
        (programs.scalar_expression, {"mul": 2, "tanh": 1, "MulBackward0": 2, "AccumulateGrad": 3}),
        (programs.view_written_in_place, {"mul_": 1, "CopySlices": 1}),
        (programs.custom_function, {"Cube": 1, "CubeBackward": 1}),
        (programs.small_transformer, {"layer_norm": 5, "gelu": 2, "GeluBackward0": 2}),
    ],
)
def test_calls_are_counted_once_and_no_result_changes(program, calls):
    profile, leaves = profiled(program)
    totals = by_name(profile.totals())
    assert {name: totals[name].calls for name in calls} == calls
    assert sum(total.seconds for total in totals.values()) < profile.whole.seconds
    assert sum(total.allocated for total in totals.values()) <= profile.whole.allocated
    assert all(name in profile.table(limit=None) for name in calls) and current_mode() == 0
    loss, expected = program()
    loss.backward()
    assert all(ct.equal(leaves[name].grad, expected[name].grad) for name in leaves)


def test_a_node_or_a_function_holds_the_ops_that_it_runs():
    totals = by_name(profiled(programs.custom_function)[0].totals())
    assert "pow" not in totals and "mul" not in totals
    assert {part.name: part.calls for part in totals["Cube"].inside} == {"pow": 1, "mul": 1}
    node = totals["CubeBackward"]
    assert (node.kind, by_name(node.inside)["mul"].calls) == ("backward", 3)
    assert node.seconds == node.own_seconds + sum(part.seconds for part in node.inside)


def test_bytes_and_peaks():
    x, earlier = ct.ones(256), ct.ones(1024)
    with explain.profile() as profile:
        with record_function("chain"):
            kept = x.exp().sin().cos()
        del earlier
        kept.view(16, 16).add_(1).tanh()
    totals = by_name(profile.totals() + profile.ranges())
    figures = {name: (total.allocated, total.peak) for name, total in totals.items()}
    assert figures["sin"] == figures["tanh"] == (1024, 1024)
    assert figures["view"] == figures["add_"] == (0, 0)
    assert figures["chain"] == (3072, 2048)
    assert (profile.whole.allocated, profile.whole.peak) == (4096, 2048)


def test_the_table():
    small, large = ct.ones(2, requires_grad=True), ct.ones(512)
    with explain.profile() as profile, record_function("step"):
        large.exp(), large.exp()
        small.exp().backward(small.detach())
    assert profile.table("allocated", 3, by_shapes=True).splitlines() == [
        "Name                  Kind  Calls     Time  Share  Allocated     Peak",
        "exp [512]               op      2   2.00 s  25.0%    4.0 KiB  2.0 KiB",
        "ExpBackward0 [2]  backward      1   3.00 s  37.5%        8 B      8 B",
        "  mul [2] [2]           op      1   1.00 s               8 B      8 B",
        "exp [2]                 op      1   1.00 s  12.5%        8 B      8 B",
        "and 2 more",
        "step                 range      1  15.00 s           4.0 KiB  4.0 KiB",
        "Ops took 4.00 s and backward nodes 4.00 s, of 17.00 s in all. Tensors took 4.0 KiB, with a peak of 4.0 KiB.",
    ]
    assert repr(profile) == profile.table()
    with pytest.raises(ValueError, match="sort_by must be one of seconds"):
        profile.table("time")


def test_the_chrome_trace_nests_ops_in_nodes_and_ranges(tmp_path):
    name = 'a "step" </script>'
    profile, _ = profiled(record_function(name)(programs.scalar_expression))
    profile.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == len(list(profile.whole.descendants()))
    first = {event["name"]: event for event in reversed(events)}
    for outer, inner in ((name, "tanh"), ("TanhBackward0", "tanh_backward")):
        outer, inner = first[outer], first[inner]
        assert outer["ts"] < inner["ts"] < inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]
    assert first["tanh"]["args"] == {"shapes": [[]], "allocated": 8, "peak": 8}


def test_queued_work_is_charged_to_the_op_that_queued_it(monkeypatch, clock):
    queue = []

    class Launch(ct.autograd.Function):
        @staticmethod
        def forward(ctx, ticks):
            queue.extend(range(ticks))

    def synchronize():
        while queue:
            queue.pop(), next(clock)

    monkeypatch.setattr(cuda, "backends", {0: SimpleNamespace(synchronize=synchronize)})
    with explain.profile() as profile:
        queue.extend(range(1000))
        Launch.apply(50)
    assert [(total.name, total.seconds) for total in profile.totals()] == [("Launch", 51)]


def test_errors_other_threads_and_misuse():
    x, profile = ct.ones(2), explain.profile()
    with pytest.raises(RuntimeError, match="not running"):
        profile.stop()
    with pytest.raises(RuntimeError, match="shape"), profile:
        with pytest.raises(RuntimeError, match="already running"), explain.profile():
            pass
        with pytest.raises(RuntimeError, match="only after"):
            profile.table()
        thread = threading.Thread(target=x.exp)
        thread.start()
        thread.join()
        unfinished = record_function("unfinished").__enter__()
        x.view(5)
    unfinished.__exit__()
    assert [event.name for event in profile.whole.descendants()] == ["unfinished", "view"]
    assert current_mode() == 0 and profile.ranges()[0].seconds > 0


def test_it_runs_beside_a_recording():
    with explain.record():
        profile, _ = profiled(programs.small_transformer)
    plain, _ = profiled(programs.small_transformer)
    assert [e.name for e in profile.whole.descendants()] == [
        e.name for e in plain.whole.descendants()
    ]


def test_pytorchs_spelling(tmp_path):
    profiler, x, y = torch.profiler, ct.ones(2), ct.ones(3)
    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU],
        record_shapes=True,
        profile_memory=True,
        with_stack=False,
        on_trace_ready=lambda done: done.export_chrome_trace(str(tmp_path / "trace.json")),
    ) as prof:
        with profiler.record_function("all"):
            x.exp(), y.exp()
        prof.step()
    whole, exp = prof.key_averages()
    assert (whole.key, whole.count, exp.key, exp.count) == ("all", 1, "exp", 2)
    assert whole.self_cpu_time_total == whole.cpu_time_total - exp.cpu_time_total
    assert len(prof.key_averages(group_by_input_shape=True)) == 3
    table = prof.key_averages().table(sort_by="self_cuda_memory_usage", row_limit=1)
    assert [line.split()[0] for line in table.splitlines()] == ["Name", "exp"]
    assert (tmp_path / "trace.json").exists()
    with pytest.raises(ValueError, match="sort_by"):
        prof.key_averages().table(sort_by="flops")
    with pytest.raises(NotImplementedError, match="with_stack"):
        profiler.profile(with_stack=True)
    with torch.autograd.profiler.profile(enabled=False):
        assert current_mode() == 0
