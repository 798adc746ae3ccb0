"""The one call path. Every op, however it was spelled, arrives at `Op.run` or `Op.run_in_place`."""

cimport cython
from cpython.object cimport PyObject

from ctensor._abi cimport BOOL, is_floating
from ctensor._backends.kernel cimport copy_elements, row_major_copy
from ctensor._core cimport (
    CONTIGUOUS, REQUIRES_GRAD, adopt, as_tuple, dtype_of, flags_of, has_shape, new_tensor, set_geometry,
    shape_list, show_to_capture,
)
from ctensor._derivative cimport OpNode
from ctensor._geometry cimport order_dims_like, shares_memory
from ctensor._history cimport add_output, check_in_place, mark_view, rebase_history, set_history
from ctensor._mode cimport (
    ANOMALY, AUTOCAST, DUAL, FEATURES, INFERENCE, MUTE_SHIFT, NO_GRAD, OBSERVE, TRACE, active_features,
    is_recording, mode_word,
)
from ctensor._support cimport reference_count, tuple_items, tuple_of, vectorcall
from ctensor._view_nodes cimport overlaps_itself

import warnings

from ctensor._backends.kernel import refuse_devices
from ctensor._history import name_last_writer
from ctensor._observing import intercept as observe

# For each feature's bit, `handler(op, args, in_place)`, which usually ends up calling `op.call`.
interceptors = {OBSERVE: observe}
# Autocast handles these composites whole, and the others step by step.
autocast_names = set()


@cython.binding(False)
cdef class Op:
    """A primitive: `forward` computes its result, out of autograd's sight, and `derivative` is recorded."""

    def __init__(self, declaration, forward, Derivative derivative) -> None:
        self.signature = Signature(declaration)
        self.name = self.signature.name.rstrip("_")
        self.in_place_name = self.name + "_"
        self.forward = forward
        self.derivative = self.in_place_derivative = derivative

    def call(self, args: tuple, bint in_place=False):
        """Run the op on one argument for each of its parameters."""
        cdef Arguments bound
        keywords = self.signature.keyword_only
        problem = self.signature.bind(
            tuple_items(args), len(args) - len(keywords), <PyObject*>keywords, &bound, NULL, True
        )
        if problem is not None:
            raise TypeError(f"{self.name}() {problem}")
        return self.run_in_place(&bound) if in_place else self.run(&bound)

    cdef object run(self, Arguments* args):
        cdef unsigned mode = mode_word()[0]
        if active_features(mode, args.flags):
            return intercept(self, args, False)
        result = self.compute(args)
        self.track_views(result, args, mode)
        if args.flags & REQUIRES_GRAD and is_recording(mode) and self.derivative is not None:
            record(self.derivative, args, result, mode)
        return result

    cdef object run_in_place(self, Arguments* args):
        cdef unsigned mode = mode_word()[0]
        cdef Tensor target = <Tensor>args.items[0]
        cdef OpNode node = None
        if active_features(mode, args.flags):
            return intercept(self, args, True)
        check_memory_writable(target)
        if type(self) is not Fill:
            check_no_overlap(target)
        if args.flags & REQUIRES_GRAD and is_recording(mode) and is_floating(target.code):
            if self.in_place_derivative is None:
                raise RuntimeError(f"{self.name} has no in-place form")
            check_in_place(target)
            node = self.in_place_derivative.begin(args, mode, True)
        self.compute_into(target, args)
        count_write(target, self.in_place_name)
        if node is not None:
            node.finish(target, mode)
            rebase_history(target, node, 0, 0)
        return target

    cdef object run_out(self, Arguments* args, out):
        result = self.run(args)
        if isinstance(result, Tensor):
            write_out(out, result, self.name)
        elif not isinstance(out, (tuple, list)) or len(out) != len(result):
            raise TypeError(f"{self.name}() needs {len(result)} tensors for out=")
        else:
            for target, part in zip(out, result):
                write_out(target, part, self.name)
            out = type(result)(*out) if hasattr(result, "_fields") else out
        return out

    cdef object compute(self, Arguments* args):
        return self.call_forward(args)

    cdef int compute_into(self, Tensor target, Arguments* args) except -1:
        cdef Tensor result = self.compute(args)
        check_result_fits(target, result.code, result.rank, result.sizes)
        return copy_elements(target, result)

    cdef int track_views(self, result, Arguments* args, unsigned mode) except -1:
        return 0

    cdef object call_forward(self, Arguments* args):
        """The op is one step to autograd and to every feature, so they see none of the ops that it calls."""
        cdef unsigned* mode = mode_word()
        cdef unsigned outside = mode[0]
        mode[0] |= NO_GRAD | FEATURES << MUTE_SHIFT
        try:
            return call_with(self.forward, self.signature, args)
        finally:
            mode[0] = outside


