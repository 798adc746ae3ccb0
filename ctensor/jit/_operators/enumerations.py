"""The ints by which PyTorch's graphs name dtypes, layouts, memory formats and modes."""

from collections.abc import Mapping
from typing import Any

from ctensor import dtypes, layouts


class Enumeration:
    def __init__(self, name: str, members: Mapping[int, Any]) -> None:
        self.__name__, self.members = name, members
        self.numbers = {member: number for number, member in members.items()}

    def __call__(self, value: Any) -> Any:
        """The member that an int stands for. Anything else is left for the op to judge."""
        if type(value) is not int:
            return value
        if value not in self.members:
            known = ", ".join(f"{number} for {member}" for number, member in self.members.items())
            raise ValueError(f"ctensor has no {self.__name__} number {value}. It has {known}")
        return self.members[value]


DTYPES = Enumeration(
    "dtype",
    {
        0: dtypes.uint8,
        1: dtypes.int8,
        2: dtypes.int16,
        3: dtypes.int32,
        4: dtypes.int64,
        5: dtypes.float16,
        6: dtypes.float32,
        7: dtypes.float64,
        11: dtypes.bool,
        15: dtypes.bfloat16,
    },
)
LAYOUTS = Enumeration("layout", {0: layouts.strided, 1: layouts.sparse_coo})
MEMORY_FORMATS = Enumeration(
    "memory_format",
    {
        0: layouts.contiguous_format,
        1: layouts.preserve_format,
        2: layouts.channels_last,
        3: layouts.channels_last_3d,
    },
)
REDUCTIONS = Enumeration("reduction", {0: "none", 1: "mean", 2: "sum"})
INTERPOLATIONS = Enumeration("interpolation_mode", {0: "bilinear", 1: "nearest", 2: "bicubic"})
GRID_PADDINGS = Enumeration("padding_mode", {0: "zeros", 1: "border", 2: "reflection"})
COMPUTE_MODES = Enumeration(
    "compute_mode",
    {
        0: "use_mm_for_euclid_dist_if_necessary",
        1: "use_mm_for_euclid_dist",
        2: "donot_use_mm_for_euclid_dist",
    },
)
