"""Logs for TensorBoard, written by the `tensorboardX` library."""

from __future__ import annotations

import os
from functools import wraps
from importlib import import_module
from typing import Any, NoReturn, Self

from ctensor._core import Tensor
from ctensor._trees import map_tensors
from ctensor.ops.copies import widened

__all__ = ["SummaryWriter"]


def _plain(tensor: Tensor) -> Any:
    return tensor.item() if tensor.ndim == 0 else widened(tensor.detach()).cpu().numpy()


class SummaryWriter:
    """Has the methods of `tensorboardX.SummaryWriter`, such as `add_scalar`, and takes tensors."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        # Not at the top: programs import this module even when they log nothing.
        try:
            library = import_module("tensorboardX")
        except ModuleNotFoundError as error:
            error.add_note("Install it with: pip install tensorboardX")
            raise
        folder = None if log_dir is None else os.fspath(log_dir)
        self._writer = library.SummaryWriter(
            folder, comment, purge_step, max_queue, flush_secs, filename_suffix
        )
        self.log_dir: str = self._writer.logdir

    def get_logdir(self) -> str:
        return self.log_dir

    def add_graph(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError("ctensor does not provide SummaryWriter.add_graph")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._writer, name):
            raise AttributeError(f"ctensor does not provide SummaryWriter.{name}")
        member = getattr(self._writer, name)
        if not callable(member):
            return member

        @wraps(member)
        def with_arrays(*args: Any, **kwargs: Any) -> Any:
            return member(*map_tensors(_plain, args), **map_tensors(_plain, kwargs))

        return with_arrays

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
