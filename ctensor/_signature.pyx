"""Matching a call to an op's declared parameters, and checking each argument against its annotation."""

cimport cython
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

from ctensor._abi cimport BOOL, is_floating
from ctensor._core cimport REQUIRES_GRAD, TensorBase as Tensor, flags_of
from ctensor._interop cimport copy_of_array
from ctensor._mode cimport TRACE, active_features, mode_word
from ctensor._support cimport tuple_of

import numpy

# For each annotation that ops use: its kind, and how an error describes it.
KINDS = {
    "Tensor": (TENSOR, "a Tensor"),
    "Mask": (MASK, "a Tensor of dtype bool"),
    "Operand": (OPERAND, "a Tensor or a number"),
    "Tensors": (TENSORS, "a list or tuple of Tensors"),
    "Indices": (INDICES, "a tuple of index Tensors"),
    "Number": (NUMBER, "a number"),
    "int": (INT, "an int"),
    "float": (FLOAT, "a number"),
    "bool": (FLAG, "a bool"),
    "Ints": (INTS, "an int or a tuple of ints"),
    "Shape": (SHAPE, "ints, or a tuple of them"),
}
OTHER_SPELLINGS = {"axis": "dim", "keepdims": "keepdim", "from": "from_", "split_size_or_sections": "split_size"}

cdef object MISFIT = object()
cdef object REQUIRED = object()
cdef object numpy_scalar = numpy.generic, numpy_array = numpy.ndarray

# The class of the sizes that a function sees while it is traced. jit/_tracing/numbers.py sets this.
traced_number = None


cdef object to_traced_number(value):
    """The tracer is given it as it is, and so learns where the argument came from."""
    if type(value) is not traced_number:
        return MISFIT
    return value if active_features(mode_word()[0], 0) & TRACE else value.example


cdef object to_number(value):
    if isinstance(value, numpy_scalar):
        value = value.item()
    elif isinstance(value, Tensor) and (<Tensor>value).rank == 0 and not flags_of(<Tensor>value) & REQUIRES_GRAD:
        value = value.item()
    return value if isinstance(value, (int, float)) else to_traced_number(value)


cdef object to_int(value):
    if type(value) is int:
        return value
    if isinstance(value, Tensor):
        return value.item() if (<Tensor>value).rank == 0 and not is_floating((<Tensor>value).code) else MISFIT
    if type(value) is traced_number:
        return to_traced_number(value) if type(value.example) is int else MISFIT
    return PyNumber_Index(value) if type(value) is not bool and PyIndex_Check(value) else MISFIT


# One dim is the commonest list of them, and so is not made anew for each call.
cdef dict SINGLE_DIMS = {dim: (dim,) for dim in range(-8, 8)}


cdef object to_ints(value):
    if type(value) is int:
        return SINGLE_DIMS.get(value) or (value,)
    if not isinstance(value, (tuple, list)):
        value = to_int(value)
        return MISFIT if value is MISFIT else (value,)
    cdef tuple items = <tuple>value if type(value) is tuple else tuple(value)
    for item in items:
        if type(item) is not int:
            items = tuple([to_int(item) for item in items])
            return MISFIT if MISFIT in items else items
    return items


cdef object to_tensors(value, bint may_hold_none, Arguments* args):
    if not isinstance(value, (tuple, list)):
        return MISFIT
    cdef tuple items = tuple(value)
    for item in items:
        if isinstance(item, Tensor):
            args.flags |= flags_of(<Tensor>item)
        elif item is not None or not may_hold_none:
            return MISFIT
    return items


cdef inline object convert(Kind kind, value, Arguments* args):
    if kind <= OPERAND and is_tensor(<PyObject*>value):
        args.flags |= flags_of(<Tensor>value)
        return MISFIT if kind == MASK and (<Tensor>value).code != BOOL else value
    if kind == OPERAND or kind == NUMBER or kind == FLOAT:
        if type(value) is float or type(value) is int:
            return value
        return copy_of_array(value) if kind == OPERAND and isinstance(value, numpy_array) else to_number(value)
    if kind == INT:
        return to_int(value)
    if kind == INTS or kind == SHAPE:
        return to_ints(value)
    if kind == FLAG:
        if type(value) is bool:
            return value
        return bool(value) if isinstance(value, (int, numpy_scalar)) else MISFIT
    if kind == TENSORS or kind == INDICES:
        return to_tensors(value, kind == INDICES, args)
    return value if kind == ANYTHING else MISFIT


