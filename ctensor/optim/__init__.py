"""Optimizers: rules that turn gradients into changes of the parameters."""

from typing import TYPE_CHECKING

from ctensor._lazy import keep_dict_whole as _keep_dict_whole
from ctensor._lazy import lazy_attributes as _lazy_attributes
from ctensor.optim.adam import Adam
from ctensor.optim.adamw import AdamW
from ctensor.optim.optimizer import Optimizer
from ctensor.optim.sgd import SGD

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "Muon",
    "NAdam", "Optimizer", "RAdam", "RMSprop", "Rprop", "SparseAdam", "lr_scheduler", "swa_utils",
]  # fmt: skip

if TYPE_CHECKING:
    from ctensor.optim import lr_scheduler, swa_utils
    from ctensor.optim._adafactor import Adafactor
    from ctensor.optim._muon import Muon
    from ctensor.optim.adadelta import Adadelta
    from ctensor.optim.adagrad import Adagrad
    from ctensor.optim.adamax import Adamax
    from ctensor.optim.asgd import ASGD
    from ctensor.optim.lbfgs import LBFGS
    from ctensor.optim.nadam import NAdam
    from ctensor.optim.radam import RAdam
    from ctensor.optim.rmsprop import RMSprop
    from ctensor.optim.rprop import Rprop
    from ctensor.optim.sparse_adam import SparseAdam
else:
    __getattr__ = _lazy_attributes(
        globals(),
        ("lr_scheduler", "swa_utils"),
        {
            "_adafactor": ["Adafactor"],
            "_muon": ["Muon"],
            "adadelta": ["Adadelta"],
            "adagrad": ["Adagrad"],
            "adamax": ["Adamax"],
            "asgd": ["ASGD"],
            "lbfgs": ["LBFGS"],
            "nadam": ["NAdam"],
            "radam": ["RAdam"],
            "rmsprop": ["RMSprop"],
            "rprop": ["Rprop"],
            "sparse_adam": ["SparseAdam"],
        },
    )
    _keep_dict_whole(__name__)
