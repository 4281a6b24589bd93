"""From DataFrames to a forecast, in two calls."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from typing import Self

import pandas as pd

from meltemi_models.backtest import backtest, rolling, usual_retraining
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import Duration
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.frames import frame_of, history_of
from meltemi_models.issuing import check_period, issue
from meltemi_models.scores import Outcomes, score
from meltemi_models.site import Site
from meltemi_models.training import Trained, train

Time = str | date
"""ISO 8601 text, a date, a datetime or a Timestamp. Without an offset it is on the asset's clock."""


class Forecaster:
    """One method for one asset. The settings are an asset's: `kind`, `timezone`, `resolution`, `unit` and so on."""

    def __init__(
        self, *, method: str = "auto", parameters: Mapping[str, object] | None = None, **settings: object
    ) -> None:
        self.site = Site.model_validate(settings)
        self.method = method
        self.parameters = parameters
        self._fit: tuple[History, Trained] | None = None

    def fit(self, readings: pd.DataFrame, weather: pd.DataFrame | None = None, *, now: Time | None = None) -> Self:
        """Learn from what was known at `now`, by default as the readings end. See `frames.history_of`."""
        history = history_of(self.site, readings, weather, None if now is None else str(now))
        self._fit = history, train(make_method(self.method, self.site, self.parameters), history)
        return self

    @property
    def validation(self) -> "pd.Series[float]":
        """Scores on the end of the history, by a fit that had not seen it."""
        return pd.Series(self._fitted()[1].validation.scores, dtype=float)

    def predict(self, start: Time | None = None, end: Time | None = None) -> pd.DataFrame:
        """By default the next delivery day or, for longer steps, 30 days, 12 months or 5 years.

        The frame's `attrs` hold the forecast's `status` and `reasons`.
        """
        (history, trained), site = self._fitted(), self.site
        day = site.market.days.number(history.now - 1 if start is None else self._instant(start))
        usual = usual_period(site, day + (start is None))
        period = site.grid.covering(
            usual.start if start is None else self._instant(start), usual.end if end is None else self._instant(end)
        )
        check_period(site, history.now, period)
        made = issue(trained.method, history, period)
        frame = frame_of(made.forecast)
        frame.attrs = {"status": made.status, "reasons": [asdict(reason) for reason in made.forecast.reasons]}
        return frame

    def backtest(self, start: Time, end: Time, *, retrain_every: str | None = None, cores: int = 1) -> pd.DataFrame:
        """Scores of the method and of the baseline, a row each. Every forecast sees only what its gate knew."""
        history, site = self._fitted()[0], self.site
        first, last = self._instant(start), min(self._instant(end), history.span.end)
        if not history.span.start < first < last:
            known = " to ".join(map(site.clock.text, (history.span.start, history.span.end)))
            raise BadRequestError("start", f"must be before end, and within the readings, which run from {known}")
        folds = rolling(site, first, last, Duration.parse(retrain_every) if retrain_every else usual_retraining(site))
        records = backtest(history, {self.method: make_method(self.method, site, self.parameters)}, folds, cores=cores)
        scores = {name: score(Outcomes.join(record.outcomes), site) for name, record in records.items()}
        return pd.DataFrame(scores, dtype=float).T.rename_axis("model")

    def _fitted(self) -> tuple[History, Trained]:
        if self._fit is None:
            raise ValueError("this forecaster has no data yet: call fit first")
        return self._fit

    def _instant(self, time: Time) -> int:
        return self.site.clock.parse(str(time))
