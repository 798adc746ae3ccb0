cpdef enum Mode:
    NO_GRAD = 0x1
    INFERENCE = 0x2
    OPTIONS_GUARD = 0x4
    SAVED_HOOKS = 0x8
    PRUNED_PASS = 0x10  # the backward pass that is running is for chosen inputs only

    # Features that intercept ops, outermost first. A thread's word or a tensor's flags turn one on.
    ANOMALY = 0x100
    AUTOCAST = 0x200
    DUAL = 0x400
    TRACE = 0x800
    CAPTURE = 0x1000
    SPARSE = 0x2000
    OBSERVE = 0x4000
    FEATURES = 0xFF00

    # A feature's bit, shifted up by this much, turns it off again while it handles an op.
    MUTE_SHIFT = 8


cdef unsigned* mode_word() noexcept
cpdef object current_capture()
cpdef int refuse_capture(str reason) except -1


cdef inline bint is_recording(unsigned mode) noexcept:
    return not mode & (NO_GRAD | INFERENCE)


cdef inline unsigned active_features(unsigned mode, unsigned tensor_flags) noexcept:
    return (mode | tensor_flags) & FEATURES & ~(mode >> MUTE_SHIFT)
