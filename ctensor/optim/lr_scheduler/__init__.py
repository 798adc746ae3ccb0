"""Schedules that change an optimizer's learning rates as training goes on."""

from ctensor.optim.lr_scheduler._base import LRScheduler
from ctensor.optim.lr_scheduler._combined import ChainedScheduler, SequentialLR
from ctensor.optim.lr_scheduler._cosine import CosineAnnealingLR, CosineAnnealingWarmRestarts
from ctensor.optim.lr_scheduler._cyclic import CyclicLR, OneCycleLR
from ctensor.optim.lr_scheduler._factors import (
    ConstantLR,
    ExponentialLR,
    LinearLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from ctensor.optim.lr_scheduler._functions import LambdaLR, MultiplicativeLR
from ctensor.optim.lr_scheduler._plateau import ReduceLROnPlateau

_LRScheduler = LRScheduler

__all__ = [
    "ChainedScheduler", "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts",
    "CyclicLR", "ExponentialLR", "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR",
    "MultiplicativeLR", "OneCycleLR", "PolynomialLR", "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip
