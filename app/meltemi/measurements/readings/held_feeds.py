"""Feeds that would overwrite another's variables. Their readings are kept apart until an operator decides."""

import hashlib
import re
from collections import defaultdict
from typing import Any

import orjson
import sqlalchemy as sa
from pydantic import BaseModel, Field

from meltemi.assets.store import Asset, lock_assets, record_write
from meltemi.measurements.readings.store import count_readings, extent_of, load_readings, store_readings, stored_series
from meltemi.measurements.readings.tables import series
from meltemi.problems import NotFound

MAX_HELD_FEEDS = 10
Tags = dict[str, str]
# Among a series' tags: the field that writes it, if that has another name.
FIELD = "_field"
_HELD = re.compile(r"held_([0-9a-f]{8})_(.+)")


class HeldFeed(BaseModel):
    id: str
    tags: Tags
    variables: list[str] = Field(description="Those that it would write")
    values: int
    first: str
    last: str


def held_as(tags: Tags, name: str) -> str:
    return f"held_{hashlib.sha256(orjson.dumps(tags, option=orjson.OPT_SORT_KEYS)).hexdigest()[:8]}_{name}"


def holder_of(name: str) -> str | None:
    """The id of the held feed that a variable belongs to."""
    return match[1] if (match := _HELD.fullmatch(name)) else None


def _held(connection: sa.Connection, asset: Asset) -> dict[str, dict[str, sa.Row[*tuple[Any, ...]]]]:
    """Each feed's series, by the variable that it would write."""
    feeds: dict[str, dict[str, sa.Row[*tuple[Any, ...]]]] = defaultdict(dict)
    for row in stored_series(connection, [asset]).values():
        if row.tags and (match := _HELD.fullmatch(row.variable)):
            feeds[match[1]][match[2]] = row
    return feeds


def held_feeds(connection: sa.Connection, asset: Asset) -> list[HeldFeed]:
    listed, text = [], asset.site.clock.text
    for feed_id, held in sorted(_held(connection, asset).items()):
        keys = [row.key for row in held.values()]
        times = [time for key in keys for time in extent_of(connection, key) or ()]
        if not times:
            continue
        count, first, last = count_readings(connection, keys), min(times), max(times)
        tags = {name: value for row in held.values() for name, value in row.tags.items() if name != FIELD}
        listed.append(
            HeldFeed(id=feed_id, tags=tags, variables=sorted(held), values=count, first=text(first), last=text(last))
        )
    return listed


def settle_feed(connection: sa.Connection, asset: Asset, feed_id: str, *, accept: bool, now: int) -> int:
    """Its readings go into the variables, which it then owns, or else are deleted. How many there were."""
    lock_assets(connection, [asset])
    if not (held := _held(connection, asset).get(feed_id)):
        raise NotFound(f"{asset.id} has no held feed {feed_id!r}: its quality report lists them")
    loaded = load_readings(connection, asset, wanted=lambda name: holder_of(name) == feed_id)
    connection.execute(series.delete().where(series.c.key.in_([row.key for row in held.values()])))
    if accept:
        store_readings(connection, [(asset, {name: loaded[row.variable] for name, row in held.items()})], now=now)
        for name, row in held.items():
            connection.execute(series.update().filter_by(asset_key=asset.key, variable=name).values(tags=row.tags))
    record_write(connection, asset, outdates=accept)
    return sum(map(len, loaded.values()))
