"""From simulated flows and the last measured ones to quantiles, for weather that is known.

Flows are shares of their mean, and are taken by their root, in which errors are far more even.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, mean_by
from meltemi_models.basics.periods import DAY
from meltemi_models.forecasts.forecast import MEDIAN, NORMAL
from meltemi_models.kinds.inflow.by_step import ByStep
from meltemi_models.kinds.inflow.features import Columns, Pairs
from meltemi_models.learners.quantile_network import QuantileNetworks
from meltemi_models.learners.robust_ridge import robust_ridge

# Leads are spread evenly in logarithms. Past the longest, the last flow says nothing any more.
LEAD_COUNT, LONGEST_LEAD, ORIGINS_EACH = 20, 90 * DAY, 3000
# In steps. Longer leads weigh less, or they would shape the short ones' bands too.
USUAL_LEAD = ByStep(daily=10, hourly=48)
# With a record of fewer days, the ridge is heavier and the networks learn for less long.
RIDGE, NETWORK_STEPS, AMPLE_DAYS = 1e-3, 1200, 2000
NETWORKS, BLOCKS_EACH = 6, 4
# Errors go with the root flow plus this much, so that a dry river has some too.
SIZE_FLOOR = 0.2
# Under about this, an error of the root flow counts by its square. Less would let a few exact rows take all the weight.
SMALL_ERROR = 0.05
# The shares of the simulated change and of the usual one that a new record adds to its bands. They fade over such days.
UNLEARNT_OF_SIMULATED, UNLEARNT_OF_USUAL, UNLEARNT_DAYS = 0.65, 0.55, 500
# Of each network alone. Their mean does a little better, and so holds 80 %.
HELD_OUT_COVERAGE = 0.78


@dataclass
class Updating:
    """A robust ridge regression for each lead, and quantile networks on what that leaves."""

    seed: int

    def fit(self, record: Columns, course: Columns, roots: Floats, first: int, step: int) -> Self:
        """`record` and `course` have a row for each of the `roots`. Those before `first` only filled the stores."""
        random, self.usual_lead = np.random.default_rng(self.seed), USUAL_LEAD.at(step)
        known = np.flatnonzero(np.isfinite(roots))
        known = known[known >= first]
        shortest, longest = np.diff(known).min(), min(LONGEST_LEAD // step, (known[-1] - known[0]) // 4)
        origins = {
            lead: known[np.isin(known + lead, known)]
            for lead in np.unique(np.geomspace(shortest, max(longest, shortest), LEAD_COUNT).round().astype(int))
        }
        origins = {lead: random.permutation(rows)[:ORIGINS_EACH] for lead, rows in origins.items() if len(rows)}
        self.leads = np.array(list(origins))
        starts, leads = np.concatenate(list(origins.values())), self.leads.repeat([*map(len, origins.values())])
        pairs = Pairs(_rows(record, starts), _rows(course, starts), _rows(course, starts + leads), leads, leads)
        actual, linear = roots[starts + leads], pairs.linear()
        # In days. Hours tell less each, but more than their share of a day.
        self.days = len(known) * (step / DAY) ** 0.45
        missed, penalty = actual - pairs.carried_on(), RIDGE / min(self.days / AMPLE_DAYS, 1) ** 1.5
        self.slopes = np.array(
            [_slopes(linear[rows], missed[rows], actual[rows], penalty) for rows in leads == self.leads[:, None]]
        )
        self._fit_networks(pairs, linear, actual, known.searchsorted(starts + leads) / len(known))
        return self

    def _fit_networks(self, pairs: Pairs, linear: Floats, actual: Floats, places: Floats) -> None:
        """Each network leaves out some blocks of time, which then show how much wider its bands must be."""
        centre = self._centre(pairs, linear)
        size, inputs = centre + SIZE_FLOOR, pairs.for_networks(centre)
        relative = (actual - centre) / size
        moved = (actual - pairs.record["flow"]) / (pairs.record["flow"] + SIZE_FLOOR)
        self.units, self.changes = (
            2 * mean_by(self.leads.searchsorted(pairs.leads), np.abs(each), len(self.leads)) + 1e-9
            for each in (relative, moved)
        )
        unit = np.interp(pairs.leads, self.leads, self.units)
        missed = relative / unit
        folds = (places * NETWORKS * BLOCKS_EACH).astype(int) % NETWORKS
        weights = (folds != np.arange(NETWORKS)[:, None]) * size**1.5 / np.hypot(pairs.leads, self.usual_lead)
        steps = 30 + int(NETWORK_STEPS * min(self.days / AMPLE_DAYS, 1))
        self.networks = QuantileNetworks(
            NETWORKS, hidden=(48, 48), steps=steps, rate=0.008, noise=0.04, seed=self.seed, bounds=(-np.inf, np.inf)
        ).fit(inputs, missed, weights=weights)
        rows = np.arange(0, len(missed), 3)
        unseen = self.networks.predict_each(inputs[rows])[folds[rows], np.arange(len(rows))]
        self.widening = _widening(unseen, missed[rows], -centre[rows] / (size * unit)[rows])

    def _centre(self, pairs: Pairs, linear: Floats) -> Floats:
        distinct, which = np.unique(pairs.leads, return_inverse=True)
        place = np.interp(np.log(distinct), np.log(self.leads), np.arange(len(self.leads)))
        below, share = place.astype(int), place[:, None] % 1
        slopes = (1 - share) * self.slopes[below] + share * self.slopes.take(below + 1, axis=0, mode="clip")
        return np.asarray(np.maximum(pairs.carried_on() + np.einsum("rc,rc->r", linear, slopes[which]), 0))

    def predict(self, record: Columns, start: Columns, end: Columns, leads: Ints) -> Floats:
        """Quantiles of the root flow for each row of `end`, from the record and the course at one origin."""
        pairs = Pairs(record, start, end, steps=leads, leads=np.minimum(leads, self.leads[-1]))
        centre = self._centre(pairs, pairs.linear())
        missed = self.networks.predict(pairs.for_networks(centre))
        size = (centre + SIZE_FLOOR) * np.interp(pairs.leads, self.leads, self.units)
        median = centre + size * missed[:, MEDIAN]
        learnt = self.widening * size[:, None] * (missed - missed[:, [MEDIAN]])
        unlearnt = self._unlearnt(pairs, centre)[:, None] * NORMAL
        return np.asarray(np.maximum(median[:, None] + np.sign(NORMAL) * np.hypot(learnt, unlearnt), 0))

    def _unlearnt(self, pairs: Pairs, centre: Floats) -> Floats:
        """The error that a short record cannot show: the stores were fitted to it, and it holds few storms."""
        change = np.abs(pairs.end["level"] - pairs.start["level"])
        usual = (centre + SIZE_FLOOR) * np.interp(pairs.leads, self.leads, self.changes)
        drift = usual * (pairs.steps / pairs.leads) ** 0.25
        at_first = np.hypot(UNLEARNT_OF_SIMULATED * change, UNLEARNT_OF_USUAL * drift)
        return np.asarray(at_first / (1 + self.days / UNLEARNT_DAYS) ** 1.5)


def _rows(columns: Columns, rows: Ints) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _slopes(inputs: Floats, missed: Floats, roots: Floats, penalty: float) -> Floats:
    """Reweighted towards the least absolute error in the flow itself."""

    def weigh(errors: Floats) -> Floats:
        return np.asarray((np.maximum(roots - errors, 0) + SIZE_FLOOR) / (np.abs(errors) + SMALL_ERROR))

    return robust_ridge(inputs, missed, weigh, rounds=4, penalty=penalty)


def _widening(quantiles: Floats, actual: Floats, dry: Floats) -> float:
    """The factor with which the 80 % band holds as much. A river that is dry, as forecast, says nothing of that."""
    median = quantiles[:, MEDIAN]
    reach = np.where(actual > median, quantiles[:, -2], quantiles[:, 1]) - median
    telling = (actual > dry) & (reach != 0)
    if not telling.any():
        return 1
    return float(np.clip(np.quantile((actual - median)[telling] / reach[telling], HELD_OUT_COVERAGE), 1, 3))
