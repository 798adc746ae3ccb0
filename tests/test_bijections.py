"""The transforms of `distributions` against autograd, and the constraints that they reach."""

import copy
import pickle
from functools import partial

import pytest
from distribution_samples import BIJECTIONS, CONSTRAINTS, COVARIANCE, WEIGHTS

import ctensor as ct
from ctensor import distributions as D
from ctensor.testing import assert_close

t = partial(ct.tensor, dtype=ct.float64)


@pytest.mark.parametrize("name", BIJECTIONS)
def test_inverse_and_jacobian(name):
    transform, x = BIJECTIONS[name](D, t), t(WEIGHTS) / 4
    y = transform(x)
    assert transform.bijective and transform.inv.inv is transform
    assert transform.domain.check(x).all() and transform.codomain.check(y).all()
    assert transform.forward_shape(x.shape) == y.shape
    assert transform.inverse_shape(y.shape) == x.shape
    assert_close(transform.inv(y), x)

    def free_outputs(x):  # The last share of a simplex follows from the others.
        return transform(x)[:, :3] if y.shape == (2, 4) else transform(x)

    stretch = transform.log_abs_det_jacobian(x, y)
    assert stretch.shape == x.shape[: x.ndim - transform.domain.event_dim]
    assert_close(transform.inv.log_abs_det_jacobian(y, x), -stretch)
    expected = ct.func.jacrev(free_outputs)(x).reshape(6, 6).slogdet()[1]
    # Scaling the simplex counts the dependent share of each row too.
    assert_close(stretch.sum(), expected + (2 * t(2).log() if name == "composed" else 0))


@pytest.mark.parametrize("name", BIJECTIONS)
def test_cache_and_copies(name):
    transform, x = BIJECTIONS[name](D, t).with_cache(), t(WEIGHTS).requires_grad_()
    y = transform(x)
    assert transform(x) is y and transform.inv(y) is x and transform.with_cache() is transform
    for twin in copy.deepcopy(transform), pickle.loads(pickle.dumps(transform.inv)).inv:
        assert_close(twin(x), y)
    uncached = transform.with_cache(0)
    assert uncached(x) is not uncached(x) or name == "identity"


def test_equality():
    assert D.ExpTransform().inv == D.ExpTransform().inv != D.ExpTransform() != D.TanhTransform()
    assert D.AffineTransform(t([0, 0]), 2) == D.AffineTransform(0, 2) != D.AffineTransform(0, 3)


def test_a_module_can_be_a_transform():
    class Shift(D.Transform, ct.nn.Module):
        domain = codomain = D.constraints.real

        def __init__(self):
            super().__init__(cache_size=1)
            self.by = ct.nn.Parameter(t(2))

        def _call(self, x):
            return x + self.by

        def _inverse(self, y):
            return y - self.by

        def log_abs_det_jacobian(self, x, y):
            return ct.zeros_like(x)

    shift = Shift()
    D.TransformedDistribution(D.Normal(t(0), 1), shift).log_prob(t(5)).backward()
    assert [parameter.grad.item() for parameter in shift.parameters()] == [3]


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_transform_to_reaches_the_constraint(name):
    constraint, free = CONSTRAINTS[name](D.constraints), t(COVARIANCE) - t(WEIGHTS[0]) / 4
    onto = D.transform_to(constraint)
    valid = constraint.check(onto(free))
    assert valid.all() and valid.ndim == 2 - constraint.event_dim
    assert constraint.check(free).all() == name.startswith("real")
    assert_close(onto(onto.inv(onto(free))), onto(free))


def test_mistakes():
    with pytest.raises(ValueError, match="cache_size"):
        D.ExpTransform(cache_size=2)
    with pytest.raises(ValueError, match="does not end in"):
        D.ReshapeTransform((2,), (1, 2))(t(WEIGHTS))
    with pytest.raises(ValueError, match="1 transforms"):
        D.StackTransform([D.ExpTransform()])(t(WEIGHTS))
    with pytest.raises(NotImplementedError, match="Cannot transform"):
        D.biject_to(D.constraints.lower_cholesky)
