"""The tensor's fields. Its methods are attached from the layers above."""

from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from ctensor._abi cimport DTYPE_COUNT, FLOAT32, is_floating
from ctensor._mode cimport INFERENCE, OBSERVE, current_capture, mode_word
from ctensor._storage cimport borrowed_storage, new_storage, with_own_version
from ctensor._support cimport multiply_overflows

import warnings

from ctensor import dtypes
from ctensor._observing import bypassed
from ctensor._size import Size
from ctensor.layouts import CHANNELS_LAST_RANKS, contiguous_format, sparse_coo, strided, strides_in_format


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject*, Py_ssize_t)


cdef extern from "_recycling.hpp" namespace "ctensor":
    void recycle_instances(object)
    void free_like_recycled(object)


cdef list DTYPES = dtypes.ALL
cdef object SizeType = Size

# What a tensor holds until it is given memory, so that no instance is ever unsafe to read.
cdef int64_t[2] NO_ELEMENTS = [0, 1]
cdef Storage NO_STORAGE = borrowed_storage(Backend(), <char*>NO_ELEMENTS, 0, (), True)


cdef uint64_t tensors_made = 0


cdef class TensorBase:
    def __cinit__(self):
        global tensors_made
        tensors_made += 1
        self.serial = tensors_made
        self.storage, self.start, self.code = NO_STORAGE, NO_STORAGE.data, FLOAT32
        self.rank, self.sizes, self.strides = 1, &NO_ELEMENTS[0], &NO_ELEMENTS[1]

    @staticmethod
    def _make_subclass(type cls not None, data: TensorBase, bint require_grad=False) -> TensorBase:
        """A leaf of class `cls` that shares its memory with `data`."""
        if not issubclass(cls, TensorBase):
            raise TypeError(f"{cls.__name__} is not a subclass of Tensor")
        cdef TensorBase tensor = blank(cls)
        show_to_capture(data)
        adopt(tensor, data)
        tensor.requires_grad = require_grad
        if mode_word()[0] & OBSERVE:
            bypassed(cls.__name__, data, tensor)
        return tensor

    @property
    def shape(self) -> Size:
        """The size of each dim."""
        return fill_tuple(PyType_GenericAlloc(<PyTypeObject*>SizeType, self.rank), self.rank, self.sizes)

    @property
    def ndim(self) -> int:
        """How many dims it has."""
        return self.rank

    @property
    def dtype(self):
        """The type of its elements."""
        return DTYPES[self.code]

    @property
    def device(self):
        """Where its elements are."""
        return self.storage.backend.device

    @property
    def layout(self):
        """`strided` or `sparse_coo`."""
        return sparse_coo if self.flags & SPARSE else strided

    @property
    def is_sparse(self) -> bool:
        """Whether its layout is `sparse_coo`."""
        return self.flags & SPARSE != 0

    def dim(self) -> int:
        """How many dims it has."""
        check_self(self)
        return self.rank

    def numel(self) -> int:
        """How many elements it has."""
        check_self(self)
        return self.count

    def size(self, dim=None):
        """The shape, or the size of one dim."""
        check_self(self)
        return self.shape if dim is None else self.sizes[existing_dim(self, dim)]

    def stride(self, dim=None):
        """How many elements apart the neighbours along each dim are, or along one."""
        check_self(self)
        require_strided(self, "stride")
        return as_tuple(self.rank, self.strides) if dim is None else self.strides[existing_dim(self, dim)]

    def storage_offset(self) -> int:
        """How many elements of its storage come before its first."""
        check_self(self)
        return self.offset

    def data_ptr(self) -> int:
        """The address of the first element."""
        check_self(self)
        require_strided(self, "data_ptr")
        return <size_t>self.start

    def is_contiguous(self, memory_format=contiguous_format) -> bool:
        """Whether the elements lie in row-major order, or that of `memory_format`, with no gaps."""
        check_self(self)
        if memory_format is contiguous_format:
            return self.flags & (CONTIGUOUS | SPARSE) == CONTIGUOUS
        if memory_format not in CHANNELS_LAST_RANKS:
            raise ValueError(f"is_contiguous() cannot test for memory_format={memory_format}")
        if self.rank != CHANNELS_LAST_RANKS[memory_format] or self.flags & SPARSE:
            return False
        wanted = strides_in_format(self.shape, memory_format)
        return all([self.sizes[dim] == 1 or self.strides[dim] == wanted[dim] for dim in range(self.rank)])

    def is_floating_point(self) -> bool:
        """Whether its dtype is a float of any width."""
        check_self(self)
        return is_floating(self.code)

    def is_inference(self) -> bool:
        """Whether the tensor was made inside `inference_mode`."""
        check_self(self)
        return self.storage.is_inference != 0

    def __len__(self) -> int:
        if self.rank == 0:
            raise TypeError("len() of a 0-d tensor")
        return self.sizes[0]

    @property
    def _version(self) -> int:
        if self.storage.is_inference:
            raise RuntimeError("Inference tensors do not track version counter.")
        return self.storage.version

    @property
    def _base(self):
        return self.base

    @property
    def _tangents(self):
        return self.tangents

    @_tangents.setter
    def _tangents(self, dict tangents):
        self.tangents = tangents
        self.flags = self.flags & ~DUAL if tangents is None else self.flags | DUAL

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded for a backward pass."""
        return flags_of(self) & REQUIRES_GRAD != 0

    @requires_grad.setter
    def requires_grad(self, wanted):
        if type(wanted) is not bool:
            raise TypeError(f"requires_grad must be True or False, not {wanted!r}")
        if self.node is not None and not wanted:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables. "
                "To use a computed tensor without its history, call detach()."
            )
        if wanted and not is_floating(self.code):
            raise RuntimeError(
                f"Only Tensors of floating point dtype can require gradients, and this is {self.dtype}"
            )
        if wanted and self.storage.is_inference and not mode_word()[0] & INFERENCE:
            raise RuntimeError(
                "Setting requires_grad=True on inference tensor outside InferenceMode is not allowed."
            )
        show_to_capture(self)
        self.flags = self.flags | REQUIRES_GRAD if wanted else self.flags & ~REQUIRES_GRAD

    @property
    def grad(self):
        """The sum of the gradients that backward passes have left here, or None."""
        if self.gradient is None and self.node is not None and not self.flags & RETAINS_GRAD:
            warnings.warn(
                "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. "
                "It stays None unless retain_grad() is called before the backward pass."
            )
        return gradient_holder(self, False).gradient

    @grad.setter
    def grad(self, TensorBase value):
        if value is self:
            raise RuntimeError("a tensor cannot be its own gradient")
        if value is not None and not is_alike(value, self):
            raise RuntimeError(f"cannot assign a gradient of {summary(value)} to a tensor of {summary(self)}")
        gradient_holder(self, True).gradient = value

    @grad.deleter
    def grad(self):
        gradient_holder(self, True).gradient = None

    @property
    def data(self) -> TensorBase:
        """The same memory, out of autograd's sight: writes to it do not even change the version."""
        show_to_capture(self)
        cdef TensorBase tensor = alias(self)
        tensor.storage = with_own_version(self.storage)
        if mode_word()[0] & OBSERVE:
            bypassed(".data", self, tensor)
        return tensor

    @data.setter
    def data(self, source):
        self.set_data(source)

    def set_data(self, source: TensorBase) -> None:
        """Keep this object and its history, and give it the memory, shape and dtype of `source`."""
        check_self(self)
        if flags_of(self) & REQUIRES_GRAD and not is_floating(source.code):
            raise RuntimeError(f"a tensor that requires grad cannot be given data of {source.dtype}")
        if (self.flags ^ source.flags) & SPARSE:
            raise RuntimeError(f"a tensor of layout {self.layout} cannot be given data of {source.layout}")
        show_to_capture(self)
        show_to_capture(source)
        if not is_alike(source, self):
            self.accumulator = NULL
        # `x.data -= step` hands the same memory back, and writes to x's aliases must still be noticed.
        cdef Storage storage = self.storage
        if not is_same_memory(storage, source.storage):
            storage = with_own_version(source.storage)
            storage.version, storage.last_writer = self.storage.version, self.storage.last_writer
        adopt(self, source)
        self.storage, self.base, self._tangents = storage, None, None
        if mode_word()[0] & OBSERVE:
            bypassed(".data", source, self)


