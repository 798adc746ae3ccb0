"""Launching a kernel by name, on whichever back end holds its operands."""

cimport cython
from libc.stdint cimport int64_t

from ctensor._abi cimport (
    BROKEN_REQUIREMENT, DIVISION_BY_ZERO, FLOAT32, INDEX_OUT_OF_RANGE, ITEM_SIZES, OK, is_half,
)
from ctensor._core cimport code_of, dtype_of, has_shape, item_size, new_tensor
from ctensor._geometry cimport extent, has_strides, may_overlap_itself
from ctensor._mode cimport CAPTURE, mode_word
from ctensor._scalars cimport require_finite_fit, store_number
from ctensor._support cimport Many, tuple_items

from ctensor._backends import requirements
from ctensor._storage import OutOfMemoryError
from ctensor.devices import CPU

# Operands of this many elements make a kernel long enough to let other Python threads run.
cdef enum:
    LARGE = 1 << 16

cdef dict kernel_numbers = {}
cdef object HOST = CPU
# `_mode.capture`, kept here too because asking another module would slow every launch.
cdef object capture = None


def report_launches_to(listener) -> None:
    global capture
    capture = listener


cdef inline bint is_captured() noexcept:
    return capture is not None and mode_word()[0] & CAPTURE


cdef int kernel_number(str name) except -1:
    return kernel_numbers.setdefault(name, len(kernel_numbers))


@cython.final
cdef class Kernel:
    """A kernel's first `writes` operands are its outputs. Its caller has checked every shape.

    One that `needs_contiguous` operands, or that lacks a 16-bit float form, is run on copies.
    If it `is_elementwise`, each element of its one output depends only on the inputs at that position.
    """

    def __init__(self, name: str, int writes=1, bint needs_contiguous=False, bint is_elementwise=False) -> None:
        self.name, self.number = name, kernel_number(name)
        self.writes, self.needs_contiguous, self.is_elementwise = writes, needs_contiguous, is_elementwise

    def __call__(self, dtype, tensors: tuple, params: tuple = ()) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor) and (tensor is not None or tensor is tensors[0]):
                raise TypeError(f"the operands of {self.name} must be tensors, not {type(tensor).__name__}")
        self.launch(code_of(dtype), tensors, params)

    cdef int launch(self, int code, tuple tensors, tuple params) except -1:
        cdef Many[Param] numbers
        cdef int64_t integer
        for param in params:
            if isinstance(param, float):
                numbers.append(Param(param, 0))
            else:
                integer = param
                numbers.append(Param(integer, integer))
        return self.launch_array(code, tuple_items(tensors), len(tensors), numbers.data(), len(params))

    cdef int launch_array(self, int code, PyObject** tensors, int count, Param* params, int param_count) except -1:
        """Each of `tensors` is a Tensor, or None for an operand that is left out."""
        cdef Many[Operand] operands
        cdef Call call
        cdef Backend backend = (<Tensor>tensors[0]).storage.backend
        if (<Tensor>tensors[0]).count == 0:
            return 0
        if is_half(code) and not backend.has_kernel(self.number, code):
            return self.launch_on_copies(FLOAT32, tensors, count, params, param_count)
        operands.resize(count)
        for i in range(count):
            if <object>tensors[i] is None:
                operands[i] = describe_scalar(NULL, code)
            elif self.needs_contiguous and not (<Tensor>tensors[i]).flags & CONTIGUOUS:
                return self.launch_on_copies(code, tensors, count, params, param_count)
            else:
                operands[i] = describe(<Tensor>tensors[i])
        call.operands, call.operand_count, call.params = operands.data(), count, params
        return self.run(backend, code, &call, tensors, param_count)

    cdef int launch_on_copies(self, int code, PyObject** tensors, int count, Param* params, int param_count) except -1:
        cdef Tensor tensor
        cdef list staged = []
        for i in range(count):
            tensor = <Tensor>tensors[i]
            if tensor is not None and is_half(tensor.code) and not is_half(code):
                tensor = row_major_copy(tensor, code)
            elif tensor is not None and self.needs_contiguous and not tensor.flags & CONTIGUOUS:
                tensor = row_major_copy(tensor, tensor.code)
            staged.append(tensor)
        self.launch_array(code, tuple_items(staged), count, params, param_count)
        for i in range(self.writes):
            if staged[i] is not <object>tensors[i]:
                copy_elements(<Tensor>tensors[i], staged[i])
        return 0

    cdef int run(self, Backend backend, int code, Call* call, PyObject** tensors, int param_count) except -1:
        """`tensors[i]` is the Tensor that operand `i` describes, unless that has no sizes."""
        cdef bint large = False
        cdef int status
        if not backend.has_kernel(self.number, code):
            raise RuntimeError(f"\"{self.name}\" not implemented for '{dtype_of(code).scalar_name}'")
        for i in range(call.operand_count):
            large |= call.operands[i].numel >= LARGE
            if call.operands[i].sizes and (<Tensor>tensors[i]).storage.backend is not backend:
                refuse_devices(self.name, backend, (<Tensor>tensors[i]).storage.backend)
        if is_captured():
            report_launch(self, backend, code, call, tensors, param_count)
        if large:
            status = run_without_gil(backend, self.number, code, call, tensors)
        else:
            status = backend.launch(self.number, code, call, False)
        return 0 if status == OK else self.refuse(status, call)

    cdef int refuse(self, int status, Call* call) except -1:
        # If the step goes on, then it does so along a path that depends on values.
        if is_captured():
            capture.refuse("catches an error")
        if status == BROKEN_REQUIREMENT:
            error, message = requirements.ERRORS[call.params[0].integer]
            raise error(message)
        if status == DIVISION_BY_ZERO:
            raise RuntimeError(f"ZeroDivisionError: an integer was divided by zero in {self.name}")
        if status == INDEX_OUT_OF_RANGE:
            raise IndexError(
                f"index {call.bad_index} is out of bounds for a dimension with size {call.bad_index_limit}"
            )
        raise OutOfMemoryError(f"{self.name} could not allocate its working memory")


