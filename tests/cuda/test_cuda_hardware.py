"""What the stand-in cannot show: huge tensors, work that is still queued, and other libraries."""

import pytest

import ctensor as ct
from ctensor._backends import cuda

IS_REAL = "stand-in" not in ct.cuda.get_device_name()
needs_gpu = pytest.mark.skipif(not IS_REAL, reason="needs a real GPU")


@pytest.fixture(params=["forced", "needed"])
def shape_with_64_bit_indices(request, monkeypatch):
    if request.param == "forced":
        for module in "layout", "copy", "concatenate", "nonzero", "reduce", "softmax":
            planner = f"ctensor._backends.cuda.planners.{module}"
            monkeypatch.setattr(f"{planner}.index_bits", lambda dims: 64)
    elif ct.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("needs 40 GiB on the device")
    cuda.backend_for(0).plans.clear()
    yield (264, 256) if request.param == "forced" else (2**16 + 8, 2**16)
    cuda.backend_for(0).plans.clear()
    ct.cuda.empty_cache()


def test_the_last_element_is_reached_with_64_bit_indices(shape_with_64_bit_indices):
    rows, columns = shape_with_64_bit_indices
    x = ct.zeros(rows, columns, dtype=ct.uint8, device="cuda")
    x[-1, -2] = 30
    assert x.nonzero().tolist() == [[rows - 1, columns - 2]]
    assert x.argmax().item() == x.numel() - 2
    assert (x + 1).sum().item() == x.numel() + 30
    assert (x + x[-1]).sum(0)[-3:].tolist() == [0, 30 * (rows + 1), 0]
    assert x.sum(1)[-2:].tolist() == [0, 30]
    assert x.T.contiguous()[-2, -2:].tolist() == [0, 30]
    assert ct.cat([x[:1], x])[-1, -3:].tolist() == [0, 30, 0]
    assert x[[-1, 0], -2].tolist() == [30, 0]
    assert x.half().softmax(1)[-1, -3:].tolist() == [0, 1, 0]


def test_freed_blocks_are_reused_in_the_order_of_the_work():
    side = 2048 if IS_REAL else 16
    x, totals = ct.eye(side, device="cuda"), []
    for step in range(20):
        totals.append(((x * step) @ x).sum())
        ct.full_like(x, float("nan"))
    assert ct.stack(totals).tolist() == [side * step for step in range(20)]


@needs_gpu
@pytest.mark.parametrize(("name", "adopt"), [("torch", "as_tensor"), ("cupy", "asarray")])
def test_another_library_shares_memory_by_both_protocols(name, adopt):
    library = pytest.importorskip(name)
    if name == "torch" and not library.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    options = {"device": "cuda"} if name == "torch" else {}
    for share in library.from_dlpack, lambda x: getattr(library, adopt)(x, **options):
        ours = ct.ones(1 << 24, device="cuda")
        theirs = share(ours)
        theirs += 1
        for returned in ct.from_dlpack(theirs), ct.as_tensor(theirs):
            assert returned.data_ptr() == ours.data_ptr()
            returned *= 2
        assert theirs.min().item() == ours.max().item() == 8
