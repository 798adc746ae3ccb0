"""What `why` says for each cause: what happened, and then what to do."""

from __future__ import annotations

from ctensor.explain._findings import POLES, Finding

_RECORD = "run the forward pass inside `with explain.record():`"

_TEXTS = {
    "not_leaf": (
        "It is not a leaf: it is the result of {op}.",
        "To see its gradient, call retain_grad() on it before backward(). If it is meant to be "
        "learned, as with `zeros(n, requires_grad=True).to(device)` or `* 0.01`, do that step first "
        "and call requires_grad_() last.",
    ),
    "requires_grad_off": (
        "Its requires_grad is off, or was when it was used.",
        "Call requires_grad_() on it before the forward pass, or on what it is computed from. If "
        f"that requires grad already, {_RECORD} and ask again.",
    ),
    "integer": (
        "Integers and bools cannot have gradients, and {op} gives one of those dtypes.",
        "Keep the values in a floating-point dtype.",
    ),
    "detached": (
        "The history is dropped by {op}.",
        "Use the tensor itself there, or clone() if you need a copy. If the line has no detach, it "
        "calls something that does, such as state_dict() or deepcopy.",
    ),
    "no_grad": (
        "Nothing is recorded under no_grad, and {op} ran there.",
        "Move it out of that block, or put it under enable_grad(). To update a leaf, write to it "
        "in place (`w -= step`) and do not make a new one (`w = w - step`). A distribution's "
        "sample() has such a block inside it: use rsample().",
    ),
    "inference_mode": (
        "Nothing is recorded under inference_mode, and {op} ran there.",
        "Move it out of that block.",
    ),
    "no_derivative": (
        "The values pass through {op}, whose result has no derivative.",
        "Use a smooth stand-in, such as softmax for argmax or sigmoid for a comparison.",
    ),
    "rebuilt": (
        "The values become plain numbers, which have no history, in {op}.",
        "Compute with tensors all the way, and join them with stack or cat. For code that needs "
        "NumPy, write an autograd.Function.",
    ),
    "hidden_input": (
        "It is used inside the forward of {op}, where nothing is recorded.",
        "Pass it to apply() as an argument, and return its gradient from backward.",
    ),
    "unused": (
        "The loss does not use it: no op in the recording leads from one to the other.",
        "Look for a layer that forward skips, a result that is dropped, a copy used in its place, or "
        "a step that came before the recording.",
    ),
    "overwritten": (
        "The loss used it as it was before a write, or before its history changed.",
        "Use the out-of-place op, or clone() it before the write.",
    ),
    "saved_overwritten": (
        "The backward pass cannot run: a tensor that {op} saved has since been written in place.",
        "Make that write out of place (`y = y + 1`, `inplace=False`), or clone() the tensor before "
        "it. If the write is the optimizer's step, call backward() first.",
    ),
    "no_backward": (
        "The loss has one for it, but backward() has not run, or zero_grad() has run since.",
        "Call loss.backward().",
    ),
    "cleared": (
        "Either zero_grad() has cleared it since the backward pass, or the pass did not store it, "
        "as autograd.grad() and backward(inputs=...) do not.",
        "Read .grad after backward() and before zero_grad().",
    ),
    "stale": (
        "That did not come from this loss, but from another pass or from a write to .grad.",
        "Gradients add up, so call zero_grad() before each backward().",
    ),
    "zero_slope": (
        "It is lost in {op}, which takes a gradient that is not zero and passes on only zeros.",
        "{slope}",
    ),
    "cancelled": (
        "The gradients that meet at {op} are not zero, but their sum is.",
        "The loss is flat there, as it is at a minimum or in `x - x`.",
    ),
    "too_few": (
        "It starts in {op}, which was given too few elements: a mean needs one, and a variance two.",
        "Look for a mask that selects nothing, or a last batch that is too small.",
    ),
    "hook": (
        "A hook at {op} makes it so.",
        "Check what the hooks on that tensor, node or module return.",
    ),
    "custom_function": (
        "That is what the backward of {op} returns.",
        "Check it with autograd.gradcheck.",
    ),
    "masked_branch": (
        "The faulty elements are left out by {op}, but that only makes their gradient 0, and 0 "
        "times an infinite or NaN slope is NaN.",
        "Mask the input as well: `where(ok, f(where(ok, x, 1)), 0)`.",
    ),
    "singular": (
        "It starts in {op}, whose value or slope is infinite at {pole}.",
        "Keep its argument away from there: clamp it, or add a small eps.",
    ),
    "domain": (
        "It starts in {op}, which is not defined for a value that it was given.",
        "Clamp its argument, or find what took it out of range.",
    ),
    "overflow": (
        "It starts in {op}, whose value or slope is too large for its dtype.",
        "Scale the input down, use a wider dtype, or use a stable form such as logsumexp, "
        "softplus or log_softmax.",
    ),
    "sum_overflow": (
        "The gradients that meet at {op} are finite, but their sum is too large for its dtype.",
        "Scale the loss down, or use a wider dtype.",
    ),
    "bad_input": (
        "It starts in {op}, whose input already holds a NaN or an infinity.",
        "Check the data, the weights and any mask: softmax makes NaN of a row that is all -inf. "
        "`with autograd.detect_anomaly(check_inf=True):` stops at the op that makes one.",
    ),
    "not_finite": (
        "It starts in {op}, whose value or slope is not finite for the values that it was given.",
        "Check those values.",
    ),
    "needs_loss": (
        "The tensor alone does not show why: backward() may not have run, zero_grad() may have "
        "run since, or the cause may lie in the graph.",
        "Call why(tensor, loss).",
    ),
    "needs_recording": (
        "No path in the graph joins them: it is unused, or was cut off on the way.",
        f"To learn which and where, {_RECORD} and ask again.",
    ),
    "needs_graph": (
        "To see why, the backward pass has to be run again, and this one cannot be.",
        "Run the forward pass again, then loss.backward(retain_graph=True), and ask before the "
        "optimizer's step. Give any checkpoint use_reentrant=False.",
    ),
}

