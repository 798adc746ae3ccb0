"""`ctensor bench`: what it reports and refuses. Nothing here depends on how long anything takes."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from ctensor.cli import main
from ctensor.cli.bench import chart, text
from ctensor.cli.bench.agreement import Outcome, Sample, difference
from ctensor.cli.bench.command import judge, select
from ctensor.cli.bench.measure import Report, Row, measure
from ctensor.cli.bench.worker import Failure, Worker

SVG = "{http://www.w3.org/2000/svg}"
FAULTY = """
import os, signal
from ctensor.cli.bench.workloads.declare import expression, normal

def plant(name, on_numpy):
    expression(f"faulty/{name}", lambda a: a + 1, normal(4), numpy=on_numpy)

plant("raises", lambda _, a: 1 / 0)
plant("crashes", lambda _, a: os.kill(os.getpid(), signal.SIGKILL))
plant("hangs", lambda _, a: signal.pause())
plant("differs", lambda _, a: a + 2)
plant("prints", lambda _, a: print("chatter") or a + 1)
"""


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    definitions = tmp_path_factory.mktemp("bench") / "faulty.py"
    definitions.write_text(FAULTY)
    with (
        Worker("ctensor", threads=1, definitions=str(definitions)) as ours,
        Worker("numpy", threads=1, definitions=str(definitions)) as theirs,
    ):
        yield ours, theirs


@pytest.fixture
def report():
    rows = [
        Row("ops/wins", {"ctensor": [1.0, 2.0, 1.0], "torch": [8.0, 16.0, 90.0]}),
        Row("ops/loses", {"ctensor": [2.0], "torch": [1.0]}),
        Row("ops/wrong", {"ctensor": [1.0], "torch": [1e3]}, differences={"torch": "not the same"}),
        Row("ops/broken", {"torch": [1.0]}, failures={"ctensor": "crashed"}),
    ]
    return Report("Chip <&> 9", {"ctensor": "1", "torch": "2"}, rows)


def outcome(result, *gradients):
    return Outcome(Sample.of(np.array(result)), [Sample.of(np.array(x)) for x in gradients])


def test_a_run_prints_a_table_and_writes_its_files_even_when_a_bound_is_missed(tmp_path, capsys):
    files = ["--json", str(tmp_path / "a.json"), "--chart", str(tmp_path / "a.svg")]
    options = ["--against", "numpy", "--rounds", "2", "--threads", "1", "--each", "1000000000"]
    with pytest.raises(SystemExit, match=r"^ctensor bench: ops/add has a speed-up .* 1e\+09$"):
        main(["bench", "add", "ops/recorded_mul", *options, *files])
    written = json.loads((tmp_path / "a.json").read_text())
    assert written["hardware"] in capsys.readouterr().out
    add, recorded = written["groups"]["ops"]["workloads"].values()
    assert [len(times) for times in add["rounds"].values()] == [2, 2]
    assert list(recorded["seconds"]) == ["ctensor"]
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag == f"{SVG}svg"


@pytest.mark.parametrize(
    ("name", "reason"), [("raises", "ZeroDivisionError: division"), ("crashes", "crashed (Killed")]
)
def test_a_failure_is_a_row_and_the_next_workload_runs(workers, name, reason):
    row = measure(f"faulty/{name}", workers, 1)
    assert row.failures["numpy"].startswith(reason)
    assert list(row.seconds) == ["ctensor"]
    assert measure("faulty/prints", workers, 1).speedup("numpy") > 0


def test_results_that_differ_earn_no_speedup(workers):
    row = measure("faulty/differs", workers, 1)
    assert row.differences["numpy"].startswith("the result differs")
    assert row.speedup("numpy") is None


def test_a_library_that_hangs_is_ended(workers, monkeypatch):
    _, worker = workers
    worker.start()
    process = worker.process
    monkeypatch.setattr(worker, "timeout", 0.1)
    with pytest.raises(Failure, match=r"no answer in 0\.1 s"):
        worker.prepare("faulty/hangs")
    assert process.poll() is not None


@pytest.mark.parametrize(
    ("ours", "complaint"),
    [
        (outcome([1.0, 2.0 + 1e-6], [3.0]), "the result differs"),
        (outcome([1.0, np.nan], [3.0]), "the result differs"),
        (outcome([[1.0, 2.0]], [3.0]), "the result is float64[2], and ctensor's is float64[1, 2]"),
        (outcome([1, 2], [3.0]), "the result is float64[2], and ctensor's is int64[2]"),
        (outcome([1.0, 2.0], [3.3]), "gradient 0 differs"),
        (outcome([1.0, 2.0]), "1 gradients against"),
    ],
)
def test_differences_are_named(ours, complaint):
    theirs = outcome([1.0, 2.0], [3.0])
    assert difference(theirs, outcome([1.0, 2.0 + 1e-12], [3.001])) is None
    assert difference(theirs, ours).startswith(complaint)


def test_the_table_has_every_row_and_the_mean_of_the_sound_ones(report):
    lines = [" ".join(line.split()) for line in text.table(report, "ops")]
    assert lines[1:] == [
        "wins 1,000,000 16,000,000 8.00x",
        "loses 2,000,000 1,000,000 0.50x",
        "wrong 1,000,000 1,000,000,000 differs",
        "broken failed 1,000,000 -",
        "geometric mean 2.00x",
        "wrong on PyTorch: not the same",
        "broken on ctensor: crashed",
    ]


def test_bounds_and_faults_decide_the_exit_status(report):
    faults = ["ops/wrong differs from PyTorch", "ops/broken failed on ctensor"]
    assert list(judge(report, "torch", 1.9, 0.5)) == faults
    assert list(judge(report, "torch", 2.1, 0.6))[2:] == [
        "ops has a mean speed-up of 2.00 over PyTorch, under 2.1",
        "ops/loses has a speed-up of 0.50 over PyTorch, under 0.6",
    ]
    assert "ops has no speed-up over JAX to hold to the bounds" in judge(report, "jax", 1, 0)


def test_the_chart_is_logarithmic_and_shows_losses_and_faults(report):
    root = ElementTree.fromstring(chart.as_svg(report))
    styles = {label.text: label.get("class") for label in root.iter(f"{SVG}text")}
    assert "Chip <&> 9" in styles
    assert all("loss" in styles[words] for words in ("0.50x", "differs", "failed"))
    assert "loss" not in styles["8.00x"]
    marks = [path.get("d") for path in root.iter(f"{SVG}path") if path.get("class") == "torch"]
    _, eight, half, two = (float(mark[1:].split()[0]) for mark in marks)
    assert eight - two == pytest.approx(two - half, abs=0.2)


def test_names_choose_groups_and_workloads():
    assert select(["mlp", "ops/add"]) == ["ops/add", "small/mlp", "large/mlp"]
    assert select(["large"]) == [name for name in select([]) if name.startswith("large/")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["opz"], "'opz' is neither a group"),
        (["--mean", "nan"], "expected a ratio"),
        (["--rounds", "0"], "expected a whole number"),
        (["--json", "missing/a.json"], "cannot write the file"),
        (["--chart", "."], "cannot write the file"),
    ],
)
def test_bad_options_are_refused_before_any_timing(arguments, message, capsys):
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["bench", *arguments])
    assert message in capsys.readouterr().err


def test_the_stand_in_driver_is_not_timed_as_a_gpu(monkeypatch, capsys):
    monkeypatch.setattr("ctensor.cli._arguments._usable_device", str)
    monkeypatch.setattr("ctensor.cuda.get_device_name", lambda _: "CUDA stand-in 0")
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["bench", "--device", "cuda"])
    assert "CUDA stand-in 0 is not a GPU" in capsys.readouterr().err
