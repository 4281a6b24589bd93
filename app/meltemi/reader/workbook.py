"""The rows of an xlsx workbook, once it is known to fit in memory."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from typing import IO

from meltemi.problems import Fault, Invalid, TooLarge, Unsupported
from meltemi.reader.options import MAX_EXPANDED_BYTES
from meltemi.reader.table import HEADER_ROWS, Row, check_cells, check_width, find_header

# An empty cell that only has a style takes no room.
_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,12})\d++(?!"(?: [st]="\w+")* ?/>)""")
_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,12})""")
_CELL_WITHOUT_PLACE = re.compile(rb"<(?:\w+:)?c(?=[\s>/])(?![^<>]*\sr\s*=)")
_ROW_START = re.compile(rb"<(?:\w+:)?row[\s>/]")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})""")


def sheet_rows(stream: IO[bytes], wanted: str | None, time_names: list[str]) -> Iterator[Row]:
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
            message = f"several sheets hold data ({', '.join(with_data)}); choose one with this option"
            fault = Fault(row=None, field="sheet", message=message)
            raise Invalid.doubt(fault, "Which sheet holds the data?", "sheet", {name: name for name in with_data})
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
        if sum(part.file_size for part in archive.infolist()) > MAX_EXPANDED_BYTES:
            raise TooLarge(f"the workbook expands to over {MAX_EXPANDED_BYTES >> 20} MiB: save it as CSV")
        if "xl/workbook.xml" not in archive.namelist():
            raise Unsupported("this zip archive is not an xlsx workbook: unpack it, or save the sheet as xlsx or CSV")
        cells, lengths, uses = 0, [], Counter[bytes]()
        for name in archive.namelist():
            xml = archive.read(name)
            check_cells(cells := cells + _span(xml))
            uses.update(match[1] for match in _SHARED_TEXT.finditer(xml))
            if name.casefold().endswith("sharedstrings.xml"):
                lengths = [len(text) for text in re.split(rb"<(?:\w+:)?si[\s>/]", xml)[1:]]
    # A text is stored once, but copied into every cell that uses it.
    if sum(lengths[int(n)] * count for n, count in uses.items() if int(n) < len(lengths)) > MAX_EXPANDED_BYTES:
        raise TooLarge(f"the workbook's texts expand to over {MAX_EXPANDED_BYTES >> 20} MiB: save it as CSV")
    stream.seek(0)


def _span(xml: bytes) -> int:
    """At most how many cells the rectangle of a sheet has."""
    letters = {match[1] for match in _COLUMN.finditer(xml)}
    width = max((sum((code % 32) * 26**n for n, code in enumerate(each[::-1])) for each in letters), default=0)
    height = max((int(match[1]) for match in _ROW.finditer(xml)), default=0)
    if _CELL_WITHOUT_PLACE.search(xml):
        rows = _ROW_START.split(xml)
        width += max(len(_CELL_WITHOUT_PLACE.findall(row)) for row in rows)
        height = max(height, len(rows))
    check_width(width)
    return width * height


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
