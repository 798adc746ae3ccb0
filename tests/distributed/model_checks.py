"""DistributedDataParallel against one process. Each function runs on every rank: see test_ranks.py."""

import copy
import itertools
import pickle

from pytest import raises, warns

import ctensor as ct
import ctensor.distributed as dist
from ctensor import nn
from ctensor.distributed import _work
from ctensor.nn.parallel import DistributedDataParallel
from ctensor.testing import assert_close
from ctensor.utils.checkpoint import checkpoint
from ctensor.utils.data import DataLoader, DistributedSampler

# One bucket, and a bucket for each parameter; gradients as copies, and as views.
OPTIONS = [
    {"bucket_cap_mb": cap, "gradient_as_bucket_view": as_views}
    for cap, as_views in itertools.product((None, 1e-9), (False, True))
]


def layers():
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Linear(4, 4)).double()


def batches(size):
    return ct.randn(size, 5, 4, dtype=ct.float64)


def gradients(model):
    return [x.grad if x.grad is None else x.grad.to_dense() for x in model.parameters()]


class Routed(nn.Module):
    """`route(layers, x, rank)` is its forward pass."""

    def __init__(self, route, parts=None):
        super().__init__()
        self.route, self.layers = route, parts or layers()

    def forward(self, x, rank):
        return self.route(self.layers, x, rank)


def square(model, x, rank):
    return model(x, rank).square().mean()


def compare(rank, size, module, backward=lambda *args: square(*args).backward(), **more):
    """Each rank's gradients must be the mean of those that `backward` leaves for each rank alone."""
    for options in OPTIONS:
        alone, shared = copy.deepcopy(module), copy.deepcopy(module)
        model = DistributedDataParallel(shared, **options, **more)
        for set_to_none in True, False, True:
            xs = batches(size)
            model.zero_grad(set_to_none), alone.zero_grad(set_to_none)
            backward(model, xs[rank], rank)
            for r in range(size):
                backward(alone, xs[r], r)
            assert_close(gradients(model), [g if g is None else g / size for g in gradients(alone)])


def plain(layers, x, rank):
    return layers(x)


