"""A portfolio's backtest: each member forecasts at the portfolio's gates, and they are added as live ones are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from meltemi_models.backtest.folds import MAX_INTERVALS, Fold, span_of
from meltemi_models.backtest.running import FOLDS_PER_TASK, Answer, Execute, TrackRecord, in_parallel, served_by
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.data.history import History
from meltemi_models.evaluation.champion import BASELINE
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.portfolio import Member, sum_of
from meltemi_models.issuing import check_period
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site

PORTFOLIO = "portfolio"


def portfolio_folds(site: Site, folds: Sequence[Fold], members: Sequence[Site]) -> list[Fold]:
    """Checked. Days and weeks that add up shorter steps are forecast at the gate, as those are."""

    def gate_before(start: int) -> int:
        return site.market.gate_of(int(site.delivery_days_of(np.array([start]))[0]))

    if site.step >= DAY > min(member.step for member in members):
        folds = [Fold(gate_before(fold.trained_at), gate_before(fold.issued_at), fold.period) for fold in folds]
    seconds = sum(fold.period.end - fold.period.start for fold in folds)
    if sum(seconds // min(member.step, site.step) for member in members) > MAX_INTERVALS:
        advice = "shorten the period or horizon"
        raise BadRequestError("end", f"a backtest forecasts at most {MAX_INTERVALS:,} intervals of members: {advice}")
    for member in members:
        for first in folds[:1]:
            check_period(member, first.issued_at, first.on(member).period, "horizon")
    return list(folds)


@dataclass(frozen=True)
class MemberRecord:
    """All that a sum needs of one member, so that only one member's history is in memory at a time."""

    weight: float
    served: dict[int, Answer]
    """By issue time."""
    baseline: dict[int, Answer]
    actual: Floats
    invalid_share: float | None
    has_weather: bool

    @staticmethod
    def of(history: History, records: dict[str, TrackRecord], weight: float, whole: Period) -> "MemberRecord":
        """From the member's own backtest. `whole` is the portfolio's period."""
        served, baseline = (
            {answer.trajectories.issued_at: answer for answer in records[name].answers}
            for name in (served_by(records), BASELINE)
        )
        actual = history.measured(history.site.target, whole)
        return MemberRecord(weight, served, baseline, actual, history.invalid_share(whole), len(history.runs.times) > 0)


def backtest_portfolio(
    parts: Sequence[MemberRecord], folds: Sequence[Fold], *, execute: Execute | None = None, cores: int = 1
) -> dict[str, TrackRecord]:
    """A record of the sum of what the members would have served, and one of the sum of their baselines.

    A fold for which one of them had no readings yet is left out, and an interval has an actual where all have one.
    """
    whole, weights = span_of(folds), [part.weight for part in parts]
    actual = np.sum([part.weight * part.actual for part in parts], axis=0)
    sums = [
        _Sum(
            fold,
            actual[fold.period.rows_in(whole)],
            [part.served[fold.issued_at] for part in parts],
            [part.baseline[fold.issued_at] for part in parts],
        )
        for fold in folds
        if all(fold.issued_at in part.served for part in parts)
    ]
    tasks = [partial(_added, sums[n : n + FOLDS_PER_TASK], weights) for n in range(0, len(sums), FOLDS_PER_TASK)]
    records = {PORTFOLIO: TrackRecord(serves=True), BASELINE: TrackRecord()}
    for ours, plain in in_parallel(tasks, execute, cores):
        records[PORTFOLIO].extend(ours)
        records[BASELINE].extend(plain)
    return records


@dataclass(frozen=True)
class _Sum:
    fold: Fold
    actual: Floats
    served: list[Answer]
    baselines: list[Answer]


def _added(sums: Iterable[_Sum], weights: Sequence[float]) -> tuple[TrackRecord, TrackRecord]:
    def total(answers: list[Answer], period: Period) -> Forecast:
        pairs = zip(answers, weights, strict=True)
        return sum_of([Member(answer.trajectories, weight, answer.errors) for answer, weight in pairs], period)[0]

    ours, plain = TrackRecord(), TrackRecord()
    for each in sums:
        forecast, baseline = total(each.served, each.fold.period), total(each.baselines, each.fold.period)
        ours.outcomes.append(Outcomes.of(forecast, each.fold.issued_at, each.actual, baseline.value))
        plain.outcomes.append(Outcomes.of(baseline, each.fold.issued_at, each.actual, baseline.value))
        ours.fallbacks += any(answer.fell_back for answer in each.served)
    return ours, plain
