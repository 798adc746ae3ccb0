"""Call every dense op with wrong and extreme arguments: `python -m op_samples.hostile SEED CALLS`.

Each call is printed before it is made, so the last line of a crashed or hung run names the culprit.
"""

import faulthandler
import math
import random
import resource
import sys
import warnings

import numpy as np

import ctensor as ct
from ctensor._callables import Function
from ctensor.ops._declare import OPS
from op_samples import ENTRIES
from op_samples.arguments import find

MEMORY_LIMIT = 4 << 30
SECONDS_FOR_A_CALL = 60


def read_only(*shape):
    array = np.ones(shape)
    array.flags.writeable = False
    return ct.from_numpy(array)


def hostile_tensors():
    grid, far = ct.ones(3, 4, dtype=ct.float64), 2**62
    return {
        "0-d": ct.tensor(1.0),
        "vector": grid[0].clone(),
        "grid": grid,
        "tracked": grid.clone().requires_grad_(),
        "computed": grid.clone().requires_grad_() * 2,
        "overlapping": grid.as_strided((3, 4), (1, 1)),
        "expanded": grid[:1].expand(3, 4),
        "read-only": read_only(3, 4),
        "nan": grid * math.nan,
        "half": grid.half(),
        "bool": grid.bool(),
        "bytes": grid.byte() * 255,
        "empty": grid.new_empty(0),
        "no rows": grid.new_empty(0, 4),
        "no columns": grid.new_empty(3, 0),
        "vast and empty": grid.new_empty(0, 2**40),
        "empty and far": grid.as_strided((0, 4), (1, 2**40), 2**50),
        "vast stride": grid.as_strided((1, 4), (far, 1)),
        "64 dims": grid.new_ones([1] * 64),
        "uninitialised": ct.Tensor.__new__(ct.Tensor),
        "zeros": ct.zeros(4, dtype=ct.int64),
        "0-d index": ct.tensor(0),
        "no indices": ct.zeros(0, dtype=ct.int64),
        "far indices": ct.tensor([0, far, -far, -(2**63)]),
        "grid of indices": ct.tensor([[0, 1, 2, 4], [-1, 0, 0, 0], [3, -5, 0, 0]]),
    }


INTS = [0, 1, -1, 2, -3, 63, 64, 65, 2**40, 2**62, 2**63 - 1, -(2**63), 2**64]
NUMBERS = [*INTS, True, -0.0, 0.5, 1e308, math.inf, math.nan, 10**400]
SHAPES = [
    (), (0,), (-1,), (-1, -1), (0, -1), (0, 0), (1, 0), (3, 4), (-2, -6), (2**62, 4), (0, 2**62),
    (2**32, 2**32), (2**63 - 1, 2**63 - 1, 5), (1,) * 64, (1,) * 65,
]  # fmt: skip
JUNK = [None, "mean", "", b"x", [], [None], [[1]], {}, ..., 1j, object(), ct.int8, ct.float16]


def hostile_value(rng, annotation, tensors):
    """A description and a value, mostly of the annotated kind, since any other is refused early."""
    kind = annotation.removesuffix(" | None") if rng.random() < 0.9 else None
    if kind in ("Tensor", "Mask") or (kind == "Operand" and rng.random() < 0.6):
        name = rng.choice(list(tensors))
        return name, tensors[name]
    if kind in ("Tensors", "Indices"):
        names = rng.choices([*tensors, None], k=rng.randrange(4))
        return names, [tensors.get(name) for name in names]
    pools = {"int": INTS, "Ints": SHAPES + INTS, "Shape": SHAPES, "bool": [True, False]}
    pools |= dict.fromkeys(["Number", "Operand", "float"], NUMBERS)
    value = rng.choice(pools.get(kind, JUNK + NUMBERS))
    return repr(value)[:80], value


def samples_of(op):
    return [
        sample
        for entry in ENTRIES
        if op.name in (entry.runs, entry.name.rpartition(".")[2].rstrip("_"))
        for sample in entry.samples(["int64", "float64"])
    ]


def good_arguments(annotations, sample):
    """Arguments from which to stray, by name. Random ops and optimizer steps have no samples."""
    if sample:
        args, kwargs = sample.arguments(ct, [x.requires_grad_().clone() for x in sample.inputs(ct)])
        return dict(zip(annotations, args, strict=False)) | kwargs
    special = {"step": ct.ones(()), "generator": None}
    return {
        name: special.get(name, ct.ones(3, 4, dtype=ct.float64) if "Tensor" in kind else 1)
        for name, kind in annotations.items()
    }


def announce(*call):
    """If the call hangs, even in a kernel, the process prints its stack and exits."""
    print(*call, flush=True)
    faulthandler.dump_traceback_later(SECONDS_FOR_A_CALL, exit=True)


def try_op(op, samples, rng):
    annotations = dict(op.declaration.__annotations__)
    del annotations["return"]
    sample = rng.choice(samples) if samples else None
    tensors, arguments, changes = hostile_tensors(), good_arguments(annotations, sample), {}
    has_in_place_form = isinstance(getattr(ct.Tensor, f"{op.name}_", None), Function)
    function = Function(op, has_in_place_form and rng.random() < 0.3)
    function.__name__ = op.name + "_" * function.in_place
    if not function.in_place and rng.random() < 0.1:
        annotations["out"] = "Tensor"
    for name in rng.choices(list(annotations), k=rng.randint(1, 3)):
        changes[name], arguments[name] = hostile_value(rng, annotations[name], tensors)
    announce(function.__name__, sample and sample.call, changes)
    return succeeds(lambda: use(function(**arguments)))


def try_subscript(rng):
    tensors = hostile_tensors()
    name, tensor = hostile_value(rng, "Tensor", tensors)
    items = [hostile_value(rng, rng.choice(["int", "Tensor"]), tensors) for _ in range(3)]
    bounds = slice(*rng.choices([None, *INTS], k=3))
    items = rng.sample([*items, (bounds, bounds), (None, None), (..., ...)], rng.randint(1, 3))
    described, value = hostile_value(rng, "Operand", tensors)
    announce(name, [text for text, _ in items], described)
    if isinstance(tensor, ct.Tensor):
        index = tuple(item for _, item in items)
        succeeds(lambda: use(tensor[index]))
        succeeds(lambda: tensor.__setitem__(index, value))


def succeeds(call):
    try:
        call()
    except (RuntimeError, TypeError, ValueError, IndexError, OverflowError, MemoryError):
        return False
    return True


def use(result):
    """Touch every element, forwards and backwards."""
    for tensor in find(ct.Tensor, list(result)[:3] if isinstance(result, tuple) else result):
        total = tensor.clone().sum()
        if total.requires_grad:
            total.backward()


def main(seed, calls_for_each_op):
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    warnings.simplefilter("ignore")
    rng = random.Random(seed)
    outcomes = []
    for op in OPS:
        if "sparse" not in op.declaration.__module__:
            samples = samples_of(op)
            outcomes += [try_op(op, samples, rng) for _ in range(calls_for_each_op)]
    for _ in range(20 * calls_for_each_op):
        try_subscript(rng)
    assert np.mean(outcomes) > 0.25, "too few calls got past the checks to prove anything"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
