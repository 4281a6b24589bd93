"""The sun over a site, and the radiation that an asset's inputs describe."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, mean_of_known
from meltemi_models.basics.periods import DAY, MINUTE, YEAR, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.series import Series
from meltemi_models.site import Site

# An interval is sampled this often. The limit is a prime, so that a month's samples fall at every time of day.
SAMPLED_EVERY, MAX_MOMENTS = 20 * MINUTE, 1009
MAX_KEPT_MOMENTS = 10_000
DEGREES_A_SECOND = 360 / DAY
# The share of clear-sky radiation that a full cover of cloud lets through.
OVERCAST = 0.35
# With the sun lower than this, an inverter may be asleep. Its sleep is filled in rows of this length.
WAKING_ZENITH, SLEEP_ROW = 87, 15 * MINUTE
# With the sun this far down, not even a clock that is an hour off explains output.
DARK_ZENITH = 105
_YEAR_ROUND = np.linspace(0, YEAR, 366)


@dataclass(frozen=True)
class Sun:
    """Angles as [interval, moment]: at evenly spaced moments, since the sun moves within an interval.

    The zenith and the azimuth are in degrees, and the others in radians. pvlib is slow to import, and only solar
    assets need it.
    """

    latitude: float
    declination: Floats
    hour_angle: Floats
    zenith: Floats
    is_up: Mask
    """Whether it is above the horizon at any time in each interval."""

    @staticmethod
    def over(site: Site, period: Period) -> "Sun":
        is_small = len(period) * max(site.step, SAMPLED_EVERY) <= MAX_KEPT_MOMENTS * SAMPLED_EVERY
        return (_kept if is_small else _kept.__wrapped__)(site.latitude, site.longitude, period)

    @staticmethod
    def between(site: Site, starts: Ints, ends: Ints) -> "Sun":
        return Sun._at(site.latitude, site.longitude, starts, ends)

    @staticmethod
    def _at(north: float | None, east: float | None, starts: Ints, ends: Ints) -> "Sun":
        from pvlib.solarposition import solar_zenith_analytical

        assert north is not None and east is not None  # noqa: PT018
        lengths, latitude = (ends - starts)[:, None], np.radians(north)
        count = int(np.clip(np.ceil(np.median(lengths) / SAMPLED_EVERY), 1, MAX_MOMENTS)) if len(starts) else 1
        moments = starts[:, None] + lengths * (np.arange(count) + 0.5) / count
        into_year = moments % YEAR
        declination, ahead = (np.interp(into_year, _YEAR_ROUND, each) for each in _almanac())
        hour_angle = np.radians(((moments + ahead) * DEGREES_A_SECOND + east) % 360 - 180)
        zenith = np.degrees(solar_zenith_analytical(latitude, hour_angle, declination))
        # Around each moment the sun is highest at the time that is nearest to noon.
        towards_noon = np.maximum(np.abs(hour_angle) - np.radians(lengths / count / 2 * DEGREES_A_SECOND), 0)
        is_up = (solar_zenith_analytical(latitude, towards_noon, declination) < np.pi / 2).any(axis=1)
        return Sun(latitude, declination, hour_angle, zenith, is_up)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Sun":
        return Sun(self.latitude, self.declination[rows], self.hour_angle[rows], self.zenith[rows], self.is_up[rows])

    @cached_property
    def azimuth(self) -> Floats:
        from pvlib.solarposition import solar_azimuth_analytical

        angles = self.latitude, self.hour_angle, self.declination, np.radians(self.zenith)
        return np.asarray(np.degrees(solar_azimuth_analytical(*angles)))

    @cached_property
    def clear_at_moments(self) -> Floats:
        from pvlib.clearsky import simplified_solis

        clear, up = np.zeros_like(self.zenith), self.zenith < 90
        clear[up] = simplified_solis(90 - self.zenith[up])["ghi"]
        return clear

    @cached_property
    def clear(self) -> Floats:
        """The mean radiation on level ground under a clear sky, in W/m²."""
        return np.asarray(self.clear_at_moments.mean(axis=1))


@lru_cache(maxsize=16)
def _kept(latitude: float | None, longitude: float | None, period: Period) -> Sun:
    """One forecast asks for the same periods several times."""
    return Sun._at(latitude, longitude, period.starts, period.edges[1:])


@cache
def _almanac() -> tuple[Floats, Floats]:
    """Through the mean year, which leap days do not move: the declination, and the seconds that the sun is ahead."""
    from pvlib.solarposition import declination_spencer71, equation_of_time_spencer71

    days = 1 + 365 * _YEAR_ROUND / YEAR
    return declination_spencer71(days), MINUTE * equation_of_time_spencer71(days)


def quantity_in(inputs: Mapping[str, Floats], quantity: str, count: int) -> Floats:
    """The asset's own values, else the mean of its stations', else gaps."""
    columns = [values for name, values in inputs.items() if variable(name).quantity.name == quantity]
    anywhere = mean_of_known(np.array(columns)) if columns else np.full(count, np.nan)
    return coalesce(inputs.get(quantity, anywhere), anywhere)


def radiation_in(inputs: Mapping[str, Floats], sun: Sun) -> Floats:
    """On level ground, in W/m²: as given or else from the cover of cloud, with gaps where there is neither."""
    count = len(sun.is_up)
    cover = quantity_in(inputs, "cloud_cover", count) / 100
    return np.maximum(coalesce(quantity_in(inputs, "radiation", count), sun.clear * (1 - (1 - OVERCAST) * cover)), 0)


def is_of_the_sky(name: str) -> bool:
    """Whether a panel's output is worked out from it."""
    return variable(name).quantity.name in ("radiation", "cloud_cover", "temperature")


def with_nights(output: Series, ends: Ints, site: Site, period: Period) -> tuple[Series, Ints]:
    """Rows and their ends, with zeros for the nights of a period that a logger slept through."""
    if not len(output):
        return output, ends
    opens = np.append(output.times[0] - DAY // 2, ends).clip(period.start, period.end)
    closes = np.append(output.times, ends[-1] + DAY).clip(period.start, period.end)
    if not (counts := np.maximum(-((opens - closes) // SLEEP_ROW), 0)).any():
        return output, ends
    # The gaps of a logger that stays awake are lost readings, whose nights must not pass for perfect forecasts.
    lately = slice(output.times.searchsorted(output.times[-1] - DAY), None)
    if (Sun.between(site, output.times[lately], ends[lately]).zenith.min(axis=1) > DARK_ZENITH).any():
        return output, ends
    gap = np.repeat(np.arange(len(counts)), counts)
    starts = opens[gap] + SLEEP_ROW * (np.arange(len(gap)) - (np.cumsum(counts) - counts)[gap])
    stops = np.minimum(starts + SLEEP_ROW, closes[gap])
    asleep = Sun.between(site, starts, stops).zenith[:, 0] > WAKING_ZENITH
    places = gap[asleep]
    filled = Series(np.insert(output.times, places, starts[asleep]), np.insert(output.values, places, 0))
    return filled, np.insert(ends, places, stops[asleep])


def daylight_seconds(site: Site, start: int, end: int) -> int:
    """For how long in between the sun stood high enough to wake any inverter. Over a year counts as one."""
    starts = np.arange(max(start, end - YEAR), end, SAMPLED_EVERY)
    return SAMPLED_EVERY * int((Sun.between(site, starts, starts + SAMPLED_EVERY).zenith < WAKING_ZENITH).sum())
