"""Tools that work on a model's parameters, gradients and inputs."""

from typing import TYPE_CHECKING

from ctensor._lazy import lazy_attributes
from ctensor.nn.utils.clip_grad import (
    clip_grad_norm_,
    clip_grad_value_,
    clip_grads_with_norm_,
    get_total_norm,
)
from ctensor.nn.utils.convert_parameters import parameters_to_vector, vector_to_parameters
from ctensor.nn.utils.init import skip_init
from ctensor.nn.utils.spectral_norm import remove_spectral_norm, spectral_norm
from ctensor.nn.utils.weight_norm import remove_weight_norm, weight_norm

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm",
    "parameters_to_vector", "remove_spectral_norm", "remove_weight_norm", "skip_init",
    "spectral_norm", "vector_to_parameters", "weight_norm",
]  # fmt: skip

if TYPE_CHECKING:
    from ctensor.nn.utils import parametrizations as parametrizations
    from ctensor.nn.utils import parametrize as parametrize
    from ctensor.nn.utils import rnn as rnn
else:
    __getattr__ = lazy_attributes(globals(), ["parametrizations", "parametrize", "rnn"], {})
