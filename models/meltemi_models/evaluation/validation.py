"""Trying a method on the end of the history, which its fit did not see."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, MONTH, YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.experience import Experience
from meltemi_models.forecasts.forecast import MEDIAN, Method
from meltemi_models.forecasts.joint_errors import Errors
from meltemi_models.forecasts.marginals import Marginals, with_tails
from meltemi_models.issuing import issue
from meltemi_models.scores import Outcomes, Scores, pinball, score
from meltemi_models.site import Site

FOLDS = 12
# A dozen folds are few, so the 80 % band must hold under this share before it is widened.
MIN_COVERAGE, MAX_WIDENING = 0.6, 3


@dataclass(frozen=True)
class FoldResult:
    """What a method and the baseline forecast at one gate."""

    gate: int
    ours: Outcomes
    plain: Outcomes


@dataclass(frozen=True)
class Validation:
    """`losses` holds, for the issue time of each fold, the pinball loss of the method and of the baseline."""

    scores: Scores
    baseline_scores: Scores
    losses: dict[int, tuple[float, float]]
    dependence: Dependence
    errors: Errors
    widening: float
    """The factor that its bands need, if they were clearly too narrow."""

    @staticmethod
    def of(folds: Sequence[FoldResult], site: Site) -> "Validation":
        ours, plain = Outcomes.join([each.ours for each in folds]), Outcomes.join([each.plain for each in folds])
        losses = {each.gate: (loss_of(each.ours), loss_of(each.plain)) for each in folds}
        errors = standardised_errors(ours)
        dependence = Dependence.fitted(errors, site)
        return Validation(score(ours, site), score(plain, site), losses, dependence, errors, _widening(ours))


@runtime_checkable
class SelfValidating(Protocol):
    """A method whose fit yields its validation, which would otherwise be done twice."""

    def fit_and_validate(self, history: History) -> list[FoldResult]: ...


def standardised_errors(outcomes: Outcomes) -> Errors:
    """Of the intervals that were in doubt: a solar plant's nights tell nothing."""
    rows = outcomes.known()
    rows = rows[rows.quantiles[:, 0] < rows.quantiles[:, -1]]
    scores = Marginals(with_tails(rows.quantiles)).scores_of(rows.actual)
    return Errors(rows.issued, rows.times, scores, np.ptp(rows.quantiles, axis=1))


def _widening(outcomes: Outcomes) -> float:
    rows = outcomes.known()
    median = rows.quantiles[:, MEDIAN]
    reach = np.where(rows.actual > median, rows.quantiles[:, -2], rows.quantiles[:, 1]) - median
    misses = np.abs((rows.actual - median)[reach != 0] / reach[reach != 0])
    if len(np.unique(rows.issued)) < FOLDS / 2 or not len(misses) or np.mean(misses <= 1) >= MIN_COVERAGE:
        return 1
    return float(min(np.quantile(misses, 0.75), MAX_WIDENING))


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


def cross_validate(method: Method, history: History) -> list[FoldResult]:
    """Fit a copy as of the first fold's gate, then forecast from each fold's gate with what was known there."""
    site, days = history.site, _fold_days(history)
    gates = site.market.gates(days).tolist()
    whole = history.span.between(history.span.first, history.span.stop + len(usual_period(site, 0)) + 2)
    actual, folds = history.measured(site.target, whole), []
    try:
        earlier = history.at(min(gates, default=history.now))
        method = deepcopy(method).fit(earlier)
        method.experience = Experience.of(earlier, method.uses)
    except NotEnoughHistoryError:
        return []
    for day, gate in zip(days.tolist(), gates, strict=True):
        period = usual_period(site, day)
        if np.isfinite(happened := actual[period.rows_in(whole)]).any():
            made = issue(method, history.at(gate), period)
            both = (Outcomes.of(each, gate, happened, made.baseline.value) for each in (made.forecast, made.baseline))
            folds.append(FoldResult(gate, *both))
    return folds


def _fold_days(history: History) -> Ints:
    """Days spread over the end of the history, in at most its last third.

    They fall on fixed dates, so that models trained at different times share folds.
    """
    site = history.site
    known = history.span.starts[np.isfinite(history.target)]
    first, last = site.delivery_days_of(known[[len(known) * 2 // 3, -1]]).tolist()
    if site.step >= MONTH:
        # Seven months apart, the folds start in every season.
        stride = 7 if site.step == MONTH and last - first > 3000 else 1
        numbers = history.span.numbers[history.span.numbers % stride == 0]
        days = site.delivery_days_of(site.grid.start(numbers))
        return np.asarray(days[days >= first][-FOLDS:])
    stride = int(np.clip((last - first) // FOLDS, 1, 4 if site.step < DAY else 60))
    days = np.arange(first, last + 1)
    return np.asarray(days[days % stride == 0][-FOLDS:])
