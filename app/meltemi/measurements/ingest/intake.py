"""From a table to stored rows, and the receipt for them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise, product

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, lock_assets
from meltemi.database import Database
from meltemi.measurements.ingest.pumping import in_kept_units, keep_units
from meltemi.measurements.ingest.schemas import WeatherOptions
from meltemi.measurements.readings.store import load_readings, store_readings
from meltemi.measurements.weather.store import store_runs
from meltemi.problems import Invalid
from meltemi.reader.batch import Batch, Window
from meltemi.reader.headers import place_of, slug
from meltemi.reader.interpreting import read_batch
from meltemi.reader.layouts import filtered, split_by
from meltemi.reader.options import MAX_VALUES, ReadOptions
from meltemi.reader.table import Table
from meltemi.web import Document
from meltemi_models.basics.periods import LATEST
from meltemi_models.data.cleaning import invalid_by_itself
from meltemi_models.data.departures import MIN_ROWS_JUDGED
from meltemi_models.data.history import History
from meltemi_models.data.mistakes import Mistake, likely_mistakes, wrong_units
from meltemi_models.data.series import NO_SERIES, Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.kinds.defaults import is_used
from meltemi_models.site import Site

PREVIEW_ROWS = 5
MAX_SOURCES = 100
ROWS_SUSPECTED = 20_000
VALUES_JUDGED_AT_ONCE = 500_000


@dataclass(frozen=True)
class Delivery:
    """A batch that has been read and checked for one asset."""

    asset: Asset
    batch: Batch
    now: int
    source: str | None = None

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
        warnings += (f"{mistake.subject}: {mistake.message}" for mistake in self._likely_mistakes())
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
            "columns": [_as_used(column, site) for column in batch.columns],
        }
        if changed is None:
            preview = [
                {"time": time} | {name: float(column[n]) for name, column in batch.values.items()}
                for n, time in enumerate(site.clock.texts(batch.times[:PREVIEW_ROWS]))
            ]
            return receipt | {"stored": 0, "changed": 0, "dry_run": True, "would_store": count, "preview": preview}
        return receipt

    def _likely_mistakes(self) -> Iterable[Mistake]:
        """Those that its last rows show by themselves."""
        rows, batch = slice(-ROWS_SUSPECTED, None), self.batch
        if len(batch.times) < MIN_ROWS_JUDGED:
            return ()
        sent = {name: each for name, each in self.series(rows).items() if self.asset.site.reads(name)}
        if batch.issued is not None:
            runs = Runs.merge(
                [(batch.issued[rows], batch.times[rows], {name: each.values for name, each in sent.items()})]
            )
            return wrong_units(History(self.asset.site, LATEST, {}, runs))
        known = {name: kept for name, each in sent.items() if len(kept := each[np.isfinite(each.values)])}
        return likely_mistakes(History(self.asset.site, LATEST, known, live=True))


def _as_used(column: Document, site: Site) -> Document:
    """The reader knows what may be an input, and only the model whether it is one."""
    is_ignored = column["used"] and site.reads(column["as"]) and not is_used(site, column["as"])
    return column | {"used": False} if is_ignored else column


def deliveries_of(
    table: Table, asset: Asset, options: ReadOptions, *, forecasts: bool, now: int, max_values: float = MAX_VALUES
) -> list[Delivery]:
    """One, or one for each source that a table of forecasts names."""
    asset.require_data()
    window = Window.of(asset.site, now, forecasts=forecasts)
    parts: dict[str | None, Table] = {None: table}
    if isinstance(options, WeatherOptions):
        parts, options = split_by_source(table, options)
    return [
        Delivery(asset, read_batch(part, asset.site, options, window, max_values=max_values), now, source)
        for source, part in parts.items()
    ]


def split_by_source(table: Table, options: WeatherOptions) -> tuple[dict[str | None, Table], WeatherOptions]:
    """The column is that named `source`, or renamed to it. The option stands in for its empty cells."""
    pairs = {pair: pair.rpartition(":")[::2] for pair in options.column}
    renames = {place_of(theirs, table.header, "column"): (pair, ours) for pair, (theirs, ours) in pairs.items()}
    names = [slug(renames[n][1] if n in renames else header) for n, header in enumerate(table.header)]
    if "source" not in names:
        return {options.source: table}, options
    place = names.index("source")
    parts = split_by(filtered(table, options.where), place, "source", default=options.source or "")
    if len(parts) > MAX_SOURCES or not all(len(name) <= 200 and name.isprintable() for name in parts):
        message = f"can name up to {MAX_SOURCES} sources, each in a line of up to 200 characters"
        raise Invalid.field(table.header[place], message)
    others = [pair for n, (pair, _) in renames.items() if n != place]
    by_source = {name or None: part for name, part in parts.items()}
    return by_source or {None: Table([], [])}, options.model_copy(update={"column": others, "where": []})


def with_kept_units(connection: sa.Connection, deliveries: Sequence[Delivery], *, keep: bool) -> list[Delivery]:
    """With `keep`, a unit that is stated for the first time becomes its variable's."""
    if keep and any(each.batch.rates for each in deliveries):
        lock_assets(connection, [each.asset for each in deliveries])
    converted = []
    for each in deliveries:
        converted.append(replace(each, batch=in_kept_units(connection, each.asset, each.batch)))
        if keep:
            keep_units(connection, each.asset, converted[-1].batch)
    return converted


