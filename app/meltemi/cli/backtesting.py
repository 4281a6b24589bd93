"""A backtest of a folder, and its table, CSV and page."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
from joblib import cpu_count
from rich import box
from rich.console import Console
from rich.table import Table

from meltemi.charts import figure
from meltemi.cli.folders import Folder
from meltemi.cli.importing import progress_bar
from meltemi.cli.plots import COLUMNS, columns_of, page
from meltemi.training.protocols import run_protocol
from meltemi.web import Document, as_csv
from meltemi_models.backtest import TrackRecord
from meltemi_models.catalog import make_method
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.scores import Outcomes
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
        with progress_bar() as progress:
            bar = progress.add_task("Backtesting", total=1)
            records, result = run_protocol(
                folder.history,
                folder.task,
                {name: make_method(name, folder.history.site) for name in methods},
                given,
                cores=cores or cpu_count(),
                report=lambda done: progress.update(bar, completed=done),
            )
        return Study(path.resolve().name, folder.history.site, records, result)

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
