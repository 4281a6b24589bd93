"""From the columns that give a table's times to instants: on which clock, and at which end of the interval."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import Choice, Invalid
from meltemi.reader.faults import Faults
from meltemi.reader.headers import Column, ColumnRole
from meltemi.reader.instants import StampColumn, put_on_clock
from meltemi.reader.long_arrays import Growing, slices
from meltemi.reader.notes import Notes
from meltemi.reader.options import ReadOptions
from meltemi.reader.questions import asking, choices, which_clock, which_length
from meltemi.reader.stamps import LOCAL, UNREADABLE, UTC, Context, Stamps, read_stamps
from meltemi.reader.table import texts_of
from meltemi.reader.zones import Zone, abbreviations_of, offset_of, offset_text, zone_in, zone_named, zone_of_option
from meltemi_models.basics.arrays import Ints, Mask
from meltemi_models.basics.periods import DAY, EARLIEST, HOUR, LATEST, MINUTE, YEAR, Duration, step_of
from meltemi_models.site import Site

PERIOD_LENGTHS = [minutes * MINUTE for minutes in (60, 30, 15, 10, 5)]
# The least and the greatest number of each kind that can stand beside a date.
_COUNTS: dict[ColumnRole, tuple[int, int]] = {"hour": (0, 25), "minute": (0, 59), "period": (1, 300), "day": (1, 366)}


@dataclass(frozen=True)
class ChunkTimes:
    """The times of one chunk, as far as they can be read by themselves."""

    stamps: Stamps
    counts: dict[ColumnRole, Ints]
    unreadable: Mask


class Timeline:
    """The time, or the issue time, of each row. `places` has the column for each role that takes part."""

    def __init__(
        self,
        columns: list[Column],
        places: dict[ColumnRole, int],
        site: Site,
        options: ReadOptions,
        notes: Notes,
        now: int,
    ) -> None:
        self.columns, self.places, self.site, self.options, self.notes = columns, places, site, options, notes
        self.parts = [columns[place] for role, place in places.items() if role != "zone"]
        self.name = (
            next(columns[places[role]].header for role in ("time", "hour", "period", "year") if role in places)
            or "time"
        )
        self.zone = zone_of_option(options.timezone) if options.timezone else Zone(site.clock)
        self.context = Context(self.zone.clock, now, yearly=site.step >= YEAR)
        says_start = options.label == "start" or re.search("(?i)start|begin|from|von", self.name)
        self.at_end = options.label == "end" or (not says_start and notes.mark_ends)
        self.at_end |= any(columns[place].at_end for role, place in places.items() if role in ("time", "hour"))
        self.length = step_of(options.interval) if options.interval else None
        """Of every row, if an option or numbered periods say."""
        self.clock_faults, self.warnings = Faults(), list[str]()
        self._stamps, self._named_zone = StampColumn(), ""
        counted = [role for role in _COUNTS if role in places and (role != "day" or "month" not in places)]
        self._counts = {role: Growing(np.int16) for role in counted}

    def of_issues(self, place: int) -> "Timeline":
        """That of the column of issue times, which are instants and never mark ends."""
        places: dict[ColumnRole, int] = {role: n for role, n in self.places.items() if role == "zone"}
        places["time"] = place
        issues = Timeline(self.columns, places, self.site, self.options, self.notes, self.context.now)
        issues.at_end = False
        return issues

    def read(self, cells: list[pa.Array]) -> ChunkTimes:
        dates = self._dates(cells)
        if "time" in self.places:
            stamps = read_stamps(cells[self.places["time"]], dates, self.context)
        else:
            stamps = read_stamps(dates, None, self.context)
        unreadable = (stamps.day_first == UNREADABLE) & (stamps.month_first == UNREADABLE)
        counts = {role: _whole_numbers(cells[self.places[role]]) for role in self._counts}
        for role, numbers in counts.items():
            unreadable |= (numbers < _COUNTS[role][0]) | (numbers > _COUNTS[role][1])
        if "zone" in self.places:
            stamps = self._with_offsets(stamps, cells[self.places["zone"]], unreadable)
        return ChunkTimes(stamps.without(unreadable) if counts else stamps, counts, unreadable)

    def add(self, times: ChunkTimes) -> None:
        self._stamps.add(times.stamps)
        for role, numbers in times.counts.items():
            self._counts[role].add(np.where(times.unreadable, _COUNTS[role][0] or 1, numbers))

    def clock_choices(self) -> list[Choice]:
        """A logger that ignores summer time is on UTC, or on its zone's standard time."""
        standard = offset_text(min(abbreviations_of(self.zone.clock).values()))
        return choices("timezone", {standard: f"Standard time all year, {standard}", "UTC": "UTC"})

    def shown(self, cells: list[pa.Array]) -> pa.Array:
        """The cells of each row's time, side by side."""
        places = sorted(place for role, place in self.places.items() if role != "zone")
        return pc.binary_join_element_wise(*(texts_of(cells[place]) for place in places), " ")

    def _dates(self, cells: list[pa.Array]) -> pa.Array | None:
        if "year" not in self.places:
            return cells[self.places["date"]] if "date" in self.places else None
        roles: list[ColumnRole] = ["year", "month", "day"] if "month" in self.places else ["year"]
        parts = [texts_of(cells[self.places[role]]) for role in roles if role in self.places]
        whole = [pc.replace_substring_regex(part, r"\.0$", "") for part in parts]
        return pc.binary_join_element_wise(*whole, *["1"] * (3 - len(whole)), "-")

    def _with_offsets(self, stamps: Stamps, cells: pa.Array, unreadable: Mask) -> Stamps:
        """A column may give each row's offset, or name one zone for all."""
        encoded = texts_of(cells).dictionary_encode()
        texts, codes = encoded.dictionary.to_pylist(), np.asarray(encoded.indices)
        offsets = [offset_of(text[:60], self.context.local) for text in texts]
        for code in np.unique(codes[(stamps.kinds != UTC) & ~unreadable]) if not self.options.timezone else ():
            if texts[code] and offsets[code] is None and texts[code] != self._named_zone:
                if self._named_zone or not zone_named(texts[code][:60]):
                    raise which_clock(self.columns[self.places["zone"]].header, texts[code], self.site)
                self._named_zone = texts[code]
        known = np.array([offset is not None for offset in offsets], bool)[codes] & (stamps.kinds != UTC) & ~unreadable
        return stamps.at_offsets(np.array([offset or 0 for offset in offsets], np.int64)[codes], known)

    def settle(self, rows: Ints, runs: Ints | None, has_values: Callable[[Ints], Mask], faults: Faults) -> Ints:
        """The instants. A row whose time is faulty gets UNREADABLE, or else an entry in `clock_faults`."""
        seconds, kinds, contrary = self._stamps.settle(self.options.dayfirst, rows, self.name)
        faults.add(rows, contrary, self.name, "has day and month the other way round")
        for part in slices(len(rows)):
            absurd = (seconds[part] != UNREADABLE) & ((seconds[part] < EARLIEST) | (seconds[part] >= LATEST))
            faults.add(rows[part], absurd, self.name, "is outside the years 1850 to 2099")
            seconds[part][absurd] = UNREADABLE
        if kinds.max(initial=UTC) != UTC or self._counts:
            self.zone = self._stated_zone()
        if self._counts:
            self._add_counts(seconds, kinds, rows)
        if kinds.max(initial=UTC) == UTC:
            return seconds
        local = self.zone.clock
        if self.zone.behind:
            seconds[(kinds != UTC) & (seconds != UNREADABLE)] += self.zone.behind
        skipped, ambiguous = put_on_clock(seconds, kinds, local, runs, at_end=self.at_end)
        # Some publishers list the skipped hour, with no values.
        empty = ~has_values(skipped)
        seconds[skipped[empty]] = UNREADABLE
        self._on_wrong_clock(rows[skipped[~empty]], f"does not exist in {local.name}, where the clocks went forward")
        self._on_wrong_clock(rows[ambiguous], f"occurs twice in {local.name}, and the rows do not show which is meant")
        return seconds

    def _on_wrong_clock(self, rows: Ints, cause: str) -> None:
        advice = "add UTC offsets, or name the clock that was used with the option timezone"
        self.clock_faults.add(rows, np.ones(len(rows), bool), self.name, f"{cause}; {advice}")

    def _stated_zone(self) -> Zone:
        """That of the option, else of a column, else of a header, else of the lines above, else the asset's."""
        if self.options.timezone:
            return self.zone
        headers = [column.header for column in self.parts[::-1]]
        in_header = next(filter(None, map(zone_in, headers)), None)
        stated = self._named_zone or in_header or self.notes.zone(headers)
        if not stated or re.fullmatch(r"(?i)local( time)?", stated):
            return Zone(self.site.market.clock if "period" in self.places else self.site.clock)
        own = abbreviations_of(self.site.clock)
        if own.keys() == set(stated.upper().replace(" ", "").split("/")) and offset_of(stated) is None:
            return Zone(self.site.clock)
        if zone := zone_named(stated):
            return zone
        if in_header and stated.upper() in own:
            return Zone(self.site.clock)
        raise which_clock(self.name if in_header else "timezone", stated, self.site)

    def _add_counts(self, seconds: Ints, kinds: Ints, rows: Ints) -> None:
        """In place. `seconds` holds the start of each row's date."""
        readable = np.flatnonzero(seconds != UNREADABLE)
        counts = {role: numbers.take()[readable].astype(np.int64) for role, numbers in self._counts.items()}
        dates = seconds[readable] + (counts.pop("day", 1) - 1) * DAY
        seconds[readable] = dates
        if not counts or not len(readable):
            return
        placed, local = kinds[readable] == UTC, self.zone.clock
        if "hour" not in counts and "zone" not in self.places:
            placed &= dates % DAY != 0  # a settlement day that is written as midnight in UTC is still the market's
        starts, ends = (
            np.where(placed, each, local.first_instant(each + self.zone.behind)) for each in (dates, dates + DAY)
        )
        if "hour" not in counts:
            self._add_periods(seconds, readable, counts["period"], starts, ends, rows)
            kinds[readable] = UTC
            return
        hours, within = counts["hour"], counts.get("minute", 0) * MINUTE
        if "period" in counts:
            # Quarters of an hour that is numbered by its end.
            if (parts := int(counts["period"].max())) not in (1, 2, 4, 6, 12):
                raise Invalid.field(
                    self.name, "an hour and a period both give the time; leave one out with column=THEIRS:"
                )
            self.at_end |= bool(hours.min() > 0)
            within = (counts["period"] - 1) * (HOUR // parts) + self.at_end * (HOUR // parts - HOUR)
        if not self.at_end and (last := hours >= 24).any():
            message = "hours that run from 1 to 24 mark the ends of intervals; give the option label=end"
            offered = choices("label", {"end": "Yes, hour 1 runs from 00:00 to 01:00"})
            raise asking(self.name, message, "Do the hours mark ends?", offered, int(rows[readable[last.argmax()]]))
        short_day = set(hours[ends - starts < DAY].tolist())
        counted = self.at_end and (hours.max() == 25 or (max(short_day, default=0) == len(short_day) == 23))
        seconds[readable] = (starts if counted else dates) + hours * HOUR + within
        kinds[readable] = UTC if counted else np.where(placed, UTC, LOCAL)
        if counted:
            self._on_wrong_clock(
                rows[readable[seconds[readable] > ends]], f"is past the end of that day in {local.name}"
            )

    def _add_periods(self, seconds: Ints, readable: Ints, periods: Ints, starts: Ints, ends: Ints, rows: Ints) -> None:
        """Periods count from the start of the day, so a day of 25 hours has 50 half-hours."""
        self.length = self.length or Duration(seconds=self._period_length(periods, starts))
        self.at_end = False
        seconds[readable] = starts + (periods - 1) * self.length.length
        cause = f"is past the last period of that day in {self.zone.clock.name}"
        self._on_wrong_clock(rows[readable[seconds[readable] >= ends]], cause)

    def _period_length(self, periods: Ints, days: Ints) -> int:
        """A whole day shows it. Part of one day may look like a whole day of longer periods."""
        highest, step = int(periods.max()), self.site.step
        whole = [each for each in PERIOD_LENGTHS if highest * each in (DAY - HOUR, DAY, DAY + HOUR)]
        fits_asset = step < HOUR and highest * step <= DAY + HOUR
        if whole and (whole[0] == step or not fits_asset or days.min() < days.max()):
            return whole[0]
        if fits_asset and not whole:
            self.warnings.append(f"No day is whole, so each period is taken to last {self.site.resolution}.")
            return step
        raise which_length(self.name, "the rows do not show how long a period is")


def _whole_numbers(cells: pa.Array) -> Ints:
    """-1 for a cell that holds none. One may have letters before it, as in HE01, or a star for the repeated hour."""
    found = pc.extract_regex(texts_of(cells), r"^[A-Za-z _]{0,8}(?P<number>\d{1,3})(?:\.0|\*|:00)?$")
    return np.asarray(pc.struct_field(found, [0]).cast(pa.int64()).fill_null(-1))
