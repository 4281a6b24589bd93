"""From the light in the sky to a plant's output, and the panel that best explains its readings.

pvlib splits radiation into beam and diffuse light (Erbs) and turns it onto the panel under an isotropic sky.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.sun import Sun, quantity_in, radiation_in
from meltemi_models.site import Site

Mount = Literal["fixed", "east-west", "tracking"]

STANDARD_LIGHT, STANDARD_TEMPERATURE, USUAL_AIR = 1000, 25, 15
# Cells warm by so many degrees for each W/m², and lose this share of their power for each degree.
WARMING, LOSS_PER_DEGREE = 0.03, 0.004
# Near the horizon a small error of timing would pass for a sky many times as bright as a clear one.
MAX_CLEARNESS = 1.3
USUAL_SIZE = 0.95
MIN_ROWS_CLIPPED = 100
ROWS_FITTED, MAX_STEP_OF_SHAPE = 1500, 3 * HOUR
# Errors beyond this share of capacity are the weather's, and say little of the panel.
ROBUST_FROM = 0.05
# Another mount must have less than this share of a fixed one's loss.
MOUNT_MARGIN = 0.97
# How far a tracker turns about its north-south axis, in degrees, and the share of the ground that its rows cover.
TRACKER_REACH, GROUND_COVER = 55, 0.35
# The usual angles count for as much as this many days of readings that no panel explains, and less as one does.
USUAL_PANEL_DAYS = 60


@dataclass(frozen=True)
class Sky:
    """`radiation` is on level ground, with gaps where it is not known. `air` is a temperature, without gaps."""

    sun: Sun
    radiation: Floats
    air: Floats

    @staticmethod
    def of(sun: Sun, inputs: Mapping[str, Floats]) -> "Sky":
        air = quantity_in(inputs, "temperature", len(sun.is_up))
        return Sky(sun, radiation_in(inputs, sun), np.nan_to_num(air, nan=USUAL_AIR))

    def __getitem__(self, rows: slice | Mask | Ints) -> "Sky":
        return Sky(self.sun[rows], self.radiation[rows], self.air[rows])

    def cleared(self) -> "Sky":
        return replace(self, radiation=self.sun.clear)

    def light(self) -> "Light":
        from pvlib.irradiance import erbs  # slow to import

        clearness = np.minimum(self.radiation / (self.sun.clear + 1e-6), MAX_CLEARNESS)
        level = clearness[:, None] * self.sun.clear_at_moments
        # On an equinox: the distance to the sun is not in the clear sky either.
        parts = erbs(np.nan_to_num(level), self.sun.zenith, 93)
        return Light(self.sun, level, np.minimum(parts["dni"], STANDARD_LIGHT), parts["dhi"], self.air[:, None])


@dataclass(frozen=True)
class Light:
    """In W/m², as [interval, moment]: on level ground, in the beam, and from the rest of the sky."""

    sun: Sun
    level: Floats
    beam: Floats
    diffuse: Floats
    air: Floats

    def on(self, tilt: Floats | float, azimuth: Floats | float) -> Floats:
        from pvlib.irradiance import get_total_irradiance

        parts = get_total_irradiance(
            tilt, azimuth, self.sun.zenith, self.sun.azimuth, self.beam, self.level, self.diffuse, albedo=0.2
        )
        return np.asarray(parts["poa_global"])


@dataclass(frozen=True)
class Panel:
    """`size` is the output in standard light and `ceiling` the most that inverters pass, as shares of capacity."""

    tilt: float
    azimuth: float
    size: float = USUAL_SIZE
    mount: Mount = "fixed"
    ceiling: float = 1

    @staticmethod
    def usual_at(site: Site) -> "Panel":
        """As the settings say, else facing the equator at the tilt that plants have at such a latitude."""
        latitude = site.latitude or 0
        tilt, azimuth = float(np.clip(0.8 * abs(latitude), 10, 35)), 180 if latitude >= 0 else 0
        return Panel(tilt if site.tilt is None else site.tilt, azimuth if site.azimuth is None else site.azimuth)

    def unclipped(self, light: Light) -> Floats:
        """As a share of capacity in each interval, with gaps where the radiation is not known."""
        falling = self._irradiance(light)
        efficiency = 1 - LOSS_PER_DEGREE * (light.air + WARMING * falling - STANDARD_TEMPERATURE)
        return np.asarray(self.size * (efficiency * falling).mean(axis=1) / STANDARD_LIGHT)

    def _irradiance(self, light: Light) -> Floats:
        from pvlib.tracking import singleaxis

        match self.mount:
            case "fixed":
                return light.on(self.tilt, self.azimuth)
            case "east-west":
                return (light.on(self.tilt, 90) + light.on(self.tilt, 270)) / 2
            case "tracking":
                sun = light.sun
                turned = singleaxis(sun.zenith.ravel(), sun.azimuth.ravel(), max_angle=self.tilt, gcr=GROUND_COVER)
                tilt, azimuth = (np.nan_to_num(turned[name]) for name in ("surface_tilt", "surface_azimuth"))
                return light.on(tilt.reshape(sun.zenith.shape), azimuth.reshape(sun.zenith.shape))


def fit_panel(site: Site, sky: Sky, share: Floats) -> Panel:
    """From daylight rows with a reading. Without radiation, it is the panel that the best of them show."""
    is_known = np.isfinite(sky.radiation)
    is_cleared = bool(is_known.mean() < 0.25)
    rows = np.flatnonzero(is_known | is_cleared)
    days = len(rows) * site.step / (DAY / 2)
    rows = np.random.default_rng(0).permutation(rows)[:ROWS_FITTED]
    sample = _Sample((sky.cleared() if is_cleared else sky)[rows].light(), share[rows], is_cleared)
    usual = replace(Panel.usual_at(site), ceiling=ceiling_of(share))
    # Whole days do not show which way a panel faces.
    free = [name for name in ("tilt", "azimuth") if getattr(site, name) is None and site.step <= MAX_STEP_OF_SHAPE]
    fixed = sample.fitted(usual, free)
    if len(free) < 2:
        return fixed
    east_west = sample.fitted(replace(usual, mount="east-west", tilt=15, azimuth=90), ["tilt"])
    other = min(east_west, sample.fitted(replace(usual, mount="tracking", tilt=TRACKER_REACH), []), key=sample.loss)
    if sample.loss(other) < MOUNT_MARGIN * sample.loss(fixed):
        return other
    unexplained = min(np.var(sample.errors(fixed)) / (np.var(sample.share) + 1e-9), 1)
    return sample.fitted(_between(usual, fixed, days / (days + USUAL_PANEL_DAYS * unexplained)), [])


def _between(first: Panel, second: Panel, weight: float) -> Panel:
    """The first, turned that share of the way to the second."""
    start, end = (panel.tilt * np.exp(1j * np.radians(panel.azimuth)) for panel in (first, second))
    slope = start + weight * (end - start)
    return replace(first, tilt=float(abs(slope)), azimuth=float(np.angle(slope, deg=True) % 360))


@dataclass(frozen=True)
class _Sample:
    light: Light
    share: Floats
    is_cleared: bool
    """Whether the sky is only taken to be clear. Then less output than the panel's is mostly cloud."""

    def errors(self, panel: Panel) -> Floats:
        over = np.minimum(panel.unclipped(self.light), panel.ceiling) - self.share
        return np.where(over > 0, over / 5, over) if self.is_cleared else over

    def loss(self, panel: Panel) -> float:
        return float(np.hypot(1, self.errors(panel) / ROBUST_FROM).mean() - 1)

    def fitted(self, start: Panel, angles: list[str]) -> Panel:
        """With its size and some of its angles fitted."""
        from scipy.optimize import least_squares  # slow to import

        limits = {"size": (0, 3), "tilt": (0, 90), "azimuth": (start.azimuth - 180, start.azimuth + 180)}
        free = ["size", *angles]
        lows, highs = np.array([limits[name] for name in free]).T

        def panel_of(values: Floats) -> Panel:
            return Panel(**vars(start) | dict(zip(free, values.tolist(), strict=True)))

        def errors_of(values: Floats) -> Floats:
            return self.errors(panel_of(values))

        found = least_squares(
            errors_of,
            [getattr(start, name) for name in free],
            bounds=(lows, highs),
            x_scale=highs - lows,
            loss="soft_l1",
            f_scale=ROBUST_FROM,
            ftol=1e-4,
        )
        panel = panel_of(found.x)
        return replace(panel, azimuth=panel.azimuth % 360)


def ceiling_of(share: Floats) -> float:
    """Where output piles up at its top, inverters or the connection clip it."""
    if len(share) < MIN_ROWS_CLIPPED:
        return 1
    top = float(np.quantile(share, 0.995))
    piles_up = np.mean(share > 0.985 * top) > max(0.03, 2 * np.mean((share > 0.94 * top) & (share < 0.985 * top)))
    return min(top, 1) if piles_up and top > 0.2 else 1
