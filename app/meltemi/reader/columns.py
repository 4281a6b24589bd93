"""Which column is which, judged from the whole header, the first rows, the lines above, and the options."""

import re
from collections import Counter
from dataclasses import replace

from meltemi.problems import Invalid
from meltemi.reader.headers import Column, column_for, place_of, slug, split_unit, unit_within
from meltemi.reader.notes import UNIT_NAMES, Notes
from meltemi.reader.options import ReadOptions
from meltemi.reader.questions import asking, choices, which_column
from meltemi.reader.table import Table
from meltemi.reader.time_columns import with_times
from meltemi.reader.units import AS_IS, DAILY_RATE, is_depth, is_head, measure_of, time_power, unit_of
from meltemi_models.basics.variables import is_pumping
from meltemi_models.site import Site

_UNIT_COLUMN = re.compile(rf"(?:(?:measure(?:ment)?|value|eng)_|(.+)[_.])?(?:{UNIT_NAMES})(?:_\d+|\.\d+)?")
_MEANINGS = {
    "precipitation": "precipitation|rain|neerslag|niederschlag",
    "evaporation": "evapo|verdamping",
    "temperature": "temperatu",
    "humidity": "humidity|vochtigheid|feuchte",
    "pressure": "pressure|luchtdruk|luftdruck",
}


def columns_of(table: Table, sample: list[list[str]], site: Site, options: ReadOptions) -> list[Column]:
    """Options name a column by its header, with or without its unit, in any letter case."""
    header = table.header
    if too_long := next((text for text in header if len(text) > 200), None):
        raise Invalid.field(f"{too_long[:40]}…", "a column's name can have at most 200 characters")
    columns = [column_for(text.strip(), site) for text in header]
    filters = {place_of(pair.partition(":")[0], header, "where") for pair in options.where}
    columns = [
        Column(each.header, "ignored") if n in filters and each.wanted else each for n, each in enumerate(columns)
    ]
    for pair in options.column:
        theirs, _, ours = pair.rpartition(":")
        place = place_of(theirs, header, "column")
        columns[place] = _renamed(header[place], ours, site)
    columns = with_times(columns, sample, site, options)
    for n, column in enumerate(columns):
        if _holds_units(column, set(sample[n]), is_plain=table.is_file and n not in filters):
            columns[n] = replace(column, role="unit")
    columns = [
        Column(each.header, "ignored") if n in filters and each.role == "value" else each
        for n, each in enumerate(columns)
    ]
    if table.is_file:
        columns = _with_second_guesses(columns, table.notes, site)
    columns = _without_clashes(columns, site, options)
    for name in options.cumulative:
        named = [n for n, column in enumerate(columns) if column.name == name]
        place = named[0] if named else place_of(name, header, "cumulative")
        columns[place] = replace(columns[place], is_total=True)
    if table.notes.lines:
        columns = [_with_notes(each, n, table.notes, site) if each.wanted else each for n, each in enumerate(columns)]
    return _without_water_temperature(columns, table.notes, site) if site.traits.is_pumped else columns


def _unit_for(name: str, site: Site) -> str | None:
    return DAILY_RATE if is_pumping(name) else unit_of(name, site)


def _renamed(header: str, ours: str, site: Site) -> Column:
    """What the option leaves unsaid, the header still says: the unit, and whether it is a depth."""
    name, stated = split_unit(ours)
    to_depth = site.traits.is_pumped and slug(name) == "depth" and "depth" not in site.inputs
    renamed = column_for(site.target if to_depth else ours, site)
    own_unit = split_unit(header)[1]
    if (
        not own_unit
        and (word := unit_within(header))
        and time_power(word, _unit_for(renamed.name, site) or "") is not None
    ):
        own_unit = word
    says_depth = is_depth(own_unit or "") or bool(re.search(r"(?i)depth|\bdtw\b", header))
    overruled = stated == AS_IS or "above" in (stated or "")
    return replace(
        renamed,
        header=header,
        unit=stated or own_unit,
        wanted=renamed.role == "value",
        is_depth=renamed.is_depth or to_depth or (is_head(renamed.name, site) and says_depth and not overruled),
        chosen=True,
    )


def _holds_units(column: Column, cells: set[str], *, is_plain: bool) -> bool:
    """A column named `unit` may as well name machines, which differ from row to row or have numbers."""
    if column.role != "value" or not _UNIT_COLUMN.fullmatch(column.name):
        return False
    words = [cell[:60] for cell in cells if not re.fullmatch(r"[A-JL-VX-Z]|[\d.]+|\d.?", cell)]
    is_one_word = len(cells) == len(words) == 1 and not re.search(r"\d", words[0])
    return column.chosen or any(map(measure_of, words)) or (is_plain and is_one_word)


def owners(columns: list[Column], place: int, named: str | None, alike: int) -> list[int]:
    """The columns of values that a column of units or marks speaks of, when there are `alike` such in all.

    It is the one that its header names; else, if there are several such, the one before it; else any.
    """
    values = [n for n, column in enumerate(columns) if column.role == "value" and n != place]
    if named:
        spellings = {n: (columns[n].name, slug(split_unit(columns[n].header)[0])) for n in values}
        return [n for n in values if named in spellings[n]]
    return [n for n in values if n < place and (columns[n].wanted or n == place - 1)][-1:] if alike > 1 else values


