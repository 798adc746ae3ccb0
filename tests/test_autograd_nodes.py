"""Nodes, edges and input metadata, and the steps in `autograd.utils` that join them to tensors."""

import gc
import weakref

import pytest

import ctensor as ct
from ctensor.autograd import Node, forward_ad, graph, utils


def five():
    return ct.tensor([5.0], requires_grad=True)


class ScaleBackward(Node):
    """The backward of x -> (2x, None, 3x)."""

    def apply(self, grads):
        self.received = grads
        return [sum(k * grad for k, grad in zip((2, 0, 3), grads, strict=True) if grad is not None)]


def scaled(x):
    return utils.wrap_outputs([x], [2 * x.detach(), None, 3 * x.detach()], ScaleBackward)


def through(node_type, *inputs):
    return utils.wrap_outputs(inputs, [inputs[0].detach().clone()], node_type)[0]


def test_compute_requires_grad():
    assert utils.compute_requires_grad(ct.ones(1), None, [ct.ones(1), (five(),)])
    assert not utils.compute_requires_grad(ct.ones(1), None, 3, [])
    x = five()
    for mode in (ct.no_grad, ct.inference_mode):
        with mode():
            assert not utils.compute_requires_grad(x)


def test_collect_next_edges():
    x = five()
    second = ct.cat([x, x]).unbind()[1]
    leaf, constant, missing, part = utils.collect_next_edges(x, [ct.ones(1), None], second)
    assert leaf.node.variable is x and leaf == graph.get_gradient_edge(x)
    assert constant == missing == (None, 0)
    assert (part.node, part.output_nr) == (second.grad_fn, 1)
    with pytest.raises(RuntimeError, match="does not require grad"):
        graph.get_gradient_edge(ct.ones(1))


def test_wrap_outputs():
    x = five()
    a, nothing, b = scaled(x)
    assert nothing is None and a.grad_fn is b.grad_fn and (a.output_nr, b.output_nr) == (0, 2)
    assert a.grad_fn.name() == "ScaleBackward"
    (a + 10 * b).backward()
    assert x.grad.item() == 32


def test_wrap_outputs_records_only_what_has_a_derivative():
    assert scaled(ct.ones(1))[0].grad_fn is None
    plain = ct.ones(1)
    count, value = utils.wrap_outputs([five()], [ct.tensor([1]), plain], ScaleBackward)
    assert not count.requires_grad and value.output_nr == 1 and not plain.requires_grad


def test_an_unused_output_has_no_gradient():
    b = scaled(five())[2]
    b.backward()
    assert [grad is None for grad in b.grad_fn.received] == [True, True, False]


def test_set_history_numbers_and_describes_the_outputs():
    x = five()
    a, b = ct.zeros(2, 3), 3 * x.detach()
    node = ScaleBackward(utils.collect_next_edges(x))
    utils.set_history([a, None], node)
    utils.set_history(b, node)
    assert (a.grad_fn, b.output_nr) == (node, 2)
    assert node.input_metadata == [
        ((2, 3), ct.float32, a.device),
        None,
        ((1,), ct.float64, a.device),
    ]
    b.backward()
    assert x.grad.item() == 3


def test_set_history_changes_nothing_when_it_refuses():
    node, fine = ScaleBackward(), ct.ones(1)
    with pytest.raises(RuntimeError, match="floating point"):
        utils.set_history([fine, ct.tensor([1])], node)
    with pytest.raises(TypeError, match="needs a Node"):
        utils.set_history(fine, None)
    assert fine.is_leaf and node.input_metadata == []


def test_check_input_variables():
    x = ct.ones(1)
    utils.check_input_variables("Conv", [x, None], 2, required_args=1)
    utils.check_input_variables("Conv", [None, None], 2, allow_undefined=True)
    for inputs in ([x], [x, None], [x, x, x]):
        with pytest.raises(RuntimeError, match="Conv: expected"):
            utils.check_input_variables("Conv", inputs, 2)


def test_is_fw_grad_defined():
    plain = ct.ones(2)
    with forward_ad.dual_level():
        square = forward_ad.make_dual(plain, ct.ones(2)) ** 2
        found = [utils.is_fw_grad_defined(x) for x in (square, square[0], plain, None)]
        assert found == [True, True, False, False]
        assert utils.is_fw_grad_defined_list([None, plain, square])
        assert not utils.is_fw_grad_defined_list([None, plain])
    assert not utils.is_fw_grad_defined(square)


def test_a_node_may_have_edges_that_lead_nowhere():
    class Both(Node):
        def apply(self, grads):
            return grads[0], 2 * grads[0]

    x = five()
    y = through(Both, ct.ones(1), x)
    assert y.grad_fn.next_functions[0] == (None, 0)
    y.backward()
    assert x.grad.item() == 2


def test_calling_a_node_runs_it():
    class Double(Node):
        def apply(self, grads):
            return 2 * grads[0]

    assert through(Double, five()).grad_fn(ct.ones(1)).tolist() == [2]


def test_bad_edges_are_refused():
    node = (five() * 2).grad_fn
    for edge in (five(), node, ("node", 0), (node,)):
        with pytest.raises(TypeError, match="an edge is a pair"):
            Node([edge])
    with pytest.raises(ValueError, match="MulBackward0 has no output 1"):
        Node([(node, 1)])
    with pytest.raises(RuntimeError, match="already part of a graph"):
        scaled(five())[0].grad_fn.__init__([(node, 0)])


def test_a_node_that_misbehaves_is_named():
    class TooMany(Node):
        def apply(self, grads):
            return [None, None]

    with pytest.raises(RuntimeError, match=r"TooMany .* \(expected 1, got 2\)"):
        through(TooMany, five()).backward()
    with pytest.raises(NotImplementedError, match="does not define apply"):
        through(Node, five()).backward()


def test_a_cycle_through_a_node_is_collected():
    output = scaled(five())[0]
    output.grad_fn.output = output
    alive = weakref.ref(output)
    del output
    gc.collect()
    assert alive() is None


def test_a_builtin_node_that_no_op_made_raises():
    kind = type((ct.ones(1, requires_grad=True) * 2).grad_fn)
    with pytest.raises(AttributeError):
        kind.__new__(kind).name()
