"""Keeping values from the forward pass for the backward pass, and noticing if they change."""

cimport cython
from libc.stdint cimport int64_t

from ctensor._core cimport alias, flags_of, shape_list
from ctensor._history cimport gradient_node, set_history
from ctensor._mode cimport DUAL, NO_GRAD, SAVED_HOOKS, is_recording, mode_word, refuse_capture
from ctensor._node cimport CONSTANT, INPUT, INPUT_LIST, OUTPUT, PACKED, RELEASED, Saved

import threading

# Its `hooks` are this thread's (pack, unpack) while the SAVED_HOOKS bit is on.
packing = threading.local()

# Forward mode sets these two: see Note [Tangents of saved tensors] in autograd/_tangents.py.
keep_tangents = restore_tangents = None

FREED = object()  # what `peek_saved` gives for a value that a backward pass has released

cdef enum:
    NO_HISTORY = -1  # in place of a saved input's output number


@cython.final
cdef class Packed:
    """What a pack hook made of a tensor, and where that tensor stood in the graph."""

    cdef readonly object payload
    cdef public object unpack_hook
    cdef Node node  # None for an output of the saving node, which must not own itself
    cdef bint is_output
    cdef Tensor watched  # the tensor, if the hook kept its very memory
    cdef public dict _tangents
    cdef object __weakref__


cdef int64_t version_to_save(Tensor tensor) except -1:
    if tensor.storage.is_inference:
        raise RuntimeError(
            "Inference tensors cannot be saved for backward. Use no_grad in place of "
            "inference_mode where the tensor is made, or clone() it outside inference_mode."
        )
    return tensor.storage.version


cdef int pack(Node node, Tensor tensor, bint is_output, int output) except -1:
    cdef Packed packed = Packed()
    cdef int64_t version = version_to_save(tensor)
    cdef unsigned* mode = mode_word()
    cdef unsigned outside = mode[0]
    packed.is_output, packed.node = is_output, None if is_output else gradient_node(tensor)
    output = output if is_output else tensor.output
    if flags_of(tensor) & DUAL:
        keep_tangents(tensor, packed)
    refuse_capture("has hooks for saved tensors")
    pack_hook, packed.unpack_hook = packing.hooks
    mode[0] = outside & ~SAVED_HOOKS | NO_GRAD
    try:
        packed.payload = pack_hook(tensor)
    finally:
        mode[0] = outside
    if tensor.storage.version != version:
        raise RuntimeError("A saved tensor pack hook is modifying its input in place")
    if isinstance(packed.payload, Tensor) and (<Tensor>packed.payload).storage is tensor.storage:
        packed.watched = packed.payload
    return node.add_saved(packed, PACKED, version, output)


cdef int save(Node node, value, unsigned mode) except -1:
    if isinstance(value, Tensor):
        if mode & SAVED_HOOKS:
            return pack(node, <Tensor>value, False, 0)
        output = NO_HISTORY if (<Tensor>value).node is None else (<Tensor>value).output
        return node.add_saved(value, INPUT, version_to_save(<Tensor>value), output)
    if type(value) is tuple:
        for item in <tuple>value:
            if isinstance(item, Tensor):
                return node.add_saved((value, versions_of(value)), INPUT_LIST, 0, 0)
    return node.add_saved(value, CONSTANT, 0, 0)


cdef list versions_of(tuple items):
    return [(item, version_to_save(<Tensor>item)) for item in items if isinstance(item, Tensor)]


cdef int save_output(Node node, Tensor tensor, int output, unsigned mode) except -1:
    # The tensor owns the node, so the node keeps only an alias of it: otherwise neither could be freed.
    if mode & SAVED_HOOKS:
        return pack(node, alias(tensor), True, output)
    return node.add_saved(alias(tensor), OUTPUT, version_to_save(tensor), output)


cdef inline int check_version(Node node, int slot, Tensor tensor, int64_t expected) except -1:
    return 0 if tensor.storage.version == expected else refuse_overwritten(node, slot, tensor, expected)


cdef int refuse_overwritten(Node node, int slot, Tensor tensor, int64_t expected) except -1:
    line = node.notes.get("line") if node.notes else None
    where = f" at {line}" if line else ""
    hint = "" if line else " Run under autograd.detect_anomaly() to get both source lines."
    raise RuntimeError(
        "one of the variables needed for gradient computation has been modified by an inplace operation: "
        f"{node._describe_saved(slot)}{where}, of shape {shape_list(tensor)}, is at version "
        f"{tensor.storage.version}; expected version {expected} instead. "
        f"It was last written by {tensor.storage.last_writer}.{hint}"
    )


