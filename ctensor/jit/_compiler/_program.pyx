"""A tape as an array of ready calls, in which only some addresses and numbers are left to fill in."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ctensor._abi cimport ITEM_SIZES, OK, OUT_OF_MEMORY, Call, KernelFunction, Operand, Param
from ctensor._backends.kernel cimport Kernel, copy_elements
from ctensor._core cimport Geometry, TensorBase as Tensor, has_shape, wrap
from ctensor._geometry cimport read_shape, read_strides
from ctensor._storage cimport Backend, Storage, new_storage

from ctensor.jit._compiler.lowering import lowered
from ctensor.jit._compiler.tape import HostCall, Number, Region, Role


cdef extern from "_sanitizer.hpp" namespace "ctensor":
    const bint SANITIZED


# A program with this many elements in its operands is long enough to let other Python threads run.
cdef enum:
    LONG = 1 << 20
    ELEMENTS_BETWEEN_PAUSES = 1 << 24


cdef struct Instruction:
    KernelFunction function  # null unless it is a kernel on the CPU
    Call call
    bint pauses  # afterwards, so that Ctrl-C can stop a long step


# An operand whose address is `offset` bytes from that of a base.
cdef struct Patch:
    Operand* operand
    int64_t offset


@cython.final
cdef class Base:
    """Memory that may be somewhere else at the next call: an input, a result or an arena."""

    cdef Storage storage
    cdef char* address
    cdef vector[Patch] patches
    cdef Backend backend
    cdef int64_t nbytes
    cdef Py_ssize_t value  # which of a call's values an input is

    cdef inline void move_to(self, Storage storage, char* address) noexcept:
        self.storage = storage
        if address != self.address:
            self.address = address
            for patch in self.patches:
                patch.operand.data = address + patch.offset


@cython.final
cdef class View:
    """Makes the tensor of a Region."""

    cdef Base base
    cdef int64_t offset
    cdef int code
    cdef tuple sizes, strides

    cdef Tensor make(self):
        cdef Geometry geometry
        read_shape(&geometry, self.sizes)
        read_strides(&geometry, self.strides)
        geometry.offset = (self.base.address + self.offset - self.base.storage.data) // ITEM_SIZES[self.code]
        return wrap(self.base.storage, self.code, &geometry)


@cython.final
@cython.binding(False)
cdef class Program:
    """`inputs` gives the place of each input buffer among a call's values. `wanted` are Regions to return."""

    cdef vector[Instruction] instructions
    cdef vector[Operand] operands
    cdef vector[int64_t] dims
    cdef vector[Param] params
    cdef list steps, host_calls, live_params, inputs, results, arenas, wanted, generators
    cdef dict homes
    cdef bint is_long

    def __init__(self, tape, inputs=None, wanted=(), generators=()) -> None:
        self.steps, self.generators = lowered(tape), sorted(generators, key=id)
        self.host_calls, self.live_params, self.inputs, self.results, self.arenas = [], [], [], [], []
        self.homes = {}
        self.find_homes(tape, inputs or {})
        self.reserve()
        for step in self.steps:
            self.host_calls.append(self.add_host_call(step) if type(step) is HostCall else self.add_launch(step))
        self.wanted = [self.view_of(region) for region in wanted]
        self.place_pauses()

    cdef find_homes(self, tape, dict inputs):
        """A buffer's home is a Base, and the offset from that of its first byte."""
        cdef Base base
        arenas = {}
        for backend, nbytes in tape.arena_sizes.items():
            arenas[backend] = self.new_base(self.arenas, backend, nbytes)
        for buffer, place in tape.places.items():
            if SANITIZED:
                self.homes[buffer] = self.new_base(self.results, buffer.backend, buffer.nbytes), 0
            else:
                self.homes[buffer] = arenas[buffer.backend], place
        for buffer, storage in tape.constants.items():
            self.homes[buffer] = fixed_base(storage), 0
        for buffer, value in inputs.items():
            base = self.new_base(self.inputs, buffer.backend, 0)
            base.value, self.homes[buffer] = value, (base, -buffer.origin)

    cdef tuple home_of(self, buffer):
        if buffer not in self.homes and buffer.role is Role.RESULT:
            self.homes[buffer] = self.new_base(self.results, buffer.backend, buffer.nbytes), 0
        elif buffer not in self.homes:
            self.homes[buffer] = fixed_base(buffer.storage), 0
        return self.homes[buffer]

    cdef Base new_base(self, list kind, Backend backend, int64_t nbytes):
        cdef Base base = Base()
        base.backend, base.nbytes = backend, nbytes
        kind.append(base)
        return base

    cdef reserve(self):
        """The arrays point into each other, so they must never move."""
        cdef size_t operands = 0, dims = 1, params = 0
        for step in self.steps:
            if type(step) is not HostCall:
                operands += len(step.operands)
                params += len(step.params() if callable(step.params) else step.params)
                for operand in step.operands:
                    dims += 2 * len(getattr(operand, "sizes", ()))
        self.operands.reserve(operands)
        self.dims.reserve(dims)
        self.params.reserve(params)

    cdef add_launch(self, launch):
        cdef Instruction instruction
        cdef Backend backend = launch.backend
        cdef int code = launch.dtype.code
        instruction.function = backend.host_function((<Kernel>launch.kernel).number, code)
        instruction.call.operands = self.operands.data() + self.operands.size()
        instruction.call.operand_count = len(launch.operands)
        instruction.call.params = self.params.data() + self.params.size()
        for operand in launch.operands:
            self.add_operand(operand, backend, code)
        params = launch.params
        if callable(params):
            if not self.live_params or self.live_params[-1][0] is not params:
                self.live_params.append((params, self.params.size()))
                self.params.resize(self.params.size() + len(params()))
            instruction.call.params = self.params.data() + <size_t>self.live_params[-1][1]
        else:
            for param in params:
                self.params.push_back(as_param(param))
        self.instructions.push_back(instruction)

    cdef add_operand(self, given, Backend backend, int code):
        cdef Base base
        self.operands.push_back(Operand(NULL, NULL, NULL, 1, 0, code if given is None else given.dtype.code, True))
        cdef Operand* operand = &self.operands.back()
        if type(given) is Number:
            operand.data = PyBytes_AS_STRING(given.element)
        if type(given) is Number or given is None:
            return
        if type(given) is Region:
            base, start = self.home_of(given.buffer)
            base.patches.push_back(Patch(operand, start + given.offset * ITEM_SIZES[operand.dtype]))
            operand.data = base.address + base.patches.back().offset
            # One number on the host travels among the arguments of another device's kernel.
            if given.buffer.backend is not backend:
                return
        operand.ndim, operand.sizes = len(given.sizes), self.dims.data() + self.dims.size()
        operand.strides = operand.sizes + operand.ndim
        for number in (*given.sizes, *given.strides):
            self.dims.push_back(number)
        for dim in range(operand.ndim - 1, -1, -1):
            operand.contiguous &= operand.sizes[dim] == 1 or operand.strides[dim] == operand.numel
            operand.numel *= operand.sizes[dim]
        operand.contiguous |= operand.numel == 0
        self.is_long |= operand.numel * len(self.steps) >= LONG

    cdef place_pauses(self):
        cdef int64_t elements = 0
        cdef Instruction* instruction
        for place in range(self.instructions.size()):
            instruction = &self.instructions[place]
            for operand in range(instruction.call.operand_count if instruction.function else 0):
                elements += instruction.call.operands[operand].numel
            instruction.pauses = elements >= ELEMENTS_BETWEEN_PAUSES
            if instruction.pauses:
                elements = 0

    cdef tuple add_host_call(self, call):
        cdef Instruction instruction
        instruction.function = NULL
        self.instructions.push_back(instruction)
        arguments = [self.view_of(each) if type(each) is Region else each for each in call.operands]
        return call.function, arguments, [self.view_of(region) for region in call.results]

    cdef View view_of(self, region):
        cdef View view = View()
        view.base, start = self.home_of(region.buffer)
        view.code, view.sizes, view.strides = region.dtype.code, region.sizes, region.strides
        view.offset = start + region.offset * ITEM_SIZES[view.code]
        return view

    def run(self, list values not None, dict arenas not None) -> None:
        """Launch everything, and add the `wanted` tensors to `values`. `arenas` has one for each back end."""
        cdef Base base
        cdef Storage storage
        try:
            for base in self.inputs:
                base.move_to((<Tensor>values[base.value]).storage, (<Tensor>values[base.value]).start)
            for base in self.results:
                storage = new_storage(base.backend, base.nbytes)
                base.move_to(storage, storage.data)
            for base in self.arenas:
                storage = arena_for(base, arenas)
                base.move_to(storage, storage.data)
            self.read_live_params()
            self.launch_all()
            for view in self.wanted:
                values.append((<View>view).make())
        finally:
            for kind in (self.inputs, self.results, self.arenas):
                for base in <list>kind:
                    base.storage = None

    cdef read_live_params(self):
        cdef size_t place
        for read, place in self.live_params:
            for param in read():
                self.params[place] = as_param(param)
                place += 1

    cdef launch_all(self):
        cdef size_t next = 0
        while next < self.instructions.size():
            PyErr_CheckSignals()
            if self.instructions[next].function:
                next = self.launch_on_cpu(next)
                continue
            step = self.steps[next]
            if type(step) is HostCall:
                call_host(self.host_calls[next])
            else:
                (<Backend>step.backend).launch(
                    (<Kernel>step.kernel).number, step.dtype.code, &self.instructions[next].call, False
                )
            next += 1

    cdef Py_ssize_t launch_on_cpu(self, size_t first) except -1:
        """As far as a pause, or an instruction that needs Python. Returns the place of the next one."""
        cdef int status = OK
        cdef size_t stop
        cdef list locks = []
        try:
            for generator in self.generators:
                generator._lock.acquire()
                locks.append(generator._lock)
            if self.is_long:
                with nogil:
                    stop = launch_kernels(self.instructions, first, &status)
            else:
                stop = launch_kernels(self.instructions, first, &status)
        finally:
            for lock in locks:
                lock.release()
        if status == OUT_OF_MEMORY:
            self.steps[stop].backend.empty_cache()
        if status != OK:
            (<Kernel>self.steps[stop].kernel).refuse(status, &self.instructions[stop].call)
        return stop


