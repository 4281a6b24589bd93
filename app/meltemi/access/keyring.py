"""Who holds a key. Each process trusts what the database told it for a moment, and a revocation waits that out."""

import hmac
import time
from functools import cache

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool

from meltemi.access.keys import OWNER, Caller, digest_of
from meltemi.access.tables import keys
from meltemi.deployment import Deployment
from meltemi.problems import Unauthorized

TRUSTED_SECONDS = 0.5


def outlast_trust() -> None:
    """Call it after a revocation has been committed. When it returns, no process accepts the key."""
    time.sleep(TRUSTED_SECONDS)


class Keyring:
    """It holds only keys that were good, so it is no larger than their table."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self._ids: dict[str, str] = {}
        self._callers: dict[str | None, tuple[Caller, float]] = {}

    def id_of(self, key: str) -> str | None:
        if hmac.compare_digest(key.encode(), self.deployment.admin_key.encode()):
            return OWNER.key_id
        return self._ids.get(digest_of(key))

    async def holder(self, key: str) -> Caller:
        if key_id := self.id_of(key):
            return await self.visitor(key_id)
        return await run_in_threadpool(self._look_up, keys.c.digest == digest_of(key))

    async def visitor(self, key_id: str) -> Caller:
        if key_id == OWNER.key_id:
            return OWNER
        caller, until = self._callers.get(key_id, (None, 0))
        if caller and time.monotonic() < until:
            return caller
        return await run_in_threadpool(self._look_up, keys.c.id == key_id)

    def _look_up(self, which: sa.ColumnElement[bool]) -> Caller:
        until = time.monotonic() + TRUSTED_SECONDS
        with self.deployment.database.read() as connection:
            row = connection.execute(keys.select().where(which, keys.c.revoked_at.is_(None))).first()
        if row is None:
            raise Unauthorized("this key is unknown or revoked")
        caller = Caller(row.name, row.id, row.role, None if row.assets is None else frozenset(row.assets))
        self._ids[row.digest], self._callers[row.id] = row.id, (caller, until)
        return caller


keyring = cache(Keyring)
