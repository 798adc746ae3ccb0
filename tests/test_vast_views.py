"""Expanded tensors of more than 2^31 elements. Those in real memory are in large/."""

import ctensor as ct


def test_places_beyond_32_bits_are_indexed():
    vast = ct.arange(3.0).view(3, 1).expand(3, 2**33)
    far = ct.tensor([2**33 - 1, 2**32, -(2**33)])
    assert vast.numel() == 3 * 2**33 and vast[2, 2**32 + 1].item() == 2
    assert vast[:, 2**31 :: 2**32].tolist() == [[0, 0], [1, 1], [2, 2]]
    assert vast[[2, 1, 0], far].tolist() == [2, 1, 0]
    assert vast.T.index_select(0, far[:2]).tolist() == [[0, 1, 2]] * 2
    assert vast.gather(1, far[:1].expand(3, 1)).tolist() == [[0], [1], [2]]


def test_reductions_count_beyond_31_bits():
    rows = ct.zeros(2**15 + 1, 1)
    rows[-1] = 1
    vast = rows.expand(-1, 2**16)
    assert vast.mean().item() == ct.tensor(1 / len(rows), dtype=ct.float32).item()
    assert ct.ones(2**16, dtype=ct.bool).expand_as(vast).sum().item() == vast.numel()
