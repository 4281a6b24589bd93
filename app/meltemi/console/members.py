"""Which of a portfolio's members are behind its trouble."""

from collections.abc import Iterator
from contextlib import suppress

import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, assets_named
from meltemi.deployment import Deployment
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.serving import served_record
from meltemi.problems import NotFound


def troubled_members(
    deployment: Deployment, portfolio: Asset, caller: Caller, start: int, end: int, *, now: int, as_of: int | None
) -> list[tuple[Asset, IssuedForecast]]:
    """Those whose forecast of a period was not ok when the portfolio's was issued, or is not now."""
    with deployment.database.read() as connection:
        members = {member.id: member for member in _visible_parts(connection, portfolio, caller)}
    found = []
    for member in members.values():
        with suppress(NotFound):
            record = served_record(deployment, member, member.site.grid.covering(start, end), now=now, as_of=as_of)
            if record.status != "ok":
                found.append((member, record))
    return found


def _visible_parts(connection: sa.Connection, portfolio: Asset, caller: Caller) -> Iterator[Asset]:
    """What a hidden portfolio is made of stays hidden too."""
    for member in assets_named(connection, list(filter(caller.sees, portfolio.site.members or ()))):
        yield from _visible_parts(connection, member, caller) if member.site.members else [member]
