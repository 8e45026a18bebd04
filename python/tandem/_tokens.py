"""The generator that `Decoder.generate` gives."""

from collections.abc import Callable, Iterator


def each_token(next_token: Callable[[], int | None]) -> Iterator[int]:
    yield from iter(next_token, None)
