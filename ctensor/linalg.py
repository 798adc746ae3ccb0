"""Linear algebra on matrices, or on batches of them in the last two dims.

Factorisations and solvers take float32 or float64, and run on the CPU whatever the device.
"""

from ctensor.ops._declare import claim_functions as _claim_functions
from ctensor.ops.linalg._checks import LinAlgError
from ctensor.ops.linalg.cholesky import linalg_cholesky as cholesky
from ctensor.ops.linalg.cholesky import linalg_cholesky_ex as cholesky_ex
from ctensor.ops.linalg.determinants import linalg_det as det
from ctensor.ops.linalg.determinants import linalg_slogdet as slogdet
from ctensor.ops.linalg.eigen import eig, eigvals
from ctensor.ops.linalg.eigen import linalg_eigh as eigh
from ctensor.ops.linalg.eigen import linalg_eigvalsh as eigvalsh
from ctensor.ops.linalg.least_squares import linalg_lstsq as lstsq
from ctensor.ops.linalg.least_squares import linalg_matrix_rank as matrix_rank
from ctensor.ops.linalg.least_squares import linalg_pinv as pinv
from ctensor.ops.linalg.lu import linalg_lu as lu
from ctensor.ops.linalg.lu import linalg_lu_factor as lu_factor
from ctensor.ops.linalg.lu import linalg_lu_factor_ex as lu_factor_ex
from ctensor.ops.linalg.lu import linalg_lu_solve as lu_solve
from ctensor.ops.linalg.norms import linalg_cond as cond
from ctensor.ops.linalg.norms import linalg_matrix_norm as matrix_norm
from ctensor.ops.linalg.norms import linalg_norm as norm
from ctensor.ops.linalg.norms import linalg_vector_norm as vector_norm
from ctensor.ops.linalg.powers import linalg_matrix_exp as matrix_exp
from ctensor.ops.linalg.powers import linalg_matrix_power as matrix_power
from ctensor.ops.linalg.products import linalg_cross as cross
from ctensor.ops.linalg.products import linalg_diagonal as diagonal
from ctensor.ops.linalg.products import linalg_multi_dot as multi_dot
from ctensor.ops.linalg.products import linalg_vander as vander
from ctensor.ops.linalg.products import linalg_vecdot as vecdot
from ctensor.ops.linalg.qr import linalg_householder_product as householder_product
from ctensor.ops.linalg.qr import linalg_qr as qr
from ctensor.ops.linalg.svd import linalg_svd as svd
from ctensor.ops.linalg.svd import linalg_svdvals as svdvals
from ctensor.ops.linalg.systems import linalg_inv as inv
from ctensor.ops.linalg.systems import linalg_inv_ex as inv_ex
from ctensor.ops.linalg.systems import linalg_solve as solve
from ctensor.ops.linalg.systems import linalg_solve_ex as solve_ex
from ctensor.ops.linalg.systems import linalg_tensorinv as tensorinv
from ctensor.ops.linalg.systems import linalg_tensorsolve as tensorsolve
from ctensor.ops.linalg.triangular import linalg_solve_triangular as solve_triangular
from ctensor.ops.products import matmul

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eig", "eigh",
    "eigvals", "eigvalsh", "householder_product", "inv", "inv_ex", "lstsq", "lu", "lu_factor",
    "lu_factor_ex", "lu_solve", "matmul", "matrix_exp", "matrix_norm", "matrix_power",
    "matrix_rank", "multi_dot", "norm", "pinv", "qr", "slogdet", "solve", "solve_ex",
    "solve_triangular", "svd", "svdvals", "tensorinv", "tensorsolve", "vander", "vecdot",
    "vector_norm",
]  # fmt: skip
_claim_functions(globals())