cdef size_t launch_kernels(vector[Instruction]& instructions, size_t next, int* status) noexcept nogil:
    while next < instructions.size() and instructions[next].function:
        status[0] = instructions[next].function(instructions[next].call)
        if status[0] != OK:
            break
        next += 1
        if instructions[next - 1].pauses:
            break
    return next


cdef call_host(tuple call):
    function, arguments, results = call
    returned = function(*[(<View>each).make() if type(each) is View else each for each in arguments])
    for place, view in enumerate(results):
        if not has_shape((<View>view).make(), (<Tensor?>returned[place]).rank, (<Tensor>returned[place]).sizes):
            raise RuntimeError(f"{function.__name__} gave a result of another shape than when it was captured")
        copy_elements((<View>view).make(), returned[place])


cdef Storage arena_for(Base base, dict arenas):
    cdef Storage arena = arenas.get(base.backend)
    if arena is None or arena.nbytes < base.nbytes:
        arena = arenas[base.backend] = None
        arena = arenas[base.backend] = new_storage(base.backend, base.nbytes)
        arena.is_inference = False
    return arena


cdef Base fixed_base(Storage storage):
    assert storage is not None
    cdef Base base = Base()
    base.move_to(storage, storage.data)
    return base


cdef inline Param as_param(number) except *:
    return Param(number, number) if isinstance(number, int) else Param(number, 0)


def note_writes(list values not None, list writers not None) -> None:
    """Count a write to some of `values`, so that a graph which saved one of them notices."""
    cdef Storage storage
    for place, writer in writers:
        storage = (<Tensor?>values[place]).storage
        storage.version += 1
        storage.last_writer = writer
