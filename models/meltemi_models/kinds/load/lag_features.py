"""What the recent residuals of the load model looked like from each past day's origin."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Mask, coalesce, mean_of_known, spread
from meltemi_models.features.filters import ewma
from meltemi_models.kinds.load.days import days_ago

# The means before the origin, by their length in hours.
WINDOWS = {"last": 0, "1h": 1, "3h": 3, "10h": 10, "24h": 24, "week": 168}


class SameDayType(NamedTuple):
    """Of the latest working days, or of the latest days off."""

    mean: Floats
    last: Floats
    median_of_three: Floats


@dataclass
class LagFeatures:
    """Each day stands for one origin, at `slot`. `off` marks weekends and holidays, and runs on past the last day."""

    slot: int
    off: Mask

    def fit(self, residuals: Floats) -> Self:
        """From residuals [day, slot] that are known up to the last day's origin."""
        self.residuals, (self.days, self.slots) = residuals, residuals.shape
        self.late, off = np.arange(self.slots) > self.slot, self.off[: self.days]
        level = coalesce(ewma(residuals, 4), np.nan_to_num(mean_of_known(residuals.ravel())))
        self.filled = coalesce(residuals, level).astype(np.float32)
        self.latest = self._latest(self.filled)
        self.anchor, self.slow = (ewma(self.latest, days).astype(np.float32) for days in (4, 20))
        self.workdays, self.days_off = self._same_day_type(~off), self._same_day_type(off)
        expected = np.where(off[:, None], days_ago(self.days_off.mean, 1), days_ago(self.workdays.mean, 1))
        innovation = self.filled - expected
        self.scale = spread(innovation[-365:])
        self.levels, self.innovations = self._before_origin(self.filled), self._before_origin(innovation)
        weekly = self.filled - ndimage.uniform_filter1d(self.filled, 7, axis=0, mode="nearest", origin=3)
        by_week = np.vstack([np.zeros((-self.days % 7, self.slots)), weekly]).reshape(-1, 7, self.slots)
        self.weekly = ewma(by_week, 1.8).reshape(-1, self.slots)[-self.days :].astype(np.float32)
        return self

    def target(self, ahead: int) -> Floats:
        """The residuals that each origin has to forecast, less its anchor."""
        later = np.full_like(self.anchor, np.nan)
        later[: max(self.days - ahead, 0)] = self.residuals[ahead:]
        later[: min(8, self.days // 5)] = np.nan
        later[:, ~self.late & (ahead == 0)] = np.nan
        return later - self.anchor

    def transform(self, ahead: int, hours: Floats) -> dict[str, Floats]:
        """For the day `ahead` of each origin, whose slots lie these hours after it. Each is [origin, slot or 1]."""
        off, off_now = self.off[ahead : ahead + self.days, None], self.off[: self.days, None]
        by_type = SameDayType(*(np.where(off, *both) for both in zip(self.days_off, self.workdays, strict=True)))
        level = {name: each - self.anchor for name, each in self._levels(ahead, by_type).items()}
        mean, innovation = self.levels, self.innovations
        features = level | {f"innovation {window}": innovation[window] for window in ("last", "3h", "24h")}
        features["weekly pattern"] = self._same_weekday(self.weekly, ahead)

        # What carries over differs between working days and days off, and across the change between them.
        usual_now = days_ago(np.where(off_now, self.days_off.mean, self.workdays.mean), 2)
        off_at_lag = np.where(self.late, days_ago(off_now, 1), off_now)
        features["day off * 24h less week"] = off * (mean["24h"] - mean["week"])
        for name in ("lag 1 day", "innovation 3h", "day type mean"):
            features[f"day off * {name}"] = 0.7 * off * features[name]
        features["type changes * 3h less week"] = (off != off_now) * (mean["3h"] - mean["week"])
        features["type changes * innovation 3h"] = (off != off_now) * innovation["3h"]
        features["type changes * lag less usual"] = (off != off_now) * (self.latest - usual_now)
        features["lag of other type"] = (off != off_at_lag) * level["lag 1 day"]
        for n in range(7):
            features[f"weekday {n}"] = np.float32(0.5 * self.scale) * (np.arange(-self.days, 0)[:, None] % 7 == n)

        # A lone innovation is mostly noise or an unlisted holiday, so it comes clipped too. Two that agree are a break.
        for name in ("innovation 3h", "innovation 24h", "lag 1 day", "same weekday", "day type mean"):
            features[f"{name} clipped"] = features[name].clip(-self.scale, self.scale)
        features["day type last less median"] = (by_type.last - by_type.median_of_three).clip(-self.scale, self.scale)
        before = days_ago(self.anchor, 2)
        features["two days agree"] = _agreed(self.latest - before, days_ago(self.latest, 1) - before)
        features["day and hours agree"] = _agreed(innovation["3h"], level["lag 1 day"])
        if hours[0] < 12:
            for fading in (1, 4):
                features[f"innovation fading in {fading}h"] = 3 * innovation["last"] * np.exp(-hours / fading)
            features["innovation's trend"] = 3 * (innovation["last"] - innovation["1h"]) * np.exp(-hours / 2)
        return features

    def _levels(self, ahead: int, by_type: SameDayType) -> dict[str, Floats]:
        yesterday = days_ago(self.filled, 1)
        return {f"mean {window}": self.levels[window] for window in ("last", "3h", "10h", "24h", "week")} | {
            "yesterday at origin": days_ago(self.levels["last"], 1),
            "anchor at origin": self.anchor[:, self.slot, None],
            "midnight": yesterday[:, -1:],
            "lag 1 day": self.latest,
            "lag 2 days": days_ago(self.latest, 1),
            "yesterday smoothed": ndimage.uniform_filter1d(yesterday, self.slots // 12 + 1, axis=1, mode="nearest"),
            "same weekday": self._same_weekday(self.filled, ahead),
            "slow mean": self.slow,
            "day type mean": by_type.mean,
            "day type last": by_type.last,
            "day type median": by_type.median_of_three,
        }

    def _latest(self, values: Floats) -> Floats:
        """For each origin, the newest value in each slot."""
        return np.where(self.late, days_ago(values, 1), values)

    def _same_weekday(self, values: Floats, ahead: int) -> Floats:
        return np.where(self.late, days_ago(values, 7 - ahead % 7), days_ago(values, -ahead % 7))

    def _same_day_type(self, chosen: Mask) -> SameDayType:
        rows = np.flatnonzero(chosen) if chosen.any() else np.arange(self.days)
        first, second, third = (days_ago(self.filled[rows], n) for n in range(3))
        mean, median = ewma(first, 1.5).astype(np.float32), _median_of_three(first, second, third)
        newest = np.maximum(rows.searchsorted(np.arange(self.days), side="right") - 1, 0)
        return SameDayType(*(self._latest(each[newest]) for each in (mean, first, median)))

    def _before_origin(self, values: Floats) -> dict[str, Floats]:
        totals = np.concatenate([[0], np.cumsum(values.ravel(), dtype=float)])
        ends, means = np.arange(self.days) * self.slots + self.slot + 1, {}
        for window, hours in WINDOWS.items():
            starts = np.maximum(ends - max(hours * self.slots // 24, 1), 0)
            means[window] = ((totals[ends] - totals[starts]) / (ends - starts)).astype(np.float32)[:, None]
        return means


def _median_of_three(one: Floats, other: Floats, third: Floats | float) -> Floats:
    return np.maximum(np.minimum(one, other), np.minimum(np.maximum(one, other), third))


def _agreed(one: Floats, other: Floats) -> Floats:
    """The smaller of two values of the same sign, and zero otherwise."""
    return _median_of_three(one, other, 0)
