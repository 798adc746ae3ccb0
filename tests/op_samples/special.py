"""The rarer elementwise functions."""

import math
import statistics

import numpy as np

from op_samples.arguments import (
    EDGES,
    EDGES_DOWN,
    FLOATS,
    INTEGERS,
    NUMBERS,
    Given,
    Positive,
    Probability,
    Small,
    X,
)
from op_samples.table import entry, in_floats

SOME = ("int32", "float16", "float32", "float64")
WIDE = ("float32", "float64")


def each_element(function):
    return np.vectorize(function, otypes=[float])


def zeta(s, q):
    """Many terms, and the rest as an integral with its first corrections."""
    s, q = np.broadcast_arrays(np.asarray(s, float), q)
    edge, terms = q + 500, (q[..., None] + np.arange(500)) ** -s[..., None]
    return terms.sum(-1) + edge**-s * (edge / (s - 1) + 0.5 + s / edge / 12)


def polygamma(n, x):
    if n:
        return (-1) ** (n + 1) * math.factorial(n) * zeta(n + 1, x)
    edge, terms = x + 500.0, 1 / (x[..., None] + np.arange(500.0))
    return np.log(edge) - 1 / (2 * edge) - 1 / (12 * edge**2) - terms.sum(-1)


def bessel(order, scaled=False):
    def answer(x):
        factors = [math.factorial(k) * math.factorial(k + order) * 1.0 for k in range(30)]
        total = sum((x / 2) ** (2 * k + order) / factor for k, factor in enumerate(factors))
        return total * np.exp(-np.abs(x)) if scaled else total

    return answer


def igamma(a, x):
    return sum(np.exp((a + k) * np.log(x) - x - lgamma(a + k + 1)) for k in range(40))


def mvlgamma(x, p):
    return sum(lgamma(x - k / 2) for k in range(p)) + p * (p - 1) / 4 * math.log(math.pi)


def logit(x, eps=0):
    return np.log(1 / (1 / np.clip(x, eps, 1 - eps) - 1))


def ndtr(x):
    return erfc(-x / math.sqrt(2)) / 2


lgamma, erfc = each_element(math.lgamma), each_element(math.erfc)
ndtri = each_element(statistics.NormalDist().inv_cdf)

for name, answer, kind in [
    ("exp2", np.exp2, X),
    ("asinh", np.arcsinh, X),
    ("sinc", np.sinc, X),
    ("deg2rad", np.deg2rad, X),
    ("rad2deg", np.rad2deg, X),
    ("angle", np.angle, X),
    ("erfc", erfc, X),
    ("i0", bessel(0), X),
    ("lgamma", lgamma, Positive),
    ("ops.special_functions.trigamma", lambda x: polygamma(1, x), Positive),
    ("special.entr", lambda x: -x * np.log(x), Positive),
]:
    entry(name, in_floats(answer), kind(2, 3), kind(), kind(0), dtypes=SOME)

for name, answer, argument in [
    ("acosh", np.arccosh, Given([1.5, 2, 30])),
    ("atanh", np.arctanh, Small(2, 3)),
    ("sinc", np.sinc, Given([0, 0.01, -0.09])),
    ("logit", logit, Probability(2, 3)),
    ("lgamma", lgamma, Given([-0.25, -1.5, -7.25, 9])),
    ("erfinv", lambda x: ndtri((x + 1) / 2) / math.sqrt(2), Small(2, 3)),
    ("special.ndtri", ndtri, Probability(2, 3)),
    ("special.ndtr", ndtr, X(2, 3)),
    ("special.log_ndtr", lambda x: np.log(ndtr(x)), X(2, 3)),
    ("special.erfcx", lambda x: np.exp(x * x) * erfc(x), Small(2, 3)),
    ("special.i1", bessel(1), Given([-2, 0, 0.5, 3])),
    ("special.i0e", bessel(0, scaled=True), Given([-2, 0.5, 9])),
    ("special.i1e", bessel(1, scaled=True), Given([-2, 0.5, -9])),
]:
    entry(name, answer, argument, dtypes=WIDE)

