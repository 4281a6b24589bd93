"""CSV and its kin, from text to a table."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from meltemi.problems import Fault, Invalid, TooLarge
from meltemi.reader.numbers import matches
from meltemi.reader.options import SCRIPTS
from meltemi.reader.table import HEADER_ROWS, Table, TableChunk, chunks_of, find_header, is_dated, split_header

LONGEST_LINE = 2**17
BLOCK = 2**20
_texts = partial(pa.array, type=pa.string())


def table_of_text(text: io.TextIOWrapper, start: str, time_names: list[str]) -> Table:
    """`start` is how the text starts. The separator is the one that gives the widest header."""
    marks = [mark for mark in ",;\t|" if mark in start] or [","]
    delimiter = max(marks, key=partial(_header_width, start, time_names)) if len(marks) > 1 else marks[0]
    top = list(islice(_rows(_lines(text), delimiter, 1), HEADER_ROWS))
    header, notes, skipped = split_header(top, time_names)
    chunks = chain(
        chunks_of(iter(top[skipped:]), len(header), skipped + 1, _texts),
        _rest(text, delimiter, len(header), len(top) + 1),
    )
    return Table(header, chunks, "point" if delimiter != ";" else None, notes=notes)


def undecodable(encoding: str) -> Invalid:
    message = f"the file is not all {encoding} text; name its encoding with this option, such as cp1252 or cp1253"
    return Invalid.doubt(
        Fault(row=None, field="encoding", message=message), "Which alphabet is the file in?", "encoding", SCRIPTS
    )


def _header_width(start: str, time_names: list[str], delimiter: str) -> int:
    try:
        rows = list(islice(csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True), HEADER_ROWS))
    except csv.Error:
        return 0
    header = find_header([row[:1000] for row in rows], time_names)
    return 0 if header is None else len(rows[header])


def _read(text: io.TextIOWrapper, size: int = 0) -> str:
    """So many characters, and on to the end of the line."""
    try:
        block = text.read(size) + text.readline(LONGEST_LINE + 1)
    except UnicodeError:
        raise undecodable(text.encoding) from None
    place = 0
    while len(block) - place > LONGEST_LINE:
        if not (place := block.rfind("\n", place, place + LONGEST_LINE) + 1):
            raise TooLarge(f"a line is longer than {LONGEST_LINE:,} characters, which is the limit")
    return block.removeprefix("\ufeff")


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    return iter(partial(_read, text), "")


def _rows(lines: Iterator[str], delimiter: str, first: int, line_count: int | None = None) -> Iterator[list[str]]:
    """It stops with the row in which `line_count` is reached. `first` is the number of the first row."""
    reader, number, read = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first, 0
    try:
        for row in reader:
            if reader.line_num > read + 1 and _swallowed_a_row(row, delimiter):
                raise csv.Error
            yield row
            number, read = number + 1, reader.line_num
            if line_count is not None and read >= line_count:
                return
    except csv.Error:
        message = 'a quote (") opens in this row and takes in the rows below; close or remove it'
        raise Invalid.listing([Fault(row=number, field=None, message=message)]) from None


def _swallowed_a_row(row: list[str], delimiter: str) -> bool:
    """A quoted cell may hold a note of several lines, but not a line that looks like a row."""
    inner = (line.split(delimiter) for cell in row for line in cell.replace('"', "").split("\n")[1:])
    return any(len(cells) >= max(len(row), 2) and any(map(is_dated, cells)) for cells in inner)


def _rest(text: io.TextIOWrapper, delimiter: str, width: int, first: int) -> Iterator[TableChunk]:
    while block := _read(text, BLOCK):
        count = block.count("\n") + (not block.endswith("\n"))
        if not block.strip("\n"):
            first += count
        elif (columns := _regular_columns(block, count, delimiter, width - 1)) is not None:
            chunk = TableChunk(np.arange(first, first + count), [*columns, pa.nulls(count, pa.string())])
            filled = np.any([np.asarray(pc.binary_length(column)) for column in columns], axis=0)
            yield chunk if filled.all() else chunk.take(np.flatnonzero(filled))
            first += count
        else:
            rows = list(_rows(chain(io.StringIO(block), _lines(text)), delimiter, first, count))
            yield from chunks_of(iter(rows), width, first, _texts)
            first += len(rows)


def _regular_columns(block: str, count: int, delimiter: str, width: int) -> list[pa.Array] | None:
    """Arrow is many times faster, where each line is one full row and quotes only wrap whole cells."""
    mark = re.escape(delimiter).replace("\\\t", "\t")
    cell = f'("[^"\n]*"|[^"{mark}\n]*)'
    if block.count(delimiter) < count * (width - 1):
        return None
    if '"' in block and not matches(_texts([block]), f"^({cell}[{mark}\n])*{cell}$")[0]:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=8 * BLOCK),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns] if len(table) == count else None