@cython.final
cdef class Signature:
    def __init__(self, declaration) -> None:
        code = declaration.__code__
        self.name = declaration.__name__
        self.positional, self.count = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
        if self.count > MAX_PARAMETERS:
            raise ValueError(f"{self.name} has more than {<int>MAX_PARAMETERS} parameters")
        self.parameters = code.co_varnames[:self.count]
        self.keyword_only = self.parameters[self.positional:]
        self.annotations = tuple([declaration.__annotations__[name] for name in self.parameters])
        defaults = dict(zip(reversed(self.parameters[:self.positional]), reversed(declaration.__defaults__ or ())))
        defaults |= declaration.__kwdefaults__ or {}
        self.defaults = tuple([defaults.get(name, REQUIRED) for name in self.parameters])
        self.positions = {name: i for i, name in enumerate(self.parameters)}
        for spelling, name in OTHER_SPELLINGS.items():
            if name in self.positions:
                self.positions[spelling] = self.positions[name]
        for i, annotation in enumerate(self.annotations):
            self.optional[i] = annotation.endswith(" | None")
            self.kinds[i] = KINDS.get(annotation.removesuffix(" | None"), [ANYTHING])[0]

    cdef object bind(
        self, PyObject** given, Py_ssize_t count, PyObject* keywords, Arguments* args, PyObject** out,
        bint explain,
    ):
        """Fill `args` and return None. If the call does not fit, return why: in words only if `explain`.

        Unless `out` is null, an `out=` keyword is accepted and left there.
        """
        cdef PyObject* values[MAX_PARAMETERS]
        cdef int place, last = self.positional - 1
        cdef tuple loose_sizes
        if count == self.count == self.positional and not keywords and takes_as_tensors(self, given):
            for place in range(count):
                args.flags |= flags_of(<Tensor>given[place])
                args.append(<object>given[place])
            return None
        for place in range(self.count):
            values[place] = given[place] if place < count and place <= last else NULL
        if count > self.positional:
            if last < 0 or self.kinds[last] != SHAPE:
                return explain and f"takes at most {self.positional} positional arguments but {count} were given"
            loose_sizes = tuple_of(given + last, count - last)
            values[last] = <PyObject*>loose_sizes
        for i in range(PyTuple_GET_SIZE(<object>keywords) if keywords else 0):
            keyword = <object>PyTuple_GET_ITEM(<object>keywords, i)
            place = self.positions.get(keyword, -1)
            if place >= 0 and values[place] == NULL:
                values[place] = given[count + i]
            elif place >= 0:
                return explain and f"got multiple values for argument '{keyword}'"
            elif out != NULL and keyword == "out":
                out[0] = given[count + i]
            else:
                return explain and f"got an unexpected keyword argument '{keyword}'"
        for place in range(self.count):
            if values[place] == NULL:
                value = self.defaults[place]
                if value is REQUIRED:
                    return explain and f"is missing the argument '{self.parameters[place]}'"
            elif self.optional[place] and <object>values[place] is None:
                value = None
            else:
                value = convert(self.kinds[place], <object>values[place], args)
                if value is MISFIT:
                    return explain and misfit_message(self, place, <object>values[place])
            args.append(value)
        return None


cdef inline bint takes_as_tensors(Signature signature, PyObject** given) noexcept:
    """The commonest call: a tensor for each parameter, with nothing to convert."""
    for place in range(signature.count):
        if signature.kinds[place] not in (TENSOR, OPERAND) or not is_tensor(given[place]):
            return False
    return True


cdef str misfit_message(Signature signature, int place, value):
    expected = KINDS[signature.annotations[place].removesuffix(" | None")][1]
    found = type(value).__name__
    if isinstance(value, Tensor):
        found = f"a Tensor of dtype {value.dtype.name}" + " that requires grad" * value.requires_grad
    elif isinstance(value, (tuple, list)):
        found += " of " + " and ".join(sorted({type(item).__name__ for item in value}))
    return f"argument '{signature.parameters[place]}' must be {expected}, not {found}"
