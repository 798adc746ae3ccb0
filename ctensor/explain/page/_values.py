"""A value as the page shows it: whole if it is tiny, and otherwise as a picture and a few figures."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctensor._core import Tensor
from ctensor.dtypes import float32

MOST_LISTED = 12  # of any list, such as a node's outputs or the ready queue
MOST_ROWS, MOST_COLUMNS = 6, 6
PICTURE_ROWS, PICTURE_COLUMNS = 12, 24
_SHADES = np.array(list("abcdefghijklmnopqrs"))


def shown(value: object) -> dict[str, Any]:
    """`values.js` draws this. Numbers go as text, since JSON has no NaN or inf."""
    if not isinstance(value, Tensor):
        return {"text": _brief(value)}
    elements = _elements(value)
    facts = {
        "shape": list(value.shape),
        "kind": f"{value.dtype} {list(value.shape)}",
        "nans": int(np.isnan(elements).sum()),
        "infs": int(np.isinf(elements).sum()),
    }
    if elements.size == 0:
        return facts | {"text": "no elements"}
    if value.numel() == 1:
        return facts | {"text": _number(elements.item())}
    matrix = elements.reshape(-1, np.atleast_1d(elements).shape[-1])
    if len(matrix) <= MOST_ROWS and matrix.shape[1] <= MOST_COLUMNS and not value.is_sparse:
        return facts | {"rows": [[_number(x, 3) for x in row] for row in matrix.tolist()]}
    figures = ["sparse, of the stored elements:"] if value.is_sparse else []
    return facts | {"picture": _picture(matrix), "figures": figures + _figures(matrix)}


def label_of(value: dict[str, Any]) -> str:
    """A few characters for what `shown` gave: its one number, or else its shape."""
    return str(value.get("text") or value["shape"])


def _elements(tensor: Tensor) -> NDArray[Any]:
    tensor = tensor.detach().cpu()
    if tensor.is_sparse:
        tensor = tensor.coalesce().values()
    is_half = tensor.is_floating_point() and tensor.element_size() < 4
    return np.asarray((tensor.to(float32) if is_half else tensor).numpy())


def _brief(value: object) -> str:
    if isinstance(value, Tensor):
        return f"tensor {list(value.shape)}"
    if isinstance(value, (tuple, list)):
        items = [_brief(item) for item in value[:MOST_LISTED]]
        if len(value) > MOST_LISTED:
            items.append("...")
        return f"({', '.join(items)}{',' * (len(items) == 1)})"
    return _number(value) if isinstance(value, float) else reprlib.repr(value)


def _number(number: float, digits: int = 4) -> str:
    if isinstance(number, int):
        return str(number)
    return f"{number:.{digits}g}".replace("nan", "NaN").replace("e-0", "e-").replace("e+0", "e+")


def _figures(matrix: NDArray[Any]) -> list[str]:
    finite = matrix[np.isfinite(matrix)]
    if finite.size == 0:
        return []
    least, most = _number(finite.min().item(), 3), _number(finite.max().item(), 3)
    if least == most:
        return [f"all {least}" if finite.size == matrix.size else f"the rest {least}"]
    with np.errstate(over="ignore", invalid="ignore"):
        mean, deviation = (_number(of(finite, dtype=float), 3) for of in (np.mean, np.std))
    return [f"{least} to {most}", f"mean {mean}, std {deviation}"]


def _picture(matrix: NDArray[Any]) -> list[str]:
    """A pixel shows the largest magnitude in its block, so that no outlier or NaN is lost."""
    highest = lowest = matrix
    for axis, pixels in enumerate((PICTURE_ROWS, PICTURE_COLUMNS)):
        starts = np.unique(np.arange(pixels) * matrix.shape[axis] // pixels)
        highest = np.maximum.reduceat(highest, starts, axis)
        lowest = np.minimum.reduceat(lowest, starts, axis)
    highest, lowest = highest.astype(float), lowest.astype(float)
    extremes = np.where(highest >= -lowest, highest, lowest)
    is_finite = np.isfinite(extremes)
    extremes[~is_finite] = 0
    middle = len(_SHADES) // 2
    levels = np.rint(extremes / (np.abs(extremes).max() or 1) * middle).astype(int)
    return ["".join(row) for row in np.where(is_finite, _SHADES[middle + levels], "!")]
