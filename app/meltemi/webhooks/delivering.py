"""Sending what is due, and planning the next attempt of what fails.

Each webhook has a workflow of its own, and one at a time, so that a slow receiver waits only for itself.
"""

import random
from datetime import datetime
from http import HTTPStatus
from typing import Any

import orjson
import sqlalchemy as sa
from dbos import DBOS, EnqueueOptions

from meltemi import clock
from meltemi.database import Database
from meltemi.deployment import Deployment
from meltemi.events.log import WORKER, record
from meltemi.jobs.queue import APPLICATION_VERSION
from meltemi.webhooks.outbox import LAST_EVENT, Hook, fill_outbox
from meltemi.webhooks.posting import Attempt, post
from meltemi.webhooks.signing import is_current, signed_headers, signing_key
from meltemi.webhooks.tables import deliveries, webhooks
from meltemi_models.basics.periods import DAY, HOUR, MINUTE

QUEUE, WORKFLOW = "webhooks", "deliver"
# Short at first, since a gate does not wait; and three days in all, to outlast a weekend.
PAUSES = (2, 6, 20, MINUTE, 5 * MINUTE, 30 * MINUTE, *(hours * HOUR for hours in (2, 5, 10, 14, 20, 24)))
JITTER = 0.1
OVERLOADED = (429, 502, 503, 504)
KEPT_SECONDS = 30 * DAY
Waiting = sa.Row[*tuple[Any, ...]]
"""A row of `deliveries`."""

_NOW = sa.bindparam("now", type_=sa.BigInteger)
_IS_OPEN = webhooks.c.disabled.is_(None) & (webhooks.c.paused_until <= _NOW)
_IS_DUE = (deliveries.c.webhook_key == webhooks.c.key) & (deliveries.c.next_attempt_at <= _NOW)
_BEHIND = sa.select(webhooks.c.key).where(webhooks.c.read_to < LAST_EVENT.scalar_subquery())
_WITH_DUE = sa.select(webhooks.c.key).where(_IS_OPEN, sa.exists().where(_IS_DUE))


def queue_deliveries(database: Database, now: int) -> None:
    with database.read() as connection:
        behind = connection.scalars(_BEHIND).all()
    for key in behind:
        with database.write() as connection:
            fill_outbox(connection, key, now=now)
    with database.read() as connection:
        due = connection.scalars(_WITH_DUE, {"now": now}).all()
    for key in due:
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "queue_name": QUEUE,
            "app_version": APPLICATION_VERSION,
            "deduplication_id": str(key),
            "duplication_policy": "return-existing",
        }
        DBOS.enqueue_workflow_with_options(options, key)
    if due:
        DBOS.wake_queue(QUEUE)


def deliver(deployment: Deployment, key: int) -> None:
    """An attempt counts once its outcome is stored, so one that a kill cuts short is made again."""
    while due := _next_due(deployment.database, key):
        hook, waiting = due
        if not is_current(deployment, hook.seed):
            with deployment.database.write() as connection:
                _disable(connection, hook, "The service's secret was rotated, so it needs a new one.", clock.now())
            return
        secret, body = signing_key(deployment, hook.seed), waiting.body.encode()
        attempt = post(hook.url, signed_headers(secret, _message_id(waiting), body, now=clock.now()), body)
        with deployment.database.write() as connection:
            _note(connection, hook, waiting, attempt, clock.now())


def _next_due(database: Database, key: int) -> tuple[Hook, Waiting] | None:
    now = {"now": clock.now()}
    due = deliveries.select().where(deliveries.c.webhook_key == key, deliveries.c.next_attempt_at <= _NOW)
    first = due.order_by(deliveries.c.next_attempt_at, deliveries.c.event_id).limit(1)
    with database.read() as connection:
        hook = connection.execute(webhooks.select().where(webhooks.c.key == key, _IS_OPEN), now).first()
        waiting = connection.execute(first, now).first()
    return (hook, waiting) if hook and waiting else None


def _message_id(waiting: Waiting) -> str:
    """With the event's time, since ids are given out again after a restore from an older backup."""
    moment = datetime.fromisoformat(orjson.loads(waiting.body)["time"])
    return f"evt_{waiting.event_id}_{int(moment.timestamp())}"


def pause_after(attempts: int, retry_after: int = 0) -> int | None:
    """In seconds, or None if that was the last attempt."""
    if attempts > len(PAUSES):
        return None
    return max(round(PAUSES[attempts - 1] * random.uniform(1, 1 + JITTER)), min(retry_after, HOUR))


def _note(connection: sa.Connection, hook: Hook, waiting: Waiting, attempt: Attempt, now: int) -> None:
    as_tried = webhooks.select().filter_by(key=hook.key, url=hook.url).with_for_update(key_share=True)
    if not connection.execute(as_tried).first():
        # It was deleted meanwhile, or leads elsewhere now.
        return
    pause = pause_after(waiting.attempts + 1, attempt.retry_after) if attempt.error else None
    outcome = {
        "status": "pending" if pause else "failed" if attempt.error else "delivered",
        "attempts": waiting.attempts + 1,
        "last_attempt_at": now,
        "next_attempt_at": pause and now + pause,
        "status_code": attempt.status_code,
        "error": attempt.error,
    }
    connection.execute(deliveries.update().filter_by(webhook_key=hook.key, event_id=waiting.event_id).values(outcome))
    if attempt.status_code == HTTPStatus.GONE:
        _disable(connection, hook, "The receiver answered 410 Gone.", now)
    elif outcome["status"] == "failed" and not _delivered_since(connection, hook, waiting.created_at):
        _disable(connection, hook, "Nothing could be delivered for three days.", now)
    elif pause and attempt.status_code in OVERLOADED:
        # One event that the receiver keeps refusing must not hold up the others for long.
        rest = min(pause, attempt.retry_after or MINUTE)
        connection.execute(webhooks.update().filter_by(key=hook.key).values(paused_until=now + rest))


def _delivered_since(connection: sa.Connection, hook: Hook, moment: int) -> bool:
    delivered = deliveries.select().filter_by(webhook_key=hook.key, status="delivered")
    return bool(connection.scalar(sa.select(delivered.where(deliveries.c.last_attempt_at > moment).exists())))


def _disable(connection: sa.Connection, hook: Hook, reason: str, now: int) -> None:
    still_on = webhooks.update().filter_by(key=hook.key, seed=hook.seed, disabled=None)
    if connection.execute(still_on.values(disabled=reason)).rowcount:
        record(connection, "webhook.disabled", {"name": hook.name, "reason": reason}, asset=None, actor=WORKER, now=now)


def drop_old_deliveries(database: Database, now: int) -> None:
    with database.write() as connection:
        connection.execute(deliveries.delete().where(deliveries.c.created_at < now - KEPT_SECONDS))
