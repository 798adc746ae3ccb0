"""The interpreter: one loop over a flat array of instructions. Each run has registers of its own."""

cimport cython
from cpython.list cimport PyList_GetSlice, PyList_SetSlice
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libcpp.vector cimport vector

from ctensor._core cimport TensorBase
from ctensor._support cimport Many, tuple_items, tuple_of, vectorcall
from ctensor.jit._type_check cimport TensorCheck, matches, read_type

from ctensor._core import Tensor as PythonTensor
from ctensor.jit._instructions import describe, let_python_run
from ctensor.jit._lowering import lower
from ctensor.jit._operators.arguments import admit, plain_classes
from ctensor.jit._operators.containers import shallow

cdef object Tensor = PythonTensor


# _instructions.py says what each does.
cdef enum Opcode:
    CALL, LIST, TUPLE, UNPACK, AS_LIST, MOVE, TYPE_CHECK, JUMP, JUMP_UNLESS, NEXT_TRIP, RETURN


cdef cppclass Instruction:
    Opcode opcode
    int target
    vector[int] operands, results, frees, frees_on_jump
    vector[TensorCheck] checks
    # Borrowed from the Code's `program`.
    PyObject* function
    PyObject* keywords
    size_t positional_count


@cython.final
cdef class Code:
    """A graph, lowered to instructions. Later changes to the graph do not reach it."""

    cdef readonly str name
    cdef object program
    cdef vector[Instruction] instructions
    cdef list blank_registers, input_classes
    cdef int most_operands

    def __cinit__(self, graph, name: str = ""):
        self.name, self.program = name, lower(graph)
        self.blank_registers = [self.program.constants.get(r) for r in range(len(self.program.names))]
        self.input_classes = [plain_classes(wanted) for _, wanted in self.program.inputs]
        self.instructions.resize(len(self.program.instructions))
        for place, lowered in enumerate(self.program.instructions):
            read_instruction(&self.instructions[place], lowered)
            self.most_operands = max(self.most_operands, len(lowered.operands))

    def __str__(self) -> str:
        return str(self.program)

    def __repr__(self) -> str:
        return f"<Code {self.name!r} of {self.instructions.size()} instructions>"


cdef int read_instruction(Instruction* instruction, lowered) except -1:
    function, keywords = lowered.function, lowered.keywords
    instruction.opcode, instruction.target = lowered.opcode, lowered.target or 0
    instruction.operands, instruction.results = lowered.operands, lowered.results
    instruction.frees, instruction.frees_on_jump = lowered.frees, lowered.frees_on_jump
    instruction.function = <PyObject*>function
    instruction.keywords = <PyObject*>keywords if keywords else <PyObject*>NULL
    instruction.positional_count = len(lowered.operands) - len(keywords)
    instruction.checks.resize(len(lowered.types))
    for place, tensor_type in enumerate(lowered.types):
        read_type(&instruction.checks[place], tensor_type)
    return 0


@cython.final
cdef class InterpreterState:
    """Runs a `Code`, any number of times and from any number of threads at once."""

    cdef readonly Code code

    def __cinit__(self, code: Code):
        self.code = code

    def run(self, stack: list) -> None:
        """Pop the graph's inputs from the end of `stack`, and push its outputs.

        If it raises, `stack` holds what it held.
        """
        if type(self) is not InterpreterState:  # see Note [Checking self] in _node.pyx
            raise TypeError(f"a method of InterpreterState was called on {type(self).__name__}")
        cdef Py_ssize_t count = len(self.code.input_classes), first = len(stack) - count
        if first < 0:
            names = ", ".join([f"%{name}" for name, _ in self.code.program.inputs])
            raise TypeError(f"the graph needs {count} inputs ({names}), but the stack has {len(stack)}")
        frame = PyList_GetSlice(self.code.blank_registers, 0, len(self.code.blank_registers))
        cdef PyObject** registers = tuple_items(frame)
        for place in range(count):
            put(registers, place, admitted(self.code, place, stack[first + place]))
        PyList_SetSlice(stack, first, first + count, execute(self.code, registers))


