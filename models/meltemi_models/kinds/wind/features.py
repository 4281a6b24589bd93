"""What the wind model sees of the weather: the forecast wind, with the hours around each row."""

from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, HOUR, Period, year_angle
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.winds import Place, Wind, wind_at, winds_of
from meltemi_models.features.calendar import named_harmonics

REACH = 12
# The inputs that hold the main speed an hour before, at the time and an hour after.
SPEEDS = slice(2, 5)
# Those that hold its eastward and northward parts.
FLOW = slice(7, 9)
SECTORS = 16
_NEAR, _BEFORE, _AFTER = (-3, 3), (-4, -1), (1, 4)


class Outlook:
    """Forecast weather in the hours around some intervals, each as its own gate saw it."""

    def __init__(self, history: History, period: Period, rows: Ints | slice = slice(None)) -> None:
        site = history.site
        offsets = np.rint(np.arange(-REACH, REACH + 1) * max(HOUR / site.step, 1)).astype(int)
        wide = period.between(period.first + offsets[0], period.stop + offsets[-1])
        own, early = history.forecast_inputs(wide), history.forecast_inputs(wide, days_early=1)
        self.winds, self._early_winds, self._own, self._early = winds_of(own), winds_of(early), own, early
        self.places = np.arange(len(period))[rows] - offsets[0] + offsets[:, None]
        days = site.delivery_days_of(wide.starts)[self.places]
        self._next_day = days > days[REACH]
        self.starts, self.wall = period.starts[rows], period.wall[rows]

    def _window(self, own: Floats | None, early: Floats | None) -> Floats:
        """[hour, row]. Hours that the gate did not see repeat the nearest that it did."""
        if own is None:
            return np.full(self.places.shape, np.nan, np.float32)
        values = np.where(self._next_day, np.nan if early is None else early[self.places], own[self.places]).astype(
            np.float32
        )
        for n in (*range(REACH + 1, 2 * REACH + 1), *range(REACH - 1, -1, -1)):
            np.copyto(values[n], values[n - 1 if n > REACH else n + 1], where=np.isnan(values[n]))
        return values

    def wind(self, place: Place) -> Wind:
        own, early = wind_at(self.winds, place), wind_at(self._early_winds, place)
        return Wind(
            *(self._window(getattr(own, part, None), getattr(early, part, None)) for part in ("speed", "east", "north"))
        )

    def other(self, quantity: str) -> Floats:
        name = next((name for name in self._own if variable(name).quantity.name == quantity), "")
        return self._window(self._own.get(name), self._early.get(name))

    def speed_at(self, place: Place) -> Floats:
        wind = wind_at(self.winds, place)
        return wind.speed[self.places[REACH]] if wind else np.full(len(self.starts), np.nan)


def _mean(window: Floats, first: int, last: int) -> Floats:
    return np.asarray(window[REACH + first : REACH + last + 1].mean(axis=0))


@dataclass(frozen=True)
class WindFeatures:
    """The places whose wind is used, the main one first, and whether there is a year to learn seasons from."""

    places: tuple[Place, ...]
    seasonal: bool

    def transform(self, outlook: Outlook) -> Floats:
        """[row, feature], with gaps for whatever is not forecast."""
        main = outlook.wind(self.places[0])
        features = _main(main) | _air(outlook, main)
        features |= named_harmonics("day", 2 * np.pi * (outlook.wall % DAY) / DAY, 2)
        features |= named_harmonics("year", year_angle(outlook.starts), int(self.seasonal))
        for place in self.places[1:]:
            describe = _other_height if place[0] == self.places[0][0] else _neighbour
            features |= {f"{name} at {place}": each for name, each in describe(outlook.wind(place), main).items()}
        return np.array(list(features.values()), np.float32).T


def sectors(flow: Floats) -> Floats:
    """[row, sector]: how nearly the wind blows that way. Wakes and hills act in sectors too narrow for harmonics."""
    angles = np.arctan2(flow[:, :1], flow[:, 1:]) - np.linspace(0, 2 * np.pi, SECTORS, endpoint=False, dtype=np.float32)
    return np.asarray(np.exp(8 * (np.cos(angles) - 1)))


def _main(wind: Wind) -> dict[str, Floats]:
    speed, flow = wind.speed, {"east": wind.east, "north": wind.north}
    distant = {"12h to 5h before": (-12, -5), "5h to 12h after": (5, 12)}
    return {
        **{f"speed {hours:+}h": speed[REACH + hours] for hours in range(-3, 4)},
        **{name: part[REACH] for name, part in flow.items()},
        **named_harmonics("direction", np.arctan2(wind.east[REACH], wind.north[REACH]), 3),
        **{f"speed within {hours}h": _mean(speed, -hours, hours) for hours in (1, 3, 6, 12)},
        "variability": speed[REACH - 3 : REACH + 4].std(axis=0),
        "ramp": _mean(speed, 1, 3) - _mean(speed, -3, -1),
        **_means(flow, {"before": _BEFORE, "after": _AFTER}),
        **_means({"speed": speed} | flow, distant),
    }


def _means(parts: dict[str, Floats], windows: dict[str, tuple[int, int]]) -> dict[str, Floats]:
    return {f"{name} {when}": _mean(part, *hours) for name, part in parts.items() for when, hours in windows.items()}


def _other_height(wind: Wind, main: Wind) -> dict[str, Floats]:
    """Shear and veer say how stable the air is."""

    def shear(first: int, last: int) -> Floats:
        return np.log((_mean(main.speed, first, last) + 0.5) / (_mean(wind.speed, first, last) + 0.5))

    turning = main.east[REACH] * wind.north[REACH] - main.north[REACH] * wind.east[REACH]
    return {
        "speed": wind.speed[REACH],
        "speed within 2h": _mean(wind.speed, -2, 2),
        "shear": shear(0, 0),
        "shear before": shear(*_BEFORE),
        "shear after": shear(*_AFTER),
        "veer": turning / (main.speed[REACH] * wind.speed[REACH] + 1),
    }


def _neighbour(wind: Wind, main: Wind) -> dict[str, Floats]:
    return {
        "speed": wind.speed[REACH],
        "east": wind.east[REACH],
        "north": wind.north[REACH],
        "speed before": _mean(wind.speed, -3, -1),
        "speed after": _mean(wind.speed, 1, 3),
        "east less main": _mean(wind.east - main.east, *_NEAR),
        "north less main": _mean(wind.north - main.north, *_NEAR),
    }


def _air(outlook: Outlook, main: Wind) -> dict[str, Floats]:
    temperature, pressure = outlook.other("temperature"), outlook.other("pressure")
    relative_density = np.nan_to_num(pressure[REACH], nan=1000) / (temperature[REACH] + 273.15) / 3.5
    return {
        "temperature": temperature[REACH],
        "temperature less the day's": temperature[REACH] - temperature.mean(axis=0),
        "warming": temperature[REACH + 1] - temperature[REACH - 1],
        "pressure": pressure[REACH],
        "pressure tendency": pressure[REACH + 3] - pressure[REACH - 3],
        # Power goes with the air's density and the cube of the speed.
        "speed at standard density": main.speed[REACH] * np.cbrt(relative_density),
    }
