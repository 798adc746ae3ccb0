"""PyTorch's modules that hold only flags and answers, and functions that must merely import.

Each flag permits or tunes something that ctensor does not have, so setting it changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NoReturn

from ctensor.autograd.profiler import ProfilerActivity, profile, record_function
from ctensor.compat._foreach import group
from ctensor.devices import Device


def _always(answer: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer


def _unsupported(module: str, names: str) -> dict[str, Callable[..., NoReturn]]:
    """Programs import these at the top, and call them only on request."""

    def refusal(name: str) -> Callable[..., NoReturn]:
        def refuse(*args: object, **kwargs: object) -> NoReturn:
            raise NotImplementedError(f"torch.{module}.{name} is not supported by ctensor")

        return refuse

    return {name: refusal(name) for name in names.split()}


def unchanged(fn: Any = None, *args: object, **kwargs: object) -> Any:
    """A decorator that speaks to a compiler. It may be used bare, or be called with options."""
    return (
        fn if callable(fn) or isinstance(fn, (property, staticmethod, classmethod)) else unchanged
    )


_NO, _NOTHING, _NO_CONTEXT = _always(False), _always(None), _always(nullcontext())
_ABSENT_DEVICE = {"is_available": _NO, "device_count": _always(0), "manual_seed": _NOTHING}
_FLOAT32 = {"fp32_precision": "none"}
_COMPILER = {
    "allow_in_graph": unchanged,
    "assume_constant_result": unchanged,
    "disable": unchanged,
    "is_compiling": _NO,
    "reset": _NOTHING,
}

MODULES: dict[str, dict[str, Any]] = {
    "torch._dynamo": {**_COMPILER, "graph_break": _NOTHING, "mark_dynamic": _NOTHING},
    "torch._dynamo.config": {"cache_size_limit": 8, "suppress_errors": False},
    "torch._inductor": {},
    "torch._inductor.config": {"coordinate_descent_tuning": False, "fx_graph_cache": True},
    "torch.backends": _FLOAT32,
    "torch.backends.cuda": {
        "enable_flash_sdp": _NOTHING,
        "enable_math_sdp": _NOTHING,
        "enable_mem_efficient_sdp": _NOTHING,
        "is_built": _always(True),
        "sdp_kernel": _NO_CONTEXT,
    },
    "torch.backends.cuda.matmul": {
        **_FLOAT32,
        "allow_bf16_reduced_precision_reduction": True,
        "allow_fp16_reduced_precision_reduction": True,
        "allow_tf32": False,
    },
    "torch.backends.cudnn": {
        **_FLOAT32,
        "allow_tf32": True,
        "benchmark": False,
        "deterministic": False,
        "enabled": True,
        "flags": _NO_CONTEXT,
        "is_available": _NO,
        "version": _NOTHING,
    },
    "torch.backends.cudnn.conv": _FLOAT32,
    "torch.backends.cudnn.rnn": _FLOAT32,
    "torch.backends.mkl": {"is_available": _NO},
    "torch.backends.mkldnn": {"enabled": True, "flags": _NO_CONTEXT, "is_available": _NO},
    "torch.backends.mps": {"is_available": _NO, "is_built": _NO},
    "torch.backends.openmp": {"is_available": _NO},
    "torch.compiler": {
        **_COMPILER,
        "cudagraph_mark_step_begin": _NOTHING,
        "is_dynamo_compiling": _NO,
        "is_exporting": _NO,
    },
    "torch.cpu": {
        "device_count": _always(1),
        "is_available": _always(True),
        "synchronize": _NOTHING,
    },
    "torch.fx": {"wrap": unchanged, **_unsupported("fx", "symbolic_trace")},
    "torch.hub": _unsupported("hub", "download_url_to_file load load_state_dict_from_url"),
    "torch.mps": _ABSENT_DEVICE,
    "torch.nn.common_types": {f"_size_{n}_t": int | tuple[int, ...] for n in (*"123456", "any")},
    "torch.onnx": {"is_in_onnx_export": _NO, **_unsupported("onnx", "export")},
    "torch.profiler": {
        "ProfilerActivity": ProfilerActivity,
        "profile": profile,
        "record_function": record_function,
        **_unsupported("profiler", "schedule tensorboard_trace_handler"),
    },
    "torch.types": {"Device": Device | str | int | None, "Number": int | float | bool},
    "torch.utils._foreach_utils": {"_group_tensors_by_device_and_dtype": group},
    "torch.xpu": {**_ABSENT_DEVICE, "manual_seed_all": _NOTHING},
}
