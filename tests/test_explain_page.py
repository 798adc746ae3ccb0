"""`ctensor explain`, and the data in its page. tests/browser has what the page does with it."""

import subprocess
import sys
from pathlib import Path

import pytest
from explained_pages import HOSTILE, backward_of, data_of, write_page
from explained_programs import (
    PROGRAMS,
    custom_function,
    scalar_expression,
    view_written_in_place,
)

import ctensor as ct
from ctensor import nn
from ctensor.cli.explain import explain
from ctensor.explain.page import _walk
from ctensor.explain.page._values import shown
from ctensor.utils.checkpoint import checkpoint

EXAMPLE = Path(__file__).parent.parent / "examples/neuron.py"
LEAF = "import sys, torch\nx = torch.ones(2, requires_grad=True)\n"


@pytest.fixture
def explained(tmp_path):
    """The data of a function's page, with each step under its node's name or its leaf's."""

    def run(function):
        data = data_of(write_page(function, tmp_path / "page.html"))
        names = [node["variable"] if node["is_leaf"] else node["name"] for node in data["nodes"]]
        return data, dict(zip(names, data["steps"], strict=True))

    return run


def command(folder, *arguments):
    line = [sys.executable, "-m", "ctensor", "explain", *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=120)


def with_numbers(rule):
    texts = (term.get("value", term) for term in rule["terms"])
    return "".join(x.get("text") or " ".join(*x["rows"]) for x in texts)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_page_ends_with_the_gradients_of_backward(program, explained):
    data, steps = explained(backward_of(program))
    loss, leaves = program()
    loss.backward()
    for name, leaf in leaves.items():
        assert steps[name]["result"] == shown(leaf.grad)
    held = [state["held"] for state in (data["start"], *data["steps"])]
    assert held == sorted(held, reverse=True) and held[0] > 0 == held[-1]
    assert len(data["steps"]) == data["node_count"] and not data["is_cut"]


def test_formulas_have_the_numbers_put_in(explained):
    _, steps = explained(backward_of(scalar_expression))
    assert list(map(with_numbers, steps["MulBackward0"]["rules"])) == ["0.7269 * -3", "0.7269 * 2"]
    _, steps = explained(backward_of(custom_function))
    (rule,) = steps["CubeBackward"]["rules"]
    assert with_numbers(rule) == "1 1 1 * 2 * 3 * 1 2 3 ** 2"
    assert [x["role"] for x in rule["terms"] if "role" in x] == ["gradient", "saved", "saved"]
    _, steps = explained(backward_of(view_written_in_place))
    rule = steps["CopySlices"]["rules"][0]
    assert with_numbers(rule) == "1 2 1 * 10 20 30"
    assert rule["sends"][0]["answer"]["rows"] == [["10", "40", "30"]]
    assert rule["sends"][0]["gradient"]["rows"] == [["10", "40", "30"], ["1", "1", "1"]]


def test_a_formula_shows_the_branch_taken_and_no_overwritten_number(explained):
    class Doubled(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, grad):
            return grad.mul_(2)

    _, steps = explained(
        lambda: (Doubled.apply(ct.tensor(3.0, requires_grad=True)) ** 2).backward()
    )
    assert with_numbers(steps["PowBackward0"]["rules"][0]) == "1 * (2 * 6)"
    assert with_numbers(steps["DoubledBackward"]["rules"][0]) == "grad.mul_(2)"


def test_shared_memory_counts_once_and_goes_with_its_last_holder(explained):
    data, _ = explained(lambda: ct.ones(100, requires_grad=True).exp().sin().sum().backward())
    assert [step["held"] for step in data["steps"]] == [400, 400, 0, 0]


def test_autograd_grad_runs_only_what_leads_to_its_inputs(explained):
    def run():
        x, w = ct.tensor(2.0, requires_grad=True), ct.tensor(5.0, requires_grad=True)
        ct.autograd.grad(x * w.exp().log(), x, create_graph=True)

    data, steps = explained(run)
    assert list(steps) == ["MulBackward0", "x"] and not data["accumulates"]
    assert len(steps["MulBackward0"]["rules"]) == 1 and steps["x"]["result"]["text"] == "5"
    assert steps["x"]["held"] == data["start"]["held"] > 0


def test_a_pass_inside_a_node_is_part_of_its_step(explained):
    def run():
        x = ct.tensor(0.0, requires_grad=True)
        checkpoint(ct.exp, x, use_reentrant=True).backward()

    assert explained(run)[1]["x"]["result"]["text"] == "1"


def test_modules_that_take_turns_in_a_loop_are_laid_out(explained):
    def run():
        cell, layer, state = nn.GRUCell(2, 2), nn.Linear(2, 2), ct.zeros(1, 2)
        states = [state := layer(cell(ct.ones(1, 2), state)).tanh() for _ in range(20)]
        ct.stack(states).sum().backward()

    data, _ = explained(run)
    assert {group["module"] for group in data["groups"]} == {"cell", "layer"}


