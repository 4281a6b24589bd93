"""Finding and locking assets, and recording writes to them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.stored_settings import parsed_settings
from meltemi.assets.tables import asset_members, asset_stations, assets
from meltemi.problems import Conflict, Invalid, NotFound
from meltemi.web import NAME, Document
from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.periods import Market, clock
from meltemi_models.basics.reasons import Reason

MAX_DEPTH = 5
Weights = tuple[tuple[int, float], ...]
"""The key and weight of each part of a portfolio."""


@dataclass(frozen=True)
class Asset:
    """`key` is the database's own number for it, which is never used again."""

    key: int
    id: str
    settings: str
    """As they are stored. `site` is what is in force."""
    created_at: int
    revision: int
    input_revision: int
    readings_written: int
    weather_written: int

    former_gates: str
    values_revised: int
    parts: tuple[tuple["Asset", float], ...] = ()
    """Of a portfolio, after `with_parts`: the assets that it adds up, through any nested ones, with weights."""

    @staticmethod
    def of(row: sa.Row[*tuple[Any, ...]]) -> "Asset":
        return Asset(*row[: len(assets.c)])

    @cached_property
    def site(self) -> AssetSettings:
        return parsed_settings(self.settings)[0]

    @property
    def invalid_setting(self) -> Reason | None:
        return parsed_settings(self.settings)[1]

    @property
    def grid(self) -> str:
        """Versions and forecasts made on another grid or in another unit do not fit the asset any more."""
        return f"{self.site.kind} {self.site.resolution} {self.site.timezone} {self.site.unit}"

    @property
    def may_have_weather(self) -> bool:
        return bool(self.weather_written or self.site.stations)

    @property
    def weights(self) -> Weights:
        return tuple((part.key, weight) for part, weight in self.parts)

    def has_tags(self, tags: Collection[str]) -> bool:
        return all(tag in self.site.tags for tag in tags)

    def gates(self, days: Ints) -> Ints:
        """As they really closed. One that a change moved into the past closed with that change."""
        gates = self.site.market.gates(days)
        for until, zone, second in reversed(orjson.loads(self.former_gates)):
            gates = np.where(gates > until, gates, np.minimum(Market(clock(zone), second).gates(days), until))
        return gates

    def gate_of(self, day: int) -> int:
        return int(self.gates(np.array([day]))[0])

    def document(self, caller: Caller) -> Document:
        stations = [station for station in self.site.stations if caller.sees(station)]
        members = self.site.members and {
            name: weight for name, weight in self.site.members.items() if caller.sees(name)
        }
        settings: Document = self.site.model_dump(mode="json") | orjson.loads(self.settings)
        return {"id": self.id} | settings | {"stations": stations, "members": members}

    def require_forecasts(self) -> None:
        if self.site.is_station:
            raise Conflict(f"{self.id} is a station: it holds weather for other assets, and has no models or forecasts")

    def require_data(self) -> None:
        if self.site.is_portfolio:
            raise Conflict(f"{self.id} is a portfolio: data and models belong to its members")

    def require_target(self) -> None:
        self.require_forecasts()
        self.require_data()


_IN_ORDER = assets.select().order_by(assets.c.id)
_BY_KEY = assets.select().filter_by(key=sa.bindparam("key"))
_BY_KEY_LOCKED = _BY_KEY.with_for_update(key_share=True)
_BY_ID = assets.select().where(assets.c.id == sa.bindparam("id"))


def find_asset(connection: sa.Connection, asset_id: str, caller: Caller) -> Asset:
    """An asset that the key may not see is as absent as one that does not exist."""
    may_exist = caller.sees(asset_id) and re.fullmatch(NAME, asset_id)
    row = connection.execute(_BY_ID, {"id": asset_id}).first() if may_exist else None
    if row is None:
        raise NotFound(f"there is no asset {asset_id[:100]!r} that this key can see")
    return with_parts(connection, Asset.of(row))


def asset_by_key(connection: sa.Connection, key: int, *, lock: bool = False) -> Asset:
    """With `lock`, other writers of the asset wait until this transaction ends."""
    row = connection.execute(_BY_KEY_LOCKED if lock else _BY_KEY, {"key": key}).first()
    if row is None:
        raise NotFound("the asset has just been deleted")
    return with_parts(connection, Asset.of(row))


def nested(connection: sa.Connection, members: Mapping[str, float]) -> Iterator[tuple[Asset, float]]:
    """These members, then theirs, and so on, each with its weight in the whole."""
    for _ in range(MAX_DEPTH):
        below: dict[str, float] = defaultdict(float)
        for member in assets_named(connection, members):
            yield member, members[member.id]
            for name, weight in (member.site.members or {}).items():
                below[name] += weight * members[member.id]
        members = below
    if members:
        raise Invalid.field("members", f"portfolios can be nested {MAX_DEPTH} deep, and no deeper")


def with_parts(connection: sa.Connection, asset: Asset) -> Asset:
    """A portfolio's `input_revision` takes in its members', so that what outdates their forecasts outdates its."""
    if not asset.site.members:
        return asset
    found: dict[int, Asset] = {}
    weights: dict[int, float] = defaultdict(float)
    for member, weight in nested(connection, asset.site.members):
        found[member.key] = member
        weights[member.key] += weight
    parts = tuple((member, weights[key]) for key, member in found.items() if not member.site.members)
    return replace(
        asset,
        parts=parts,
        input_revision=asset.input_revision + sum(member.input_revision for member in found.values()),
    )


