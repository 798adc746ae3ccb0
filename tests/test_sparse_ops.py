"""Every sparse op against its dense answer, with first and second derivatives."""

import numpy as np
import pytest
from op_samples.declared import SPARSE_OPS
from sparse_samples import KINDS, SAMPLES, SHAPE, evaluate, operands

import ctensor as ct
from ctensor.ops.sparse import forms


def from_values(kind):
    """Sparse operands that are built from leaves, their dense twins, and those leaves."""
    indices, arrays = operands(kind)
    *values, d = leaves = [ct.from_numpy(array).requires_grad_() for array in arrays]
    sparse, dense = [], []
    for where, held in zip(indices, values, strict=True):
        sparse.append(ct.sparse_coo_tensor(where, held, SHAPE))
        zeros, index = held.new_zeros(SHAPE), [ct.from_numpy(row) for row in where]
        dense.append(zeros.index_put(index, held, True) if index else zeros + held.sum(0))
    return [*sparse, d], [*dense, d], leaves


def derivatives(result, leaves):
    """The value, and then the first two derivatives of a curved function of it."""
    loss, found = result.to_dense(), []
    found.append(loss)
    for _ in range(2):
        weights = ct.linspace(1, 2, loss.numel(), dtype=ct.float64).view(loss.shape)
        loss = (loss * weights + 0.5).sin().sum()
        if not loss.requires_grad:
            loss = loss + 0 * leaves[-1].sum()
        grads = ct.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        loss = ct.cat([grad.to_dense().flatten() for grad in grads])
        found.append(loss)
    return [x.detach().numpy() for x in found]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample[0])
def test_values_and_derivatives_match_the_dense_ones(sample, kind):
    expression, is_sparse, *dense_expression = sample
    sparse, dense, leaves = from_values(kind)
    result = evaluate(expression, ct, *sparse)
    expected = evaluate((dense_expression or [expression])[0], ct, *dense)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert is_sparse in (None, result.is_sparse)
    if result.is_sparse and result.is_coalesced():
        ct.sparse_coo_tensor(result.indices(), result.values(), result.shape, is_coalesced=True)
    for ours, theirs in zip(
        derivatives(result, leaves), derivatives(expected, leaves), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("kind", ["uncoalesced", "hybrid"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample[0])
def test_a_sparse_leaf_gets_the_dense_gradient_at_its_entries(sample, kind):
    expression, _, *dense_expression = sample
    grads = []
    for tensors, text in zip(
        from_values(kind), [expression, (dense_expression or [expression])[0]], strict=False
    ):
        s, u, d = (x.detach().requires_grad_() for x in tensors)
        loss = evaluate(text, ct, s, u, d).to_dense().double().sin().sum() + d.sum()
        loss.backward()
        held = (s != 0).to_dense()
        grads.append([0 * d if s.grad is None else s.grad.to_dense().where(held, 0), d.grad])
    for ours, theirs in zip(*grads, strict=True):
        np.testing.assert_allclose(ours.detach(), theirs.detach(), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("mode", [ct.no_grad, ct.inference_mode, ct.autograd.detect_anomaly])
def test_no_mode_or_guard_changes_an_answer(mode):
    sparse, _, _ = from_values("uncoalesced")
    guard = ct.OptionsGuard(ct.TensorOptions(dtype=ct.int8, layout=ct.sparse_coo))
    for expression, *_ in SAMPLES:
        with mode(), guard:
            result = evaluate(expression, ct, *sparse)
        assert ct.equal(result.to_dense(), evaluate(expression, ct, *sparse).to_dense()), expression


def test_the_samples_reach_every_sparse_form_and_primitive(monkeypatch):
    reached = set()

    def watching(form):
        return lambda op, *args: (reached.add(op.name), form(op, *args))[1]

    monkeypatch.setattr(forms, "FORMS", {op: watching(form) for op, form in forms.FORMS.items()})
    for expression, *_ in SAMPLES:
        sparse, _, _ = from_values("uncoalesced")
        for tensors in sparse, [x.detach().requires_grad_() for x in sparse]:
            result = evaluate(expression, ct, *tensors).to_dense()
            if not result.requires_grad:
                continue
            waiting = ct.autograd.grad(result.sum(), tensors, create_graph=True, allow_unused=True)
            waiting = [x.grad_fn for x in (result, *waiting) if x is not None]
            while waiting:
                if (node := waiting.pop()) is not None:
                    reached.add(getattr(getattr(node, "derivative", None), "op_name", None))
                    waiting += [earlier for earlier, _ in node.next_functions]
    declared = [op for op in SPARSE_OPS if op.derivative]
    in_training_tests = {"sgd_step", "sparse_embedding"}
    assert {op.name for op in (*forms.FORMS, *declared)} - reached == in_training_tests


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64, ct.float16, ct.bfloat16, ct.int64])
@pytest.mark.parametrize("width", [0, 1, 2, 7, 8, 16, 37, 64, 255])
def test_the_product_kernels_at_every_width(dtype, width):
    rng = np.random.default_rng(width)
    where, values = rng.integers(0, [[30], [20]], (2, 90)), rng.integers(-2, 3, 90)
    matrix = ct.sparse_coo_tensor(where, values, (30, 20), dtype=dtype)
    whole = matrix.to_dense().double().numpy()
    right, upstream = (rng.integers(-1, 2, (width, length)).T for length in (20, 30))
    dense = ct.from_numpy(right).to(dtype)
    assert np.array_equal((matrix @ dense).double(), whole @ right)
    if dtype.is_floating_point:
        product = ct.sparse.mm(matrix.requires_grad_(), dense.requires_grad_())
        product.backward(ct.from_numpy(upstream).to(dtype))
        assert np.array_equal(dense.grad.double(), whole.T @ upstream)
        assert np.array_equal(
            matrix.grad.values().double(),
            (upstream @ right.T)[tuple(matrix.grad.indices().numpy())],
        )


@pytest.mark.parametrize("width", [1, 40])
def test_a_large_product_does_not_depend_on_the_number_of_threads(width):
    rng = np.random.default_rng(0)
    where, values = rng.integers(0, 3000, (2, 20000)), rng.standard_normal(20000)
    right, answers = rng.standard_normal((3000, width)), []
    for threads in 1, 3:
        ct.set_num_threads(threads)
        leaves = [ct.from_numpy(array).requires_grad_() for array in (values, right)]
        product = ct.sparse_coo_tensor(where, leaves[0], (3000, 3000)) @ leaves[1]
        answers.append([product, *ct.autograd.grad(product.square().sum(), leaves)])
    assert all(map(ct.equal, *answers))
    expected = np.zeros_like(right)
    np.add.at(expected, where[0], values[:, None] * right[where[1]])
    np.testing.assert_allclose(answers[0][0].detach(), expected, atol=1e-12)
    by_values = (2 * expected[where[0]] * right[where[1]]).sum(1)
    np.testing.assert_allclose(answers[0][1], by_values, atol=1e-10)
