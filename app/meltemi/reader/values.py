"""A table's columns of values, read chunk by chunk, with the labels and marks that stand beside them."""

import numpy as np

from meltemi.problems import Invalid
from meltemi.reader.columns import unit_columns
from meltemi.reader.faults import Faults
from meltemi.reader.headers import Column
from meltemi.reader.labels import MAX_LABELS, Labels, mark_columns, marked_bad
from meltemi.reader.numbers import Numbers
from meltemi.reader.questions import asking, choices, names_a_source
from meltemi.reader.table import Table, TableChunk
from meltemi.reader.targets import holds_text
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.site import Site


def _may_label(header: str, cells: list[str]) -> bool:
    """Meters are told apart by names, or by a few whole numbers that recur."""
    are_codes = 1 < len(set(cells)) <= len(cells) // 2 and all(map(str.isdigit, cells))
    return are_codes or holds_text(cells) or names_a_source(header)


class ValueColumns:
    """Columns are known by their places. After `settle`, `labels` has the distinct texts and each row's among them."""

    def __init__(self, table: Table, columns: list[Column], sample: list[list[str]], site: Site) -> None:
        self.table, self.columns = table, columns
        self.numbers = {n: Numbers() for n, column in enumerate(columns) if column.role == "value"}
        self.units, self.marks = unit_columns(columns, site), mark_columns(columns)
        unused = [n for n in self.numbers if not columns[n].wanted]
        telling = [n for n in unused if _may_label(columns[n].header, sample[n])]
        self._labels = {n: Labels() for n in {*telling, *self.units.values(), *self.marks}}
        self._faults = {n: Faults() for n in self.numbers}
        self.labels: dict[int, tuple[list[str], Ints]] = {}
        self.warnings: list[str] = []

    def take_in(self, chunk: TableChunk) -> None:
        for n, numbers in self.numbers.items():
            bad = numbers.read(chunk.columns[n], chunk.rows)
            self._faults[n].add(chunk.rows, bad, self.columns[n].header, "is not a finite number", chunk.columns[n])
        for n, labels in self._labels.items():
            labels.add(chunk.columns[n])

    def settle(self, decimal: str | None, faults: Faults) -> dict[int, Floats]:
        self.labels = {n: found for n, labels in sorted(self._labels.items()) if (found := labels.take())}
        if overfull := set(self.units.values()) - self.labels.keys():
            raise Invalid.field(self.columns[min(overfull)].header, f"holds over {MAX_LABELS} different units")
        self._leave_out_text()
        in_file = set().union(*(numbers.marks_seen for numbers in self.numbers.values()))
        values = {n: numbers.settle(decimal or self._decimal(n, in_file)) for n, numbers in self.numbers.items()}
        for n in self.marks.keys() & self.labels.keys():
            bad = marked_bad(self.columns[n], *self.labels[n], is_file=self.table.is_file)
            for judged in values.keys() & self.marks[n]:
                values[judged][bad] = np.nan
            if bad.any():
                self.warnings.append(f"{bad.sum():,} rows are marked bad in {self.columns[n].header!r}, and left out.")
        for n in self.numbers:
            faults.absorb(self._faults[n])
        return values

    def _leave_out_text(self) -> None:
        """A column that the asset does not use refuses no file. It is left out if it holds more text than numbers."""
        for n in [n for n in self.numbers if self._faults[n].rows and (n in self.marks or not self.columns[n].wanted)]:
            header, texts = self.columns[n].header, len(self._faults[n])
            if not self.numbers[n].count or (self.table.is_file and self.numbers[n].count <= texts):
                self.warnings += [] if n in self.marks else [f"The column {header!r} holds text, and was left out."]
                del self.numbers[n]
            elif self.table.is_file:
                first = Invalid.listing(self._faults[n].listed).detail
                self.warnings.append(f"Cells of {header!r} were left empty ({texts:,} in all), first at {first}.")
                self._faults[n] = Faults()

    def _decimal(self, n: int, in_file: set[str]) -> str | None:
        numbers = self.numbers[n]
        seen = numbers.marks_seen or in_file
        if len(seen) == 1:
            return next(iter(seen))
        for mark, (row, text) in numbers.first_doubt.items():
            if mark != self.table.decimal:
                message = f"{text!r} could be thousands or a decimal; give the option decimal=point or decimal=comma"
                offered = choices("decimal", {"point": "The point", "comma": "The comma"})
                raise asking(self.columns[n].header, message, f"Which is the decimal mark in {text}?", offered, row)
        return self.table.decimal
