"""Descriptions of arguments, which become NumPy arrays or either library's tensors."""

from dataclasses import dataclass

import numpy as np

BOOL = ("bool",)
SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = ("uint8", *SIGNED)
FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = INTEGERS + FLOATS
EVERY_DTYPE = BOOL + NUMBERS

LAYOUTS = ("contiguous", "transposed", "stepped", "expanded")


def rounded(values, dtype):
    """The nearby values that `dtype` holds. Floats stay float64, so that answers are accurate."""
    if dtype not in FLOATS:
        return values.astype(dtype)
    if dtype == "bfloat16":
        values = np.array(values.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
        return values.astype(np.float64)
    return values.astype(dtype).astype(np.float64)


@dataclass
class Drawn:
    """A tensor argument whose elements have been chosen."""

    values: np.ndarray
    dtype: str
    differentiable: bool
    may_expand: bool = False

    def expanded(self):
        if not self.may_expand or self.values.ndim == 0:
            return self
        values = np.broadcast_to(self.values[:1], self.values.shape)
        return Drawn(values, self.dtype, self.differentiable, True)

    def tensor(self, library, layout="contiguous", device="cpu"):
        def copy_of(values):
            return library.from_numpy(values.copy()).to(getattr(library, self.dtype)).to(device)

        values, dims = self.values, range(self.values.ndim)
        if layout == "transposed":
            return copy_of(values.T).permute(tuple(reversed(dims))).detach()
        if layout == "stepped":
            every_other = (*[slice(1, None, 2) for _ in dims], 1)
            padded = np.full([2 * size + 1 for size in values.shape] + [2], 77).astype(values.dtype)
            padded[every_other] = values
            return copy_of(padded)[every_other].detach()
        if layout == "expanded" and self.may_expand and dims:
            return copy_of(values[:1]).expand(values.shape).detach()
        return copy_of(values)


class Tensor:
    """A tensor argument. Unless it has a dtype of its own, it takes the one under test."""

    def draw(self, rng, dtype):
        raise NotImplementedError


class X(Tensor):
    """Random elements of either sign, not near zero."""

    sizes, signed = (0.25, 3), True

    def __init__(self, *shape, dtype=None, constant=False):
        self.shape, self.dtype, self.constant = shape, dtype, constant

    def draw(self, rng, dtype):
        dtype = self.dtype or dtype
        if dtype in FLOATS:
            values = rng.uniform(*self.sizes, self.shape)
        else:
            values = rng.integers(*((0, 2) if dtype == "bool" else (1, 6)), self.shape)
        if self.signed and dtype in SIGNED + FLOATS:
            values = values * rng.choice([-1, 1], self.shape)
        differentiable = dtype in FLOATS and not self.constant
        return Drawn(rounded(np.array(values), dtype), dtype, differentiable, may_expand=True)

    def __repr__(self):
        return f"{type(self).__name__}{list(self.shape)}"


class Positive(X):
    signed = False


class Small(X):
    """Between -1 and 1."""

    sizes = (0.1, 0.9)


class Probability(Small):
    signed = False


class Mask(X):
    def __init__(self, *shape):
        super().__init__(*shape, dtype="bool")


class Given(Tensor):
    """These very elements."""

    def __init__(self, values, dtype=None):
        self.values, self.dtype = np.array(values), dtype

    def draw(self, rng, dtype):
        dtype = self.dtype or dtype
        return Drawn(rounded(self.values, dtype), dtype, dtype in FLOATS)

    def __repr__(self):
        return f"{type(self).__name__}({self.values.tolist()})"


class Index(Given):
    def __init__(self, values, dtype="int64"):
        super().__init__(values, dtype)


@dataclass
class Named:
    """A constant that each library has its own object for, such as `float32`."""

    name: str


def replace(kind, function, value):
    """`value`, with `function` applied to each `kind` inside its lists, tuples and dicts."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: replace(kind, function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(replace(kind, function, item) for item in value)
    return value


def find(kind, value):
    found = []
    replace(kind, found.append, value)
    return found


EDGES = Given([0.0, -0.0, 1.0, -1.0, 0.5, 2.5, np.inf, -np.inf, np.nan])
EDGES_DOWN = Given(EDGES.values[:, None])
