"""When a backtest trains and forecasts, and for which periods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, EARLIEST, MONTH, Duration, Period
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.issuing import check_period
from meltemi_models.site import Site

MAX_INTERVALS = 2_000_000


@dataclass(frozen=True)
class Fold:
    """One forecast, by the version trained as of `trained_at`."""

    trained_at: int
    issued_at: int
    period: Period

    def on(self, site: Site) -> "Fold":
        """For a member of the portfolio, whose step may differ."""
        return Fold(self.trained_at, self.issued_at, site.grid.covering(self.period.start, self.period.end))


def span_of(folds: Sequence[Fold]) -> Period:
    return folds[0].period.between(folds[0].period.first, folds[-1].period.stop)


def usual_retraining(site: Site) -> Duration:
    return Duration(days=30) if site.step < DAY else Duration(months=12)


def rolling(
    site: Site,
    start: int,
    end: int,
    retrain_every: Duration | None,
    horizon: Duration | None = None,
    every: int | None = None,
) -> list[Fold]:
    """A forecast at the gate of every delivery day or, for a step of a day or more, as each period starts.

    Daily and weekly steps start a new period when the last has ended; longer ones at every step.
    With `every`, a period starts after each such number of intervals instead, and is forecast as it starts.
    """
    if horizon is not None and not 0 < horizon.length <= site.longest_horizon.length:
        raise BadRequestError("horizon", f"must be above zero and at most {site.longest_horizon}")
    whole = site.grid.covering(start, end)
    folds: list[Fold] = []
    trained_at, due, intervals = 0, EARLIEST, 0
    for issued_at, period in _stepping(site, whole, horizon, every) if every else _by_delivery(site, whole, horizon):
        if issued_at >= due:
            trained_at, due = issued_at, site.market.clock.after(issued_at, retrain_every) if retrain_every else end
        folds.append(
            Fold(trained_at, issued_at, period.between(max(period.first, whole.first), min(period.stop, whole.stop)))
        )
        if (intervals := intervals + len(period)) > MAX_INTERVALS:
            raise BadRequestError(
                "end", f"a backtest forecasts at most {MAX_INTERVALS:,} intervals: shorten the period or horizon"
            )
    for fold in folds[:1]:
        check_period(site, fold.issued_at, fold.period)
    return folds


def _by_delivery(site: Site, whole: Period, horizon: Duration | None) -> Iterator[tuple[int, Period]]:
    day = int(site.delivery_days_of(np.array([whole.start]))[0])
    while (period := usual_period(site, day)).start < whole.end:
        if horizon is not None:
            period = site.grid.covering(period.start, site.clock.after(period.start, horizon))
        yield site.market.gate_of(day) if site.step < DAY else period.start, period
        following = period.end if site.step < MONTH else site.grid.start(period.first + 1)
        day = day + 1 if site.step < DAY else int(site.delivery_days_of(np.array([following]))[0])


def _stepping(site: Site, whole: Period, horizon: Duration | None, every: int) -> Iterator[tuple[int, Period]]:
    for start in whole.starts[::every].tolist():
        yield start, site.grid.covering(start, site.clock.after(start, horizon or site.grid.step))
