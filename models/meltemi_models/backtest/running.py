"""Training and forecasting one asset, fold by fold."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import call
from typing import Protocol, TypeVar

from meltemi_models.backtest.folds import Fold, span_of
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.corrections import Replaced, held_at
from meltemi_models.data.history import History
from meltemi_models.evaluation.champion import BASELINE, Losses, choose
from meltemi_models.evaluation.validation import Validation
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.forecast import Forecast, Method
from meltemi_models.forecasts.joint_errors import NO_ERRORS, Errors
from meltemi_models.forecasts.trajectories import Trajectories
from meltemi_models.issuing import issue
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site
from meltemi_models.training import train

FOLDS_PER_TASK = 100
AUTOMATIC = "(automatic choice)"
Result = TypeVar("Result")


class Execute(Protocol):
    """Runs a task in a process of its own."""

    def __call__(self, work: Callable[[], Result], /) -> Result: ...


@dataclass(frozen=True)
class Answer:
    """One forecast, with what a portfolio needs to add it to others."""

    trajectories: Trajectories
    errors: Errors
    fell_back: bool

    @staticmethod
    def of(site: Site, forecast: Forecast, issued_at: int, validation: Validation | None, fell_back: bool) -> "Answer":
        """The baseline has no validation."""
        dependence = validation.dependence if validation else Dependence.usual(site)
        errors = validation.errors if validation else NO_ERRORS
        return Answer(Trajectories(site, replace(forecast, explained=None), dependence, issued_at), errors, fell_back)


@dataclass
class TrackRecord:
    """What one model did in some folds."""

    outcomes: list[Outcomes] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    serves: bool = False
    """Whether these are the forecasts that would have been served: the pinned model's, or automatic choice's."""
    fallbacks: int = 0
    training_seconds: list[float] = field(default_factory=list)
    forecast_seconds: list[float] = field(default_factory=list)

    def extend(self, other: "TrackRecord") -> None:
        self.outcomes += other.outcomes
        self.answers += other.answers
        self.fallbacks += other.fallbacks
        self.training_seconds += other.training_seconds
        self.forecast_seconds += other.forecast_seconds


@dataclass(frozen=True)
class VersionRun:
    """The folds of one version: its record, the baseline's, and its validation if it could be trained."""

    model: TrackRecord
    baseline: TrackRecord
    losses: Losses | None


def backtest(
    history: History,
    methods: Mapping[str, Method],
    folds: Sequence[Fold],
    *,
    execute: Execute | None = None,
    report: Callable[[float], None] = lambda _: None,
    cores: int = 1,
    corrections: Sequence[Replaced] = (),
    pinned: str | None = None,
) -> dict[str, TrackRecord]:
    """A record for each method and the baseline, and for automatic choice if that was not always the same method.

    `cores` tasks run at once, each in a process of joblib's, unless `execute` gives it one of its own.
    A forecast does not see the `corrections` that came after it; training and scores do.
    """
    size = max(min(FOLDS_PER_TASK, -(-len(folds) // cores)), 1) if execute or cores > 1 else len(folds)
    versions = [list(group) for _, group in groupby(folds, lambda fold: fold.trained_at)]
    parts = [group[n : n + size] for group in versions for n in range(0, len(group), size)]
    tasks = [partial(run_version, history, method, part, corrections) for part in parts for method in methods.values()]
    records = {name: TrackRecord() for name in (*methods, BASELINE, AUTOMATIC)}
    champions: list[str] = []
    finished = in_parallel(tasks, execute, cores)
    for done, results in enumerate(zip(*[finished] * len(methods), strict=True), 1):
        runs = dict(zip(methods, results, strict=True))
        by_name = {BASELINE: results[0].baseline} | {name: run.model for name, run in runs.items()}
        validated = {name: run.losses for name, run in runs.items() if run.losses is not None}
        champions.append(choose(validated, champions[-1] if champions else None))
        # With no trained model, the baseline's answers are fallbacks, and count as such.
        chosen = by_name[champions[-1]] if validated else results[0].model
        for name, record in (*by_name.items(), (AUTOMATIC, chosen)):
            records[name].extend(record)
        report(done / len(parts))
    if len(set(champions)) <= 1 and BASELINE not in champions:
        del records[AUTOMATIC]
    automatic = AUTOMATIC if AUTOMATIC in records else next(iter(champions or methods))
    records[pinned if pinned and pinned in records else automatic].serves = True
    return records


def served_by(records: Mapping[str, TrackRecord]) -> str:
    return next(name for name, record in records.items() if record.serves)


def in_parallel(tasks: Sequence[Callable[[], Result]], execute: Execute | None, cores: int) -> Iterator[Result]:
    from joblib import Parallel, delayed  # slow to import

    parallel = Parallel(cores, prefer="threads" if execute else "processes", return_as="generator", max_nbytes=None)
    results: Iterator[Result] = parallel(delayed(execute or call)(task) for task in tasks)
    return results


def run_version(
    history: History, method: Method, folds: Sequence[Fold], corrections: Sequence[Replaced] = ()
) -> VersionRun:
    site, ours, plain = history.site, TrackRecord(), TrackRecord()
    started = time.process_time()
    try:
        trained = train(deepcopy(method), history.at(folds[0].trained_at))
        fitted, validation, excuse = trained.method, trained.validation, None
        ours.training_seconds.append(time.process_time() - started)
    except NotEnoughHistoryError as error:
        fitted, validation, excuse = None, None, Reason("untrained", f"No model could be trained: {error}.")
    whole = span_of(folds)
    actual = history.measured(site.target, whole)
    for fold in folds:
        started = time.process_time()
        try:
            made = issue(fitted, held_at(history, fold.issued_at, corrections), fold.period, fallback=excuse)
        except NotEnoughHistoryError:
            continue
        ours.forecast_seconds.append(time.process_time() - started)
        ours.fallbacks += made.fell_back
        answer = partial(Answer.of, site, issued_at=fold.issued_at, fell_back=made.fell_back)
        ours.answers.append(answer(made.forecast, validation=None if made.fell_back else validation))
        plain.answers.append(answer(made.baseline, validation=None))
        for record, forecast in ((ours, made.forecast), (plain, made.baseline)):
            record.outcomes.append(
                Outcomes.of(forecast, fold.issued_at, actual[fold.period.rows_in(whole)], made.baseline.value)
            )
    return VersionRun(ours, plain, validation.losses if validation else None)
