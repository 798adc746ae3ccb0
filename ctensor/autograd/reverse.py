"""Starting a backward pass: `backward` leaves gradients in `.grad`, and `grad` returns them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from ctensor._core import Tensor
from ctensor._history import gradient_edge
from ctensor._node import InputMetadata, Node
from ctensor.autograd._engine import BackwardPass, GraphRoot
from ctensor.autograd.graph import GradientEdge
from ctensor.ops.copies import stack
from ctensor.ops.factories import ones_like, zeros, zeros_like

Tensors: TypeAlias = Tensor | Iterable[Tensor]
Input: TypeAlias = Tensor | GradientEdge
Inputs: TypeAlias = Input | Iterable[Input]
Gradients: TypeAlias = Tensor | Sequence[Tensor | None] | None


def _as_list(tensors: Any, name: str) -> list[Any]:
    kinds = (Tensor, GradientEdge) if name == "inputs" else (Tensor,)
    if isinstance(tensors, kinds):
        return [tensors]
    listed = list(tensors.values() if isinstance(tensors, dict) else tensors)
    for item in listed:
        if not isinstance(item, kinds):
            allowed = " and ".join(f"{kind.__name__}s" for kind in kinds)
            raise TypeError(f"`{name}` must hold only {allowed}, but holds a {type(item).__name__}")
    if not listed and name != "tensors":
        raise RuntimeError(f"`{name}` cannot be empty")
    return listed


def _starting_gradient(output: Tensor, gradient: object, place: int) -> Tensor:
    if gradient is None:
        if output.numel() != 1:
            raise RuntimeError("grad can be implicitly created only for scalar outputs")
        return ones_like(output)
    if not isinstance(gradient, Tensor):
        raise TypeError(
            f"gradients can be either Tensors or None, but got {type(gradient).__name__}"
        )
    if gradient.shape != output.shape:
        raise RuntimeError(
            f"Mismatch in shape: grad_output[{place}] has a shape of {gradient.shape} "
            f"and output[{place}] has a shape of {output.shape}."
        )
    return gradient


def _root(outputs: list[Tensor], gradients: Gradients) -> GraphRoot:
    if gradients is None:
        gradients = [None] * len(outputs)
    given = [gradients] if isinstance(gradients, Tensor) else list(gradients)
    if len(given) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(given)} gradients")
    edges = [gradient_edge(output) for output in outputs]
    for place, (node, _) in enumerate(edges):
        if node is None:
            raise RuntimeError(
                f"element {place} of tensors does not require grad and does not have a grad_fn"
            )
    return GraphRoot(edges, list(map(_starting_gradient, outputs, given, range(len(given)))))


def _target(input: Input) -> tuple[Node | None, int]:
    if isinstance(input, Tensor):
        if not input.requires_grad:
            raise RuntimeError("One of the differentiated Tensors does not require grad")
        node, output = gradient_edge(input)
        return node, output
    _metadata(input)
    return input


def _metadata(edge: GradientEdge) -> InputMetadata:
    outputs = edge.node.input_metadata if isinstance(edge.node, Node) else []
    metadata = outputs[edge.output_nr] if edge.output_nr in range(len(outputs)) else None
    if metadata is None:
        raise RuntimeError(f"{edge} does not lead to a tensor that a node's op gave")
    return metadata


def _zero_gradient(input: Input, requires_grad: bool) -> Tensor:
    if isinstance(input, Tensor):
        return zeros_like(input, requires_grad=requires_grad)
    shape, dtype, device = _metadata(input)
    return zeros(shape, dtype=dtype, device=device, requires_grad=requires_grad)


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Inputs | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf that they depend on.

    A tensor of more than one element needs its own gradient in `grad_tensors`. The pass frees what
    the graph saved, unless `retain_graph`. With `create_graph` it is itself recorded, so gradients
    can be differentiated. With `inputs`, only those tensors get gradients: a leaf may also be
    given as its `graph.GradientEdge`.
    """
    prepare_backward(tensors, grad_tensors, retain_graph, create_graph, inputs).run()


