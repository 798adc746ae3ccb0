"""Tensors into and out of DLPack's capsules, in both its versioned and its older form."""

from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New, PyCapsule_SetName
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from ctensor._core cimport TensorBase as Tensor, alias, as_tuple, require_strided
from ctensor._geometry cimport check_rank
from ctensor._mode cimport refuse_capture

from ctensor import dtypes
from ctensor._interop import over_address
from ctensor.devices import Device


cdef extern from "Python.h":
    bint Py_IsInitialized() nogil


cdef struct Description:
    size_t data
    int32_t device_type, device_index, rank
    uint8_t kind, bits
    uint16_t lanes
    int64_t* sizes
    int64_t* strides
    uint64_t byte_offset


cdef struct Unversioned:
    Description tensor
    PyObject* owner
    void (*deleter)(Unversioned*) noexcept nogil


cdef struct Versioned:
    uint32_t major, minor
    PyObject* owner
    void (*deleter)(Versioned*) noexcept nogil
    uint64_t flags
    Description tensor


cdef enum:
    READ_ONLY = 1
    IS_COPY = 2

cdef const char* VERSIONED = "dltensor_versioned"
cdef const char* UNVERSIONED = "dltensor"

DEVICE_CODES = {"cpu": 1, "cuda": 2}
# The third is pinned memory, which the CPU reads as its own.
DEVICE_TYPES = {1: "cpu", 2: "cuda", 3: "cpu"}
KINDS = {dtype: 2 if dtype.is_floating_point else 0 for dtype in dtypes.ALL}
KINDS |= {dtypes.uint8: 1, dtypes.bfloat16: 4, dtypes.bool: 6}
DTYPES = {(kind, 8 * dtype.itemsize, 1): dtype for dtype, kind in KINDS.items()}


def device_pair(device) -> tuple:
    return DEVICE_CODES[device.type], device.index or 0


def device_from_pair(code, index):
    if code not in DEVICE_TYPES:
        raise BufferError(f"ctensor has no back end for DLPack's device type {int(code)}")
    return Device("cuda", index) if DEVICE_TYPES[code] == "cuda" else Device("cpu")


cdef class Export:
    """What a consumer holds. The alias keeps the memory and the sizes, whatever happens to the tensor."""

    cdef Tensor tensor
    cdef Versioned versioned
    cdef Unversioned unversioned


# A consumer may let go in any thread, and even after Python has exited.
cdef void let_go(PyObject* export) noexcept nogil:
    if Py_IsInitialized():
        with gil:
            Py_XDECREF(export)


cdef void delete_versioned(Versioned* managed) noexcept nogil:
    let_go(managed.owner)


cdef void delete_unversioned(Unversioned* managed) noexcept nogil:
    let_go(managed.owner)


cdef void delete_if_unused(capsule) noexcept:
    if PyCapsule_IsValid(capsule, VERSIONED):
        delete_versioned(<Versioned*>PyCapsule_GetPointer(capsule, VERSIONED))
    elif PyCapsule_IsValid(capsule, UNVERSIONED):
        delete_unversioned(<Unversioned*>PyCapsule_GetPointer(capsule, UNVERSIONED))


def to_capsule(source: Tensor, bint versioned, bint is_copy=False):
    require_strided(source, "DLPack")
    refuse_capture("gives a tensor's memory to another library")
    if source.storage.read_only and not versioned:
        raise BufferError("DLPack before 1.0 cannot mark memory as read-only: clone() the tensor first")
    cdef Export export = Export()
    cdef Tensor tensor = alias(source)
    device_type, index = device_pair(tensor.device)
    cdef Description description = Description(
        <size_t>tensor.start if tensor.count else 0, device_type, index, tensor.rank, KINDS[tensor.dtype],
        8 * tensor.dtype.itemsize, 1, tensor.sizes, tensor.strides, 0,
    )
    cdef uint64_t flags = READ_ONLY * tensor.storage.read_only | IS_COPY * is_copy
    export.tensor = tensor
    export.versioned = Versioned(1, 0, <PyObject*>export, delete_versioned, flags, description)
    export.unversioned = Unversioned(description, <PyObject*>export, delete_unversioned)
    Py_INCREF(export)
    if versioned:
        return PyCapsule_New(&export.versioned, VERSIONED, delete_if_unused)
    return PyCapsule_New(&export.unversioned, UNVERSIONED, delete_if_unused)


cdef class Import:
    """Gives the memory back to its producer once no tensor uses it."""

    cdef Versioned* versioned
    cdef Unversioned* unversioned

    def __dealloc__(self):
        if self.versioned and self.versioned.deleter:
            self.versioned.deleter(self.versioned)
        if self.unversioned and self.unversioned.deleter:
            self.unversioned.deleter(self.unversioned)


def from_capsule(capsule) -> Tensor:
    """If this raises, the capsule is left unused."""
    cdef Import owner = Import()
    cdef Versioned* versioned
    cdef Unversioned* unversioned
    if PyCapsule_IsValid(capsule, VERSIONED):
        versioned = <Versioned*>PyCapsule_GetPointer(capsule, VERSIONED)
        if versioned.major != 1:
            raise BufferError(f"ctensor reads DLPack 1.x, but this tensor is of version {versioned.major}.x")
        tensor = described(&versioned.tensor, owner, versioned.flags & READ_ONLY)
        PyCapsule_SetName(capsule, "used_dltensor_versioned")
        owner.versioned = versioned
    elif PyCapsule_IsValid(capsule, UNVERSIONED):
        unversioned = <Unversioned*>PyCapsule_GetPointer(capsule, UNVERSIONED)
        tensor = described(&unversioned.tensor, owner, False)
        PyCapsule_SetName(capsule, "used_dltensor")
        owner.unversioned = unversioned
    else:
        raise RuntimeError(
            "from_dlpack needs an object with __dlpack__, or a DLPack capsule that has not been used, "
            f"but got {capsule!r}"
        )
    return tensor


cdef Tensor described(Description* given, Import owner, bint read_only):
    dtype = DTYPES.get((given.kind, given.bits, given.lanes))
    if dtype is None:
        raise BufferError(f"ctensor has no dtype for DLPack's type {given.kind} of {given.bits} bits")
    check_rank(<uint32_t>given.rank)
    return over_address(
        given.data + given.byte_offset,
        as_tuple(given.rank, given.sizes),
        as_tuple(given.rank, given.strides) if given.strides else None,
        dtype,
        device_from_pair(given.device_type, given.device_index),
        owner,
        read_only,
    )
