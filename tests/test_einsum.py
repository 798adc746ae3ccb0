"""Einstein sums beside NumPy's, and the equations that are refused."""

import numpy as np
import pytest

import ctensor as ct

SIZES = dict(zip("abcdeZ", (2, 3, 1, 4, 2, 3), strict=True))


def random_problem(rng):
    batch = tuple(rng.integers(1, 4, rng.integers(3)))
    terms, arrays = [], []
    for _ in range(rng.integers(1, 5)):
        letters = list(rng.choice(list(SIZES), rng.integers(4)))
        sizes = {letter: size if rng.random() < 0.9 else 1 for letter, size in SIZES.items()}
        shape = [sizes[letter] for letter in letters]
        if rng.random() < 0.3:
            place = rng.integers(len(letters) + 1)
            letters.insert(place, "...")
            shape[place:place] = batch[rng.integers(len(batch) + 1) :]
        terms.append("".join(letters))
        arrays.append(rng.normal(size=shape))
    equation = ",".join(terms)
    if rng.random() < 0.7:
        kept = [letter for letter in SIZES if letter in equation and rng.random() < 0.5]
        equation += "->" + "".join(rng.permutation([*kept, "..."]))
    return equation, arrays


def test_random_equations():
    rng = np.random.default_rng(0)
    for _ in range(600):
        equation, arrays = random_problem(rng)
        found = ct.einsum(equation, *map(ct.from_numpy, arrays)).numpy()
        expected = np.asarray(np.einsum(equation, *arrays))
        np.testing.assert_allclose(found, expected, atol=1e-10, strict=True, err_msg=equation)


def test_the_ways_to_call_it():
    a, b = ct.arange(6.0).view(2, 3), ct.arange(12.0).view(3, 4)
    assert ct.einsum(" i j, j k -> i k", [a, b]).equal(a @ b)
    assert ct.einsum(a, [0, 30], b, [30, 51]).equal(a @ b)
    assert ct.einsum(a, [..., 1], b, [1, 2], [2, ...]).equal((a @ b).T)
    assert ct.einsum("...j->j", a).equal(a.sum(0))


def test_one_operand_that_is_not_summed_gives_a_view():
    square = ct.zeros(2, 2)
    ct.einsum("ii->i", square).fill_(1)
    assert square.equal(ct.eye(2)) and ct.einsum("ij", square) is not square


def test_the_order_avoids_a_vast_intermediate():
    vector = ct.ones(1, dtype=ct.float64).expand(2**20)
    assert ct.einsum("i,j,i,j", vector, vector, vector, vector) == 2**40


@pytest.mark.parametrize(
    "equation, shapes, message",
    [
        ("ij,jk", [(2, 3)], "has 2 operands, but 1"),
        ("ij", [(2,)], "does not match the number of dimensions"),
        ("i", [(2, 2)], "does not match the number of dimensions"),
        ("i1", [(2, 2)], "invalid subscripts 'i1' for operand 0"),
        ("...i...", [(2,)], "at most one"),
        ("i->i->i", [(2,)], "for the output"),
        ("i->j", [(2,)], "subscript j is not among"),
        ("i->ii", [(2,)], "more than once"),
        ("ii", [(2, 1)], "is repeated for operand 0"),
        ("i,i", [(2,), (3,)], "size 3 for operand 1"),
        ("...,...", [(2,), (3,)], "does not broadcast"),
    ],
)
def test_a_bad_equation_is_explained(equation, shapes, message):
    with pytest.raises(RuntimeError, match=message):
        ct.einsum(equation, *map(ct.ones, shapes))


def test_bad_operands_are_explained():
    with pytest.raises(TypeError, match="takes Tensors, not ndarray"):
        ct.einsum("i", np.ones(2))
    with pytest.raises(ValueError, match="within the range"):
        ct.einsum(ct.ones(2), [52])
    with pytest.raises(TypeError, match="list of subscripts"):
        ct.einsum(ct.ones(2), ct.ones(2))
