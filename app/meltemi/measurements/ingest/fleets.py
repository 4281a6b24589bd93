"""One table for many assets: a column names each row's asset, or each asset has a column."""

from dataclasses import replace

import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, find_asset
from meltemi.measurements.ingest.intake import Delivery, deliveries_of
from meltemi.measurements.ingest.schemas import FleetOptions, FleetReadingOptions
from meltemi.problems import Invalid, NotFound
from meltemi.reader.columns import columns_of
from meltemi.reader.headers import place_of, split_unit
from meltemi.reader.layouts import split_by
from meltemi.reader.options import MAX_VALUES, ReadOptions
from meltemi.reader.table import Table, TableChunk, check_cells, check_values, sampled
from meltemi_models.site import Site

# To tell the columns of times from the others, before any asset is known.
_ANY_SITE = Site(kind="station", timezone="UTC", resolution="PT1H", unit="none")
Part = tuple[Asset, Table, ReadOptions]


def fleet_parts(connection: sa.Connection, caller: Caller, table: Table, options: FleetOptions) -> list[Part]:
    """Each asset, with its own table and the options to read that with."""
    is_wide = isinstance(options, FleetReadingOptions) and options.wide
    return (_by_column if is_wide else _by_row)(connection, caller, table, options) if table.header else []


def fleet_deliveries(parts: list[Part], *, forecasts: bool, now: int, max_values: float = MAX_VALUES) -> list[Delivery]:
    deliveries, count = [], 0
    for asset, table, options in parts:
        read = deliveries_of(table, asset, options, forecasts=forecasts, now=now, max_values=max_values)
        deliveries += read
        count += sum(len(each.batch.times) * len(each.batch.values) for each in read)
        check_values(count, max_values)
    return deliveries


def _by_row(connection: sa.Connection, caller: Caller, table: Table, options: FleetOptions) -> list[Part]:
    parts = split_by(table, place_of(options.asset_from, table.header, "asset_from"), "asset")
    return [(find_asset(connection, name, caller), part, options) for name, part in parts.items()]


def _by_column(connection: sa.Connection, caller: Caller, table: Table, options: FleetOptions) -> list[Part]:
    """Here the option `column` gives a column's asset, unless it leaves the column out or makes it a time."""
    if options.long:
        raise Invalid.field("long", "a table is either long or wide")
    table, sample = sampled(table)
    pairs = {
        place_of(theirs, table.header, "column"): ours
        for theirs, _, ours in (each.rpartition(":") for each in options.column)
    }
    totals = {place_of(name, table.header, "cumulative") for name in options.cumulative}
    roles = columns_of(replace(table, is_file=False), sample, _ANY_SITE, options.model_copy(update={"cumulative": []}))
    shared = [n for n, column in enumerate(roles) if column.role != "value"]
    chunks, cells = [], 0
    for chunk in table.chunks:
        check_cells(cells := cells + len(chunk.rows) * len(chunk.columns))
        chunks.append(chunk)
    parts: dict[int, Part] = {}
    for place in (n for n, column in enumerate(roles) if column.role == "value"):
        header = table.header[place]
        name, unit = split_unit(pairs.get(place, header))
        asset = _asset_of(connection, caller, name, header)
        if asset.key in parts:
            raise Invalid.field(header, f"is the second column for {asset.id}")
        renames = [f"{table.header[n]}:{ours}" for n, ours in pairs.items() if n in shared]
        renames.append(f"{header}:{asset.site.target}" + (f" ({unit})" if unit else ""))
        own = options.model_copy(update={"column": renames, "cumulative": [header] * (place in totals)})
        kept = sorted([*shared, place])
        narrow = [TableChunk(chunk.rows, [chunk.columns[n] for n in kept]) for chunk in chunks]
        parts[asset.key] = asset, replace(table, header=[table.header[n] for n in kept], chunks=narrow), own
    if not parts:
        raise Invalid.field("wide", "no column is left that could name an asset")
    return list(parts.values())


def _asset_of(connection: sa.Connection, caller: Caller, name: str, header: str) -> Asset:
    advice = f"name its asset with column={header}:ASSET, or leave it out with column={header}:"
    try:
        asset = find_asset(connection, name, caller)
    except NotFound:
        raise NotFound(f"the column {header!r} names no asset that this key can see; {advice}") from None
    if not asset.site.target:
        raise Invalid.field(header, f"a {asset.site.kind} has no target; {advice}")
    return asset
