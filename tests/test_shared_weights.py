"""The gradient of a weight that many small products share, whose factors the engine stacks."""

import numpy as np
import pytest

import ctensor as ct
from ctensor.nn import functional as F


def steps_and_weight(steps, rows=3, width=128):
    rng = np.random.default_rng(0)
    inputs, slopes = rng.normal(size=(steps, rows, width)), rng.normal(size=(steps, rows, 128))
    weight = ct.tensor(rng.normal(size=(128, width)), requires_grad=True)
    expected = np.einsum("sro,sri->oi", slopes, inputs)
    return ct.tensor(inputs), ct.tensor(slopes), weight, expected


def loss_of(inputs, slopes, weight):
    return sum((F.linear(x, weight) * slope).sum() for x, slope in zip(inputs, slopes, strict=True))


@pytest.mark.parametrize("steps", [1, 2, 10, 11, 12, 25])
@pytest.mark.parametrize(("rows", "width"), [(3, 127), (3, 128), (10, 128), (11, 128), (0, 128)])
def test_any_number_of_uses(steps, rows, width):
    inputs, slopes, weight, expected = steps_and_weight(steps, rows, width)
    loss_of(inputs, slopes, weight).backward()
    np.testing.assert_allclose(weight.grad.numpy(), expected, atol=1e-11)


def test_other_uses_before_between_and_after():
    inputs, slopes, weight, expected = steps_and_weight(4)
    loss = weight.sum() + loss_of(inputs[:2], slopes[:2], weight) + weight[0].sum()
    loss = loss + (slopes[2] @ weight * inputs[2]).sum() + loss_of(inputs[3:], slopes[3:], weight)
    (gradient,) = ct.autograd.grad(loss + weight.sum(), weight)
    expected[0] += 1
    np.testing.assert_allclose(gradient.numpy(), expected + 2, atol=1e-11)


def test_weights_that_are_outputs_of_one_node():
    inputs, slopes, weight, expected = steps_and_weight(3)
    first, second = ct.stack([weight, weight]).unbind()
    (loss_of(inputs, slopes, first) + loss_of(inputs, slopes, second)).backward()
    np.testing.assert_allclose(weight.grad.numpy(), 2 * expected, atol=1e-11)


def test_a_hook_that_writes_to_a_factor_that_was_used():
    inputs, slopes, weight, expected = steps_and_weight(2)
    first = loss_of(inputs[:1], slopes[:1], weight)
    late_inputs = inputs[1:].clone()
    first.register_hook(lambda grad: grad + late_inputs.zero_().sum())
    (first + loss_of(late_inputs, slopes[1:], weight)).backward()
    np.testing.assert_allclose(weight.grad.numpy(), expected, atol=1e-11)


def test_second_derivative():
    inputs, slopes, weight, _ = steps_and_weight(3)
    loss = loss_of(inputs.requires_grad_(), slopes, weight)
    (gradient,) = ct.autograd.grad(loss, weight, create_graph=True)
    (gradient * weight.detach()).sum().backward()
    expected = slopes.numpy() @ weight.detach().numpy()
    np.testing.assert_allclose(inputs.grad.numpy(), expected, atol=1e-11)


def test_gradients_of_each_sample():
    inputs, slopes, weight, expected = steps_and_weight(3)
    each = ct.func.vmap(ct.func.grad(loss_of, argnums=2), in_dims=(0, None, None))
    gradients = each(ct.stack([inputs, -inputs]), slopes, weight.detach())
    np.testing.assert_allclose(gradients.numpy(), [expected, -expected], atol=1e-11)
