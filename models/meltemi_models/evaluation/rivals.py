"""Our forecast beside a rival's on the same intervals, and whether the difference could be luck."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.basics.quantities import OTHER
from meltemi_models.data.cleaning import invalid_by_itself
from meltemi_models.data.series import Series, as_rates, combine, ends_of, from_rates, quantity_of
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.breakdown import Grouping, groups_of, label_of
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site

MIN_DAYS, MIN_BLOCKS, RESAMPLES = 10, 3, 2000
# A rival that issues this long before us has seen an older run of the weather models.
NOTABLY_OLDER = 6 * HOUR
FIGURES = ("mae", "rmse", "bias", "our_mae", "our_rmse", "difference", "difference_low", "difference_high", "better")


def margin_of(site: Site) -> int:
    """How long before a period a rival's rows can reach into it."""
    return max(DAY, site.step)


def values_at_gates(runs: Runs, site: Site, period: Period, gates: Ints) -> Floats:
    """On the asset's step: the last `value` that was issued by each interval's gate."""
    runs = runs.between(period.start - margin_of(site), period.end + 1)
    times, newest = runs.newest(runs.issued <= gates.take(site.grid.number(runs.times) - period.first, mode="clip"))
    series = Series(times, newest[:, 0])[np.isfinite(newest[:, 0])]
    series = as_rates(site.target, series.without(invalid_by_itself("value", series, site)), site)
    ends = ends_of(series.times, quantity_of(site.target, site), site.grid)
    return from_rates(combine(series, ends, OTHER, period), period, site)


@dataclass(frozen=True)
class Rival:
    """What it had said of each row of our outcomes, by the time that ours was issued."""

    values: Floats
    age: float | None
    """Seconds by which its forecasts were typically older than ours."""
    rows_in_period: int

    @staticmethod
    def at_issues(runs: Runs, site: Site, forecasts: Sequence[Outcomes]) -> "Rival":
        values: list[Floats] = [np.empty(0)]
        ages, count = [], 0
        for ours in forecasts:
            period = site.grid.covering(int(ours.times[0]), int(ours.times[-1]) + 1)
            values.append(values_at_gates(runs, site, period, ours.issued))
            waited = ours.issued[0] - runs.between(period.start, period.end).issued
            ages += [waited[waited >= 0].min()] if (waited >= 0).any() else []
            count += len(waited)
        return Rival(np.concatenate(values), float(np.median(ages)) if ages else None, count)


