"""A table read for one asset: instants, and a column of numbers for each variable."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import MAX_ERRORS, Fault, Invalid, TooLarge
from meltemi.reader.headers import Column, columns_of, place_of, zone_in
from meltemi.reader.instants import StampColumn, put_on_clock
from meltemi.reader.intervals import move_to_starts, one_spacing
from meltemi.reader.long_arrays import Growing, compacted, slices
from meltemi.reader.numbers import Numbers, matches
from meltemi.reader.options import MAX_VALUES, ReadOptions
from meltemi.reader.repeats import without_repeats
from meltemi.reader.stamps import UNREADABLE, UTC, read_stamps
from meltemi.reader.table import Chunk, Table
from meltemi.reader.units import converted, unit_of
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY, EARLIEST, LATEST, MINUTE, YEAR, Clock, Duration, clock
from meltemi_models.data.cleaning import no_data
from meltemi_models.site import Site

# A reading further ahead than this is a wrong date, not a wrong time zone.
READINGS_AHEAD = 7 * DAY


@dataclass(frozen=True)
class Batch:
    """Sorted by issue and time, each pair once. `issued` is None unless the rows are forecasts. A gap is NaN."""

    times: Ints
    issued: Ints | None
    values: dict[str, Floats]
    skipped: int = 0
    warnings: list[str] = field(default_factory=list)
    columns: list[Document] = field(default_factory=list)


@dataclass(frozen=True)
class Window:
    """The times that a row may have. A forecast row without `issued_at` was issued `now`, and must not be old."""

    now: int
    latest: int
    oldest_undated: int | None = None

    @staticmethod
    def of(site: Site, now: int, *, forecasts: bool) -> "Window":
        return (
            Window(now, LATEST, now - max(DAY, site.step))
            if forecasts
            else Window(now, now + max(READINGS_AHEAD, site.step))
        )


class _Faults:
    def __init__(self) -> None:
        self.listed: list[Fault] = []
        self.rows: list[Ints] = []

    def add(self, rows: Ints, bad: Mask, field: str, message: str, cells: pa.Array | None = None) -> None:
        if bad.any():
            self.rows.append(rows[bad])
            for place in np.flatnonzero(bad)[: MAX_ERRORS if len(self.listed) < 50 * MAX_ERRORS else 0]:
                cell = "" if cells is None else f"{str(cells[place].as_py() or '')[:40]!r} "
                self.listed.append(Fault(row=int(rows[place]), field=field, message=cell + message))

    def absorb(self, other: "_Faults") -> None:
        self.listed += other.listed
        self.rows += other.rows


def read_batch(
    table: Table, site: Site, options: ReadOptions, window: Window, *, max_values: float = MAX_VALUES
) -> Batch:
    """Refuses the whole table if a row cannot be read, unless the options say to skip such rows."""
    if not table.header:
        return Batch(np.empty(0, np.int64), None, {})
    reading = _Reading(table, site, options, window)
    cells = 0
    for chunk in table.chunks:
        cells += len(chunk.rows) * max(len(reading.numbers), 1)
        if cells > max_values:
            raise TooLarge(f"a request can hold {max_values:,} values: send them in parts, or use `meltemi import`")
        reading.take_in(chunk)
    return reading.finish()


class _Reading:
    """Each chunk is parsed as it comes. What only the whole file can settle is settled at the end."""

    def __init__(self, table: Table, site: Site, options: ReadOptions, window: Window) -> None:
        self.table, self.site, self.options, self.window = table, site, options, window
        self.columns = columns_of(table.header, site, options.column, options.where)
        self.places = {column.role: n for n, column in enumerate(self.columns)}
        self.time = self.places.get("time", self.places.get("end", 0))
        self.issued = self.places.get("issued_at")
        self.filters = [
            (place_of(name, table.header, "where"), value)
            for name, _, value in (p.partition(":") for p in options.where)
        ]
        self.numbers = {n: Numbers() for n, column in enumerate(self.columns) if column.role == "value"}
        self.dates = self.places.get("date")
        self.at_end = options.label == "end" or self.columns[self.time].role == "end"
        self.local = clock(options.timezone or site.timezone)
        self.stamps = {n: StampColumn() for n in (self.time, self.issued) if n is not None}
        self.texts: dict[int, set[str]] = defaultdict(set)
        self.rows = Growing(np.int32)
        self.faults, self.cell_faults = _Faults(), {n: _Faults() for n in self.numbers}
        self.undated: list[Mask] = []
        self.warnings: list[str] = []
        if self.issued is not None and window.oldest_undated is None:
            raise Invalid.field("issued_at", "rows with an issue time are forecasts: send them as weather forecasts")

    def take_in(self, chunk: Chunk) -> None:
        chunk = self._wanted_rows(chunk)
        rows, cells = chunk.rows, chunk.columns
        self.rows.add(rows)
        if self.dates is not None and not self.at_end:
            name = self.columns[self.time].header
            if (last := matches(cells[self.time].cast(pa.string()), r"^\s*24(\.0)?\s*$")).any():
                message = "hours that run from 1 to 24 mark the ends of intervals; give the option label=end"
                raise Invalid.listing([Fault(row=int(rows[last.argmax()]), field=name, message=message)])
        for n, stamps in self.stamps.items():
            dates = cells[self.dates] if n == self.time and self.dates is not None else None
            bad = stamps.add(read_stamps(cells[n], dates, yearly=self.site.step >= YEAR))
            if n == self.issued:
                self.undated.append(_blank(cells[n]))
                bad &= ~self.undated[-1]
            message = "is not a time, such as 2026-07-15T10:00:00+03:00"
            shown = cells[n] if dates is None or not bad.any() else _side_by_side(dates, cells[n])
            self.faults.add(rows, bad, self.columns[n].header or "time", message, shown)
        for n, numbers in self.numbers.items():
            bad = numbers.read(cells[n], rows)
            self.cell_faults[n].add(rows, bad, self.columns[n].header, "is not a finite number", cells[n])
            if bad.any() and len(self.texts[n]) < 1000:
                self.texts[n].update(cells[n].filter(bad).unique()[:1000].to_pylist())
        if self.table.is_file and not self.table.header[-1] and cells[-1].null_count < len(rows):
            message = "lies beyond the last column. Is the separator also used as a decimal mark, without quotes?"
            self.faults.add(rows, ~_blank(cells[-1]), "", message, cells[-1])

    def _wanted_rows(self, chunk: Chunk) -> Chunk:
        """Without rows that a filter excludes, empty rows, and the header again where files were joined."""
        keep = np.ones(len(chunk.rows), bool)
        for place, value in self.filters:
            texts = pc.utf8_lower(pc.utf8_trim_whitespace(chunk.columns[place].cast(pa.string()).fill_null("")))
            keep &= np.asarray(pc.equal(texts, value.strip().lower()))
        times = chunk.columns[self.time]
        if self.table.is_file and (timeless := _blank(times)).any():
            keep &= ~(timeless & np.all([_blank(column) for column in chunk.columns], axis=0))
        if self.table.is_file and pa.types.is_string(times.type) and (name := self.table.header[self.time]):
            for place in np.flatnonzero(pc.equal(pc.utf8_trim(times, " \ufeff"), name).fill_null(False)).tolist():
                again = [str(column[place].as_py() or "").strip(" \ufeff") for column in chunk.columns]
                if not all(map(str.startswith, self.table.header, again)):
                    message = "starts a table with other columns; send it as a file of its own"
                    raise Invalid.listing([Fault(row=int(chunk.rows[place]), field=None, message=message)])
                keep[place] = False
        return chunk if keep.all() else chunk.take(np.flatnonzero(keep))

    def finish(self) -> Batch:
        rows = self.rows.take()
        if self.filters and not len(rows):
            raise Invalid.field("where", f"no row matches {' and '.join(self.options.where)}")
        values = self._values()
        times, issued = self._times(rows)
        bad = np.zeros(len(rows), bool)
        for faulty in self.faults.rows:
            bad[rows.searchsorted(faulty.astype(rows.dtype))] = True
        del rows
        if bad.any():
            listed = sorted(self.faults.listed, key=lambda fault: fault["row"] or 0)
            if self.options.on_error == "refuse" or (bad.all() and self.table.is_file):
                advice = f"{bad.sum():,} of {len(bad):,} rows cannot be read, so none was stored"
                advice += "" if bad.all() else "; on_error=skip stores the others"
                raise Invalid.listing(listed, advice)
            self.warnings += [f"Skipped {Invalid.listing([fault]).detail}" for fault in listed[:MAX_ERRORS]]
            times, issued = compacted(times, ~bad), None if issued is None else compacted(issued, ~bad)
            values = {n: compacted(column, ~bad) for n, column in values.items()}
        spacing = cache(partial(one_spacing, times, self.local))
        if self.at_end and len(times):
            move_to_starts(times, self._length(times, spacing()), self.local)

        def lengths() -> Ints | None:
            return self.local.add(times, step) - times if (step := spacing()) else None

        named = {self.columns[n].name: self._in_our_unit(self.columns[n], values[n], lengths) for n in values}
        described = [self._describe(n, n in values) for n, column in enumerate(self.columns) if column.header]
        labels = {self.columns[n].header: texts for n, texts in self.texts.items() if n not in values}
        del values
        times, issued, named, warnings = without_repeats(times, issued, named, labels)
        return Batch(times, issued, named, int(bad.sum()), self.warnings + warnings, described)

    def _values(self) -> dict[int, Floats]:
        """A column that the asset does not use refuses no file. It is left out if it holds more text than numbers."""
        for n in [n for n in self.numbers if self.texts[n] and not self.columns[n].wanted]:
            header, texts = self.columns[n].header, sum(map(len, self.cell_faults[n].rows))
            if not self.numbers[n].count or (self.table.is_file and self.numbers[n].count <= texts):
                self.warnings.append(f"The column {header!r} holds text, and was left out.")
                del self.numbers[n]
            elif self.table.is_file:
                first = Invalid.listing(self.cell_faults[n].listed).detail
                self.warnings.append(f"Cells of {header!r} were left empty ({texts:,} in all), first at {first}.")
                self.cell_faults[n] = _Faults()
        if not any(self.columns[n].wanted for n in self.numbers):
            found = ", ".join(repr(column.header) for column in self.columns[:30] if column.role == "value") or "none"
            target = self.site.target or "temperature"
            message = f"no column is one that this asset uses (it has {found}). Name one with column=THEIRS:{target}"
            if self.table.is_file or not self.numbers:
                headers = [column.header for n, column in enumerate(self.columns[:30]) if n in self.numbers]
                answers = {f"{header}:{target}": header for header in headers}
                raise Invalid.doubt(
                    Fault(row=None, field=target, message=message), f"Which column is the {target}?", "column", answers
                )
            self.warnings.append(f"Stored, but {message}.")
        in_file = set().union(*(numbers.marks_seen for numbers in self.numbers.values()))
        for n in self.numbers:
            self.faults.absorb(self.cell_faults[n])
        return {n: numbers.settle(self._decimal(n, in_file)) for n, numbers in self.numbers.items()}

    def _decimal(self, n: int, in_file: set[str]) -> str | None:
        numbers = self.numbers[n]
        seen = numbers.marks_seen or in_file
        if self.options.decimal or len(seen) == 1:
            return self.options.decimal or next(iter(seen))
        for mark, (row, text) in numbers.first_doubt.items():
            if mark != self.table.decimal:
                message = f"{text!r} could be thousands or a decimal; give the option decimal=point or decimal=comma"
                fault, marks = Fault(row=row, field=self.columns[n].header, message=message), ("point", "comma")
                raise Invalid.doubt(
                    fault, f"Which is the decimal mark in {text}?", "decimal", {m: f"The {m}" for m in marks}
                )
        return self.table.decimal

    def _times(self, rows: Ints) -> tuple[Ints, Ints | None]:
        window, name = self.window, self.columns[self.time].header or "time"
        issued = None if window.oldest_undated is None else np.full(len(rows), window.now)
        undated: Mask | bool = True
        if self.issued is not None:
            undated = np.concatenate([np.empty(0, bool), *self.undated])
            issued = self._instants(self.issued, rows, None)
            issued[undated] = window.now
            self.faults.add(rows, issued > window.now + YEAR, "issued_at", "is over a year in the future")
        times = self._instants(self.time, rows, issued)
        message = f"is too far in the future: the limit is {self.site.clock.text(window.latest)}"
        self.faults.add(rows, (times > window.latest) & (times < LATEST), name, message)
        if window.oldest_undated is not None:
            old = undated & (times < window.oldest_undated) & (times >= EARLIEST)
            self.faults.add(rows, old, "issued_at", "is needed for a row over a day old: say when that run reached you")
        return times, issued

    def _instants(self, n: int, rows: Ints, runs: Ints | None) -> Ints:
        name = self.columns[n].header or "time"
        seconds, kinds, contrary = self.stamps[n].settle(self.options.dayfirst, rows, name)
        self.faults.add(rows, contrary, name, "has day and month the other way round")
        for part in slices(len(rows)):
            absurd = (seconds[part] != UNREADABLE) & ((seconds[part] < EARLIEST) | (seconds[part] >= LATEST))
            self.faults.add(rows[part], absurd, name, "is outside the years 1850 to 2099")
            seconds[part][absurd] = UNREADABLE
        if kinds.max(initial=UTC) == UTC:
            return seconds
        local = self._clock(n)
        if n == self.time:
            self.local = local
        doubtful = put_on_clock(seconds, kinds, local, runs, at_end=self.at_end and n == self.time)
        advice = "add UTC offsets, or name the clock that was used with the option timezone"
        causes = (
            f"does not exist in {local.name}, where the clocks went forward",
            f"occurs twice in {local.name}, and the rows do not show which is meant",
        )
        for places, cause in zip(doubtful, causes, strict=True):
            self.faults.add(rows[places], np.ones(len(places), bool), name, f"{cause}; {advice}")
        return seconds

    def _clock(self, n: int) -> Clock:
        """The one that the option names, else the one in the header of the column or of its dates, else the asset's."""
        name = self.columns[n].header
        zone = zone_in(name) or (zone_in(self.columns[self.dates].header) if self.dates is not None else None)
        if self.options.timezone or not zone:
            return clock(self.options.timezone or self.site.timezone)
        if zone in (datetime(2020, month, 1, tzinfo=self.site.clock.zone).tzname() for month in (1, 7)):
            return self.site.clock if zone != "UTC" else clock(zone)
        # An abbreviation such as EST is used both with summer time and without.
        with suppress(ValueError):
            if zone == "UTC" or "/" in zone:
                return clock(zone)
        raise Invalid.field(name, f"{zone} may not be the asset's clock; name its zone with the option timezone")

    def _length(self, ends: Ints, spacing: Duration | None) -> Duration:
        """Of the intervals that these times end. One time alone can only be taken to end a step of the asset."""
        grid = self.site.grid
        if spacing is None and grid.step.seconds and grid.start(grid.number(int(ends[0]) + MINUTE)) < ends[0]:
            raise Invalid.field("label", "one row does not show how long its interval is; send its start instead")
        if spacing != grid.step:
            source = "the spacing of the rows" if spacing else "the asset's resolution"
            self.warnings.append(f"Times mark ends, and were moved back by {spacing or grid.step}, {source}.")
        return spacing or grid.step

    def _in_our_unit(self, column: Column, values: Floats, lengths: Callable[[], Ints | None]) -> Floats:
        with np.errstate(over="ignore"):
            result = converted(values, column, self.site, lengths)
        if result is None:
            ours = unit_of(column.name, self.site)
            self.warnings.append(
                f"{column.unit!r} in {column.header!r} is not a known unit, so the values are taken as {ours}."
            )
        elif result is not values:
            # A logger's code for no data must still look like one afterwards, even if it is the largest float.
            for part in slices(len(values)):
                known = part.start + np.flatnonzero(np.isfinite(values[part]))
                coded = known[np.isinf(result[known]) | no_data(values[known])]
                result[coded] = values[coded]
        return values if result is None else result

    def _describe(self, n: int, kept: bool) -> Document:
        column = self.columns[n]
        name = (
            column.name
            if kept
            else {"end": "time", "date": "time", "value": None, "ignored": None}.get(column.role, column.role)
        )
        return {"column": column.header, "as": name, "used": column.wanted and kept} | (
            {"from_unit": column.unit, "unit": unit_of(column.name, self.site)} if kept and column.unit else {}
        )


def _side_by_side(*columns: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*(column.cast(pa.string()).fill_null("") for column in columns), " ")


def _blank(cells: pa.Array) -> Mask:
    if pa.types.is_floating(cells.type):
        return np.asarray(np.isnan(np.asarray(cells, dtype=float)))
    return ~matches(cells, "[^\\s\xa0]")
