"""The sun over a site, and the radiation that an asset's inputs describe."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, mean_of_known
from meltemi_models.basics.periods import DAY, MINUTE, YEAR, Period
from meltemi_models.basics.variables import variable
from meltemi_models.site import Site

# An interval is sampled this often. The limit is a prime, so that a month's samples fall at every time of day.
SAMPLED_EVERY, MAX_MOMENTS = 20 * MINUTE, 1009
DEGREES_A_SECOND = 360 / DAY
# The share of clear-sky radiation that a full cover of cloud lets through.
OVERCAST = 0.35
# With the sun lower than this, an inverter may be asleep.
WAKING_ZENITH = 87


@dataclass(frozen=True)
class Sun:
    """Its place in degrees, as [interval, moment]: at evenly spaced moments, since it moves within an interval."""

    zenith: Floats
    azimuth: Floats
    is_up: Mask
    """Whether it is above the horizon at any time in each interval."""

    @staticmethod
    def over(site: Site, period: Period) -> "Sun":
        return Sun.between(site, period.starts, period.edges[1:])

    @staticmethod
    def between(site: Site, starts: Ints, ends: Ints) -> "Sun":
        from pvlib import solarposition  # slow to import, and only solar assets need it

        assert site.latitude is not None and site.longitude is not None  # noqa: PT018
        lengths = (ends - starts)[:, None]
        count = int(np.clip(np.ceil(np.median(lengths) / SAMPLED_EVERY), 1, MAX_MOMENTS)) if len(starts) else 1
        moments = starts[:, None] + lengths * (np.arange(count) + 0.5) / count
        # By the mean year, so that leap days do not move the seasons.
        day = 1 + 365 * (moments % YEAR) / YEAR
        declination, latitude = solarposition.declination_spencer71(day), np.radians(site.latitude)
        solar_time = moments + MINUTE * solarposition.equation_of_time_spencer71(day)
        hour_angle = np.radians((solar_time * DEGREES_A_SECOND + site.longitude) % 360 - 180)
        zenith = solarposition.solar_zenith_analytical(latitude, hour_angle, declination)
        azimuth = solarposition.solar_azimuth_analytical(latitude, hour_angle, declination, zenith)
        # Around each moment the sun is highest at the time that is nearest to noon.
        towards_noon = np.maximum(np.abs(hour_angle) - np.radians(lengths / count / 2 * DEGREES_A_SECOND), 0)
        highest = solarposition.solar_zenith_analytical(latitude, towards_noon, declination)
        return Sun(np.degrees(zenith), np.degrees(azimuth), (highest < np.pi / 2).any(axis=1))

    def __getitem__(self, rows: slice | Mask | Ints) -> "Sun":
        return Sun(self.zenith[rows], self.azimuth[rows], self.is_up[rows])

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


def with_nights(values: Floats, period: Period, site: Site, times: Ints) -> Floats:
    """Output with zeros for the nights that a logger slept through, from the first of its rows at these times on."""
    rows = np.flatnonzero(np.isnan(values) & (period.starts >= times[0]) & (period.starts < times[-1] + DAY))
    filled = values.copy()
    if len(rows):
        sun = Sun.between(site, period.starts[rows], period.edges[rows + 1])
        filled[rows[sun.zenith.min(axis=1) > WAKING_ZENITH]] = 0
    return filled


def daylight_seconds(site: Site, start: int, end: int) -> int:
    """For how long in between the sun stood high enough to wake any inverter. Over a year counts as one."""
    starts = np.arange(max(start, end - YEAR), end, SAMPLED_EVERY)
    return SAMPLED_EVERY * int((Sun.between(site, starts, starts + SAMPLED_EVERY).zenith < WAKING_ZENITH).sum())
