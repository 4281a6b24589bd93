"""A backtest of a folder, and its table, CSV and page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
from joblib import cpu_count
from rich import box
from rich.console import Console
from rich.table import Table

from meltemi.charts import figure
from meltemi.cli.folders import Folder, members_in, rival_in, settings_in
from meltemi.cli.importing import progress_bar
from meltemi.cli.plots import COLUMNS, columns_of, page
from meltemi.problems import Invalid
from meltemi.training.backtest_results import summary
from meltemi.training.protocols import request_of, run_protocol
from meltemi.web import Document, as_csv
from meltemi_models.backtest import MemberRecord, TrackRecord, backtest, backtest_portfolio, span_of
from meltemi_models.catalog import make_method
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.rivals import Rival
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site


@dataclass(frozen=True)
class Study:
    name: str
    site: Site
    records: dict[str, TrackRecord]
    result: Document
    rivals: dict[str, Runs]

    @staticmethod
    def run(
        path: Path,
        methods: list[str],
        given: dict[str, str],
        cores: int | None,
        rival_files: Sequence[Path] = (),
        issued_day_before: str | None = None,
    ) -> "Study":
        site, task = settings_in(path)
        rivals = {file.name.partition(".")[0]: rival_in(file, site, issued_day_before) for file in rival_files}
        if len(rivals) < len(rival_files):
            raise Invalid("each rival is named after its file, so the files need different names")
        members = list(members_in(path, site)) if site.is_portfolio else []
        history = None if members else Folder.read(path).history
        with progress_bar() as progress:
            bar, cores = progress.add_task("Backtesting", total=1), cores or cpu_count()

            def report(done: float) -> None:
                progress.update(bar, completed=done)

            if history:
                chosen = {name: make_method(name, site) for name in methods}
                records, result = run_protocol(history, task, chosen, given, rivals=rivals, cores=cores, report=report)
            else:
                records, weather = _of_portfolio(site, members, methods, task, given, cores, report)
                result = summary(records, site, weather, rivals)
        return Study(path.resolve().name, site, records, result, rivals)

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
        verdicts = [rival["verdict"] for rival in self.result["rivals"]]
        console.print(f"{self.name}, in {self.site.unit}", table, *verdicts, *self.result["notes"], sep="\n")

    def write_csv(self, path: Path) -> None:
        rows, texts = [], self.site.clock.texts
        forecasts = self.records[self.result["served"]].outcomes
        theirs = {name: Rival.at_issues(runs, self.site, forecasts).values for name, runs in self.rivals.items()}
        columns = ("actual", "value", *QUANTILES, *(f"rival.{name}" for name in theirs))
        for name, record in self.records.items():
            outcomes = Outcomes.join(record.outcomes)
            numbers = np.column_stack([outcomes.actual, outcomes.value, outcomes.quantiles, *theirs.values()]).tolist()
            for issued, time, row in zip(texts(outcomes.issued), texts(outcomes.times), numbers, strict=True):
                known = {key: None if np.isnan(value) else value for key, value in zip(columns, row, strict=True)}
                rows.append({"model": name, "issued_at": issued, "time": time} | known)
        path.write_bytes(as_csv(rows))

    def write_plots(self, path: Path) -> None:
        path.write_text(page(self.name, self.site, self.records, self.result, self.rivals), "utf-8")


def _of_portfolio(
    site: Site,
    members: list[tuple[Folder, float]],
    methods: list[str],
    task: Document,
    given: dict[str, str],
    cores: int,
    report: Callable[[float], None],
) -> tuple[dict[str, TrackRecord], str]:
    """With the weather that it rests on. Each member serves whichever of the methods automatic choice takes."""
    histories = [folder.history for folder, _ in members]
    start, end = max(each.span.start for each in histories), min(each.span.end for each in histories)
    if end <= start:
        raise Invalid("the members' readings have no time in common")
    request = request_of(site.grid.covering(start, end), task, given)
    folds, parts = request.folds(site, histories[0].now, members=[each.site for each in histories]), []
    for history, (_, weight) in zip(histories, members, strict=True):
        chosen = {name: make_method(name, history.site) for name in methods}
        own = backtest(history, chosen, [fold.on(history.site) for fold in folds], cores=cores)
        parts.append(MemberRecord.of(history, own, weight, span_of(folds)))
        report(len(parts) / len(members))
    observed = any(each.get("weather") == "observed" for each in (task, *(folder.task for folder, _ in members)))
    weather = "none" if not any(part.has_weather for part in parts) else "measured" if observed else "forecast"
    return backtest_portfolio(parts, folds, cores=cores), weather