for name, answer, first, second in [
    ("hypot", np.hypot, X, X),
    ("logaddexp", np.logaddexp, X, X),
    ("logaddexp2", np.logaddexp2, X, X),
    ("copysign", np.copysign, X, X),
    ("xlogy", lambda x, y: x * np.log(y), X, Positive),
    ("special.xlog1py", lambda x, y: x * np.log1p(y), X, Positive),
    ("fmax", np.fmax, X, X),
    ("fmin", np.fmin, X, X),
    ("ldexp", lambda x, n: x * 2**n, X, X),
]:
    entry(name, answer, (first(2, 3), second(3)), (first(), second(2)), dtypes=SOME[1:])

for name in ("hypot", "logaddexp", "fmax", "fmin"):
    entry(name, getattr(np, name), (EDGES, EDGES_DOWN), dtypes=WIDE, smooth=False)
entry("nextafter", np.nextafter, (EDGES, EDGES_DOWN), dtypes=["float64"], smooth=False)
entry("xlogy", lambda x, y: x * np.log(y), (2, Positive(3)), (X(3), 2), dtypes=SOME)
entry("logit", logit, (Given([0, 0.25, 0.5, 2]), 0.125), dtypes=WIDE, runs="logit_within")
ROUGH = {"gradient_differs": "PyTorch's trigamma has only nine digits"}
entry("digamma", lambda x: polygamma(0, x), Positive(2, 3), Given([-1.25, 9]), dtypes=WIDE, **ROUGH)
entry("polygamma", polygamma, (0, Positive(3)), dtypes=WIDE, **ROUGH)
entry("polygamma", polygamma, (1, Positive(3)), dtypes=SOME[:3])
entry("polygamma", polygamma, (2, Given([-1.25, 0.75])), (3, Given([2.5, 7])), dtypes=WIDE)
entry("Tensor.polygamma", lambda x, n: polygamma(n, x), (Given([0.75, 2.5]), 2), dtypes=WIDE)
entry("special.zeta", zeta, (2.5, Given([0.75, 2.5, 7])), dtypes=WIDE)
entry("mvlgamma", mvlgamma, (Given([[2, 3], [4, 7]]), 3), dtypes=SOME)

SHARES = Positive(2, 3, constant=True), Positive(3)
entry("igamma", igamma, SHARES, dtypes=WIDE)
entry("igammac", lambda a, x: 1 - igamma(a, x), SHARES, dtypes=WIDE)
entry(
    "ops.special_functions.incomplete_gamma", lambda a, x, upper: igamma(a, x), (*SHARES, False),
    dtypes=WIDE,
)  # fmt: skip

for name in ("isposinf", "isneginf", "signbit"):
    entry(name, getattr(np, name), EDGES, dtypes=FLOATS)
    entry(name, getattr(np, name), X(2, 3), dtypes=["int32"])


def nan_to_num(x, *numbers):
    return np.nan_to_num(x, True, *numbers)


entry("nan_to_num", nan_to_num, X(2, 3), dtypes=SOME)
entry("nan_to_num", nan_to_num, (EDGES, 1, 2, 3), dtypes=FLOATS, smooth=False)
entry("ops.representation.finite_or", nan_to_num, (X(3), 1, 2, 3), dtypes=WIDE)
entry("ldexp", np.ldexp, (X(3), X(3, dtype="int32")), dtypes=WIDE, gradient_differs="it is 0 there")
entry("frexp", np.frexp, X(2, 3), dtypes=SOME[1:])
entry("float_power", np.float_power, (Positive(3), X(3)), (2, X(3)), dtypes=SOME, result="float64")
entry(
    "heaviside", lambda x, values: np.heaviside(x, values).astype(x.dtype),
    (Given([2, 0, 1]), X(3, constant=True)), dtypes=NUMBERS, smooth=False,
    gradient_differs="PyTorch has none",
)  # fmt: skip
for name in ("gcd", "lcm"):
    entry(name, getattr(np, name), (X(2, 3), X(3)), (Given([0, 6]), Given([0, 4])), dtypes=INTEGERS)
