"""A name that programs import, and test for with `isinstance`, even when they run alone."""

from ctensor.nn.modules.module import Module

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(Module):
    """Not provided: making one raises `NotImplementedError`."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("ctensor does not provide DistributedDataParallel")
