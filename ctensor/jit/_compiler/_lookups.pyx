"""Hearing of every attribute look-up on the instances of some classes, for a while.

Modules and optimizers pay nothing for this at other times, as they would for a `__getattribute__`.
"""

from cpython.object cimport PyTypeObject


cdef extern from "Python.h":
    ctypedef object (*getattrofunc)(object, object)
    object PyObject_GenericGetAttr(object, object)
    void PyType_Modified(PyTypeObject*)


cdef extern from *:
    """
    static getattrofunc *lookup_of(PyObject *cls) { return &((PyTypeObject *)cls)->tp_getattro; }
    """
    getattrofunc* lookup_of(object cls)


cdef dict watched = {}  # for each class, its listener and the address of its usual look-up


cdef object look_up(instance, name):
    entry = watched.get(type(instance))
    if entry is None:
        return PyObject_GenericGetAttr(instance, name)
    listener, usual = entry
    substitute = listener(instance, name)
    return (<getattrofunc><size_t>usual)(instance, name) if substitute is None else substitute


def watch(base, listener) -> None:
    """Call `listener(instance, name)` first, in any thread. Unless it gives None, that is the attribute."""
    pending = [base]
    while pending:
        cls = pending.pop()
        pending += type.__subclasses__(cls)
        if cls not in watched:
            watched[cls] = listener, <size_t>lookup_of(cls)[0]
            lookup_of(cls)[0] = look_up
    PyType_Modified(<PyTypeObject*>base)


def stop_watching() -> None:
    for cls, (_, usual) in watched.items():
        if lookup_of(cls)[0] == look_up:
            lookup_of(cls)[0] = <getattrofunc><size_t>usual
    watched.clear()
