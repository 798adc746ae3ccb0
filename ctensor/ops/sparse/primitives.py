"""Going between a sparse tensor and its values. The other sparse ops get their gradients from these.

Note [Sparse gradients]
Entries at one coordinate add up, and a gradient, sparse or dense, speaks of that sum. So values are
read with history only from a coalesced tensor, and entries at one coordinate get the same gradient.
"""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor._interop import from_numpy
from ctensor._node import Node
from ctensor.grad_mode import is_grad_enabled
from ctensor.ops._declare import INTERNAL, primitive, unchanged
from ctensor.ops._sparse import entries_of, from_entries
from ctensor.ops.sparse.pattern import Pattern, Positions

_ASSEMBLED = "SparseCooTensorWithDimsAndTensorsBackward0"


@primitive(values=lambda grad, pattern: values_at(grad, pattern), forms=INTERNAL, node=_ASSEMBLED)
def assemble(pattern: Pattern, values: Tensor) -> Tensor:
    """The sparse tensor that holds `values`, whose memory it shares, at the pattern's coordinates."""
    return from_entries(pattern, values.detach())


@primitive(
    input=lambda grad, pattern: assemble(pattern, grad), forms=INTERNAL, node="ValuesBackward0"
)
def read_values(input: Tensor, pattern: Pattern) -> Tensor:
    """The values of a coalesced tensor, whose pattern this is."""
    return entries_of(input).values.detach()


@primitive(input=unchanged, forms=INTERNAL, node="CoalesceBackward0")
def merge_duplicates(input: Tensor) -> Tensor:
    """Sort the entries, and add up those at one coordinate."""
    entries = entries_of(input)
    pattern, places = entries.pattern.merged
    return from_entries(pattern, scattered(entries.values, places, pattern.count))


def pattern_of(input: Tensor) -> Pattern:
    return entries_of(input).pattern


def coalesced(input: Tensor) -> Tensor:
    return input if pattern_of(input).is_coalesced else merge_duplicates(input)


def take_apart(input: Tensor, sparse_dim: int = 0) -> tuple[Pattern, Tensor]:
    """The coalesced pattern, of at least `sparse_dim` sparse dims, and its values with history."""
    input = coalesced(input)
    pattern = pattern_of(input)
    values = read_values(input, pattern)
    if sparse_dim <= pattern.sparse_dim:
        return pattern, values
    pattern = pattern.refined(sparse_dim)
    return pattern, values.reshape(pattern.values_shape)


def linear_parts(input: Tensor) -> tuple[Pattern, Tensor]:
    """The pattern and values, without history, for a linear op: floats need no coalescing for one.

    Bools and integers do, because their sums saturate or wrap around.
    """
    entries = entries_of(input if input.is_floating_point() else coalesced(input))
    return entries.pattern, entries.values


def beside(tensor: Tensor, places: Positions) -> Tensor:
    """A pattern is always on the host, so each use of one on a GPU sends what it needs there."""
    return from_numpy(places).to(tensor.device)


def picked(values: Tensor, places: Positions) -> Tensor:
    return values.index_select(0, beside(values, places))


def scattered(values: Tensor, places: Positions, count: int) -> Tensor:
    """`count` slices, of which each is the sum of the values whose place it is."""
    sums = values.new_zeros((count, *values.shape[1:]))
    return sums.index_add_(0, beside(values, places), values)


def add_into(dense: Tensor, pattern: Pattern, values: Tensor) -> Tensor:
    if pattern.sparse_dim == 0:
        return dense.add_(values.sum(0, dtype=values.dtype))
    return dense.index_put_(pattern.index(), values, True)


def values_at(source: Tensor, pattern: Pattern) -> Tensor:
    """A new tensor of what `source` holds at the pattern's coordinates. A dense one may broadcast."""
    return (_sparse_values_at if source.is_sparse else _dense_values_at)(source, pattern)


def _dense_values_at(source: Tensor, pattern: Pattern) -> Tensor:
    # Expanding the source instead would make its gradient as large as the sparse tensor's shape.
    source = source.view((1,) * (len(pattern.shape) - source.ndim) + tuple(source.shape))
    if pattern.sparse_dim == 0:
        return source.expand(pattern.values_shape).clone()
    index = zip(pattern.index(), source.shape, strict=False)
    return source[tuple(positions * 0 if size == 1 else positions for positions, size in index)]


def _sparse_values_at(source: Tensor, pattern: Pattern) -> Tensor:
    held, values = take_apart(source, pattern.sparse_dim)
    if held is pattern:
        return values.clone()
    if not pattern.is_coalesced:
        merged, places = pattern.merged
        if held is merged:
            return picked(values, places)
    wanted = pattern.refined(held.sparse_dim)
    found, places = held.find(wanted)
    return scattered(picked(values, places), found, wanted.count).view(pattern.values_shape)


def wants_whole_gradient(input: Tensor) -> bool:
    """Whether a gradient at coordinates where `input` has no entry would reach a leaf.

    It would not if `input` was assembled from values, and then nobody need compute it.
    """
    if not (input.requires_grad and is_grad_enabled()):
        return False
    if input.grad_fn is None:
        return True
    waiting: list[Node] = [input.grad_fn]
    seen = set(waiting)
    while waiting:
        node = waiting.pop()
        if not node.next_functions:
            return True
        if node._name != _ASSEMBLED:
            earlier = {source for source, _ in node.next_functions if source is not None} - seen
            seen |= earlier
            waiting += earlier
    return False
