"""What an entry of the table holds, and how its calls are made."""

import copy
import dataclasses
import operator
import warnings

import numpy as np

from op_samples.arguments import (
    EVERY_DTYPE,
    FLOATS,
    LAYOUTS,
    Drawn,
    Named,
    Tensor,
    X,
    find,
    replace,
)

ENTRIES = []
INTERNAL = ("ops.", "Tensor._alias", "Tensor._index", "Tensor._slice")

TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-5, "float64": 1e-12}


@dataclasses.dataclass
class Entry:
    """`name` is a path from the library, such as "add", "Tensor.view" or "nn.functional.gelu".

    `answer` takes a call's arguments as NumPy arrays. Its dtype is the one expected, except that
    a float stands for the dtype under test, or for float32 if that is no float.
    A call is a tuple of arguments, of which a last dict holds the keywords.
    """

    name: str
    answer: object
    calls: tuple
    dtypes: tuple = EVERY_DTYPE
    # The dtype of a floating-point result, where it does not follow from the one under test.
    result: str | None = None
    # The overload or internal op that these same arguments reach.
    runs: str | None = None
    # False at kinks, ties and infinities, where only PyTorch can say what the gradient should be.
    smooth: bool = True
    layouts: tuple = LAYOUTS
    # Why PyTorch gives another gradient, if it does.
    gradient_differs: str | None = None
    # False for an op that PyTorch lacks. Internal ones need not say so.
    in_pytorch: bool = True

    def __str__(self):
        return self.runs or self.name.rpartition(".")[2]

    def function(self, library):
        function = operator.attrgetter(self.name)(library)
        if not callable(function):
            return function.__get__
        writes = self.name.endswith("_") and self.name != "Tensor.__getitem__"
        return on_a_copy(function) if writes else function

    def samples(self, dtypes=None, layouts=("contiguous",)):
        return [
            Sample(self, call, dtype, layout)
            for dtype in dtypes or self.dtypes
            if dtype in self.dtypes
            for layout in layouts
            if layout in self.layouts
            for call in self.calls
        ]


def entry(name, answer, *calls, **fields):
    calls = tuple(call if type(call) is tuple else (call,) for call in calls)
    ENTRIES.append(Entry(name, answer, calls, **fields))


def shared_with_pytorch():
    return [x for x in ENTRIES if x.in_pytorch and not x.name.startswith(INTERNAL)]


def on_a_copy(in_place):
    def out_of_place(target, *args, **kwargs):
        target = target.clone()
        returned = in_place(target, *args, **kwargs)
        assert returned is target or returned is None
        return target

    return out_of_place


class Sample:
    """One call of an entry, in one dtype and layout. As a context, it names itself in a failure."""

    device = "cpu"

    def __init__(self, entry, call, dtype, layout):
        self.entry, self.call, self.dtype, self.layout = entry, call, dtype, layout
        rng = np.random.default_rng(0)
        split = (call[:-1], call[-1]) if isinstance(call[-1], dict) else (call, {})
        self.drawn = replace(Tensor, lambda tensor: tensor.draw(rng, dtype), split)
        if layout == "expanded":
            self.drawn = replace(Drawn, Drawn.expanded, self.drawn)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if error is not None:
            error.add_note(f"in {self.entry.name}{self.call}, {self.dtype}, {self.layout}")

    def on(self, device):
        twin = copy.copy(self)
        twin.device = device
        return twin

    def in_float64(self):
        """The same elements, with every floating-point tensor widened."""

        def widen(drawn):
            return dataclasses.replace(drawn, dtype="float64") if drawn.dtype in FLOATS else drawn

        twin = copy.copy(self)
        twin.drawn = replace(Drawn, widen, self.drawn)
        return twin

    def arguments(self, library, inputs=None):
        """The arguments and keywords. `inputs` stand in for the differentiable tensors."""
        remaining = iter(inputs or ())

        def build(drawn):
            if inputs and drawn.differentiable:
                return next(remaining)
            return drawn.tensor(library, self.layout, self.device)

        built = replace(Drawn, build, self.drawn)
        return replace(Named, lambda constant: getattr(library, constant.name), built)

    def inputs(self, library):
        """The differentiable tensors among the arguments."""
        wanted = [x for x in find(Drawn, self.drawn) if x.differentiable]
        return [x.tensor(library, self.layout, self.device) for x in wanted]

    def run(self, library, inputs=None, function=None):
        args, kwargs = self.arguments(library, inputs)
        return (function or self.entry.function(library))(*args, **kwargs)

    def expected(self):
        """Each output's dtype and elements."""
        args, kwargs = replace(Drawn, lambda drawn: drawn.values.copy(), self.drawn)
        with warnings.catch_warnings(action="ignore"):
            answers = outputs_of(self.entry.answer(*args, **kwargs))
        floating = self.entry.result or (self.dtype if self.dtype in FLOATS else "float32")

        def dtype_of(x):
            if type(x) is bool:
                return "python"
            return floating if x.dtype.kind == "f" else x.dtype.name.replace("uint64", "int64")

        return [(dtype_of(x), np.array(x)) for x in answers]


def outputs_of(result):
    return list(result) if isinstance(result, (tuple, list)) else [result]


def plain(result):
    """Each output's dtype and elements, from either library."""

    def one(x):
        if isinstance(x, bool):
            return "python", np.array(x)
        dtype, x = str(x.dtype).removeprefix("torch."), x.cpu()
        return dtype, (x.detach().double() if dtype in FLOATS else x).numpy().copy()

    return [one(x) for x in outputs_of(result)]


def assert_same(found, expected, tolerance=0):
    kinds = [[(dtype, x.shape) for dtype, x in outputs] for outputs in (found, expected)]
    assert kinds[0] == kinds[1], f"found {kinds[0]} but expected {kinds[1]}"
    for (dtype, ours), (_, wanted) in zip(found, expected, strict=True):
        if dtype in FLOATS:
            allowed = max(TOLERANCES[dtype], tolerance)
            same = np.allclose(ours, wanted, allowed, allowed, equal_nan=True)
        else:
            same = np.array_equal(ours, wanted.astype(ours.dtype))
        assert same, f"found\n{ours}\nbut expected\n{wanted}"


def in_floats(answer):
    """The answer of an op that turns integers into floats."""
    return lambda *args: answer(*[np.asarray(x, np.float64) for x in args])


def unary(kind=X):
    return (kind(3, 4),), (kind(),), (kind(2, 0),)


def binary(first=X, second=X):
    shapes = ((3, 4), (3, 4)), ((2, 1, 4), (3, 1)), ((3,), ()), ((), (3,)), ((), ()), ((0, 3), (3,))
    return tuple((first(*a), second(*b)) for a, b in shapes)


def with_number(number, first=X, second=X):
    return (first(3, 4), number), (number, second(3, 4))


def having(calls, *more):
    """Each call with more arguments."""
    return tuple((*call, *more) for call in calls)
