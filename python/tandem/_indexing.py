"""`tensor[...]`, with NumPy's basic indices."""

import operator
from typing import Any

from tandem import _core


def select(tensor: _core.Tensor, index: Any) -> _core.Tensor:
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [i for i, item in enumerate(items) if item is Ellipsis]
    spare = tensor.ndim - sum(item is not None and item is not Ellipsis for item in items)
    if spare < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for a tensor of rank {tensor.ndim}")
    place = ellipses[0] if ellipses else len(items)
    items[place : place + 1] = [slice(None)] * spare

    ranges: list[tuple[int | None, int | None, int]] = []
    shape: list[int] = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        extent = tensor.shape[len(ranges)]
        if isinstance(item, slice):
            kept = range(extent)[item]
            shape.append(len(kept))
        else:
            kept = _one(item, extent)
        stop = kept.stop if kept.stop >= 0 else None
        ranges.append((kept.start, stop, kept.step) if kept else (0, 0, 1))
    return _core.reshape(_core._slice(tensor, ranges), shape)


def _one(item: Any, extent: int) -> range:
    if isinstance(item, bool) or getattr(item, "shape", ()) != () or not hasattr(item, "__index__"):
        raise IndexError("an index is an integer, a slice, None or ...; for more, use tandem.take")
    at = operator.index(item)
    if not -extent <= at < extent:
        raise IndexError(f"the index {at} is out of range for an axis of {extent}")
    return range(at % extent, at % extent + 1)
