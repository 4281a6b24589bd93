"""What is wrong with an asset's data: its gaps and flagged values."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History


@dataclass(frozen=True)
class Episode:
    """A run of readings with one flag or, without a flag, a gap."""

    start: int
    end: int
    count: int
    flag: Flag | None = None


def gaps(history: History, name: str) -> list[Episode]:
    """Pauses of about twice or more the usual spacing of the rows around them."""
    times = history.readings[name].times
    if len(times) < 3:
        return []
    pauses = np.diff(times)
    usual = ndimage.median_filter(pauses, 15, mode="reflect")
    rows = np.flatnonzero(pauses >= 1.9 * usual)
    return [Episode(int(times[n] + usual[n]), int(times[n + 1]), round(pauses[n] / usual[n]) - 1) for n in rows]


def flagged(history: History, name: str) -> list[Episode]:
    times, flags = history.readings[name].times, history.flags(name)
    ends = history.row_ends(name)
    firsts = np.flatnonzero(np.diff(flags, prepend=-1))
    stops = np.append(firsts[1:], len(flags))
    return [
        Episode(int(times[a]), int(ends[b - 1]), int(b - a), Flag(flags[a]))
        for a, b in zip(firsts, stops, strict=True)
        if flags[a]
    ]
