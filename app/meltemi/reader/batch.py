"""A table read for one asset: instants, and a column of numbers for each variable."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import MAX_ERRORS, Fault, Invalid
from meltemi.reader.columns import columns_of
from meltemi.reader.conversion import Conversion, Lengths
from meltemi.reader.faults import Faults
from meltemi.reader.headers import Column, Role, column_for, place_of
from meltemi.reader.intervals import look_like_ends, move_to_starts, one_spacing
from meltemi.reader.layouts import filtered, split_by, unfolded
from meltemi.reader.long_arrays import Growing, compacted
from meltemi.reader.numbers import matches
from meltemi.reader.options import MAX_VALUES, ReadOptions
from meltemi.reader.questions import asking, choices, which_length
from meltemi.reader.repeats import Others, refuse_interleaved, without_repeats
from meltemi.reader.stamps import UNREADABLE
from meltemi.reader.table import Chunk, Table, check_cells, check_values, sampled, texts_of
from meltemi.reader.targets import check_target
from meltemi.reader.timing import Timeline
from meltemi.reader.totals import looks_cumulative
from meltemi.reader.units import is_pumping
from meltemi.reader.values import ValueColumns
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY, EARLIEST, LATEST, MINUTE, YEAR, Duration
from meltemi_models.site import Site

# A reading further ahead than this is a wrong date, not a wrong time zone.
READINGS_AHEAD = 7 * DAY
NO_TIME = "is not a time, such as 2026-07-15T10:00:00+03:00"


@dataclass(frozen=True)
class Batch:
    """Sorted by issue and time, each pair once. `issued` is None unless the rows are forecasts. A gap is NaN."""

    times: Ints
    issued: Ints | None
    values: dict[str, Floats]
    skipped: int = 0
    warnings: list[str] = field(default_factory=list)
    columns: list[Document] = field(default_factory=list)
    rates: dict[str, str] = field(default_factory=dict)
    """The unit of each variable of pumping, where the table stated one."""


NO_ROWS = Batch(np.empty(0, np.int64), None, {})


@dataclass(frozen=True)
class Window:
    """The times that a row may have. A forecast row without `issued_at` was issued `now`, and must not be old."""

    now: int
    latest: int
    oldest_undated: int | None = None

    @property
    def is_of_forecasts(self) -> bool:
        return self.oldest_undated is not None

    @staticmethod
    def of(site: Site, now: int, *, forecasts: bool) -> "Window":
        return (
            Window(now, LATEST, now - max(DAY, site.step))
            if forecasts
            else Window(now, now + max(READINGS_AHEAD, site.step))
        )


def read_batch(
    table: Table, site: Site, options: ReadOptions, window: Window, *, max_values: float = MAX_VALUES
) -> Batch:
    """Refuses the whole table if a row cannot be read, unless the options say to skip such rows."""
    if not table.header:
        return NO_ROWS
    table, sample = sampled(filtered(unfolded(table, site, options), options.where))
    if options.long:
        return _read_long(table, sample, site, options, window, max_values)
    columns = columns_of(table, sample, site, options)
    warnings = check_target(columns, sample, site, options, is_file=table.is_file, forecasts=window.is_of_forecasts)
    batch = _Reading(table, columns, sample, site, options, window).read(max_values)
    return replace(batch, warnings=warnings + batch.warnings)


def _read_long(
    table: Table, sample: list[list[str]], site: Site, options: ReadOptions, window: Window, max_values: float
) -> Batch:
    """Each name is a column's header. Its rows are read by themselves, since it may have times of its own."""
    names, values = (place_of(name, table.header, "long") for name in (options.long or "").split(":", 1))
    if names == values:
        raise Invalid.field("long", "needs two columns: that of the names, and that of the values")
    parts, width = split_by(table, names, "variable"), len(table.header)
    # Made into a wide table, the two columns would be gone.
    own = [f"{table.header[n]}:" for n in (names, values)]
    sample = sample + [sampled(part)[1][values - (values > names)] for part in parts.values()]
    wide = replace(table, header=[*table.header, *parts])
    columns = columns_of(wide, sample, site, options.model_copy(update={"column": options.column + own}))
    for clash in (each for each in columns[width:] if each.role not in ("value", "ignored")):
        raise Invalid.field(
            "long", f"{clash.header!r} is no name for a variable; leave it out with column={clash.header}:"
        )
    warnings = check_target(columns, sample, site, options, is_file=table.is_file, forecasts=window.is_of_forecasts)
    batches = []
    for part, column in zip(parts.values(), columns[width:], strict=True):
        if column.role == "value":
            of_part = [column if n == values else each for n, each in enumerate(columns[:width]) if n != names]
            batches.append(_Reading(part, of_part, sampled(part)[1], site, options, window).read(max_values))
            check_values(sum(len(each.times) * len(each.values) for each in batches), max_values)
    batch = _joined(batches) if batches else NO_ROWS
    return replace(batch, warnings=warnings + batch.warnings)


