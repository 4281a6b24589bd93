"""A conceptual rainfall-runoff model, and its calibration.

Snow in three bands of height feeds a soil bucket. What passes through is delayed by two linear stores, and then goes
straight to the river, through a quartic routing store as in GR4J (Perrin, Michel and Andréassian, 2003), or through a
slow linear one. The scale is fitted, so no catchment area is needed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, YEAR
from meltemi_models.features.soil import Prior, Soils, parameters_at
from meltemi_models.kinds.inflow.by_step import ByStep

SOIL = {
    "snow_below": Prior(-2, 3),
    "melt_above": Prior(-3, 3),
    "stress_point": Prior(0.2, 1),
    "melt_rate": Prior(0.6, 10, logarithmic=True),
    "capacity": Prior(20, 2000, logarithmic=True),
    "crop_factor": Prior(0.5, 2, logarithmic=True),
    "shape": Prior(1, 8, logarithmic=True),
}
ROUTING = {
    "band_spread": Prior(0, 8),  # °C from the middle band to the others
    "lag_days": Prior(0.03, 5, logarithmic=True),
    "direct_share": Prior(0, 0.5),
    "slow_share": Prior(0, 0.95),
    "slow_days": Prior(12, 700, logarithmic=True),
    "routing_size": Prior(2, 1000, logarithmic=True),  # mm
    "exchange": Prior(-0.1, 0.03),  # with other catchments: the share of a full routing store, each day
}
POPULATION, GENERATIONS = 16, 35
CALIBRATION_STEPS = ByStep(daily=13 * 365, hourly=12_000)


class Loss(NamedTuple):
    """The mean squared error of a root of the flow or, with `change_steps`, of its change over so many steps."""

    square_roots: int
    change_steps: int

    def of(self, flows: Floats, observed: Floats) -> Floats:
        simulated, observed = _root(flows, self.square_roots), _root(observed, self.square_roots)
        if steps := min(self.change_steps, len(observed) - 1):
            simulated, observed = (each[..., steps:] - each[..., :-steps] for each in (simulated, observed))
        errors = simulated - observed
        return np.asarray(np.mean(errors**2, axis=1))


# A population is calibrated on each. The flow itself minds floods most, and changes are what remains to be forecast
# once the last error is known.
LOSSES = Loss(0, 0), Loss(1, 0), Loss(2, 0), Loss(0, 7), Loss(1, 1), Loss(2, 5)


class Simulation(NamedTuple):
    """Arrays are [step, weather trace], and flows have a last axis for the parameter sets."""

    flows: Floats
    fill: Floats
    snow: Floats
    water: Floats


@dataclass(frozen=True)
class Catchments:
    """Parameter sets that are run side by side. Weather is [step, trace, (rain, evaporation, temperature)]."""

    places: Floats
    """[set, parameter]: where each lies in its range, from 0 to 1."""
    step: int
    scales: Floats

    @property
    def parameters(self) -> dict[str, Floats]:
        return parameters_at(SOIL | ROUTING, self.places)

    def usual_stores(self, weather: Floats) -> Floats:
        """[1, set, store], for the start of a record."""
        named, nothing = self.parameters, np.zeros(len(self.places))
        runoff = 0.25 * weather[: YEAR // self.step, 0, 0].mean() * DAY / self.step
        slow = runoff * named["slow_share"] * named["slow_days"]
        fill, routed = nothing + 0.5, 0.4 * named["routing_size"]
        snow_packs, lags = [nothing] * 3, [nothing] * 2
        return np.column_stack([fill, *snow_packs, *lags, routed, slow])[None]

    def _run(self, weather: Floats, stores: Floats, *, full: bool) -> tuple[Floats, Floats]:
        from meltemi_models.features.stores import runoff

        named = self.parameters
        soils = Soils(**{name: named[name] for name in SOIL}).table
        routings = np.column_stack([named[name] for name in ROUTING])
        stores = np.repeat(stores, weather.shape[1], axis=0)
        return runoff(np.ascontiguousarray(weather, float), self.step / DAY, soils, routings, stores, full), stores

    def run(self, weather: Floats, stores: Floats) -> tuple[Simulation, Floats]:
        """Every trace starts from the same stores. Also gives them as the last step left them."""
        outputs, stores = self._run(weather, stores, full=True)
        flows, *others = outputs.transpose(0, 3, 1, 2)
        return Simulation(flows * self.scales, *(each.mean(axis=-1) for each in others)), stores

    def unscaled_flows(self, weather: Floats) -> Floats:
        """[set, step]."""
        return np.asarray(self._run(weather, self.usual_stores(weather), full=False)[0][0, 0])


def calibrate(weather: Floats, flow: Floats, step: int, seed: int) -> Catchments:
    """Differential evolution, each member moving towards one of the best. `flow` has a mean of about 1."""
    steps = CALIBRATION_STEPS.at(step)
    weather, flow, random = weather[-steps:], flow[-steps:], np.random.default_rng(seed)
    rows = np.flatnonzero(np.isfinite(flow))
    rows = rows[rows >= first_settled(flow, step)]
    observed, members = flow[rows].astype(np.float32), []

    def scaled(places: Floats) -> tuple[Floats, Floats]:
        flows = Catchments(places, step, np.ones(1)).unscaled_flows(weather).astype(np.float32).take(rows, axis=1)
        scales = observed.mean() / (flows.mean(axis=1) + 1e-9)
        return flows * scales[:, None], scales

    for loss in LOSSES:
        places = random.random((POPULATION, len(SOIL | ROUTING)))
        losses = loss.of(scaled(places)[0], observed)
        for _ in range(GENERATIONS):
            trials = _offspring(places, np.argsort(losses), random)
            tried = loss.of(scaled(trials)[0], observed)
            places, losses = np.where((tried < losses)[:, None], trials, places), np.minimum(tried, losses)
        members.append(places[losses.argmin()])
    return Catchments(np.array(members), step, scaled(np.array(members))[1].astype(float))


def first_settled(flow: Floats, step: int) -> int:
    """The rows before it only fill the stores: a year of them, if the flows can spare that."""
    rows = np.flatnonzero(np.isfinite(flow))
    return int(min(YEAR // step, rows[len(rows) // 6]))


def _root(flows: Floats, times: int) -> Floats:
    flows = flows + 0.01
    for _ in range(times):
        flows = np.sqrt(flows)
    return flows


def _offspring(places: Floats, ranking: Ints, random: np.random.Generator) -> Floats:
    count = len(places)
    leaders = places[ranking[random.integers(3, size=count)]]
    difference = random.permutation(places) - random.permutation(places)
    moved = places + random.uniform(0.4, 0.9, (count, 1)) * (leaders - places + difference)
    moved = np.where(random.random(places.shape) < 0.9, moved, places)
    return np.where(moved < 0, places / 2, np.where(moved > 1, (1 + places) / 2, moved))
