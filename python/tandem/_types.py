"""The names that signatures use for what they accept."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy.typing

from tandem._dtype import DType


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


NumPyArray: TypeAlias = numpy.typing.NDArray[Any]
DTypeLike: TypeAlias = DType | numpy.typing.DTypeLike
ArrayLike: TypeAlias = SupportsDLPack | numpy.typing.ArrayLike
Outputs: TypeAlias = ArrayLike | Sequence[ArrayLike]
Inputs: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