def check_ranks_reach_the_weights_of_one_process(rank, size):
    def build(seed):
        ct.manual_seed(seed)
        stages = nn.Conv2d(1, 3, 3), nn.ReLU(), nn.Flatten(), nn.LayerNorm(12), nn.Linear(12, 3)
        return nn.Sequential(*stages).double()

    def train(model, batch, sampler):
        optimizer = ct.optim.AdamW(model.parameters(), lr=0.01)
        for epoch in range(2):
            sampler.set_epoch(epoch)
            for images, labels in DataLoader(examples, batch, sampler=sampler):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(images), labels).backward()
                optimizer.step()
        return model.state_dict()

    examples = [(ct.randn(1, 4, 4, dtype=ct.float64), i % 3) for i in range(48)]
    alone = train(build(0), 12, DistributedSampler(examples, 1, 0))
    assert not ct.allclose(alone["0.weight"], build(0)[0].weight)
    for options in OPTIONS:
        model = DistributedDataParallel(build(rank), **options)
        shared = train(model, 12 // size, DistributedSampler(examples))
        assert_close(shared, {f"module.{k}": x for k, x in alone.items()}, rtol=1e-9, atol=1e-9)
        dist.all_gather_object(everyones := [None] * size, shared)
        assert_close(shared, everyones[0], rtol=0, atol=0)


def check_buckets_set_out_during_the_backward_pass(rank, size):
    model, x = DistributedDataParallel(layers(), bucket_cap_mb=1e-9), batches(size)[rank]
    hidden, started = x.requires_grad_() * 1, []
    hidden.register_hook(lambda _: started.append(len(model._averager._round.sent)))
    model(hidden).sum().backward()
    assert started[0] >= 4 and not _work.unfinished()


def check_no_sync(rank, size):
    def accumulate(model, x, rank):
        if isinstance(model, DistributedDataParallel):
            with model.no_sync():
                square(model, x[:2], rank).backward()
        else:
            square(model, x[:2], rank).backward()
        square(model, x[2:], rank).backward()

    compare(rank, size, Routed(plain), accumulate)
    model = DistributedDataParallel(nn.Linear(1, 1))
    model(ct.zeros(1)).backward()
    with model.no_sync():
        model(ct.full((1,), float(rank))).backward()
    model.module(ct.full((1,), float(rank))).backward()
    assert model.module.weight.grad.item() == 2 * rank


def check_unused_parameters(rank, size):
    for find in False, True:
        by_rank = Routed(lambda layers, x, rank: layers[2 * (rank % 2)](x))
        compare(rank, size, by_rank, find_unused_parameters=find)
    compare(
        rank, size, Routed(lambda layers, x, rank: x.requires_grad_() * 2 if rank else layers(x))
    )


def check_tied_frozen_and_mixed_parameters(rank, size):
    module = Routed(lambda layers, x, rank: layers[3](layers[:3](x).float()))
    module.layers[2].weight = module.layers[0].weight
    module.layers[0].bias.requires_grad_(False)
    module.layers[3].float()
    compare(rank, size, module)


def check_a_parameter_that_thaws_is_averaged(rank, size):
    module = nn.Linear(1, 1)
    module.weight.requires_grad_(False)
    model = DistributedDataParallel(module)
    model(ct.ones(1)).backward()
    module.weight.requires_grad_()
    model(ct.full((1,), 2.0 * rank)).backward()
    assert module.weight.grad.item() == size - 1


def check_several_backward_passes(rank, size):
    def twice(model, x, rank):
        first, second = square(model, x[:2], rank), square(model, x[2:], rank)
        first.backward(retain_graph=True), second.backward(), first.backward()

    def with_a_penalty(model, x, rank):
        x = x.detach().requires_grad_()
        loss = square(model, x, rank)
        (slope,) = ct.autograd.grad(loss, x, create_graph=True)
        (loss + slope.square().sum()).backward()

    compare(rank, size, Routed(plain), twice)
    compare(rank, size, Routed(plain), with_a_penalty)


def check_checkpoints_that_share_a_layer(rank, size):
    for reentrant in False, True:

        def route(layers, x, rank, reentrant=reentrant):
            x = layers[0](x)
            for layer in [layers[3], layers[2], layers[3]][: 3 if rank else 1]:
                x = checkpoint(layer, x, use_reentrant=reentrant)
            return x

        compare(rank, size, Routed(route))


def check_sparse_gradients(rank, size):
    def route(layers, x, rank):
        return layers[1](layers[0](ct.tensor([rank, 0, rank])) * x[:3])

    module = Routed(route, nn.Sequential(nn.Embedding(6, 4, sparse=True), nn.Linear(4, 6)).double())
    compare(rank, size, module)
    square(DistributedDataParallel(module), batches(size)[rank], rank).backward()
    assert module.layers[0].weight.grad.is_sparse


def check_training_goes_on_after_a_failed_pass(rank, size):
    def fail_then_succeed(model, x, rank):
        if isinstance(model, DistributedDataParallel):
            hidden = x.clone().requires_grad_() * 1
            hidden.register_hook(lambda _: 1 / 0)
            with raises(ZeroDivisionError):
                square(model, hidden, rank).backward()
            model.zero_grad()
        square(model, x, rank).backward()

    compare(rank, size, Routed(plain), fail_then_succeed)


def check_buffers(rank, size):
    def run(**options):
        module = nn.BatchNorm1d(2)
        module.register_buffer("mask", ct.ones(1, dtype=ct.bool).expand(3))
        module.running_mean.fill_(rank)
        model = DistributedDataParallel(module, **options)
        at_start = module.running_mean[0].item()
        x = ct.randn(3, 2) + rank
        (model(x) + model(x)).sum().backward()
        model.eval()(x)
        dist.all_gather_object(means := [None] * size, module.running_mean.tolist())
        return at_start, means[0] == means[1]

    assert run() == (0, True)
    assert run(forward_sync_buffers=False) == (0, False)
    assert run(broadcast_buffers=False) == (rank, False)


def check_shared_batch_norm(rank, size):
    for options in {}, {"affine": False, "momentum": None}:
        alone = nn.Sequential(nn.Conv1d(4, 3, 1), nn.BatchNorm1d(3, **options)).double()
        nn.init.normal_(alone[1].weight if alone[1].affine else alone[0].bias)
        shared = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone))
        model = DistributedDataParallel(shared)
        # Rank r has r examples, and so rank 0 has none.
        xs = [ct.randn(r, 4, 5, dtype=ct.float64) + r for r in range(size)]
        output, expected = model(xs[rank]), alone(ct.cat(xs))
        assert_close(output, expected.split(list(range(size)))[rank])
        (output.sin().sum() * size).backward(), expected.sin().sum().backward()
        assert_close(gradients(shared), gradients(alone))
        assert_close(shared.state_dict(), alone.state_dict())


