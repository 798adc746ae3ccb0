"""The one word, private to each thread, that says which modes are on. Zero is the ordinary state."""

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
    cdef unsigned before = this_threads_word
    mode_word()[0] = before | bits if on else before & ~bits
    return before & bits != 0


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
