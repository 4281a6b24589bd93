"""Fitting a method, with its validation."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, HOUR, YEAR
from meltemi_models.data.history import History
from meltemi_models.data.mistakes import likely_mistakes
from meltemi_models.evaluation.validation import FoldResult, SelfValidating, Validation, cross_validate
from meltemi_models.forecasts.experience import Experience
from meltemi_models.forecasts.forecast import Method
from meltemi_models.forecasts.steps import can_step, recent_steps, sudden_changes
from meltemi_models.issuing import looks_back_to


@dataclass(frozen=True)
class Trained:
    method: Method
    start: int
    end: int
    validation: Validation
    details: dict[str, Any]


def train(method: Method, history: History) -> Trained:
    site, span, needed = history.site, history.span, method.min_history(history.site)
    if span.end - span.start < needed or np.isfinite(history.target).sum() < 5:
        least = f"{needed / YEAR:.0f} years" if needed > 1.9 * YEAR else f"{needed // DAY} days"
        raise NotEnoughHistoryError(
            f"training needs {least} of usable readings of {site.target}, and there are "
            f"{np.isfinite(history.target).sum()} intervals over {(span.end - span.start) // DAY} days"
        )
    folds = _fit_and_validate(method, history)
    if before := _before_a_recent_step(method, history):
        history, folds = before, _fit_and_validate(method, before)
    validation = Validation.of(folds, site)
    experience = Experience.of(history, method.uses)
    mistakes = tuple(each for each in likely_mistakes(history) if not each.is_harmless)
    method.experience = replace(experience, mistakes=mistakes, widening=validation.widening)
    inputs = sorted(filter(method.uses, {*history.readings, *history.runs.names} - {site.target}))
    return Trained(method, span.start, span.end, validation, {"inputs": inputs} | method.details())


def _before_a_recent_step(fitted: Method, history: History) -> History | None:
    """A fit puts such a step down to weather or season, and each forecast follows it anyway."""
    if not can_step(site := history.site):
        return None
    recent = history.as_needed_by(partial(looks_back_to, fitted))
    explained = fitted.predict(recent, recent.span.between(recent.span.stop, recent.span.stop + 1)).explained
    for moment in sudden_changes(recent, explained):
        before = history.at(min(moment + site.delay - 3 * HOUR, history.now))
        if before.has_target and before.span.end - before.span.start >= 2 * fitted.min_history(site):
            earlier = deepcopy(fitted).fit(before)
            if recent_steps(earlier, history.as_needed_by(partial(looks_back_to, earlier)), [moment]):
                return before
    return None


def _fit_and_validate(method: Method, history: History) -> list[FoldResult]:
    if isinstance(method, SelfValidating):
        return method.fit_and_validate(history)
    folds = cross_validate(method, history)
    method.fit(history)
    return folds
