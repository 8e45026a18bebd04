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
Shapes: TypeAlias = Sequence[Sequence[int]] | Mapping[str, Sequence[int]]
Outputs: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
Inputs: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
