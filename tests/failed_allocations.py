"""Work that is tried again with a little more memory each time, so that each allocation fails once.

test_failed_allocations.py runs this file, since memory that earlier tests freed would escape the cap.
"""

import functools
import itertools
import resource
import sys

from scarce_memory import address_space, capped, in_child

import ctensor as ct
from ctensor import optim
from ctensor.nn import functional

MEBIBYTE = 1 << 20


def until_it_fits(work, more=MEBIBYTE // 8):
    """What `work` gives in the end, and the errors on the way."""
    start, errors = address_space(), []
    for room in itertools.count(0, more):
        try:
            with capped(resource.RLIMIT_AS, start + room):
                return work(), errors
        except MemoryError as error:
            errors.append(str(error))


def leaf(*shape):
    return ct.randn(shape, requires_grad=True)


def kernel(op, *shapes):
    inputs = [leaf(*shape) for shape in shapes]

    def work():
        result = op(*inputs)
        return result, *ct.autograd.grad(result.sum(), inputs)

    found, errors = until_it_fits(work)
    assert any("working memory" in error for error in errors)
    assert all(map(ct.equal, found, work()))


def kernel_on_new_workers():
    ct.set_num_threads(8)
    ct.ones(MEBIBYTE).exp_()
    kernel(lambda x: functional.avg_pool2d(x, 2), (1, 8, 2, 50_000))


def kernel_beside_a_full_cache():
    values = ct.randn(MEBIBYTE // 4)
    sort = functools.partial(values.argsort, stable=True)
    ct.empty(64 * MEBIBYTE, dtype=ct.uint8), ct.empty_like(values, dtype=ct.int64)
    _, errors = until_it_fits(sort, more=1 << 12)
    assert len(errors) == 1


def wide_backward_pass():
    leaves = [leaf(1) for _ in range(20_000)]
    total = ct.cat(leaves).sum()
    gradients, errors = until_it_fits(
        lambda: ct.autograd.grad(total, leaves, retain_graph=True), MEBIBYTE // 16
    )
    assert errors and ct.cat(gradients).eq(1).all()
    until_it_fits(lambda: total.backward(retain_graph=True))


def deep_backward_pass():
    def work():
        x = y = ct.ones(1, requires_grad=True)
        for _ in range(5000):
            y = y * x
        y.backward()
        return x.grad

    gradient, errors = until_it_fits(work)
    assert errors and gradient == 5001


def training(kind, prepare=lambda step: step):
    weight, x = leaf(256, 512), ct.randn(512, 256)
    optimizer = kind([weight])

    def closure():
        optimizer.zero_grad()
        loss = (weight @ x).square().mean()
        loss.backward()
        return loss.detach()

    step = prepare(lambda: optimizer.step(closure))
    outcomes = [until_it_fits(step, MEBIBYTE // 4) for _ in range(4)]
    assert outcomes[0][1] and outcomes[-1][0] < outcomes[0][0]
    return step


def compiled_training():
    assert training(optim.Adam, ct.jit.compile).replays >= 2


def compiled_step_in_each_phase():
    """The first call, the capture, the first replay and a later one, each with nothing cached."""
    a, b, kept = ct.randn(512, 256), ct.randn(256, 512), []
    step = ct.jit.compile(lambda: (a @ b).tanh() @ a)
    for _ in range(4):
        kept.append(until_it_fits(step))
    expected = (a @ b).tanh() @ a
    assert step.replays >= 2 and all(found.equal(expected) for found, _ in kept)
    assert kept[0][1] and kept[-1][1]


OPTIMIZERS = [
    optim.Adam,
    optim.Adagrad,
    optim.NAdam,
    functools.partial(optim.AdamW, amsgrad=True),
    functools.partial(optim.SGD, momentum=0.9),
    functools.partial(optim.LBFGS, max_iter=2),
]
CHECKS = [
    functools.partial(kernel, ct.mm, (300, 700), (700, 500)),
    functools.partial(kernel, functional.conv2d, (2, 8, 64, 64), (32, 8, 5, 5)),
    functools.partial(kernel, functional.conv2d, (2, 64, 32, 32), (64, 64, 3, 3)),
    functools.partial(kernel, functional.scaled_dot_product_attention, *[(1, 1, 256, 512)] * 3),
    functools.partial(kernel, lambda x, w: functional.layer_norm(x, w.shape, w), (4, 50_000), (50_000,)),
    functools.partial(kernel, lambda x: x.sort().values, (100_000,)),
    kernel_on_new_workers,
    kernel_beside_a_full_cache,
    wide_backward_pass,
    deep_backward_pass,
    *(functools.partial(training, kind) for kind in OPTIMIZERS),
    compiled_training,
    compiled_step_in_each_phase,
]  # fmt: skip

if __name__ == "__main__":
    ct.manual_seed(0)
    ct.set_num_threads(1)
    ct.jit.compile(ct.relu)  # An import that fails for want of memory is not ours to survive.
    failed = [f"{check} ended with {code}" for check in CHECKS if (code := in_child(check))]
    sys.exit("\n".join(failed) or None)
