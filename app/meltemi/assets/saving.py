"""Making, changing and deleting assets, without changing what stored data or other assets mean."""

import orjson
import sqlalchemy as sa

from meltemi.access.keys import OWNER, Caller, withdraw_asset
from meltemi.assets.schemas import LACKING, MAX_MEMBERS, OF_SOME_KINDS, AssetSettings
from meltemi.assets.store import (
    Asset,
    asset_by_key,
    assets_named,
    find_asset,
    holders_of,
    lock_assets,
    nested,
    record_write,
    users_of,
)
from meltemi.assets.tables import asset_members, asset_stations, assets
from meltemi.events.log import Actor, changes_between, record
from meltemi.problems import Conflict, Forbidden, Invalid
from meltemi.web import Document
from meltemi_models.basics.periods import DAY

# By name, since they belong to subjects above this one.
DATA_TABLES = ("series", "weather_runs", "rival_forecasts", "adjustments", "submissions")
DERIVED_TABLES = ("versions", "forecasts")
SETTINGS_LOCK = 0x6D656C75
# Settings that no forecast depends on.
LABELS = {"description", "tags", "material_change"}


def lock_settings(connection: sa.Connection) -> None:
    """Changes of settings take turns, since each checks other assets' too. Take it before the lock of any row."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(SETTINGS_LOCK)))


def patched(current: Document, changes: Document) -> AssetSettings:
    """A change to or from a station or portfolio resets what they lack."""
    kinds = {current["kind"], str(changes.get("kind", current["kind"]))}
    if len(kinds) > 1 and kinds & LACKING.keys():
        current = {name: value for name, value in current.items() if name not in OF_SOME_KINDS}
    return AssetSettings.model_validate(current | changes)


def save_asset(connection: sa.Connection, asset_id: str, site: AssetSettings, *, caller: Caller, now: int) -> bool:
    """Whether the asset is new."""
    if not caller.sees(asset_id):
        raise Forbidden("this key is limited to other assets")
    if site.id not in (None, asset_id):
        raise Invalid.field("id", "differs from the id in the path, and an asset cannot be renamed")
    lock_settings(connection)
    old = None
    if existing := assets_named(connection, [asset_id]):
        lock_assets(connection, existing)
        old = asset_by_key(connection, existing[0].key)
    # A limited key is not shown the stations that it may not see, so it cannot drop them either.
    hidden = [station for station in old.site.stations if not caller.sees(station)] if old else []
    stations = [_station(connection, name, caller) for name in site.stations]
    stations += assets_named(connection, hidden)
    members = _members(connection, asset_id, site, old, caller)
    saved = site.changed(stations=sorted({each.id for each in stations}), members=members)
    settings = saved.model_dump_json()
    if old is None:
        connection.execute(assets.insert().values(id=asset_id, settings=settings, created_at=now))
    elif old.invalid_setting or settings != old.site.model_dump_json():
        _check_meaning(connection, old, site)
        # A portfolio keeps what its former members added to its input revision, which must never fall.
        change = {
            "settings": settings,
            "input_revision": old.input_revision,
            "former_gates": _former_gates(old, site, now),
        }
        connection.execute(assets.update().filter_by(key=old.key).values(change))
        relabelled = not old.invalid_setting and saved.model_dump(exclude=LABELS) == old.site.model_dump(exclude=LABELS)
        record_write(connection, old, outdates=not relabelled)
    new = find_asset(connection, asset_id, caller)
    _link(connection, new.key, asset_stations.c.station_key, stations)
    _link(connection, new.key, asset_members.c.member_key, assets_named(connection, members or ()))
    if old and (members, site.resolution) != (old.site.members, old.site.resolution):
        for portfolio in holders_of(connection, new.key):
            _check_sum(connection, portfolio.site, portfolio.site.members or {})
    if old is None:
        record(connection, "asset.created", {"settings": _all_settings(new)}, asset=new, actor=caller, now=now)
    elif changes := changes_between(_all_settings(old), _all_settings(new)):
        record(connection, "asset.changed", {"changes": changes}, asset=new, actor=caller, now=now)
    return old is None


def _all_settings(asset: Asset) -> Document:
    return {name: value for name, value in asset.document(OWNER).items() if name != "id"}


def _former_gates(old: Asset, site: AssetSettings, now: int) -> str:
    was, former = old.site.market, orjson.loads(old.former_gates)
    if was != site.market:
        former.append([now, was.clock.name, was.gate])
    return orjson.dumps(former).decode()


def _link(connection: sa.Connection, key: int, column: sa.Column[int], others: list[Asset]) -> None:
    connection.execute(column.table.delete().filter_by(asset_key=key))
    if keys := {other.key for other in others}:
        connection.execute(column.table.insert(), [{"asset_key": key, column.name: other} for other in keys])


def _members(
    connection: sa.Connection, asset_id: str, site: AssetSettings, old: Asset | None, caller: Caller
) -> dict[str, float] | None:
    """Checked, and with any that the key may not see."""
    if not site.is_portfolio:
        return None
    hidden = {name: weight for name, weight in ((old and old.site.members) or {}).items() if not caller.sees(name)}
    given = site.members or {}
    if not (members := hidden | given):
        raise Invalid.field("members", 'a portfolio needs some, such as {"island": 1, "farm": -1}')
    found = {member.id: member for member in assets_named(connection, members)}
    for name in given:
        if name != asset_id and not (caller.sees(name) and name in found and not found[name].site.is_station):
            raise Invalid.field("members", f"there is no asset {name!r} with forecasts: make it first")
    if asset_id in members or any(asset_id in (each.site.members or ()) for each, _ in nested(connection, members)):
        raise Invalid.field("members", f"would make a cycle: {asset_id} cannot be part of itself")
    for name, member in found.items():
        if member.site.unit != site.unit:
            which = f"{name} is in {member.site.unit}" if name in given else "a member has another unit"
            raise Invalid.field("members", f"{which}, and the portfolio is in {site.unit}: units cannot be mixed")
    _check_sum(connection, site, members)
    return dict(sorted(members.items()))


def _check_sum(connection: sa.Connection, portfolio: AssetSettings, members: dict[str, float]) -> None:
    """What a change of the portfolio, or of anything in it, could break."""
    inside = [member for member, _ in nested(connection, members)]
    for site in (member.site for member in inside):
        if site.longest_horizon.length < portfolio.step + 2 * DAY:
            message = f"a portfolio's step is too long for a member whose forecasts reach {site.longest_horizon}"
            raise Invalid.field("resolution", message)
    if len({member.key for member in inside if not member.site.members}) > MAX_MEMBERS:
        raise Invalid.field("members", f"a portfolio can add up {MAX_MEMBERS:,} assets, nested ones included")


def _station(connection: sa.Connection, name: str, caller: Caller) -> Asset:
    found = assets_named(connection, [name]) if caller.sees(name) else []
    if not found or not found[0].site.is_station:
        raise Invalid.field("stations", f"there is no station {name!r}: make it first, as an asset of kind station")
    return found[0]


def _check_meaning(connection: sa.Connection, old: Asset, site: AssetSettings) -> None:
    for name in ("kind", "unit"):
        if getattr(old.site, name) != getattr(site, name) and _has_rows(connection, old, DATA_TABLES):
            raise Conflict(
                f"another {name} would change the meaning of the stored data: make a new asset, "
                "or delete this one with its data"
            )
        if getattr(old.site, name) != getattr(site, name):
            _check_unheld(connection, old)
    if not site.is_station:
        _check_unused(connection, old)


def _has_rows(connection: sa.Connection, asset: Asset, tables: tuple[str, ...]) -> bool:
    owned = (sa.table(name, sa.column("asset_key")).select().filter_by(asset_key=asset.key) for name in tables)
    return bool(connection.scalar(sa.select(sa.or_(*(rows.exists() for rows in owned)))))


def _check_unused(connection: sa.Connection, asset: Asset) -> None:
    if users_of(connection, asset):
        raise Conflict(f"the station {asset.id} is in use: take it out of every asset's `stations` first")


def _check_unheld(connection: sa.Connection, asset: Asset) -> None:
    if holders_of(connection, asset.key):
        raise Conflict(f"{asset.id} is part of a portfolio: take it out of every portfolio's `members` first")


def delete_asset(connection: sa.Connection, asset: Asset, *, purge: bool, actor: Actor, now: int) -> bool:
    """Whether a limited key had it, and so has lost it."""
    lock_settings(connection)
    asset = asset_by_key(connection, asset.key, lock=True)
    _check_unused(connection, asset)
    _check_unheld(connection, asset)
    # A portfolio has a record of forecasts from its first gate on.
    has_record = now > asset.created_at + DAY if asset.parts else _has_rows(connection, asset, DERIVED_TABLES)
    holds_data = has_record or _has_rows(connection, asset, DATA_TABLES)
    if holds_data and not purge:
        raise Conflict(f"{asset.id} holds data: add ?purge=true to delete it with its readings, models and forecasts")
    last_state = {"settings": _all_settings(asset), "held_data": holds_data}
    record(connection, "asset.deleted", last_state, asset=asset, actor=actor, now=now)
    connection.execute(assets.delete().where(assets.c.key == asset.key))
    return withdraw_asset(connection, asset.id)
