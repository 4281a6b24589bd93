"""The loop that queues whatever is due. Every worker runs it, and a lock on each asset keeps their jobs single."""

import logging
from dataclasses import dataclass, field

import sqlalchemy as sa

from meltemi.assets.store import asset_by_key
from meltemi.assets.tables import assets
from meltemi.deployment import Deployment
from meltemi.jobs.queue import submit
from meltemi.problems import NotFound
from meltemi.schedule.due import needs
from meltemi_models.periods import MINUTE

log = logging.getLogger(__name__)

# A reading that was stored early becomes known with no write, so no asset goes unseen for longer than this.
LONGEST_REST = MINUTE // 2


@dataclass
class Planner:
    deployment: Deployment
    _resting: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By asset: the revision at which it needed nothing, and until when that holds."""

    def tick(self, now: int) -> None:
        with self.deployment.database.read() as connection:
            revisions = connection.execute(sa.select(assets.c.key, assets.c.revision)).all()
        resting, self._resting = self._resting, {}
        for key, revision in revisions:
            seen, until = resting.get(key, (-1, now))
            if seen != revision or now >= until:
                until = self._attend(key, now)
            self._resting[key] = (revision, until)

    def _attend(self, key: int, now: int) -> int:
        """When to look at the asset again."""
        try:
            with self.deployment.database.read() as connection:
                found = needs(connection, self.deployment, asset_by_key(connection, key), now)
            if any(need.arguments is not None for need in found.values()):
                with self.deployment.database.write() as connection:
                    asset = asset_by_key(connection, key, lock=True)
                    for kind, need in needs(connection, self.deployment, asset, now).items():
                        if need.arguments is not None:
                            submit(connection, kind, asset, need.arguments, now=now)
        except NotFound:
            return now
        except sa.exc.OperationalError:
            raise
        except Exception:
            log.exception("the schedule of one asset failed")
            return now + LONGEST_REST
        return min([now + LONGEST_REST, *(need.at for need in found.values())])
