"""`explain.rule` finds the derivative of anything that names an op."""

import ast
import linecache

import pytest
from explained_programs import PROGRAMS, Cube, custom_function
from op_samples.declared import ALL_OPS

import ctensor as ct
from ctensor import explain
from ctensor.explain._description import number_nodes
from ctensor.nn import functional as F


def is_at_its_line(rule):
    return rule.source.splitlines()[0] in linecache.getline(rule.file, rule.line)


def test_every_spelling_of_an_op_gives_its_rules():
    x = ct.ones(2, requires_grad=True)
    spellings = [ct.mul, ct.Tensor.mul_, x.mul, x.__mul__, (x * x).grad_fn]
    spellings += ["mul", "multiply", "mul_", "aten::mul", "torch.mul", "MulBackward0"]
    for spelling in spellings:
        found = explain.rule(spelling)
        assert [rule[:2] for rule in found.rules] == [
            ("input", "lambda grad, other: grad * other"),
            ("other", "lambda grad, input: grad * input"),
        ]
    assert linecache.getline(found.file, found.line).startswith("def mul(")
    assert f"{found.rules[1].file}:{found.rules[1].line}" in str(found)


def test_every_declared_rule_is_found_whole():
    for op in ALL_OPS:
        found = explain.rule(op)
        assert len(found.rules) >= len(op.derivative.rules if op.derivative else [])
        for rule in filter(None, (*found.rules, found.definition, *found.helpers)):
            assert is_at_its_line(rule), op.name
            ast.parse(f"({rule.source})" if rule.source.startswith("lambda") else rule.source)


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_node_has_a_rule_for_each_edge(program):
    for node in number_nodes(program()[0]):
        found = explain.rule(node)
        assert len(found.rules) >= len(node.next_functions) and found.summary
        assert all(map(is_at_its_line, found.rules))


def test_the_name_of_a_node_leads_to_the_rules_that_it_runs():
    x = ct.ones(1, 2, 2, requires_grad=True)
    results = F.layer_norm(x, [2]), F.linear(x, x[0], x[0, 0]), F.conv1d(x, x), x.square(), x.std()
    for node in (result.grad_fn for result in results):
        found = explain.rule(node.name())
        assert explain.rule(node).rules in [each.rules for each in (found, *found.others)]
    assert "leaf" in str(explain.rule("torch::autograd::AccumulateGrad"))
    assert "view" in str(explain.rule("CopySlices"))


def test_a_name_is_looked_up_in_its_module():
    assert explain.rule("torch.linalg.solve") == explain.rule(ct.linalg.solve)
    assert explain.rule("linalg.norm") == explain.rule(ct.linalg.norm) != explain.rule("norm")


def test_an_internal_op_that_a_rule_calls_is_shown():
    assert "upstream * (1 - output ** 2)" in str(explain.rule(ct.tanh))


def test_composite_fused_and_plain_functions_show_their_definitions():
    composite = explain.rule(ct.reshape)
    assert composite.rules == () and composite.definition.source.startswith("def reshape(")
    fused = explain.rule(F.layer_norm)
    assert [rule.parameter for rule in fused.rules] == ["input", "weight", "bias"]
    assert fused.definition.source.startswith("def layer_norm(")
    (behind,) = explain.rule(F.relu).others
    assert behind == explain.rule("relu") and behind.rules
    assert "permute" in explain.rule(ct.Tensor.T).definition.source
    assert "compiled" in explain.rule(ct.Tensor.__getitem__).summary


def test_overloads_follow():
    assert "lambda grad, alpha: grad * alpha" in str(explain.rule(ct.add).others[0])


@pytest.mark.parametrize("op", [ct.argmax, "eq", "detach", "adam_step", ct.Tensor.uniform_])
def test_an_op_without_rules_says_so(op):
    assert "not differentiable" in str(explain.rule(op))


def test_a_custom_function():
    node = custom_function()[0].grad_fn.next_functions[0][0]
    assert explain.rule(Cube) == explain.rule(Cube.apply) == explain.rule(node)
    assert "ctx.factor * 3 * x**2" in explain.rule(Cube).rules[0].source


def test_the_other_ways_to_write_a_custom_function():
    class Total(ct.autograd.Function):
        forward = staticmethod(lambda first, *rest: first + sum(rest))
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        vjp, jvp = (lambda ctx, grad: (grad, None, grad)), (lambda ctx, grad: grad)

    x = ct.ones((), requires_grad=True)
    rules = next(explain.steps(Total.apply(x, 2, x))).rules
    source = "lambda ctx, grad: (grad, None, grad)"
    assert [rule[:2] for rule in rules] == [("first", source), ("rest[1]", source)]


def test_a_function_typed_at_the_prompt():
    assert "source is not available" in str(explain.rule(eval("lambda x: x * x")))


def test_bad_arguments():
    with pytest.raises(ValueError, match="Did you mean matmul"):
        explain.rule("matmull")
    with pytest.raises(TypeError, match="grad_fn, but not a Tensor"):
        explain.rule(ct.ones(2))
