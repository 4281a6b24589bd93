"""A backtest of a folder, and its table, CSV and page."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
from rich import box
from rich.console import Console
from rich.table import Table

from meltemi.charts import figure
from meltemi.cli.folders import Folder
from meltemi.cli.importing import progress_bar
from meltemi.cli.plots import COLUMNS, columns_of, page
from meltemi.training.backtests import BacktestRequest, summary
from meltemi.web import Document, as_csv
from meltemi_models.backtest import Fold, TrackRecord, VersionRun, backtest
from meltemi_models.catalog import make_method
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.scores import NAMES, Outcomes, score
from meltemi_models.site import Site


@dataclass(frozen=True)
class Study:
    name: str
    site: Site
    records: dict[str, TrackRecord]
    result: Document

    @staticmethod
    def run(path: Path, methods: list[str], given: dict[str, str], cores: int | None) -> "Study":
        folder = Folder.read(path)
        history, task, site = folder.history, folder.task, folder.history.site
        unfitted = {name: make_method(name, site) for name in methods}
        folds = _request(folder, given).folds(site, history.now)
        weather = (
            "none" if not len(history.runs.times) else "measured" if task.get("weather") == "observed" else "forecast"
        )
        simulation: list[Fold] = []
        if task.get("protocol") == "simulation":
            # One more forecast, of the whole window from its weather alone.
            first = folds[0]
            simulation = [
                Fold(first.trained_at, first.issued_at, first.period.between(first.period.first, folds[-1].period.stop))
            ]
            history, weather = history.with_measured_weather(), "measured"
        cores = cores or os.cpu_count() or 1
        with progress_bar() as progress, _executor(cores) as execute:
            bar = progress.add_task("Backtesting", total=1)
            records = backtest(
                history,
                unfitted,
                folds,
                execute=execute,
                cores=cores,
                report=lambda done: progress.update(bar, completed=done),
            )
            simulated = backtest(history, unfitted, simulation, execute=execute, cores=cores) if simulation else {}
        result = summary(records, site, weather)
        if simulated:
            result["notes"].append(
                "The table scores the whole window; rmse_30d and any plots, the restarted forecasts."
            )
        for model in result["models"]:
            if model["model"] in simulated:
                model["rmse_30d"] = model["rmse"]
                model |= score(Outcomes.join(simulated[model["model"]].outcomes), site)
            if task.get("protocol") == "months-ahead":
                leads = {name: [lead[name] for lead in model["by_lead"]] for name in NAMES}
                model |= {name: float(np.mean(each)) for name, each in leads.items() if each and None not in each}
        return Study(path.resolve().name, site, records, result)

    def show(self, *, as_json: bool, by: str | None) -> None:
        if as_json:
            print(orjson.dumps({"asset": self.name} | self.result, option=orjson.OPT_INDENT_2).decode())
            return
        table = Table("model", *filter(None, [by]), box=box.SIMPLE_HEAD, pad_edge=False)
        columns = COLUMNS if by else columns_of(self.result)
        for name in columns:
            table.add_column(name, justify="right")
        for model in self.result["models"]:
            for row in model[f"by_{by}"] if by else [model]:
                table.add_row(
                    model["model"], *([str(row[by])] if by else []), *(figure(row.get(name)) for name in columns)
                )
        console = Console(markup=False, highlight=False, width=140)
        console.print(f"{self.name}, in {self.site.unit}", table, *self.result["notes"], sep="\n")

    def write_csv(self, path: Path) -> None:
        rows, texts = [], self.site.clock.texts
        for name, record in self.records.items():
            outcomes = Outcomes.join(record.outcomes)
            numbers = np.column_stack([outcomes.actual, outcomes.value, outcomes.quantiles]).tolist()
            for issued, time, row in zip(texts(outcomes.issued), texts(outcomes.times), numbers, strict=True):
                known = {
                    key: None if np.isnan(value) else value
                    for key, value in zip(("actual", "value", *QUANTILES), row, strict=True)
                }
                rows.append({"model": name, "issued_at": issued, "time": time} | known)
        path.write_bytes(as_csv(rows))

    def write_plots(self, path: Path) -> None:
        path.write_text(page(self.name, self.site, self.records, self.result), "utf-8")


def _request(folder: Folder, given: dict[str, str]) -> BacktestRequest:
    task, span, text = folder.task, folder.history.span, folder.history.site.clock.text
    fields: Document = {
        "start": task.get("test_start") or text(int(span.starts[len(span) * 3 // 4])),
        "end": task.get("test_end") or text(span.end),
    }
    if "retrain_days" in task:
        fields["retrain_every"] = {None: None, 365: "P1Y"}.get(task["retrain_days"], f"P{task['retrain_days']}D")
    return BacktestRequest(asset="folder", **fields | given)


@contextmanager
def _executor(cores: int) -> Iterator[Callable[[Callable[[], VersionRun]], VersionRun] | None]:
    if cores == 1:
        yield None
        return
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        yield lambda task: pool.submit(task).result()
