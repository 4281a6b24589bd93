"""One pass over the rows of a table whose columns are known."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import MAX_ERRORS, Fault, Invalid
from meltemi.reader.batch import Batch, Window
from meltemi.reader.conversion import Conversions, Lengths
from meltemi.reader.faults import Faults
from meltemi.reader.headers import Column, ColumnRole, column_for
from meltemi.reader.intervals import look_like_ends, move_to_starts, one_spacing
from meltemi.reader.long_arrays import Growing, compacted
from meltemi.reader.numbers import matches
from meltemi.reader.options import ReadOptions
from meltemi.reader.questions import choices, which_length
from meltemi.reader.repeats import Others, refuse_interleaved, without_repeats
from meltemi.reader.stamps import UNREADABLE
from meltemi.reader.table import Table, TableChunk, check_values, texts_of
from meltemi.reader.timing import Timeline
from meltemi.reader.values import ValueColumns
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import EARLIEST, LATEST, MINUTE, YEAR, Duration
from meltemi_models.site import Site

NO_TIME = "is not a time, such as 2026-07-15T10:00:00+03:00"


class BatchBuilder:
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
        places: dict[ColumnRole, int] = {
            each.role: n for n, each in enumerate(columns) if each.role not in ("value", "unit", "ignored")
        }
        self.issued = places.pop("issued_at", None)
        if self.issued is not None and not window.is_of_forecasts:
            raise Invalid.field("issued_at", "rows with an issue time are forecasts: send them as weather forecasts")
        self.timeline = Timeline(columns, places, site, options, table.notes, window.now)
        self.issues = None if self.issued is None else self.timeline.of_issues(self.issued)
        self.time = min(place for role, place in places.items() if role != "zone")
        self.values = ValueColumns(table, columns, sample, site)
        self.conversions = Conversions(columns, site)
        self.rows, self.undated, self.faults = Growing(np.int32), Growing(bool), Faults()
        self.remarks, self.warnings = 0, list[str]()

    def read(self, max_values: float) -> Batch:
        cells = 0
        for chunk in self.table.chunks:
            cells += len(chunk.rows) * max(len(self.values.numbers), 1)
            check_values(cells, max_values)
            self._take_in(self._without_headers(chunk) if self.table.is_file else chunk)
        return self._finish()

    def _take_in(self, chunk: TableChunk) -> None:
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

    def _without_headers(self, chunk: TableChunk) -> TableChunk:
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

    def _remarks(self, chunk: TableChunk, timeless: Mask) -> Mask:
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
        if wanted := [n for n in values if self.columns[n].wanted]:
            refuse_interleaved(times, issued, values[wanted[0]], others)
        bad = self.faults.among(rows) | self.timeline.clock_faults.among(rows)
        self._refuse_or_skip(bad, rows)
        del rows
        units = {n: self.values.labels[place] for n, place in self.values.units.items() if n in values}
        if not (keep := ~bad & (times != UNREADABLE)).all():
            times, issued = compacted(times, keep), None if issued is None else compacted(issued, keep)
            values = {n: compacted(column, keep) for n, column in values.items()}
            units = {n: (texts, compacted(codes, keep)) for n, (texts, codes) in units.items()}
        lengths = self._to_starts(times)
        named = {
            self.columns[n].name: self.conversions.apply(n, values[n], units.get(n), times, lengths) for n in values
        }
        del values
        times, issued, named, warnings = without_repeats(times, issued, named, others)
        self.warnings += self.conversions.settle_totals(named, times, issued, at_end=self.timeline.at_end)
        described = [self._describe(n) for n, column in enumerate(self.columns) if column.header]
        return Batch(times, issued, named, int(bad.sum()), self.warnings + warnings, described, self.conversions.rates)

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

    def _describe(self, n: int) -> Document:
        column, conversion = self.columns[n], self.conversions.by_place.get(n)
        if conversion is None:
            names: dict[ColumnRole, str | None] = {
                "value": None,
                "ignored": None,
                "issued_at": "issued_at",
                "unit": "unit",
            }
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
