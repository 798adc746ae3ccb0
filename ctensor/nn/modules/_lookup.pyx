"""Keeping attribute look-up quick in a class that has a `__getattr__`."""

cdef extern from *:
    """
    static void use_plain_lookup(PyObject *cls) {
        ((PyTypeObject *)cls)->tp_getattro = PyObject_GenericGetAttr;
        PyType_Modified((PyTypeObject *)cls);
    }
    """
    void use_plain_lookup(object cls)


def bypass_getattr(cls):
    """Stop `instance.name` from falling back on `__getattr__`, which can still be called by name.

    CPython specialises no look-up on a class with that fallback, not even one that succeeds.
    It restores the fallback by itself in a subclass, or if `__getattr__` is assigned later.
    """
    if not isinstance(cls, type):
        raise TypeError(f"expected a class, got {type(cls).__name__}")
    use_plain_lookup(cls)
