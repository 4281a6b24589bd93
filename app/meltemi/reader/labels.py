"""Columns of few distinct texts beside the values: names of meters, units, and marks of quality."""

import re

import numpy as np
import pyarrow as pa

from meltemi.reader.columns import owners
from meltemi.reader.headers import Column, slug
from meltemi.reader.long_arrays import Growing
from meltemi.reader.questions import asking, choices
from meltemi.reader.table import texts_of
from meltemi_models.basics.arrays import Ints, Mask

MAX_LABELS = 1000
# More distinct marks than this are measurements, as of water quality.
MAX_MARKS = 12
OPC_GOOD = range(192, 220)
_MARKS = re.compile(
    r"(?:(?:data|opc|row|value)[_.]?|(.+?)[_.])??"
    r"(?:(quality|qualität|kwaliteit|qual|qc|validity|valid|good)(?:_?(?:code|flag|method))?|status|flag|qualifiers?|cd)(?:[_.]\d+)?"
)
_ALWAYS_BAD = re.compile(r"bad|invalid|ungültig|uncertain")
# Under `status` these tell of the plant, whose zero output is then real.
_BAD = re.compile(r"err|fault|fail|suspect|questionable|doubt|missing|reject|poor|comm|stale|not[ _]|(false|no?|null)$")
_GOOD = re.compile(
    r"good|ok|valid|gültig|actual|approved|provisional|estimat|unchecked|checked|substitut|measured|verified|final"
    r"|fair|complete|(true|yes|y|[aefgpsv]\d*)?$"
)


class Labels:
    """One column, read chunk by chunk, as a number for each row's text. It gives up on a column of too many."""

    def __init__(self) -> None:
        self._codes: Growing | None = Growing(np.int16)
        self._texts: dict[str, int] = {}

    def add(self, cells: pa.Array) -> None:
        if self._codes is not None:
            encoded = texts_of(cells).dictionary_encode()
            texts = encoded.dictionary[: MAX_LABELS + 1].to_pylist()
            codes = np.array([self._texts.setdefault(text[:100], len(self._texts)) for text in texts], np.int16)
            if len(self._texts) > MAX_LABELS:
                self._codes = None
            else:
                self._codes.add(codes[np.asarray(encoded.indices)])

    def take(self) -> tuple[list[str], Ints] | None:
        return None if self._codes is None else (list(self._texts), self._codes.take())


def _match(column: Column) -> re.Match[str] | None:
    """Its first group is the name of the column that is judged, and its second is set if it says quality outright."""
    name = column.name if column.chosen else slug(column.header)
    return _MARKS.fullmatch(re.sub(r"^(?:q|qc|quality)_(?!code|flag|method|\d)(.+)", r"\1_quality", name))


def mark_columns(columns: list[Column]) -> dict[int, list[int]]:
    """For each column of quality marks, the columns that it judges."""
    free = [n for n, each in enumerate(columns) if each.role == "value" and (each.chosen or not each.wanted)]
    found = {n: match for n in free if (match := _match(columns[n]))}
    alike = sum(1 for match in found.values() if not match[1] and match[2])
    judged = {n: owners(columns, n, match[1], alike if match[2] else 1) for n, match in found.items()}
    return {n: [each for each in places if each not in found] for n, places in judged.items() if places}


def marked_bad(column: Column, texts: list[str], codes: Ints, *, is_file: bool) -> Mask:
    """Refuses a file whose rows differ in marks that are not known, since some of them may be bad."""
    match = _match(column)
    of_quality = bool(match and match[2])
    marks = [text.casefold().removesuffix(".0") for text in texts]
    numbers = {int(mark) for mark in marks if mark.isascii() and mark.isdigit()}
    is_opc = of_quality and bool(numbers & set(OPC_GOOD)) and max(numbers) < 256
    bad, unknown = np.zeros(len(marks), bool), False
    for n, mark in enumerate(marks):
        if is_opc and mark.isascii() and mark.isdigit():
            bad[n] = int(mark) not in OPC_GOOD
        else:
            bad[n] = bool(_ALWAYS_BAD.match(mark) or (of_quality and _BAD.match(mark)))
            unknown |= not bad[n] and not _GOOD.match(mark) and "." not in mark
    if unknown and of_quality and is_file and 1 < len(marks) <= MAX_MARKS:
        header, listed = column.header, ", ".join(sorted(filter(None, texts)))
        advice = f"keep the good rows with where={header}:MARK for each good mark, or all with column={header}:"
        offered = choices("column", {f"{header}:": "All of them"})
        offered += choices(
            "where", {f"{header}:{text}": f"Only {text or 'those with no mark'}" for text in sorted(texts)}
        )
        message = f"it is not known which of the marks {listed} are good; {advice}"
        raise asking(header, message, f"{header} holds the marks {listed}. Which rows are good?", offered)
    return bad[codes]