cdef int report_launch(
    Kernel kernel, Backend backend, int code, Call* call, PyObject** tensors, int param_count
) except -1:
    cdef list operands = []
    cdef const Operand* operand
    for i in range(call.operand_count):
        operand = &call.operands[i]
        if operand.data == NULL or isinstance(<object>tensors[i], Tensor):
            operands.append(<object>tensors[i])
        else:
            operands.append((dtype_of(operand.dtype), operand.data[:ITEM_SIZES[operand.dtype]]))
    params = [<object>call.params[i].integer or <object>call.params[i].real for i in range(param_count)]
    capture.launched(kernel, backend, dtype_of(code), operands, params)
    return 0


cpdef refuse_devices(str op, Backend first, Backend second):
    raise RuntimeError(
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"{first.device} and {second.device}, in {op}. Move one with to()."
    )


cdef int run_without_gil(Backend backend, int kernel, int code, Call* call, PyObject** tensors) except -1:
    # Another thread may meanwhile give a tensor other memory or another shape, so hold on to these.
    cdef list storages = []
    cdef Many[int64_t] dims
    cdef Operand* operand
    for i in range(call.operand_count):
        operand = <Operand*>&call.operands[i]
        if isinstance(<object>tensors[i], Tensor):
            storages.append((<Tensor>tensors[i]).storage)
        for dim in range(operand.ndim):
            dims.append(operand.sizes[dim])
        for dim in range(operand.ndim):
            dims.append(operand.strides[dim])
    cdef int64_t* copied = dims.data()
    for i in range(call.operand_count):
        operand = <Operand*>&call.operands[i]
        if operand.sizes:
            operand.sizes, operand.strides = copied, copied + operand.ndim
        copied += 2 * operand.ndim
    return backend.launch(kernel, code, call, True)


cdef Kernel COPY = Kernel("copy", is_elementwise=True)


cdef int run_copy(Tensor target, Operand source, owner) except -1:
    cdef Operand[2] operands = [describe(target), source]
    cdef PyObject* tensors[2]
    cdef Call call
    tensors[0], tensors[1] = <PyObject*>target, <PyObject*>owner
    call.operands, call.operand_count = operands, 2
    return COPY.run(target.storage.backend, target.code, &call, tensors, 0) if target.count else 0


cdef int copy_elements(Tensor target, Tensor source) except -1:
    """Broadcast and convert `source` into `target`, which may be on another device."""
    cdef Backend backend = target.storage.backend
    if source.storage.backend is backend:
        return run_copy(target, describe(source), source)
    if target.count == 0:
        return 0
    if source.count == 1 and source.storage.backend.device is HOST:
        # It travels among the kernel's arguments, so nothing waits for the device.
        return run_copy(target, describe_scalar(source.start, source.code), source)
    if is_one_block(source) and is_laid_out_like(target, source):
        return transfer(target, source)
    if not source.flags & CONTIGUOUS:
        return copy_elements(target, row_major_copy(source, source.code))
    cdef Tensor arrived = new_tensor(backend, source.code, source.rank, source.sizes)
    transfer(arrived, source)
    return copy_elements(target, arrived)


cdef bint is_one_block(Tensor tensor) except -1:
    if tensor.flags & CONTIGUOUS:
        return True
    return not may_overlap_itself(tensor) and extent(tensor.rank, tensor.sizes, tensor.strides) == tensor.count


cdef bint is_laid_out_like(Tensor a, Tensor b) noexcept:
    if a.code != b.code or not has_shape(a, b.rank, b.sizes):
        return False
    return a.flags & b.flags & CONTIGUOUS or has_strides(a, b.strides)


cpdef int transfer(target: Tensor, source: Tensor) except -1:
    """Copy the bytes of a block with no gaps from one device to another."""
    if is_captured():
        capture.opaque(transfer, (target, source), 1)
        return 0
    # These keep the memory alive while the copy lets other threads run.
    receiver, sender = target.storage, source.storage
    cdef int64_t nbytes = source.count * item_size(source)
    if sender.backend.device is HOST:
        receiver.backend.upload(<size_t>target.start, <size_t>source.start, nbytes)
    elif receiver.backend.device is HOST:
        sender.backend.download(<size_t>target.start, <size_t>source.start, nbytes)
    else:
        receiver.backend.fetch(<size_t>target.start, sender.backend, <size_t>source.start, nbytes)
    return 0


cdef int fill_elements(Tensor target, number) except -1:
    cdef int64_t element = 0
    require_finite_fit(number, target.code)
    store_number(<char*>&element, target.code, number)
    return run_copy(target, describe_scalar(&element, target.code), None)


cdef Tensor row_major_copy(Tensor source, int code):
    cdef Tensor copy = new_tensor(source.storage.backend, code, source.rank, source.sizes)
    copy_elements(copy, source)
    return copy
