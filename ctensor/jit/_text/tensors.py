"""Tensor constants: our exact spelling, and PyTorch's rounded ones."""

import base64
import math
import re
from collections.abc import Sequence
from dataclasses import replace

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.jit._text.scanner import Scanner
from ctensor.jit._text.spelling import float_text
from ctensor.jit._text.type_reader import read_type
from ctensor.jit.ir import Opaque
from ctensor.jit.types import TENSOR, TENSOR_NAMES, TensorType, Type
from ctensor.ops import construction
from ctensor.ops.raw_memory import frombuffer

_MOST_LISTED = 16
_TABLE_SLICE = re.compile(r"\(([0-9,]+),\.,\.\) =")
_TABLE = re.compile(
    rf"(?P<body>(?>(?:[-+.*\w\s]|{_TABLE_SLICE.pattern}){{0,1000}}))"
    r"\[ (?:CPU|CUDA)(?P<dtype>\w+)Type\{(?P<sizes>[0-9,]{0,200})\} \]"
)
_TABLE_COLUMNS = re.compile(r"Columns [0-9]+ to [0-9]+")


def tensor_text(tensor: Tensor) -> str:
    """`tensor(TYPE, [elements])`. Many elements, or NaNs, are written as their bytes in base 64."""
    if tensor.is_sparse:
        return str(Opaque("sparse Tensor"))
    type = TensorType.of(tensor)
    if not _is_dense(tensor.shape, tensor.stride()):
        type = replace(type, strides=tensor.contiguous().stride())
    flat = tensor.detach().cpu().contiguous().view(-1)
    if flat.numel() > _MOST_LISTED or flat.isnan().any():
        encoded = base64.b64encode(flat.view(dtypes.uint8).numpy().data)
        return f'tensor({type}, "{encoded.decode()}")'
    spell = float_text if tensor.is_floating_point() else "{:d}".format
    return f"tensor({type}, [{', '.join(map(spell, flat.tolist()))}])"


def read_exact(scanner: Scanner) -> Tensor:
    """What follows the word in `tensor(TYPE, [elements])`."""
    scanner.expect("(")
    start = scanner.offset
    type = read_type(scanner)
    stated = type if isinstance(type, TensorType) else TENSOR
    if stated.dtype is None or stated.sizes is None or None in stated.sizes:
        raise scanner.error("a tensor constant must state its dtype and all its sizes", start)
    scanner.expect(",")
    elements = scanner.items(scanner.number, "]") if scanner.accept("[") else scanner.string()
    scanner.expect(")")
    return _build(scanner, stated, elements, start)


def read_single(scanner: Scanner, type: Type | None) -> Tensor:
    """PyTorch's `{3}`. Where `type` is silent, it is a Python number as tracing wraps one."""
    start = scanner.offset
    scanner.expect("{")
    element = scanner.number()
    scanner.expect("}")
    stated = type if isinstance(type, TensorType) else TENSOR
    dtype = stated.dtype or (dtypes.int64 if isinstance(element, int) else dtypes.float64)
    sizes = (1,) * len(stated.sizes or ())
    return _build(scanner, replace(stated, dtype=dtype, sizes=sizes), [element], start)


def read_table(scanner: Scanner, type: Type | None) -> Tensor | Opaque | None:
    """PyTorch's `1  2 [ CPUFloatType{2} ]`, or None if the text is something else."""
    found = scanner.match(_TABLE)
    if not found:
        return None
    dtype = TENSOR_NAMES.get(found["dtype"])
    if dtype is None:
        return Opaque(f"{found['dtype']} Tensor")
    try:
        sizes = tuple(int(size) for size in found["sizes"].split(",") if size)
        elements = _table_elements(found["body"])
    except ValueError:
        raise scanner.error("cannot read the numbers of this tensor", found.start()) from None
    if not dtype.is_floating_point and "e" in found["body"]:
        return Opaque("Tensor of rounded integers")
    stated = type if isinstance(type, TensorType) and type.sizes == sizes else TENSOR
    return _build(scanner, replace(stated, dtype=dtype, sizes=sizes), elements, found.start())


def _table_elements(table: str) -> list[float]:
    """Above two dims, each matrix follows its index. They are not printed in the order of memory."""
    first, *rest = _TABLE_SLICE.split(_TABLE_COLUMNS.sub(" ", table))
    indices = ([int(index) for index in header.split(",")] for header in rest[::2])
    elements: list[float] = []
    for _, matrix in [([], first), *sorted(zip(indices, rest[1::2], strict=True))]:
        scale, _, numbers = matrix.rpartition("*")
        elements += [float(scale or 1) * float(number) for number in numbers.split()]
    return elements


def _is_dense(sizes: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the elements fill a block of memory, each in its own place."""
    span = 1
    for stride, size in sorted(zip(strides, sizes, strict=True)):
        if size != 1 and stride != span:
            return 0 in sizes
        span *= size
    return True


def _build(scanner: Scanner, type: TensorType, elements: list[float] | str, start: int) -> Tensor:
    assert type.dtype is not None
    sizes, strides = (
        [extent for extent in extents or () if extent is not None]
        for extents in (type.sizes, type.strides)
    )
    try:
        flat = _flat(elements, type.dtype)
        if flat.numel() != math.prod(sizes):
            raise ValueError(f"its sizes need {math.prod(sizes)} elements, not {flat.numel()}")
        tensor = flat.view(sizes).to(type.device or "cpu")
        if len(strides) == len(sizes) and _is_dense(sizes, strides):
            tensor = tensor.new_empty_strided(sizes, strides).copy_(tensor)
        return tensor.requires_grad_(bool(type.requires_grad))
    except (RuntimeError, ValueError, OverflowError, ImportError) as error:
        raise scanner.error(f"cannot make this tensor: {error}", start) from None


def _flat(elements: list[float] | str, dtype: dtypes.DType) -> Tensor:
    if isinstance(elements, str):
        data = bytearray(base64.b64decode(elements, validate=True))
        if dtype is dtypes.bool and max(data, default=0) > 1:
            raise ValueError("a Bool is 0 or 1")
        return frombuffer(data, dtype=dtype)
    if not dtype.is_floating_point:
        limits = None if dtype is dtypes.bool else dtypes.iinfo(dtype)
        low, high = (limits.min, limits.max) if limits else (0, 1)
        for element in elements:
            if not low <= element <= high or element != int(element):
                raise ValueError(f"{element} is not a {dtype.scalar_name}")
    convert = float if dtype.is_floating_point else int
    return construction.tensor(list(map(convert, elements)), dtype=dtype, device="cpu")
