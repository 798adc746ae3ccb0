"""The separate checks that `gradcheck` makes, and what they say when they fail."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor._generator import Generator
from ctensor.autograd._finite_differences import Jacobians, Probe
from ctensor.autograd._jacobians import MaybeTensors, dense
from ctensor.autograd.function import Function
from ctensor.autograd.reverse import grad

_MISMATCHES_SHOWN = 5


class GradcheckError(RuntimeError):
    """A derivative failed one of the checks of `gradcheck` or `gradgradcheck`."""


def random_like(tensor: Tensor, generator: Generator) -> Tensor:
    """Of either sign and never small, so that no element of a Jacobian can hide."""
    noise = tensor.new_empty(tensor.shape, device=generator.device)
    noise = noise.uniform_(-0.5, 0.5, generator=generator).to(tensor.device)
    return ops.where(noise < 0, noise - 0.5, noise + 0.5)


class Checker:
    """A check of one `output` is also given its `place` among the results, for the message."""

    def __init__(self, probe: Probe, atol: float, rtol: float) -> None:
        self.probe, self.atol, self.rtol = probe, atol, rtol
        # Its own, so that a check is repeatable and leaves the caller's random numbers alone.
        self.generator = Generator()

    def is_close(self, found: Tensor, expected: Tensor) -> Tensor:
        found, expected = found.to(dtypes.float64), expected.to(dtypes.float64)
        return ops.isclose(found, expected, rtol=self.rtol, atol=self.atol)

    def agrees_at_random(self, backward: bool, forward: bool) -> bool:
        """Compare `J @ direction` and `weights @ J @ direction`, which need no whole Jacobian."""
        probe = self.probe
        pairs: list[tuple[Tensor, Tensor]] = []
        weights = [random_like(y, self.generator) for y in probe.outputs]
        gradients = list(map(probe.gradients, probe.outputs, weights)) if backward else []
        for i, x in enumerate(probe.inputs):
            direction = random_like(x, self.generator)
            slopes = probe.numerical_slopes(i, direction)
            if forward:
                pairs += zip(probe.forward_slopes(i, direction), slopes, strict=True)
            for o, row in enumerate(gradients):
                pairs.append(((row[i] * direction).sum(), (weights[o] * slopes[o]).sum()))
        return all(self.is_close(found, expected).all() for found, expected in pairs)

    def compare_jacobians(self, backward: bool, forward: bool) -> None:
        probe = self.probe
        numerical = probe.jacobians_by_columns(probe.numerical_slopes)
        if backward:
            self.compare(probe.jacobians_by_rows(), numerical, "reverse")
        if forward:
            self.compare(probe.jacobians_by_columns(probe.forward_slopes), numerical, "forward")

    def compare(self, analytical: Jacobians, numerical: Jacobians, mode: str) -> None:
        for o, i in np.ndindex(len(self.probe.outputs), len(self.probe.inputs)):
            found, expected = analytical[o][i], numerical[o][i]
            wrong = (~self.is_close(found, expected)).nonzero().tolist()
            if not wrong:
                continue
            output, rank = self.probe.output_places[o], self.probe.outputs[o].ndim
            lines = [
                f"Jacobian mismatch for output {output} with respect to input "
                f"{self.probe.input_places[i]}, in {mode} mode: {len(wrong)} of {found.numel()} "
                f"derivatives differ (atol={self.atol}, rtol={self.rtol})."
            ]
            for index in map(tuple, wrong[:_MISMATCHES_SHOWN]):
                lines.append(
                    f"  d output{list(index[:rank])} / d input{list(index[rank:])}: "
                    f"analytical {found[index].item():.8g}, numerical {expected[index].item():.8g}"
                )
            if not self.probe.outputs[o].requires_grad:
                lines.append(f"Output {output} does not require grad: was it detached?")
            raise GradcheckError("\n".join(lines))

    def check_repeatable(self, place: int, output: Tensor, tolerance: float) -> None:
        weights = random_like(output, self.generator)
        first = [g.clone() for g in self.probe.gradients(output, weights)]
        second = self.probe.gradients(output, weights)
        faults = [((a - b).abs() > tolerance).any() for a, b in zip(first, second, strict=True)]
        problem = f"Backward is not reentrant: two passes differ by over nondet_tol={tolerance}"
        self.refuse(faults, place, problem)

    def check_zero_gives_zero(self, place: int, output: Tensor) -> None:
        gradients = self.probe.raw_gradients(output, output.new_zeros(output.shape))
        self.refuse_nonzero(gradients, place, "backward not multiplied by grad_output")

    def check_undefined(self, place: int, output: Tensor) -> None:
        blocked = _GivesNoGradient.apply(output)
        try:
            gradients = self.probe.raw_gradients(blocked, ops.ones_like(blocked))
        except (RuntimeError, TypeError, AttributeError) as error:
            raise GradcheckError(
                f"backward failed on an undefined gradient (None) for output {place}: {error}"
            ) from error
        self.refuse_nonzero(gradients, place, "an undefined gradient (None) did not count as zero")

    def check_dtypes(self, place: int, output: Tensor) -> None:
        gradients = self.probe.gradients(output, ops.ones_like(output))
        faults = [g.dtype is not x.dtype for g, x in zip(gradients, self.probe.inputs, strict=True)]
        self.refuse(faults, place, "Gradient dtype mismatch")

    def check_batched(self, place: int, output: Tensor) -> None:
        batch = random_like(output.expand(2, *output.shape), self.generator)
        together = grad(
            output, self.probe.inputs, batch, True, allow_unused=True, is_grads_batched=True
        )
        for row, weights in enumerate(batch):
            faults = [
                rows is not None and not self.is_close(dense(rows)[row], alone).all()
                for rows, alone in zip(together, self.probe.gradients(output, weights), strict=True)
            ]
            self.refuse(faults, place, "is_grads_batched=True gives a different gradient")

    def refuse_nonzero(self, gradients: MaybeTensors, place: int, problem: str) -> None:
        self.refuse([g is not None and dense(g).any() for g in gradients], place, problem)

    def refuse(self, faults: list[Any], output: int, problem: str) -> None:
        for input, fault in zip(self.probe.input_places, faults, strict=True):
            if fault:
                raise GradcheckError(f"{problem}, for output {output} and input {input}")


class _GivesNoGradient(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        return input.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> None:
        return None
