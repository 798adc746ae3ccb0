"""Elementwise ops: promote the dtypes, broadcast the shapes, and launch one kernel."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from ctensor._abi cimport BOOL, DTYPE_COUNT, FLOAT32, FLOAT64, INT64, Call, Operand, is_floating, is_half
from ctensor._backends.kernel cimport Kernel, describe, describe_scalar, row_major_copy
from ctensor._core cimport (
    CONTIGUOUS, REQUIRES_GRAD, Geometry, TensorBase as Tensor, flags_of, has_shape,
    new_tensor,
)
from ctensor._derivative cimport Derivative
from ctensor._dispatch cimport Op, check_result_fits, check_writable, count_write
from ctensor._geometry cimport broadcast_with, has_strides, order_dims_like, read_geometry, shares_memory
from ctensor._mode cimport active_features, is_recording, mode_word
from ctensor._scalars cimport integer_fits, refuse_overflow, require_finite_fit, store_number
from ctensor._signature cimport OPERAND, TENSOR, is_tensor
from ctensor._storage cimport Backend
from ctensor._support cimport Arguments, tuple_of

from ctensor import dtypes
from ctensor._backends import cpu


# How an op's dtype follows from the common dtype of its operands.
cpdef enum Promotion:
    COMMON
    TO_FLOAT  # integers become the default dtype
    PREDICATE  # the result is bool
    LOGICAL  # the operands become bool too
    SELECTING  # as COMMON, but a Python number may end up in the result, so it has to fit
    FIRST  # as SELECTING, but the first operand alone decides


cdef enum:
    MAX_INPUTS = 4
    NO_CODE = -1

cdef int[DTYPE_COUNT][DTYPE_COUNT] PROMOTED
cdef int[DTYPE_COUNT] KINDS
for first in dtypes.ALL:
    KINDS[first.code] = first.kind
    for second in dtypes.ALL:
        PROMOTED[first.code][second.code] = dtypes.promote_types(first, second).code

cdef Backend CPU = cpu.backend


cdef inline int default_code() except -1:
    return dtypes._default.code


cdef int common_code(PyObject** operands, int count, unsigned taking_part) except -1:
    """Tensors with dims outrank 0-d tensors, which outrank Python numbers.

    A lower rank counts only if it is of a higher kind: float32 * 0.5 is float32, but so is int64 * 0.5.
    """
    cdef int[3] by_rank = [NO_CODE, NO_CODE, NO_CODE]
    cdef int rank, code
    for i in range(count):
        if not taking_part >> i & 1:
            continue
        if is_tensor(operands[i]):
            rank, code = (<Tensor>operands[i]).rank == 0, (<Tensor>operands[i]).code
        elif isinstance(<object>operands[i], float):
            rank, code = 2, FLOAT64
        else:
            rank, code = 2, BOOL if type(<object>operands[i]) is bool else INT64
        by_rank[rank] = code if by_rank[rank] == NO_CODE else PROMOTED[by_rank[rank]][code]
    code = by_rank[0]
    for rank in range(1, 3):
        if by_rank[rank] != NO_CODE and (code == NO_CODE or KINDS[by_rank[rank]] > KINDS[code]):
            code = default_code() if rank == 2 and by_rank[rank] == FLOAT64 else by_rank[rank]
    return code


def result_code(first, second) -> int:
    cdef PyObject* operands[2]
    operands[0], operands[1] = <PyObject*>first, <PyObject*>second
    return common_code(operands, 2, 0b11)


@cython.final
cdef class Pointwise(Op):
    cdef Kernel kernel
    cdef Promotion promotion
    cdef public object check_integers
    cdef unsigned promoting  # a bit for each parameter that takes part in promotion

    def __init__(self, declaration, kernel: str, Derivative derivative, Promotion promotion) -> None:
        super().__init__(declaration, None, derivative)
        if self.signature.count > MAX_INPUTS:
            raise ValueError(f"{self.name} has more than {<int>MAX_INPUTS} inputs")
        self.kernel, self.promotion = Kernel(kernel, is_elementwise=True), promotion
        for i in range(1 if promotion == FIRST else self.signature.count):
            self.promoting |= (self.signature.kinds[i] in (TENSOR, OPERAND)) << i

    cdef object compute(self, Arguments* args):
        if self.promotion <= TO_FLOAT and are_alike_floats(args):
            return self.compute_alike(args)
        cdef Geometry shape
        cdef Tensor model = broadcast(args, &shape), result
        cdef int code = self.operand_code(args)
        backend = CPU if model is None else model.storage.backend
        result = new_tensor(backend, BOOL if self.promotion == PREDICATE else code, shape.rank, shape.sizes)
        if model is not None and not model.flags & CONTIGUOUS and has_shape(model, shape.rank, shape.sizes):
            order_dims_like(result, model)
        self.launch(code, result, args)
        return result

    cdef inline Tensor compute_alike(self, Arguments* args):
        """The commonest call, which has nothing to promote, broadcast or reorder, and so skips `launch`."""
        cdef Operand[MAX_INPUTS + 1] operands
        cdef PyObject* objects[MAX_INPUTS + 1]
        cdef Call call
        cdef Tensor first = <Tensor>args.items[0]
        cdef Tensor result = new_tensor(first.storage.backend, first.code, first.rank, first.sizes)
        operands[0], objects[0] = describe(result), <PyObject*>result
        for i in range(args.count):
            operands[i + 1], objects[i + 1] = describe(<Tensor>args.items[i]), args.items[i]
        call.operands, call.operand_count = operands, args.count + 1
        self.kernel.run(first.storage.backend, first.code, &call, objects, 0)
        return result

    cdef int compute_into(self, Tensor target, Arguments* args) except -1:
        cdef Geometry shape
        cdef Tensor input
        cdef int code = self.operand_code(args)
        broadcast(args, &shape)
        check_result_fits(target, BOOL if self.promotion == PREDICATE else code, shape.rank, shape.sizes)
        for i in range(args.count):
            if args.items[i] != <PyObject*>target and is_tensor(args.items[i]):
                input = <Tensor>args.items[i]
                if shares_memory(target, input) and not is_same_view(target, input):
                    args.replace(i, row_major_copy(input, input.code))
        return self.launch(code, target, args)

    cdef object run_out(self, Arguments* args, out):
        cdef Geometry shape
        cdef unsigned mode = mode_word()[0], flags
        broadcast(args, &shape)
        if not isinstance(out, Tensor) or not has_shape(<Tensor>out, shape.rank, shape.sizes):
            return Op.run_out(self, args, out)
        flags = args.flags | flags_of(<Tensor>out)
        if active_features(mode, flags) or flags & REQUIRES_GRAD and is_recording(mode):
            return Op.run_out(self, args, out)
        check_writable(out)
        self.compute_into(out, args)
        count_write(out, f"{self.name}(out=)")
        return out

    cdef inline int operand_code(self, Arguments* args) except -1:
        if self.promotion == LOGICAL:
            return BOOL
        cdef int code = common_code(args.items, args.count, self.promoting)
        return default_code() if self.promotion == TO_FLOAT and not is_floating(code) else code

    cdef int integer_code(self, int code, Arguments* args) except -1:
        """The dtype to compute in, so that `bytes < 300` does not become `bytes < 44`.

        A wider 0-d tensor counts whatever it holds now, since a compiled step replays this choice.
        """
        cdef int wide = code
        if self.check_integers is not None:
            self.check_integers(*tuple_of(args.items, args.count))
        for i in range(args.count):
            value = <object>args.items[i]
            if isinstance(value, Tensor):
                if self.promotion != FIRST:
                    wide = PROMOTED[wide][(<Tensor>value).code]
            elif isinstance(value, float):
                if self.promotion != FIRST:
                    raise RuntimeError(
                        f"For integral input tensors, argument {self.signature.parameters[i]} "
                        "must not be a floating point number."
                    )
            elif not integer_fits(value, code):
                if self.promotion >= SELECTING:
                    refuse_overflow(value, code)
                wide = INT64
        return wide

    cdef int launch(self, int code, Tensor target, Arguments* args) except -1:
        cdef Operand[MAX_INPUTS + 1] operands
        cdef PyObject* objects[MAX_INPUTS + 1]
        cdef int64_t[MAX_INPUTS] numbers
        cdef Call call
        cdef int number_code = code, result_code = code
        if is_half(code):
            # A number is rounded to 16 bits only to be compared, so that `x == 0.1` finds 0.1.
            code, number_code = FLOAT32, code if self.promotion == PREDICATE else FLOAT32
        elif BOOL < code <= INT64:
            code = number_code = self.integer_code(code, args)
        operands[0], objects[0] = describe(target), <PyObject*>target
        for i in range(args.count):
            objects[i + 1] = args.items[i]
            if is_tensor(args.items[i]):
                operands[i + 1] = describe(<Tensor>args.items[i])
                if is_host_number(<Tensor>args.items[i]):
                    operands[i + 1].sizes = NULL
            else:
                if self.promotion == FIRST:
                    require_finite_fit(<object>args.items[i], result_code)
                store_number(<char*>&numbers[i], number_code, <object>args.items[i])
                operands[i + 1] = describe_scalar(&numbers[i], number_code)
        call.operands, call.operand_count = operands, args.count + 1
        return self.kernel.run(target.storage.backend, code, &call, objects, 0) if target.count else 0


cdef inline bint are_alike_floats(Arguments* args) noexcept:
    """Whether all have the shape and dtype of the first, which is a row-major array of 32 or 64-bit floats."""
    cdef PyObject* first = args.items[0]
    if not is_tensor(first) or (<Tensor>first).code < FLOAT32:
        return False
    if not ((<Tensor>first).rank and (<Tensor>first).count and (<Tensor>first).flags & CONTIGUOUS):
        return False
    for i in range(1, args.count):
        item = args.items[i]
        if not is_tensor(item) or (<Tensor>item).code != (<Tensor>first).code:
            return False
        if not has_shape(<Tensor>item, (<Tensor>first).rank, (<Tensor>first).sizes):
            return False
    return True


cdef inline bint is_host_number(Tensor tensor) noexcept:
    """A 0-d tensor on the CPU mixes with tensors on any device, as a Python number does."""
    return tensor.rank == 0 and tensor.storage.backend is CPU


cdef inline Tensor broadcast(Arguments* args, Geometry* shape):
    """Find the result's shape, and return the largest operand, whose device and layout it will take."""
    cdef PyObject* largest = NULL
    cdef PyObject* item
    shape.rank = 0
    for i in range(args.count):
        item = args.items[i]
        if not is_tensor(item):
            continue
        if largest == NULL:
            read_geometry(shape, <Tensor>item)
        elif not has_shape(<Tensor>item, shape.rank, shape.sizes):
            broadcast_with(shape, (<Tensor>item).rank, (<Tensor>item).sizes)
        if largest == NULL or is_host_number(<Tensor>largest):
            largest = item
        elif (<Tensor>item).count > (<Tensor>largest).count and not is_host_number(<Tensor>item):
            largest = item
    return <Tensor>largest if largest else None


cdef inline bint is_same_view(Tensor a, Tensor b) noexcept:
    return a.start == b.start and a.code == b.code and has_shape(a, b.rank, b.sizes) and has_strides(a, b.strides)
