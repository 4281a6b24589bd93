"""What the last heads say of the coming weeks, beyond how far they lie from the simulation."""

from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, interpolate_gaps, spread
from meltemi_models.features.filters import ewma
from meltemi_models.kinds.aquifer.anchoring import ResidualCorrection, slow_means
from meltemi_models.kinds.aquifer.simulation import Simulated
from meltemi_models.learners.robust_ridge import robust_ridge

AGES, FORGOTTEN_AFTER = (2, 7, 15, 30, 60), 180
# In independent errors: a record of so many is believed by half.
SHRINKAGE = 60
# Over weeks, the response to changes tells the effect of pumping better than the ensemble does.
DISSENT_WEIGHT = 0.75


class ShortTermCorrection:
    """For each age of the last head, a robust ridge regression on the head's momentum and the simulation's course.

    Arrays have a row for each day. Coming pumping is no input of it, so more of that never raises the head.
    """

    def fit(self, heads: Floats, simulated: Simulated, folds: Floats, anchoring: ResidualCorrection) -> Self:
        """From a simulation that did not see the heads. It jumps between `folds`."""
        self.level = float(np.nanmean(heads))
        simulated = Simulated(*map(interpolate_gaps, simulated))
        state, course, residuals = self._state(heads, simulated), _course(simulated), heads - simulated.head
        dissent = simulated.pumping_dissent
        days = np.flatnonzero(np.isfinite(heads))
        gap = float(np.median(np.diff(days))) if len(days) > 1 else 1
        slow, found = slow_means(days, residuals[days]), {0.0: np.zeros(state.shape[1] + course.shape[1])}
        left: dict[float, float] = {}
        for age in AGES:
            later = np.maximum(days.searchsorted(days + age - gap / 2), np.arange(len(days)) + 1)
            start, end = days, days.take(later, mode="clip")
            pairs = (end > start) & (end - start < 2 * (age + gap)) & (folds[start] == folds[end])
            start, end = start[pairs], end[pairs]
            if len(start) and max(found) < (apart := float(np.median(end - start))) < FORGOTTEN_AFTER:
                missed = residuals[end] - anchoring.faded(residuals[start], slow[pairs], end - start)
                missed -= DISSENT_WEIGHT * (dissent[end] - dissent[start])
                inputs = np.hstack([state[start], course[end] - course[start]])
                found[apart] = _slopes(inputs, missed, SHRINKAGE / (len(start) * min(gap / apart, 1)))
                left[apart] = spread(missed - inputs @ found[apart]) / spread(missed)
        found[FORGOTTEN_AFTER], left[FORGOTTEN_AFTER] = found[0], 1
        self.shares_left = np.array(list(left.values()))
        self.ages, self.slopes = np.array(list(found)), np.array(list(found.values()))
        return self

    def share_left(self, ages: Floats) -> Floats:
        """Of the error at each age, once it is corrected."""
        return np.asarray(np.interp(ages, self.ages[1:], self.shares_left))

    def _state(self, heads: Floats, simulated: Simulated) -> Floats:
        residuals, dissent = heads - simulated.head, simulated.other_natural + simulated.other_pumping - simulated.head
        columns = {"residual": residuals, "head": heads - self.level, "dissent": dissent - ewma(dissent, 20)}
        columns |= {f"residual over {days}d": residuals - ewma(residuals, days) for days in (4, 20, 120)}
        columns |= {f"head over {days}d": heads - ewma(heads, days) for days in (5, 30)}
        return np.column_stack(list(columns.values()))

    def correction(self, heads: Floats, simulated: Simulated) -> Floats:
        """For each day. It is zero up to the last head."""
        if not np.isfinite(heads).any():
            return np.zeros(len(heads))
        last, course = int(np.flatnonzero(np.isfinite(heads))[-1]), _course(simulated)
        state = self._state(heads[: last + 1], Simulated(*(each[: last + 1] for each in simulated)))[-1]
        inputs = np.hstack([np.broadcast_to(state, (len(heads), len(state))), course - course[last]])
        ages = np.arange(len(heads)) - last
        slopes = np.column_stack([np.interp(ages, self.ages, each) for each in self.slopes.T])
        dissent = simulated.pumping_dissent
        weight = np.interp(ages, [0, 1, AGES[-1], FORGOTTEN_AFTER], [0, DISSENT_WEIGHT, DISSENT_WEIGHT, 0])
        return np.asarray((inputs * slopes).sum(axis=1) + weight * (dissent - dissent[last]))


def _course(simulated: Simulated) -> Floats:
    natural = simulated.natural
    return np.column_stack([natural, simulated.other_natural - natural, natural - ewma(natural, 3)])


def _slopes(inputs: Floats, missed: Floats, penalty: float) -> Floats:
    """Huber's weights: an error beyond the usual size counts by its size, and not by its square."""
    usual = missed.std() + 1e-12
    return robust_ridge(
        inputs, missed, lambda errors: 1 / np.maximum(np.abs(errors), usual), rounds=3, relative_penalty=penalty
    )
