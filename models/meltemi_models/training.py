"""Fitting a method, with its validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from meltemi_models.blending import Blend
from meltemi_models.errors import NotEnoughHistoryError
from meltemi_models.forecast import Method
from meltemi_models.history import History
from meltemi_models.periods import DAY, YEAR
from meltemi_models.validation import Validation, try_out


@dataclass(frozen=True)
class Trained:
    method: Method
    start: int
    end: int
    validation: Validation
    details: dict[str, Any]


def train(method: Method, history: History) -> Trained:
    site, span, needed = history.site, history.span, method.least_history(history.site)
    if span.end - span.start < needed or np.isfinite(history.target).sum() < 5:
        least = f"{needed / YEAR:.0f} years" if needed > 1.9 * YEAR else f"{needed // DAY} days"
        raise NotEnoughHistoryError(
            f"training needs {least} of usable readings of {site.target}, and there are "
            f"{np.isfinite(history.target).sum()} intervals over {(span.end - span.start) // DAY} days"
        )
    if isinstance(method, Blend):
        trials = method.fit_and_try(history)
    else:
        trials = try_out(method, history)
        method.fit(history)
    inputs = sorted(filter(method.uses, {*history.readings, *history.runs.names} - {site.target}))
    return Trained(method, span.start, span.end, Validation.of(trials, site), {"inputs": inputs} | method.details())
