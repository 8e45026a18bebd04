"""What the extension module asks for when an argument is not in its plainest form."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tandem._errors import InvalidArgumentError


def dense(values: Any) -> Any:
    """The values in host memory that is C-contiguous, aligned and in this machine's byte order."""
    if type(values).__module__.partition(".")[0] == "torch":
        return values.detach().resolve_neg().cpu().contiguous().clone()
    only_dlpack = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
    array = np.from_dlpack(values) if only_dlpack else np.asarray(values)
    if array.dtype == object:
        raise TypeError(f"{type(values).__name__} is not an array of numbers")
    if array.dtype.name == "bfloat16":  # ml_dtypes' type, which NumPy cannot export.
        from tandem import _core

        return _core.cast(array.astype(np.float32), "bf16")
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def to_numpy(memory: Any, dtype: Any, copy: bool | None) -> NDArray[Any]:
    array = np.asarray(memory)
    if copy is False and dtype is not None and array.dtype != dtype:
        raise ValueError(f"{array.dtype} has to be copied to become {np.dtype(dtype)}")
    return np.asarray(array, dtype)


def in_order(
    required: list[str], optional: list[str], placed: Sequence[Any], named: Mapping[str, Any]
) -> list[Any]:
    """A model's inputs, from arguments by place and by name, or from one list or dict.

    An optional input that is not given is None.
    """
    if len(placed) == 1 and not named:
        (group,) = placed
        if isinstance(group, Mapping):
            placed, named = [], group
        elif all(hasattr(item, "shape") for item in group):
            placed = group
    if not named:
        return list(placed)

    names = required + optional
    rest = names[len(placed) :]
    for name in named:
        if name not in rest:
            fault = "is given twice" if name in names else "is not one of the model's"
            takes = ", ".join(required)
            raise InvalidArgumentError(f'the input "{name}" {fault}; it takes {takes}')
    if missing := [name for name in required[len(placed) :] if name not in named]:
        raise InvalidArgumentError(f"no value is given for {', '.join(missing)}")
    return [*placed, *map(named.get, rest)]


def listed(given: Any, names: list[str], role: str) -> Any:
    """The values of a mapping in the order of the model's names. Anything else is as it was."""
    if not isinstance(given, Mapping):
        return given
    if unknown := [name for name in given if name not in names]:
        has = ", ".join(names)
        raise InvalidArgumentError(f'the model has no {role} "{unknown[0]}"; it has {has}')
    if missing := [name for name in names if name not in given]:
        raise InvalidArgumentError(f"nothing is given for the {role} {', '.join(missing)}")
    return [given[name] for name in names]
