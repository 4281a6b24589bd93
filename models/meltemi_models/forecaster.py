"""From DataFrames to a forecast, in two calls."""

import zlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from typing import Self

import pandas as pd

from meltemi_models.backtest import TrackRecord, backtest, rolling, usual_retraining
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import Duration, Grid, step_of
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.evaluation.rivals import Contest, Rival
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.explaining.causes import Basis
from meltemi_models.explaining.days import earlier_numbers, from_day_before, lag_of
from meltemi_models.explaining.explanation import Explanation, layers_of
from meltemi_models.explaining.wording import sentence, step_before
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.trajectories import Trajectories, check_options, level_name
from meltemi_models.frames import frame_of, history_of, index_of, rival_of
from meltemi_models.issuing import Issue, check_period, issue
from meltemi_models.pumping import Allowance, allowance, pumping_variable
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

    def predict(
        self,
        start: Time | None = None,
        end: Time | None = None,
        *,
        resolution: str | None = None,
        quantiles: Sequence[float] = (),
        samples: int | None = None,
        threshold: float | None = None,
        total: bool = False,
    ) -> pd.DataFrame:
        """By default the next delivery day or, for longer steps, 30 days, 12 months or 5 years.

        The frame's `attrs` hold the forecast's `status` and `reasons`. `quantiles` adds columns such as `p35`, and
        `samples` adds whole trajectories as `sample_1` and so on. `threshold` adds `exceedance`, the chance of being
        above it, as a column and to `attrs`. `total` adds the period's energy or volume to `attrs`.
        """
        (history, trained), site = self._fitted(), self.site
        shown = Grid(site.clock, step_of(resolution or site.resolution)).covering(*self._bounds(start, end))
        period = site.grid.covering(shown.start, shown.end)
        check_period(site, history.now, period)
        check_options(period, shown, quantiles, samples)
        made = issue(trained.method, history, period)
        paths = self._trajectories(made)

        columns = dict(zip(map(level_name, quantiles), paths.quantiles(shown, quantiles).T, strict=True))
        attrs: dict[Hashable, object] = {"status": made.status, "reasons": list(map(asdict, made.forecast.reasons))}
        if threshold is not None:
            chances = paths.exceedance(shown, threshold)
            columns["exceedance"], attrs["exceedance"] = chances.each, {"any": chances.any, "all": chances.all}
        if samples is not None:
            columns |= {f"sample_{n}": path for n, path in enumerate(paths.samples(shown, samples), 1)}
        if total:
            attrs["total"] = paths.total(shown).document()
        frame = frame_of(paths.on(shown), columns)
        frame.attrs = attrs
        return frame

    def explain(self, start: Time | None = None, end: Time | None = None) -> pd.DataFrame:
        """Why each `value` differs from the `reference`, a day earlier: a column for each part of the difference.

        The frame's `attrs` hold a `summary` in one sentence.
        """
        history, trained = self._fitted()
        period = self.site.grid.covering(*self._bounds(start, end))
        check_period(self.site, history.now, period)
        made, causes = from_day_before(Basis(trained.method, history), period, lag_of(period))
        layers, earlier = layers_of(made), earlier_numbers(period, lag_of(period)) - made.period.first
        found = Explanation.of(period, layers[:, period.rows_in(made.period)], layers[:, earlier], causes)
        frame = pd.DataFrame({"value": found.value, "reference": found.reference, **found.parts}, index_of(period))
        frame.attrs = {"summary": sentence(found, self.site.unit, step_before(period))}
        return frame

    def pumping_allowance(
        self, min_head: float, end: Time, *, confidence: float = 0.9, variable: str | None = None
    ) -> Allowance:
        """The greatest steady `pumping` from now to `end` that keeps a well's head above a level."""
        history, method = self._fitted()[0], self._fitted()[1].method
        period = self.site.grid.covering(history.now, self._instant(end))
        check_period(self.site, history.now, period)

        def forecast(supposed: History) -> Trajectories:
            return self._trajectories(issue(method, supposed, period))

        name = pumping_variable(method, history.readings, variable)
        return allowance(method, history, period, forecast, name=name, min_head=min_head, confidence=confidence)

    def backtest(self, start: Time, end: Time, *, retrain_every: str | None = None, cores: int = 1) -> pd.DataFrame:
        """Scores of the method and of the baseline, a row each. Every forecast sees only what its gate knew."""
        records = self._backtested(start, end, retrain_every, cores)
        scores = {name: score(Outcomes.join(record.outcomes), self.site) for name, record in records.items()}
        return pd.DataFrame(scores, dtype=float).T.rename_axis("model")

    def compare(
        self,
        rivals: Mapping[str, pd.DataFrame],
        start: Time,
        end: Time,
        *,
        retrain_every: str | None = None,
        cores: int = 1,
    ) -> pd.DataFrame:
        """The method's backtest beside each rival's `issued_at`, `time` and `value`: who was better, a row each."""
        runs = {name: rival_of(self.site, frame) for name, frame in rivals.items()}
        forecasts, rows = self._backtested(start, end, retrain_every, cores)[self.method].outcomes, {}
        for name, theirs in runs.items():
            contest = Contest(Outcomes.join(forecasts), Rival.at_issues(theirs, self.site, forecasts), self.site)
            rows[name] = contest.figures | {"verdict": contest.verdict(name)}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("rival")

    def _backtested(self, start: Time, end: Time, retrain_every: str | None, cores: int) -> dict[str, TrackRecord]:
        history, site = self._fitted()[0], self.site
        first, last = self._instant(start), min(self._instant(end), history.span.end)
        if not history.span.start < first < last:
            known = " to ".join(map(site.clock.text, (history.span.start, history.span.end)))
            raise BadRequestError("start", f"must be before end, and within the readings, which run from {known}")
        folds = rolling(site, first, last, Duration.parse(retrain_every) if retrain_every else usual_retraining(site))
        return backtest(history, {self.method: make_method(self.method, site, self.parameters)}, folds, cores=cores)

    def _bounds(self, start: Time | None, end: Time | None) -> tuple[int, int]:
        now, days = self._fitted()[0].now, self.site.market.days
        usual = usual_period(
            self.site, days.number(now - 1) + 1 if start is None else days.number(self._instant(start))
        )
        return usual.start if start is None else self._instant(start), usual.end if end is None else self._instant(end)

    def _trajectories(self, made: Issue) -> Trajectories:
        history, trained = self._fitted()
        dependence = Dependence.usual(self.site) if made.fell_back else trained.validation.dependence
        # Seeded by the readings, which tell one asset from another.
        return Trajectories(self.site, made.forecast, dependence, history.now, zlib.crc32(history.target.tobytes()))

    def _fitted(self) -> tuple[History, Trained]:
        if self._fit is None:
            raise ValueError("this forecaster has no data yet: call fit first")
        return self._fit

    def _instant(self, time: Time) -> int:
        return self.site.clock.parse(str(time))
