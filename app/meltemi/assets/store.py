"""Finding, saving and deleting assets."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.tables import asset_stations, assets
from meltemi.problems import Conflict, Forbidden, Invalid, NotFound
from meltemi.web import NAME, Document


@dataclass(frozen=True)
class Asset:
    """`key` is the database's own number for it, which is never used again."""

    key: int
    id: str
    site: AssetSettings
    created_at: int
    revision: int
    basis: int
    readings_written: int
    weather_written: int
    holds_data: bool

    @staticmethod
    def of(row: sa.Row[*tuple[Any, ...]]) -> "Asset":
        key, name, settings, *rest = row[: len(assets.c)]
        return Asset(key, name, _parsed(settings), *rest)

    @property
    def grid(self) -> str:
        """Versions and forecasts made on another grid or in another unit do not fit the asset any more."""
        return f"{self.site.kind} {self.site.resolution} {self.site.timezone} {self.site.unit}"

    def document(self, caller: Caller) -> Document:
        stations = [station for station in self.site.stations if caller.sees(station)]
        return {"id": self.id} | self.site.model_dump() | {"stations": stations}

    def require_target(self) -> None:
        if not self.site.target:
            raise Conflict(f"{self.id} is a station: it holds weather for other assets, and has no models or forecasts")


@lru_cache(maxsize=20_000)
def _parsed(settings: str) -> AssetSettings:
    return AssetSettings.model_validate(orjson.loads(settings))


_IN_ORDER = assets.select().order_by(assets.c.id)
_BY_ID = assets.select().where(assets.c.id == sa.bindparam("id"))


def find_asset(connection: sa.Connection, asset_id: str, caller: Caller) -> Asset:
    """An asset that the key may not see is as absent as one that does not exist."""
    may_exist = caller.sees(asset_id) and re.fullmatch(NAME, asset_id)
    row = connection.execute(_BY_ID, {"id": asset_id}).first() if may_exist else None
    if row is None:
        raise NotFound(
            f"there is no asset {asset_id[:100]!r} that this key can see: GET /assets lists them, and PUT makes one"
        )
    return Asset.of(row)


def asset_by_key(connection: sa.Connection, key: int, *, lock: bool = False) -> Asset:
    """With `lock`, other writers of the asset wait until this transaction ends."""
    query = assets.select().where(assets.c.key == key)
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if row is None:
        raise NotFound("the asset has just been deleted")
    return Asset.of(row)


def lock_assets(connection: sa.Connection, written: Sequence[Asset]) -> None:
    """With the users of any station among them, and in one order, so that two writers cannot wait for each other."""
    keys = {asset.key for asset in written}
    affected = sa.or_(assets.c.key.in_(keys), *(_uses(asset) for asset in written if asset.site.kind == "station"))
    query = sa.select(assets.c.key).where(affected).order_by(assets.c.key).with_for_update(key_share=True)
    if not keys <= set(connection.scalars(query)):
        raise NotFound("the asset has just been deleted")


def list_assets(connection: sa.Connection, caller: Caller) -> list[Asset]:
    if caller.assets is not None:
        return assets_named(connection, caller.assets)
    return [Asset.of(row) for row in connection.execute(_IN_ORDER)]


def assets_named(connection: sa.Connection, ids: Collection[str]) -> list[Asset]:
    """Those that exist, whoever may see them."""
    return [Asset.of(row) for row in connection.execute(_IN_ORDER.where(assets.c.id.in_(ids)))] if ids else []


def stations_of(connection: sa.Connection, asset: Asset, caller: Caller | None = None) -> list[Asset]:
    return assets_named(connection, [name for name in asset.site.stations if caller is None or caller.sees(name)])


def users_of(connection: sa.Connection, station: Asset) -> list[Asset]:
    return [Asset.of(row) for row in connection.execute(assets.select().where(_uses(station)))]


def _uses(station: Asset) -> sa.ColumnElement[bool]:
    return assets.c.key.in_(sa.select(asset_stations.c.asset_key).where(asset_stations.c.station_key == station.key))


