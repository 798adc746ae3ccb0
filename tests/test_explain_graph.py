"""`explain.graph`: its description, its names, its folds and its four forms."""

import html
import itertools
import re
import sys
import weakref
from xml.etree import ElementTree

import pygraphviz
import pytest
from explained_programs import (
    PROGRAMS,
    Transformer,
    custom_function,
    next_token_loss,
    scalar_expression,
    small_transformer,
    view_written_in_place,
)

import ctensor as ct
from ctensor import explain, nn
from ctensor.explain._description import describe
from ctensor.explain._placement import place


def svg_texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def titles(graph):
    return set(re.findall(r"#\d+ (\S+)", graph.text()))


def leaf_names(graph):
    return set(re.findall(r"AccumulateGrad  (.*): float", graph.text()))


def test_a_scalar_expression_as_text():
    x, w = ct.tensor(2.0, requires_grad=True), ct.tensor(3.0, requires_grad=True)
    y = x * w
    assert str(explain.graph(y.exp() + y)) == (
        "#0 AddBackward0  float64[]\n"
        "├─ input: #1 ExpBackward0  float64[]; saved result = float64[]\n"
        "│  └─ input: #2 MulBackward0  y: float64[]; saved other = w; saved input = x\n"
        "│     ├─ input: #3 AccumulateGrad  x: float64[]\n"
        "│     └─ other: #4 AccumulateGrad  w: float64[]\n"
        "└─ other: #2 MulBackward0 (see above)"
    )


def test_a_view_written_in_place_and_a_custom_function():
    text = explain.graph(*view_written_in_place()).text()
    assert "CopySlices  float64[2, 3]; saved other = scale" in text
    assert "base: #2 CopySlices (see above)" in text
    text = explain.graph(*custom_function()).text()
    assert "CubeBackward  float64[3]; saved saved_tensors[0] = x" in text
    assert "x: #2 AccumulateGrad" in text


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_form_has_the_nodes_and_edges_that_the_engine_runs(program):
    loss, leaves = program()
    graph, steps = explain.graph(loss, leaves).unfold(), list(explain.steps(loss))
    numbers = {step.node: step.number for step in steps}
    edges = sorted(
        (f"n{step.number}", f"n{numbers[target]}")
        for step in steps
        for target, _ in step.node.next_functions
        if target is not None
    )
    assert sorted(map(tuple, pygraphviz.AGraph(string=graph.dot()).edges())) == edges
    assert sorted(re.findall(r"(n\d+) -->.* (n\d+)", graph.mermaid())) == edges
    assert graph.text().count("─ ") == len(edges)
    assert leaf_names(graph) == set(leaves)
    drawn = [text.split()[0] for text in svg_texts(graph.svg()) if text.startswith("#")]
    assert sorted(drawn) == sorted(f"#{number}" for number in numbers.values())


def unrolled_loop():
    x = state = ct.ones(2, requires_grad=True)
    for _ in range(60):
        state = state * x
    return state, {"x": x}


@pytest.mark.parametrize("direction", ["TB", "LR"])
@pytest.mark.parametrize("program", [small_transformer, unrolled_loop])
def test_boxes_are_apart_and_edges_join_them(program, direction):
    def gap(box, x, y):
        return max(box.x - x, x - box.x - box.width, box.y - y, y - box.y - box.height)

    description = describe(*program())
    width, height, boxes, splines, clusters = place(description, direction=direction)
    for a, b in itertools.combinations(boxes.values(), 2):
        assert max(gap(a, b.x, b.y), gap(b, a.x, a.y), gap(a, b.x + b.width, b.y)) > 0
    assert len(splines) == sum(len(vertex.edges) for vertex in description.vertices.values())
    for spline in splines:
        assert abs(gap(boxes[spline.source], *spline.points[0])) < 3
        assert abs(gap(boxes[spline.edge.target], *spline.tip)) < 3
        assert all(0 <= x <= width and 0 <= y <= height for x, y in spline.points[::3])
    for number, vertex in description.vertices.items():
        assert not vertex.module or gap(clusters[vertex.module], *boxes[number][:2]) < 0


def test_leaves_are_named_from_the_callers_modules_and_variables():
    model = nn.Sequential(nn.Linear(2, 2))
    layer, weight = model[0], model[0].weight
    inputs = {"first": ct.ones(2, requires_grad=True)}
    loss = layer(inputs["first"]).sum() + weight.sum()
    assert leaf_names(explain.graph(loss)) == {"0.weight", "0.bias", "inputs['first']"}
    assert leaf_names(explain.graph(loss, layer)) == {"weight", "bias", "inputs['first']"}
    assert "W" in leaf_names(explain.graph(loss, {"W": weight}))
    head = nn.Linear(1, 1, bias=False)
    assert {"model.0.bias", "head.weight"} < leaf_names(explain.graph(head(loss[None])))


