"""Registering, showing and deleting webhooks."""

import orjson
import sqlalchemy as sa

from meltemi.assets.saving import lock_settings
from meltemi.assets.store import assets_named
from meltemi.deployment import Deployment
from meltemi.events.log import Actor, changes_between, record
from meltemi.problems import Conflict, NotFound
from meltemi.web import Document
from meltemi.webhooks.addresses import origin_of, without_password
from meltemi.webhooks.outbox import LAST_EVENT, Hook, fill_outbox
from meltemi.webhooks.schemas import Webhook, WebhookDelivery, WebhookRequest
from meltemi.webhooks.signing import is_current, new_seed, secret_text, signing_key
from meltemi.webhooks.tables import deliveries, webhooks
from meltemi_models.basics.periods import clock

MAX_WEBHOOKS = 100
DELIVERIES_LISTED, DELIVERIES_SHOWN = 10, 100


def _named(connection: sa.Connection, name: str) -> Hook | None:
    return connection.execute(webhooks.select().filter_by(name=name)).first()


def _required(connection: sa.Connection, name: str) -> Hook:
    if hook := _named(connection, name):
        return hook
    raise NotFound(f"there is no webhook {name!r}")


def exists(connection: sa.Connection, name: str) -> bool:
    """And it stays so until the commit."""
    lock_settings(connection)
    return _named(connection, name) is not None


def save_webhook(
    connection: sa.Connection, deployment: Deployment, name: str, request: WebhookRequest, *, actor: Actor, now: int
) -> str | None:
    """Its secret, if that is new."""
    seed = new_seed(deployment)
    if exists(connection, name):
        _change(connection, name, request, actor, now)
        if is_current(deployment, _required(connection, name).seed):
            return None
        connection.execute(webhooks.update().filter_by(name=name).values(seed=seed))
    else:
        _create(connection, name, request, seed, actor, now)
    return secret_text(signing_key(deployment, seed))


def _create(connection: sa.Connection, name: str, request: WebhookRequest, seed: str, actor: Actor, now: int) -> None:
    if connection.execute(sa.select(sa.func.count()).select_from(webhooks)).scalar_one() >= MAX_WEBHOOKS:
        raise Conflict(f"there can be {MAX_WEBHOOKS} webhooks: delete one first")
    start = {"name": name, "seed": seed, "created_at": now, "read_to": connection.scalar(LAST_EVENT)}
    hook = connection.execute(webhooks.insert().values(start | request.model_dump()).returning(webhooks)).one()
    record(connection, "webhook.created", _logged(hook), asset=None, actor=actor, now=now)


def _change(connection: sa.Connection, name: str, request: WebhookRequest, actor: Actor, now: int) -> None:
    """Turns it on, and makes all that it has not delivered due."""
    key = _required(connection, name).key
    # What has happened so far goes by the old types and assets.
    while fill_outbox(connection, key, now=now):
        pass
    old, wanted = _required(connection, name), request.model_dump() | {"disabled": None}
    if request.url == without_password(old.url):
        wanted["url"] = old.url
    connection.execute(webhooks.update().filter_by(key=key).values(**wanted, paused_until=0))
    undelivered = deliveries.update().filter_by(webhook_key=key).where(deliveries.c.status != "delivered")
    connection.execute(undelivered.values(status="pending", attempts=0, next_attempt_at=now))
    if changes := changes_between({field: getattr(old, field) for field in wanted}, wanted):
        if "url" in changes:
            changes["url"] = {side: origin_of(url) for side, url in changes["url"].items()}
        record(connection, "webhook.changed", {"name": name, "changes": changes}, asset=None, actor=actor, now=now)


def _logged(hook: Hook) -> Document:
    return {"name": hook.name, "url": origin_of(hook.url), "types": hook.types, "assets": hook.assets}


def delete_webhook(connection: sa.Connection, name: str, *, actor: Actor, now: int) -> None:
    lock_settings(connection)
    hook = _required(connection, name)
    connection.execute(webhooks.delete().filter_by(key=hook.key))
    record(connection, "webhook.deleted", _logged(hook), asset=None, actor=actor, now=now)


def send_test(connection: sa.Connection, name: str, *, actor: Actor, now: int) -> None:
    record(connection, "webhook.tested", {"name": _required(connection, name).name}, asset=None, actor=actor, now=now)


def list_webhooks(connection: sa.Connection) -> list[Webhook]:
    hooks = connection.execute(webhooks.select().order_by(webhooks.c.name)).all()
    return [_document(connection, hook, DELIVERIES_LISTED) for hook in hooks]


def find_webhook(connection: sa.Connection, name: str) -> Webhook:
    return _document(connection, _required(connection, name), DELIVERIES_SHOWN)


def _document(connection: sa.Connection, hook: Hook, count: int) -> Webhook:
    """Read it in a snapshot: one attempt can change a delivery, and pause or turn off its webhook."""
    own = deliveries.c.webhook_key == hook.key
    recent = connection.execute(deliveries.select().where(own).order_by(deliveries.c.event_id.desc()).limit(count))
    pending = sa.select(sa.func.count()).where(own, deliveries.c.next_attempt_at.is_not(None))
    present = {asset.id for asset in assets_named(connection, hook.assets or ())}
    return Webhook(
        name=hook.name,
        url=without_password(hook.url),
        types=hook.types,
        assets=hook.assets,
        missing_assets=[name for name in hook.assets or () if name not in present],
        created_at=clock("UTC").text(hook.created_at),
        disabled=hook.disabled,
        pending=connection.scalar(pending) or 0,
        deliveries=[_delivery(row, hook) for row in recent],
    )


def _delivery(row: sa.Row[*tuple[object, ...]], hook: Hook) -> WebhookDelivery:
    event, text = orjson.loads(row.body), clock("UTC").text
    is_planned = row.next_attempt_at and not hook.disabled
    return WebhookDelivery(
        event=row.event_id,
        type=event["type"],
        asset=event["asset"],
        time=event["time"],
        status=row.status,
        attempts=row.attempts,
        last_attempt_at=row.last_attempt_at and text(row.last_attempt_at),
        next_attempt_at=text(max(row.next_attempt_at, hook.paused_until)) if is_planned else None,
        status_code=row.status_code,
        error=row.error,
    )
