"""A backtest by the protocol that a benchmark's `task.json` names, so that its scores compare with others'."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, replace

import numpy as np

from meltemi.training.backtest_results import summary
from meltemi.training.backtests import BacktestRequest
from meltemi.web import Document
from meltemi_models.backtest import Fold, TrackRecord, backtest, span_of
from meltemi_models.basics.periods import Duration, Period
from meltemi_models.data.history import History
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.forecast import Method
from meltemi_models.scores import NAMES, Outcomes, score


def folds_of(history: History, task: Document, given: Mapping[str, str]) -> list[Fold]:
    return request_of(history.span, task, given).folds(history.site, history.now, _every(task))


def _every(task: Document) -> int | None:
    return task.get("every") if task.get("protocol") == "steps-ahead" else None


def request_of(span: Period, task: Document, given: Mapping[str, str]) -> BacktestRequest:
    """What is given overrides the task. Without either, the last quarter of the span is tested."""
    text = span.grid.clock.text
    fields: Document = {
        "start": task.get("test_start") or text(int(span.starts[len(span) * 3 // 4])),
        "end": task.get("test_end") or text(span.end),
    }
    if "retrain_days" in task:
        fields["retrain_every"] = {None: None, 365: "P1Y"}.get(task["retrain_days"], f"P{task['retrain_days']}D")
    if _every(task):
        fields["horizon"] = str(Duration(*(part * task["horizon"] for part in astuple(span.grid.step))))
    return BacktestRequest(asset="folder", **{**fields, **given})


def run_protocol(
    history: History,
    task: Document,
    methods: Mapping[str, Method],
    given: Mapping[str, str],
    *,
    rivals: Mapping[str, Runs],
    cores: int,
    report: Callable[[float], None],
) -> tuple[dict[str, TrackRecord], Document]:
    folds, protocol = folds_of(history, task, given), task.get("protocol")
    weather = "measured" if task.get("weather") == "observed" else "forecast"
    if protocol == "simulation":
        history, weather = history.with_measured_weather(), "measured"
    records = backtest(history, methods, folds, cores=cores, report=report)
    result = summary(records, history.site, weather if len(history.runs.times) else "none", rivals)
    if protocol == "simulation":
        _score_whole_window(result, history, methods, folds, cores)
    elif protocol in ("months-ahead", "steps-ahead"):
        _average_leads(result)
    return records, result


def _score_whole_window(
    result: Document, history: History, methods: Mapping[str, Method], folds: list[Fold], cores: int
) -> None:
    """One more forecast, of the whole window from its weather alone."""
    whole = replace(folds[0], period=span_of(folds))
    simulated = backtest(history, methods, [whole], cores=cores)
    result["notes"].append("The table scores the whole window; rmse_30d and any plots, the restarted forecasts.")
    for model in result["models"]:
        if model["model"] in simulated:
            model["rmse_30d"] = model["rmse"]
            model |= score(Outcomes.join(simulated[model["model"]].outcomes), history.site)


def _average_leads(result: Document) -> None:
    for model in result["models"]:
        leads = {name: [lead[name] for lead in model["by_lead"]] for name in NAMES}
        model |= {name: float(np.mean(each)) for name, each in leads.items() if each and None not in each}
