"""From bytes to a table: CSV and its kin, xlsx, Parquet and JSON."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import chardet
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import Fault, Invalid, TooLarge, Unsupported
from meltemi.reader.delimited import table_of_text, undecodable
from meltemi.reader.headers import time_role
from meltemi.reader.options import MAX_BYTES, MAX_EXPANDED_BYTES, MAX_VALUES, ReadOptions
from meltemi.reader.table import (
    CELLS_PER_CHUNK,
    Table,
    TableChunk,
    check_cells,
    check_width,
    column_of,
    table_of_rows,
)
from meltemi.reader.workbook import sheet_rows

GZIP = b"\x1f\x8b"
OTHER_FORMATS = {
    "a picture or a PDF": (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF-"),
    "NetCDF or HDF5": (b"CDF\x01", b"CDF\x02", b"\x89HDF"),
    "GRIB": (b"GRIB",),
    "an SQLite database": (b"SQLite format 3",),
    "an archive other than gzip": (b"7z\xbc\xaf", b"Rar!\x1a", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),
}
NOT_READ = "which is not read: send the data as CSV, xlsx, Parquet or JSON"
SAMPLE_BYTES = 2**18
# JSON shows its keys in its first row.
JSON_SAMPLE_BYTES = 2048
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
# Formats that are text, by how they start.
OTHER_TEXTS = {
    "a web page (HTML)": r"<(!doctype html|html|table)",
    "XML": r"<[?!a-z][^,;\t\n]*>",
    "NEM12 or NEM13 meter data": r"100,nem1[23],",
    "EDIFACT, such as MSCONS": r"un[ab][:+]",
}
MAX_JSON_ROWS = 2_000_000
ROW = '{"time": "2026-07-15T10:00:00Z", "load": 412.3}'


def unzipped(body: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(body)) as stream:
            expanded = stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"the body is not whole gzip data: {error}") from None
    if len(expanded) > MAX_BYTES:
        raise TooLarge(f"the body expands to over {MAX_BYTES >> 20} MiB: send it in parts, or use `meltemi import`")
    return expanded


def open_table(stream: IO[bytes], options: ReadOptions, *, is_json: bool = False) -> Table:
    """The format is told by the first bytes, since clients and file names often misstate it."""
    sample = stream.read(SAMPLE_BYTES)
    stream.seek(0)
    time_names = [
        theirs.casefold() for theirs, _, ours in (pair.rpartition(":") for pair in options.column) if time_role(ours)
    ]
    if sample.startswith(b"PK\x03\x04"):
        return table_of_rows(sheet_rows(stream, options.sheet, time_names), time_names)
    if sample.startswith(b"PAR1"):
        return _parquet(stream)
    if sample.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unsupported("this is an old or encrypted Excel file: save it as a plain xlsx or as CSV")
    for name, starts in OTHER_FORMATS.items():
        if sample.startswith(starts):
            raise Unsupported(f"this is {name}, {NOT_READ}")
    if not sample.strip():
        raise Invalid("the body is empty: send rows as JSON, CSV, xlsx or Parquet")
    judged = JSON_SAMPLE_BYTES if is_json else SAMPLE_BYTES
    encoding = options.encoding or chardet.detect(sample, max_bytes=judged, include_encodings=ENCODINGS)["encoding"]
    text = io.TextIOWrapper(stream, encoding or "utf-8")
    try:
        start = text.read(SAMPLE_BYTES // 4).removeprefix("\ufeff")
        text.seek(0)
        if is_json or re.match(r"\s*(\{|\[\s*[\[{\]])", start):
            return _json(text.read(MAX_BYTES + 1).removeprefix("\ufeff"))
    except UnicodeError:
        raise undecodable(text.encoding) from None
    for name, pattern in OTHER_TEXTS.items():
        if re.match(pattern, start.lstrip()[:1000], re.IGNORECASE):
            raise Invalid(f"this is {name}, {NOT_READ}")
    return table_of_text(text, start, time_names)


def _json(text: str) -> Table:
    if len(text) > MAX_BYTES:
        raise TooLarge(f"JSON is read up to {MAX_BYTES >> 20} MiB: use CSV or Parquet for more")
    # Counted before parsing, which takes some hundred bytes for each object.
    if len(text) > MAX_JSON_ROWS and text.count("{") + text.count("[") > MAX_JSON_ROWS + 1:
        raise TooLarge(f"JSON is read up to {MAX_JSON_ROWS:,} rows: use CSV or Parquet for more")
    if len(text) > 2 * MAX_VALUES and text.count(",") > 2 * MAX_VALUES:
        raise TooLarge(f"JSON is read up to {2 * MAX_VALUES:,} cells: use CSV or Parquet for more")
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
        parts = [part for part in (document, *document.values()) if isinstance(part, dict)]
        if any(isinstance(part.get("time"), list | dict) for part in parts):
            raise Invalid(
                f"this JSON holds columns: send a list of rows such as {ROW}. "
                "If it is from Open-Meteo, set the asset's weather_feed instead"
            )
        lists = [
            value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        document = lists[0] if len(lists) == 1 and "time" not in document else [document]
    if not isinstance(document, list):
        raise Invalid(f"send a row such as {ROW}, or a list of rows")
    if set(map(type, document)) - {dict}:
        number = next(n for n, record in enumerate(document, 1) if not isinstance(record, dict))
        raise Invalid.listing([Fault(row=number, field=None, message="must be an object with `time` and values")])
    names = dict.fromkeys(chain.from_iterable(document))
    check_width(len(names))
    check_cells(len(names) * len(document))
    columns = [column_of([record.get(name) for record in document]) for name in names]
    return Table(list(names), [TableChunk(np.arange(1, len(document) + 1), columns)], is_file=False)


def _parquet(stream: IO[bytes]) -> Table:
    import pyarrow.parquet as pq

    def chunks() -> Iterator[TableChunk]:
        first = 1
        try:
            for batch in file.iter_batches(CELLS_PER_CHUNK // len(names), use_threads=False):
                yield TableChunk(np.arange(first, first + len(batch)), [_plain(column) for column in batch.columns])
                first += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise Invalid(f"the Parquet file cannot be read: {error}") from None

    try:
        names = pq.read_schema(stream).names
        file = pq.ParquetFile(stream, read_dictionary=names)
        groups = [file.metadata.row_group(n).total_byte_size for n in range(file.metadata.num_row_groups)]
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise Invalid(f"the Parquet file cannot be read: {error}") from None
    if max(groups, default=0) > MAX_EXPANDED_BYTES:
        raise TooLarge(f"a row group of the Parquet file expands to over {MAX_EXPANDED_BYTES >> 20} MiB")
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
