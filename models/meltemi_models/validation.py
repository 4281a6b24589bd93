"""Trying a method on the end of the history, which its fit did not see."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from meltemi_models.arrays import Ints
from meltemi_models.errors import NotEnoughHistoryError
from meltemi_models.forecast import Method
from meltemi_models.history import History
from meltemi_models.issuing import issue
from meltemi_models.joint_errors import Errors
from meltemi_models.periods import DAY, MONTH, YEAR, Period
from meltemi_models.scores import Outcomes, Scores, pinball, score
from meltemi_models.site import Site

TRIALS = 12


@dataclass(frozen=True)
class Tried:
    """What a method and the baseline forecast at one gate."""

    gate: int
    ours: Outcomes
    plain: Outcomes


@dataclass(frozen=True)
class Validation:
    """`losses` holds, for the issue time of each trial, the pinball loss of the method and of the baseline."""

    scores: Scores
    baseline_scores: Scores
    losses: dict[int, tuple[float, float]]
    error_memory: float
    """How closely one interval's error follows the last one's, as judged by how little their means cancel."""
    errors: Errors

    @staticmethod
    def of(trials: Sequence[Tried], site: Site) -> "Validation":
        ours, plain = Outcomes.join([each.ours for each in trials]), Outcomes.join([each.plain for each in trials])
        losses, errors = {each.gate: (loss_of(each.ours), loss_of(each.plain)) for each in trials}, Errors.of(ours)
        return Validation(score(ours, site), score(plain, site), losses, errors.memory(), errors)


def loss_of(outcomes: Outcomes) -> float:
    """NaN if no row has an actual."""
    rows = outcomes.known()
    return float(pinball(rows.actual, rows.quantiles).mean()) if len(rows) else np.nan


def usual_period(site: Site, day: int) -> Period:
    """What is forecast for a delivery day: that day if the step is shorter, else 30 days, 12 months or 5 years."""
    period = site.delivery_day(day)
    if site.step < DAY:
        return period
    length = 30 * DAY if site.step < MONTH else YEAR if site.step < YEAR else 5 * YEAR
    return period.between(period.first, period.first + round(length / site.step))


def try_out(method: Method, history: History) -> list[Tried]:
    """Fit a copy as of the first trial's gate, then forecast from each trial's gate with what was known there."""
    site, days = history.site, _trial_days(history)
    gates = site.market.gates(days).tolist()
    whole = history.span.between(history.span.first, history.span.stop + len(usual_period(site, 0)) + 2)
    actual, trials = history.measured(site.target, whole), []
    try:
        method = deepcopy(method).fit(history.at(min(gates, default=history.now)))
    except NotEnoughHistoryError:
        return []
    for day, gate in zip(days.tolist(), gates, strict=True):
        period = usual_period(site, day)
        if np.isfinite(happened := actual[period.rows_in(whole)]).any():
            made = issue(method, history.at(gate), period)
            both = (Outcomes.of(each, gate, happened, made.baseline.value) for each in (made.forecast, made.baseline))
            trials.append(Tried(gate, *both))
    return trials


def _trial_days(history: History) -> Ints:
    """Days spread over the end of the history, in at most its last third.

    They fall on fixed dates, so that models trained at different times share trials.
    """
    site = history.site
    known = history.span.starts[np.isfinite(history.target)]
    first, last = site.delivery_days_of(known[[len(known) * 2 // 3, -1]]).tolist()
    if site.step >= MONTH:
        # Seven months apart, the trials start in every season.
        stride = 7 if site.step == MONTH and last - first > 3000 else 1
        numbers = history.span.numbers[history.span.numbers % stride == 0]
        days = site.delivery_days_of(site.grid.start(numbers))
        return np.asarray(days[days >= first][-TRIALS:])
    stride = int(np.clip((last - first) // TRIALS, 1, 4 if site.step < DAY else 60))
    days = np.arange(first, last + 1)
    return np.asarray(days[days % stride == 0][-TRIALS:])
