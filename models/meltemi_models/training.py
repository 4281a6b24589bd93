"""Fitting a method, and validating it on data that a fit did not see."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from meltemi_models.arrays import Ints
from meltemi_models.errors import NotEnoughHistoryError
from meltemi_models.forecast import Method
from meltemi_models.forecast import least_history as least_history
from meltemi_models.history import History
from meltemi_models.issuing import issue
from meltemi_models.joint_errors import Errors
from meltemi_models.periods import DAY, MONTH, YEAR, Period
from meltemi_models.scores import Outcomes, Scores, pinball, score
from meltemi_models.site import Site

TRIALS = 12


@dataclass(frozen=True)
class Validation:
    """`losses` holds, for the issue time of each trial, the pinball loss of the method and of the baseline."""

    scores: Scores
    baseline_scores: Scores
    losses: dict[int, tuple[float, float]]
    error_memory: float
    """How closely one interval's error follows the last one's, as judged by how little their means cancel."""
    errors: Errors


@dataclass(frozen=True)
class Trained:
    method: Method
    start: int
    end: int
    validation: Validation
    details: dict[str, Any]


def usual_period(site: Site, day: int) -> Period:
    """What is forecast for a delivery day: that day if the step is shorter, else 30 days, 12 months or 5 years."""
    period = site.delivery_day(day)
    if site.step < DAY:
        return period
    length = 30 * DAY if site.step < MONTH else YEAR if site.step < YEAR else 5 * YEAR
    return period.between(period.first, period.first + round(length / site.step))


def train(method: Method, history: History) -> Trained:
    site, span, needed = history.site, history.span, method.least_history(history.site)
    if span.end - span.start < needed or np.isfinite(history.target).sum() < 5:
        raise NotEnoughHistoryError(
            f"training needs {needed // DAY} days of usable readings of {site.target}, and there are "
            f"{np.isfinite(history.target).sum()} intervals over {(span.end - span.start) // DAY} days"
        )
    validation = validate(deepcopy(method), history)
    method.fit(history)
    inputs = sorted(filter(method.uses, {*history.readings, *history.runs.names} - {site.target}))
    return Trained(method, span.start, span.end, validation, {"inputs": inputs} | method.details())


def validate(method: Method, history: History) -> Validation:
    """Fit as of the first trial's gate, then forecast from each trial's gate with what was known there."""
    site = history.site
    days = _trial_days(history)
    gates = site.market.gates(days).tolist()
    whole = history.span.between(history.span.first, history.span.stop + len(usual_period(site, 0)) + 2)
    actual = history.measured(site.target, whole)
    trials, plain_trials, losses = [], [], {}
    try:
        method.fit(history.at(min(gates, default=history.now)))
    except NotEnoughHistoryError:
        gates = []
    for day, gate in zip(days.tolist(), gates, strict=False):
        period, known = usual_period(site, day), history.at(gate)
        happened = actual[period.rows_in(whole)]
        scored = np.isfinite(happened)
        if scored.any():
            made = issue(method, known, period)
            trials.append(Outcomes.of(made.forecast, gate, happened, made.baseline.value))
            plain_trials.append(Outcomes.of(made.baseline, gate, happened, made.baseline.value))
            ours, plain = (pinball(happened, each.quantiles)[scored].mean() for each in (made.forecast, made.baseline))
            losses[gate] = (float(ours), float(plain))
    outcomes = Outcomes.join(trials)
    errors = Errors.of(outcomes)
    return Validation(score(outcomes, site), score(Outcomes.join(plain_trials), site), losses, errors.memory(), errors)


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