def store(connection: sa.Connection, deliveries: Sequence[Delivery], rows: slice = slice(None)) -> list[int]:
    """How many values of each were new or different. They are all readings, or all forecasts."""
    lock_assets(connection, [each.asset for each in deliveries])
    forecasts = [(each, each.batch.issued) for each in deliveries if each.batch.issued is not None]
    if not forecasts:
        batches = [(each.asset, each.series(rows)) for each in deliveries]
        return store_readings(connection, batches, now=max((each.now for each in deliveries), default=0))
    return [
        store_runs(
            connection, each.asset, issued[rows], each.batch.times[rows], values, now=each.now, source=each.source
        )
        for each, issued in forecasts
        for values in [{name: column[rows] for name, column in each.batch.values.items()}]
    ]


def previews(database: Database, deliveries: Sequence[Delivery]) -> list[Document]:
    """The receipts of a dry run."""
    with database.read() as connection:
        deliveries = with_kept_units(connection, deliveries, keep=False)
    return [each.receipt(None) | _would_change(database, each) for each in deliveries]


def _would_change(database: Database, delivery: Delivery) -> Document:
    changed = replaced = 0
    for rows in delivery.chunks(VALUES_JUDGED_AT_ONCE):
        if delivery.batch.issued is not None:
            # Only storing a run tells whether it is news.
            with database.write() as connection:
                changed += sum(store(connection, [delivery], rows))
                connection.rollback()
            continue
        sent, times = delivery.series(rows), delivery.batch.times[rows]
        with database.read() as connection:
            stored = load_readings(
                connection, delivery.asset, int(times[0]), int(times[-1]) + 1, wanted=sent.__contains__
            )
        for name, series in sent.items():
            new, old = series[np.isfinite(series.values)], stored.get(name, NO_SERIES)
            _, in_new, in_old = np.intersect1d(new.times, old.times, assume_unique=True, return_indices=True)
            different = int(np.count_nonzero(new.values[in_new] != old.values[in_old]))
            changed, replaced = changed + len(new) - len(in_new) + different, replaced + different
    return {"would_change": changed, "would_replace": replaced}


def by_asset(deliveries: Sequence[Delivery], receipts: Sequence[Document]) -> dict[str, Document]:
    """One receipt for each asset, whose rows may have come from several sources."""
    found: dict[str, list[Document]] = defaultdict(list)
    for delivery, receipt in zip(deliveries, receipts, strict=True):
        found[delivery.asset.id].append(receipt)
    return {
        asset: each[0]
        | _totals(each)
        | {"warnings": list(dict.fromkeys(text for one in each for text in one["warnings"]))}
        for asset, each in found.items()
    }


def joined_receipt(receipts: dict[str, Document]) -> Document:
    warnings = [f"{asset}: {warning}" for asset, receipt in receipts.items() for warning in receipt["warnings"]]
    return _totals(list(receipts.values())) | {"warnings": warnings, "assets": receipts}


def _totals(receipts: list[Document]) -> Document:
    counts = ["stored", "changed", "flagged", "skipped"]
    counts += ["would_store", "would_change", "would_replace"] if receipts and "dry_run" in receipts[0] else []
    ends = {
        name: pick((receipt[name] for receipt in receipts if receipt[name]), key=datetime.fromisoformat, default=None)
        for name, pick in (("first", min), ("last", max))
    }
    return {name: sum(receipt[name] for receipt in receipts) for name in counts} | ends