def prepare_backward(
    tensors: Tensors,
    grad_tensors: Gradients,
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Inputs | None,
) -> BackwardPass:
    """The pass that `backward` runs, not yet started."""
    root = _root(_as_list(tensors, "tensors"), grad_tensors)
    targets = None
    if inputs is not None:
        inputs = _as_list(inputs, "inputs")
        targets = list(map(_target, inputs))
        for input in inputs:
            if isinstance(input, Tensor):
                input.retain_grad()
    retain_graph = create_graph if retain_graph is None else retain_graph
    return BackwardPass(root, retain_graph, create_graph, targets)


def grad(
    outputs: Tensors,
    inputs: Inputs,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` with respect to each of `inputs`. No `.grad` is changed.

    An input is a tensor or a `graph.GradientEdge`, which stands for a tensor even after a write.
    An input that the outputs do not depend on is an error, or gives None with `allow_unused`, or
    zeros with `materialize_grads`. With `is_grads_batched`, `grad_outputs` and the results have a
    leading batch dim, and one pass is run for each position along it. The other arguments are as for `backward`.
    """
    if not only_inputs:
        raise ValueError("only_inputs=False is not supported: use backward() to fill in .grad")
    if materialize_grads and allow_unused is False:
        raise ValueError("materialize_grads=True needs allow_unused to be True or left out")
    outputs, inputs = _as_list(outputs, "outputs"), _as_list(inputs, "inputs")
    retain_graph = create_graph if retain_graph is None else retain_graph
    if is_grads_batched:
        return _batched(
            outputs,
            inputs,
            grad_outputs,
            retain_graph,
            create_graph=create_graph,
            allow_unused=allow_unused,
            materialize_grads=materialize_grads,
        )
    root, targets = _root(outputs, grad_outputs), list(map(_target, inputs))
    backward_pass = BackwardPass(root, retain_graph, create_graph, targets, False)
    if not (allow_unused or materialize_grads):
        _refuse_unused([backward_pass.reaches(node) for node, _ in targets])
    backward_pass.run()
    captured = backward_pass.captured
    found = [captured[node][output] if node in captured else None for node, output in targets]
    if materialize_grads:
        return tuple(
            _zero_gradient(x, create_graph) if gradient is None else gradient
            for x, gradient in zip(inputs, found, strict=True)
        )
    if not allow_unused:
        _refuse_unused([gradient is not None for gradient in found])
    return tuple(found)


def _batched(
    outputs: list[Tensor],
    inputs: list[Input],
    grad_outputs: Gradients,
    retain_graph: bool,
    **options: Any,
) -> tuple[Any, ...]:
    if grad_outputs is None:
        raise RuntimeError("is_grads_batched=True needs grad_outputs")
    batches = _as_list(grad_outputs, "grad_outputs")
    if len({batch.shape[:1] for batch in batches}) > 1 or not batches[0].ndim:
        raise RuntimeError(
            "with is_grads_batched=True, all grad_outputs need one leading batch dim"
        )
    count = len(batches[0])
    if count == 0:
        models = [_zero_gradient(x, False) for x in inputs]
        return tuple(model.new_zeros((0, *model.shape)) for model in models)
    rows = [
        grad(
            outputs,
            inputs,
            [batch[i] for batch in batches],
            retain_graph or i + 1 < count,
            **options,
        )
        for i in range(count)
    ]
    return tuple(None if column[0] is None else stack(column) for column in zip(*rows, strict=True))


def _refuse_unused(used: list[bool]) -> None:
    if not all(used):
        raise RuntimeError(
            f"The differentiated Tensor at index {used.index(False)} appears to not have been used "
            "in the graph. Set allow_unused=True if this is the desired behavior."
        )
