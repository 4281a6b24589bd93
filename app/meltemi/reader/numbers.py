"""Numbers as people write them, with either decimal mark and with marks for thousands."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi_models.arrays import Floats, Ints, Mask

MISSING = pa.array(
    ["", "nan", "-nan", "n/a", "na", "n.a.", "#n/a", "<na>", "null", "none", "nil", "-", "--", "---", "?", "missing"]
)
_EXPONENT = r"(e[-+]?\d+)?$"
_WITH_POINT = rf"^[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}"
_WITH_COMMA = rf"^[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def matches(cells: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


@dataclass
class Numbers:
    """One column, read chunk by chunk.

    A cell such as `1,234` is read as a decimal at first, and `settle` corrects it once the whole file has been seen.
    """

    parts: list[Floats] = field(default_factory=list)
    marks_seen: set[str] = field(default_factory=set)
    _doubts: list[tuple[Floats, Mask, str]] = field(default_factory=list)
    first_doubt: dict[str, tuple[int, str]] = field(default_factory=dict)

    def read(self, cells: pa.Array, rows: Ints) -> Mask:
        """Which cells are not numbers."""
        if pa.types.is_floating(cells.type):
            values, unreadable = np.array(cells, dtype=float), np.zeros(len(cells), bool)
        else:
            values, unreadable = self._read_text(cells, rows)
        unreadable |= np.isinf(values)
        values[unreadable] = np.nan
        self.parts.append(values)
        return unreadable

    def _read_text(self, cells: pa.Array, rows: Ints) -> tuple[Floats, Mask]:
        cells = pc.utf8_lower(pc.utf8_trim(cells.fill_null(""), " \t\r\n\xa0\u202f'"))
        if matches(cells, r"[^\w.,+-]").any():
            cells = pc.replace_substring_regex(cells, "(\\d)[ \xa0\u202f'\u2019](\\d{3})", r"\1\2")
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
        for mark, doubtful in (("comma", either & has_comma), ("point", either & ~has_comma)):
            if doubtful.any():
                self._doubts.append((values, doubtful, mark))
                self.first_doubt.setdefault(mark, (int(rows[doubtful.argmax()]), cells[doubtful.argmax()].as_py()))
        return values, ~(point | comma | np.asarray(pc.is_in(cells, MISSING)))

    def settle(self, decimal: str | None) -> Floats:
        for values, doubtful, mark in self._doubts:
            if mark != decimal:
                values[doubtful] = np.rint(values[doubtful] * 1000)
        whole = np.concatenate([np.empty(0), *self.parts])
        self.parts, self._doubts = [], []
        return whole
