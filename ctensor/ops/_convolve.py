"""The three primitives behind every convolution, in one to three dims.

They hold the same products of an image's element, a weight and a feature, and each sums them for a
different one of the three. So their rules are each other:

    features[n, o, p] = sum over c and t of weight[o, c, t] * image[n, c, q]
    where q = p * stride - padding + t * dilation, and an image is zero outside its bounds

Each is told the `size` of its result's spatial dims, which a stride would leave in doubt.
"""

from __future__ import annotations

import functools

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._construct import allocate, backend_of
from ctensor._core import Tensor
from ctensor.ops._declare import BILINEAR, INTERNAL, primitive
from ctensor.ops._sliding import Sliding
from ctensor.ops._types import Shape

_CONVOLVE = Kernel("convolve", needs_contiguous=True)
_TRANSPOSED = Kernel("convolve_transposed", needs_contiguous=True)
_WEIGHT_GRADIENT = Kernel("convolve_weight_gradient", needs_contiguous=True)


@functools.lru_cache(maxsize=1024)
def _kernel_params(
    image: Shape, weight: Shape, features: Shape, stride: Shape, padding: Shape, dilation: Shape,
    groups: int,
) -> tuple[int, ...]:  # fmt: skip
    """Check that the three shapes belong together. The kernels always take three spatial dims."""
    dims = len(weight) - 2
    if not 1 <= dims <= 3 or not len(image) == len(features) == len(weight):
        raise RuntimeError(
            "a convolution needs tensors with the same 1 to 3 spatial dims, but got shapes "
            f"{list(image)}, {list(weight)} and {list(features)}"
        )
    if (*image[:2], features[1]) != (features[0], weight[1] * groups, weight[0]):
        raise RuntimeError(
            f"with groups={groups}, a weight of size {list(weight)} does not turn an image of size "
            f"{list(image)} into features of size {list(features)}"
        )
    if weight[0] % groups:
        raise RuntimeError(
            f"Given groups={groups}, expected weight to be divisible by {groups} at dimension 0, "
            f"but got weight of size {list(weight)} instead"
        )
    sliding, ones = Sliding.of(dims, stride, padding, dilation), (1,) * (3 - dims)
    zeros = (0,) * len(ones)
    return (groups, *ones, *sliding.stride, *zeros, *sliding.padding, *ones, *sliding.dilation)


def check_groups(groups: int) -> None:
    if groups < 1:
        raise RuntimeError(f"non-positive groups is not supported, but got groups={groups}")


def _launch(
    kernel: Kernel, shape: Shape, input: Tensor, weight: Tensor, bias: Tensor | None,
    params: tuple[int, ...],
) -> Tensor:  # fmt: skip
    dtype = input.dtype
    for name, other in ("weight", weight), ("bias", bias):
        if other is not None and other.dtype is not dtype:
            message = f"Input type ({dtype}) and {name} type ({other.dtype}) should be the same"
            if (dtype, other.dtype) == (dtypes.float64, dtypes.float32):
                message += ": pass dtype=ctensor.float32 where the input is made, or call float()"
            raise RuntimeError(message)
    if bias is not None and bias.shape != (shape[1],):
        raise RuntimeError(
            f"Given weight of size {list(weight.shape)}, expected bias to be 1-dimensional with "
            f"{shape[1]} elements, but got bias of size {list(bias.shape)} instead"
        )
    result = allocate(shape, dtype, backend_of(input))
    if input.numel() and weight.numel():
        kernel(dtype, (result, input, weight, bias), params)
        return result
    return result.zero_() if bias is None else result.copy_(_bias_tangent(bias, result))


def _bias_gradient(grad: Tensor) -> Tensor:
    return grad.sum((0, *range(2, grad.ndim)))


def _bias_tangent(tangent: Tensor, result: Tensor) -> Tensor:
    return tangent[(..., *[None] * (result.ndim - 2))].expand(result.shape)


@primitive(
    input=lambda grad, weight, input_shape, stride, padding, dilation, groups: convolve_transposed(
        grad, weight, None, input_shape[2:], stride, padding, dilation, groups
    ),
    weight=lambda grad, input, weight_shape, stride, padding, dilation, groups: (
        convolve_weight_gradient(input, grad, weight_shape[2:], stride, padding, dilation, groups)
    ),
    bias=_bias_gradient,
    forms=INTERNAL,
    node="ConvolutionBackward0",
    tangent={
        "input": lambda tangent, weight, size, stride, padding, dilation, groups: convolve(
            tangent, weight, None, size, stride, padding, dilation, groups
        ),
        "weight": lambda tangent, input, size, stride, padding, dilation, groups: convolve(
            input, tangent, None, size, stride, padding, dilation, groups
        ),
        "bias": _bias_tangent,
    },
)
def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, size: Shape, stride: Shape, padding: Shape,
    dilation: Shape, groups: int,
) -> Tensor:  # fmt: skip
    """From a batch of images to their features."""
    check_groups(groups)
    shape = (input.size(0), weight.size(0), *size)
    params = _kernel_params(input.shape, weight.shape, shape, stride, padding, dilation, groups)
    return _launch(_CONVOLVE, shape, input, weight, bias, params)


@primitive(
    input=lambda grad, weight, input_shape, stride, padding, dilation, groups: convolve(
        grad, weight, None, input_shape[2:], stride, padding, dilation, groups
    ),
    weight=lambda grad, input, weight_shape, stride, padding, dilation, groups: (
        convolve_weight_gradient(grad, input, weight_shape[2:], stride, padding, dilation, groups)
    ),
    bias=_bias_gradient,
    forms=INTERNAL,
    node="ConvolutionBackward0",
    tangent={
        "input": lambda tangent, weight, size, stride, padding, dilation, groups: (
            convolve_transposed(tangent, weight, None, size, stride, padding, dilation, groups)
        ),
        "weight": lambda tangent, input, size, stride, padding, dilation, groups: (
            convolve_transposed(input, tangent, None, size, stride, padding, dilation, groups)
        ),
        "bias": _bias_tangent,
    },
)
def convolve_transposed(
    input: Tensor, weight: Tensor, bias: Tensor | None, size: Shape, stride: Shape, padding: Shape,
    dilation: Shape, groups: int,
) -> Tensor:  # fmt: skip
    """From a batch of features back to images."""
    check_groups(groups)
    shape = (input.size(0), weight.size(1) * groups, *size)
    params = _kernel_params(shape, weight.shape, input.shape, stride, padding, dilation, groups)
    return _launch(_TRANSPOSED, shape, input, weight, bias, params)


@primitive(
    image=lambda grad, features, image_shape, stride, padding, dilation, groups: (
        convolve_transposed(
            features, grad, None, image_shape[2:], stride, padding, dilation, groups
        )
    ),
    features=lambda grad, image, features_shape, stride, padding, dilation, groups: convolve(
        image, grad, None, features_shape[2:], stride, padding, dilation, groups
    ),
    forms=INTERNAL,
    node="ConvolutionBackwardBackward0",
    tangent=BILINEAR,
)
def convolve_weight_gradient(
    image: Tensor, features: Tensor, size: Shape, stride: Shape, padding: Shape, dilation: Shape,
    groups: int,
) -> Tensor:  # fmt: skip
    """For each weight, the sum over a batch of every feature times the element that it links to."""
    check_groups(groups)
    shape = (features.size(1), image.size(1) // groups, *size)
    params = _kernel_params(image.shape, shape, features.shape, stride, padding, dilation, groups)
    return _launch(_WEIGHT_GRADIENT, shape, image, features, None, params)
