"""The rows of a table that cannot be read, each with its cause."""

import numpy as np
import pyarrow as pa

from meltemi.problems import MAX_ERRORS, Fault
from meltemi_models.basics.arrays import Ints, Mask

# More than are shown, since the earliest rows are chosen from those of all columns and causes.
MAX_WORDED = 50 * MAX_ERRORS


class Faults:
    """It knows every faulty row, and has words for the first few."""

    def __init__(self) -> None:
        self.listed: list[Fault] = []
        self.rows: list[Ints] = []

    def __len__(self) -> int:
        return sum(map(len, self.rows))

    def add(self, rows: Ints, bad: Mask, field: str, message: str, cells: pa.Array | None = None) -> None:
        if bad.any():
            self.rows.append(rows[bad])
            room = MAX_ERRORS if len(self.listed) < MAX_WORDED else 0
            for place in np.flatnonzero(bad)[:room]:
                cell = "" if cells is None else f"{str(cells[place].as_py() or '')[:40]!r} "
                self.listed.append(Fault(row=int(rows[place]), field=field, message=cell + message))

    def absorb(self, other: "Faults") -> None:
        self.listed += other.listed
        self.rows += other.rows

    def among(self, rows: Ints) -> Mask:
        """A day to a row gives many rows the same number. Then all of them are faulty."""
        return np.isin(rows, np.concatenate(self.rows)) if self.rows else np.zeros(len(rows), bool)
