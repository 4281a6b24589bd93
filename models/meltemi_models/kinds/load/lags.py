"""Stage two of the load model: what recent residuals say about coming ones.

It is fitted anew for each forecast, on past days as seen from the same time of day and at the same lead. So it
suits any issue time and any delay, and follows a break without a retraining.
"""

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, mean_of_known, spread
from meltemi_models.features.filters import age_weights, ewma
from meltemi_models.kinds.load.days import days_ago
from meltemi_models.learners.pooled_ridge import apply, moments, pooling, robust_weights, solve


class LagRegression:
    """Residuals [day, slot] that are known up to `slot` of the last day. Each day stands for one origin.

    `off` marks weekends and holidays, and runs on past the last day.
    """

    def __init__(self, residuals: Floats, slot: int, off: Mask) -> None:
        self.residuals, self.slot, self.off = residuals, slot, off
        self.days, self.slots = residuals.shape
        self.late = np.arange(self.slots) > slot
        level = coalesce(ewma(residuals, 4), np.nan_to_num(mean_of_known(residuals.ravel())))
        self.filled = coalesce(residuals, level).astype(np.float32)
        self.latest = self._latest(self.filled)
        self.anchor, self.slow = (ewma(self.latest, days).astype(np.float32) for days in (4, 20))
        # Mean, last value and median of three, each over working days and over days off.
        self.same_day_type = [self._of_day_type(off[: self.days] == kind) for kind in (False, True)]
        innovation = self.filled - np.where(
            off[: self.days, None], *(days_ago(kind[0], 1) for kind in self.same_day_type[::-1])
        )
        self.scale = spread(innovation[-365:])
        self.levels, self.innovations = self._before_origin(self.filled), self._before_origin(innovation)
        weekly = self.filled - ndimage.uniform_filter1d(self.filled, 7, axis=0, mode="nearest", origin=3)
        by_week = np.vstack([np.zeros((-self.days % 7, self.slots)), weekly]).reshape(-1, 7, self.slots)
        self.weekly = ewma(by_week, 1.8).reshape(-1, self.slots)[-self.days :].astype(np.float32)

    def __call__(self, ahead: int, penalty: float, half_life: float) -> tuple[Floats, Floats]:
        """For the day `ahead` of each origin [origin, slot]: the residuals expected, and the errors where known."""
        hours = (ahead * self.slots + np.arange(self.slots) - self.slot) * 24 / self.slots
        target = self._later(ahead) - self.anchor
        columns = self._columns(ahead, np.maximum(hours, 0))
        knots, between, pool = self._knots(hours)
        table = np.empty((len(knots), len(columns) + 1, self.days), np.float32)
        for n, column in enumerate((*columns, np.nan_to_num(target))):
            table[:, n] = column.T[knots] if column.shape[1] > 1 else column.T
        table /= self.scale

        weights = np.isfinite(target).T[knots] * age_weights(self.days, half_life).astype(np.float32)
        penalty *= 1 + 300 / self.days
        weights = robust_weights(table[:, -1] - apply(solve(moments(table, weights, pool), penalty), table), weights)
        coefficients, change = (between @ solve(moments(table, weights, pool), penalty)).T.copy(), np.zeros_like(target)
        for column, coefficient in zip(columns, coefficients, strict=True):
            change += column * coefficient
        return self.anchor + change, target - change

    def _knots(self, hours: Floats) -> tuple[Ints, Floats, Floats]:
        """The slots to fit; how every slot lies between them; and how they pool.

        Within hours of the origin, each lead needs coefficients of its own. Later, one slot an hour loses nothing.
        """
        slots = np.arange(self.slots)
        hourly = (hours > 0) & ((hours <= 2) | (slots % max(self.slots // 24, 1) == 0))
        knots = slots[hourly | (slots == slots[-1])]
        between = np.array([np.interp(slots, knots, knots == knot) for knot in knots], np.float32).T
        width = np.minimum(np.interp(self.days, [90, 365], [5, 0.4]), np.maximum(hours, 0) / 3)
        return knots, between, pooling(width * self.slots / 24)[knots] @ between

    def _later(self, ahead: int) -> Floats:
        """The residuals that each origin has to forecast."""
        later = np.full_like(self.anchor, np.nan)
        later[: max(self.days - ahead, 0)] = self.residuals[ahead:]
        later[: min(8, self.days // 5)] = np.nan
        later[:, ~self.late & (ahead == 0)] = np.nan
        return later

    def _columns(self, ahead: int, hours: Floats) -> list[Floats]:
        anchor, latest, filled = self.anchor, self.latest, self.filled
        off, off_now = self.off[ahead : ahead + self.days, None], self.off[: self.days, None]
        last, _, morning, night, day, week = self.levels
        innovation, innovation_hour, innovation_morning, _, innovation_day, _ = self.innovations
        yesterday, older_anchor = days_ago(filled, 1), days_ago(anchor, 2)

        def same_weekday(values: Floats) -> Floats:
            return np.where(self.late, days_ago(values, 7 - ahead % 7), days_ago(values, -ahead % 7))

        type_mean, type_last, type_median = (
            np.where(off, rest, work) for work, rest in zip(*self.same_day_type, strict=True)
        )
        usual_now = days_ago(np.where(off_now, self.same_day_type[1][0], self.same_day_type[0][0]), 2)
        smooth = ndimage.uniform_filter1d(yesterday, self.slots // 12 + 1, axis=1, mode="nearest")
        # Levels, each against the anchor: of the last hours, of this slot, and of days of the target's kind.
        by_hour = (last, morning, night, day, week, days_ago(last, 1), anchor[:, self.slot, None], yesterday[:, -1:])
        by_slot = (latest, days_ago(latest, 1), smooth, same_weekday(filled), self.slow)
        columns = [level - anchor for level in (*by_hour, *by_slot, type_mean, type_last, type_median)]
        columns += [innovation, innovation_morning, innovation_day, same_weekday(self.weekly)]
        # What carries over differs between working days and days off, and across the change between them.
        columns += [
            off * (day - week),
            *(0.7 * off * x for x in (latest - anchor, innovation_morning, type_mean - anchor)),
        ]
        columns += [(off != off_now) * x for x in (morning - week, innovation_morning, latest - usual_now)]
        columns.append((off != np.where(self.late, days_ago(off_now, 1), off_now)) * (latest - anchor))
        columns += [np.float32(0.5 * self.scale) * (np.arange(-self.days, 0)[:, None] % 7 == n) for n in range(7)]
        # A lone surprise is mostly noise or an unlisted holiday, so it comes clipped too. Two that agree are a break.
        lone = (latest - anchor, same_weekday(filled) - anchor, type_mean - anchor, type_last - type_median)
        columns += [x.clip(-self.scale, self.scale) for x in (innovation_morning, innovation_day, *lone)]
        columns.append(_agreed(latest - older_anchor, days_ago(latest, 1) - older_anchor))
        columns.append(_agreed(innovation_morning, latest - anchor))
        if hours[0] < 12:
            columns += [3 * innovation * np.exp(-hours / time) for time in (1, 4)]
            columns.append(3 * (innovation - innovation_hour) * np.exp(-hours / 2))
        return columns

    def _latest(self, values: Floats) -> Floats:
        """For each origin, the newest value in each slot."""
        return np.where(self.late, days_ago(values, 1), values)

    def _of_day_type(self, chosen: Mask) -> list[Floats]:
        rows = np.flatnonzero(chosen) if chosen.any() else np.arange(self.days)
        first, second, third = (days_ago(self.filled[rows], n) for n in range(3))
        median = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
        newest = np.maximum(rows.searchsorted(np.arange(self.days), side="right") - 1, 0)
        return [self._latest(each[newest]) for each in (ewma(first, 1.5).astype(np.float32), first, median)]

    def _before_origin(self, values: Floats) -> list[Floats]:
        """Means over the last interval, and the last 1, 3, 10, 24 and 168 hours."""
        totals = np.concatenate([[0], np.cumsum(values.ravel(), dtype=float)])
        ends = np.arange(self.days) * self.slots + self.slot + 1
        starts = [np.maximum(ends - max(hours * self.slots // 24, 1), 0) for hours in (0, 1, 3, 10, 24, 168)]
        return [((totals[ends] - totals[start]) / (ends - start)).astype(np.float32)[:, None] for start in starts]


def _agreed(one: Floats, other: Floats) -> Floats:
    """The smaller of two values of the same sign, and zero otherwise."""
    return np.maximum(np.minimum(one, other), np.minimum(np.maximum(one, other), 0))
