"""A table of cells, whatever format it came in."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import Invalid, TooLarge
from meltemi.reader.headers import slug, time_role
from meltemi.reader.notes import Notes
from meltemi.reader.options import MAX_CELLS, MAX_COLUMNS
from meltemi_models.basics.arrays import Ints

CELLS_PER_CHUNK = 250_000
HEADER_ROWS = 300
SAMPLE_ROWS = 100
Row = Sequence[Any]
_DATED = re.compile(
    r"\s*'?((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}[-/. ](\d{1,2}|[a-z]{3,9})[-/. ,]+\d{1,4}|[a-z]{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4})",
    re.IGNORECASE,
)
_OTHER_DATE = re.compile(
    r"(19|20)\d\d([01]\d[0-3]\d(\d\d){0,3}(\.0)?|-[01]\d)$|(\d\d/|[A-Z][a-z]{2,8}[- ])(19|20)\d\d$"
)
YEAR_NAMES = re.compile(r"(water_?)?year|wy|yr|yyyy|jahr|jaar|ann[ée]e|a[nñ]n?o")
_PART_OF_TIME = re.compile(rf"{YEAR_NAMES.pattern}|settlement_?period")


@dataclass(frozen=True)
class TableChunk:
    """Columns of text or of numbers. `rows` are the row numbers that a user would see, from 1."""

    rows: Ints
    columns: list[pa.Array]

    def take(self, chosen: Ints) -> "TableChunk":
        return TableChunk(self.rows[chosen], [column.take(chosen) for column in self.columns])


@dataclass(frozen=True)
class Table:
    """Its chunks can be read once. `decimal` is the mark that the format makes likely, if any."""

    header: list[str]
    chunks: Iterable[TableChunk]
    decimal: str | None = "point"
    is_file: bool = True
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        check_width(len(self.header) - (self.header[-1:] == [""]))


def sampled(table: Table) -> tuple[Table, list[list[str]]]:
    """The table, still whole, and the texts in each column's first rows."""
    chunks = iter(table.chunks)
    if (first := next(chunks, None)) is None:
        return replace(table, chunks=[]), [[] for _ in table.header]
    sample = [list(filter(None, texts_of(column[:SAMPLE_ROWS]).to_pylist())) for column in first.columns]
    return replace(table, chunks=chain([first], chunks)), sample


def texts_of(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(f"the table has over {MAX_COLUMNS} columns, which is the limit")


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise TooLarge(f"the table spans over {MAX_CELLS:,} cells, which is the limit for this format")


def check_values(count: int, limit: float) -> None:
    if count > limit:
        raise TooLarge(f"a request can hold {limit:,} values: send them in parts, or use `meltemi import`")


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Numbers if every cell is one, else text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {float, int}:
        return pa.array(np.array(cells, dtype=float))
    return pa.array(cells if kinds == {str} else [_text(cell) for cell in cells], pa.string())


def _text(cell: object) -> str:
    if isinstance(cell, float) and repr(cell)[-4:-3] == ".":
        # The exponent keeps 1.234 from being read as a thousand later on.
        return f"{cell!r}e0"
    return "" if cell is None else str(cell)


def is_dated(cell: str) -> bool:
    """Whether it looks like a date, or like the digits of one or of a Unix time."""
    return bool(_DATED.match(cell) or re.match(r"\s*\d{8}", cell))


def is_date(cell: str) -> bool:
    """Stricter than `is_dated`, which a meter's number passes too."""
    return bool(_DATED.match(cell) or _OTHER_DATE.match(cell))


def find_header(rows: Sequence[Row], time_names: Sequence[str] = ()) -> int | None:
    """The row that names the columns: one with a time column above the data, or the one above the first date."""
    texts = [[_text(cell).strip() for cell in row] for row in rows]
    filled = [n for n, row in enumerate(texts) if sum(map(bool, row)) > 1 or (len(row) > 1 and not row[0] and any(row))]
    named = {n for n in filled if any(time_role(cell) or cell.casefold() in time_names for cell in texts[n])}
    # Digits alone do not rule a row out: a column may be named by its meter's number.
    if candidates := sorted(n for n in named if not any(map(_DATED.match, texts[n]))):
        # A title such as "Time,10:30" has fewer words than the header, and comes earlier. "TS" is a logger's unit.
        below = (n for n in filled if n > candidates[0] and n not in named)
        data = next((n for n in below if any(map(is_dated, texts[n]))), len(rows))
        return max(
            (n for n in candidates if n < data and (n == candidates[0] or texts[n] != texts[candidates[0]])),
            key=lambda n: (sum(cell[:1].isalpha() for cell in texts[n]), "TS" not in texts[n], n),
        )
    dates = {n: {place for place, cell in enumerate(texts[n]) if is_date(cell)} for n in filled}
    above = [
        before
        for (before, n), after in zip(pairwise(filled), filled[2:] + filled[-1:], strict=False)
        if not dates[before] and any(place < len(texts[before]) for place in dates[n] & dates[after])
    ]
    with_parts = [n for n in filled if any(_PART_OF_TIME.fullmatch(slug(cell[:40])) for cell in texts[n])]
    return max([*with_parts[-1:], *above[:1]], key=lambda n: sum(map(bool, texts[n])), default=None)


def table_of_rows(rows: Iterator[Row], time_names: Sequence[str]) -> Table:
    top = list(islice(rows, HEADER_ROWS))
    header, notes, skipped = split_header(top, time_names)
    chunks = chunks_of(chain(top[skipped:], rows), len(header), skipped + 1, column_of)
    return Table(header, chunks, decimal=None, notes=notes)


def split_header(top: Sequence[Row], time_names: Sequence[str]) -> tuple[list[str], Notes, int]:
    """The names, joined with a row of units under them; the lines above; and how many rows come before the data."""
    check_width(max(map(len, top), default=0))
    start = find_header(top, time_names)
    if start is None:
        raise Invalid.field(
            "time",
            "no header row was found. It needs a column named `time` and one for each variable; "
            "the option column=THEIRS:time names another",
        )
    header = [_text(cell).strip() for cell in top[start]]
    notes = Notes([[_text(cell).strip() for cell in row] for row in top[:start]])
    start += 1
    for row in top[start : start + 3]:
        cells = [_text(cell).strip() for cell in row]
        if all(re.fullmatch(r"(\d+[sdn])?", cell) for cell in cells):
            cells = []  # widths and types, as in RDB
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
    return [*header, ""], notes, start


def chunks_of(rows: Iterator[Row], width: int, first: int, build: Callable[[Row], pa.Array]) -> Iterator[TableChunk]:
    while block := list(islice(rows, CELLS_PER_CHUNK // width)):
        numbers = first + np.flatnonzero(np.fromiter(map(any, block), bool, len(block)))
        first += len(block)
        if len(numbers) < len(block):
            block = list(filter(any, block))
        if max(map(len, block), default=0) > width:
            block = [[*row[: width - 1], "".join(map(_text, row[width - 1 :]))] for row in block]
        columns = [build(cells) for cells in zip_longest(*block)]
        yield TableChunk(numbers, columns + [pa.nulls(len(block), pa.string())] * (width - len(columns)))
