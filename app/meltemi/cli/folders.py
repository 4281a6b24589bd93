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
from meltemi.measurements.ingest.intake import split_by_source
from meltemi.measurements.ingest.schemas import WeatherOptions
from meltemi.measurements.rivals.store import RivalOptions, read_rival
from meltemi.problems import Invalid
from meltemi.reader.batch import Window
from meltemi.reader.interpreting import read_batch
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
        if not (file := _file(path, "readings")):
            raise Invalid(f"{path} has no readings.csv, or other file named readings")
        runs = _runs(weather, site) if (weather := _file(path, "weather")) else Runs()
        return Folder(History.known_at(clock.now(), site, _readings(file, site), runs), task)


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


def _file(folder: Path, name: str) -> Path | None:
    paths = sorted(folder.glob(f"{name}.*"))
    if len(paths) > 1:
        raise Invalid(f"{folder} has several files named {name}: keep one of {', '.join(path.name for path in paths)}")
    return paths[0] if paths else None


def _readings(path: Path, site: Site) -> dict[str, Series]:
    window = Window.of(site, clock.now(), forecasts=False)
    with progress_bar() as progress, table_in(path, ReadOptions(), progress) as table:
        batch = read_batch(table, site, ReadOptions(), window, max_values=inf)
    return {name: Series(batch.times, column)[np.isfinite(column)] for name, column in batch.values.items()}


def _runs(path: Path, site: Site) -> Runs:
    window = Window.of(site, clock.now(), forecasts=True)
    with progress_bar() as progress, table_in(path, ReadOptions(), progress) as table:
        parts, options = split_by_source(table, WeatherOptions())
        batches = {source: read_batch(part, site, options, window, max_values=inf) for source, part in parts.items()}
    return Runs.of_sources(
        (source or "", (batch.issued, batch.times, batch.values))
        for source, batch in batches.items()
        if batch.issued is not None
    )
