"""What the lines above a table's header state: its clock, its units, and what its columns mean."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from meltemi.reader.units import time_power
from meltemi.reader.zones import offset_text, zone_in

UNIT_NAMES = (
    r"(?:eng(?:ineering)?_?)?units?(?:[ _]?(?:of[ _]?measure(?:ment)?|symbol))?|uom|einheit|eenheid|unité|unidade?"
)
ZONE_NAMES = r"tz(?:_cd)?|time[ _]?zone|(?:utc|gmt)[ _]offset|zeitzone|tijdzone|fuseau horaire"
_STATED_ZONE = re.compile(rf"(?i)\b(?:{ZONE_NAMES})(_seconds)?(?: ?[:=]| is)[ :=]*([^:\s].*?)(?:: .*)?$")
_ON_TIMES = re.compile(r"(?i)\b(times?|time ?stamps?|dates|hours|zeit\w*|tijd\w*|heures)\b")
_ON_ENDS = re.compile(
    r"(?i)\b(hour|period|interval|time)[- ]end(ing|ed)\b|\bend of (the |each )?(\w+ )?(hour|period|interval)"
    r"|\b(time ?stamps?|label)\W+end\b|intervallende"
)
_A_MOMENT = re.compile(r"\d[-/.]\d\d?[-/.]\d|(?<![-+\d])\d\d?:\d\d|\b(19|20)\d\d\b")
_STATED_UNIT = re.compile(rf"(?i)\b(?:{UNIT_NAMES}) ?[:=] ?([^:;,]+)")
_LONE_UNIT = re.compile(rf"(?i)(?:{UNIT_NAMES}) ?[:=] ?([^:;,\d]{{2,}})")
_CLOSING_UNIT = re.compile(
    r"(?i)^(?!.*(?:capacity|rated|nominal|height|elevation)).*(?:\bin |[(\[])(\D[^()\[\]]*)[)\].]?$"
)
# Marks of a comment, and the positions that a legend gives before a name.
_MARGIN = re.compile(r"^[#/* ]*(\d\d-\d\d +)?")
_LONGEST = 500


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


class Notes:
    def __init__(self, rows: Sequence[Sequence[str]] = ()) -> None:
        self.rows = rows

    @cached_property
    def lines(self) -> list[str]:
        """A row's cells are joined as `key: value`. A small table of names over values gives a line for each pair."""
        filled = [[cell for cell in row if cell] for row in self.rows]
        lines = [_MARGIN.sub("", ": ".join(cells)[:_LONGEST]) for cells in filled]
        for (names, values), place in zip(pairwise(filled), range(len(lines)), strict=False):
            if len(names) == len(values) > 2 and all(re.fullmatch(r"[^\W\d][\w ]*", name) for name in names):
                lines += [f"{name}: {value}"[:_LONGEST] for name, value in zip(names, values, strict=True)]
                lines[place] = ""
        return list(filter(None, lines))

    @cached_property
    def _by_first_word(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for place, line in enumerate(self.lines):
            found.setdefault(next(iter(_words(line)), ""), []).append(place)
        return found

    def legend(self, header: str) -> str:
        """What a line that starts with the column's name says, or a line with its unit under that name."""
        words = _words(header)
        for place in self._by_first_word.get(words[0], []) if words else []:
            name = r"[\W_]*" + r"[\W_]+".join(map(re.escape, words))
            if match := re.match(rf"{name}(?: ?[:=] ?|\s+[-:=]?\s*|$)(.*)", self.lines[place], re.IGNORECASE):
                below = "".join(self.lines[place + 1 : place + 2])
                return match[1] or (below if _STATED_UNIT.match(below) else "")
        return ""

    def zone(self, time_headers: Sequence[str]) -> str | None:
        """The time of the export, or of the first row, says nothing of the table's clock."""
        for line in self.lines:
            if match := _STATED_ZONE.search(line):
                in_seconds = match[1] and re.fullmatch(r"-?\d{1,5}", match[2])
                return offset_text(int(match[2])) if in_seconds else match[2].rstrip(".")
        on_times = filter(_ON_TIMES.search, self.lines)
        remarks = [line for line in on_times if not _A_MOMENT.search(line) or re.search(r" in \S+$", line)]
        described = [text for text in map(self.legend, time_headers) if not text[:1].isdigit()]
        return next(filter(None, (zone_in(f" {text}") for text in (*described, *remarks))), None)

    @property
    def mark_ends(self) -> bool:
        return any(_ON_ENDS.search(line) and not _A_MOMENT.search(line) for line in self.lines)

    @property
    def are_from_a_logger(self) -> bool:
        return any(re.search(r"(?i)serial[ _]?(number|no\b)|\bs/n\b", line) for line in self.lines)

    def unit(self, header: str, place: int, ours: str, *, is_target: bool) -> str | None:
        """The first that suits the variable. One that the legend gives in so many words counts even if it does not."""
        legend = self.legend(header)
        for candidate in self._possible_units(legend, place, is_target=is_target):
            if len(candidate := candidate.strip()) < 60 and time_power(candidate, ours) is not None:
                return candidate
        stated = _STATED_UNIT.search(legend) or re.search(r"[(\[]in ([^()\[\]]+)", legend)
        if is_target and not stated:
            # With a digit, as in "Unit: T1", it names a machine.
            stated = next((match for line in self.lines if (match := _LONE_UNIT.fullmatch(line))), None)
        return stated[1].strip() if stated else None

    def _possible_units(self, legend: str, place: int, *, is_target: bool) -> Iterator[str]:
        # "At 10 m" is a height, and no factor.
        for part in re.split(r"[()\[\];:]|,(?!\d)|\bin (?=\S)|\s{2,}", legend):
            if part.strip() and not re.fullmatch(r"\s*(\d+ ?c?m|min)\s*", part):
                yield part
        for row in self.rows:
            if row and re.fullmatch(UNIT_NAMES, row[0].casefold().strip("#: ")) and sum(map(bool, row)) > 2:
                yield from filter(None, row[place : place + 1])
                return
        for pattern in (_STATED_UNIT, _CLOSING_UNIT) if is_target else ():
            yield from (match[1].rstrip(".") for line in self.lines if (match := pattern.search(line)))