def as_weighted(connection: sa.Connection, portfolio: Asset, weights: Weights) -> Asset | None:
    """The portfolio as it once was, or None if one of its parts then has been deleted."""
    rows = connection.execute(assets.select().where(assets.c.key.in_(dict(weights))))
    found = {row.key: Asset.of(row) for row in rows}
    parts = tuple((found[key], weight) for key, weight in weights if key in found)
    return replace(portfolio, parts=parts) if len(parts) == len(weights) else None


_LOCK = sa.select(assets.c.key, assets.c.settings).where(assets.c.key.in_(sa.bindparam("keys", expanding=True)))
_LOCK = _LOCK.order_by(assets.c.key).with_for_update(key_share=True)


def lock_assets(connection: sa.Connection, written: Sequence[Asset]) -> dict[int, AssetSettings]:
    """With the users of any station among them, and in one order, so that two writers cannot wait for each other.

    It gives their settings as they now are.
    """
    keys = {asset.key for asset in written}
    users = {user.key for asset in written if asset.site.is_station for user in users_of(connection, asset)}
    locked = {
        key: parsed_settings(settings)[0] for key, settings in connection.execute(_LOCK, {"keys": list(keys | users)})
    }
    if not keys <= locked.keys():
        raise NotFound("the asset has just been deleted")
    return locked


def list_assets(connection: sa.Connection, caller: Caller, tags: Collection[str] = ()) -> list[Asset]:
    """Those that the caller sees, and that have all the tags."""
    if caller.assets is None:
        found = [Asset.of(row) for row in connection.execute(_IN_ORDER)]
    else:
        found = assets_named(connection, caller.assets)
    return [asset for asset in found if asset.has_tags(tags)]


def assets_named(connection: sa.Connection, ids: Collection[str]) -> list[Asset]:
    """Those that exist, whoever may see them."""
    return [Asset.of(row) for row in connection.execute(_IN_ORDER.where(assets.c.id.in_(ids)))] if ids else []


def stations_of(connection: sa.Connection, asset: Asset, caller: Caller | None = None) -> list[Asset]:
    return assets_named(connection, [name for name in asset.site.stations if caller is None or caller.sees(name)])


def users_of(connection: sa.Connection, station: Asset) -> list[Asset]:
    return [Asset.of(row) for row in connection.execute(assets.select().where(_uses(station)))]


def holders_of(connection: sa.Connection, key: int) -> list[Asset]:
    """The portfolios that an asset is part of, directly or not."""
    links = asset_members.c
    above = sa.select(links.asset_key).where(links.member_key == key).cte(recursive=True)
    above = above.union(sa.select(links.asset_key).join(above, links.member_key == above.c.asset_key))
    return [Asset.of(row) for row in connection.execute(assets.select().where(assets.c.key.in_(sa.select(above))))]


def _uses(station: Asset) -> sa.ColumnElement[bool]:
    return assets.c.key.in_(sa.select(asset_stations.c.asset_key).where(asset_stations.c.station_key == station.key))


_RECORD_WRITE = assets.update().values(
    revision=assets.c.revision + 1,
    input_revision=assets.c.input_revision + sa.bindparam("outdates"),
    readings_written=assets.c.readings_written + sa.bindparam("readings"),
    weather_written=assets.c.weather_written + sa.bindparam("weather"),
    values_revised=assets.c.values_revised + sa.bindparam("revised"),
)
_RECORD_OWN_WRITE = _RECORD_WRITE.where(assets.c.key.in_(sa.bindparam("keys", expanding=True)))


def record_write(
    connection: sa.Connection, asset: Asset, *, outdates: bool, readings: int = 0, weather: int = 0, revised: int = 0
) -> None:
    """Bump the revision of the asset and, if it is a station, of the assets that use it."""
    _record(
        connection, [asset], {"outdates": int(outdates), "readings": readings, "weather": weather, "revised": revised}
    )


def record_readings(connection: sa.Connection, changes: Iterable[tuple[Asset, int, int]]) -> None:
    """Of each asset, the values changed and revised. Equal counts, as a fleet's mostly are, share a statement."""
    changed: Counter[int] = Counter()
    revised: Counter[int] = Counter()
    known, groups = {}, defaultdict(list)
    for asset, count, revisions in changes:
        known[asset.key] = asset
        changed[asset.key] += count
        revised[asset.key] += revisions
    for key, count in (+changed).items():
        groups[count, revised[key]].append(known[key])
    for (count, revisions), written in groups.items():
        _record(connection, written, {"outdates": 0, "readings": count, "weather": 0, "revised": revisions})


def _record(connection: sa.Connection, written: Sequence[Asset], counts: dict[str, int]) -> None:
    connection.execute(_RECORD_OWN_WRITE, counts | {"keys": [asset.key for asset in written]})
    for station in (asset for asset in written if asset.site.is_station):
        connection.execute(_RECORD_WRITE.where(_uses(station)), counts)


def at_station(station_id: str, name: str) -> str:
    return f"{name}_{station_id.lower()}"
