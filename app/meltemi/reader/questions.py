"""Refusals that an option would settle. Each carries choices, so that a page can ask in place of the message."""

import re
from collections.abc import Collection, Mapping, Sequence

from meltemi.problems import Choice, Fault, Invalid
from meltemi.reader.headers import Column, slug
from meltemi.reader.options import SCRIPTS, ReadOptions
from meltemi.reader.units import AS_IS, OF_CAPACITY, is_head, measure_of
from meltemi.reader.zones import offset_of, offset_text
from meltemi_models.site import Site

MAX_CHOICES = 100
_IDENTITY = re.compile(
    r"(?!.*(status|state|mode|type|quality))"
    r"(.*(tag|meter|turbine|wtg|station|site|sensor|device|well|feeder|variable|channel|signal|entity|nmi).*|name|id|unit|stn)"
)


def choices(option: str, answers: Mapping[str, str]) -> list[Choice]:
    return [Choice(option=option, value=value, label=label) for value, label in answers.items()]


def asking(field: str, message: str, question: str, offered: list[Choice], row: int | None = None) -> Invalid:
    fault = Fault(row=row, field=field, message=message)
    return Invalid.listing([fault | {"question": question, "choices": offered[:MAX_CHOICES]} if offered else fault])


def names_a_source(header: str) -> bool:
    """Whether a column of this name says which meter, turbine or tag a row is from."""
    return bool(_IDENTITY.fullmatch(slug(header)))


def which_column(ours: str, message: str, headers: Sequence[str], options: ReadOptions, site: Site) -> Invalid:
    """Names in another alphabet cannot be chosen from until the encoding is known."""
    garbled = next((each for each in headers if re.search("[\xbf-\xff]{3}", each)), None)
    if garbled and not options.encoding:
        written = garbled.encode("cp1252", "replace")
        answers = {name: f"{script}: {written.decode(name, 'replace')}" for name, script in SCRIPTS.items()}
        advice = "If the names look garbled, give the option encoding, such as cp1253"
        return asking(ours, f"{message}. {advice}", "Which of these reads right?", choices("encoding", answers))
    answers = {f"{header}:{ours}": header for header in headers}
    if is_head(ours, site):
        answers |= {f"{header}:depth": f"{header}, as a depth below the reference level" for header in headers[:10]}
    return asking(ours, message, f"Which column is the {ours.replace('_', ' ')}?", choices("column", answers))


def which_unit(column: Column, theirs: str, ours: str | None, site: Site) -> Invalid:
    """`ours` is None for pumping, which may be any volume or rate."""
    wanted = ours or "a volume or a rate"
    cause = f"{theirs} cannot be converted to {wanted}" if measure_of(theirs) else f"{theirs!r} is not a known unit"
    rename = f"{column.header}:{column.name}"
    answers = {f"{rename} ({AS_IS})": f"They are in {ours}" if ours else "Store them as they are"}
    if site.capacity and ours == site.unit:
        answers = {f"{rename} ({OF_CAPACITY})": "Percent of the capacity"} | answers
    answers[f"{column.header}:"] = "Leave the column out"
    advice = f"state the right unit with column={rename} (UNIT), or leave it out with column={column.header}:"
    question = f"In {column.header}, {cause}. What are its values?"
    return asking(column.header, f"{cause}; {advice}", question, choices("column", answers))


def which_clock(field: str, stated: str, site: Site) -> Invalid:
    answers = {site.timezone: f"{site.timezone}, with its summer time if it has any"}
    if (offset := offset_of(stated, site.clock)) is not None:
        answers[offset_text(offset)] = f"{offset_text(offset)}, all year"
    message = f"{stated[:60]} may not be the asset's clock; name its zone or its offset with the option timezone"
    question = f"The file gives its clock as {stated[:60]}. Which is that?"
    return asking(field, message, question, choices("timezone", answers))


def which_length(field: str, cause: str) -> Invalid:
    answers = {"PT5M": "5 minutes", "PT10M": "10 minutes", "PT15M": "15 minutes", "PT30M": "30 minutes"}
    answers |= {"PT1H": "An hour", "P1D": "A day", "P1M": "A month"}
    message = f"{cause}; give it with the option interval, such as interval=PT30M"
    return asking(field, message, "How long does each row last?", choices("interval", answers))


def whether_total(header: str) -> Invalid:
    message = f"its name and values are those of a running total; say so with cumulative={header}"
    offered = choices("cumulative", {header: "Yes, store what passed between its readings"})
    return asking(header, message, f"Is {header} a meter's running total?", offered)


def which_rows(header: str, held: Collection[str], values: str | None, cause: str) -> Invalid:
    """For a column that tells apart rows of one time. `values` is the column of numbers, if there is just one."""
    numbers = sorted(int(match[1]) for text in held if (match := re.fullmatch(r"\D{0,8}(\d{1,3})", text)))
    counts_a_day = len(held) >= 23 and numbers == list(range(1, len(held) + 1))
    if counts_a_day and not names_a_source(header):
        message = f"{cause}. If it numbers the periods of each day, say so with column={header}:period"
        offered = choices("column", {f"{header}:period": "It numbers the periods of each day"})
        return asking(header, message, f"What does {header} stand for?", offered)
    listed = [text[:80] for text in sorted(held)]
    message = f"{cause}; choose with where={header}:VALUE, such as {header}:{listed[0][:40]}"
    offered = choices("where", {f"{header}:{text}": text for text in listed})
    if values:
        message += f". If it names variables, read them all with long={header}:{values}"
        offered[:0] = choices("long", {f"{header}:{values}": "All of them: each is a variable"})
    question = f"The file holds several meters, turbines or tags, told apart by {header}. Which one is this asset?"
    return asking(header, message, question, offered)
