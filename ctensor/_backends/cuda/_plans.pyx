"""The part of a launch that every call repeats: naming its plan, and filling in that plan's blanks."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

from ctensor._abi cimport Operand, Param, is_floating
from ctensor._scalars cimport load_number
from ctensor._support cimport Many


# What goes into a word of a kernel's arguments at each call. loading.py says which goes where.
cpdef enum Blank:
    OPERAND_ADDRESS, SCRATCH_ADDRESS, REAL, INTEGER, ELEMENT


# Where an operand is. With its dtype and geometry, it is all that a planner learns.
cpdef enum Place:
    ABSENT, HOST, UNALIGNED, ALIGNED


cdef struct Patch:
    Blank blank
    int word, source


@cython.final
cdef class LoadedStep:
    """`words` are the arguments, with offsets in place of addresses.

    A library call has no grid, and takes its arguments as the numbers that `unpack` finds in them.
    """

    cdef object function, unpack
    cdef tuple grid, block
    cdef bytes words
    cdef vector[Patch] patches

    def __init__(self, function, tuple grid, tuple block, bytes words, patches, unpack=None) -> None:
        self.function, self.grid, self.block, self.words = function, grid, block, words
        self.unpack = unpack
        for blank, word, source in patches:
            self.patches.push_back(Patch(blank, word, source))

    cdef bytes arguments(self, Call* call, int64_t* scratch):
        cdef bytes filled = PyBytes_FromStringAndSize(PyBytes_AS_STRING(self.words), len(self.words))
        cdef int64_t* words = <int64_t*>PyBytes_AS_STRING(filled)
        for patch in self.patches:
            if patch.blank == OPERAND_ADDRESS:
                words[patch.word] += <int64_t>call.operands[patch.source].data
            elif patch.blank == SCRATCH_ADDRESS:
                words[patch.word] += scratch[patch.source]
            elif patch.blank == REAL:
                (<double*>words)[patch.word] = call.params[patch.source].real
            elif patch.blank == INTEGER:
                words[patch.word] = call.params[patch.source].integer
            else:
                (<Param*>&words[patch.word])[0] = number_in(&call.operands[patch.source])
        return filled


cdef Param number_in(const Operand* operand) except *:
    cdef double real
    number = load_number(operand.data, operand.dtype)
    if not is_floating(operand.dtype):
        return Param(number, number)
    real = number
    return Param(real, <int64_t>real)


@cython.final
cdef class LoadedPlan:
    def __init__(self, list steps, scratch_sizes, bint may_fault) -> None:
        self.steps, self.scratch_sizes, self.may_fault = steps, scratch_sizes, may_fault

    cdef int run(self, Call* call, Context context, Allocator allocator) except -1:
        cdef Many[int64_t] scratch
        cdef LoadedStep step
        try:
            for nbytes in self.scratch_sizes:
                scratch.append(<int64_t>allocator.allocate(nbytes))
            for step in self.steps:
                arguments = step.arguments(call, scratch.data())
                if step.grid is None:
                    context.call(step.function, *step.unpack(arguments))
                else:
                    context.launch(step.function, step.grid, step.block, arguments)
        finally:
            for i in range(scratch.size()):
                allocator.free(<char*>scratch[i], self.scratch_sizes[i])
        return 0


cdef bytes plan_key(int entry, tuple reads, Call* call):
    """The entry in the table, the parameters that its planner reads, and each operand but for its data."""
    cdef Many[int64_t] key
    cdef const Operand* operand
    key.append(entry)
    for place in reads:
        key.append(call.params[<int>place].integer)
    for i in range(call.operand_count):
        operand = &call.operands[i]
        if operand.sizes == NULL:
            key.append(ABSENT if operand.data == NULL else HOST)
        else:
            key.append(UNALIGNED if <size_t>operand.data % 16 else ALIGNED)
        key.append(operand.dtype)
        key.append(operand.ndim)
        for dim in range(operand.ndim):
            key.append(operand.sizes[dim])
        for dim in range(operand.ndim):
            key.append(operand.strides[dim])
    return PyBytes_FromStringAndSize(<char*>key.data(), key.size() * sizeof(int64_t))