def _joined(batches: list[Batch]) -> Batch:
    times = np.concatenate([each.times for each in batches])
    issued = np.concatenate([np.zeros_like(each.times) if each.issued is None else each.issued for each in batches])
    issues, distinct = np.unique(issued), np.unique(times)
    keys, places = np.unique(
        issues.searchsorted(issued) * len(distinct) + distinct.searchsorted(times), return_inverse=True
    )
    names = dict.fromkeys(name for each in batches for name in each.values)
    check_cells(len(keys) * len(names))
    values = {name: np.full(len(keys), np.nan) for name in names}
    for each, rows in zip(batches, np.split(places, np.cumsum([len(each.times) for each in batches])), strict=False):
        for name, column in each.values.items():
            values[name][rows[np.isfinite(column)]] = column[np.isfinite(column)]
    of_issue, of_time = np.divmod(keys, max(len(distinct), 1))
    return Batch(
        distinct[of_time],
        None if batches[0].issued is None else issues[of_issue],
        values,
        sum(each.skipped for each in batches),
        list(dict.fromkeys(warning for each in batches for warning in each.warnings)),
        list({column["column"]: column for each in batches for column in each.columns}.values()),
        {name: unit for each in batches for name, unit in each.rates.items()},
    )


class _Reading:
    """Each chunk is parsed as it comes. What only the whole file can settle is settled at the end."""

    def __init__(
        self,
        table: Table,
        columns: list[Column],
        sample: list[list[str]],
        site: Site,
        options: ReadOptions,
        window: Window,
    ) -> None:
        self.table, self.columns, self.site, self.options, self.window = table, columns, site, options, window
        places: dict[Role, int] = {
            each.role: n for n, each in enumerate(columns) if each.role not in ("value", "unit", "ignored")
        }
        self.issued = places.pop("issued_at", None)
        if self.issued is not None and not window.is_of_forecasts:
            raise Invalid.field("issued_at", "rows with an issue time are forecasts: send them as weather forecasts")
        self.timeline = Timeline(columns, places, site, options, table.notes, window.now)
        self.issues = None if self.issued is None else self.timeline.of_issues(self.issued)
        self.time = min(place for role, place in places.items() if role != "zone")
        self.values = ValueColumns(table, columns, sample, site)
        self.conversions: dict[int, Conversion] = {}
        self.rows, self.undated, self.faults = Growing(np.int32), Growing(bool), Faults()
        self.remarks, self.warnings = 0, list[str]()

    def read(self, max_values: float) -> Batch:
        cells = 0
        for chunk in self.table.chunks:
            cells += len(chunk.rows) * max(len(self.values.numbers), 1)
            check_values(cells, max_values)
            self._take_in(self._without_headers(chunk) if self.table.is_file else chunk)
        return self._finish()

    def _take_in(self, chunk: Chunk) -> None:
        times = self.timeline.read(chunk.columns)
        if self.table.is_file and times.unreadable.any() and (remarks := self._remarks(chunk, times.unreadable)).any():
            chunk = chunk.take(np.flatnonzero(~remarks))
            times = self.timeline.read(chunk.columns)
        rows, cells = chunk.rows, chunk.columns
        self.rows.add(rows)
        self.timeline.add(times)
        if times.unreadable.any():
            self.faults.add(rows, times.unreadable, self.timeline.name, NO_TIME, self.timeline.shown(cells))
        if self.issues and self.issued is not None:
            self.issues.add(issues := self.issues.read(cells))
            self.undated.add(undated := _blank(cells[self.issued]))
            self.faults.add(rows, issues.unreadable & ~undated, self.issues.name, NO_TIME, cells[self.issued])
        self.values.take_in(chunk)
        if self.table.is_file and not self.table.header[-1] and cells[-1].null_count < len(rows):
            message = "lies beyond the last column. Is the separator also used as a decimal mark, without quotes?"
            self.faults.add(rows, ~_blank(cells[-1]), "", message, cells[-1])

    def _without_headers(self, chunk: Chunk) -> Chunk:
        """The header comes again where files were joined."""
        times, name = chunk.columns[self.time], self.table.header[self.time]
        if not name or not pa.types.is_string(times.type):
            return chunk
        again = np.asarray(pc.equal(pc.utf8_trim(times, " \ufeff"), name).fill_null(False))
        for place in np.flatnonzero(again).tolist():
            names = [str(column[place].as_py() or "").strip(" \ufeff") for column in chunk.columns]
            if not all(map(str.startswith, self.table.header, names)):
                message = "starts a table with other columns; send it as a file of its own"
                raise Invalid.listing([Fault(row=int(chunk.rows[place]), field=None, message=message)])
        return chunk.take(np.flatnonzero(~again)) if again.any() else chunk

    def _remarks(self, chunk: Chunk, timeless: Mask) -> Mask:
        """Empty rows, and those such as a footer, with nothing that starts like a time or a value."""
        texts = [texts_of(column.filter(timeless)) for column in chunk.columns]
        telling = [n for n, each in enumerate(self.columns) if each.wanted or n in self.timeline.places.values()]
        is_data = np.any([matches(texts[n], r"^\W{0,2}\d") for n in telling], axis=0)
        is_data |= np.any([matches(each, r"^[^#]{0,20}\d\d:\d\d.*[,;\t|]\s*[-\d]") for each in texts], axis=0)
        self.remarks += int((~is_data & np.any([matches(each, "[^\\s\xa0]") for each in texts], axis=0)).sum())
        remarks = timeless.copy()
        remarks[timeless] = ~is_data
        return remarks

    def _finish(self) -> Batch:
        rows = self.rows.take()
        values = self.values.settle(self.options.decimal, self.faults)
        self.warnings += self.values.warnings
        if self.remarks:
            self.warnings.append(f"{self.remarks:,} rows hold neither a time nor a value, and were left out.")
        times, issued = self._times(rows, values)
        others = self._others(values)
        for n in [n for n in values if self.columns[n].wanted][:1]:
            refuse_interleaved(times, issued, values[n], others)
        bad = self.faults.among(rows) | self.timeline.clock_faults.among(rows)
        self._refuse_or_skip(bad, rows)
        del rows
        units = {n: self.values.labels[place] for n, place in self.values.units.items() if n in values}
        if not (keep := ~bad & (times != UNREADABLE)).all():
            times, issued = compacted(times, keep), None if issued is None else compacted(issued, keep)
            values = {n: compacted(column, keep) for n, column in values.items()}
            units = {n: (texts, compacted(codes, keep)) for n, (texts, codes) in units.items()}
        lengths = self._to_starts(times)
        named = {self.columns[n].name: self._converted(n, values[n], units.get(n), times, lengths) for n in values}
        del values
        times, issued, named, warnings = without_repeats(times, issued, named, others)
        for conversion in self.conversions.values():
            self._settle_total(conversion, named, times, issued)
        described = [self._describe(n) for n, column in enumerate(self.columns) if column.header]
        rates = {
            each.column.name: each.ours
            for each in self.conversions.values()
            if is_pumping(each.column.name) and each.ours
        }
        return Batch(times, issued, named, int(bad.sum()), self.warnings + warnings, described, rates)

    def _others(self, values: dict[int, Floats]) -> Others:
        columns, marks = self.columns, self.values.marks
        labels = {n: found for n, found in self.values.labels.items() if columns[n].role == "value" and n not in marks}
        measured = [columns[n] for n in values if n not in labels and n not in marks]
        return Others(
            {columns[n].header: found for n, found in labels.items()},
            {column.name: column.header for column in measured if not column.wanted},
            measured[0].header if len(measured) == 1 and not self.options.long else None,
        )

    def _times(self, rows: Ints, values: dict[int, Floats]) -> tuple[Ints, Ints | None]:
        def has_values(places: Ints) -> Mask:
            found = [np.isfinite(column[places]) for n, column in values.items() if self.columns[n].wanted]
            return np.any(found, axis=0) if found and self.table.is_file else np.ones(len(places), bool)

        window, name = self.window, self.timeline.name
        issued = np.full(len(rows), window.now) if window.is_of_forecasts else None
        undated: Mask | bool = True
        if self.issues:
            undated = self.undated.take()
            issued = self.issues.settle(rows, None, lambda places: np.ones(len(places), bool), self.faults)
            issued[undated] = window.now
            self.faults.absorb(self.issues.clock_faults)
            self.faults.add(rows, issued > window.now + YEAR, "issued_at", "is over a year in the future")
        times = self.timeline.settle(rows, issued, has_values, self.faults)
        self.warnings += self.timeline.warnings
        message = f"is too far in the future: the limit is {self.site.clock.text(window.latest)}"
        self.faults.add(rows, times > min(window.latest, LATEST - 1), name, message)
        if window.oldest_undated is not None:
            old = undated & (times < window.oldest_undated) & (times >= EARLIEST)
            self.faults.add(rows, old, "issued_at", "is needed for a row over a day old: say when that run reached you")
        return times, issued

    def _refuse_or_skip(self, bad: Mask, rows: Ints) -> None:
        """Skipping is not advised where the fault lies in how the file is read, as it does if most rows have it."""
        if not bad.any():
            return
        on_clock = self.timeline.clock_faults.listed
        listed = sorted(self.faults.listed + on_clock, key=lambda fault: fault["row"] or 0)
        if self.options.on_error == "skip" and not (bad.all() and self.table.is_file):
            self.warnings += [f"Skipped {Invalid.listing([fault]).detail}" for fault in listed[:MAX_ERRORS]]
            return
        advice = f"{len(np.unique(rows[bad])):,} of {len(np.unique(rows)):,} rows cannot be read, so none was stored"
        first = Invalid.listing(listed).detail
        if listed[0] in on_clock:
            question = f"{first.partition('; add UTC')[0]}. Which clock is the file on?"
            listed[0] = listed[0] | {"question": question, "choices": self.timeline.clock_choices()}
        elif 2 * bad.sum() <= len(bad) and not on_clock:
            offered = choices("on_error", {"skip": "Skip the rows that cannot be read"})
            listed[0] = listed[0] | {"question": f"{first}. {advice}.", "choices": offered}
            advice += "; mend them, or leave them out with on_error=skip"
        raise Invalid.listing(listed, advice)

    def _to_starts(self, times: Ints) -> Lengths:
        """Moves times that mark ends back, in place. Gives a way to ask how long each row lasts."""
        local = self.timeline.zone.clock
        spacing = cache(lambda: self.timeline.length or one_spacing(times, local))
        if self.timeline.at_end and len(times):
            move_to_starts(times, self._length(times, spacing()), local)
        elif self.table.is_file and not self.options.label and look_like_ends(times, local):
            self.warnings.append("The times run up to midnight. If they mark the ends of intervals, give label=end.")
        return lambda: local.add(times, step) - times if (step := spacing()) else None

    def _length(self, ends: Ints, spacing: Duration | None) -> Duration:
        """Of the intervals that these times end. One time alone can only be taken to end a step of the asset."""
        grid = self.site.grid
        if spacing is None and grid.step.seconds and grid.start(grid.number(int(ends[0]) + MINUTE)) < ends[0]:
            raise which_length("label", "one row does not show how long its interval is")
        if spacing != grid.step:
            source = "the spacing of the rows" if spacing else "the asset's resolution"
            self.warnings.append(f"Times mark ends, and were moved back by {spacing or grid.step}, {source}.")
        return spacing or grid.step

    def _converted(
        self, n: int, values: Floats, units: tuple[list[str], Ints] | None, times: Ints, lengths: Lengths
    ) -> Floats:
        """`units` has each row's, if a column gives them. A running total waits until its rows are in order."""
        column = self.columns[n]
        texts, codes = units or ([column.unit or ""], None)
        used = [0] if codes is None else np.unique(codes[np.isfinite(values)]).tolist()
        stated = [texts[code] for code in used if texts[code]]
        first = self.conversions[n] = Conversion.of(column, next(iter(stated), None), self.site)
        if len(stated) <= 1:
            return values if column.is_total else first.apply(values, times, lengths)
        if column.is_total or not all(texts[code] for code in used):
            raise Invalid.field(column.header, "its unit changes, or is missing in some rows; send each unit by itself")
        for code in used:
            conversion = replace(Conversion.of(column, texts[code], self.site), ours=first.ours)
            values = np.where(codes == code, conversion.apply(values, times, lengths), values)
        return values

    def _settle_total(self, conversion: Conversion, named: dict[str, Floats], times: Ints, issued: Ints | None) -> None:
        column = conversion.column
        if not column.is_total:
            if column.wanted and issued is None and looks_cumulative(column.header, named[column.name]):
                message = f"its name and values are those of a running total; say so with cumulative={column.header}"
                offered = choices("cumulative", {column.header: "Yes, store what passed between its readings"})
                raise asking(column.header, message, f"Is {column.header} a meter's running total?", offered)
            return
        if np.isfinite(named[column.name]).sum() < 2 or (issued is not None and issued[0] != issued[-1]):
            raise Invalid.field("cumulative", f"{column.header} needs two readings or more, all of one run")
        named[column.name], resets = conversion.of_totals(named[column.name], times, at_end=self.timeline.at_end)
        if resets:
            self.warnings.append(f"{column.header!r} starts again {resets:,} times. Those intervals were left empty.")

    def _describe(self, n: int) -> Document:
        column, conversion = self.columns[n], self.conversions.get(n)
        if conversion is None:
            names: dict[Role, str | None] = {"value": None, "ignored": None, "issued_at": "issued_at", "unit": "unit"}
            name = "quality" if n in self.values.marks else names.get(column.role, "time")
            return {"column": column.header, "as": name, "used": False}
        used = column.wanted and column_for(column.name, self.site).wanted
        described: Document = {"column": column.header, "as": column.name, "used": used}
        if conversion.theirs:
            described |= {"from_unit": conversion.theirs, "unit": conversion.ours}
        return described | ({"depth_below": self.site.reference_level} if conversion.turns_depth else {})


def _blank(cells: pa.Array) -> Mask:
    if pa.types.is_floating(cells.type):
        return np.asarray(np.isnan(np.asarray(cells, dtype=float)))
    return ~matches(cells, "[^\\s\xa0]")
