"""A table of cells, whatever format it came in."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from meltemi.problems import Invalid, TooLarge
from meltemi.reader.headers import time_role
from meltemi.reader.options import MOST_COLUMNS
from meltemi_models.arrays import Ints

CELLS_PER_CHUNK = 250_000
HEADER_ROWS = 100
Row = Sequence[Any]
_DATED = re.compile(
    r"\s*'?(\d{1,4}[-/. ](\d{1,2}|[a-z]{3,9})[-/. ,]+\d{1,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})", re.IGNORECASE
)


@dataclass(frozen=True)
class Chunk:
    """Columns of text or of numbers. `rows` are the row numbers that a user would see, from 1."""

    rows: Ints
    columns: list[pa.Array]

    def take(self, chosen: Ints) -> "Chunk":
        return Chunk(self.rows[chosen], [column.take(chosen) for column in self.columns])


@dataclass(frozen=True)
class Table:
    """Its chunks can be read once. `decimal` is the mark that the format makes likely, if any."""

    header: list[str]
    chunks: Iterable[Chunk]
    decimal: str | None = "point"
    is_file: bool = True

    def __post_init__(self) -> None:
        check_width(len(self.header))


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise TooLarge(f"the table has over {MOST_COLUMNS} columns, which is the limit")


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Numbers if every cell is one, else text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {float, int}:
        return pa.array(np.array(cells, dtype=float))
    return pa.array(cells if kinds == {str} else [_text(cell) for cell in cells], pa.string())


def _text(cell: object) -> str:
    # The exponent keeps 1.234 from being read as a thousand later on.
    return f"{cell!r}e0" if isinstance(cell, float) and "." in repr(cell)[-4:-3] else "" if cell is None else str(cell)


def find_header(rows: Sequence[Row], time_names: Sequence[str] = ()) -> int | None:
    """The row that names the columns: the one with a time column that data follows, or the one above the first date."""
    texts = [[_text(cell).strip() for cell in row] for row in rows]
    filled = [n for n, row in enumerate(texts) if sum(map(bool, row)) > 1 or (len(row) > 1 and not row[0] and any(row))]
    named = [n for n in filled if any(time_role(cell) or cell.casefold() in time_names for cell in texts[n])]
    for n in named:
        if not any(_DATED.match(cell) for cell in texts[n]):
            return n
    dated = [place for place, n in enumerate(filled) if _DATED.match(texts[n][0])]
    return filled[dated[0] - 1] if dated and dated[0] else None


def table_of_rows(
    rows: Iterator[Row], time_names: Sequence[str], *, decimal: str | None, build: Callable[[Row], pa.Array] = column_of
) -> Table:
    """Skips titles above the header, and joins a row of units under it to the names."""
    top = list(islice(rows, HEADER_ROWS))
    check_width(max(map(len, top), default=0))
    start = find_header(top, time_names)
    if start is None:
        raise Invalid.field(
            "time",
            "no header row was found. It needs a column named `time` and one for each variable; "
            "the option column=THEIRS:time names another",
        )
    header = [_text(cell).strip() for cell in top[start]]
    start += 1
    for row in top[start : start + 3]:
        cells = [_text(cell).strip() for cell in row]
        if any(cell[:1].isdigit() or re.match(r"[-+.,']\d", cell) or _DATED.match(cell) for cell in cells):
            break
        if any(cells):
            units = [unit.strip("()[] ") for unit in cells] + [""] * len(header)
            header = [
                f"{name} [{unit}]" if unit and name[-1:] not in ("]", ")", "") else name
                for name, unit in zip(header, units, strict=False)
            ]
        start += 1
    # A last column without a name catches cells that spill over, so that they cannot pass unseen.
    header.append("")
    return Table(header, _chunks(chain(top[start:], rows), len(header), start + 1, build), decimal)


def _chunks(rows: Iterator[Row], width: int, first: int, build: Callable[[Row], pa.Array]) -> Iterator[Chunk]:
    while block := list(islice(rows, CELLS_PER_CHUNK // width)):
        numbers = first + np.flatnonzero(np.fromiter(map(any, block), bool, len(block)))
        first += len(block)
        if len(numbers) < len(block):
            block = list(filter(any, block))
        if max(map(len, block), default=0) > width:
            block = [[*row[: width - 1], "".join(map(_text, row[width - 1 :]))] for row in block]
        columns = [build(cells) for cells in zip_longest(*block)]
        yield Chunk(numbers, columns + [pa.nulls(len(block), pa.string())] * (width - len(columns)))
