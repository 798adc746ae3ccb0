"""Every name, signature and flag in stored/interface.txt still works. Additions need no entry."""

import pin_interface as pins
import pytest


def test_nothing_that_was_public_has_changed():
    lines = pins.PINNED.read_text().splitlines()
    assert len(lines) > 3000
    assert pins.broken(lines) == []


def test_what_is_gone_is_noticed():
    gone = [
        "ctensor.no_such_op",
        "ctensor.no_such_module.name",
        "ctensor.Tensor.no_such_method(self)",
        "ctensor.nn.Linear(in_features, out_features, bias=False)",
        "ctensor.pi()",
        "$ ctensor demo --seed nargs=None default=1",
        "$ ctensor bench --against no_such_library",
    ]
    assert pins.broken([*gone, "ctensor.nn.Linear(in_features, out_features, bias=True)"]) == gone


@pytest.mark.parametrize(
    "old, new, is_compatible",
    [
        ("a, b=1", "a, b=1, c=2, *, d=3, **rest", True),
        ("a, b", "a, b=1", True),
        ("a, *, b=1, c=2", "a, c=2, b=1", True),
        ("a, /, b", "renamed, b", True),
        ("a, *rest, **more", "a, *others, b=1, **options", True),
        ("a, b", "a, renamed", False),
        ("a, b", "b, a", False),
        ("a, b=1", "a", False),
        ("a, b=1", "a, b=2", False),
        ("a, b=1", "a, b", False),
        ("a, b=1", "a, c=0, b=1", False),
        ("a, b=1", "a, *, b=1", False),
        ("a", "a, /", False),
        ("a", "a, b", False),
        ("a", "a, *, b", False),
        ("a, *, b=1", "a, **rest", False),
        ("a, *rest", "a, b=1, *rest", False),
        ("a, **rest", "a", False),
    ],
)
def test_which_changes_of_a_signature_count_as_breaks(old, new, is_compatible):
    assert pins.written(list(pins.parsed(new))) == new
    assert pins.takes_old_calls(list(pins.parsed(new)), list(pins.parsed(old))) is is_compatible
