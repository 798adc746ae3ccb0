"""`explain.layout` draws tensors over their storage."""

import itertools
import random
from collections import Counter
from xml.etree import ElementTree

import pytest
from explained_programs import PROGRAMS

import ctensor as ct
from ctensor import explain
from ctensor.explain._footprint import indices_by_place, used_places


def lines_of(layout, name):
    return [line.split()[1:] for line in layout.text().splitlines() if line.startswith(f"{name} ")]


def test_views_of_one_storage():
    base = ct.tensor([[0, 1, 2], [3, 4, 5]])
    column = base[:, 1]
    column.mul_(10)
    assert str(explain.layout(base, column, wide=column.expand(4, 2))) == (
        "a storage of 6 int64 on cpu, 48 bytes\n"
        "        sizes   strides  offset  version\n"
        "base    [2, 3]  [3, 1]   0       1        contiguous\n"
        "column  [2]     [3]      1       1        strided, a view of base\n"
        "wide    [4, 2]  [0, 3]   1       1        8 elements in 2 places, a view of base\n"
        "\n"
        "place   0   1   2   3   4   5\n"
        "value   0   10  2   3   40  5\n"
        "base    0,0 0,1 0,2 1,0 1,1 1,2\n"
        "column  ·   0   ·   ·   1   ·\n"
        "wide    ·   *,0 ·   ·   *,1 ·"
    )


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_storage_has_a_chart_in_both_forms(program):
    loss, leaves = program()
    layout = explain.layout(loss, **leaves)
    assert layout.text().count("a storage of") == len(leaves) + 1
    texts = [text.text for text in ElementTree.fromstring(layout._repr_svg_()).findall("{*}text")]
    assert {"loss", *leaves} < set(texts)


def test_footprints_agree_with_listing_every_element():
    generator, storage = random.Random(0), ct.zeros(64)
    for _ in range(200):
        rank, offset = generator.randrange(4), generator.randrange(4)
        sizes = [generator.randrange(5) for _ in range(rank)]
        strides = [generator.randrange(1, 7) for _ in range(rank)]
        tensor = storage.as_strided(sizes, strides, offset)
        uses = Counter(
            offset + sum(i * stride for i, stride in zip(index, strides, strict=True))
            for index in itertools.product(*map(range, sizes))
        )
        assert used_places(tensor, 4) == sum(1 << place for place in uses)
        marks = {place: x.endswith("+") for place, x in indices_by_place(tensor, 4).items()}
        assert marks == {place: count > 1 for place, count in uses.items()}


def test_a_huge_tensor_is_summarised():
    big = ct.empty(4096, 4096, dtype=ct.uint8)
    layout = explain.layout(top=big[:1024], edge=big[2048:, 0], wide=big[0].expand(10**12, 4096))
    assert lines_of(layout, "top")[1] == ["█" * 16 + "·" * 48]
    assert lines_of(layout, "edge")[1] == ["·" * 32 + "▒" * 32]
    assert "4,096,000,000,000,000 elements in 4,096 places" in layout.text()
    assert len(layout.svg()) < 50_000


def test_empty_overlapping_and_reinterpreted_tensors():
    x = ct.arange(4.0)
    layout = explain.layout(windows=x.unfold(0, 2, 1), none=x[:0], one=x[2], nothing=ct.empty(0))
    assert lines_of(layout, "windows")[1] == ["0,0", "0,1+", "1,1+", "2,1"]
    assert lines_of(layout, "none")[1] == ["·"] * 4
    assert lines_of(layout, "one")[1] == ["·", "·", "()", "·"]
    assert lines_of(layout, "nothing") == [["[0]", "[1]", "0", "0", "empty"]]
    assert "nothing" in layout.svg()
    layout = explain.layout(halves=x.view(ct.int16)[1:3], last=x[3:])
    assert lines_of(layout, "last")[1] == ["·"] * 6 + ["0", "0"]


def test_versions_are_each_tensors_own():
    x = ct.zeros(2).add_(1)
    with ct.inference_mode():
        inferred = ct.zeros(2)
    layout = explain.layout(x, inferred, data=x.data)
    assert [lines_of(layout, name)[0][3] for name in ("x", "data", "inferred")] == [
        "1",
        "0",
        "none",
    ]
    assert layout.text().count("a storage of") == 2


def test_names_stay_text():
    svg = explain.layout(**{"<a>&\n": ct.ones(1)}).svg()
    assert "<a>&\\n" in [text.text for text in ElementTree.fromstring(svg).findall("{*}text")]


def test_bad_arguments():
    with pytest.raises(TypeError, match="not a list"):
        explain.layout([ct.ones(1)])
    with pytest.raises(TypeError, match="at least one"):
        explain.layout()
    with pytest.raises(RuntimeError, match="sparse tensor has no one storage"):
        explain.layout(ct.eye(2).to_sparse())
