"""Real tensors of more than 2^31 elements. `make test-large` runs these, in about 7 GiB."""

import pytest

import ctensor as ct

ROWS, COLUMNS = 2**15 + 1, 2**16
COUNT = ROWS * COLUMNS
NEAR, FAR, LAST = 7, 2**31 + 5, COUNT - 1
MARKS = {NEAR: 1, FAR: 9, LAST: 4}


def marked(dtype=ct.uint8):
    line = ct.zeros(COUNT, dtype=dtype)
    for place, value in MARKS.items():
        line[place] = value
    return line


def marks_in(tensor):
    """Every element that is not zero, by its place in row-major order."""
    line = tensor.view(-1)
    return {place: line[place].item() for (place,) in line.nonzero().tolist()}


def test_nonzero_and_masks():
    line = marked()
    assert marks_in(line) == MARKS
    assert line.view(ROWS, COLUMNS).nonzero().tolist() == [[*divmod(i, COLUMNS)] for i in MARKS]
    mask = line > 1
    assert line[mask].tolist() == line.masked_select(mask).tolist() == [9, 4]
    line[mask] = ct.tensor([2, 3], dtype=ct.uint8)
    assert line[FAR].item() == 2 and line.masked_fill_(mask, 5)[LAST].item() == 5


def test_reading_by_index():
    line, places = marked(), ct.tensor([FAR, LAST, NEAR])
    grid = line.view(ROWS, COLUMNS)
    rows, columns = places // COLUMNS, places % COLUMNS
    for found in (
        line[places], line[places - COUNT], line.take(places), line.gather(0, places),
        line.index_select(0, places), grid[rows, columns], grid.T[columns, rows],
        grid[rows.int(), columns.int()], grid[rows.int()][[0, 1, 2], columns],
        grid.index_select(1, columns)[rows, [0, 1, 2]],
    ):  # fmt: skip
        assert found.tolist() == [9, 4, 1]
    assert line[FAR - 1 : FAR + 1].tolist() == [0, 9]
    assert line[5 :: 2**31].clone().tolist() == [0, 9]
    assert line.numpy()[FAR] == 9


def test_writing_by_index():
    line, one = ct.zeros(COUNT, dtype=ct.uint8), ct.ones(1, dtype=ct.uint8)
    places = (FAR + ct.arange(6)).split(1)
    line[places[0]] = one
    line.index_put_([places[1]], one, accumulate=True)
    line.scatter_(0, places[2], one)
    line.scatter_add_(0, places[3], one)
    line.index_add_(0, places[4], one)
    line.index_fill_(0, places[5], 1)
    assert marks_in(line) == dict.fromkeys(range(FAR, FAR + 6), 1)


def test_copies():
    line = marked()
    assert marks_in(line.clone()) == MARKS
    assert marks_in(line.half()) == MARKS
    assert marks_in(line.flip(0)) == {LAST - i: value for i, value in MARKS.items()}
    turned = {i % COLUMNS * ROWS + i // COLUMNS: value for i, value in MARKS.items()}
    assert marks_in(line.view(ROWS, COLUMNS).T.contiguous()) == turned


def test_cat():
    line = marked()
    shifted = {0: 1} | {i + 1: value for i, value in MARKS.items()}
    assert marks_in(ct.cat([line[NEAR : NEAR + 1], line])) == shifted
    assert marks_in(ct.cat(line.view(ROWS, COLUMNS).split(40_000, 1), 1)) == MARKS


def test_elementwise_ops():
    line = marked()
    doubled = {i: 2 * value for i, value in MARKS.items()}
    assert marks_in(line + line) == doubled
    assert marks_in(line.view(ROWS, COLUMNS) * line.new_full((ROWS, 1), 2)) == doubled
    assert marks_in(ct.where(line > 1, line, 0)) == {FAR: 9, LAST: 4}
    del line
    assert marks_in(marked(ct.float16).mul_(2)) == doubled


@pytest.mark.parametrize("dtype", [ct.uint8, ct.float16])
def test_reductions(dtype):
    line = marked(dtype)
    grid = line.view(ROWS, COLUMNS)
    assert (line.sum().item(), line.max().item(), line.argmax().item()) == (14, 9, FAR)
    assert marks_in(grid.sum(0)) == {i % COLUMNS: value for i, value in MARKS.items()}
    assert marks_in(grid.sum(1)) == {0: 1, ROWS - 1: 13}
    assert marks_in(grid.argmax(0)) == {FAR % COLUMNS: ROWS - 1, COLUMNS - 1: ROWS - 1}
    line.fill_(1)[FAR] = 0
    assert line.min(0).indices.item() == FAR


def test_counting():
    truths = ct.ones(COUNT, dtype=ct.bool)
    truths[FAR] = False
    assert truths.sum().item() == truths.count_nonzero().item() == COUNT - 1
    assert not truths.all() and truths.logical_not_().any()


def test_cumsum():
    sums = marked().cumsum(0, dtype=ct.uint8)
    assert sums[[NEAR - 1, NEAR, FAR - 1, FAR, LAST - 1, LAST]].tolist() == [0, 1, 1, 10, 10, 14]
    del sums
    down = marked().view(ROWS, COLUMNS).cumsum(0, dtype=ct.uint8)
    assert marks_in(down[-1]) == {i % COLUMNS: value for i, value in MARKS.items()}