@dataclass(frozen=True)
class Contest:
    """A backtest's forecasts beside a rival's, on the intervals that both forecast and that have an actual."""

    ours: Outcomes
    rival: Rival
    site: Site

    @cached_property
    def _shared(self) -> Mask:
        return np.isfinite(self.ours.actual + self.rival.values)

    @cached_property
    def figures(self) -> dict[str, Any]:
        days = self.site.delivery_days_of(self.ours.times)
        # The errors of one forecast go together for as many days as it covers.
        issues = np.unique(np.column_stack([self.ours.issued, days])[self._shared], axis=0)[:, 0]
        reach = int(np.unique(issues, return_counts=True)[1].max(initial=1))
        return compared(self.ours, self.rival.values, days, reach) | {
            "missing": int(np.isfinite(self.ours.actual).sum() - self._shared.sum()),
            "age_hours": self.rival.age and self.rival.age / HOUR,
        }

    def by(self, grouping: Grouping) -> list[dict[str, Any]]:
        rows, theirs = self.ours[self._shared], self.rival.values[self._shared]
        keys, group, counts = np.unique(groups_of(rows, self.site, grouping), return_inverse=True, return_counts=True)
        maes = (np.bincount(group, np.abs(values - rows.actual)) / counts for values in (theirs, rows.value))
        table = zip(keys.tolist(), counts.tolist(), *(each.tolist() for each in maes), strict=True)
        return [{grouping: label_of(key, grouping), "n": n, "mae": mae, "our_mae": own} for key, n, mae, own in table]

    def verdict(self, name: str) -> str:
        """In plain words: who was better, and whether that could be luck."""
        found = self.figures
        if not found["n"]:
            if not self.rival.rows_in_period:
                return f"{name} has no forecast of this period."
            if self.rival.age is None:
                return f"{name} cannot be compared: each of its forecasts was issued after the gate."
            return f"{name} cannot be compared: it forecast no interval that has a reading."
        own, theirs = found["our_mae"], found["mae"]
        errors = f"the mean error was {_rounded(own)} {self.site.unit} for Meltemi and {_rounded(theirs)} for {name}"
        if found["better"]:
            winner = "Meltemi" if found["better"] == "ours" else name
            gain = 1 - min(own, theirs) / max(own, theirs)
            told = f"{winner} was better, by {_rounded(100 * gain, 2)} %: {errors}. That is unlikely to be luck."
        elif found["difference_low"] is None:
            told = f"The period is too short to tell who is better: {errors}. That could be luck."
        else:
            told = f"Neither was clearly better: {errors}. The difference could be luck."
        if found["missing"]:
            told += f" {found['missing']:,} of {found['n'] + found['missing']:,} intervals are left out for both,"
            told += f" since {name} had not forecast them by the gate."
        if (self.rival.age or 0) >= NOTABLY_OLDER:
            told += f" The forecasts of {name} were typically issued {found['age_hours']:,.0f} hours before ours."
        return told


def _rounded(value: float, digits: int = 3) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def compared(ours: Outcomes, rival: Floats, days: Ints, reach: int = 1) -> dict[str, float | str | None]:
    """`rival` and `days` hold the rival's value and the delivery day of each of our rows.

    `reach` is how many of those days one forecast covers.
    """
    shared = np.isfinite(ours.actual + rival)
    own, theirs = (ours.value - ours.actual)[shared], (rival - ours.actual)[shared]
    day = np.unique(days[shared], return_inverse=True)[1]
    counts, gaps = np.bincount(day), np.abs(own) - np.abs(theirs)
    found: dict[str, float | str | None] = {"n": len(own), "days": len(counts)} | dict.fromkeys(FIGURES)
    if len(own):
        for prefix, errors in (("", theirs), ("our_", own)):
            found |= {f"{prefix}mae": float(np.abs(errors).mean()), f"{prefix}rmse": float(np.sqrt(np.mean(errors**2)))}
        found |= {"bias": float(theirs.mean()), "difference": float(gaps.mean())}
    # Errors last for days, and a block must hold most pairs of days that one forecast covers.
    block = max(round(len(counts) ** (1 / 3)) + 1, 2 * reach - 1)
    if len(counts) >= max(MIN_DAYS, MIN_BLOCKS * block):
        margin = _half_interval(np.bincount(day, gaps).astype(float), counts, block)
        low, high = float(gaps.mean()) - margin, float(gaps.mean()) + margin
        better = "ours" if high < 0 else "rival" if low > 0 else None
        found |= {"difference_low": float(low), "difference_high": float(high), "better": better}
    return found


def _half_interval(totals: Floats, counts: Ints, length: int) -> float:
    """Half the 95 % interval of a mean, from a circular bootstrap in blocks of so many days.

    With few blocks the resamples' own percentiles are too close, so their spread is scaled by Student's t.
    """
    days = len(totals)
    starts = np.random.default_rng(0).integers(days, size=(RESAMPLES, -(-days // length)))
    blocks = (np.arange(days)[:, None] + np.arange(length)) % days
    means = totals[blocks].sum(axis=1)[starts].sum(axis=1) / counts[blocks].sum(axis=1)[starts].sum(axis=1)
    spread = means.std() * np.sqrt(starts.shape[1] * length / (days - length))
    return float(stdtrit(1.5 * (days / length - 1), 0.975) * spread)
