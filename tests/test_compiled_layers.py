"""Nothing in the library's own code keeps an ordinary step from being replayed, or goes stale."""

import contextlib

import pytest
from compiled_steps import compare
from distribution_samples import DISTRIBUTIONS, KL_PAIRS
from layer_samples import LAYERS

import ctensor as ct
from ctensor import distributions as D
from ctensor import func, linalg, nn, optim
from ctensor.autograd import forward_ad
from ctensor.nn import functional as F
from ctensor.nn.utils import parametrizations, parametrize
from ctensor.optim import swa_utils


def is_replayed(build, draw, calls=5):
    """`build()` gives a step, and the modules that it changes. `draw()` gives its arguments."""

    def program(prepare):
        step, *modules = build()
        step = prepare(step)
        for _ in range(calls):
            yield step(*draw())
            yield [state_of(module) for module in modules]

    return compare(program).replays >= calls - 3


def state_of(module):
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def mlp(inputs=4, outputs=4):
    return nn.Sequential(nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, outputs))


def rows():
    return [ct.randn(6, 4)]


def tensors_in(tree):
    if isinstance(tree, tuple):
        return [tensor for branch in tree for tensor in tensors_in(branch)]
    return [] if tree is None else [tree]


def test_every_class_has_a_sample():
    classes = {name for name in nn.__all__ if isinstance(getattr(nn, name), type)}
    parts = """
        Buffer Module ModuleDict ModuleList Parameter ParameterDict ParameterList RNNBase RNNCellBase
        Sequential TransformerDecoder TransformerDecoderLayer TransformerEncoderLayer
    """
    assert classes - {label.split()[0] for label in LAYERS} == set(parts.split())


@pytest.mark.parametrize("label", LAYERS)
def test_a_layer_trains_and_evaluates(label):
    build, draw = LAYERS[label]

    def program(prepare):
        layer = build()
        layer(*draw())  # gives a lazy one its parameters
        optimizer = optim.SGD([{"params": list(layer.parameters())}], 0.01)

        @prepare
        def step(*inputs):
            outputs = tensors_in(layer(*inputs))
            descend(optimizer, sum(output.sin().sum() for output in outputs))
            return [output.detach() for output in outputs]

        for training in [True] * 4 + [False] * 2 + [True]:
            layer.train(training)
            inputs = [x.requires_grad_(x.is_floating_point()) for x in draw()]
            yield step(*inputs), [x.grad for x in inputs], state_of(layer)

    assert compare(program).replays >= 3


def shrunk(name, factor):
    """A sample distribution whose parameters depend on `factor`."""
    return DISTRIBUTIONS[name](D, lambda values: ct.tensor(values, dtype=ct.float64) * factor)


def factors():
    return [(0.9 + ct.rand(()) / 10).double().requires_grad_()]


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_distribution_is_validated_sampled_and_differentiated(name):
    def step(factor):
        distribution = shrunk(name, factor)
        sample = (distribution.rsample if distribution.has_rsample else distribution.sample)((3,))
        total = distribution.log_prob(sample).sum() + sample.sum()
        for member in "mean", "mode", "variance", "entropy":
            with contextlib.suppress(NotImplementedError):
                value = getattr(distribution, member)
                total = total + (value() if callable(value) else value).nan_to_num(0, 0, 0).sum()
        return sample.detach(), ct.autograd.grad(total, factor), total.detach()

    assert is_replayed(lambda: [step], factors)


def test_divergences():
    @ct.no_grad()
    def step(first, second):
        return [D.kl_divergence(shrunk(p, first), shrunk(q, second)) for p, q in KL_PAIRS]

    assert is_replayed(lambda: [step], lambda: factors() + factors(), calls=4)


def vae():
    model = nn.ModuleList([mlp(), mlp(2)])
    optimizer = optim.Adam(model.parameters())

    def step(x):
        mean, log_scale = model[0](x).chunk(2, -1)
        posterior = D.Normal(mean, log_scale.exp())
        error = F.binary_cross_entropy(model[1](posterior.rsample()).sigmoid(), x.sigmoid())
        return descend(optimizer, error + D.kl_divergence(posterior, D.Normal(0, 1)).mean())

    return step, model


