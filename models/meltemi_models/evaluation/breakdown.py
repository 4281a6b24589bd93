"""Scores by month, day, hour or lead."""

from typing import Literal

import numpy as np

from meltemi_models.basics.periods import DAY, HOUR, months_of
from meltemi_models.scores import Outcomes, score
from meltemi_models.site import Site

Grouping = Literal["month", "day", "hour", "lead"]


def breakdown(outcomes: Outcomes, site: Site, by: Grouping) -> list[dict[str, str | float | None]]:
    """A row for each group. `lead` counts whole hours from the issue to the interval, or steps if those are longer."""
    rows = outcomes.known()
    wall = site.clock.wall(rows.times)
    if by == "month":
        groups = months_of(wall)
    elif by == "day":
        groups = wall // DAY
    elif by == "hour":
        groups = wall % DAY // HOUR
    elif site.step < DAY:
        groups = (rows.times - rows.issued) // HOUR
    else:
        groups = site.grid.number(rows.times) - site.grid.number(rows.issued)
    order = np.argsort(groups, kind="stable")
    keys, firsts = np.unique(groups[order], return_index=True)
    labels = keys.astype(f"datetime64[{by[0].upper()}]").astype(str) if by in ("month", "day") else keys
    return [
        {by: label, **score(rows[group], site)}
        for label, group in zip(labels.tolist(), np.split(order, firsts[1:]), strict=False)
    ]
