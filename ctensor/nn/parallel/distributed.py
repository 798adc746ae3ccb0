"""Training one model on several ranks, each with its own share of the batch."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, NoReturn

from ctensor._capturing import refuse_capture
from ctensor._core import Tensor
from ctensor._trees import map_tensors
from ctensor.devices import Device
from ctensor.distributed._group import Group, ProcessGroup, own_group
from ctensor.distributed._objects import gather_objects_on_all
from ctensor.grad_mode import is_grad_enabled
from ctensor.nn.modules import Embedding, EmbeddingBag, Module, SyncBatchNorm
from ctensor.nn.parallel._averager import GradientAverager
from ctensor.nn.parallel._buckets import copy_from_first_rank

__all__ = ["DistributedDataParallel"]

_DEFAULT_BUCKET_MB = 25

_models_in_group: Counter[ProcessGroup] = Counter()


class DistributedDataParallel(Module):
    """Wraps `module`, so that every rank starts from rank 0's weights and gets the mean gradient.

    Rank 0's buffers are also copied before each forward pass, unless `forward_sync_buffers` is
    False. `broadcast_buffers=False` leaves them alone from the start. Unused parameters are always
    allowed. `output_device`, `dim`, and hints such as `static_graph` change nothing.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Device | str | int] | None = None,
        output_device: Device | str | int | None = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Group = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        delay_all_reduce_named_params: None = None,
        param_to_hook_all_reduce: None = None,
        mixed_precision: None = None,
        device_mesh: None = None,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[float] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        for name, value in {
            "delay_all_reduce_named_params": delay_all_reduce_named_params,
            "param_to_hook_all_reduce": param_to_hook_all_reduce,
            "mixed_precision": mixed_precision,
            "device_mesh": device_mesh,
        }.items():
            if value is not None:
                raise NotImplementedError(f"ctensor's DistributedDataParallel has no {name}=")
        group = own_group(process_group)
        self.module = module
        self._given_group = None if group is own_group(None) else group
        self.device_ids, self.output_device, self.dim = device_ids or None, output_device, dim
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.bucket_bytes_cap = 2**20 * (
            _DEFAULT_BUCKET_MB if bucket_cap_mb is None else bucket_cap_mb
        )
        starts_with_buffers = broadcast_buffers is None or broadcast_buffers
        self.forward_sync_buffers = (
            starts_with_buffers if forward_sync_buffers is None else forward_sync_buffers
        )
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._averager: GradientAverager | None = None
        self._averaged: list[object] = []

        parameters = self._shared(module.named_parameters())
        buffers = self._shared(module.named_buffers()) if starts_with_buffers else {}
        if init_sync:
            _require_same_model(group, parameters | buffers)
        self._check_parameters(list(parameters.values()))
        if init_sync:
            state = (parameters | buffers).values()
            copy_from_first_rank(state, group, self.bucket_bytes_cap, "DistributedDataParallel")
        _models_in_group[group] += 1
        self._name = f"DistributedDataParallel {_models_in_group[group]}"

    @property
    def process_group(self) -> ProcessGroup:
        """The ranks that train together."""
        return own_group(self._given_group)

    @property
    def device(self) -> Device:
        """Where the module's first parameter is."""
        return next(self.module.parameters()).device

    @property
    def broadcast_buffers(self) -> bool:
        """The older name of `forward_sync_buffers`."""
        return self.forward_sync_buffers

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        refuse_capture("runs DistributedDataParallel")
        if self.forward_sync_buffers and self.require_forward_param_sync:
            buffers = self._shared(self.module.named_buffers()).values()
            if buffers:
                name = f"the buffer broadcast in {self._name}'s forward"
                copy_from_first_rank(buffers, self.process_group, self.bucket_bytes_cap, name)
        if self.device_ids:
            device = Device(self.device_ids[0])
            inputs, kwargs = map_tensors(lambda tensor: tensor.to(device), (inputs, kwargs))
        output = self.module(*inputs, **kwargs)
        self.require_forward_param_sync = is_grad_enabled() and self.require_backward_grad_sync
        if self.require_forward_param_sync and (averager := self._current_averager()):
            averager.is_due = True
            for tensor in _tensors_in(output):
                averager.watch_output(tensor)
        return output

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Forward passes made inside leave their gradients local, to be averaged with later ones."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def join(self, *args: object, **kwargs: object) -> NoReturn:
        """Not provided."""
        raise NotImplementedError("ctensor has no join(): give every rank as many batches")

    def register_comm_hook(self, state: object, hook: object) -> NoReturn:
        """Not provided."""
        raise NotImplementedError("ctensor has no register_comm_hook(): gradients are averaged")

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_averager": None, "_averaged": []}

    def _shared(self, named: Iterator[tuple[str, Tensor]]) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in named if name not in self.parameters_to_ignore}

    def _check_parameters(self, parameters: list[Tensor]) -> None:
        if not any(parameter.requires_grad for parameter in parameters):
            raise RuntimeError(
                "DistributedDataParallel is not needed when a module doesn't have any parameter "
                "that requires a gradient."
            )
        if self.device_ids and (len(self.device_ids) > 1 or not parameters[0].is_cuda):
            raise ValueError(
                f"device_ids must be None, or hold the one GPU that the module is on, but it is "
                f"{self.device_ids} and the module is on {parameters[0].device}"
            )

    def _current_averager(self) -> GradientAverager | None:
        """Made anew if parameters have been frozen, thawed, replaced or converted."""
        shared = self._shared(self.module.named_parameters()).values()
        trained = [parameter for parameter in shared if parameter.requires_grad]
        if not trained:
            return None
        averaged: list[object] = [(id(x), x.shape, x.dtype, x.device) for x in trained]
        averaged.append(self.process_group)
        if averaged != self._averaged:
            self._averager, self._averaged = self._new_averager(trained), averaged
        return self._averager

    def _new_averager(self, parameters: list[Tensor]) -> GradientAverager:
        layers, group = list(self.module.modules()), self.process_group
        tables = [layer for layer in layers if isinstance(layer, Embedding | EmbeddingBag)]
        # Ranks that use different parameters fill their buckets at different times. They would
        # disagree about the order of those and of any other collectives in the backward pass.
        has_others = _models_in_group[group] > 1 or any(
            isinstance(x, SyncBatchNorm) for x in layers
        )
        return GradientAverager(
            self._name,
            parameters,
            {table.weight for table in tables if table.sparse},
            group,
            self.bucket_bytes_cap,
            as_views=self.gradient_as_bucket_view,
            overlaps=not (self.find_unused_parameters and has_others),
        )


def _require_same_model(group: ProcessGroup, tensors: dict[str, Tensor]) -> None:
    own = [
        f"{name} of shape {list(x.shape)} and {x.dtype} with requires_grad={x.requires_grad}"
        for name, x in tensors.items()
    ]
    first, *rest = gather_objects_on_all(group, "DistributedDataParallel", own)
    for rank, model in zip(group._ranks[1:], rest, strict=True):
        for expected, found in zip_longest(first, model, fillvalue="nothing"):
            if found != expected:
                raise RuntimeError(
                    "DistributedDataParallel needs the same model on every rank, but rank "
                    f"{group._ranks[0]} has {expected} where rank {rank} has {found}"
                )


def _tensors_in(output: object) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, Mapping):
        yield from _tensors_in(list(output.values()))
    elif isinstance(output, list | tuple):
        for item in output:
            yield from _tensors_in(item)
    elif dataclasses.is_dataclass(output):
        yield from _tensors_in([getattr(output, x.name, None) for x in dataclasses.fields(output)])
