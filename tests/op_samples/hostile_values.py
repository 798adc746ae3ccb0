"""Wrong and extreme arguments, of every kind that a parameter can be annotated with."""

import math
import re

import numpy as np

import ctensor as ct

FAR = 2**62


def read_only(*shape):
    array = np.ones(shape)
    array.flags.writeable = False
    return ct.from_numpy(array)


def sparse_and_vast(grid):
    return ct.sparse_coo_tensor([[0, 2**39, 5, 5], [3, 0, 1, 1]], grid[0], (2**40, 4))


# Each is made from one 3 by 4 grid of ones, so some that meet in a call share their memory.
TENSORS = {
    "0-d": lambda grid: ct.tensor(1.0),
    "vector": lambda grid: grid[0].clone(),
    "grid": lambda grid: grid,
    "square": lambda grid: grid[:, 1:],
    "3 dims": lambda grid: grid.repeat(2, 1, 1),
    "4 dims": lambda grid: grid.repeat(2, 4, 1, 1),
    "5 dims": lambda grid: grid.repeat(1, 2, 2, 1, 1),
    "tracked": lambda grid: grid.clone().requires_grad_(),
    "computed": lambda grid: grid.clone().requires_grad_() * 2,
    "overlapping": lambda grid: grid.as_strided((3, 4), (1, 1)),
    "expanded": lambda grid: grid[:1].expand(3, 4),
    "read-only": lambda grid: read_only(3, 4),
    "nan": lambda grid: grid * math.nan,
    "infinite": lambda grid: grid * math.inf,
    "huge": lambda grid: grid * 1e300,
    "negative": lambda grid: grid.cumsum(1) * -2.5,
    "float32": lambda grid: grid.float(),
    "half": lambda grid: grid.half(),
    "bool": lambda grid: grid.bool(),
    "bytes": lambda grid: grid.byte() * 255,
    "empty": lambda grid: grid.new_empty(0),
    "no rows": lambda grid: grid.new_empty(0, 4),
    "no columns": lambda grid: grid.new_empty(3, 0),
    "no images": lambda grid: grid.new_empty(0, 4, 3, 4),
    "no pixels": lambda grid: grid.new_empty(2, 4, 0, 4),
    "vast and empty": lambda grid: grid.new_empty(0, 2**40),
    "empty and far": lambda grid: grid.as_strided((0, 4), (1, 2**40), 2**50),
    "vast stride": lambda grid: grid.as_strided((1, 4), (FAR, 1)),
    "64 dims": lambda grid: grid.new_ones([1] * 64),
    "uninitialised": lambda grid: ct.Tensor.__new__(ct.Tensor),
    "zeros": lambda grid: ct.zeros(4, dtype=ct.int64),
    "0-d index": lambda grid: ct.tensor(0),
    "no indices": lambda grid: ct.zeros(0, dtype=ct.int64),
    "far indices": lambda grid: ct.tensor([0, FAR, -FAR, -(2**63)]),
    "grid of indices": lambda grid: ct.tensor([[0, 1, 2, 4], [-1, 0, 0, 0], [3, -5, 0, 0]]),
    "sparse": lambda grid: grid.to_sparse(),
    "hybrid": lambda grid: grid.to_sparse(1).requires_grad_(),
    "sparse zeros": lambda grid: (grid * 0).to_sparse(),
    "sparse and vast": sparse_and_vast,
}

INTS = [0, 1, -1, 2, -3, 63, 64, 65, 2**40, FAR, 2**63 - 1, -(2**63), 2**64]
NUMBERS = [*INTS, True, -0.0, 0.5, 1e308, math.inf, math.nan, 10**400]
SHAPES = [
    (), (0,), (-1,), (-1, -1), (0, -1), (0, 0), (1, 0), (3, 4), (-2, -6), (FAR, 4), (0, FAR),
    (2**32, 2**32), (2**63 - 1, 2**63 - 1, 5), (1,) * 64, (1,) * 65,
]  # fmt: skip
WORDS = ["", "mean", "sum", "none", "max", "same", "nearest", "bilinear", "reflect", "cpu", "ij,jk"]
DTYPES = [ct.bool, ct.uint8, ct.int32, ct.int64, ct.float16, ct.bfloat16, ct.float32, ct.float64]
JUNK = [None, "mean", "", b"x", [], [None], [[1]], {}, ..., 1j, object(), ct.int8, ct.float16]
ARRAYS = [np.ones((3, 4))[::-1], np.ones(0), np.array(["a"]), bytearray(24), [[1, 2], [3]]]

POOLS = {
    "int": INTS,
    "bool": [True, False],
    "str": WORDS,
    "DType": DTYPES,
    "MemoryFormat": [ct.channels_last, ct.channels_last_3d, ct.contiguous_format],
    "Layout": [ct.sparse_coo],
    "Shape": SHAPES,
    **dict.fromkeys(["Ints", "OutputSize", "Lengths", "Sequence[int]"], SHAPES + INTS),
    **dict.fromkeys(["Number", "float", "Scales"], NUMBERS),
}
UNIONS = {
    "Mask": ["Tensor"],
    "Operand": ["Tensor", "Tensor", "Number"],
    "Any": ["Tensor", "Tensor", "Tensors", "Number", "Shape", "DType", "junk"],
}


def kinds_in(annotation):
    return [re.sub(r"^(builtins|dtypes)\.|Base$", "", kind) for kind in annotation.split(" | ")]


class Hostile:
    """Draws the arguments of one call. Each comes after a description of itself."""

    def __init__(self, rng):
        self.rng, self.grid, self.made = rng, ct.ones(3, 4, dtype=ct.float64), {None: None}

    def tensor(self, name):
        if name not in self.made:
            self.made[name] = TENSORS[name](self.grid)
        return self.made[name]

    def value(self, annotation):
        """Mostly of the annotated kind, since any other is refused early."""
        rng = self.rng
        kinds = [kind for kind in kinds_in(annotation) if kind != "None"]
        kind = rng.choice(kinds) if rng.random() < 0.9 else "junk"
        kind = rng.choice(UNIONS.get(kind, [kind]))
        if kind == "Tensor":
            name = rng.choice(list(TENSORS))
            return name, self.tensor(name)
        if kind in ("Tensors", "Indices", "Sequence[Tensor]"):
            names = rng.choices([*TENSORS, None], k=rng.randrange(4))
            return names, [self.tensor(name) for name in names]
        value = rng.choice(POOLS.get(kind, JUNK + NUMBERS + ARRAYS))
        return " ".join(repr(value).split())[:80], value
