"""From bytes to a table: CSV and its kin, xlsx, Parquet and JSON."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice
from typing import IO, Any

import charset_normalizer
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import Fault, Invalid, TooLarge, Unsupported
from meltemi.reader.options import MOST_BYTES, MOST_EXPANDED_BYTES, MOST_VALUES, ReadOptions
from meltemi.reader.table import (
    CELLS_PER_CHUNK,
    HEADER_ROWS,
    Chunk,
    Row,
    Table,
    check_width,
    column_of,
    find_header,
    table_of_rows,
)

GZIP = b"\x1f\x8b"
SAMPLE_BYTES = 2**18
LONGEST_LINE = 2**17
MOST_SHEET_CELLS = 4 * MOST_VALUES


def unzipped(body: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(body)) as stream:
            expanded = stream.read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"the body is not whole gzip data: {error}") from None
    if len(expanded) > MOST_BYTES:
        raise TooLarge(f"the body expands to over {MOST_BYTES >> 20} MiB: send it in parts, or use `meltemi import`")
    return expanded


def open_table(stream: IO[bytes], options: ReadOptions, *, is_json: bool = False) -> Table:
    """The format is told by the first bytes, since clients and file names often misstate it."""
    sample = stream.read(SAMPLE_BYTES)
    stream.seek(0)
    time_names = [
        theirs.casefold() for theirs, _, ours in (pair.rpartition(":") for pair in options.column) if ours == "time"
    ]
    if sample.startswith(b"PK\x03\x04"):
        return table_of_rows(_sheet_rows(stream, options.sheet, time_names), time_names, decimal=None)
    if sample.startswith(b"PAR1"):
        return _parquet(stream)
    if sample.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unsupported("this is an old or encrypted Excel file: save it as a plain xlsx or as CSV")
    if not sample.strip():
        raise Invalid("the body is empty: send rows as JSON, CSV, xlsx or Parquet")
    text = io.TextIOWrapper(stream, options.encoding or _encoding(sample), newline="")
    try:
        start = text.read(SAMPLE_BYTES // 4).removeprefix("\ufeff")
        text.seek(0)
        if is_json or re.match(r"\s*(\{|\[\s*[\[{\]])", start):
            return _json(text.read().removeprefix("\ufeff"))
    except UnicodeError:
        raise _undecodable(text.encoding) from None
    delimiter = max(",;\t|", key=partial(_header_width, start, time_names))
    rows = _csv_rows(text, delimiter)
    decimal = "point" if delimiter != ";" else None
    return table_of_rows(rows, time_names, decimal=decimal, build=partial(pa.array, type=pa.string()))


def _encoding(sample: bytes) -> str:
    whole_lines = sample if len(sample) < SAMPLE_BYTES else sample[: sample.rfind(b"\n") // 2 * 2]
    match = charset_normalizer.from_bytes(whole_lines, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    return match.encoding if match else "utf_8"


def _undecodable(encoding: str) -> Invalid:
    return Invalid.field(
        "encoding", f"the file is not {encoding} text; name its encoding with this option, such as cp1253"
    )


def _header_width(start: str, time_names: list[str], delimiter: str) -> int:
    try:
        rows = list(
            islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True), HEADER_ROWS)
        )
    except csv.Error:
        return 0
    header = find_header([row[:1000] for row in rows], time_names)
    return 0 if header is None else len(rows[header])


def _csv_rows(text: io.TextIOWrapper, delimiter: str) -> Iterator[Row]:
    def lines() -> Iterator[str]:
        yield text.readline(LONGEST_LINE).removeprefix("\ufeff")
        while block := text.readlines(2**20):
            if max(map(len, block)) > LONGEST_LINE:
                raise TooLarge(f"a line is longer than {LONGEST_LINE:,} characters, which is the limit")
            yield from block

    rows = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from rows
    except csv.Error as error:
        raise Invalid.listing([Fault(row=rows.line_num, field=None, message=f"is not valid CSV ({error})")]) from None
    except UnicodeError:
        raise _undecodable(text.encoding) from None


def _json(text: str) -> Table:
    if len(text) > MOST_BYTES:
        raise TooLarge(f"JSON is read up to {MOST_BYTES >> 20} MiB: use CSV or Parquet for more")
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        near = text[max(error.pos - 40, 0) : error.pos + 20]
        raise Invalid(
            f"the body is not valid JSON: {error}, near {near!r}. Numbers must be finite; send null for none"
        ) from None
    return table_of_records(document)


def table_of_records(document: Any) -> Table:
    """One object, a list of them, or an object that wraps such a list."""
    if isinstance(document, dict):
        lists = [
            value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        document = lists[0] if len(lists) == 1 and "time" not in document else [document]
    if not isinstance(document, list):
        raise Invalid('send a row such as {"time": "2026-07-15T10:00:00Z", "load": 412.3}, or a list of rows')
    names: dict[str, object] = {}
    for number, record in enumerate(document, 1):
        if not isinstance(record, dict):
            raise Invalid.listing([Fault(row=number, field=None, message="must be an object with `time` and values")])
        names |= record
    check_width(len(names))
    check_cells(len(names) * len(document))
    columns = [column_of([record.get(name) for record in document]) for name in names]
    return Table(list(names), [Chunk(np.arange(1, len(document) + 1), columns)], is_file=False)


def check_cells(count: int) -> None:
    if count > MOST_SHEET_CELLS:
        raise TooLarge(f"the table spans over {MOST_SHEET_CELLS:,} cells, which is the limit for this format")


def _parquet(stream: IO[bytes]) -> Table:
    import pyarrow.parquet as pq

    def chunks() -> Iterator[Chunk]:
        first = 1
        try:
            for batch in file.iter_batches(CELLS_PER_CHUNK // len(names), use_threads=False):
                yield Chunk(np.arange(first, first + len(batch)), [_plain(column) for column in batch.columns])
                first += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise Invalid(f"the Parquet file cannot be read: {error}") from None

    try:
        names = pq.read_schema(stream).names
        file = pq.ParquetFile(stream, read_dictionary=names)
        groups = [file.metadata.row_group(n).total_byte_size for n in range(file.metadata.num_row_groups)]
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise Invalid(f"the Parquet file cannot be read: {error}") from None
    if max(groups, default=0) > MOST_EXPANDED_BYTES:
        raise TooLarge(f"a row group of the Parquet file expands to over {MOST_EXPANDED_BYTES >> 20} MiB")
    return Table(names, chunks() if names else [])


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        # Cut first: one long text, repeated by reference, would otherwise fill the memory.
        return pc.utf8_slice_codeunits(column.dictionary.cast(pa.string()), 0, 200).take(column.indices)
    if pa.types.is_integer(column.type) or pa.types.is_float64(column.type) or pa.types.is_decimal(column.type):
        return column.cast(pa.float64(), safe=False)
    if pa.types.is_floating(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    return column.cast(pa.string())


def _sheet_rows(stream: IO[bytes], wanted: str | None, time_names: list[str]) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_workbook(stream)
        book = CalamineWorkbook.from_filelike(stream)
        if wanted is not None and wanted not in book.sheet_names:
            raise Invalid.field("sheet", f"the workbook's sheets are {', '.join(book.sheet_names)}")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([wanted] if wanted else book.sheet_names)
        }
        tops = {name: list(islice(sheet.iter_rows(), HEADER_ROWS)) for name, sheet in sheets.items() if sheet.height}
        with_data = [name for name, top in tops.items() if find_header(top, time_names) is not None]
        if len(with_data) > 1:
            raise Invalid.field(
                "sheet", f"several sheets hold data ({', '.join(with_data)}); choose one with this option"
            )
        for name in with_data:
            yield from ([_cell(cell) for cell in row] for row in sheets[name].iter_rows())
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        raise Invalid(f"the file is a zip archive but not a readable xlsx workbook: {error}") from None


def _check_workbook(stream: IO[bytes]) -> None:
    """A sheet is held as a full rectangle, so one far-off cell costs as much as all the cells before it."""
    with zipfile.ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_EXPANDED_BYTES:
            raise TooLarge(f"the workbook expands to over {MOST_EXPANDED_BYTES >> 20} MiB: save it as CSV")
        if "xl/workbook.xml" not in archive.namelist():
            raise Unsupported("this zip archive is not an xlsx workbook: unpack it, or save the sheet as xlsx or CSV")
        cells = 0
        for name in archive.namelist():
            xml = archive.read(name)
            letters = set(re.findall(rb"""\sr\s*=\s*["']([A-Za-z]+)\d""", xml))
            width = max((sum((code % 32) * 26**n for n, code in enumerate(each[::-1])) for each in letters), default=1)
            check_width(width)
            cells += width * max(map(int, set(re.findall(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,12})""", xml))), default=0)
            check_cells(cells)
    stream.seek(0)


def _cell(cell: object) -> object:
    # Excel keeps times as fractions of a day, so 10:00 can come back as 09:59:59.999.
    if isinstance(cell, datetime):
        return (cell + timedelta(milliseconds=500)).isoformat(timespec="seconds")
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second, microseconds=cell.microsecond)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return None if cell == "" else cell
