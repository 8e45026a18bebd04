"""What a run gives."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

if TYPE_CHECKING:
    from tandem._core import Tensor


class NamedOutputs(list["Tensor"]):
    """A list of a model's outputs, which also finds them by name. `dict(outputs)` has them all."""

    def __init__(self, values: Iterable["Tensor"] = (), names: Iterable[str] = ()) -> None:
        super().__init__(values)
        self._named = dict(zip(names, self, strict=False))

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> "Tensor": ...
    @overload
    def __getitem__(self, key: slice) -> list["Tensor"]: ...
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._named:
            raise KeyError(f"the model has no output {key!r}; it gives {', '.join(self._named)}")
        return self._named[key]

    def __contains__(self, item: object) -> bool:
        return item in self._named if isinstance(item, str) else super().__contains__(item)

    def keys(self) -> list[str]:
        return list(self._named)
