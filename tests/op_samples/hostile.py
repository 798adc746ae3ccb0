"""Call everything with wrong and extreme arguments: `python -m op_samples.hostile SEED CALLS`.

Each op is called, internal ones too, and then each public function, method and attribute. A call is
printed before it is made, so the last line of a crashed or hung run names the culprit.
"""

import faulthandler
import os
import random
import resource
import sys
import warnings

import numpy as np

import ctensor as ct
from ctensor._callables import Function
from op_samples import ENTRIES
from op_samples.arguments import find
from op_samples.declared import DENSE_OPS
from op_samples.hostile_public import hostile_call, parameters_of, public_functions
from op_samples.hostile_values import INTS, Hostile

MEMORY_LIMIT = 4 << 30
SECONDS_FOR_A_CALL = 60
# What an op may raise. A function written in Python may also fail where it uses an argument.
REFUSALS = (RuntimeError, TypeError, ValueError, IndexError, OverflowError, MemoryError)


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
    hostile, arguments, changes = Hostile(rng), good_arguments(annotations, sample), {}
    has_in_place_form = isinstance(getattr(ct.Tensor, f"{op.name}_", None), Function)
    function = Function(op, has_in_place_form and rng.random() < 0.3)
    function.__name__ = op.name + "_" * function.in_place
    if not function.in_place and rng.random() < 0.1:
        annotations["out"] = "Tensor"
    for name in rng.choices(list(annotations), k=rng.randint(1, 3)):
        changes[name], arguments[name] = hostile.value(annotations[name])
    announce(function.__name__, sample and sample.call, changes)
    return succeeds(lambda: use(function(**arguments)))


def try_public(path, function, rng):
    args, kwargs, changes = hostile_call(path, parameters_of(function), Hostile(rng))
    announce(path, changes)
    outcome = succeeds(lambda: use(function(*args, **kwargs)), Exception)
    # A function that writes, or that fails half way, must leave its tensors fit for use.
    succeeds(lambda: use(args[:1]))
    return outcome


def restore_settings():
    ct.set_default_device("cpu")
    ct.set_default_dtype(ct.float32)
    ct.set_grad_enabled(True)
    ct.set_num_threads(1)
    ct.set_printoptions(profile="default")


def try_subscript(rng):
    hostile = Hostile(rng)
    name, tensor = hostile.value("Tensor")
    items = [hostile.value("int | Tensor") for _ in range(3)]
    bounds = slice(*rng.choices([None, *INTS], k=3))
    items = rng.sample([*items, (bounds, bounds), (None, None), (..., ...)], rng.randint(1, 3))
    described, value = hostile.value("Operand")
    announce(name, [text for text, _ in items], described)
    if isinstance(tensor, ct.Tensor):
        index = tuple(item for _, item in items)
        succeeds(lambda: use(tensor[index]))
        succeeds(lambda: tensor.__setitem__(index, value))


def succeeds(call, refusals=REFUSALS):
    try:
        call()
    except SystemError:
        raise
    except refusals:
        return False
    return True


def use(result):
    """Touch every element, forwards and backwards."""
    for tensor in find(ct.Tensor, list(result)[:3] if isinstance(result, tuple) else result):
        total = tensor.clone().sum()
        if total.requires_grad:
            total.backward()


def try_ops(rng, calls):
    outcomes = []
    # The internal sparse ops trust their callers, and are reached through those.
    for op in DENSE_OPS:
        samples = samples_of(op)
        outcomes += [try_op(op, samples, rng) for _ in range(calls)]
    return outcomes


def try_public_functions(rng, calls):
    outcomes = []
    for path, function in public_functions().items():
        # `try_ops` has done most of the work for the spellings of an op.
        for _ in range(1 + calls // (15 if isinstance(function, Function) else 3)):
            outcomes.append(try_public(path, function, rng))
            restore_settings()
    return outcomes


def main(seed, calls):
    # AddressSanitizer reserves terabytes of addresses, and is given a limit of its own.
    if sys.platform == "linux" and "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    warnings.simplefilter("ignore")
    rng = random.Random(seed)
    for outcomes in try_ops(rng, calls), try_public_functions(rng, calls):
        assert np.mean(outcomes) > 0.25, "too few calls got past the checks to prove anything"
    for _ in range(20 * calls):
        try_subscript(rng)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
