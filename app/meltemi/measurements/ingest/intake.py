"""From a table to stored rows, and the receipt for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from meltemi.assets.store import Asset, lock_assets
from meltemi.measurements.readings.store import store_readings
from meltemi.measurements.weather.store import store_runs
from meltemi.problems import Fault, Invalid
from meltemi.reader.batch import Batch, Window, read_batch
from meltemi.reader.headers import place_of
from meltemi.reader.options import MAX_VALUES, ReadOptions
from meltemi.reader.table import Chunk, Table, check_cells
from meltemi.web import Document
from meltemi_models.data.cleaning import invalid_by_itself
from meltemi_models.data.series import Series

PREVIEW_ROWS = 5
VALUES_JUDGED_AT_ONCE = 500_000


@dataclass(frozen=True)
class Delivery:
    """A batch that has been read and checked for one asset."""

    asset: Asset
    batch: Batch
    now: int

    @staticmethod
    def read(
        table: Table, asset: Asset, options: ReadOptions, *, forecasts: bool, now: int, max_values: float = MAX_VALUES
    ) -> "Delivery":
        asset.require_data()
        window = Window.of(asset.site, now, forecasts=forecasts)
        return Delivery(asset, read_batch(table, asset.site, options, window, max_values=max_values), now)

    def chunks(self, values: int) -> list[slice]:
        """Slices of about this many values, which do not split a weather run."""
        count, issued = len(self.batch.times), self.batch.issued
        cuts = list(range(0, count, max(values // max(len(self.batch.values), 1), 1)))
        cuts = cuts if issued is None else np.unique(issued.searchsorted(issued[cuts])).tolist()
        return [slice(first, stop) for first, stop in pairwise([*cuts, count])]

    def series(self, rows: slice = slice(None)) -> dict[str, Series]:
        return {name: Series(self.batch.times[rows], column[rows]) for name, column in self.batch.values.items()}

    def receipt(self, changed: int | None) -> Document:
        """`changed` is None for a dry run, which also shows the first rows."""
        batch, site = self.batch, self.asset.site
        count = flagged = 0
        # In parts, since judging a whole file at once would copy it several times.
        for rows, (name, column) in product(self.chunks(VALUES_JUDGED_AT_ONCE), batch.values.items()):
            known = Series(batch.times[rows], column[rows])[~np.isnan(column[rows])]
            count, flagged = count + len(known), flagged + int(np.count_nonzero(invalid_by_itself(name, known, site)))
        warnings = list(batch.warnings)
        known_from = batch.times if batch.issued is None else batch.issued
        if early := int(np.count_nonzero(known_from > self.now + 300)):
            warnings.append(
                f"{early:,} rows are dated in the future, and are not used until then. Is their time zone right?"
            )
        ends = batch.times if batch.issued is None else np.sort(batch.times)
        first, last = (site.clock.text(int(ends[n])) if len(ends) else None for n in (0, -1))
        receipt: Document = {
            "stored": count,
            "changed": changed,
            "flagged": flagged,
            "skipped": batch.skipped,
            "first": first,
            "last": last,
            "warnings": warnings,
            "columns": batch.columns,
        }
        if changed is None:
            preview = [
                {"time": time} | {name: float(column[n]) for name, column in batch.values.items()}
                for n, time in enumerate(site.clock.texts(batch.times[:PREVIEW_ROWS]))
            ]
            return receipt | {"stored": 0, "changed": 0, "dry_run": True, "would_store": count, "preview": preview}
        return receipt


def store(connection: sa.Connection, deliveries: Sequence[Delivery], rows: slice = slice(None)) -> list[int]:
    """How many values of each were new or different. They are all readings, or all forecasts."""
    lock_assets(connection, [each.asset for each in deliveries])
    forecasts = [(each, each.batch.issued) for each in deliveries if each.batch.issued is not None]
    if not forecasts:
        batches = [(each.asset, each.series(rows)) for each in deliveries]
        return store_readings(connection, batches, now=max((each.now for each in deliveries), default=0))
    return [
        store_runs(connection, each.asset, issued[rows], each.batch.times[rows], values, now=each.now)
        for each, issued in forecasts
        for values in [{name: column[rows] for name, column in each.batch.values.items()}]
    ]


def by_asset(table: Table, column: str) -> Iterator[tuple[str, Table]]:
    """A table for each asset that a column names."""
    if not table.header:
        return
    place = place_of(column, table.header, "asset_from")
    parts: dict[str, list[Chunk]] = {}
    cells = 0
    for chunk in table.chunks:
        check_cells(cells := cells + len(chunk.rows) * len(chunk.columns))
        names = pc.utf8_trim_whitespace(chunk.columns[place].cast(pa.string()).fill_null("")).dictionary_encode()
        codes = np.asarray(names.indices)
        order = np.argsort(codes, kind="stable")
        rest = Chunk(chunk.rows, chunk.columns[:place] + chunk.columns[place + 1 :])
        for name, rows in zip(
            names.dictionary.to_pylist(), np.split(order, np.flatnonzero(np.diff(codes[order])) + 1), strict=False
        ):
            if not name:
                raise Invalid.listing([Fault(row=int(chunk.rows[rows[0]]), field=column, message="names no asset")])
            parts.setdefault(name, []).append(rest.take(rows))
    for name, chunks in parts.items():
        yield name, replace(table, header=table.header[:place] + table.header[place + 1 :], chunks=chunks)


def joined_receipt(receipts: dict[str, Document]) -> Document:
    each = receipts.values()
    totals = {name: sum(receipt[name] for receipt in each) for name in ("stored", "changed", "flagged", "skipped")}
    ends = {
        name: pick((receipt[name] for receipt in each if receipt[name]), key=datetime.fromisoformat, default=None)
        for name, pick in (("first", min), ("last", max))
    }
    warnings = [f"{asset}: {warning}" for asset, receipt in receipts.items() for warning in receipt["warnings"]]
    return totals | ends | {"warnings": warnings, "assets": receipts}
