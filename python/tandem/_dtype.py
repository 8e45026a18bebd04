"""Element types, by Tandem's names and by NumPy's."""

import builtins
from enum import Enum
from typing import Any

import numpy as np


class DType(Enum):
    """It equals its name, and NumPy's or PyTorch's same type. NumPy takes it for a dtype.

    It is not a string, since NumPy counts bytes in names: its "u8" is Tandem's "u64".
    """

    f32 = "float32"
    f16 = "float16"
    bf16 = "bfloat16"
    f64 = "float64"
    bool = "bool"
    i8 = "int8"
    i16 = "int16"
    i32 = "int32"
    i64 = "int64"
    u8 = "uint8"
    u16 = "uint16"
    u32 = "uint32"
    u64 = "uint64"

    @classmethod
    def _missing_(cls, value: Any) -> "DType":
        word = str(value).removeprefix("torch.")
        if word in cls.__members__:
            return cls[word]
        known = {member.value: member for member in cls}
        if word not in known and (value is None or isinstance(value, str)):
            # NumPy's short codes count bytes, so its "i4" must not pass for a type.
            raise TypeError(f"{value!r} is not a type's name: {', '.join(cls.__members__)}")
        name = word if word in known else np.dtype(value).name
        if name not in known:
            raise TypeError(f"a tensor cannot hold {name}")
        return known[name]

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's type. For bf16, `ml_dtypes` must have been imported."""
        return np.dtype(self.value)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return other is not None and self is DType(other)
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"DType.{self.name}"


def name_of(dtype: Any) -> str:
    return DType(dtype).name
