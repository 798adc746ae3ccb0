"""New tensors: empty ones, and ones read from nested lists."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from ctensor._abi cimport BOOL, FLOAT32, FLOAT64, INT64, ITEM_SIZES, is_floating
from ctensor._backends.kernel cimport copy_elements, fill_elements
from ctensor._core cimport (
    CONTIGUOUS, Geometry, TensorBase as Tensor, code_of, dtype_of, has_shape, item_size, new_tensor,
    require_strided, wrap,
)
from ctensor._geometry cimport (
    check_rank, extent, order_dims_like, read_geometry, read_shape, read_strides, remove_dim, restrided,
)
from ctensor._mode cimport OBSERVE, current_capture, mode_word
from ctensor._scalars cimport store_number, store_real
from ctensor._storage cimport Backend, new_storage
from ctensor._support cimport tuple_items

from ctensor import dtypes
from ctensor._backends import cpu
from ctensor._container import (
    TensorDataContainer, as_block, as_items, check_depth, explain_irregularity, scalar_dtype,
)
from ctensor._observing import bypassed

cdef Backend CPU = cpu.backend


def as_shape(size) -> tuple:
    """Sizes as a tuple of ints, whether they came loose or in one sequence."""
    if len(size) == 1 and isinstance(size[0], (tuple, list)):
        size = size[0]
    check_rank(len(size))
    try:
        return tuple([PyNumber_Index(item) for item in size])
    except TypeError:
        raise TypeError(f"a size must be ints, or one tuple of ints, not {size!r}") from None


def allocate(size, dtype, Backend backend not None=CPU, number=None) -> Tensor:
    """Every element is `number`, or is left unset if that is None."""
    cdef Geometry shape
    read_shape(&shape, as_shape(size))
    cdef Tensor tensor = new_tensor(backend, code_of(dtype), shape.rank, shape.sizes)
    if number is not None:
        fill_elements(tensor, number)
    return tensor


def allocate_strided(size, stride, dtype, Backend backend not None) -> Tensor:
    cdef Geometry geometry
    read_shape(&geometry, as_shape(size))
    read_strides(&geometry, as_shape(stride))
    cdef int64_t elements = extent(geometry.rank, geometry.sizes, geometry.strides)
    return wrap(new_storage(backend, elements * dtype.itemsize), code_of(dtype), &geometry)


def allocate_like(model: Tensor, dtype=None, bint keep_order=True, Backend backend=None) -> Tensor:
    cdef int code = model.code if dtype is None else code_of(dtype)
    backend = model.storage.backend if backend is None else backend
    cdef Tensor tensor = new_tensor(backend, code, model.rank, model.sizes)
    if keep_order and not model.flags & CONTIGUOUS:
        order_dims_like(tensor, model)
    return tensor


def backend_of(tensor: Tensor) -> Backend:
    return tensor.storage.backend


def serial_of(tensor: Tensor) -> int:
    """A number that no other tensor object has had. Later tensors have larger ones."""
    return tensor.serial


def forget_writes(tensor: Tensor) -> None:
    """Filling a new tensor is part of making it, so it still starts at version 0."""
    tensor.storage.version, tensor.storage.last_writer = 0, None


class Irregular(Exception):
    """The data is ragged or of mixed types. A TensorDataContainer can say just where."""


class NeedsWiderDtype(Exception):
    pass


cdef int64_t store_leading_floats(char* start, int code, list items) noexcept:
    """Returns how many there were. No Python code can run meanwhile, so the items need no references."""
    cdef PyObject** numbers = tuple_items(items)
    cdef int64_t count = len(items), size = ITEM_SIZES[code], i = 0
    # The usual dtype has a loop of its own, with no choice to make for each element.
    if code == FLOAT32:
        while i < count and type(<object>numbers[i]) is float:
            (<float*>start)[i] = <float>PyFloat_AS_DOUBLE(<object>numbers[i])
            i += 1
    while i < count and type(<object>numbers[i]) is float:
        store_real(start + i * size, code, PyFloat_AS_DOUBLE(<object>numbers[i]))
        i += 1
    return i


@cython.final
cdef class Reader:
    """Reads nested data in one pass, trusting its first elements for the shape and the dtype."""

    cdef Tensor tensor
    cdef int64_t position
    cdef int code
    cdef bint converts, strict
    cdef int float_code
    cdef dict empty_parts_seen

    cdef object normalised(self, value):
        """A number, a Tensor, a list or a tuple."""
        if type(value) is TensorDataContainer:
            value = value._content
        if isinstance(value, (list, tuple, float, int, Tensor)) or scalar_dtype(value) is not None:
            return value
        block = as_block(value)
        return as_items(value) if block is None else block

    cdef int element_code(self, number) except -1:
        if type(number) is float:
            return self.float_code
        if type(number) is int:
            return INT64
        return BOOL if type(number) is bool else code_of(scalar_dtype(number))

    cdef bint counts_as_number(self, value, int depth) noexcept:
        # PyTorch reads a list of one-element tensors as a list of numbers.
        return not self.strict and depth > 0 and isinstance(value, Tensor) and (<Tensor>value).count == 1

    cdef int find_shape(self, data, Geometry* shape) except -1:
        """Also returns the dtype of the first element."""
        shape.rank = 0
        while True:
            if self.counts_as_number(data, shape.rank):
                return (<Tensor>data).code
            data = self.normalised(data)
            if isinstance(data, Tensor):
                check_depth(shape.rank + (<Tensor>data).rank)
                for dim in range((<Tensor>data).rank):
                    shape.sizes[shape.rank] = (<Tensor>data).sizes[dim]
                    shape.rank += 1
                return (<Tensor>data).code
            if not isinstance(data, (list, tuple)):
                return self.element_code(data)
            check_depth(shape.rank + 1)
            shape.sizes[shape.rank] = len(data)
            shape.rank += 1
            if not len(data):
                return code_of(dtypes.get_default_dtype())
            data = data[0]

    cdef int expect(self, int code) except -1:
        if self.converts or code == self.code:
            return 0
        if self.strict:
            raise Irregular
        code = code_of(dtypes.promote_types(dtype_of(code), dtype_of(self.code)))
        if code != self.code:
            self.code = code
            raise NeedsWiderDtype
        return 0

    cdef int read(self, value, int depth) except -1:
        cdef Tensor tensor = self.tensor
        if tensor.count == 0:
            # No memory bounds the time here, so a list that is repeated must not be read again.
            if (id(value), depth) in self.empty_parts_seen:
                return 0
            self.empty_parts_seen[id(value), depth] = value
        if depth == tensor.rank and self.counts_as_number(value, depth):
            value = value.detach().view(())
        value = self.normalised(value)
        if isinstance(value, Tensor):
            return self.read_block(value, depth)
        if isinstance(value, (list, tuple)):
            return self.read_items(value, depth)
        if depth != tensor.rank:
            raise Irregular
        self.expect(self.element_code(value))
        store_number(tensor.start + self.position * item_size(tensor), self.code, value)
        self.position += 1
        return 0

    cdef int read_items(self, sequence, int depth) except -1:
        cdef Tensor tensor = self.tensor
        cdef list items = sequence if type(sequence) is list else list(sequence)
        cdef bint takes_floats = (
            depth + 1 == tensor.rank and is_floating(self.code) and (self.converts or self.code == self.float_code)
        )
        cdef int64_t size = item_size(tensor), done = 0
        if depth == tensor.rank or len(items) != tensor.sizes[depth]:
            raise Irregular
        PyErr_CheckSignals()
        if takes_floats:
            done = store_leading_floats(tensor.start + self.position * size, self.code, items)
            self.position += done
        for i in range(done, tensor.sizes[depth]):
            item = items[i]
            if takes_floats and type(item) is float:
                store_real(tensor.start + self.position * size, self.code, item)
                self.position += 1
                continue
            if type(item) is list and tensor.count:
                self.read_items(item, depth + 1)
            else:
                self.read(item, depth + 1)
            if len(items) != tensor.sizes[depth]:
                raise RuntimeError("a list changed size while it was being read into a tensor")
        return 0

    cdef int read_block(self, Tensor block, int depth) except -1:
        cdef Geometry place
        require_strided(block, "tensor")
        if not has_shape(block, self.tensor.rank - depth, self.tensor.sizes + depth):
            raise Irregular
        self.expect(block.code)
        read_geometry(&place, self.tensor)
        for _ in range(depth):
            remove_dim(&place, 0)
        place.offset = self.position
        self.position += block.count
        return copy_elements(restrided(self.tensor, &place), block)


def from_data(data, dtype=None, bint strict=False) -> Tensor:
    """A new tensor from numbers, arrays, tensors, and nested sequences of them.

    With no `dtype`, `strict` makes a Python float a float64 and refuses a mixture of types.
    Otherwise it is of the default dtype, and a mixture is promoted.
    """
    cdef Reader reader = Reader()
    cdef Geometry shape
    reader.strict, reader.converts = strict, dtype is not None
    reader.float_code = FLOAT64 if strict else code_of(dtypes._default)
    reader.code = reader.find_shape(data, &shape)
    if reader.converts:
        reader.code = code_of(dtype)
    while True:
        reader.tensor = new_tensor(CPU, reader.code, shape.rank, shape.sizes)
        reader.position, reader.empty_parts_seen = 0, {}
        try:
            reader.read(data, 0)
            capture = current_capture()
            if capture is not None:
                capture.filled(reader.tensor)
            if mode_word()[0] & OBSERVE:
                bypassed("tensor", data, reader.tensor)
            return reader.tensor
        except NeedsWiderDtype:
            continue
        except Irregular:
            break
    explain_irregularity(data, strict and dtype is None)
    raise ValueError("the lists and tensors in the data do not all have one shape")