def ppo():
    model = mlp()
    optimizer = optim.Adam(model.parameters())

    def step(x):
        policy, advantage = D.Categorical(logits=model(x)), x[:, 0]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        ratio = (policy.log_prob(policy.sample()) + 1.4).exp()
        gain = ct.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage) + policy.entropy() / 100
        optimizer.zero_grad()
        (-gain.mean()).backward()
        nn.utils.clip_grad_value_(model.parameters(), 0.1)
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.2, error_if_nonfinite=True)
        optimizer.step()
        return norm

    return step, model


def gan():
    maker, critic = mlp(), nn.Sequential(nn.utils.spectral_norm(nn.Linear(4, 8)), mlp(8, 1))
    for_maker, for_critic = (optim.RMSprop(each.parameters()) for each in (maker, critic))

    def step(real):
        fake = maker(ct.randn_like(real))
        between = real.lerp(fake.detach(), ct.rand(len(real), 1)).requires_grad_()
        (slope,) = ct.autograd.grad(critic(between).sum(), between, create_graph=True)
        penalty = (slope.norm(dim=1) - 1).square().mean()
        descend(for_critic, critic(fake.detach()).mean() - critic(real).mean() + penalty)
        return descend(for_maker, -critic(fake).mean())

    return step, maker, critic


def diffusion():
    model, kept = nn.Sequential(nn.BatchNorm1d(5), mlp(5)), ct.linspace(0.99, 0.9, 50).cumprod(0)
    optimizer = optim.AdamW(model.parameters())
    averages = [
        swa_utils.AveragedModel(model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.9)),
        swa_utils.AveragedModel(model, avg_fn=swa_utils.get_swa_avg_fn(), use_buffers=True),
    ]

    def step(x):
        time, noise = ct.randint(50, (len(x), 1)), ct.randn_like(x)
        noisy = kept[time].sqrt() * x + (1 - kept[time]).sqrt() * noise
        with ct.autocast("cpu"):
            loss = F.mse_loss(model(ct.cat([noisy, time / 50], 1)), noise)
        descend(optimizer, loss)
        for average in averages:
            average.update_parameters(model)
        return loss.detach()

    return step, model, *averages


def gaussian_process():
    model = mlp()
    optimizer = optim.Adam(model.parameters())

    def step(x):
        covariance = (-ct.cdist(model(x), model(x)).square()).exp() + ct.eye(len(x)) / 10
        fit = D.MultivariateNormal(ct.zeros(len(x)), covariance).log_prob(x[:, 0])
        return descend(optimizer, linalg.solve(covariance, x).square().mean() - fit)

    return step, model


def meta_learning():
    model = mlp()
    optimizer = optim.Adam(model.parameters())

    def error(params, x):
        return (func.functional_call(model, params, x) - x).square().mean()

    def step(x):
        params = dict(model.named_parameters())
        grads = func.vmap(func.grad(error), (None, 0))(params, x[:3])
        adapted = {name: params[name] - grads[name].mean(0) for name in params}
        return descend(optimizer, error(adapted, x[3:]))

    return step, model


def jacobians():
    model = mlp()
    optimizer = optim.SGD(model.parameters(), 0.01)

    def step(x):
        with forward_ad.dual_level():
            slope = forward_ad.unpack_dual(model(forward_ad.make_dual(x, x.cos()))).tangent
        curvature = func.hessian(lambda row: model(row).sum())(x[0])
        noisy = func.vmap(lambda row: (F.dropout(row), x.sum()), 0, (0, None), "different")(x)[0]
        volume = func.jacrev(model)(noisy[1]).det() + func.jacfwd(model)(x[2]).trace()
        return descend(optimizer, slope.square().mean() + curvature.trace() + volume)

    return step, model


@pytest.mark.parametrize(
    "build", [vae, ppo, gan, diffusion, gaussian_process, meta_learning, jacobians]
)
def test_a_whole_step(build):
    assert is_replayed(build, rows, calls=7)


def slopes_of_det(A):
    A = A.detach().requires_grad_()
    return ct.autograd.grad(A.det(), A)


EYE, ONES = ct.eye(3), ct.ones(3, 3)


