"""What the recent residuals of the load model looked like from each past day's origin."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, lagged, mean_of_known, spread
from meltemi_models.basics.periods import weekdays
from meltemi_models.features.calendar import Calendar
from meltemi_models.features.filters import ewma
from meltemi_models.kinds.load.days import around

# The means before the origin, by their length in hours.
WINDOWS = {"last": 0, "1h": 1, "3h": 3, "10h": 10, "24h": 24, "week": 168}
# In days. A forecast is a change from the anchor: the recent mean in its slot.
ANCHOR_HALF_LIFE = 4


class SameDayType(NamedTuple):
    """Of the latest working days, or of the latest days off."""

    mean: Floats
    last: Floats
    median_of_three: Floats


@dataclass
class LagFeatures:
    """Each day stands for one origin, at `slot`. The calendar runs on past the last of them.

    Arrays are [day, member, slot], and in units of each member's `scale`: the size of its usual innovation.
    """

    slot: int
    calendar: Calendar

    def fit(self, residuals: Floats, scale: Floats | None = None) -> Self:
        """From residuals that are known up to the last day's origin."""
        self.days, self.members, self.slots = residuals.shape
        self.off = self.calendar.off[:, None, None]
        filled, off = self._filled(residuals), self.off[: self.days]
        of_workdays, of_days_off = self._same_day_type(filled, ~off), self._same_day_type(filled, off)
        innovation = filled - lagged(np.where(off, of_days_off.mean, of_workdays.mean), 1)
        if scale is None:
            scale = np.array([[spread(innovation[-365:, n])] for n in range(self.members)], np.float32)
        self.scale, self.residuals, self.filled = scale, residuals / scale, filled / scale
        self.workdays, self.days_off = (
            SameDayType(*(part / scale for part in each)) for each in (of_workdays, of_days_off)
        )
        self.latest = self._latest(self.filled)
        self.anchor, self.slow = (_mean(self.latest, days) for days in (ANCHOR_HALF_LIFE, 20))
        self.levels, self.innovations = self._before_origin(self.filled), self._before_origin(innovation / scale)
        weekly = self.filled - ndimage.uniform_filter1d(self.filled, 7, axis=0, mode="nearest", origin=3)
        by_week = np.concatenate([np.zeros((-self.days % 7, *weekly.shape[1:]), np.float32), weekly])
        self.weekly = _mean(by_week.reshape(-1, 7, *weekly.shape[1:]), 1.8).reshape(by_week.shape)[-self.days :]
        departure = self.filled - _mean(_running_median(self.filled, 1), 3)
        self.weekly_median = _running_median(departure, 7)
        self.at_any_lead = self._at_any_lead()
        return self

    def target(self, ahead: int) -> Floats:
        """The residuals that each origin has to forecast, less its anchor."""
        later = np.full_like(self.anchor, np.nan)
        later[: max(self.days - ahead, 0)] = self.residuals[ahead:]
        later[: min(8, self.days // 5)] = np.nan
        later[..., : self.slot + 1 if ahead == 0 else 0] = np.nan
        return later - self.anchor

    def leads_to(self, ahead: int) -> Ints:
        """How many slots lie between the origin and each slot of a day."""
        first = ahead * self.slots - self.slot
        return np.arange(first, first + self.slots)

    def transform(self, ahead: int) -> dict[str, Floats]:
        """For the day `ahead` of each origin. A feature that is the same along an axis has a length of 1 there."""
        off, off_now = self.off[ahead : ahead + self.days], self.off[: self.days]
        by_type = SameDayType(*(np.where(off, *both) for both in zip(self.days_off, self.workdays, strict=True)))
        mean, innovation = self.levels, self.innovations
        features = self.at_any_lead | {
            "same weekday": self._same_weekday(self.filled, ahead) - self.anchor,
            "weekly pattern": self._same_weekday(self.weekly, ahead),
            "day type mean": by_type.mean - self.anchor,
            "day type last": by_type.last - self.anchor,
            "day type median": by_type.median_of_three - self.anchor,
            "day type last less median": _clipped(by_type.last - by_type.median_of_three),
        }
        features["same weekday's median"] = self._same_weekday(self.weekly_median, ahead)
        features |= {f"{name} clipped": _clipped(features[name]) for name in ("same weekday", "day type mean")}

        # What carries over differs between working days and days off, and across the change between them.
        usual_now = lagged(np.where(off_now, self.days_off.mean, self.workdays.mean), 2)
        off_at_lag = self._latest(np.broadcast_to(off_now, (self.days, 1, self.slots)))
        features["day off * 24h less week"] = off * (mean["24h"] - mean["week"])
        for name in ("lag 1 day", "innovation 3h", "day type mean"):
            features[f"day off * {name}"] = np.float32(0.7) * off * features[name]
        features["type changes * 3h less week"] = (off != off_now) * (mean["3h"] - mean["week"])
        features["type changes * innovation 3h"] = (off != off_now) * innovation["3h"]
        features["type changes * lag less usual"] = (off != off_now) * (self.latest - usual_now)
        features["lag of other type"] = (off != off_at_lag) * features["lag 1 day"]

        hours = np.maximum(self.leads_to(ahead) * 24 / self.slots, 0, dtype=np.float32)
        if hours[0] < 12:
            for fading in (1, 4):
                features[f"innovation fading in {fading}h"] = 3 * innovation["last"] * np.exp(-hours / fading)
            features["innovation's trend"] = 3 * (innovation["last"] - innovation["1h"]) * np.exp(-hours / 2)
        return features

    def _at_any_lead(self) -> dict[str, Floats]:
        yesterday, day_before = lagged(self.filled, 1), lagged(self.latest, 1)
        levels = {"lag 1 day": self.latest, "lag 2 days": day_before, "slow mean": self.slow}
        levels["slowest mean"] = _mean(self.latest, 60)
        features = {name: each - self.anchor for name, each in levels.items()} | self._at_other_hours(yesterday)
        features |= {f"innovation {window}": self.innovations[window] for window in ("last", "3h", "24h")}
        weekday = weekdays(self.calendar.days[: self.days])[:, None, None]
        features |= {f"weekday {n}": np.float32(0.5) * (weekday == n) for n in range(7)}

        # A lone innovation is mostly noise or an unlisted holiday, so it comes clipped too. Two that agree are a break.
        for name in ("innovation 3h", "innovation 24h", "lag 1 day"):
            features[f"{name} clipped"] = _clipped(features[name])
        for window, limit in (("3h", 2.5), ("24h", 2)):
            innovation = self.innovations[window]
            features[f"innovation {window} in excess"] = innovation - innovation.clip(-limit, limit)
        features["two innovations agree"] = _agreed(self.innovations["3h"], lagged(self.innovations["3h"], 1))
        before = lagged(self.anchor, 2)
        features["two days agree"] = _agreed(self.latest - before, day_before - before)
        features["day and hours agree"] = _agreed(self.innovations["3h"], features["lag 1 day"])
        return features

    def _at_other_hours(self, yesterday: Floats) -> dict[str, Floats]:
        """A stiff fit's residuals keep part of the daily shape, so there each is set against its own recent mean."""
        levels = {f"mean {window}": self.levels[window] for window in ("last", "3h", "10h", "24h", "week")} | {
            "yesterday at origin": lagged(self.levels["last"], 1),
            "midnight": yesterday[..., -1:],
            "yesterday smoothed": around(yesterday, hours=2),
            "anchor at origin": self.anchor[..., self.slot, None],
        }
        own = {name: _mean(each, ANCHOR_HALF_LIFE) for name, each in levels.items()}
        own["yesterday at origin"] = own["mean last"]
        is_stiff = (np.arange(self.members) % 2 == 1)[:, None]
        own["anchor at origin"] = own["mean last"]
        return {name: each - np.where(is_stiff, own[name], self.anchor) for name, each in levels.items()}

    def _filled(self, residuals: Floats) -> Floats:
        """A gap takes the mean of the days before. The hours after the last origin are never looked at."""
        filled = residuals.astype(np.float32)
        filled[-1, :, self.slot + 1 :] = filled[max(self.days - 2, 0), :, self.slot + 1 :]
        if np.isfinite(filled).all():
            return filled
        overall = np.nan_to_num(mean_of_known(residuals.swapaxes(1, 2).reshape(-1, self.members)))
        return coalesce(residuals, coalesce(ewma(residuals, 4), overall[:, None])).astype(np.float32)

    def _latest(self, values: Floats) -> Floats:
        """For each origin, the newest value in each slot."""
        return self._split(values, 0, 1)

    def _same_weekday(self, values: Floats, ahead: int) -> Floats:
        return self._split(values, -ahead % 7, 7 - ahead % 7)

    def _split(self, values: Floats, early: int, late: int) -> Floats:
        """So many days ago for the slots up to the origin's, and so many for the rest."""
        cut = self.slot + 1
        return np.concatenate([lagged(values[..., :cut], early), lagged(values[..., cut:], late)], axis=-1)

    def _same_day_type(self, filled: Floats, chosen: Mask) -> SameDayType:
        rows = np.flatnonzero(chosen) if chosen.any() else np.arange(self.days)
        last = filled[rows]
        mean, median = _mean(last, 1.5), _running_median(last, 1)
        newest = np.maximum(rows.searchsorted(np.arange(self.days), side="right") - 1, 0)
        return SameDayType(*(self._latest(each[newest]) for each in (mean, last, median)))

    def _before_origin(self, values: Floats) -> dict[str, Floats]:
        totals = np.zeros((self.members, self.days * self.slots + 1))
        np.cumsum(values.swapaxes(0, 1).reshape(self.members, -1), axis=1, dtype=float, out=totals[:, 1:])
        lengths = np.array([[max(hours * self.slots // 24, 1)] for hours in WINDOWS.values()])
        ends = np.arange(self.days)[None] * self.slots + self.slot + 1
        starts = np.maximum(ends - lengths, 0)
        means = ((totals[:, ends] - totals[:, starts]) / (ends - starts)).astype(np.float32)
        return dict(zip(WINDOWS, means.transpose(1, 2, 0)[..., None], strict=True))


def _mean(values: Floats, half_life: float) -> Floats:
    return ewma(values, half_life).astype(np.float32, copy=False)


def _clipped(values: Floats) -> Floats:
    return values.clip(-1, 1)


def _running_median(values: Floats, apart: int) -> Floats:
    """Of three rows, so many apart."""
    return _median_of_three(values, lagged(values, apart), lagged(values, 2 * apart))


def _median_of_three(one: Floats, other: Floats, third: Floats | float) -> Floats:
    return np.maximum(np.minimum(one, other), np.minimum(np.maximum(one, other), third))


def _agreed(one: Floats, other: Floats) -> Floats:
    """The smaller of two values of the same sign, and zero otherwise."""
    return _median_of_three(one, other, 0)
