"""Scores by month, day, hour or lead."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import numpy as np

from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.periods import DAY, HOUR, months_of
from meltemi_models.scores import Outcomes, ScoreInputs, summands
from meltemi_models.site import Site

Grouping = Literal["month", "day", "hour", "lead"]


def breakdown(outcomes: Outcomes | Iterable[Outcomes], site: Site, by: Grouping) -> list[dict[str, str | float | None]]:
    """A row for each group. `lead` counts whole hours from the issue to the interval, or steps if those are longer.

    Outcomes may come in pieces, which are not kept.
    """
    by_group: dict[int, list[ScoreInputs]] = defaultdict(list)
    for piece in [outcomes] if isinstance(outcomes, Outcomes) else outcomes:
        rows = piece.known()
        groups, terms = groups_of(rows, site, by), summands(rows, site)
        order = np.argsort(groups, kind="stable")
        keys, firsts = np.unique(groups[order], return_index=True)
        for key, own in zip(keys.tolist(), np.split(order, firsts[1:]), strict=False):
            by_group[key].append(
                ScoreInputs(rows.times[own], rows.actual[own], rows.value[own], terms[:, own].sum(axis=1))
            )
    return [{by: label_of(key, by), **ScoreInputs.join(parts).scores(site)} for key, parts in sorted(by_group.items())]


def groups_of(rows: Outcomes, site: Site, by: Grouping) -> Ints:
    if by == "lead" and site.step < DAY:
        return (rows.times - rows.issued) // HOUR
    if by == "lead":
        return site.grid.number(rows.times) - site.grid.number(rows.issued)
    wall = site.clock.wall(rows.times)
    return months_of(wall) if by == "month" else wall // DAY if by == "day" else wall % DAY // HOUR


def label_of(key: int, by: Grouping) -> str | int:
    return str(np.array(key).astype(f"datetime64[{by[0].upper()}]")) if by in ("month", "day") else key
