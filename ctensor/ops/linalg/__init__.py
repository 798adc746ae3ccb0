"""The ops of `ctensor.linalg`, one file a family. Each file is loaded when it is first used."""

from typing import TYPE_CHECKING

from ctensor._lazy import lazy_attributes

if TYPE_CHECKING:
    from ctensor.ops.linalg import cholesky as cholesky
    from ctensor.ops.linalg import determinants as determinants
    from ctensor.ops.linalg import least_squares as least_squares
    from ctensor.ops.linalg import low_rank as low_rank
    from ctensor.ops.linalg import lu as lu
    from ctensor.ops.linalg import norms as norms
    from ctensor.ops.linalg import observations as observations
    from ctensor.ops.linalg import powers as powers
    from ctensor.ops.linalg import qr as qr
    from ctensor.ops.linalg import svd as svd
    from ctensor.ops.linalg import systems as systems
    from ctensor.ops.linalg import triangular as triangular
else:
    _FAMILIES = """
        cholesky determinants least_squares low_rank lu norms observations powers qr svd systems
        triangular
    """
    __getattr__ = lazy_attributes(globals(), _FAMILIES.split(), {})
