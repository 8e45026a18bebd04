"""The names that signatures use for what they accept."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy.typing


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


NumPyArray: TypeAlias = numpy.typing.NDArray[Any]
DTypeLike: TypeAlias = numpy.typing.DTypeLike
ArrayLike: TypeAlias = SupportsDLPack | numpy.typing.ArrayLike
Inputs: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