_RECORD_WRITE = assets.update().values(
    revision=assets.c.revision + 1,
    basis=assets.c.basis + sa.bindparam("outdates"),
    readings_written=assets.c.readings_written + sa.bindparam("readings"),
    weather_written=assets.c.weather_written + sa.bindparam("weather"),
)
_RECORD_OWN_WRITE = _RECORD_WRITE.where(assets.c.key == sa.bindparam("asset")).values(
    holds_data=assets.c.holds_data | sa.bindparam("is_data", type_=sa.Boolean)
)


def record_write(
    connection: sa.Connection, asset: Asset, *, outdates: bool, readings: int = 0, weather: int = 0
) -> None:
    """Bump the revision of the asset and, if it is a station, of the assets that use it."""
    counts = {"outdates": int(outdates), "readings": readings, "weather": weather}
    connection.execute(_RECORD_OWN_WRITE, counts | {"asset": asset.key, "is_data": bool(readings or weather)})
    if asset.site.kind == "station":
        connection.execute(_RECORD_WRITE.where(_uses(asset)), counts)


def record_emptied(connection: sa.Connection, asset: Asset) -> None:
    connection.execute(assets.update().where(assets.c.key == asset.key).values(holds_data=False))


def save_asset(connection: sa.Connection, asset_id: str, site: AssetSettings, *, caller: Caller, now: int) -> bool:
    """Whether the asset is new."""
    if not caller.sees(asset_id):
        raise Forbidden("this key is limited to other assets")
    if site.id not in (None, asset_id):
        raise Invalid.field("id", "differs from the id in the path, and an asset cannot be renamed")
    row = connection.execute(_BY_ID.with_for_update(), {"id": asset_id}).first()
    old = Asset.of(row) if row else None
    # A limited key is not shown the stations that it may not see, so it cannot drop them either.
    hidden = [station for station in old.site.stations if not caller.sees(station)] if old else []
    stations = [_station(connection, name, caller) for name in site.stations]
    stations += assets_named(connection, hidden)
    settings = site.changed(stations=sorted({station.id for station in stations})).model_dump_json()
    if old is None:
        try:
            with connection.begin_nested():
                connection.execute(assets.insert().values(id=asset_id, settings=settings, created_at=now))
        except sa.exc.IntegrityError:
            # Another request has just made it, so this one changes it.
            return save_asset(connection, asset_id, site, caller=caller, now=now)
    elif settings != old.site.model_dump_json():
        _check_meaning(connection, old, site)
        connection.execute(assets.update().where(assets.c.key == old.key).values(settings=settings))
        record_write(connection, old, outdates=True)
    key = find_asset(connection, asset_id, caller).key
    connection.execute(asset_stations.delete().where(asset_stations.c.asset_key == key))
    for station_key in {station.key for station in stations}:
        connection.execute(asset_stations.insert().values(asset_key=key, station_key=station_key))
    return old is None


def _station(connection: sa.Connection, name: str, caller: Caller) -> Asset:
    found = assets_named(connection, [name]) if caller.sees(name) else []
    if not found or found[0].site.kind != "station":
        raise Invalid.field("stations", f"there is no station {name!r}: make it first, as an asset of kind station")
    return found[0]


def _check_meaning(connection: sa.Connection, old: Asset, site: AssetSettings) -> None:
    for name in ("kind", "unit"):
        if old.holds_data and getattr(old.site, name) != getattr(site, name):
            raise Conflict(
                f"another {name} would change the meaning of the stored data: make a new asset, or purge this one"
            )
    if site.kind != "station":
        _check_unused(connection, old)


def _check_unused(connection: sa.Connection, asset: Asset) -> None:
    if users_of(connection, asset):
        raise Conflict(f"the station {asset.id} is in use: take it out of every asset's `stations` first")


def delete_asset(connection: sa.Connection, asset: Asset, *, purge: bool) -> None:
    asset = asset_by_key(connection, asset.key, lock=True)
    _check_unused(connection, asset)
    if asset.holds_data and not purge:
        raise Conflict(f"{asset.id} holds data: add ?purge=true to delete it with its readings, models and forecasts")
    connection.execute(assets.delete().where(assets.c.key == asset.key))
