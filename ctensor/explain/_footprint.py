"""Which places of its storage a tensor uses. Nothing here lists the elements of a large tensor."""

from __future__ import annotations

from ctensor._core import Tensor


def used_places(tensor: Tensor, unit: int) -> int:
    """A set of bits: bit n says whether the tensor uses the storage's nth run of `unit` bytes."""
    if tensor.numel() == 0:
        return 0
    width = tensor.element_size() // unit
    bits = (1 << width) - 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        copies = 1
        while copies < size:
            more = min(copies, size - copies)
            bits |= bits << more * stride * width
            copies += more
    return bits << tensor.storage_offset() * width


def shares_used(bits: int, places: int, group: int) -> list[float]:
    """For each `group` of places in turn, the fraction of them that are among `bits`."""
    shares = []
    for start in range(0, places, group):
        count = min(group, places - start)
        shares.append((bits & (1 << count) - 1).bit_count() / count)
        bits >>= count
    return shares


def indices_by_place(tensor: Tensor, unit: int) -> dict[int, str]:
    """For a small storage. `*` is any index of an expanded dim, and `+` marks a place used again."""
    if tensor.numel() == 0:
        return {}
    first: dict[int, tuple[str, ...]] = {tensor.storage_offset(): ()}
    repeated: set[int] = set()
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        is_expanded = stride == 0 and size > 1
        earlier, were_repeated, first, repeated = first, repeated, {}, set()
        for start, index in earlier.items():
            for position in range(1 if is_expanded else size):
                place = start + position * stride
                if place in first or start in were_repeated:
                    repeated.add(place)
                first.setdefault(place, (*index, "*" if is_expanded else str(position)))
    width = tensor.element_size() // unit
    return {
        place * width + part: (",".join(index) or "()") + "+" * (place in repeated)
        for place, index in first.items()
        for part in range(width)
    }
