"""The spellings of an op: `add(a, b)`, `a.add(b)`, `a.add_(b)` and `a + b`. None has a Python frame."""

cimport cython
from cpython.object cimport PyObject

from ctensor._core cimport TensorBase as Tensor
from ctensor._dispatch cimport Op
from ctensor._support cimport Arguments, enable_vectorcall

import numpy

cdef object numpy_array = numpy.ndarray


cdef extern from "Python.h":
    Py_ssize_t positional_count "PyVectorcall_NARGS"(size_t)
    object PyMethod_New(object, object)


@cython.binding(False)
cdef class Function:
    cdef void* entry
    cdef readonly Op op
    cdef readonly bint in_place
    cdef dict __dict__

    def __cinit__(self, op: Op, bint in_place=False, *rest):
        self.op, self.in_place, self.entry = op, in_place, <void*>call_function
        enable_vectorcall(self, &self.entry, isinstance(self, Method))

    def __repr__(self) -> str:
        # This is all that `help` shows of the signature. It would show more of a callable with
        # `__get__`, but an Enum would then take an op for a method and not for a member.
        import inspect

        parameters = inspect.signature(self.op.declaration).parameters.values()
        bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
        return f"<op {self.__qualname__}{bare}>"

    def __reduce__(self) -> str:
        return self.__qualname__


cdef class Method(Function):
    def __get__(self, instance, owner):
        return self if instance is None else PyMethod_New(self, instance)


cdef class Operator(Method):
    """A binary operator, which leaves an operand that it does not know to that operand's own method."""

    cdef bint reflected

    def __cinit__(self, op: Op, bint in_place, bint reflected):
        self.reflected, self.entry = reflected, <void*>call_operator


cdef inline object run(Op op, Arguments* args, bint in_place):
    if not in_place:
        return op.run(args)
    if not isinstance(<object>args.items[0], Tensor):
        raise TypeError(f"{op.in_place_name}() needs a Tensor to write to")
    return op.run_in_place(args)


cdef object call_function(Function function, PyObject** given, size_t flagged_count, PyObject* keywords):
    cdef Py_ssize_t count = positional_count(flagged_count)
    cdef Arguments args
    cdef PyObject* out = <PyObject*>None
    cdef PyObject** accept_out = &out
    cdef Op op = function.op
    if function.in_place:
        accept_out = NULL
    while op is not None:
        if op.signature.bind(given, count, keywords, &args, accept_out, False) is None:
            return run(op, &args, function.in_place) if <object>out is None else op.run_out(&args, <object>out)
        args.clear()
        op = op.next_overload
    problems = []
    op = function.op
    while op is not None:
        problem = op.signature.bind(given, count, keywords, &args, accept_out, True)
        problems.append(f"{function.__name__}({', '.join(op.signature.parameters)}) {problem}")
        args.clear()
        op = op.next_overload
    raise TypeError("\n".join(problems))


cdef object call_operator(Operator operator, PyObject** given, size_t flagged_count, PyObject* keywords):
    cdef Arguments args
    cdef PyObject* operands[2]
    if positional_count(flagged_count) != 2 or keywords:
        raise TypeError(f"{operator.__name__}() takes exactly two operands")
    # Otherwise `array += tensor` would leave the array as it was, and bind its name to a new tensor.
    if operator.reflected and type(<object>given[1]) is numpy_array:
        raise TypeError("an ndarray cannot be the left operand of a Tensor: convert it with from_numpy()")
    operands[0], operands[1] = given[operator.reflected], given[not operator.reflected]
    if operator.op.signature.bind(operands, 2, NULL, &args, NULL, False) is not None:
        return NotImplemented
    return run(operator.op, &args, operator.in_place)