cdef class View(Op):
    """An op whose result, or each of whose results, shares the memory of its first argument."""

    cdef int track_views(self, result, Arguments* args, unsigned mode) except -1:
        if type(result) is not tuple:
            return mark_view(result, <Tensor>args.items[0], mode, False)
        for view in <tuple>result:
            mark_view(view, <Tensor>args.items[0], mode, True)
        return 0


cdef class Update(Op):
    """An op whose `forward` writes into its first argument. Out of place, it is given a copy."""

    cdef object compute(self, Arguments* args):
        cdef Tensor input = <Tensor>args.items[0]
        cdef Tensor result = new_tensor(input.storage.backend, input.code, input.rank, input.sizes)
        order_dims_like(result, input)
        copy_elements(result, input)
        self.compute_into(result, args)
        return result

    cdef int compute_into(self, Tensor target, Arguments* args) except -1:
        cdef Arguments safe
        safe.append(target)
        for i in range(1, args.count):
            safe.append(apart_from(target, <object>args.items[i]))
        self.call_forward(&safe)
        return 0


cdef class Fill(Update):
    """Writes one value everywhere, so it alone may write to elements that are one in memory."""


cdef class Step(Op):
    """An op that is never recorded, and writes the arguments at `written`: an optimizer's update."""

    cdef public tuple written

    cdef object compute(self, Arguments* args):
        for place in self.written:
            if <object>args.items[<int>place] is not None:
                check_writable(<Tensor>args.items[<int>place])
        self.call_forward(args)
        for place in self.written:
            if <object>args.items[<int>place] is not None:
                count_write(<Tensor>args.items[<int>place], self.name)


cdef class Composite(Op):
    """A function of other ops. They do the recording, so it has no rules."""

    cdef object run(self, Arguments* args):
        cdef unsigned features = active_features(mode_word()[0], 0)
        # Its steps may make a NaN and then mask it, so anomaly mode has to judge it whole. They may
        # also depend on sizes, so a trace has to record it whole.
        if features & (ANOMALY | TRACE) or features & AUTOCAST and self.name in autocast_names:
            return intercept(self, args, False)
        result = call_with(self.forward, self.signature, args)
        if reference_count(<PyObject*>result) == 1 and isinstance(result, Tensor):
            forget_hidden_base(<Tensor>result)
        return result

    cdef object run_in_place(self, Arguments* args):
        cdef Tensor target = <Tensor>args.items[0], result
        cdef unsigned mode = mode_word()[0]
        if active_features(mode, 0) & TRACE:
            return intercept(self, args, True)
        if args.flags & REQUIRES_GRAD and is_recording(mode):
            args.replace(0, target.clone())
        result = self.run(args)
        check_result_fits(target, result.code, result.rank, result.sizes)
        target.copy_(result)
        name_last_writer(target, self.in_place_name)
        return target


cdef inline void forget_hidden_base(Tensor view) noexcept:
    """A view of a temporary is as good as a new tensor, and should not be bound by the rules for views."""
    if view.base is not None and reference_count(<PyObject*>view.base) == 1:
        if view.flags & CONTIGUOUS and view.node_version == view.storage.version and not view.base.flags & DUAL:
            view.base = None


cdef inline object call_with(function, Signature signature, Arguments* args):
    cdef PyObject* keywords = <PyObject*>signature.keyword_only if signature.count > signature.positional else NULL
    return vectorcall(function, args.items, signature.positional, keywords)


