"""Sharing memory with NumPy and with raw buffers, and reading elements out as Python numbers."""

from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport INT64_MAX, int64_t

from ctensor._abi cimport BFLOAT16, ITEM_SIZES
from ctensor._backends.kernel cimport copy_elements
from ctensor._core cimport Geometry, code_of, element_count, item_size, new_tensor, require_strided, wrap
from ctensor._geometry cimport extent, read_shape, read_strides
from ctensor._mode cimport OBSERVE, current_capture, mode_word, refuse_capture
from ctensor._scalars cimport load_number
from ctensor._storage cimport Backend, Storage, borrowed_storage

import numpy

from ctensor import dtypes
from ctensor._backends import backend_for, cpu
from ctensor._observing import bypassed

NUMPY_DTYPES = {dtype: numpy.dtype(dtype.name) for dtype in dtypes.ALL if dtype is not dtypes.bfloat16}
DTYPES_FROM_NUMPY = {theirs: ours for ours, theirs in NUMPY_DTYPES.items()}

cdef Backend CPU = cpu.backend
cdef int64_t NOWHERE = 0


cdef inline object reported(str how, source, result):
    if mode_word()[0] & OBSERVE:
        bypassed(how, source, result)
    return result


cdef Tensor borrow(
    char* data, int64_t available, int code, Geometry* geometry, owner, bint read_only, Backend backend=CPU
):
    """The one door for foreign memory. `available` is in bytes, and negative if it is unknown."""
    cdef int64_t needed = extent(geometry.rank, geometry.sizes, geometry.strides) * ITEM_SIZES[code]
    if 0 <= available < needed:
        raise ValueError(f"these sizes and strides need {needed} bytes, but the buffer has only {available}")
    if needed == 0:
        data = <char*>&NOWHERE
    if data == NULL:
        raise ValueError("the address is null")
    if <size_t>data % ITEM_SIZES[code]:
        raise ValueError(f"the memory is not aligned to its {ITEM_SIZES[code]}-byte elements: copy it first")
    return wrap(borrowed_storage(backend, data, needed, owner, read_only), code, geometry)


