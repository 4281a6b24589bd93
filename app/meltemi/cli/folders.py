"""A folder of history: `asset.json`, `readings.*`, and optionally `weather.*` and `task.json`.

A portfolio's holds a folder for each member in place of data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path

import numpy as np
import orjson

from meltemi import clock
from meltemi.assets.schemas import AssetSettings
from meltemi.cli.importing import progress_bar, table_in
from meltemi.measurements.rivals.store import RivalOptions, read_rival
from meltemi.problems import Invalid
from meltemi.reader.batch import Batch, Window, read_batch
from meltemi.reader.options import ReadOptions
from meltemi.web import Document
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.site import Site


@dataclass(frozen=True)
class Folder:
    history: History
    task: Document

    @staticmethod
    def read(path: Path) -> "Folder":
        site, task = settings_in(path)
        readings, weather = (_batch(path, name, site) for name in ("readings", "weather"))
        if readings is None:
            raise Invalid(f"{path} has no readings.csv, or other file named readings")
        series = {name: Series(readings.times, column)[np.isfinite(column)] for name, column in readings.values.items()}
        runs = Runs.merge(
            [(weather.issued, weather.times, weather.values)] if weather and weather.issued is not None else []
        )
        return Folder(History.known_at(clock.now(), site, series, runs), task)


def settings_in(path: Path) -> tuple[AssetSettings, Document]:
    """The asset's, and its task."""
    task = _json(path / "task.json") if (path / "task.json").exists() else {}
    given = _json(path / "asset.json") | {name: task[name] for name in task.keys() & {"gate"}}
    return AssetSettings.model_validate(given), task


def members_in(path: Path, portfolio: AssetSettings) -> Iterator[tuple[Folder, float]]:
    """What a portfolio adds up, through any nested ones, with weights."""
    if not portfolio.members:
        raise Invalid(f"{path / 'asset.json'} needs `members`, each with a folder of its name beside that file")
    for name, weight in portfolio.members.items():
        site = settings_in(path / name)[0]
        if site.unit != portfolio.unit:
            raise Invalid(f"{name} is in {site.unit}, and the portfolio is in {portfolio.unit}: units cannot be mixed")
        inside = members_in(path / name, site) if site.is_portfolio else [(Folder.read(path / name), 1.0)]
        yield from ((folder, weight * share) for folder, share in inside)


def rival_in(path: Path, site: Site, issued_day_before: str | None) -> Runs:
    options = RivalOptions(issued_day_before=issued_day_before)
    with progress_bar() as progress, table_in(path, options, progress) as table:
        batch = read_rival(table, site, options, now=clock.now())
    if batch.issued is None or not batch.values:
        raise Invalid(f"{path} holds no forecast")
    return Runs.merge([(batch.issued, batch.times, batch.values)])


def _json(path: Path) -> Document:
    try:
        document = orjson.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise Invalid(f"{path} is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise Invalid(f"{path} must hold a JSON object")
    return document


def _batch(folder: Path, name: str, site: Site) -> Batch | None:
    paths = sorted(folder.glob(f"{name}.*"))
    if len(paths) > 1:
        raise Invalid(f"{folder} has several files named {name}: keep one of {', '.join(path.name for path in paths)}")
    if not paths:
        return None
    with progress_bar() as progress, table_in(paths[0], ReadOptions(), progress) as table:
        return read_batch(
            table, site, ReadOptions(), Window.of(site, clock.now(), forecasts=name == "weather"), max_values=inf
        )
