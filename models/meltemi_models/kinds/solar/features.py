"""What the learners see of each interval: the sun, the forecast sky, and how the plant has been doing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, ratio
from meltemi_models.basics.periods import HOUR
from meltemi_models.basics.variables import variable
from meltemi_models.kinds.solar.plant import Plant
from meltemi_models.kinds.solar.tracking import peak, performance
from meltemi_models.site import Site

QUANTITIES = ("cloud_cover", "humidity", "precipitation", "wind_speed", "wind_u", "wind_v")
# Added to a clear sky's output and radiation before dividing by them, so that dawn does not give wild ratios.
DAWN_SHARE, DAWN_RADIATION = 0.03, 20
# Half-lives in days. Snow comes and goes in one, and soiling or growth takes weeks.
DAY_MEMORY, WEEK_MEMORY = 1, 7
LEVEL_RANGE = (0.05, 2)
# Clouds come earlier or later than forecast, so variables are averaged over each of these windows, in hours.
WINDOWS = (1, 4, 12)


def is_feature(site: Site, name: str) -> bool:
    return variable(name).quantity.name in QUANTITIES or (name in site.inputs and site.is_input(name))


@dataclass(frozen=True)
class SolarFeatures:
    others: Mapping[str, bool]
    """The variables besides radiation, each with whether it follows the sun."""
    seasonal: bool
    """Whether to show what tells the season, which misleads until more than one has been seen."""

    @staticmethod
    def of(plant: Plant, rows: Ints, *, seasonal: bool) -> "SolarFeatures":
        others, is_up = {}, plant.sun.is_up
        for name, values in plant.inputs.items():
            if is_feature(plant.history.site, name) and np.isfinite(values[rows]).mean() > 0.5:
                others[name] = _follows_sun(values[is_up], values[~is_up])
        return SolarFeatures(others, seasonal)

    def transform(self, plant: Plant, rows: Ints, seen: Ints) -> tuple[dict[str, Floats], Floats]:
        """The columns of some rows, given the last row that each has `seen`; and the output that each is a share of."""
        sun, step = plant.sun, plant.history.site.step
        week, best = (np.clip(each[seen], *LEVEL_RANGE) for each in (performance(plant, WEEK_MEMORY), peak(plant)))
        level, hour = np.sqrt(week * best), max(HOUR // step, 1)
        clear, expected = (np.minimum(each[rows], plant.ceiling) for each in (plant.clear, plant.expected))
        scale = np.minimum(plant.clear[rows] * level, plant.ceiling) + DAWN_SHARE
        clearness = plant.radiation / (sun.clear + DAWN_RADIATION)
        in_high_sun = np.where(sun.zenith.min(axis=1) < 80, clearness, np.nan)
        changes = np.abs(in_high_sun - np.roll(in_high_sun, hour))
        columns = {
            "index": expected / (clear + DAWN_SHARE),
            "expected": expected,
            "clear": clear,
            "east": np.sin(np.radians(sun[rows].azimuth)).mean(axis=1),
            "daylight": 1 - DAWN_SHARE / scale,
            "clearness": clearness[rows],
            "clearness before": clearness.take(rows - hour, mode="clip"),
            "clearness after": clearness.take(rows + hour, mode="clip"),
            "unsteadiness": np.nan_to_num(_around(changes, 4 * HOUR / step))[rows],
            "last day": performance(plant, DAY_MEMORY)[seen] / level,
        }
        if self.seasonal:
            columns |= {"zenith": sun.zenith[rows].mean(axis=1), "temperature": plant.sky.air[rows]}
        for name, follows_sun in self.others.items():
            values = plant.inputs.get(name, np.full(len(plant.period), np.nan))
            # The root keeps a downpour from drowning the difference between dry and drizzle.
            values = values / (sun.clear + DAWN_RADIATION) if follows_sun else np.sign(values) * np.sqrt(np.abs(values))
            columns |= {f"{name} over {hours} h": _around(values, hours * HOUR / step)[rows] for hours in WINDOWS}
        return columns, scale


def _around(values: Floats, rows: float) -> Floats:
    """The mean of the known values in a window of about so many rows, centred on each."""
    size, known = 2 * round(rows / 2) + 1, np.isfinite(values)
    totals, counts = (ndimage.uniform_filter1d(each, size) for each in (np.where(known, values, 0), known * 1.0))
    return ratio(totals, np.where(counts > 1e-9, counts, 0))


def _follows_sun(by_day: Floats, by_night: Floats) -> bool:
    """As direct radiation does, which says most as a share of a clear sky's."""
    day, night = (np.abs(each[np.isfinite(each)]) for each in (by_day, by_night))
    return bool(len(night) and night.mean() < 0.05 * day.mean())
