"""Counts of what feeds sent that is no reading."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from meltemi.assets.store import Asset
from meltemi.database import among, upsert
from meltemi.measurements.readings.store import MAX_VARIABLES
from meltemi.measurements.readings.tables import left_out
from meltemi_models.basics.periods import EARLIEST

Cause = Literal["text", "bad_quality", "same_second"]
# Stands for the fields past an asset's limit of rows.
OTHER_FIELDS = "*"


class LeftOut(BaseModel):
    field: str
    reason: Cause = Field(description="`same_second`: a later value of that second, in the same batch, was stored")
    values: int = Field(description="Since the asset was made")
    last: str
    example: str = Field(description="The last text, quality mark or value")


@dataclass
class Tally:
    count: int = 0
    last_time: int = EARLIEST
    example: str = ""

    def add(self, time: int, example: object, count: int = 1) -> None:
        self.count += count
        if time >= self.last_time:
            self.last_time, self.example = time, str(example)[:100]


def count_left_out(connection: sa.Connection, found: Sequence[tuple[int, Mapping[tuple[str, Cause], Tally]]]) -> None:
    """By asset key. The assets must be locked."""
    if not (keys := {key for key, tallies in found if tallies}):
        return
    rows = connection.execute(left_out.select().where(among(left_out.c.asset_key, keys)))
    totals = {(key, name, cause): Tally(*counts) for key, name, cause, *counts in rows}
    listed, changed = Counter(key for key, _, _ in totals), {}
    for key, tallies in found:
        for (name, cause), tally in tallies.items():
            which = (key, name[:100], cause)
            if which not in totals:
                listed[key] += 1
                which = which if listed[key] <= MAX_VARIABLES else (key, OTHER_FIELDS, cause)
            changed[which] = totals.setdefault(which, Tally())
            changed[which].add(tally.last_time, tally.example, tally.count)
    renewed = [
        {"asset_key": key, "field": name, "cause": cause, **vars(total)}
        for (key, name, cause), total in changed.items()
    ]
    upsert(connection, left_out, renewed)


def left_out_of(connection: sa.Connection, asset: Asset) -> list[LeftOut]:
    rows = connection.execute(left_out.select().filter_by(asset_key=asset.key).order_by(*left_out.primary_key))
    return [
        LeftOut(field=name, reason=cause, values=count, last=asset.site.clock.text(last_time), example=example)
        for _, name, cause, count, last_time, example in rows
    ]
