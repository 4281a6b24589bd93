"""Which rows of an asset's runs a `History` can show, found from their layouts alone.

A row stands from its issue until a newer run of its source gives its cells again. Most hourly runs never stand
at a gate.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meltemi.measurements.weather.batches import Layout
from meltemi.read_budget import make_room
from meltemi_models.basics.arrays import Ints, Mask
from meltemi_models.basics.periods import LATEST
from meltemi_models.data.weather_runs import Column, gates_of
from meltemi_models.site import Site

ROW_BYTES = 150


@dataclass(frozen=True)
class Views:
    """The rising moments that a history is seen from. The last is its present, and the gates are among them."""

    site: Site
    moments: Ints
    ahead: int
    """How far a moment before the last looks into its future."""
    start: int
    end: int

    def next_after(self, issued: Ints) -> Ints:
        """The number of the first moment that can see each issue."""
        return self.moments.searchsorted(issued)


@dataclass(frozen=True)
class Outline:
    """An asset's batches in order of issue, without their values."""

    issued: Ints
    first_times: Ints
    layouts: Sequence[Layout]


def rows_seen(outline: Outline, views: Views) -> tuple[Ints, Ints]:
    """Each one's batch and time, in that order."""
    columns = sorted({column for layout in set(outline.layouts) for column in layout.columns})
    candidates = _candidates(outline, views)
    make_room(sum(len(batches) * len(rows) for batches, rows in candidates) * (ROW_BYTES + 6 * len(columns)))
    parts = [_spread(outline, views, columns, batches, rows) for batches, rows in candidates]
    batches, times, cells = (np.concatenate(each) for each in zip(*parts, strict=True))
    kept = np.array([layout.is_plan for layout in outline.layouts])[batches]
    order = order_by(times, batches)
    # Names usually have their gaps in the same rows, and are then judged once.
    for has_cell in {column.tobytes(): column for column in np.ascontiguousarray(cells.T)}.values():
        rows = order[has_cell[order]]
        kept[rows] |= _is_seen(outline.issued[batches[rows]], times[rows], views)
    # Each batch's rows are together, and in order already.
    order = np.flatnonzero(kept)[np.argsort(batches[kept], kind="stable")]
    return batches[order], times[order]


def order_by(times: Ints, numbers: Ints) -> Ints:
    """By time and then by number. Unlike `lexsort`, one stable sort gains from the stretches that are in order."""
    return np.argsort(times * (numbers.max(initial=0) + 1) + numbers, kind="stable")


def _candidates(outline: Outline, views: Views) -> list[tuple[list[int], Ints]]:
    """Batches with the same rows left, once those are gone that the next batch replaced before any moment."""
    slots, firsts = views.next_after(outline.issued).tolist(), outline.first_times.tolist()
    groups: dict[tuple[Layout, Layout | None, int], list[int]] = defaultdict(list)
    following: dict[tuple[Column, ...], int] = {}
    for n in reversed(range(len(slots))):
        layout = outline.layouts[n]
        newer, following[layout.columns] = following.get(layout.columns), n
        if newer is None or slots[newer] != slots[n] or layout.is_plan:
            groups[layout, None, 0].append(n)
        else:
            groups[layout, outline.layouts[newer], firsts[newer] - firsts[n]].append(n)
    return [
        (batches, layout.rows_left_by(replacement, shift) if replacement else np.arange(len(layout.offsets)))
        for (layout, replacement, shift), batches in groups.items()
    ]


def _spread(
    outline: Outline, views: Views, columns: list[Column], batches: list[int], rows: Ints
) -> tuple[Ints, Ints, Mask]:
    """The batch, the time and the cells of each of these rows, in each of these batches of one layout."""
    layout = outline.layouts[batches[0]]
    times = outline.first_times[batches, None] + layout.offsets[rows]
    which, row = np.nonzero(layout.is_plan | ((times >= views.start) & (times < views.end)))
    places = np.array([bisect_left(columns, column) for column in layout.columns])
    cells = np.zeros((len(rows), 2 * len(columns)), bool)
    cells[:, np.append(places, places + len(columns))] = layout.cells(rows)
    return np.array(batches)[which], times[which, row], cells[row]


def _is_seen(issued: Ints, times: Ints, views: Views) -> Mask:
    """Of one variable's rows, sorted by time and issue. It mirrors `History.forecast_inputs`."""
    is_first = np.diff(times, prepend=times[:1] - 1) > 0
    replaced_at = np.where(np.roll(is_first, -1), LATEST, np.roll(issued, -1))
    market, grid, now = views.site.market, views.site.grid, views.moments[-1]
    place, days = np.cumsum(is_first) - 1, market.days.number(times[is_first])
    gate, earlier_gate = gates_of(market, days)[place], gates_of(market, days - 1)[place]
    at_gate = ((issued <= gate) & (gate < replaced_at)) | ((issued <= earlier_gate) & (earlier_gate < replaced_at))

    slots = views.next_after(issued)
    moment, present = views.moments[slots], grid.start(grid.number(views.moments))[slots]
    missed_gate = issued[is_first][place] > gate
    # It may stand at several moments, of which the last looks the furthest.
    last = views.moments[views.moments.searchsorted(replaced_at) - 1]
    is_ahead = (times >= present) & ((times < last + views.ahead) | (last == now))
    return np.asarray(at_gate | ((moment < replaced_at) & (missed_gate | is_ahead)))
