"""The forward halves of softmax, the losses on class indices, and their fused backward ops."""

from libc.math cimport NAN
from libc.stdint cimport int64_t

from ctensor._abi cimport INT64
from ctensor._backends.kernel cimport Kernel, fill_elements
from ctensor._core cimport TensorBase as Tensor, has_shape, new_tensor, shape_list, wrap_dim

from ctensor.ops._copies import require_alike

REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}

cdef Kernel CROSS_ENTROPY = Kernel("cross_entropy", needs_contiguous=True)
cdef Kernel CROSS_ENTROPY_BACKWARD = Kernel("cross_entropy_backward", needs_contiguous=True)
cdef Kernel NLL_LOSS = Kernel("nll_loss", needs_contiguous=True)
cdef Kernel NLL_LOSS_BACKWARD = Kernel("nll_loss_backward", needs_contiguous=True)


def along_a_dim(name: str):
    """The forward half of a kernel that takes tensors of one shape, and last the dim to work along."""
    cdef Kernel kernel = Kernel(name, needs_contiguous=True)

    def forward(*args) -> Tensor:
        cdef tuple inputs = args[:-1]
        cdef Tensor first = inputs[0]
        cdef int dim = wrap_dim(args[-1], first.rank)
        require_alike(name, first, inputs)
        result = new_tensor(first.storage.backend, first.code, first.rank, first.sizes)
        tensors = (result, *inputs)
        kernel.launch(first.code, tensors if first.rank else tuple([t.view(1) for t in tensors]), (dim,))
        return result

    return forward


cdef int check_classification(Tensor logits, Tensor target, Tensor weight, reduction) except -1:
    """Returns the rank of the loss."""
    if not isinstance(reduction, str) or reduction not in REDUCTIONS:
        raise ValueError(f"{reduction!r} is not a valid value for reduction")
    if logits.rank != 2 or not has_shape(target, 1, logits.sizes):
        raise ValueError(
            "Expected one target for each row of the input, but their shapes are "
            f"{shape_list(target)} and {shape_list(logits)}"
        )
    if logits.sizes[0] and not logits.sizes[1]:
        raise IndexError("a loss on class indices needs at least one class")
    if target.code != INT64:
        raise RuntimeError(f"expected class indices of dtype int64, but found {target.dtype}: convert them with long()")
    if weight is not None and (weight.code != logits.code or not has_shape(weight, 1, logits.sizes + 1)):
        raise RuntimeError(
            f"weight must hold one {logits.dtype} for each of the {logits.sizes[1]} classes, "
            f"but has shape {shape_list(weight)} and dtype {weight.dtype}"
        )
    return reduction == "none"


cdef Tensor loss_by(Kernel kernel, Tensor input, Tensor target, Tensor weight, reduction, ignore_index):
    cdef int rank = check_classification(input, target, weight, reduction)
    cdef Tensor loss = new_tensor(input.storage.backend, input.code, rank, input.sizes)
    if input.count == 0:
        fill_elements(loss, NAN if reduction == "mean" else 0.0)
    else:
        kernel.launch(input.code, (loss, input, target, weight), (REDUCTIONS[reduction], ignore_index))
    return loss


cdef Tensor gradient_by(
    Kernel kernel, Tensor result, Tensor upstream, Tensor input, Tensor target, Tensor weight, reduction, ignore_index
):
    cdef int rank = check_classification(input, target, weight, reduction)
    if upstream.code != input.code or not has_shape(upstream, rank, input.sizes):
        raise RuntimeError("the gradient does not have the shape and dtype of the loss")
    kernel.launch(input.code, (result, upstream, input, target, weight), (REDUCTIONS[reduction], ignore_index))
    return result


def cross_entropy(input: Tensor, target: Tensor, Tensor weight, reduction, ignore_index: int64_t) -> Tensor:
    return loss_by(CROSS_ENTROPY, input, target, weight, reduction, ignore_index)


def cross_entropy_backward(
    upstream: Tensor, input: Tensor, target: Tensor, Tensor weight, reduction, ignore_index: int64_t
) -> Tensor:
    result = new_tensor(input.storage.backend, input.code, input.rank, input.sizes)
    return gradient_by(CROSS_ENTROPY_BACKWARD, result, upstream, input, target, weight, reduction, ignore_index)


def nll_loss(input: Tensor, target: Tensor, Tensor weight, reduction, ignore_index: int64_t) -> Tensor:
    return loss_by(NLL_LOSS, input, target, weight, reduction, ignore_index)


def nll_loss_backward(
    upstream: Tensor, classes: int64_t, target: Tensor, Tensor weight, reduction, ignore_index: int64_t
) -> Tensor:
    if classes < 0:
        raise ValueError(f"there cannot be {classes} classes")
    cdef int64_t[2] sizes = [target.count, classes]
    result = new_tensor(upstream.storage.backend, upstream.code, 2, sizes)
    return gradient_by(NLL_LOSS_BACKWARD, result, upstream, result, target, weight, reduction, ignore_index)
