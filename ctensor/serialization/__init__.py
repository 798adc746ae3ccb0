"""Saving and loading, in PyTorch's file format and in the safetensors format."""

from ctensor.serialization._checkpoints import load, save
from ctensor.serialization._diagnosis import CheckpointError
from ctensor.serialization._safe_globals import (
    add_safe_globals,
    clear_safe_globals,
    get_safe_globals,
    safe_globals,
)
from ctensor.serialization._safetensors import load_safetensors, save_safetensors

__all__ = [
    "CheckpointError", "add_safe_globals", "clear_safe_globals", "get_safe_globals", "load",
    "load_safetensors", "safe_globals", "save", "save_safetensors",
]  # fmt: skip
