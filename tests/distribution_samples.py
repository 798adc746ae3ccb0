"""Small distributions and transforms. Each entry builds one from either library.

An entry takes that library's `distributions` module, and a function that makes its tensors.
"""

LOC, SCALE, SHAPE, PROBS = [-0.5, 1.0], [0.7, 1.5], [2.5, 4.0], [0.3, 0.6]
WEIGHTS = [[2.0, 3.0, 5.0], [6.0, 2.5, 1.5]]
CENTRES = [[0.5, -1.0, 0.0], [-0.3, 0.2, 1.0]]
COVARIANCE = [[2.0, 0.3, -0.4], [0.3, 1.0, 0.2], [-0.4, 0.2, 1.5]]
TRIANGLES = [[[1.0, 0, 0], [0.5, 0.8, 0], [-0.2, 0.3, 1.2]], [[0.7, 0, 0], [0, 1, 0], [0.4, 0, 1]]]
FACTOR = [[0.5, -0.2], [0.1, 0.9], [-0.7, 0.3]]

# Every entry has the batch shape (2,).
CONTINUOUS = {
    "Beta": lambda D, t: D.Beta(t(SHAPE), 3.0),
    "Cauchy": lambda D, t: D.Cauchy(t(LOC), t(SCALE)),
    "Chi2": lambda D, t: D.Chi2(t([5.0, 7.5])),
    "Exponential": lambda D, t: D.Exponential(t(SCALE)),
    "Gamma": lambda D, t: D.Gamma(t(SHAPE), t(SCALE)),
    "Gumbel": lambda D, t: D.Gumbel(t(LOC), t(SCALE)),
    "HalfCauchy": lambda D, t: D.HalfCauchy(t(SCALE)),
    "HalfNormal": lambda D, t: D.HalfNormal(t(SCALE)),
    "Laplace": lambda D, t: D.Laplace(t(LOC), t(SCALE)),
    "LogNormal": lambda D, t: D.LogNormal(t(LOC), t(PROBS)),
    "Normal": lambda D, t: D.Normal(t(LOC), t(SCALE)),
    "Pareto": lambda D, t: D.Pareto(t(SCALE), t([9.0, 12.0])),
    "RelaxedBernoulli": lambda D, t: D.RelaxedBernoulli(t(2.0), t(PROBS)),
    "StudentT": lambda D, t: D.StudentT(t([7.0, 9.0]), t(LOC), t(SCALE)),
    "Uniform": lambda D, t: D.Uniform(t(LOC), 2.0),
    "VonMises": lambda D, t: D.VonMises(t(LOC), t(SHAPE)),
    "Weibull": lambda D, t: D.Weibull(t(SCALE), t(SHAPE)),
    "mixture": lambda D, t: D.MixtureSameFamily(
        D.Categorical(t(WEIGHTS)), D.Normal(t(CENTRES), t([0.5, 1.0, 0.8]))
    ),
    "transformed": lambda D, t: D.TransformedDistribution(
        D.Normal(t(0.2), 0.5), [D.AffineTransform(t(LOC), t([-0.8, 0.6])), D.TanhTransform(1)]
    ),
}
DISCRETE = {
    "Bernoulli": lambda D, t: D.Bernoulli(t(PROBS)),
    "Bernoulli from logits": lambda D, t: D.Bernoulli(logits=t(LOC)),
    "Binomial": lambda D, t: D.Binomial(6, t(PROBS)),
    "Binomial from logits": lambda D, t: D.Binomial(40, logits=t(LOC)),
    "Categorical": lambda D, t: D.Categorical(t(WEIGHTS)),
    "Categorical from logits": lambda D, t: D.Categorical(logits=t(CENTRES)),
    "Geometric": lambda D, t: D.Geometric(t(PROBS)),
    "NegativeBinomial": lambda D, t: D.NegativeBinomial(t(SHAPE), t([0.3, 0.55])),
    "Poisson": lambda D, t: D.Poisson(t([2.5, 14.5])),
}
VECTORS = {
    "Dirichlet": lambda D, t: D.Dirichlet(t(WEIGHTS)),
    "Independent": lambda D, t: D.Independent(D.Normal(t(CENTRES), t(0.5)), 1),
    "LowRank": lambda D, t: D.LowRankMultivariateNormal(t(CENTRES), t(FACTOR), t(WEIGHTS[0])),
    "Multinomial": lambda D, t: D.Multinomial(4, t(WEIGHTS)),
    "OneHot": lambda D, t: D.OneHotCategorical(logits=t(CENTRES)),
    "RelaxedOneHot": lambda D, t: D.RelaxedOneHotCategorical(t(2.0), t(WEIGHTS)),
    "StraightThrough": lambda D, t: D.OneHotCategoricalStraightThrough(t(WEIGHTS)),
    "covariance": lambda D, t: D.MultivariateNormal(t(CENTRES), t(COVARIANCE)),
    "precision": lambda D, t: D.MultivariateNormal(t(CENTRES), precision_matrix=t(COVARIANCE)),
    "scale_tril": lambda D, t: D.MultivariateNormal(t(CENTRES[0]), scale_tril=t(TRIANGLES)),
    "mixture of vectors": lambda D, t: D.MixtureSameFamily(
        D.Categorical(t([PROBS, SCALE])), D.Dirichlet(t([WEIGHTS, WEIGHTS[::-1]]))
    ),
    "transformed vectors": lambda D, t: D.TransformedDistribution(
        D.Normal(t([LOC, PROBS]), 0.5), D.StickBreakingTransform()
    ),
}
DISTRIBUTIONS = CONTINUOUS | DISCRETE | VECTORS