def unit_columns(columns: list[Column], site: Site) -> dict[int, int]:
    """For each column of values whose unit is given row by row, the column that gives it."""
    places = [n for n, column in enumerate(columns) if column.role == "unit"]
    found = {}
    for place in places:
        named = _UNIT_COLUMN.fullmatch(columns[place].name)
        possible = owners(columns, place, named[1] if named else None, len(places))
        possible = [n for n in possible if columns[n].wanted]
        owner = min(possible, key=lambda n: (columns[n].name != site.target, n > place, abs(n - place)), default=None)
        if owner is not None and not columns[owner].unit:
            found[owner] = place
    return found


def _with_second_guesses(columns: list[Column], notes: Notes, site: Site) -> list[Column]:
    """Where no header is plainly the target: the end of a tag, a name before its area, or the start of a legend."""
    taken = {column.name for column in columns if column.wanted}
    if site.target in taken and not any(column.chosen and column.name == site.target for column in columns):
        return columns
    guesses = {}
    for n, column in enumerate(columns):
        if column.role == "value" and not column.wanted:
            name, unit = split_unit(column.header)
            of_tag = column_for(re.split(r"[./\\:]", name)[-1], site)
            described = (name.rpartition("] - ")[0] + "]", re.split(r"[,(\[]", notes.legend(column.header))[0])
            targets = [each for text in described if (each := column_for(text, site)).name == site.target]
            guess = next((each for each in (of_tag, *targets) if each.wanted and each.name not in taken), None)
            if guess:
                downwards = guess.is_depth or (is_head(guess.name, site) and is_depth(unit or ""))
                guesses[n] = replace(guess, header=column.header, unit=guess.unit or unit, is_depth=downwards)
    counts = Counter(guess.name for guess in guesses.values())
    return [guesses[n] if n in guesses and counts[guesses[n].name] == 1 else each for n, each in enumerate(columns)]


def _without_clashes(columns: list[Column], site: Site, options: ReadOptions) -> list[Column]:
    """Of columns that would share a name, a renamed one wins, then one of that very name, then a level over depths."""
    result = list(columns)
    for name, count in Counter(column.name for column in columns if column.role == "value").items():
        if count == 1:
            continue
        clashing = [n for n, column in enumerate(columns) if column.name == name and column.role == "value"]
        exact = [n for n in clashing if slug(split_unit(columns[n].header)[0]) == name]
        levels = [n for n in clashing if not columns[n].is_depth]
        winners = [n for n in clashing if columns[n].chosen] or exact or levels
        if not any(columns[n].wanted for n in clashing):
            winners = winners[:1]
        if len(winners) != 1:
            headers = [columns[n].header for n in clashing]
            listed = " and ".join(map(repr, headers[:3]))
            message = f"the columns {listed} could each be this; choose with column=THEIRS:{name}"
            raise which_column(name, message, headers, options, site)
        for n in set(clashing) - set(winners):
            own = slug(columns[n].header)
            result[n] = Column(columns[n].header, "ignored" if own == name else "value", own)
    return result


def _with_notes(column: Column, place: int, notes: Notes, site: Site) -> Column:
    legend = notes.legend(column.header)
    if not column.chosen and slug(split_unit(column.header)[0]) != column.name:
        _check_meaning(column, legend)
    if trace := re.search(r"(?i)\((-\d+) (?:for|voor|=) (?:<|a trace|trace)", legend):
        column = replace(column, trace=float(trace[1]))
    ours = _unit_for(column.name, site)
    if column.unit or not ours:
        return column
    unit = notes.unit(column.header, place, ours, is_target=column.name == site.target)
    downwards = is_head(column.name, site) and (is_depth(unit or "") or legend.casefold().startswith("depth"))
    return replace(column, unit=unit, is_depth=column.is_depth or downwards)


def _without_water_temperature(columns: list[Column], notes: Notes, site: Site) -> list[Column]:
    """A logger that gives the head hangs in the well, and its temperature says nothing of evaporation or snow."""
    names = {column.name for column in columns}
    is_logger = notes.are_from_a_logger or any("S/N" in column.header for column in columns)
    if not is_logger or site.target not in names or "water_temperature" in names:
        return columns
    return [
        Column(each.header, "value", "water_temperature") if each.name == "temperature" and not each.chosen else each
        for each in columns
    ]


def _check_meaning(column: Column, legend: str) -> None:
    """A short name such as RH or P means different things to different publishers."""
    meant = [name for name, pattern in _MEANINGS.items() if re.search(pattern, legend, re.IGNORECASE)]
    if meant and not column.name.startswith(tuple(meant)):
        cause = f"the lines above describe it as {meant[0]}, but its name usually means {column.name}"
        answers = {f"{column.header}:{name}": name.capitalize() for name in (meant[0], column.name)}
        offered = choices("column", answers | {f"{column.header}:": "Leave it out"})
        message = f"{cause}; settle it with column={column.header}:{meant[0]}"
        raise asking(column.header, message, f"What does {column.header} hold? {cause.capitalize()}.", offered)
