"""How the extension module's objects are shown."""

import numpy as np

from tandem import _core
from tandem._errors import InvalidArgumentError


def record(value: object) -> str:
    names = [name for name, field in vars(type(value)).items() if isinstance(field, property)]
    fields = ", ".join(f"{name}={getattr(value, name)!r}" for name in names)
    return f"{type(value).__name__}({fields})"


def tensor(value: _core.Tensor) -> str:
    try:
        text = np.array2string(value.numpy(), separator=", ", prefix="Tensor(")
    except InvalidArgumentError:
        return f"Tensor(traced, shape={value.shape}, dtype='{value.dtype}')"
    return f"Tensor({text}, dtype='{value.dtype}', device='{value.device.info.id}')"
