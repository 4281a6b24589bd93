"""Likely mistakes in a solar plant's data, which show against the sun's path."""

import numpy as np

from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.basics.variables import variable
from meltemi_models.data.series import Series, usual_gap
from meltemi_models.data.sun import Sun
from meltemi_models.site import Site

ROWS_SAMPLED, MAX_SPACING = 500, 3 * HOUR
# Clear-sky radiation at noon, in W/m², under which it is winter.
DARK_SEASON = 500
# The share of sunlight that may be booked at night, and the least share of a clear sky's that any day has.
MAX_DARK_SHARE, MIN_CLEARNESS = 0.03, 0.01
# Output starts and ends with daylight whichever way panels face, to within so many hours.
MAX_HOURS_OFF_NOON = 0.65


def is_dark_season(site: Site, times: Ints) -> bool:
    """Whether the sun is so low that dull weeks, or snow, leave a solar plant with next to nothing."""
    if not site.follows_sun:
        return False
    return bool(np.quantile(Sun.between(site, times, times + site.step).clear, 0.98) < DARK_SEASON)


def against_the_sun(name: str, series: Series, site: Site, *, measured: bool) -> str | None:
    """Output or radiation whose day is not the sun's, or radiation that is far too weak for it."""
    is_radiation = variable(name).quantity.name == "radiation"
    if not (is_radiation or name == site.target) or (gap := usual_gap(series.times[-200:])) > MAX_SPACING:
        return None
    # Snow can cover a pyranometer for days, but a forecast's last day shows what its feed sends now.
    lately = series.between(series.times[-1] - (30 * DAY if measured else DAY), series.times[-1] + 1)
    if is_radiation and _is_too_weak(lately, site, gap):
        return "It is far too weak for daylight. It must be in W/m²."
    if series.times[-1] - series.times[0] < 2 * DAY:
        return None
    # At random, since a stride could fall in step with the day.
    sample = series[np.random.default_rng(0).integers(len(series), size=ROWS_SAMPLED)]
    values = sample.values.clip(0, max(float(np.quantile(sample.values, 0.98)), 0))
    # A panel that faces east has an early peak, but no plant has output in the dark, unless its meter is stuck.
    at_night = values[Sun.between(site, sample.times, sample.times + gap).zenith.min(axis=1) > 95]
    if at_night.sum() > MAX_DARK_SHARE * values.sum() and len(np.unique(at_night)) > 5:
        return (
            f"{at_night.sum() / values.sum():.0%} of it comes at night. Check the time zone of its times, "
            "and the asset's latitude and longitude, which are negative to the south and west."
        )
    return None


def _is_too_weak(radiation: Series, site: Site, gap: int) -> bool:
    if radiation.values.max() > 20:
        return False
    clear = Sun.between(site, radiation.times, radiation.times + gap).clear.max()
    return bool(clear > 100 and radiation.values.max() < MIN_CLEARNESS * clear)


def off_noon(output: Series, site: Site) -> str | None:
    """Output or radiation that is not centred on noon, as when times mark the ends of their intervals."""
    output = output[np.isfinite(output.values)]
    if len(output) < ROWS_SAMPLED or (gap := usual_gap(output.times[-200:])) > HOUR:
        return None
    running = output[output.values > 0.005 * np.quantile(output.values, 0.98)]
    if len(running) < ROWS_SAMPLED / 2:
        return None
    running = running[:: len(running) // 20_000 + 1]
    sun = Sun.between(site, running.times, running.times + gap)
    hours = float(np.degrees(sun.hour_angle.mean())) / 15
    # A hill can shorten a morning, but cannot lengthen an evening.
    if abs(hours) < MAX_HOURS_OFF_NOON or sun.is_up.mean() > 0.98:
        return None
    return (
        f"Its day comes about {abs(hours):.1f} hours {'later' if hours > 0 else 'earlier'} than the sun's. "
        "Check its time zone, and whether its times mark the start or the end of an interval."
    )
