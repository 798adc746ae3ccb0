"""A new primitive brings its CUDA kernel."""

import types

from ctensor import dtypes
from ctensor._backends.cpu import CpuBackend, _baseline
from ctensor._backends.cuda import planners  # noqa: F401
from ctensor._backends.cuda.plan import PLANNERS

# The kernels of sparse tensors and of linalg's factorisations.
RUN_ON_THE_HOST = {"sparse_product", "sampled_product"}
RUN_ON_THE_HOST |= {"cholesky", "eliminate", "interchange", "substitute"}


def cpu_kernels():
    """Each one's name and dtype. A module lists them only to a back end, so this listens in."""
    listed = []

    def kernels(runtime):
        listed.extend(_baseline.kernels(runtime))
        return listed

    CpuBackend().add_kernels(types.SimpleNamespace(kernels=kernels))
    return {(name, dtypes.ALL[code]) for name, code, _ in listed}


def test_every_cpu_kernel_has_a_planner():
    assert {name for name, _ in cpu_kernels() - set(PLANNERS)} == RUN_ON_THE_HOST
