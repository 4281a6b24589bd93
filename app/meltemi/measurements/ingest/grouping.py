"""Small pushes that arrive together are committed together, which costs little more than one of them alone."""

import asyncio
from functools import cache

from meltemi.assets.store import Asset, lock_assets
from meltemi.deployment import Deployment
from meltemi.measurements.ingest.intake import Delivery
from meltemi.measurements.readings.store import store_readings
from meltemi.problems import Problem

MAX_ASSETS = 20_000
# After a group of several, more are usually on their way.
LINGER_SECONDS = 0.002


class GroupCommit:
    """It lives on the event loop. Each push is answered only after its group's commit."""

    def __init__(self, deployment: Deployment) -> None:
        self.database = deployment.database
        self.assets: dict[str, Asset] = {}
        """As they were last pushed to. A commit checks that they still are."""
        self._waiting: list[tuple[Delivery, asyncio.Future[int | Exception | None]]] = []
        self._task: asyncio.Task[None] | None = None

    def remember(self, asset: Asset) -> None:
        if len(self.assets) >= MAX_ASSETS:
            self.assets.clear()
        self.assets[asset.id] = asset

    async def store(self, delivery: Delivery) -> int | None:
        """How many values changed; or None if nothing was stored, and the push must be tried by itself."""
        outcome: asyncio.Future[int | Exception | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, outcome))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        if isinstance(result := await outcome, Exception):
            raise result
        return result

    async def _drain(self) -> None:
        while group := self._waiting:
            self._waiting = []
            results = await asyncio.to_thread(self._commit, [delivery for delivery, _ in group])
            for (_, outcome), result in zip(group, results, strict=True):
                if not outcome.cancelled():
                    outcome.set_result(result)
            if len(group) > 1:
                await asyncio.sleep(LINGER_SECONDS)

    def _commit(self, group: list[Delivery]) -> list[int | Exception | None]:
        try:
            with self.database.write() as connection:
                sites = lock_assets(connection, [each.asset for each in group])
                current = [sites[each.asset.key] == each.asset.site for each in group]
                batches = [
                    (each.asset, each.series() if kept else {}) for each, kept in zip(group, current, strict=True)
                ]
                changed = store_readings(connection, batches, now=group[-1].now)
        except Problem:
            return [None] * len(group)
        except Exception as error:
            return [error] * len(group)
        return [count if kept else None for count, kept in zip(changed, current, strict=True)]


group_commit = cache(GroupCommit)
