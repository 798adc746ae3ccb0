"""One module of planners for each family of kernels. Importing this registers them all."""

from ctensor._backends.cuda.planners import copy, formulas  # noqa: F401