# Each takes a positive input of shape (2, 3).
BIJECTIONS = {
    "affine": lambda D, t: D.AffineTransform(t(CENTRES[0]), t([2.0, -0.5, 3.0])),
    "affine events": lambda D, t: D.AffineTransform(1.0, -2.0, event_dim=1),
    "cat": lambda D, t: D.CatTransform([D.ExpTransform(), D.TanhTransform()], -1, [1, 2]),
    "cdf": lambda D, t: D.CumulativeDistributionTransform(D.Normal(t(0.5), 2.0)),
    "composed": lambda D, t: D.ComposeTransform(
        [D.ExpTransform().inv, D.StickBreakingTransform(), D.AffineTransform(0.0, 2.0)]
    ),
    "exp": lambda D, t: D.ExpTransform(),
    "identity": lambda D, t: D.identity_transform,
    "independent": lambda D, t: D.IndependentTransform(D.SigmoidTransform(), 2),
    "power": lambda D, t: D.PowerTransform(t(-1.5)),
    "reshape": lambda D, t: D.ReshapeTransform((2, 3), (6,)),
    "sigmoid": lambda D, t: D.SigmoidTransform(),
    "softplus": lambda D, t: D.SoftplusTransform(),
    "stack": lambda D, t: D.StackTransform([D.ExpTransform(), D.SoftplusTransform()]),
    "stick breaking": lambda D, t: D.StickBreakingTransform(),
    "tanh": lambda D, t: D.TanhTransform(),
}
CONSTRAINTS = {
    "real": lambda C: C.real,
    "real_vector": lambda C: C.real_vector,
    "positive": lambda C: C.positive,
    "greater_than_eq": lambda C: C.greater_than_eq(2.0),
    "less_than": lambda C: C.less_than(-1.0),
    "unit_interval": lambda C: C.unit_interval,
    "half_open_interval": lambda C: C.half_open_interval(-3.0, -2.0),
    "simplex": lambda C: C.simplex,
    "lower_cholesky": lambda C: C.lower_cholesky,
    "positive_definite": lambda C: C.positive_definite,
    "positive_semidefinite": lambda C: C.positive_semidefinite,
    "cat": lambda C: C.cat([C.positive, C.less_than(0.0)], -1, [2, 1]),
    "stack": lambda C: C.stack([C.positive, C.unit_interval, C.real]),
}

_WITHIN_A_FAMILY = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Dirichlet", "Exponential", "Gamma",
    "Geometric", "Gumbel", "HalfNormal", "Independent", "Laplace", "LogNormal", "Normal", "OneHot",
    "Pareto", "Poisson", "Uniform",
]  # fmt: skip
_GAUSSIANS = ["LowRank", "covariance", "scale_tril"]
_TO_NORMAL = ["Beta", "Exponential", "Gamma", "Gumbel", "Laplace", "Pareto", "Uniform"]
KL_PAIRS = [
    *((name, name) for name in _WITHIN_A_FAMILY),
    *((p, q) for p in _GAUSSIANS for q in _GAUSSIANS),
    *((p, "Normal") for p in _TO_NORMAL),
    *((p, "Exponential") for p in ["Beta", "Gamma", "Normal", "Pareto", "Uniform"]),
    *((p, "Gamma") for p in ["Beta", "Chi2", "Exponential", "Pareto"]),
    ("Bernoulli", "Poisson"),
    ("Beta", "Uniform"),
    ("Gamma", "Beta"),
    ("Normal", "Laplace"),
    ("Poisson", "Binomial"),
]


def kl_pair(names, D, t):
    """The two distributions. The second has smaller parameters, so that it differs."""
    p, q = (DISTRIBUTIONS[name] for name in names)
    return p(D, t), q(D, lambda values: 0.8 * t(values))


def optional(distribution, member, *arguments):
    """The value of a property or of a method, or None if it is not implemented."""
    try:
        value = getattr(distribution, member)
        return value(*arguments) if callable(value) else value
    except NotImplementedError:
        return None
