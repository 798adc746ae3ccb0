"""Giving a tensor other sizes and strides over its own storage, and keeping the object."""

from ctensor._core cimport REQUIRES_GRAD, TensorBase as Tensor, adopt, flags_of, require_strided, show_to_capture
from ctensor._dispatch cimport count_write
from ctensor._history cimport check_in_place, set_history
from ctensor._mode cimport INFERENCE, is_recording, mode_word


def check_changeable(tensor: Tensor, name: str) -> None:
    require_strided(tensor, name)
    if tensor.storage.is_inference and not mode_word()[0] & INFERENCE:
        raise RuntimeError(f"{name}() cannot change an inference tensor outside InferenceMode: clone() it first")
    if flags_of(tensor) & REQUIRES_GRAD and is_recording(mode_word()[0]):
        check_in_place(tensor)


def become(tensor: Tensor, view: Tensor, name: str) -> Tensor:
    """Take the geometry and any history of a view of the tensor's own storage."""
    if view.storage is not tensor.storage:
        raise RuntimeError(f"{name}() needs a view of the tensor's own storage")
    show_to_capture(tensor)
    adopt(tensor, view)
    tensor.accumulator = NULL
    # A node that saved this very object must not go on to read it in its new shape.
    count_write(tensor, name)
    if view.node is not None:
        set_history(tensor, view.node, view.output)
    return tensor