cdef inline object admitted(Code code, Py_ssize_t place, value):
    for plain in <tuple>code.input_classes[place]:
        if type(value) is plain or plain is Tensor and isinstance(value, TensorBase):
            return value
    name, wanted = code.program.inputs[place]
    return admit(value, wanted, f"the input %{name}")


cdef tuple execute(Code code, PyObject** registers):
    cdef Instruction* instruction
    cdef Many[PyObject*] buffer
    cdef int place = 0
    buffer.resize(code.most_operands)
    cdef PyObject** operands = buffer.data()
    try:
        while True:
            instruction = &code.instructions[place]
            for i in range(instruction.operands.size()):
                operands[i] = registers[instruction.operands[i]]
            if instruction.opcode == RETURN:
                return tuple_of(operands, instruction.operands.size())
            if step(instruction, operands, registers):
                free(instruction.frees, registers)
                place += 1
            else:
                free(instruction.frees_on_jump, registers)
                if instruction.target < place:
                    let_python_run()
                place = instruction.target
    except Exception as error:
        if (node := code.program.instructions[place].node) is not None:
            error.add_note(describe(node, code.name))
        raise


cdef inline int step(Instruction* instruction, PyObject** operands, PyObject** registers) except -1:
    """Carry out one instruction. The answer is whether the next one follows it, or it jumps."""
    cdef Py_ssize_t count = instruction.operands.size()
    cdef Opcode opcode = instruction.opcode
    if opcode == CALL:
        function = <object>instruction.function
        result = vectorcall(function, operands, instruction.positional_count, instruction.keywords)
        if instruction.results.size():
            put(registers, instruction.results[0], result)
    elif opcode == LIST:
        put(registers, instruction.results[0], [<object>operands[i] for i in range(count)])
    elif opcode == TUPLE:
        put(registers, instruction.results[0], new_tuple(operands, count))
    elif opcode == UNPACK:
        store(instruction.results, sequence(<object>operands[0]), registers)
    elif opcode == AS_LIST:
        result = <object>operands[0]
        put(registers, instruction.results[0], result if type(result) is list else list(result))
    elif opcode == MOVE:
        store(instruction.results, tuple_of(operands, count), registers)
    elif opcode == TYPE_CHECK:
        store(instruction.results, tuple_of(operands, count) + (all_match(instruction, operands),), registers)
    elif opcode == JUMP:
        return False
    elif opcode == JUMP_UNLESS:
        return bool(<object>operands[0])
    elif opcode == NEXT_TRIP:
        trips = <object>operands[0]
        if not (<object>operands[2] and trips < <object>operands[1]):
            return False
        put(registers, instruction.results[0], trips)
        put(registers, instruction.results[1], trips + 1)
    return True


cdef inline bint all_match(Instruction* instruction, PyObject** operands) noexcept:
    for i in range(instruction.checks.size()):
        if not isinstance(<object>operands[i], TensorBase):
            return False
        if not matches(&instruction.checks[i], <TensorBase>operands[i]):
            return False
    return True


cdef inline new_tuple(PyObject** items, Py_ssize_t count):
    made = tuple_of(items, count)
    for item in made:
        if isinstance(item, (tuple, slice)):
            return shallow(made)
    return made


cdef inline tuple sequence(value):
    if not isinstance(value, (tuple, list)):
        raise TypeError(f"the node has several outputs, but its result is one {type(value).__name__}")
    return tuple(value)


cdef inline int store(const vector[int]& results, tuple values, PyObject** registers) except -1:
    if <size_t>len(values) != results.size():
        raise ValueError(f"Expected {results.size()} elements in a list but found {len(values)}")
    for i in range(results.size()):
        put(registers, results[i], values[i])
    return 0


cdef inline void free(const vector[int]& dead, PyObject** registers) noexcept:
    for i in range(dead.size()):
        put(registers, dead[i], None)


cdef inline void put(PyObject** registers, Py_ssize_t register, value) noexcept:
    cdef PyObject* earlier = registers[register]
    Py_INCREF(value)
    registers[register] = <PyObject*>value
    Py_XDECREF(earlier)
