"""Special functions, under SciPy's names."""

from ctensor.ops._declare import claim_functions as _claim_functions
from ctensor.ops.activations import sigmoid as expit
from ctensor.ops.arithmetic import round
from ctensor.ops.classification import log_softmax, softmax
from ctensor.ops.elementary import erf, exp2, expm1, log1p, sinc
from ctensor.ops.logarithms import logit, xlogy
from ctensor.ops.special_functions import digamma, erfc, erfinv, i0, i1, polygamma, zeta
from ctensor.ops.special_functions import digamma as psi
from ctensor.ops.special_functions import igamma as gammainc
from ctensor.ops.special_functions import igammac as gammaincc
from ctensor.ops.special_functions import lgamma as gammaln
from ctensor.ops.special_functions import mvlgamma as multigammaln
from ctensor.ops.special_variants import entr, erfcx, i0e, i1e, log_ndtr, ndtr, ndtri, xlog1py
from ctensor.ops.statistics import logsumexp

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "exp2", "expit", "expm1", "gammainc",
    "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "log1p", "log_ndtr", "log_softmax", "logit",
    "logsumexp", "multigammaln", "ndtr", "ndtri", "polygamma", "psi", "round", "sinc", "softmax",
    "xlog1py", "xlogy", "zeta",
]  # fmt: skip
_claim_functions(globals())
