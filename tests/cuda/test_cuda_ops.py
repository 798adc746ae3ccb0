"""Every dense op on CUDA, on the samples in op_samples."""

import math

import pytest
from op_samples.arguments import FLOATS, LAYOUTS, find
from op_samples.derivatives import gradients, random_like
from op_samples.forms import as_function, each, in_place_forms, takes_out
from op_samples.table import TOLERANCES, assert_same, outputs_of, plain

import ctensor as ct
from ctensor.autograd import forward_ad


def samples(entry, dtype, layouts=("contiguous",)):
    return [sample.on("cuda") for sample in entry.samples([dtype.name], layouts)]


def plain_from(device, result):
    devices = {x.device for x in find(ct.Tensor, outputs_of(result))}
    assert devices <= {ct.empty(0, device=device).device}
    return plain(result)


def check_values(sample):
    with sample:
        args, kwargs = sample.arguments(ct)
        before = plain(find(ct.Tensor, (args, kwargs)))
        result = sample.entry.function(ct)(*args, **kwargs)
        assert_same(plain_from(sample.device, result), sample.expected(), 1e-10)
        assert_same(plain(find(ct.Tensor, (args, kwargs))), before)


@each()
def test_values_in_every_layout(entry, dtype):
    for sample in samples(entry, dtype, LAYOUTS):
        check_values(sample)


@each(lambda entry: "float32" not in entry.dtypes)
def test_values_of_ops_that_take_no_floats(entry):
    for sample in entry.samples(entry.dtypes[:1]):
        check_values(sample.on("cuda"))


@each()
def test_values_on_a_device_that_is_not_current(entry):
    if ct.cuda.device_count() < 2:
        pytest.skip("there is only one device")
    for sample in entry.samples(["float32"]):
        check_values(sample.on("cuda:1"))


def with_first_element(sample, value):
    """The outputs once the first floating-point tensor starts with `value`. A refusal has none."""
    inputs = sample.inputs(ct)
    inputs[0].view(-1)[:1] = value
    try:
        return plain(sample.run(ct, inputs))
    except RuntimeError:
        return []


# Only the CPU refuses a probability that is out of range.
@each(lambda entry: "float32" in entry.dtypes and str(entry) != "binary_cross_entropy")
def test_special_values(entry):
    for sample in entry.samples(["float32"])[:1]:
        for value in (math.inf, -math.inf, math.nan, -0.0) if sample.inputs(ct) else ():
            found = with_first_element(sample.on("cuda"), value)
            assert_same(found, with_first_element(sample, value), 1e-4)


@each(lambda entry: any(map(in_place_forms, entry.samples(["int64", "float32"]))))
def test_in_place(entry, dtype):
    for sample in samples(entry, dtype, ["contiguous", "transposed", "stepped"]):
        with sample:
            for form in in_place_forms(sample.on("cpu"))[-1:]:
                (target, *args), kwargs = sample.arguments(ct)
                expected = plain(sample.run(ct).cpu().to(target.dtype))
                assert form(target, *args, **kwargs) is target
                assert_same(plain_from("cuda", target), expected)


@each(takes_out)
def test_out(entry):
    for sample in samples(entry, ct.float32):
        with sample:
            args, kwargs = sample.arguments(ct)
            result = entry.function(ct)(*args, **kwargs)
            outs = [x.new_zeros((*x.shape, 2))[..., 1] for x in outputs_of(result)]
            out = tuple(outs) if isinstance(result, tuple) else outs[0]
            entry.function(ct)(*args, **kwargs, out=out)
            assert_same(plain_from("cuda", outs), plain(result))


def gives_floats(entry):
    """Kinks and ties are included: the CPU says what their derivatives are."""
    return any(dtype in FLOATS for s in entry.samples(["float32"]) for dtype, _ in s.expected())


def directions_like(tensors, seed):
    pairs = zip(random_like(tensors, seed), tensors, strict=True)
    return [direction.to(x.dtype).to(x.device) for direction, x in pairs]


def first_order(function, inputs, create_graph=False):
    outputs = function([x.requires_grad_() for x in inputs])
    return gradients(outputs, inputs, directions_like(outputs, 1), create_graph=create_graph)


def second_order(function, inputs):
    return first_order(lambda inputs: first_order(function, inputs, create_graph=True), inputs)


def tangents(function, inputs):
    with forward_ad.dual_level():
        pairs = zip(inputs, directions_like(inputs, 2), strict=True)
        outputs = function([forward_ad.make_dual(x, direction) for x, direction in pairs])
        found = [forward_ad.unpack_dual(y).tangent for y in outputs]
    return [tangent for tangent in found if tangent is not None]


def check_against_the_cpu(entry, dtype, derivatives):
    def on(device, sample):
        sample = sample.on(device)
        return plain_from(device, derivatives(as_function(sample), sample.inputs(ct)))

    for sample in entry.samples([dtype.name]):
        if sample.inputs(ct):
            with sample:
                assert_same(on("cuda", sample), on("cpu", sample), 10 * TOLERANCES[dtype.name])


@each(gives_floats)
def test_gradients(entry, float_dtype):
    check_against_the_cpu(entry, float_dtype, first_order)


@pytest.mark.parametrize("derivatives", [second_order, tangents])
@each(gives_floats)
def test_other_derivatives(entry, derivatives):
    check_against_the_cpu(entry, ct.float32, derivatives)
