"""A fleet's day as one long table, in JSON, CSV or Parquet."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import orjson
import pyarrow as pa

from meltemi.forecasts.documents import sample_names
from meltemi.forecasts.figures import Figures
from meltemi.forecasts.fleet import FleetDay
from meltemi.forecasts.records import rounded
from meltemi.web import Document, csv_cell
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.forecasts.forecast import QUANTILES

LABELS = ("asset", "unit", "forecast_id", "status")
Format = Literal["json", "csv", "parquet"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}


def encoded_fleet(fleet: FleetDay, form: Format) -> bytes:
    table = _Table.of(fleet, as_json=form == "json")
    if form == "json":
        missing = [{"asset": name, "detail": detail} for name, detail in fleet.missing.items()]
        return orjson.dumps({"points": table.points(), "assets": table.assets, "missing": missing})
    # These take a while to load, and most processes never need them.
    from pyarrow import csv, parquet

    content = io.BytesIO()
    if form == "parquet":
        parquet.write_table(table.typed().replace_schema_metadata({"missing": orjson.dumps(fleet.missing)}), content)
    else:
        texts, needs_quotes = table.for_text(), any(set(each["unit"]) & set(',"') for each in table.assets)
        content.write(",".join(texts.column_names).encode() + b"\n")
        options = csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
        csv.write_csv(texts, content, options)
    return content.getvalue()


@dataclass(frozen=True)
class _Table:
    assets: list[Document]
    owners: Ints
    """Each row's place among the assets."""
    starts: Ints
    times: list[str]
    numbers: dict[str, Floats]

    @staticmethod
    def of(fleet: FleetDay, *, as_json: bool) -> "_Table":
        assets, columns, texts = [], [], {}
        for asset, record, view in fleet.days:
            # One at a time, since each holds on to its draws.
            figures = Figures(asset, record, view)
            labels = {
                "asset": asset.id,
                "unit": view.conversion.unit,
                "forecast_id": record.id,
                "status": record.status,
            }
            assets.append(labels | (figures.of_period() if as_json else {}))
            samples = () if as_json or not view.options.samples else figures.samples()
            columns.append(figures.columns() | dict(zip(sample_names(len(samples)), samples, strict=True)))
            if view.shown not in texts:
                texts[view.shown] = asset.site.clock.texts(view.shown.starts)
        periods = [view.shown for _, _, view in fleet.days]
        return _Table(
            assets,
            np.repeat(np.arange(len(periods)), [len(period) for period in periods]),
            np.concatenate([np.empty(0, np.int64), *(period.starts for period in periods)]),
            [time for period in periods for time in texts[period]],
            _joined(columns),
        )

    def points(self) -> list[Document]:
        labels = {name: np.array([each[name] for each in self.assets], object)[self.owners].tolist() for name in LABELS}
        columns = _in_order(labels, self.times, {name: rounded(each) for name, each in self.numbers.items()})
        return [dict(zip(columns, row, strict=False)) for row in zip(*columns.values(), strict=True)]

    def for_text(self) -> pa.Table:
        labels = {name: self._label([csv_cell(each[name]) for each in self.assets]) for name in LABELS}
        numbers = {name: pa.array(each, from_pandas=True) for name, each in self.numbers.items()}
        return pa.table(_in_order(labels, pa.array(self.times, pa.string()), numbers))

    def typed(self) -> pa.Table:
        """With instants in UTC, since a column has one zone; and with the very digits that the other forms show."""
        labels = {name: self._label([each[name] for each in self.assets]) for name in LABELS}
        singles = {name: pa.array(each, from_pandas=True) for name, each in self.numbers.items()}
        numbers = {name: each.cast(pa.string()).cast(pa.float64()) for name, each in singles.items()}
        return pa.table(_in_order(labels, pa.array(self.starts, pa.timestamp("s", "UTC")), numbers))

    def _label(self, of_assets: list[object]) -> pa.Array:
        return pa.array(of_assets, pa.string()).take(self.owners)


def _in_order(labels: Document, times: object, numbers: Document) -> Document:
    return {"asset": None, "time": times} | numbers | labels


def _joined(columns: Sequence[dict[str, Floats]]) -> dict[str, Floats]:
    """Each column for all assets, end to end. One that only some assets have has gaps for the others."""
    names = dict.fromkeys(("value", *QUANTILES, *(name for own in columns for name in own)))

    def of_all(name: str) -> Floats:
        parts = (own[name] if name in own else np.full(len(own["value"]), np.nan) for own in columns)
        return np.concatenate([np.empty(0), *parts], dtype=np.float32)

    return {name: of_all(name) for name in names}
