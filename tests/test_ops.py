"""Every dense op, on the samples in op_samples."""

import operator

from op_samples import ENTRIES
from op_samples.arguments import LAYOUTS, find
from op_samples.declared import DENSE_OPS
from op_samples.derivatives import (
    backward_pass,
    check_forward,
    check_reverse,
    gradients,
    random_like,
)
from op_samples.forms import (
    OPERATORS,
    as_function,
    each,
    in_place_forms,
    op_of,
    spellings,
    takes_out,
)
from op_samples.table import TOLERANCES, assert_same, on_a_copy, outputs_of, plain

import ctensor as ct
from ctensor._callables import Function
from ctensor.ops._declare import FUNCTIONS, METHODS

BY_NAME = {op.name: op for op in DENSE_OPS}
TESTED_ELSEWHERE = {
    "test_linalg.py": {
        "cholesky_factor",
        "cholesky_solution",
        "determinant",
        "eigenvalues",
        "elimination",
        "geqrf",
        "interchange",
        "linalg_eigh",
        "linalg_svd",
        "log_abs_determinant",
        "packed_eigh",
        "packed_qr",
        "packed_svd",
        "pseudoinverse",
        "singular_values",
        "solution",
        "substitution",
        "svd",
        "tracked_lu",
    },
    "test_attention.py": {"attention_backward"},
    "test_recurrent.py": {"gru_gates_backward", "lstm_gates_backward"},
    "test_norms.py": {"measure_batch"},
    "test_random.py": {"uniform", "normal", "random", "random_from", "bernoulli", "exponential"},
    "test_sampling.py": {
        "cauchy",
        "geometric",
        "log_normal",
        "multinomial",
        "poisson",
        "binomial",
        "_standard_gamma",
        "_standard_gamma_grad",
        "_sample_dirichlet",
        "_dirichlet_grad",
    },
    "test_raw_memory.py": {"view_dtype"},
    "test_optim.py": {"sgd_step", "adam_step"},
}
ONE_OF_EACH_KIND = ("bool", "int32", "float16", "float64")


def is_differentiable(entry):
    samples = entry.samples(["float64"])
    return entry.smooth and any(dtype == "float64" for s in samples for dtype, _ in s.expected())


def check_each_form(entry, check, layouts=("contiguous",)):
    for sample in entry.samples(["float64"], layouts):
        for form in [None, *map(on_a_copy, in_place_forms(sample)[-1:])]:
            with sample:
                check(as_function(sample, form), sample.inputs(ct))


def test_every_op_has_samples():
    sampled = {op_of(entry).name for entry in ENTRIES if op_of(entry)}
    sampled |= {entry.runs for entry in ENTRIES if entry.runs}
    assert set(BY_NAME) == sampled.union(*TESTED_ELSEWHERE.values())


@each()
def test_values_and_dtypes(entry):
    for sample in entry.samples() + entry.samples(ONE_OF_EACH_KIND, LAYOUTS[1:]):
        with sample:
            args, kwargs = sample.arguments(ct)
            before = plain(find(ct.Tensor, (args, kwargs)))
            result = entry.function(ct)(*args, **kwargs)
            assert_same(plain(result), sample.expected(), 1e-10)
            assert_same(plain(find(ct.Tensor, (args, kwargs))), before)


@each()
def test_other_spellings(entry):
    for sample in entry.samples(ONE_OF_EACH_KIND):
        forms = spellings(entry, FUNCTIONS) + spellings(entry, METHODS)
        if entry.runs:
            forms.append(Function(BY_NAME[entry.runs]))
        if entry.name in OPERATORS and not isinstance(sample.call[-1], dict):
            forms.append(getattr(operator, f"__{OPERATORS[entry.name]}__"))
        with sample:
            expected = sample.expected()
            for form in [entry.function(ct), *forms]:
                assert_same(plain(sample.run(ct, function=form)), expected, 1e-10)


@each(lambda entry: any(map(in_place_forms, entry.samples(ONE_OF_EACH_KIND))))
def test_in_place(entry):
    for sample in entry.samples(ONE_OF_EACH_KIND, ["contiguous", "transposed", "stepped"]):
        for form in in_place_forms(sample):
            with sample:
                (target, *args), kwargs = sample.arguments(ct)
                expected = plain(sample.run(ct).to(target.dtype))
                others, version = plain(find(ct.Tensor, (args, kwargs))), target._version
                assert form(target, *args, **kwargs) is target
                assert target._version > version
                assert_same(plain(target), expected)
                assert_same(plain(find(ct.Tensor, (args, kwargs))), others)


@each(takes_out)
def test_out(entry):
    for sample in entry.samples(ONE_OF_EACH_KIND):
        args, kwargs = sample.arguments(ct)
        result = entry.function(ct)(*args, **kwargs)
        parts = outputs_of(result)
        stepped = [x.new_zeros((*x.shape, 2))[..., 1] for x in parts]
        for outs in stepped, [x.new_empty(0) for x in parts]:
            with sample:
                out = tuple(outs) if isinstance(result, tuple) else outs[0]
                returned = entry.function(ct)(*args, **kwargs, out=out)
                assert list(map(id, outputs_of(returned))) == list(map(id, outs))
                assert_same(plain(outs), plain(result))


@each(is_differentiable)
def test_gradients(entry):
    check_each_form(entry, check_reverse, ["contiguous", "transposed"])


@each(is_differentiable)
def test_gradients_in_narrow_floats(entry):
    def gradients_of(sample):
        inputs = [x.requires_grad_() for x in sample.inputs(ct)]
        outputs = as_function(sample)(inputs)
        return plain(gradients(outputs, inputs, [y.new_ones(y.shape) for y in outputs]))

    for sample in entry.samples(["float16", "float32"]):
        with sample:
            expected = [(sample.dtype, grad) for _, grad in gradients_of(sample.in_float64())]
            assert_same(gradients_of(sample), expected, 10 * TOLERANCES[sample.dtype])


@each(is_differentiable)
def test_gradients_of_gradients(entry):
    check_each_form(entry, lambda *problem: check_reverse(*backward_pass(*problem)))


@each(is_differentiable)
def test_tangents(entry):
    check_each_form(entry, check_forward, ["contiguous", "transposed"])


@each(is_differentiable)
def test_tangents_of_gradients(entry):
    check_each_form(entry, lambda *problem: check_forward(*backward_pass(*problem)))


@each()
def test_an_options_guard_changes_nothing(entry):
    guard = ct.OptionsGuard(ct.TensorOptions(dtype=ct.int32, requires_grad=True))
    differentiable = is_differentiable(entry)

    def everything(sample):
        outputs = outputs_of(sample.run(ct))
        assert not any(getattr(y, "requires_grad", False) for y in outputs)
        if sample.dtype != "float64" or not differentiable:
            return plain(outputs)
        backward, point = backward_pass(as_function(sample), sample.inputs(ct))
        inputs = [x.requires_grad_() for x in point]
        grads = backward(inputs)
        return plain([*outputs, *grads, *gradients(grads, inputs, random_like(grads, 4))])

    for sample in entry.samples(["int64", "float64"]):
        with sample:
            expected = everything(sample)
            with guard:
                assert_same(everything(sample), expected)
