from libc.stdint cimport uint64_t

from ctensor._node cimport Node
from ctensor._support cimport Arguments, Many


cdef enum Aspect:
    VALUE, SHAPE, GEOMETRY, RESULT


# Something that a rule can ask for.
cdef struct Slot:
    Aspect aspect
    int argument


cdef class Rule:
    cdef readonly object function
    cdef readonly int argument
    cdef Many[int] slots
    cdef uint64_t needs  # the same slots, as bits


cdef class Derivative:
    cdef readonly str op_name
    cdef readonly tuple parameters
    cdef readonly list rules
    cdef readonly list slot_names
    cdef Many[Slot] slots
    cdef object node_name
    cdef uint64_t ruled  # a bit for each argument that has a rule
    cdef bint takes_all_grads
    cdef Rule new_rule(self, function, int argument, tuple names)
    cdef OpNode begin(self, Arguments* args, unsigned mode, bint in_place)


cdef class OpNode(Node):
    cdef readonly Derivative derivative
    cdef bint needs_result
    cdef int finish(self, result, unsigned mode) except -1
    cdef int unpack_for(self, uint64_t needs, Arguments* values) except -1
    cdef object evaluate(self, Rule rule, grad, Arguments* values)


cdef class Deposit:
    cdef object add_to


cdef class Factors:
    cdef object multiply, left, right


cdef object zero_gradient(Node node, int output)
cdef object as_tensor(grad, Node node, int output)
