"""Loading each library, in the process that will time it."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import ctensor

TITLES = {"ctensor": "ctensor", "torch": "PyTorch", "numpy": "NumPy", "jax": "JAX"}


@dataclass
class Library:
    version: str
    from_numpy: Callable[[Any], Any]
    to_numpy: Callable[[Any], Any] = np.asarray
    synchronize: Callable[[], None] = lambda: None


def load(name: str, device: str, threads: int | None) -> Library:
    if name == "numpy":
        if device != "cpu":
            raise RuntimeError("NumPy runs only on the CPU")
        return Library(np.__version__, np.asarray)
    return _jax(device, threads) if name == "jax" else _torch_like(name, device, threads)


def _torch_like(name: str, device: str, threads: int | None) -> Library:
    torch = importlib.import_module(name)
    if name == "torch" and torch.Tensor is ctensor.Tensor:
        raise RuntimeError("`import torch` gives ctensor here")
    if threads:
        torch.set_num_threads(threads)
    library = Library(
        str(torch.__version__),
        lambda array: torch.from_numpy(array).to(device),
        lambda tensor: tensor.detach().cpu().numpy(),
    )
    if device != "cpu":
        torch.cuda.set_device(ctensor.device(device).index or 0)
        library.synchronize = torch.cuda.synchronize
    return library


def _jax(device: str, threads: int | None) -> Library:
    if threads:
        # JAX has no setting for this, and starts one thread for each core that it may use.
        if not hasattr(os, "sched_setaffinity"):
            raise RuntimeError("JAX's threads cannot be limited on this system")
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The others need the GPU's memory too.
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    wanted = ctensor.device(device)
    place = jax.devices(wanted.type)[wanted.index or 0]
    return Library(jax.__version__, lambda array: jax.device_put(array, place))