class Tensor(TensorBase):
    """An array of numbers on a device, which can remember how it was computed."""

    __module__ = "ctensor"

    def __init_subclass__(cls, **options):
        super().__init_subclass__(**options)
        free_like_recycled(cls)


cdef object TensorType = Tensor
recycle_instances(Tensor)


cdef inline int check_self(given) except -1:
    """See Note [Checking self] in _node.pyx."""
    if not isinstance(given, TensorBase):
        raise TypeError(f"a method of Tensor was called on {type(given).__name__}")
    return 0


cdef inline TensorBase blank(cls):
    return <TensorBase>(<PyTypeObject*>TensorBase).tp_new(<type>cls, <PyObject*>(), NULL)


cdef int show_to_capture(TensorBase tensor) except -1:
    """For whatever uses or changes a tensor without calling an op."""
    capture = current_capture()
    if capture is not None:
        capture.meet(tensor)
    return 0


cdef inline TensorBase gradient_holder(TensorBase tensor, bint is_assigned):
    capture = current_capture()
    return tensor if capture is None else capture.gradient_holder(tensor, is_assigned)


cdef bint is_alike(TensorBase a, TensorBase b) noexcept:
    return a.code == b.code and a.storage.backend is b.storage.backend and has_shape(a, b.rank, b.sizes)


