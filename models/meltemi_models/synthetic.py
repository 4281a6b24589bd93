"""Made-up assets with known causes, for the demo, the tests and trying the library."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, HOUR, YEAR, Period, weekdays, year_angle
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.sun import Sun
from meltemi_models.data.weather_runs import Runs
from meltemi_models.features.filters import linear_reservoir
from meltemi_models.kinds.solar.panel import Panel, Sky
from meltemi_models.site import Site

if TYPE_CHECKING:
    import pandas as pd

SITES = {
    "load": Site(kind="load", timezone="Europe/Athens", resolution="PT15M", unit="MW"),
    "wind": Site(kind="wind", timezone="Europe/Athens", resolution="PT1H", unit="MW", capacity=30),
    "solar": Site(
        kind="solar", timezone="Europe/Athens", resolution="PT1H", unit="MW", capacity=60, latitude=38, longitude=23.7
    ),
    "aquifer": Site(kind="aquifer", timezone="Europe/Athens", resolution="P1D", unit="m", latitude=38),
    "inflow": Site(kind="inflow", timezone="Europe/Athens", resolution="P1M", unit="m3/s"),
}
# The drawdown in metres that pumping at a steady rate of 1 ends in, and the days over which it builds up.
DRAWDOWN, DRAWDOWN_DAYS = 0.001, 60


@dataclass(frozen=True)
class _World:
    site: Site
    period: Period
    random: np.random.Generator

    def wander(self, seconds: float) -> Floats:
        """Noise of unit spread that changes over about this time."""
        steps = seconds / self.period.grid.step.length
        keep = np.exp(-1 / steps)
        return np.asarray(
            linear_reservoir(self.random.standard_normal(len(self.period)), steps) * np.sqrt((1 + keep) / (1 - keep))
        )

    @property
    def summer(self) -> Floats:
        return np.asarray(-np.cos(year_angle(self.period.middles) - 0.3))

    @property
    def hour(self) -> Floats:
        return (self.period.wall + self.period.grid.step.length / 2) % DAY / HOUR


def synthetic(site: Site, now: int, days: float, seed: int = 0) -> History:
    """`days` of readings up to `now`. Load, wind and solar also get a daily weather run, which has errors."""
    world = _World(site, site.grid.covering(now - int(days * DAY), now + 4 * DAY), np.random.default_rng(seed))
    makers = {"load": _load, "wind": _wind, "solar": _solar, "aquifer": _aquifer, "inflow": _inflow}
    readings, forecasts = makers[site.kind](world)
    starts = world.period.starts
    if site.traits.bounds == "capacity":
        readings[site.target] = readings[site.target] * site.capacity_at(starts)
    # Each run is issued at 04:00, for its own day and the next two.
    midnights = [
        site.market.days.start(site.market.days.number(starts) - early) for early in range(3 if forecasts else 0)
    ]
    runs = Runs.merge(
        (midnight + 4 * HOUR, starts, {name: values.round(2) for name, values in forecasts.items()})
        for midnight in midnights
    )
    return History.known_at(
        now, site, {name: Series(starts, values.round(3)) for name, values in readings.items()}, runs
    )


def synthetic_frames(site: Site, until: str, days: float) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """The readings and the weather runs, as `Forecaster.fit` takes them."""
    import pandas as pd  # slow to import

    history, texts = synthetic(site, site.clock.parse(until), days), site.clock.texts
    columns = {name: pd.Series(series.values, texts(series.times)) for name, series in history.readings.items()}
    weather = {"issued_at": texts(history.runs.issued), "time": texts(history.runs.times), **history.runs.columns}
    return pd.DataFrame(columns).rename_axis("time").reset_index(), pd.DataFrame(weather)


def _temperature(world: _World) -> Floats:
    by_hour = 4 * np.sin((world.hour - 9) * np.pi / 12) * (world.site.step < DAY)
    return np.asarray(18 + 9 * world.summer + 3 * world.wander(4 * DAY) + by_hour)


def _activity(world: _World) -> Floats:
    """A trough before dawn, a working day that weekends mostly lack, and a peak after dusk."""
    wall, hour = world.period.wall, world.hour
    if world.site.step >= DAY:
        return np.where(weekdays(wall // DAY) >= 5, 1.1, 1.25)

    def peak(at: Floats | float, hours: float) -> Floats:
        return np.asarray(np.exp(-((((hour - at + 12) % 24 - 12) / hours) ** 2)))

    at_home = 1.04 - 0.2 * peak(4, 3.5) + 0.08 * peak(12.5, 3) + 0.24 * peak(20 + 0.8 * world.summer, 2.5)
    # Work starts and ends in the trough, so that one day runs into the next without a step.
    since_trough = (hour - 4) % 24
    at_work = expit((since_trough - 3.5) / 0.6) * expit((17 - since_trough) / 1.8)
    is_workday = weekdays((wall + world.site.step // 2 - 4 * HOUR) // DAY) < 5
    return np.asarray(at_home + 0.2 * at_work * is_workday)


def _load(world: _World) -> tuple[dict[str, Floats], dict[str, Floats]]:
    temperature = _temperature(world)
    # Buildings warm and cool over hours.
    felt = linear_reservoir(temperature, 2 * HOUR / world.site.step, temperature[0])
    weather = 1 + 0.025 * np.maximum(felt - 22, 0) + 0.02 * np.maximum(14 - felt, 0)
    noise = 1 + 0.015 * world.wander(10 * DAY) + 0.01 * world.wander(3 * HOUR)
    load = 300 * _activity(world) * weather * noise
    return {"load": load, "temperature": temperature}, {"temperature": temperature + 0.7 * world.wander(12 * HOUR)}


def _wind(world: _World) -> tuple[dict[str, Floats], dict[str, Floats]]:
    east, north = 2 + 5 * world.wander(1.5 * DAY), -3 + 5 * world.wander(1.5 * DAY)
    speed = np.hypot(east + world.wander(5 * HOUR), north + world.wander(5 * HOUR))
    # A ridge speeds up the wind from one side and shelters the farm from the other.
    speed *= 1 + 0.2 * np.sin(np.arctan2(east, north))
    share = np.clip((speed**3 - 27) / (12**3 - 27), 0, 1) * (0.97 + 0.01 * world.wander(HOUR))
    return {"power": share, "wind_speed": speed}, {"wind_u_100m": east, "wind_v_100m": north}


def _solar(world: _World) -> tuple[dict[str, Floats], dict[str, Floats]]:
    sun, temperature = Sun.over(world.site, world.period), _temperature(world)
    # Fronts are forecast, and the clouds that they bring only roughly.
    fronts = 1.3 * world.wander(1.5 * DAY) - 1.2 - 1.1 * world.summer
    clouds = fronts + 0.7 * world.wander(6 * HOUR) + 0.5 * world.wander(HOUR)
    radiation, forecast = (sun.clear * (1 - 0.85 * expit(1.5 * each)) for each in (clouds, fronts))
    panel = replace(Panel.usual_at(world.site), size=1.1)
    share = panel.unclipped(Sky(sun, radiation, temperature).light()) * (1 + 0.01 * world.wander(DAY))
    return {"power": np.minimum(share, 1)}, {"radiation": forecast, "temperature": temperature}


def _aquifer(world: _World) -> tuple[dict[str, Floats], dict[str, Floats]]:
    days = world.period.grid.step.length / DAY
    rain = days * np.maximum(world.wander(2 * DAY) - 0.6 - 0.4 * world.summer, 0) * 12
    evaporation = days * (2.5 + 2 * world.summer)
    pumping = np.maximum(800 + 250 * world.summer + 350 * linear_reservoir(world.wander(YEAR / 2), 10 / days), 0)
    recharge = linear_reservoir(np.maximum(rain - evaporation, 0) / days, 45 / days, 1.5)
    head = (
        42
        + 0.6 * recharge
        - DRAWDOWN * linear_reservoir(pumping, DRAWDOWN_DAYS / days, 800)
        + 0.05 * world.wander(40 * DAY)
    )
    return {"head": head, "precipitation": rain, "evaporation": evaporation, "pumping": pumping}, {}


def _inflow(world: _World) -> tuple[dict[str, Floats], dict[str, Floats]]:
    return {
        "inflow": 80 * np.exp(-0.8 * world.summer + 0.35 * world.wander(YEAR / 2) + 0.1 * world.wander(5 * DAY))
    }, {}
