"""Every op of the sample table, and its gradient, captured on some values and replayed on others."""

import warnings

import numpy as np
import pytest
from compiled_steps import assert_identical
from op_samples import ENTRIES
from op_samples.arguments import Drawn, Named, find, replace
from op_samples.table import outputs_of

import ctensor as ct
import ctensor.nn
import ctensor.special

# Their results have shapes that depend on values, or are Python values, in some of the samples.
RUN_EAGERLY = {
    "__getitem__", "__setitem__", "_index", "allclose", "argwhere", "as_strided", "bincount",
    "equal", "histogram", "index_put", "lstsq", "masked_scatter", "masked_select", "nonzero",
    "repeat_interleave", "tensor_split", "unique", "unique_consecutive", "where",
}  # fmt: skip


def with_gradients(sample):
    """A function of all the sample's tensors."""
    function = sample.entry.function(ct)

    def step(*tensors):
        remaining = iter(tensors)
        args, kwargs = replace(Drawn, lambda drawn: next(remaining), sample.drawn)
        args, kwargs = replace(Named, lambda constant: getattr(ct, constant.name), (args, kwargs))
        outputs = outputs_of(function(*args, **kwargs))
        tracked = [y for y in outputs if getattr(y, "requires_grad", False)]
        if tracked:
            sum((y * y.detach().cos()).sum() for y in tracked).backward()
        return [y.detach() if isinstance(y, ct.Tensor) else y for y in outputs]

    return step


def tensors_of(sample, scale):
    tensors = []
    for drawn in find(Drawn, sample.drawn):
        tensor = drawn.tensor(ct, sample.layout)
        if drawn.differentiable:
            scaled = Drawn(np.array(drawn.values * scale), drawn.dtype, True, drawn.may_expand)
            tensor = scaled.tensor(ct, sample.layout).requires_grad_()
        tensors.append(tensor)
    return tensors


def is_replayed(sample):
    step = with_gradients(sample)
    compiled = ct.jit.compile(step)
    with warnings.catch_warnings(action="ignore"):
        for scale in (0.5, 0.75, 1):
            ours, eagers = tensors_of(sample, scale), tensors_of(sample, scale)
            found = compiled(*ours)
        assert_identical(found, step(*eagers))
    assert_identical([x.grad for x in ours], [x.grad for x in eagers])
    return compiled.replays == 1


@pytest.mark.parametrize("entry", ENTRIES, ids=str)
def test_a_replay_equals_eager(entry):
    dtypes = [dtype for dtype in ("float32", "float64", "int64", "bool") if dtype in entry.dtypes]
    samples = entry.samples(dtypes[:1] or None, entry.layouts[:1])[:4]
    samples += (
        entry.samples(["bfloat16"], ["stepped"])[:1] + entry.samples(["int32"], ["transposed"])[:1]
    )
    for sample in samples:
        with sample:
            assert is_replayed(sample) or entry.name.rpartition(".")[2] in RUN_EAGERLY, (
                "not replayed"
            )