cdef bint is_same_memory(Storage a, Storage b) noexcept:
    if (a if a.owner is None else a.owner) is not (b if b.owner is None else b.owner):
        return False
    return a.data == b.data and a.nbytes == b.nbytes and a.read_only == b.read_only


cdef str summary(TensorBase tensor):
    return f"shape {shape_list(tensor)}, dtype {tensor.dtype} and device {tensor.device}"


cdef int existing_dim(TensorBase tensor, int64_t dim) except -1:
    if tensor.rank == 0:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    return wrap_dim(dim, tensor.rank)


cdef int refuse_dim(int64_t dim, int rank) except -1:
    raise IndexError(
        f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})"
    )


cdef object dtype_of(int code):
    return DTYPES[code]


cdef int code_of(dtype) except -1:
    for code in range(DTYPE_COUNT - 1, -1, -1):
        if DTYPES[code] is dtype:
            return code
    return dtypes.checked(dtype).code


cdef inline object fill_tuple(empty, int length, const int64_t* values):
    for i in range(length):
        value = <object>values[i]
        Py_INCREF(value)
        PyTuple_SET_ITEM(empty, i, value)
    return empty


cdef tuple as_tuple(int length, const int64_t* values):
    return <tuple>fill_tuple(PyTuple_New(length), length, values)


cdef int64_t element_count(int rank, const int64_t* sizes) except -1:
    """Refuses any shape whose strides or size in bytes could overflow, even an empty one."""
    cdef int64_t span = 8
    cdef bint empty = False
    for dim in range(rank):
        if sizes[dim] < 0:
            raise RuntimeError(
                f"Trying to create tensor with negative dimension {sizes[dim]}: {list(as_tuple(rank, sizes))}"
            )
        if sizes[dim] == 0:
            empty = True
        elif multiply_overflows(span, sizes[dim], &span):
            raise RuntimeError(f"Storage size calculation overflowed with sizes={list(as_tuple(rank, sizes))}")
    return 0 if empty else span >> 3


cdef inline int64_t checked_count(int rank, const int64_t* sizes) except -1:
    """`element_count`, with no call for a shape that is plainly fine."""
    cdef int64_t span = 8
    for dim in range(rank):
        if sizes[dim] <= 0 or multiply_overflows(span, sizes[dim], &span):
            return element_count(rank, sizes)
    return span >> 3


cdef int set_geometry(
    TensorBase tensor, int rank, const int64_t* sizes, const int64_t* strides, int64_t offset
) except -1:
    """Null `strides` mean row-major ones. The caller vouches that the storage is large enough."""
    cdef int64_t count = checked_count(rank, sizes), row_major = 1
    cdef bint contiguous = True
    tensor.dims.resize(2 * rank)
    tensor.sizes, tensor.strides = tensor.dims.data(), tensor.dims.data() + rank
    for dim in range(rank - 1, -1, -1):
        tensor.sizes[dim] = sizes[dim]
        tensor.strides[dim] = strides[dim] if strides else row_major
        if sizes[dim] > 1:
            contiguous &= tensor.strides[dim] == row_major
            row_major *= sizes[dim]
    tensor.rank, tensor.count, tensor.offset = rank, count, offset
    tensor.start = tensor.storage.data + offset * item_size(tensor)
    tensor.flags = tensor.flags | CONTIGUOUS if contiguous or not count else tensor.flags & ~CONTIGUOUS
    return 0


cdef TensorBase new_tensor(Backend backend, int code, int rank, const int64_t* sizes):
    """A row-major tensor whose elements are not yet set."""
    cdef TensorBase tensor = blank(TensorType)
    tensor.code = code
    set_geometry(tensor, rank, sizes, NULL, 0)
    tensor.storage = new_storage(backend, tensor.count * ITEM_SIZES[code])
    tensor.start = tensor.storage.data
    return tensor


cdef TensorBase wrap(Storage storage, int code, Geometry* geometry):
    cdef TensorBase tensor = blank(TensorType)
    tensor.storage, tensor.code = storage, code
    set_geometry(tensor, geometry.rank, geometry.sizes, geometry.strides, geometry.offset)
    return tensor


cdef int adopt(TensorBase tensor, TensorBase source) except -1:
    """Make `tensor` show the very elements of `source`. Its history is left alone."""
    # Freeing the old storage can run a deleter, which must not find the tensor half changed.
    _old_storage = tensor.storage
    tensor.storage, tensor.code = source.storage, source.code
    set_geometry(tensor, source.rank, source.sizes, source.strides, source.offset)
    tensor.flags |= source.flags & SPARSE
    return 0


cdef TensorBase alias(TensorBase tensor):
    """The same elements and version counter, with no history."""
    cdef TensorBase other = blank(TensorType)
    adopt(other, tensor)
    return other
