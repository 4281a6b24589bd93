"""A folder of history: `asset.json`, `readings.*`, and optionally `weather.*` and `task.json`."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

import numpy as np
import orjson

from meltemi import clock
from meltemi.assets.schemas import AssetSettings
from meltemi.cli.importing import progress_bar, table_in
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
        task = _json(path / "task.json") if (path / "task.json").exists() else {}
        site = AssetSettings.model_validate(
            _json(path / "asset.json") | {name: task[name] for name in task.keys() & {"gate"}}
        )
        readings, weather = (_batch(path, name, site) for name in ("readings", "weather"))
        if readings is None:
            raise Invalid(f"{path} has no readings.csv, or other file named readings")
        series = {name: Series(readings.times, column)[np.isfinite(column)] for name, column in readings.values.items()}
        runs = Runs.merge(
            [(weather.issued, weather.times, weather.values)] if weather and weather.issued is not None else []
        )
        return Folder(History.known_at(clock.now(), site, series, runs), task)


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
