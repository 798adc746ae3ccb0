"""Tensors drawn over the storage that they share."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor.explain import _layout_formats
from ctensor.explain._footprint import indices_by_place, shares_used, used_places
from ctensor.explain._layout_formats import Cell, Chart
from ctensor.explain._names import Namer
from ctensor.explain._svg import printable

_MOST_CELLS = 64


class Layout:
    """Where some tensors' elements lay when `layout` made this. It keeps none of them alive."""

    def __init__(self, charts: list[Chart]) -> None:
        self._charts = charts

    def text(self) -> str:
        """For each storage, a table of its tensors and a map of the places that each uses."""
        return _layout_formats.as_text(self._charts)

    def svg(self) -> str:
        """The same as a picture."""
        return _layout_formats.as_svg(self._charts)

    def __repr__(self) -> str:
        return self.text()

    def _repr_svg_(self) -> str:
        return self.svg()


def layout(*tensors: Tensor, **named: Tensor) -> Layout:
    """Sizes, strides, offsets and versions, with each tensor drawn over its storage.

    A tensor that is not given by keyword is named from the caller's variables.
    """
    for tensor in (*tensors, *named.values()):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"layout() takes only tensors, not a {type(tensor).__name__}")
    if not tensors and not named:
        raise TypeError("layout() needs at least one tensor")
    namer = Namer(named, ())
    listed = [(namer.of_tensor(x) or f"tensor {place}", x) for place, x in enumerate(tensors)]
    sharers: dict[object, list[tuple[str, Tensor]]] = {}
    for name, tensor in (*listed, *named.items()):
        storage = tensor.untyped_storage()
        key = (storage.device, storage.data_ptr(), storage.nbytes())
        sharers.setdefault(key, []).append((printable(name), tensor))
    return Layout([_chart(group, namer) for group in sharers.values()])


def _chart(group: list[tuple[str, Tensor]], namer: Namer) -> Chart:
    narrowest = min((tensor for _, tensor in group), key=Tensor.element_size)
    unit, size = narrowest.element_size(), narrowest.untyped_storage().nbytes()
    places, dtype = size // unit, narrowest.dtype.name
    title = f"a storage of {places:,} {dtype} on {narrowest.device}, {size:,} bytes"
    footprints = [used_places(tensor, unit) for _, tensor in group]
    table = [["", "sizes", "strides", "offset", "version", ""]]
    for (name, tensor), bits in zip(group, footprints, strict=True):
        remarks = _remarks(tensor, bits.bit_count() * unit, namer)
        if tensor.dtype != narrowest.dtype:
            remarks.insert(0, tensor.dtype.name)
        version = "none" if tensor.is_inference() else tensor._version
        geometry = list(tensor.shape), list(tensor.stride()), tensor.storage_offset(), version
        table.append([name, *map(str, geometry), ", ".join(remarks)])

    if places > _MOST_CELLS:
        per_cell = math.ceil(places / _MOST_CELLS)
        rows = [[Cell("", x) for x in shares_used(bits, places, per_cell)] for bits in footprints]
        return Chart(title, table, rows, per_cell=per_cell)
    rows = []
    for _, tensor in group:
        indices = indices_by_place(tensor, unit)
        rows.append([Cell(indices.get(place, ""), place in indices) for place in range(places)])
    elements = narrowest.detach().as_strided((places,), (1,), 0).tolist()
    values = [f"{x:.3g}" if isinstance(x, float) else str(x) for x in elements]
    return Chart(title, table, rows, values)


def _remarks(tensor: Tensor, bytes_used: int, namer: Namer) -> list[str]:
    count, distinct = tensor.numel(), bytes_used // tensor.element_size()
    remarks = ["empty" if count == 0 else "contiguous" if tensor.is_contiguous() else "strided"]
    if distinct < count:
        remarks = [f"{count:,} elements in {distinct:,} place{'s' * (distinct > 1)}"]
    if tensor._base is not None:
        base = namer.of_tensor(tensor._base)
        remarks.append(f"a view of {printable(base)}" if base else "a view")
    return remarks
