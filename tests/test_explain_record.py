"""`explain.record` notes each node's line and module, and changes nothing."""

import inspect
import threading
import weakref

import explained_programs as programs
import pytest

import ctensor as ct
from ctensor import explain, nn
from ctensor._mode import current_mode
from ctensor.autograd import forward_ad


def nodes_behind(tensor):
    found = [tensor.grad_fn]
    for node in found:
        found += [n for n, _ in node.next_functions if n is not None and n not in found]
    return found


def next_line():
    return __file__, inspect.currentframe().f_back.f_lineno + 1


@pytest.mark.parametrize("program", programs.PROGRAMS)
def test_every_node_has_a_line_and_no_result_changes(program):
    plain_loss, plain_leaves = program()
    plain_loss.backward()
    with explain.record():
        loss, leaves = program()
        loss.backward()
    assert current_mode() == 0
    assert {node.metadata["line"][0] for node in nodes_behind(loss)} == {programs.__file__}
    assert ct.equal(loss, plain_loss)
    assert all(ct.equal(leaves[name].grad, plain_leaves[name].grad) for name in leaves)


def test_the_line_is_the_one_that_made_the_node():
    x = ct.ones(2, 2, requires_grad=True)
    with explain.record():
        base = x.clone()
        write = next_line()
        base[0].mul_(2)
        call = next_line()
        y = programs.Cube.apply(base, 1.0)
    assert base.grad_fn.name() == "torch::autograd::CopySlices"
    assert (base.grad_fn.metadata["line"], y.grad_fn.metadata["line"]) == (write, call)
    assert str(y.grad_fn.metadata["line"]).endswith("(`y = programs.Cube.apply(base, 1.0)`)")
    assert (y * 2).grad_fn.metadata == {}


def test_modules_are_named_as_the_outermost_one_names_them():
    with explain.record():
        loss, _ = programs.small_transformer()
    modules = {node.metadata["module"] for node in nodes_behind(loss)}
    assert {"", "tokens", "blocks.0", "blocks.0.qkv", "blocks.1.mlp.1", "head"} <= modules


def test_a_module_made_on_the_spot_belongs_to_its_caller():
    class Impromptu(nn.Module):
        def forward(self, x):
            return nn.Tanh()(x)

    with explain.record():
        y = nn.Sequential(nn.Identity(), Impromptu())(ct.ones(1, requires_grad=True))
    assert y.grad_fn.metadata["module"] == "1"


def test_no_activation_is_kept_alive(no_collector):
    x = ct.ones(3, requires_grad=True)
    with explain.record():
        hidden = nn.Tanh()(x) * 2
        watched = weakref.ref(hidden)
        kept = hidden.sin().detach(), hidden.sum().item(), hidden.long()
        del hidden
        assert watched() is None and kept


def test_it_nests_and_ends_on_an_error_and_keeps_to_its_thread():
    x, elsewhere = ct.ones(1, requires_grad=True), []
    with pytest.raises(RuntimeError, match="shape"), explain.record():
        with explain.record():
            pass
        assert "line" in (x * 2).grad_fn.metadata
        thread = threading.Thread(target=lambda: elsewhere.append(x * 2))
        thread.start()
        thread.join()
        x.view(5)
    assert current_mode() == 0 and elsewhere[0].grad_fn.metadata == {}


def test_it_works_with_the_other_features():
    def run():
        x = ct.tensor([[1.0, 0.0], [0.0, 2.0]], dtype=ct.float32, requires_grad=True)
        with ct.autocast("cpu"), ct.autograd.detect_anomaly():
            low = x @ x
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(forward_ad.make_dual(x, x).sin().mul_(2)).tangent
        with ct.inference_mode():
            inferred = (x + 1).sqrt_()
        return low, tangent, inferred, ct.sparse.mm(x.detach().to_sparse().mul_(2), x)

    with explain.record():
        recorded = run()
    assert all(a.dtype == b.dtype and ct.equal(a, b) for a, b in zip(recorded, run(), strict=True))
