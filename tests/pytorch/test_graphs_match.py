"""The text that PyTorch prints for a scripted or traced program runs, with PyTorch's results."""

import copy

import graph_programs as programs
import pytest
import torch
from op_samples import table
from op_samples.arguments import find, replace
from printed_graphs import converted, gradients, members_of, run_text
from side_by_side import assert_same

import ctensor as ct
from ctensor.jit._operators.binding import forms_of

pytestmark = pytest.mark.filterwarnings("ignore")

MODULES = programs.modules()


def check(graph, function, arguments, state=None):
    """`state` is the first input of a module's graph. Its tensors get gradients and may change."""
    everything = arguments if state is None else (state, *arguments)
    ours = converted(everything)
    ct.manual_seed(1)
    found = run_text(graph, ours)
    torch.manual_seed(1)
    expected = function(*arguments)
    assert_same(replace(float, repr, found), replace(float, repr, expected))
    assert_same(find(ct.Tensor, ours), find(torch.Tensor, everything))
    assert_same(gradients(ct, found, ours), gradients(torch, expected, everything))


def name_of(value):
    return getattr(value, "__name__", "")


@pytest.mark.parametrize(("function", "arguments"), programs.SCRIPTED, ids=name_of)
def test_scripted_functions(function, arguments):
    scripted = torch.jit.script(function)
    graph = scripted.inlined_graph
    with torch.jit.optimized_execution(False):
        check(graph, scripted, arguments)


@pytest.mark.parametrize(("function", "arguments"), programs.TRACED, ids=name_of)
def test_traced_functions(function, arguments):
    check(torch.jit.trace(function, arguments, check_trace=False).graph, function, arguments)


@pytest.mark.parametrize("name", MODULES)
def test_modules(name):
    module, arguments, can_be_scripted = MODULES[name]
    graphs = [torch.jit.trace(copy.deepcopy(module), arguments, check_trace=False).inlined_graph]
    if can_be_scripted:
        graphs.append(torch.jit.script(module).inlined_graph)
    for graph in graphs:
        check(graph, module, arguments, members_of(module))


def test_a_graph_reads_one_of_our_own_modules():
    theirs, ours, x = (
        programs.mlp(torch.nn).eval(),
        programs.mlp(ct.nn).eval(),
        programs.randn(6, 3),
    )
    ours.load_state_dict(converted(dict(theirs.state_dict())))
    assert_same(run_text(torch.jit.script(theirs).inlined_graph, [ours, converted(x)]), theirs(x))
    with pytest.raises(ct.jit.IRError, match="inlined_graph"):
        run_text(torch.jit.script(theirs).graph, [ours, converted(x)])


def test_a_failed_assertion_is_raised():
    graph = torch.jit.script(programs.early_return).graph
    with pytest.raises(RuntimeError, match="AssertionError: empty"):
        run_text(graph, [ct.zeros(0, 3), None, True])


# PyTorch cannot trace these.
UNTRACEABLE = ("allclose", "equal", "gradient", "nn.functional.max_unpool")


@pytest.mark.parametrize(
    "entry", [e for e in table.shared_with_pytorch() if not e.name.startswith(UNTRACEABLE)], ids=str
)
def test_traced_samples_of_every_op(entry):
    for sample in entry.samples(["float64" if "float64" in entry.dtypes else entry.dtypes[-1]]):
        call = sample.arguments(torch)
        tensors = find(torch.Tensor, call)

        def function(*inputs, call=call):
            remaining = iter(inputs)
            args, kwargs = replace(torch.Tensor, lambda _: next(remaining), call)
            return entry.function(torch)(*args, **kwargs)

        with sample:
            graph = torch.jit.trace(function, tuple(tensors), check_trace=False).graph
            found = run_text(graph, find(ct.Tensor, sample.arguments(ct)))
            # The text has only six digits of a number that was traced as a tensor.
            table.assert_same(table.plain(found), table.plain(sample.run(torch)), 1e-5)


# PyTorch's name for a parameter, and ours. A function of C's has letters for names.
RENAMED = {
    ("self", "input"), ("train", "training"), ("from", "from_"), ("other", "src"),
    ("test_element", "test_elements"), ("split_sizes", "split_size"), ("scales", "scales_w"),
    ("sections", "indices_or_sections"), ("indices", "indices_or_sections"),
    ("cudnn_enable", "cudnn_enabled"),
}  # fmt: skip
# Their text is that of `max(a, b)`, for PyTorch's parser too.
AMBIGUOUS = ("max.unary_out", "min.unary_out")


def parameters_that_take(schema):
    graph = torch.Graph()
    for argument in schema.arguments:
        graph.addInput().setType(argument.type)
    types = [value.type for value in ct.jit.parse_ir(str(graph)).inputs]
    forms = (form for form in forms_of(schema.name) if form.takes(types))
    return next((form.parameters_for(len(types)) for form in forms), [])


def test_each_of_pytorchs_schemas_is_refused_or_bound_by_name():
    pairs = []
    for schema in torch._C._jit_get_all_schemas():
        name = f"{schema.name}.{schema.overload_name}"
        if forms_of(schema.name) and "Tensor" in str(schema) and not name.endswith(AMBIGUOUS):
            bound = list(zip(schema.arguments, parameters_that_take(schema), strict=False))
            pairs += [(name, theirs.name.lower(), ours.name.lower()) for theirs, ours in bound[1:]]
    assert len(pairs) > 1500
    assert not [
        (name, theirs, ours)
        for name, theirs, ours in pairs
        if theirs != ours and (theirs, ours) not in RENAMED and ours not in "abcde"
    ]
