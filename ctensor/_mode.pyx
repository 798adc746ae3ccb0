"""The one word, private to each thread, that says which modes are on. Zero is the ordinary state."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_get_thread_ident as thread_id

cdef extern from *:
    """
    // Every op reads this, and the usual model costs a call. Elsewhere there may be no room for this one.
    #if defined(__GLIBC__) && defined(__x86_64__)
    __attribute__((tls_model("initial-exec")))
    #endif
    static thread_local unsigned this_threads_word = 0;
    """
    unsigned this_threads_word


cdef unsigned* mode_word() noexcept:
    return &this_threads_word


def current_mode() -> int:
    return this_threads_word


def is_on(unsigned bits) -> bool:
    return this_threads_word & bits != 0


def switch(unsigned bits, bint on) -> bool:
    """Turn `bits` on or off, and return whether they were on."""
    return exchange(bits, bits if on else 0) != 0


cdef inline unsigned exchange(unsigned bits, unsigned values) noexcept:
    cdef unsigned before = this_threads_word
    mode_word()[0] = before & ~bits | values
    return before & bits


class Scope:
    """The part of a guard that applies it and restores the old state. _guard.py has the rest.

    It is compiled for the sake of Ctrl-C. Python acts on a signal when a Python function begins, so
    one that came during a block's last statement would stop a Python `__exit__` before it did anything.
    """

    def __init__(self) -> None:
        self._undo = {}

    def __enter__(self) -> None:
        self._undo.setdefault(thread_id(), []).append(self._apply())

    def __exit__(self, *exception) -> None:
        # A generator can leave its `with` block in another thread, which has nothing to undo.
        states = self._undo.get(thread_id())
        if states:
            leave(self, states.pop())

    def _run(self, function, /, *args, **kwargs):
        state = self._apply()
        try:
            return function(*args, **kwargs)
        finally:
            leave(self, state)


cdef int leave(scope, state) except -1:
    """A waiting signal is taken first, since `_restore` may be a Python function."""
    try:
        PyErr_CheckSignals()
    finally:
        scope._restore(state)
    return 0


class BitScope(Scope):
    """Has `bits` on or off inside. No Python code runs on the way in or out, so Ctrl-C finds no gap."""

    def __init__(self, unsigned bits, bint on) -> None:
        self._undo, self._bits, self._inside = {}, bits, bits if on else 0

    def _apply(self) -> int:
        return exchange(self._bits, self._inside)

    def _restore(self, unsigned state) -> None:
        exchange(self._bits, state)


# The step that `jit.compile` is capturing, in the one thread whose word says so. See _capturing.py.
capture = None


cpdef object current_capture():
    return capture if this_threads_word & CAPTURE else None


cpdef int refuse_capture(str reason) except -1:
    """Say that what this thread is doing could not be replayed. `reason` follows the words "the step".

    Nor could a trace repeat it, and a trace has no eager run to fall back on.
    """
    if active_features(this_threads_word, 0) & TRACE:
        raise RuntimeError(f"jit.trace cannot record a function that {reason}")
    if this_threads_word & CAPTURE:
        capture.refuse(reason)
    return 0