def from_numpy(ndarray, /) -> Tensor:
    """A tensor that shares the memory of a NumPy array. It is read-only if the array is."""
    cdef Geometry geometry
    cdef Py_buffer* buffer
    cdef int64_t stride
    if not isinstance(ndarray, numpy.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    if not ndarray.dtype.isnative:
        raise ValueError("the array's byte order is not the machine's: convert it with astype() first")
    if ndarray.dtype not in DTYPES_FROM_NUMPY:
        raise TypeError(
            f"can't convert np.ndarray of type numpy.{ndarray.dtype}. "
            f"The only supported types are: {', '.join([dtype.name for dtype in NUMPY_DTYPES])}."
        )
    pinned = memoryview(ndarray)
    buffer = PyMemoryView_GET_BUFFER(pinned)
    read_shape(&geometry, ndarray.shape)
    for dim, stride in enumerate(ndarray.strides):
        if geometry.sizes[dim] > 1 and (stride < 0 or stride % buffer.itemsize):
            raise ValueError(
                f"the array's strides {ndarray.strides} are not all non-negative multiples of its element "
                "size, as a tensor's must be: copy() it first"
            )
        geometry.strides[dim] = abs(stride) // buffer.itemsize
    code = code_of(DTYPES_FROM_NUMPY[ndarray.dtype])
    tensor = borrow(<char*>buffer.buf, -1, code, &geometry, first_owner(ndarray, pinned), buffer.readonly)
    return reported("from_numpy", ndarray, tensor)


cdef object first_owner(base, pinned):
    """Skips an array that `numpy()` gave, or each round trip would lengthen a chain of owners."""
    while isinstance(base, numpy.ndarray):
        base = base.base
    if type(base) is not Storage:
        return pinned
    return base if (<Storage>base).owner is None else (<Storage>base).owner


def shareable(array):
    """`array` itself if a tensor can share its memory, else its values in an array that one can."""
    if array.dtype.kind == "u" and array.itemsize > 1:
        if array.size and array.max() > INT64_MAX:
            raise RuntimeError(f"value {array.max()} cannot be converted to type int64 without overflow")
        return array.astype(numpy.int64)
    if array.dtype.isnative and array.flags.aligned and min(array.strides, default=0) >= 0:
        return array
    return array.astype(array.dtype.newbyteorder("="))


cdef Tensor copy_of_array(array):
    return from_numpy(shareable(numpy.array(array)))


cdef class Loan:
    """Keeps a buffer exported, and calls its deleter once no tensor uses it."""

    cdef object data, pinned, deleter

    def __del__(self):
        self.pinned = None
        if self.deleter is not None:
            self.deleter(self.data)


cdef int read_layout(Geometry* geometry, tuple sizes, strides) except -1:
    """No `strides` mean row-major ones."""
    cdef int64_t stride = 1
    read_shape(geometry, sizes)
    element_count(geometry.rank, geometry.sizes)
    for dim in range(geometry.rank - 1, -1, -1):
        geometry.strides[dim] = stride
        stride *= max(geometry.sizes[dim], 1)
    return 0 if strides is None else read_strides(geometry, strides)


def over_address(size_t address, sizes: tuple, strides, dtype, device, owner, bint read_only) -> Tensor:
    """Another library's array, on any device, which stays valid for as long as `owner` lives."""
    cdef Geometry geometry
    if strides is not None:
        # A stride that is never taken may be anything.
        strides = tuple([abs(step) if size < 2 or 0 in sizes else step for size, step in zip(sizes, strides)])
        if min(strides, default=0) < 0:
            raise ValueError(f"a tensor cannot have the negative strides {strides}: copy the array first")
    read_layout(&geometry, sizes, strides)
    return borrow(<char*>address, -1, code_of(dtype), &geometry, owner, read_only, backend_for(device))


def is_read_only(tensor: Tensor) -> bool:
    return tensor.storage.read_only != 0


def is_borrowed(tensor: Tensor) -> bool:
    """Whether its memory belongs to an array or a buffer."""
    return tensor.storage.owner is not None and type(tensor.storage.owner) is not Storage


def over_memory(data, sizes: tuple, strides, dtype, deleter, finish) -> Tensor:
    cdef Geometry geometry
    cdef Py_buffer* buffer
    cdef Loan loan = Loan()
    cdef Tensor tensor
    read_layout(&geometry, sizes, strides)
    if type(data) is int or isinstance(data, numpy.integer):
        tensor = borrow(<char*><size_t>data, -1, code_of(dtype), &geometry, loan, False)
    else:
        loan.pinned = memoryview(data)
        if not loan.pinned.contiguous:
            raise ValueError("from_blob needs a buffer with no gaps: describe the gaps with strides=")
        if loan.pinned.format == "O":
            raise TypeError("from_blob needs a buffer of numbers, not of Python objects")
        buffer = PyMemoryView_GET_BUFFER(loan.pinned)
        tensor = borrow(<char*>buffer.buf, buffer.len, code_of(dtype), &geometry, loan, buffer.readonly)
    finish(tensor)
    # Only now, so that a call which fails leaves the memory with its caller.
    loan.data, loan.deleter = data, deleter
    return tensor


cpdef object as_array(Tensor tensor):
    """The NumPy array over the same memory, whether or not the tensor requires grad."""
    require_strided(tensor, "numpy")
    refuse_capture("gives a tensor's memory to NumPy")
    if tensor.storage.backend is not CPU:
        raise TypeError(
            f"can't convert {tensor.device} device type tensor to numpy. "
            "Use Tensor.cpu() to copy the tensor to host memory first."
        )
    if tensor.code == BFLOAT16:
        raise TypeError("NumPy has no bfloat16: convert the tensor with float() first")
    dtype = NUMPY_DTYPES[tensor.dtype]
    if tensor.count == 0:
        return numpy.empty(tensor.shape, dtype)
    strides = [tensor.strides[dim] * item_size(tensor) for dim in range(tensor.rank)]
    array = numpy.ndarray(tensor.shape, dtype, tensor.storage, tensor.offset * item_size(tensor), strides)
    return reported("numpy", tensor, array)


cdef inline Tensor on_host(Tensor tensor):
    """For reading its elements out."""
    capture = current_capture()
    if capture is not None:
        capture.read_out(tensor)
    if tensor.storage.backend is CPU:
        return tensor
    cdef Tensor copy = new_tensor(CPU, tensor.code, tensor.rank, tensor.sizes)
    copy_elements(copy, tensor)
    return copy


def item(self: Tensor):
    """The one element, as a Python number."""
    if self.count != 1:
        raise RuntimeError(f"a Tensor with {self.count} elements cannot be converted to Scalar")
    require_strided(self, "item")
    cdef Tensor host = on_host(self)
    return reported("item", self, load_number(host.start, host.code))


cdef object nested_list(Tensor tensor, const char* start, int dim):
    if dim == tensor.rank:
        return load_number(start, tensor.code)
    cdef int64_t step = tensor.strides[dim] * item_size(tensor)
    return [nested_list(tensor, start + i * step, dim + 1) for i in range(tensor.sizes[dim])]


def tolist(self: Tensor):
    """The elements as nested lists of Python numbers."""
    require_strided(self, "tolist")
    cdef Tensor host = on_host(self)
    return reported("tolist", self, nested_list(host, host.start, 0))