cdef int record(Derivative derivative, Arguments* args, result, unsigned mode) except -1:
    cdef OpNode node
    if type(result) is tuple:
        node = derivative.begin(args, mode, False)
        for output in <tuple>result:
            set_history(output, node, add_output(node, output))
    elif is_floating((<Tensor?>result).code):
        node = derivative.begin(args, mode, False)
        node.finish(result, mode)
        set_history(<Tensor>result, node, 0)
    return 0


cdef object intercept(Op op, Arguments* args, bint in_place):
    """Hand the call to one feature, and mute that one, so that calling the op again reaches the next."""
    cdef unsigned* mode = mode_word()
    cdef unsigned outside = mode[0], features = active_features(outside, args.flags)
    cdef unsigned outermost = features & -features  # the lowest bit
    handler = interceptors[outermost]
    mode[0] |= outermost << MUTE_SHIFT
    try:
        return handler(op, tuple_of(args.items, args.count), in_place)
    finally:
        mode[0] = outside


# The write gate. Kernels check nothing, so every write passes through what follows.


cdef int check_writable(Tensor target) except -1:
    check_memory_writable(target)
    return check_no_overlap(target)


cdef inline int check_memory_writable(Tensor target) except -1:
    if target.storage.read_only:
        raise RuntimeError("this tensor's memory is read-only: clone() it to get one that can be written")
    if target.storage.is_inference and not mode_word()[0] & INFERENCE:
        raise RuntimeError(
            "Inplace update to inference tensor outside InferenceMode is not allowed. clone() it first."
        )
    return 0


cdef inline int check_no_overlap(Tensor target) except -1:
    if not target.flags & CONTIGUOUS and overlaps_itself(target):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a single "
            "memory location. clone() it first."
        )
    return 0


cdef int check_result_fits(Tensor target, int code, int rank, const int64_t* sizes) except -1:
    if not has_shape(target, rank, sizes):
        raise RuntimeError(
            f"output with shape {shape_list(target)} doesn't match the broadcast shape {list(as_tuple(rank, sizes))}"
        )
    return check_cast(code, target.code)


def require_result_fits(target: Tensor, result: Tensor) -> None:
    check_result_fits(target, result.code, result.rank, result.sizes)


cdef int check_cast(int code, int target) except -1:
    if is_floating(code) > is_floating(target) or target == BOOL != code:
        raise RuntimeError(
            f"result type {dtype_of(code).scalar_name} can't be cast to the desired output type "
            f"{dtype_of(target).scalar_name}"
        )
    return 0


cdef object apart_from(Tensor target, value):
    if type(value) is tuple:
        return tuple([apart_from(target, item) for item in <tuple>value])
    if isinstance(value, Tensor) and shares_memory(target, <Tensor>value):
        return row_major_copy(<Tensor>value, (<Tensor>value).code)
    return value


def admit_write(target: Tensor, writer: str) -> None:
    """The gate, for a write that no kernel makes."""
    check_writable(target)
    count_write(target, writer)


def write_out(target: Tensor, result: Tensor, name: str) -> Tensor:
    """Put the result of op `name` into its `out=` tensor, which is resized if need be."""
    cdef Tensor resized
    if target.is_sparse or result.is_sparse:
        raise RuntimeError(f"{name}(out=) has no sparse form: drop out=, or call to_dense() first")
    if (flags_of(target) | flags_of(result)) & REQUIRES_GRAD and is_recording(mode_word()[0]):
        raise RuntimeError(
            f"{name}(): functions with out=... arguments don't support automatic differentiation, "
            "but one of the arguments requires grad."
        )
    check_writable(target)
    check_cast(result.code, target.code)
    if target.storage.backend is not result.storage.backend:
        refuse_devices(f"{name}(out=)", target.storage.backend, result.storage.backend)
    if not has_shape(target, result.rank, result.sizes):
        show_to_capture(target)
        if target.count:
            warnings.warn(f"{name}() resized its out= tensor from {shape_list(target)} to {shape_list(result)}")
        if target.count == result.count and target.flags & CONTIGUOUS:
            set_geometry(target, result.rank, result.sizes, NULL, target.offset)
        else:
            resized = new_tensor(target.storage.backend, target.code, result.rank, result.sizes)
            resized.storage.version = target.storage.version
            adopt(target, resized)
            target.base = None
    target.copy_(result)
    name_last_writer(target, f"{name}(out=)")
    return target