def test_a_transformer_folds_by_its_parameters():
    graph = explain.graph(*small_transformer())
    assert {"blocks.0", "blocks.1", "head", "tokens"} < titles(graph)
    assert "AttentionBackward0" not in titles(graph)
    opened = graph.unfold("blocks.0")
    assert {"AttentionBackward0", "blocks.0.qkv", "blocks.0.mlp", "blocks.1"} < titles(opened)
    assert leaf_names(graph.unfold("blocks.1.mlp.0")) == {
        "blocks.1.mlp.0.weight",
        "blocks.1.mlp.0.bias",
    }
    assert opened.fold("blocks.0").text() == graph.text()
    assert "blocks" in titles(opened.fold())
    with pytest.raises(ValueError, match=r"no module 'blocks\.2'"):
        graph.unfold("blocks.2")


def test_tied_weights_do_not_swallow_what_lies_between_them():
    model = Transformer()
    model.head.weight = model.tokens.weight
    graph = explain.graph(next_token_loss(model))
    assert {"tokens", "blocks.0", "blocks.1"} < titles(graph)
    assert "blocks.0" in " ".join(svg_texts(graph.svg()))


def test_a_recording_gives_lines_and_exact_modules():
    model = Transformer()
    with explain.record():
        loss = next_token_loss(model)
    graph = explain.graph(loss)
    assert "#4 blocks.1  31 nodes" in graph.text()
    assert re.search(r"NllLossBackward0 .* explained_programs\.py:\d+", graph.text())


def test_a_long_chain_is_cut_and_needs_no_recursion():
    y = ct.ones(2, requires_grad=True)
    for _ in range(3000):
        y = y + 1
    graph = explain.graph(y)
    assert graph.text().endswith("see unfold()  2801 nodes")
    lines = graph.unfold().text().splitlines()
    assert "#3000 AccumulateGrad" in lines[-1] and max(map(len, lines)) < 100


def test_several_roots_and_outputs():
    x = ct.ones(4, requires_grad=True)
    left, right = x.split(2)
    text = explain.graph([left.sum(), right.sum(), x]).text()
    assert "input → 0: #1 SplitBackward0  left: float32[2]; right: float32[2]" in text
    assert text.endswith("input → 1: #1 SplitBackward0 (see above)")


def test_freed_and_packed_tensors_are_marked_and_nothing_is_kept_alive():
    def build():
        x = ct.ones(2, requires_grad=True)
        with ct.autograd.graph.saved_tensors_hooks(ct.clone, ct.clone):
            loss = x.sin().sum()
        before = explain.graph(loss)
        loss.backward()
        return before, explain.graph(loss), weakref.ref(x)

    before, after, alive = build()
    assert "saved input (packed)" in before.text() and "saved input (freed)" in after.text()
    assert alive() is None


def test_names_stay_text():
    name = '<b>"x"</b> &amp; \\N `a` *b* _c_ $$d$$ #35;\n\0'
    shown = name.replace("\n", "\\n").replace("\0", "\\x00") + ": float32[]"
    x = ct.ones((), requires_grad=True)
    graph = explain.graph(x + 1, {name: x})
    assert graph.text().endswith(shown) and len(graph.text().splitlines()) == 2
    assert shown in svg_texts(graph.svg())
    by_graphviz = pygraphviz.AGraph(string=graph.dot()).draw(format="svg", prog="dot")
    assert shown in svg_texts(by_graphviz)
    label = re.search(r'AccumulateGrad<br/>(.*)"\]', graph.mermaid())[1]
    assert not set('<>"&`*_$\\') & set(label)
    assert html.unescape(label.replace("#", "&#")) == shown


def test_saving(tmp_path):
    graph = explain.graph(*scalar_expression())
    forms = {"svg": graph.svg, "dot": graph.dot, "mmd": graph.mermaid, "txt": graph.text}
    for suffix, form in forms.items():
        graph.save(tmp_path / f"graph.{suffix}")
        assert (tmp_path / f"graph.{suffix}").read_text(encoding="utf-8") == form()
    with pytest.raises(ValueError, match=r"one of \.svg"):
        graph.save(tmp_path / "graph.png")


def test_without_pygraphviz_a_notebook_gets_text(monkeypatch, tmp_path):
    graph = explain.graph(*scalar_expression())
    assert graph._repr_svg_() == graph.svg()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert graph._repr_svg_() is None and repr(graph) == graph.text()
    with pytest.raises(ImportError, match=r"pip install pygraphviz"):
        graph.save(tmp_path / "graph.svg")
    assert not list(tmp_path.iterdir())


def test_bad_arguments():
    with pytest.raises(RuntimeError, match="no backward graph"):
        explain.graph(ct.ones(2))
    with pytest.raises(TypeError, match="not from a float"):
        explain.graph(1.0)
    with pytest.raises(ValueError, match="at least one"):
        explain.graph([])
    with pytest.raises(TypeError, match="Module or a dict"):
        explain.graph(ct.ones(2, requires_grad=True), ["x"])
