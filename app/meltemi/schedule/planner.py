"""The loop that queues whatever is due. Every worker runs it, and a lock on each asset keeps their jobs single."""

import logging
import random
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from meltemi.assets.store import asset_by_key
from meltemi.assets.tables import assets
from meltemi.deployment import Deployment
from meltemi.jobs.queue import UNFINISHED, submit_together
from meltemi.jobs.tables import jobs
from meltemi.problems import NotFound
from meltemi.schedule.due import needs

log = logging.getLogger(__name__)
# A reading that was stored early becomes known with no write, so each asset is looked at now and then: every half
# minute or, in a large fleet, at this rate.
MIN_REST, LOOKS_A_SECOND = 30, 3
# A tick ends after this long, so that the next one sees what other workers have queued meanwhile.
TICK_SECONDS = 0.3
# Planned in one transaction. Their forecasts, which are quick, go to a worker together.
ASSETS_AT_ONCE = 8
Marks = sa.Row[*tuple[Any, ...]]
_MARKS = sa.select(
    assets.c.key, assets.c.revision, assets.c.input_revision, assets.c.readings_written, assets.c.values_revised
)


@dataclass(frozen=True)
class _Rest:
    """What an asset was like when it was last looked at, and when each kind of job will be due if it stays so."""

    marks: Marks
    until: int
    due: dict[str, int] = field(default_factory=dict)
    has_queued_forecast: bool = False

    def is_over(self, marks: Marks, under_way: set[str], now: int) -> bool:
        """A steady feed of readings does not end it, since they matter only once there are noticeably more."""
        seen, added = self.marks, marks.readings_written - self.marks.readings_written
        outdated = (marks.input_revision, marks.values_revised) != (seen.input_revision, seen.values_revised)
        changed = outdated or 100 * added > seen.readings_written if added else marks != seen
        return changed or now >= min([self.until, *(at for kind, at in self.due.items() if kind not in under_way)])


@dataclass
class Planner:
    deployment: Deployment
    _resting: dict[int, _Rest] = field(default_factory=dict)

    def tick(self, now: int) -> None:
        under_way: dict[int, set[str]] = defaultdict(set)
        with self.deployment.database.read() as connection:
            fleet = connection.execute(_MARKS).all()
            for key, kind in connection.execute(sa.select(jobs.c.asset_key, jobs.c.kind).where(UNFINISHED)):
                under_way[key].add(kind)
        self._resting = {marks.key: rest for marks in fleet if (rest := self._resting.get(marks.key))}
        is_busy = sum("forecast" in kinds for kinds in under_way.values()) > ASSETS_AT_ONCE
        awake = [marks for marks in fleet if self._is_awake(marks, under_way[marks.key], now, is_busy=is_busy)]
        # In its own order, so that workers share the planning. Assets with a job under way can wait longest.
        random.shuffle(awake)
        awake.sort(key=lambda marks: bool(under_way[marks.key]))
        deadline, until = time.monotonic() + TICK_SECONDS, now + max(MIN_REST, len(fleet) // LOOKS_A_SECOND)
        for first in range(0, len(awake), ASSETS_AT_ONCE):
            self._resting |= self._attend(sorted(awake[first : first + ASSETS_AT_ONCE], key=tuple), now, until)
            if time.monotonic() > deadline:
                break

    def _is_awake(self, marks: Marks, under_way: set[str], now: int, *, is_busy: bool) -> bool:
        """One that awaits a forecast has just been planned, perhaps by another worker, and is looked at after it.

        Unless it changes, that look waits until the other forecasts of the round are out.
        """
        if (rest := self._resting.get(marks.key)) is None or "forecast" in under_way:
            return "forecast" not in under_way
        return rest.is_over(marks, under_way | {"forecast"} if is_busy and rest.has_queued_forecast else under_way, now)

    def _attend(self, group: list[Marks], now: int, until: int) -> dict[int, _Rest]:
        """The group is in the order in which assets are locked."""
        rests, forecasts = {marks.key: _Rest(marks, now + MIN_REST) for marks in group}, []
        with self.deployment.database.write() as connection:
            for marks in group:
                try:
                    asset = asset_by_key(connection, marks.key, lock=True)
                    found = needs(connection, self.deployment, asset, now)
                except sa.exc.SQLAlchemyError:
                    raise
                except Exception as error:
                    if not isinstance(error, NotFound):
                        log.exception("the schedule of one asset failed")
                    continue
                for kind, need in found.items():
                    if need.arguments is None:
                        continue
                    if kind == "forecast" and not asset.parts:
                        forecasts.append((asset, need.arguments))
                    else:
                        submit_together(connection, kind, [(asset, need.arguments)], now=now, deadline=need.deadline)
                # A member's changes leave no mark on a portfolio, so it rests little.
                due: dict[str, int] = {kind: need.at for kind, need in found.items()}
                has_queued = "forecast" in found and found["forecast"].arguments is not None
                rests[marks.key] = _Rest(marks, now + MIN_REST if asset.parts else until, due, has_queued)
            if forecasts:
                submit_together(connection, "forecast", forecasts, now=now)
        return rests
