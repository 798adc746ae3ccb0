"""autograd.functional, against derivatives worked out on paper."""

import numpy as np
import pytest

import ctensor as ct
from ctensor.autograd import functional

A = np.array([[1.0, 2.0, 3.0], [-1.0, 0.5, 4.0]])
X = np.array([0.3, -0.7, 1.1])
V = np.array([2.0, 1.0, -3.0])
STRATEGIES = [("reverse-mode", False), ("reverse-mode", True), ("forward-mode", True)]


def tensor(array):
    return ct.from_numpy(np.array(array, dtype=np.float64))


def assert_close(result, expected):
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result.numpy(), expected, atol=1e-12)


def mixed_sines(x):
    return tensor(A) @ x.sin()


def cubic(x):
    return (x**3).sum() + x[0] * x[1]


CUBIC_HESSIAN = np.diag(6 * X) + np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])


def test_products_with_the_jacobian():
    value, left = functional.vjp(mixed_sines, tensor(X), tensor(V[:2]))
    assert_close(value, A @ np.sin(X))
    assert_close(left, V[:2] @ (A * np.cos(X)))
    value, right = functional.jvp(mixed_sines, tensor(X), tensor(V))
    assert_close(value, A @ np.sin(X))
    assert_close(right, (A * np.cos(X)) @ V)


@pytest.mark.parametrize("product", [functional.vhp, functional.hvp])
def test_products_with_the_hessian(product):
    value, result = product(cubic, tensor(X), tensor(V))
    assert_close(value, (X**3).sum() + X[0] * X[1])
    assert_close(result, CUBIC_HESSIAN @ V)
    assert_close(product(lambda x: x.sum(), tensor(X), tensor(V))[1], np.zeros(3))


@pytest.mark.parametrize("product", [functional.vjp, functional.jvp])
def test_v_may_be_left_out_only_for_one_element(product):
    assert_close(product(lambda x: x * x, tensor([3.0]))[1], [6.0])
    with pytest.raises(RuntimeError, match="v can only be None"):
        product(lambda x: x * x, tensor(X))


@pytest.mark.parametrize(("strategy", "vectorize"), STRATEGIES)
def test_jacobian_is_indexed_by_output_and_then_input(strategy, vectorize):
    (by_a, by_x), (count_by_a, count_by_x) = functional.jacobian(
        lambda a, x: (a @ x, (x > 0).sum()),
        (tensor(A), tensor(X)),
        False,
        False,
        vectorize,
        strategy,
    )
    assert_close(by_a, np.einsum("ij,k->ijk", np.eye(2), X))
    assert_close(by_x, A)
    assert_close(count_by_a, np.zeros((2, 3)))
    assert_close(count_by_x, np.zeros(3))


@pytest.mark.parametrize(("strategy", "vectorize"), STRATEGIES)
def test_hessian(strategy, vectorize):
    result = functional.hessian(
        cubic, tensor(X), vectorize=vectorize, outer_jacobian_strategy=strategy
    )
    assert_close(result, CUBIC_HESSIAN)


@pytest.mark.parametrize(("strategy", "vectorize"), STRATEGIES)
def test_empty_tensors(strategy, vectorize):
    options = {"strategy": strategy, "vectorize": vectorize}
    assert functional.jacobian(lambda x: x[:0], tensor(X), **options).shape == (0, 3)
    assert functional.jacobian(lambda x: x.sum()[None], tensor([]), **options).shape == (1, 0)


@pytest.mark.parametrize(("strategy", "vectorize"), STRATEGIES)
def test_create_graph_makes_the_jacobian_differentiable(strategy, vectorize):
    x = tensor(X).requires_grad_()
    functional.jacobian(mixed_sines, x, True, False, vectorize, strategy).sum().backward()
    assert_close(x.grad, -A.sum(0) * np.sin(X))


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_tensor_used_twice_counts_once_in_each_place(create_graph):
    x = tensor(X).requires_grad_()
    with ct.no_grad():
        by_a, by_b = functional.jacobian(lambda a, b: (a * 2 * b * x).sum(), (x, x), create_graph)
    assert by_a.requires_grad == create_graph
    assert_close(by_a.detach(), 2 * X * X)
    assert_close(by_b.detach(), 2 * X * X)
    assert x.grad is None


@pytest.mark.parametrize("name", ["vjp", "jvp", "jacobian", "hessian", "vhp", "hvp"])
def test_strict_names_the_input_that_has_no_effect(name):
    inputs = (tensor(X), tensor(X))
    v = {"vjp": [tensor(1.0)], "jacobian": [], "hessian": []}.get(name, [inputs])
    derivative = getattr(functional, name)
    derivative(lambda x, y: cubic(x * y), inputs, *v, strict=True, create_graph=True)
    with pytest.raises(RuntimeError, match="independent of input 1"):
        derivative(lambda x, y: cubic(x), inputs, *v, strict=True)


def test_strict_refuses_constants():
    with pytest.raises(RuntimeError, match="output 1 of the function is independent"):
        functional.jacobian(lambda x: (x * x, x.detach()), tensor(X), strict=True)
    with pytest.raises(RuntimeError, match="gradient is independent"):
        functional.hessian(lambda x: x.sum(), tensor(X), strict=True)
    with pytest.raises(RuntimeError, match=r"Jacobian of .* is independent of input 0"):
        functional.jacobian(lambda x: 2 * x, tensor(X), create_graph=True, strict=True)


def test_bad_arguments():
    x = tensor(X)
    with pytest.raises(TypeError, match="inputs must be either a Tensor or a tuple"):
        functional.jacobian(cubic, [x])
    with pytest.raises(TypeError, match="result must be either a Tensor or a tuple"):
        functional.jacobian(lambda x: 1.0, x)
    with pytest.raises(RuntimeError, match=r"shapes of the outputs, \[\[2\]\]"):
        functional.vjp(mixed_sines, x, x)
    with pytest.raises(RuntimeError, match="one element"):
        functional.hessian(mixed_sines, x)
    with pytest.raises(ValueError, match="strategy"):
        functional.jacobian(cubic, x, strategy="sideways")
    with pytest.raises(NotImplementedError, match="vectorize=True"):
        functional.jacobian(cubic, x, strategy="forward-mode")
    with pytest.raises(RuntimeError, match="together"):
        functional.jacobian(cubic, x, strict=True, vectorize=True)
