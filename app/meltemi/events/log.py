"""Writing to the log. Nothing in it is ever changed or deleted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import sqlalchemy as sa

from meltemi.events.tables import events
from meltemi.web import Document

EventType = Literal[
    "adjustment.added",
    "adjustment.withdrawn",
    "alert.cleared",
    "alert.raised",
    "asset.changed",
    "asset.created",
    "asset.deleted",
    "availability.added",
    "availability.deleted",
    "champion.changed",
    "champion.pinned",
    "champion.unpinned",
    "data.deleted",
    "feed.accepted",
    "forecast.changed",
    "forecast.ready",
    "job.cancelled",
    "key.created",
    "key.revoked",
    "model.changed",
    "model.created",
    "model.deleted",
    "submission.made",
    "webhook.changed",
    "webhook.created",
    "webhook.deleted",
    "webhook.disabled",
    "webhook.tested",
]


@dataclass(frozen=True)
class Actor:
    """Names need not be unique, so a key's id goes with it."""

    name: str
    key_id: str | None


WORKER = Actor("worker", None)
_INSERT = events.insert()


class Subject(Protocol):
    """An asset, which is a subject above this one."""

    @property
    def key(self) -> int: ...

    @property
    def id(self) -> str: ...


def record(
    connection: sa.Connection,
    event_type: EventType,
    data: Mapping[str, object],
    *,
    asset: Subject | None,
    actor: Actor,
    now: int,
) -> None:
    """Within the transaction of the change. Whoever sees the asset reads `data`, and it is sent to webhooks."""
    about = {"asset_key": asset.key, "asset_id": asset.id} if asset else {}
    who = {"actor": actor.name, "key_id": actor.key_id}
    connection.execute(_INSERT, {"time": now, "type": event_type, "data": data, **about, **who})


def changes_between(before: Mapping[str, object], after: Mapping[str, object]) -> Document:
    """Of each field that differs, from what to what."""
    sides = {name: {"from": before.get(name), "to": after.get(name)} for name in {**after, **before}}
    return {name: each for name, each in sides.items() if each["from"] != each["to"]}


_RECENT = sa.select(events.c.data).filter_by(asset_key=sa.bindparam("asset"), type=sa.bindparam("type"))
_RECENT = _RECENT.order_by(events.c.id.desc()).limit(sa.bindparam("count", type_=sa.Integer))


def recent_data(connection: sa.Connection, event_type: EventType, asset: Subject, *, count: int = 1) -> list[Document]:
    """Of the asset's last events of a type, the newest first. Lock the asset, and nothing is told twice."""
    return list(connection.scalars(_RECENT, {"asset": asset.key, "type": event_type, "count": count}))
