"""Long arrays, built and changed without a second copy."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Growing:
    """It grows in place. Joining chunks at the end would need twice the memory."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._bytes = np.dtype(dtype), bytearray()

    def __len__(self) -> int:
        return len(self._bytes) // self._dtype.itemsize

    def add(self, part: NDArray[Any]) -> None:
        self._bytes += part.astype(self._dtype, copy=False).tobytes()

    def take(self) -> NDArray[Any]:
        """All that was added, which is then no longer held here."""
        whole, self._bytes = np.frombuffer(self._bytes, self._dtype), bytearray()
        return whole


def slices(length: int, size: int = 100_000) -> list[slice]:
    """For work on a long array whose temporary copies must stay small."""
    return [slice(start, start + size) for start in range(0, length, size)]


def compacted(array: NDArray[Any], keep: NDArray[np.bool_]) -> NDArray[Any]:
    """`array[keep]`, written over the array itself."""
    count = 0
    for part in slices(len(array)):
        kept = array[part][keep[part]]
        array[count : count + len(kept)] = kept
        count += len(kept)
    return array[:count]