@pytest.mark.parametrize(("limit", "count"), [("MOST_STEPS", 30), ("MOST_EDGES", 31)])
def test_a_huge_pass_is_cut_short(limit, count, explained, monkeypatch):
    monkeypatch.setattr(_walk, limit, 30)
    leaves = [ct.ones((), requires_grad=True) for _ in range(100)]
    data, steps = explained(lambda: ct.stack(leaves).sum().backward())
    assert data["is_cut"] and data["node_count"] == 102 and len(data["steps"]) == count
    (rule,) = steps["StackBackward0"]["rules"]
    assert rule["send_count"] == 100 > len(rule["sends"]) >= count - 2


def test_a_large_value_is_summarised_without_hiding_nan_or_inf():
    value = ct.zeros(100, 100, dtype=ct.bfloat16)
    value[0, 0], value[0, 99], value[50, 50], value[99, 99] = -4, 2, float("nan"), float("inf")
    summary = shown(value)
    assert (summary["nans"], summary["infs"], summary["figures"][0]) == (1, 1, "-4 to 2")
    assert "".join(summary["picture"]).replace("j", "") == "an!!"
    assert shown(ct.tensor([float("nan"), -float("inf")]))["rows"] == [["NaN", "-inf"]]
    assert shown(ct.eye(50).to_sparse())["figures"][-1] == "all 1"
    assert "picture" in shown(ct.arange(50) > 3) and shown(ct.ones(0, 3))["text"] == "no elements"


def test_names_cannot_end_the_element_that_holds_them(tmp_path):
    page = write_page(backward_of(custom_function), tmp_path / "page.html", HOSTILE)
    assert data_of(page)["title"] == HOSTILE and "<img" not in page.read_text()
    assert str(Path(ct.__file__).parent) not in page.read_text()


@pytest.mark.parametrize(
    ("start", "encoding"), [("", "utf-8-sig"), ("# coding: latin-1\n", "latin-1")]
)
def test_source_is_read_as_python_reads_it(start, encoding, explained, tmp_path):
    text = (
        f"{start}import ctensor\n\f\né = ctensor.ones((), requires_grad=True)\n(é * 2).backward()\n"
    )
    script = tmp_path / "script.py"
    script.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    data, steps = explained(lambda: exec(compile(script.read_bytes(), str(script), "exec"), {}))
    ((name, lines),) = (source.values() for source in data["sources"])
    lines = {int(n): "".join(piece for _, piece in pieces) for n, pieces in lines.items()}
    assert name == "script.py" and list(lines.values()) == text.replace("\f", "").split("\n")[:-1]
    assert lines[data["nodes"][0]["line"][1]] == "(é * 2).backward()" and "é" in steps


@pytest.mark.parametrize(
    ("run", "output", "message"),
    [
        (lambda: None, "page.html", "ended without a backward pass"),
        (sys.exit, "page.html", "ended without a backward pass"),
        (lambda: sys.exit("its own words"), "page.html", "its own words"),
        (None, "missing/page.html", "a folder that exists"),
        (None, ".", "a folder that exists"),
        (None, "job.py", "the script itself"),
        (
            lambda: ct.ones((), requires_grad=True).backward(inputs=ct.ones(1, requires_grad=True)),
            "page.html",
            "reaches none of its inputs",
        ),
    ],
)
def test_no_page_comes_with_a_plain_message(run, output, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").touch()
    with pytest.raises(SystemExit, match=message):
        explain(run, "job.py", output)
    assert [path.name for path in tmp_path.iterdir()] == ["job.py"]


def test_the_example(tmp_path):
    done = command(tmp_path, EXAMPLE, "-o", "page.html")
    assert (done.returncode, done.stdout) == (0, "") and "Wrote page.html" in done.stderr
    assert data_of(tmp_path / "page.html")["steps"][-1]["result"]["text"] == "0.7262"


@pytest.mark.parametrize(
    "line", ["job.py -o own --help -o page.html", "-o page.html -m job -o own --help"]
)
def test_a_script_gets_its_arguments_and_is_stopped(line, tmp_path):
    (tmp_path / "job.py").write_text(
        LEAF + "import os\nos.chdir('..')\nprint(*sys.argv[1:])\n"
        "try:\n    x.sum().backward()\nexcept BaseException:\n    x.mean().backward()\nprint('on')"
    )
    done = command(tmp_path, *line.split())
    assert (done.returncode, done.stdout) == (0, "-o own --help\n")
    assert data_of(tmp_path / "page.html")["nodes"][0]["name"] == "SumBackward0"


@pytest.mark.parametrize(
    ("ending", "error"),
    [("1 / 0", "ZeroDivisionError"), ("x.exp().add_(1).sum().backward()", "inplace operation")],
)
def test_a_failure_shows_its_traceback_and_leaves_the_old_page(ending, error, tmp_path):
    (tmp_path / "job.py").write_text(LEAF + ending)
    (tmp_path / "page.html").write_text("old")
    done = command(tmp_path, "job.py", "-o", "page.html")
    assert done.returncode == 1 and error in done.stderr
    assert done.stderr.splitlines()[1].endswith('job.py", line 3, in <module>')
    assert (tmp_path / "page.html").read_text() == "old"
