"""Numbers for the details of a model version."""

from typing import Any

import numpy as np


def rounded(values: Any, digits: int = 4) -> Any:
    """A number or nested lists of them, to some significant digits and with None for a gap.

    >>> rounded(np.array([1234.56, np.nan]))
    [1235.0, None]
    """
    if np.ndim(values):
        return [rounded(value, digits) for value in values]
    return float(f"{values:.{digits}g}") if np.isfinite(values) else None


def thinned(count: int, most: int = 20) -> list[int]:
    """Evenly spread rows, with the first and the last."""
    return sorted({round(row) for row in np.linspace(0, count - 1, min(count, most)).tolist()})