@pytest.mark.parametrize(
    ("function", "rare"),
    [
        (slopes_of_det, ONES.triu() - EYE),
        (linalg.matrix_exp, 20 * ONES),
        (linalg.eigh, ONES / 0),
        (ct.std, 1e30 * EYE),
        (ct.std, 1e-30 * EYE),
        (lambda x: F.binary_cross_entropy(ONES / 2, ONES, weight=x), ONES * ct.nan),
    ],
)
def test_a_replay_takes_a_rare_path_that_its_capture_did_not(function, rare):
    def program(prepare):
        step = prepare(function)
        yield [step(x) for x in (EYE, EYE, rare, EYE)]

    assert compare(program).replays == 2


@pytest.mark.parametrize(
    ("function", "bad", "error", "words"),
    [
        (lambda x: D.Normal(0, x + 1).mean, -ONES, ValueError, "parameter scale .*Normal"),
        (lambda x: D.Bernoulli(0.5).log_prob(x), ONES / 2, ValueError, "value argument .*Bernoulli"),
        (lambda x: D.MultivariateNormal(x[0], x).mean, -EYE, ValueError, "PositiveDefinite"),
        (lambda x: F.binary_cross_entropy(x, ONES), 2 * ONES, RuntimeError, "input should be"),
        (lambda x: F.binary_cross_entropy(ONES, x), -ONES, RuntimeError, "target should be"),
        (lambda x: F.gaussian_nll_loss(x, x, x), -ONES, ValueError, "var has negative"),
        (lambda x: nn.utils.get_total_norm(x, 2, True), ONES / 0, RuntimeError, "non-finite"),
        (lambda x: x.cov(aweights=x[0] + 1), -2 * ONES, RuntimeError, "cannot be negative"),
        (lambda x: x.repeat_interleave(x[0].long(), 0, output_size=1), ONES, RuntimeError, "add up"),
        (linalg.inv, ONES, linalg.LinAlgError, "linalg.inv: .* singular"),
        (linalg.cholesky, ONES, linalg.LinAlgError, "not positive-definite"),
        (linalg.svdvals, ONES / 0, linalg.LinAlgError, "non-finite"),
    ],
)  # fmt: skip
def test_a_check_raises_the_same_error_in_a_capture_and_a_replay(function, bad, error, words):
    step, messages = ct.jit.compile(function), []
    for checked in function, step:
        with pytest.raises(error, match=words) as raised:
            checked(bad)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]
    step(EYE), step(EYE)
    with pytest.raises(error, match=words) as raised:
        step(bad)
    assert raised.type is error
    assert step.replays == 1


@pytest.mark.parametrize("attempt", [linalg.cholesky, lambda x: x[x.long()].sum(0), ct.poisson])
def test_a_step_that_catches_an_error_is_not_replayed(attempt):
    @ct.jit.compile
    def step(x):
        try:
            return attempt(x).isfinite().all()
        except (RuntimeError, IndexError):
            return ct.tensor(False)

    with pytest.warns(ct.jit.EagerWarning, match="catches an error"):
        assert [step(x).item() for x in (-9 * EYE, -9 * EYE, EYE)] == [False, False, True]


def test_a_replay_follows_the_scale_of_a_grad_scaler():
    def program(prepare):
        model, scaler = mlp(), ct.amp.GradScaler("cpu", growth_interval=1)
        optimizer = optim.SGD(model.parameters(), 0.1)
        step = prepare(lambda x: scaler.scale(model(x).square().mean()).backward())
        for _ in range(5):
            optimizer.zero_grad()
            step(*rows())
            scaler.step(optimizer)
            scaler.update()
            yield state_of(model)

    assert compare(program).replays == 3


def test_a_weight_that_is_cached_around_a_step_does_not_outlive_its_block():
    layer, x = parametrizations.weight_norm(nn.Linear(4, 3)).requires_grad_(False), ct.ones(4)
    step = ct.jit.compile(layer)
    with parametrize.cached(), pytest.warns(ct.jit.EagerWarning, match="cached"):
        step(x), step(x)
    layer.parametrizations.weight.original0.mul_(2)
    assert step(x).equal(layer(x))


def test_a_weight_may_be_cached_within_a_step():
    def build():
        layer = parametrizations.spectral_norm(nn.Linear(4, 4))
        optimizer = optim.SGD(layer.parameters(), 0.1)
        step = parametrize.cached()(lambda x: descend(optimizer, layer(layer(x)).square().mean()))
        return step, layer

    assert is_replayed(build, rows)
