"""Every op. Some are declared only when their module is first used, so this loads them all."""

import importlib
import pkgutil

from ctensor import ops
from ctensor.nn import functional
from ctensor.ops._declare import OPS

for package in ops, functional:
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(found.name)

ALL_OPS = tuple(OPS)
SPARSE_OPS = [op for op in ALL_OPS if "sparse" in op.declaration.__module__]
DENSE_OPS = [op for op in ALL_OPS if op not in SPARSE_OPS]
