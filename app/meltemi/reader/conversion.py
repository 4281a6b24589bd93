"""A column's values in the unit that its variable is kept in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from meltemi.problems import Invalid
from meltemi.reader.headers import Column
from meltemi.reader.instants import usual_spacing
from meltemi.reader.long_arrays import slices
from meltemi.reader.questions import whether_total, which_length, which_unit
from meltemi.reader.totals import increments, looks_cumulative
from meltemi.reader.units import (
    AS_IS,
    DAILY_RATE,
    OF_CAPACITY,
    UnknownLengthError,
    converted,
    is_depth,
    is_head,
    time_power,
    unit_of,
)
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.variables import is_pumping, variable
from meltemi_models.data.cleaning_rules import no_data
from meltemi_models.site import Site

Lengths = Callable[[], Ints | None]
# The amount that a rate adds up to, for a running total that states no unit.
_AMOUNTS = {"w": "Wh", "kw": "kWh", "mw": "MWh", "gw": "GWh", "m3/s": "m3", "m³/s": "m3"}


def keeping_codes(values: Floats, result: Floats) -> Floats:
    """A logger's code for no data must still look like one after a conversion, even if it is the largest float."""
    if result is values:
        return result
    for part in slices(len(values)):
        known = part.start + np.flatnonzero(np.isfinite(values[part]))
        coded = known[~np.isfinite(result[known]) | no_data(values[known])]
        result[coded] = values[coded]
    return result


@dataclass(frozen=True)
class Conversion:
    """From the unit that a file states. Pumping becomes a rate, in its own unit if it has one."""

    column: Column
    theirs: str | None
    ours: str | None
    site: Site

    @staticmethod
    def of(column: Column, theirs: str | None, site: Site) -> "Conversion":
        """Refuses a unit that is not understood, or that does not suit the variable."""
        ours = unit_of(column.name, site)
        if not theirs or theirs == AS_IS:
            return Conversion(column, None, ours, site)
        if is_pumping(column.name):
            if (power := time_power(theirs, DAILY_RATE)) is None:
                raise which_unit(column, theirs, None, site)
            ours = theirs if power == 0 and "month" not in theirs.casefold() else DAILY_RATE
        of_capacity = theirs == OF_CAPACITY and site.capacity and ours == site.unit
        if ours and not of_capacity and time_power(theirs, ours) is None:
            raise which_unit(column, theirs, ours, site)
        return Conversion(column, theirs, ours, site)

    @property
    def turns_depth(self) -> bool:
        """An asset whose own unit is a depth keeps depths."""
        counts_down = self.column.is_depth or is_depth(self.theirs or "")
        return is_head(self.column.name, self.site) and counts_down and not is_depth(self.site.unit)

    @np.errstate(over="ignore", invalid="ignore")
    def apply(self, values: Floats, times: Ints, lengths: Lengths) -> Floats:
        if self.column.trace is not None:
            values = np.where(values == self.column.trace, 0, values)
        result = self._scaled(values, times, lengths)
        if self.turns_depth:
            result = np.round(self.site.reference_level - result, 10)
        return keeping_codes(values, result)

    def _scaled(self, values: Floats, times: Ints, lengths: Lengths) -> Floats:
        if not self.theirs or not self.ours:
            return values
        if self.theirs == OF_CAPACITY:
            return values / 100 * self.site.capacity_at(times)
        try:
            return converted(values, self.theirs, self.ours, lengths)
        except UnknownLengthError:
            raise which_length(self.column.header, "one row does not show how long its interval is") from None

    @np.errstate(over="ignore", invalid="ignore")
    def of_totals(self, totals: Floats, times: Ints, *, at_end: bool) -> tuple[Floats, int]:
        """Each row gets what passed until the next, or since the last if times marked ends. Also counts the resets."""
        amounts, resets = increments(times, totals)
        gaps = np.append(np.diff(times), 1)
        if at_end:
            amounts, gaps = np.roll(amounts, 1), np.roll(gaps, 1)
        theirs = _AMOUNTS.get((self.theirs or self.ours or "").casefold(), self.theirs)
        if theirs and self.ours and time_power(theirs, self.ours) == -1:
            amounts = converted(amounts, theirs, self.ours, lambda: gaps)
        elif self._is_rate():
            raise which_unit(self.column, self.theirs or "a total with no unit", self.ours, self.site)
        else:
            # A stored amount stands for one spacing, so what passed over missing rows has no row to go in.
            usual = usual_spacing(times)
            amounts[gaps > 1.5 * (usual.length if usual else 0)] = np.nan
            amounts = self._scaled(amounts, times, lambda: gaps)
        return np.where(np.isinf(amounts), np.nan, amounts), resets

    def _is_rate(self) -> bool:
        if self.column.name == self.site.target:
            return any(time_power(amount, self.site.unit) == -1 for amount in ("kWh", "m3"))
        return variable(self.column.name).quantity.extent == "held" and self.theirs is not None


@dataclass
class Conversions:
    """Those of one table's columns of values."""

    columns: list[Column]
    site: Site
    by_place: dict[int, Conversion] = field(default_factory=dict)

    @property
    def rates(self) -> dict[str, str]:
        """The unit of each variable of pumping that has one."""
        pumps = (each for each in self.by_place.values() if is_pumping(each.column.name))
        return {each.column.name: each.ours for each in pumps if each.ours}

    def apply(
        self, n: int, values: Floats, units: tuple[list[str], Ints] | None, times: Ints, lengths: Lengths
    ) -> Floats:
        """`units` has each row's, if a column gives them. A running total waits until its rows are in order."""
        column = self.columns[n]
        texts, codes = units or ([column.unit or ""], None)
        used = [0] if codes is None else np.unique(codes[np.isfinite(values)]).tolist()
        stated = [texts[code] for code in used if texts[code]]
        first = self.by_place[n] = Conversion.of(column, next(iter(stated), None), self.site)
        if len(stated) <= 1:
            return values if column.is_total else first.apply(values, times, lengths)
        if column.is_total or not all(texts[code] for code in used):
            raise Invalid.field(column.header, "its unit changes, or is missing in some rows; send each unit by itself")
        for code in used:
            conversion = replace(Conversion.of(column, texts[code], self.site), ours=first.ours)
            values = np.where(codes == code, conversion.apply(values, times, lengths), values)
        return values

    def settle_totals(self, named: dict[str, Floats], times: Ints, issued: Ints | None, *, at_end: bool) -> list[str]:
        """Turns the running totals among rows that are in order into what passed, in `named`. Gives warnings."""
        warnings = []
        for conversion in self.by_place.values():
            column, values = conversion.column, named[conversion.column.name]
            if column.is_total:
                if np.isfinite(values).sum() < 2 or (issued is not None and issued[0] != issued[-1]):
                    raise Invalid.field("cumulative", f"{column.header} needs two readings or more, all of one run")
                named[column.name], resets = conversion.of_totals(values, times, at_end=at_end)
                if resets:
                    warnings.append(
                        f"{column.header!r} starts again {resets:,} times. Those intervals were left empty."
                    )
            elif column.wanted and issued is None and looks_cumulative(column.header, values):
                raise whether_total(column.header)
        return warnings
