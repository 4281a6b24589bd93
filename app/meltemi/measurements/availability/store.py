"""Outages and curtailment, past and planned."""

import uuid
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from meltemi.assets.store import Asset, lock_assets, record_write
from meltemi.events.log import Actor, record
from meltemi.measurements.availability.tables import availability
from meltemi.problems import NotFound
from meltemi.web import Body, Document, Time, bounds, past_instant
from meltemi_models.data.outages import Outage
from meltemi_models.site import Line

_entries = availability.c
_OF_ASSET = availability.select().filter_by(asset_key=sa.bindparam("asset")).order_by(_entries.start_time, _entries.id)


class AvailabilityEntry(Body):
    start: Time = Field(examples=["2026-07-15T08:00:00+03:00"])
    end: Time = Field(examples=["2026-07-15T14:30:00+03:00"])
    capacity: float | None = Field(
        None, ge=0, le=1e12, strict=True, description="The most that it can deliver, in the asset's unit"
    )
    available: float | None = Field(None, ge=0, le=1, strict=True, description="The share of the plant that can run")
    reason: Line = Field(examples=["Gearbox change"])
    announced_at: Time | None = Field(None, description="When it became known; default: now")


def add_entry(connection: sa.Connection, asset: Asset, entry: AvailabilityEntry, *, actor: Actor, now: int) -> Document:
    """An entry that is sent again is not added again."""
    asset.require_target()
    lock_assets(connection, [asset])
    local = asset.site.clock
    start, end = bounds(entry.start, entry.end, local)
    facts = {
        "asset_key": asset.key,
        "start_time": start,
        "end_time": end,
        "capacity": entry.capacity,
        "available": entry.available,
        "reason": entry.reason,
    }
    if entry.announced_at:
        facts["announced_at"] = past_instant("announced_at", entry.announced_at, local, now)
    row = connection.execute(availability.select().filter_by(**facts)).first()
    if row is None:
        new = availability.insert().values({"id": uuid.uuid4().hex, "announced_at": now} | facts)
        row = connection.execute(new.returning(availability)).one()
        _record_change(connection, asset, row, now)
        record(connection, "availability.added", _document(row, asset), asset=asset, actor=actor, now=now)
    return _document(row, asset)


def _record_change(connection: sa.Connection, asset: Asset, entry: sa.Row[*tuple[Any, ...]], now: int) -> None:
    """What has passed of it changes which readings are learnt from."""
    passed = max(min(entry.end_time, now) - entry.start_time, 0) // asset.site.step
    record_write(connection, asset, outdates=True, revised=passed)


def _rows(connection: sa.Connection, asset: Asset) -> list[sa.Row[*tuple[Any, ...]]]:
    return list(connection.execute(_OF_ASSET, {"asset": asset.key}))


def _document(row: sa.Row[*tuple[Any, ...]], asset: Asset) -> Document:
    start, end, announced_at = map(asset.site.clock.text, (row.start_time, row.end_time, row.announced_at))
    return {
        "id": row.id,
        "start": start,
        "end": end,
        "capacity": row.capacity,
        "available": row.available,
        "reason": row.reason,
        "announced_at": announced_at,
    }


def list_entries(connection: sa.Connection, asset: Asset) -> list[Document]:
    return [_document(row, asset) for row in _rows(connection, asset)]


def load_outages(connection: sa.Connection, asset: Asset) -> list[Outage]:
    return [
        Outage(row.start_time, row.end_time, row.announced_at, row.capacity, row.available)
        for row in _rows(connection, asset)
    ]


def delete_entry(connection: sa.Connection, asset: Asset, entry_id: str, *, actor: Actor, now: int) -> None:
    lock_assets(connection, [asset])
    deletion = availability.delete().filter_by(asset_key=asset.key, id=entry_id).returning(availability)
    if (row := connection.execute(deletion).first()) is None:
        raise NotFound(f"{asset.id} has no availability entry with that id")
    _record_change(connection, asset, row, now)
    record(connection, "availability.deleted", _document(row, asset), asset=asset, actor=actor, now=now)
