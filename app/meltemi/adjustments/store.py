"""Making, listing and withdrawing adjustments."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.adjustments.schemas import AdjustmentRequest
from meltemi.assets.store import Asset, holders_of, lock_assets, record_write
from meltemi.assets.tables import assets
from meltemi.events.log import EventType, record
from meltemi.forecasts.announcing import watching_for_moves
from meltemi.forecasts.tables import adjustments
from meltemi.problems import Conflict, Invalid, NotFound
from meltemi.web import Document, bounds
from meltemi_models.forecasts.adjustments import Adjustment
from meltemi_models.issuing import check_period

# Of one asset, that have neither ended nor been withdrawn. Each is applied whenever its forecast is read.
MAX_STANDING = 1000
Row = sa.Row[*tuple[Any, ...]]
_made = adjustments.c


def draft_of(asset: Asset, request: AdjustmentRequest, now: int) -> Adjustment:
    """Checked, and not stored. It starts no earlier than the interval under way."""
    asset.require_forecasts()
    site = asset.site
    start, end = bounds(request.start, request.end, site.clock)
    if end <= now:
        raise Invalid.field("end", f"has passed, and the past cannot be adjusted: it is now {site.clock.text(now)}")
    start = max(start, site.grid.start(site.grid.number(now)))
    check_period(site, now, site.grid.covering(start, start + 1), "start")
    check_period(site, now, site.grid.covering(end - 1, end), "end")
    ((operation, amount),) = request.amounts.items()
    return Adjustment(start, end, operation, amount, request.reason)


def add_adjustment(
    connection: sa.Connection, asset: Asset, request: AdjustmentRequest, caller: Caller, *, now: int
) -> Document:
    draft = draft_of(asset, request, now)
    facts = {
        "id": uuid.uuid4().hex,
        "asset_key": asset.key,
        "start_time": bounds(request.start, request.end, asset.site.clock)[0],
        "end_time": draft.end,
        "operation": draft.operation,
        "amount": draft.amount,
        "step": asset.site.step,
        "reason": draft.reason,
        "author": caller.name,
        "created_at": now,
    }
    with _changing(connection, asset, caller, now) as revision:
        standing = sa.select(sa.func.count()).where(_made.asset_key == asset.key, _made.end_time > now)
        if connection.execute(standing.where(_made.withdrawn_at.is_(None))).scalar_one() >= MAX_STANDING:
            raise Conflict(f"an asset can have {MAX_STANDING:,} adjustments ahead of it: withdraw some first")
        row = connection.execute(adjustments.insert().values(**facts, revision=revision).returning(adjustments)).one()
        _tell(connection, "adjustment.added", row, asset, caller, now)
    return _document(row, asset)


def withdraw_adjustment(connection: sa.Connection, asset: Asset, name: str, caller: Caller, *, now: int) -> Document:
    """It stays on record. Withdrawing it again changes nothing."""
    _lock(connection, asset)
    row = connection.execute(adjustments.select().filter_by(asset_key=asset.key, id=name)).first()
    if row is None:
        raise NotFound(f"{asset.id} has no adjustment with that id")
    if row.withdrawn_at is None:
        with _changing(connection, asset, caller, now) as revision:
            change = {"withdrawn_at": now, "withdrawn_by": caller.name, "revision": revision}
            connection.execute(adjustments.update().filter_by(key=row.key).values(change))
            _tell(connection, "adjustment.withdrawn", row, asset, caller, now)
    return _document(row, asset)


def list_adjustments(
    connection: sa.Connection,
    asset: Asset,
    *,
    reaching: tuple[int, int] | None = None,
    withdrawn: bool = False,
    limit: int | None = None,
    offset: int = 0,
) -> list[Document]:
    """In the order in which they apply. With `withdrawn`, those too."""
    query = adjustments.select().filter_by(asset_key=asset.key).order_by(_made.key).limit(limit).offset(offset)
    if reaching:
        query = query.where(_made.end_time > reaching[0], _made.start_time < reaching[1])
    if not withdrawn:
        query = query.where(_made.withdrawn_at.is_(None))
    return [_document(row, asset) for row in connection.execute(query)]


def _lock(connection: sa.Connection, asset: Asset) -> list[Asset]:
    """With the portfolios that it is part of, which it gives."""
    holders = holders_of(connection, asset.key)
    lock_assets(connection, [asset, *holders])
    return holders


@contextmanager
def _changing(connection: sa.Connection, asset: Asset, caller: Caller, now: int) -> Iterator[int]:
    """It gives the asset's new revision. The model's forecasts stay current, and the sums that hold them do not."""
    for portfolio in _lock(connection, asset):
        record_write(connection, portfolio, outdates=True)
    record_write(connection, asset, outdates=False)
    with watching_for_moves(connection, asset, caller, now):
        yield connection.execute(sa.select(assets.c.revision).filter_by(key=asset.key)).scalar_one()


def _tell(connection: sa.Connection, kind: EventType, row: Row, asset: Asset, caller: Caller, now: int) -> None:
    document = _document(row, asset)
    data = {name: document[name] for name in ("id", "start", "end", row.operation, "reason")}
    record(connection, kind, data, asset=asset, actor=caller, now=now)


def _document(row: Row, asset: Asset) -> Document:
    text = asset.site.clock.text
    return {
        "id": row.id,
        "start": text(row.start_time),
        "end": text(row.end_time),
        **{"add": None, "scale": None, "set": None, row.operation: row.amount},
        "reason": row.reason,
        "author": row.author,
        "created_at": text(row.created_at),
        "withdrawn_by": row.withdrawn_by,
        "withdrawn_at": row.withdrawn_at and text(row.withdrawn_at),
    }