def check_copies_of_a_wrapper_train_too(rank, size):
    model = DistributedDataParallel(nn.Linear(1, 1))
    model(ct.ones(1)).backward()
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        twin.zero_grad()
        twin(ct.full((1,), 2.0 * rank)).backward()
        assert twin.module.weight.grad.item() == size - 1


def check_a_compiled_step_skips_no_collective(rank, size):
    model = DistributedDataParallel(nn.Linear(1, 1))

    def reduce(x):
        dist.all_reduce(total := x * 1)
        return total / size

    def train(x):
        model.zero_grad()
        model(x).sum().backward()
        return model.module.weight.grad

    for step in map(ct.jit.compile, (reduce, train)):
        with warns(Warning, match="runs eagerly"):
            means = [step(ct.full((1,), i + 2.0 * rank)).item() for i in range(4)]
        assert means == [i + size - 1 for i in range(4)]


def check_a_model_in_a_group(rank, size):
    pair = dist.new_group([size - 2, size - 1])
    if rank >= size - 2:
        model = DistributedDataParallel(nn.Linear(1, 1), process_group=pair)
        model(ct.full((1,), float(rank))).backward()
        assert model.module.weight.grad.item() == size - 1.5


def check_models_that_differ_are_refused_on_every_rank(rank, size):
    odd = rank == 1
    for module, message in [
        (nn.Linear(2, 2 + odd), r"weight of shape \[2, 2\].* rank 1 has weight of shape \[3, 2\]"),
        (nn.Linear(2, 2, bias=not odd), "rank 1 has nothing"),
        (nn.Linear(2, 2, dtype=ct.float64 if odd else None), "float64"),
        (nn.Linear(2, 2).requires_grad_(not odd), "requires_grad=False"),
    ]:
        with raises(RuntimeError, match=f"same model on every rank.*{message}"):
            DistributedDataParallel(module)


def check_a_rank_with_a_batch_too_many(rank, size):
    model = DistributedDataParallel(nn.Linear(1, 1))
    with raises(RuntimeError, match=r"called barrier\(\), but rank 1 called backward"):
        model(ct.ones(1)).backward() if rank == 1 else dist.barrier()


def check_a_rank_that_evaluates_alone(rank, size):
    model = DistributedDataParallel(nn.BatchNorm1d(1)).eval()
    with raises(RuntimeError, match=r"rank 0 called the buffer broadcast in Distr.*'s forward"):
        model(ct.ones(1, 1)) if rank == 0 else dist.barrier()


def check_refusals(rank, size):
    with raises(RuntimeError, match="not needed"):
        DistributedDataParallel(nn.ReLU())
    with raises(ValueError, match="device_ids"):
        DistributedDataParallel(layers(), device_ids=[0])
    with raises(NotImplementedError, match="mixed_precision"):
        DistributedDataParallel(layers(), mixed_precision=True)