cdef Tensor rejoined(Tensor tensor, Node node, int output, dict tangents):
    """These elements, with the history and the tangents that the saved tensor had."""
    cdef Tensor joined = alias(tensor)
    if node is not None:
        set_history(joined, node, output)
    if tangents is not None:
        restore_tangents(joined, tangents)
    return joined


cdef Node history_of_outputs(Node node):
    """`node` itself, unless it wrote to a view: see `rebase_history`."""
    reference = node.notes.get("written_view") if node.notes else None
    of_view = None if reference is None else reference()
    return node if of_view is None else of_view


cdef Tensor call_unpack_hook(Node node, int slot, Packed packed, Saved saved):
    if packed.watched is not None:
        check_version(node, slot, packed.watched, saved.version)
    tensor = packed.unpack_hook(packed.payload)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"an unpack hook must return a Tensor, not {type(tensor).__name__}")
    history = history_of_outputs(node) if packed.is_output else packed.node
    return rejoined(tensor, history, saved.output, packed._tangents)


cdef object unpack(Node node, int slot):
    cdef Saved saved = node.saved[slot]
    if saved.kind == RELEASED:
        raise RuntimeError(
            "Trying to backward through the graph a second time (or directly access saved tensors after "
            f"they have already been freed): {node._describe_saved(slot)} was freed by an earlier "
            "backward pass. Give that pass retain_graph=True."
        )
    value = <object>saved.value
    if saved.kind == INPUT or saved.kind == OUTPUT:
        check_version(node, slot, <Tensor>value, saved.version)
        if saved.kind == OUTPUT and is_recording(mode_word()[0]):
            return rejoined(<Tensor>value, history_of_outputs(node), saved.output, (<Tensor>value).tangents)
        if saved.output != NO_HISTORY and (<Tensor>value).node is None and is_recording(mode_word()[0]):
            raise RuntimeError(
                f"{node._describe_saved(slot)} has since lost its history to detach_(), so a gradient "
                "made from it could not be differentiated. Use detach() instead."
            )
    elif saved.kind == INPUT_LIST:
        value, versions = value
        for tensor, version in versions:
            check_version(node, slot, tensor, version)
    elif saved.kind == PACKED:
        return call_unpack_hook(node, slot, <Packed>value, saved)
    return value


def save_tensor(node: Node, Tensor tensor, output=None) -> None:
    """For a custom node. `output` is the tensor's number if it is one of that node's own outputs."""
    if output is None:
        save(node, tensor, mode_word()[0])
    else:
        save_output(node, <Tensor?>tensor, output, mode_word()[0])


def saved_tensors(node: Node) -> tuple:
    """For a custom node, which may turn grad mode on later: an output always gets its history back."""
    cdef list tensors = []
    cdef Tensor tensor
    for slot in range(node.saved.size()):
        tensor = unpack(node, slot)
        if node.saved[slot].kind == OUTPUT and tensor.node is None:
            tensor = rejoined(tensor, history_of_outputs(node), node.saved[slot].output, tensor.tangents)
        tensors.append(tensor)
    return tuple(tensors)


def peek_saved(node: Node) -> list:
    """What each slot holds, for tools to show. No version is checked, and a `Packed` stays packed."""
    cdef list values = []
    cdef Saved saved
    for slot in range(node.saved.size()):
        saved = node.saved[slot]
        value = FREED if saved.kind == RELEASED else <object>saved.value
        values.append(value[0] if saved.kind == INPUT_LIST else value)
    return values


def overwritten_tensors(node: Node) -> list:
    """The saved tensors, as `peek_saved` gives them, that have been written since they were saved."""
    cdef list versions = []
    cdef Saved saved
    for slot in range(node.saved.size()):
        saved = node.saved[slot]
        if saved.kind == INPUT or saved.kind == OUTPUT:
            versions.append((<object>saved.value, saved.version))
        elif saved.kind == INPUT_LIST:
            versions += (<tuple>saved.value)[1]
    return [tensor for tensor, version in versions if (<Tensor>tensor).storage.version != version]


def stand_ins(node: Node, int output) -> list:
    """The aliases and `Packed` objects that `node` has saved in place of one of its outputs."""
    cdef list found = []
    cdef Saved saved
    for slot in range(node.saved.size()):
        saved = node.saved[slot]
        is_output = saved.kind == OUTPUT or saved.kind == PACKED and (<Packed>saved.value).is_output
        if is_output and saved.output == output:
            found.append(<object>saved.value)
    return found
