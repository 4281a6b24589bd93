"""The weather that the load model sees: one series for each group of variables."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, interpolate_gaps, mean_of_known
from meltemi_models.basics.quantities import OTHER
from meltemi_models.basics.variables import variable
from meltemi_models.features.filters import ewma
from meltemi_models.kinds.load.days import Days


def group_of(name: str) -> str:
    """Stations of one quantity are averaged. Wind at another height, and each declared input, stand alone."""
    parsed = variable(name)
    if parsed.quantity is OTHER:
        return name
    quantity = parsed.quantity.name
    return (
        f"{quantity}_{parsed.height}m" if quantity.startswith("wind_") and parsed.height not in (None, 10) else quantity
    )


def learnable_groups(days: Days, forecast: Iterable[str], prefixes: str | tuple[str, ...] = "") -> frozenset[str]:
    """The groups that are known on enough of the days that have load, given the names that are ever forecast."""
    least = min(28, np.isfinite(days.load).any(axis=1).sum() / 2)
    groups = {
        group_of(name)
        for name, values in days.weather.items()
        if name.startswith(prefixes) and np.isfinite(values + days.load).any(axis=1).sum() >= least
    }
    # Weather that is measured and never forecast is of no use, unless no forecasts have come at all yet.
    return frozenset(groups & set(map(group_of, forecast)) or groups)


@dataclass(frozen=True)
class WeatherGroups:
    """Means of each station's departure from its own normal, so that a missing station does not shift them."""

    normals: dict[str, dict[str, float]]

    @staticmethod
    def of(training: Days, groups: frozenset[str]) -> "WeatherGroups":
        normals: dict[str, dict[str, float]] = {}
        for name, values in training.weather.items():
            if group_of(name) in groups:
                normals.setdefault(group_of(name), {})[name] = float(np.nanmean(values))
        return WeatherGroups(normals)

    def departures(self, days: Days, group: str) -> list[Floats]:
        missing = np.full_like(days.load, np.nan)
        return [days.weather.get(name, missing) - normal for name, normal in self.normals[group].items()]

    def transform(self, days: Days) -> dict[str, Floats]:
        return {group: mean_of_known(np.array(self.departures(days, group))) for group in self.normals}


def filled(values: Floats) -> Floats:
    """Gaps of up to a day are bridged, and longer ones count as normal weather."""
    return np.nan_to_num(interpolate_gaps(values.ravel(), values.shape[1])).reshape(values.shape).astype(np.float32)


def smoothed(values: Floats, hours: float) -> Floats:
    return ewma(values.ravel(), hours * values.shape[1] / 24).reshape(values.shape).astype(np.float32)
