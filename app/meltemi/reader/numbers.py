"""Numbers as people write them, with either decimal mark and with marks for thousands."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.reader.long_arrays import Growing
from meltemi_models.basics.arrays import Floats, Ints, Mask

MISSING = pa.array(
    ["", "nan", "-nan", "n/a", "na", "n.a.", "<na>", "null", "none", "nil", "-", "--", "---", "\u2013", "\u2014", "?",
     "missing", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "n/e", "nd", "***",
     "no data", "bad", "bad input", "i/o timeout", "comm fail", "pt created", "shutdown", "ice", "eqp", "unavailable"]
)  # fmt: skip
_NO_TEXT = pa.scalar(None, pa.string())
_EXPONENT = r"(e[-+]?\d+)?$"
_WITH_POINT = rf"^[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}"
_WITH_COMMA = rf"^[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def matches(cells: pa.Array, pattern: str) -> Mask:
    found = pc.match_substring_regex(cells, pattern)
    return np.asarray(found.fill_null(False) if found.null_count else found)


def all_cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Arrow reads what machines write many times faster than patterns do. It is slow to fail, so try a few first."""
    try:
        if len(cells) > 100:
            cells[:10].cast(kind)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


@dataclass
class Numbers:
    """One column, read chunk by chunk.

    A cell such as `1,234` is read as a decimal at first, and `settle` corrects it once the whole file has been seen.
    """

    _values: Growing = field(default_factory=lambda: Growing(float))
    count: int = 0
    """How many cells held a number."""
    marks_seen: set[str] = field(default_factory=set)
    _doubts: list[tuple[int, Mask, str]] = field(default_factory=list)
    first_doubt: dict[str, tuple[int, str]] = field(default_factory=dict)

    def read(self, cells: pa.Array, rows: Ints) -> Mask:
        """Which cells are not numbers."""
        if pa.types.is_floating(cells.type):
            values, unreadable = np.array(cells, dtype=float), np.zeros(len(cells), bool)
        else:
            values, unreadable = self._read_text(cells, rows)
        unreadable |= np.isinf(values)
        values[unreadable] = np.nan
        self._values.add(values)
        self.count += int(np.isfinite(values).sum())
        return unreadable

    def _read_text(self, cells: pa.Array, rows: Ints) -> tuple[Floats, Mask]:
        cells = pc.if_else(pc.is_in(cells, MISSING), _NO_TEXT, cells)
        if (plain := all_cast(cells, pa.float64())) is not None:
            either = matches(cells, _EITHER)
            if "point" not in self.marks_seen and (matches(cells, r"\.") & ~either).any():
                self.marks_seen.add("point")
            self._doubt("point", either, cells, rows)
            return np.array(plain, dtype=float), np.zeros(len(cells), bool)
        cells = pc.utf8_lower(pc.utf8_trim(cells.fill_null(""), " \t\r\n\xa0\u202f'"))
        if matches(cells, r"[^\w.,+-]").any():
            # Twice, since one match takes the digit that the next would start with.
            for _ in range(2):
                cells = pc.replace_substring_regex(cells, "(\\d)[ \xa0\u202f'\u2019](\\d{3})", r"\1\2")
            cells = pc.replace_substring(cells, "\u2212", "-")
        point, comma, either = (matches(cells, pattern) for pattern in (_WITH_POINT, _WITH_COMMA, _EITHER))
        has_comma = np.asarray(pc.match_substring(cells, ","))
        self.marks_seen |= {mark for mark, only in (("point", point & ~comma), ("comma", comma & ~point)) if only.any()}
        by_comma = (comma & ~point) | (either & has_comma)
        plain = cells
        if has_comma.any() or by_comma.any():
            swapped = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
            plain = pc.if_else(by_comma, swapped, pc.replace_substring(cells, ",", ""))
        values = np.array(pc.if_else(point | comma, plain, None).cast(pa.float64()), dtype=float)
        self._doubt("comma", either & has_comma, cells, rows)
        self._doubt("point", either & ~has_comma, cells, rows)
        return values, ~(point | comma | np.asarray(pc.is_in(cells, MISSING)))

    def _doubt(self, mark: str, doubtful: Mask, cells: pa.Array, rows: Ints) -> None:
        if doubtful.any():
            self._doubts.append((len(self._values), doubtful, mark))
            self.first_doubt.setdefault(mark, (int(rows[doubtful.argmax()]), cells[doubtful.argmax()].as_py()))

    def settle(self, decimal: str | None) -> Floats:
        values = self._values.take()
        for start, doubtful, mark in self._doubts:
            if mark != decimal:
                places = start + np.flatnonzero(doubtful)
                values[places] = np.rint(values[places] * 1000)
        self._doubts = []
        return values