_SLOPES = {
    "ceil floor floor_divide round sign trunc": "It is a staircase, flat on every step. Use a "
    "smooth stand-in, or pass the gradient straight through: `x + (f(x) - x).detach()`.",
    "relu": "The units are dead: their inputs are not positive. Try a smaller learning rate, "
    "another initialisation, or leaky_relu.",
    "clamp clamp_max clamp_min hardsigmoid hardtanh": "Its inputs are beyond its bounds, where it "
    "is flat. Widen them, or use a smooth limit such as tanh.",
    "exp sigmoid tanh": "It is saturated: its inputs are so far from 0 that its slope rounds to 0. "
    "Scale them down or normalise them.",
    "softmax": "Its dim has size 1, or it is saturated by inputs far apart, or the loss uses only "
    "the sum of its results.",
    "cross_entropy nll_loss": "There is only one class, or every target is the ignore_index, or the "
    "right class leads by so much that the loss rounds to 0.",
    "embedding": "The only row that was looked up may be its padding_idx.",
    "to_copy": "The gradient is too small for the narrower dtype, and rounds to 0. Scale the loss "
    "up, as amp.GradScaler does, or use bfloat16.",
    "index masked_fill maximum minimum select slice where": "It does not pick these elements.",
    "linear matmul mm mul": "The slope for one factor is the other, which is zero or cancels out. "
    "If that is a weight, do not start it at zero. If it is an activation, look for a dead relu.",
    "abs norm2": "It has a corner at 0, where its slope is taken to be 0.",
}
_SLOPE_OF = {op: text for ops, text in _SLOPES.items() for op in ops.split()}
_ANY_SLOPE = "Its slope is zero at these values, or its terms cancel, as they do at a minimum."


def _account(finding: Finding) -> str:
    op = "the op that made it" if finding.op is None else f"`{finding.op}`"
    pole = POLES.get((finding.op or "").strip("_"))
    text = _TEXTS[finding.cause][0].format(op=op, pole=pole)
    return text if finding.line is None else f"{text}\n  at {finding.line}"


def advice(finding: Finding) -> str:
    slope = _SLOPE_OF.get((finding.op or "").strip("_"), _ANY_SLOPE)
    lines = [_account(finding), _TEXTS[finding.cause][1].format(slope=slope)]
    if finding.behind and finding.cause == "unused":
        lines.append(
            f"Or the loss may use it in a way that cannot be followed. {_account(finding.behind)}"
        )
    elif finding.behind:
        lines.insert(0, _account(finding.behind))
    if finding.op and finding.line is None and finding.cause != "not_leaf":
        lines.append(f"For the line in your program, {_RECORD} and ask again.")
    return "\n".join(lines)
