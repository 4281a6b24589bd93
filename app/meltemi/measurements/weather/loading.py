"""Loading what models can see of the weather runs of an asset and its stations."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, at_station
from meltemi.measurements.weather.batches import read_batches, read_layouts
from meltemi.measurements.weather.selection import Outline, Views, order_by, rows_seen
from meltemi.measurements.weather.tables import weather_runs
from meltemi.read_budget import hold, make_room, rows_within
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, HOUR, LATEST
from meltemi_models.data.weather_runs import Column, Runs, in_range
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.forecasts.forecast import Method
from meltemi_models.methods.blend import Blend
from meltemi_models.methods.calibration import Calibrated
from meltemi_models.site import Site

# Global weather models run four times a day, so moments this far apart see every such run.
TRIALS_EVERY = 6 * HOUR
# Memory: a history copies its runs as it is cut, and a batch is listed before it is chosen.
CELL_BYTES, BATCH_BYTES = 24, 800
_runs = weather_runs.c


@dataclass(frozen=True)
class Cuts:
    """Where a history will be cut back to, beside the gates, and how far it must look ahead from there.

    Cut anywhere else, it may show an older run than was known, but never a newer one.
    """

    ahead: int = 0
    moments: tuple[int, ...] = ()
    every: int | None = None

    @staticmethod
    def for_fit(site: Site, methods: Iterable[Method] = ()) -> "Cuts":
        if any(map(_tries_any_moment, methods)):
            return Cuts(site.longest_horizon.length + 2 * DAY, every=TRIALS_EVERY)
        period = usual_period(site, 0)
        return Cuts(period.end - period.start + 2 * max(DAY, site.step))

    def with_forecasts(self, issued: Iterable[int], ahead: int) -> "Cuts":
        return replace(self, ahead=max(self.ahead, ahead + DAY), moments=(*self.moments, *issued))

    def between(self, site: Site, first: int, last: int, now: int) -> Ints:
        """All the moments that can tell issues from `first` to `last` apart, and the present."""
        days = site.market.days.number(np.array([first, last]))
        gates = site.market.gates(np.arange(days[0], days[1] + 3))
        regular = np.arange(first - first % self.every, last + self.every, self.every) if self.every else gates
        moments = np.concatenate([gates, regular, np.array(self.moments, np.int64)])
        return np.append(np.unique(moments[moments < now]), now)


NO_CUTS = Cuts()


def _tries_any_moment(method: Method) -> bool:
    """Calibration tries a method at every time of day, where validation keeps to the gates."""
    if isinstance(method, Blend):
        return any(map(_tries_any_moment, method.members.values()))
    return isinstance(method, Calibrated)


@dataclass(frozen=True)
class _Chosen:
    """The batches of the asset or of one station that have rows which are seen, in order of issue."""

    digests: dict[int, str]
    """By key."""
    columns: list[tuple[Column, ...]]
    """Under the asset's names."""
    issued: Ints
    counts: Ints
    times: Ints
    """Of those rows, batch after batch."""


_Listed = sa.Row[int, int, int, str, str, str]
_layout = sa.func.coalesce(_runs.layout, _runs.digest)
_REACHING = (
    sa.select(_runs.key, _runs.issued_at, _runs.first_time, _runs.digest, _layout, _runs.source)
    .where(_runs.asset_key == sa.bindparam("asset"), _runs.last_time >= sa.bindparam("start"))
    # The sum keeps the planner on the index of reach, which stays selective however long the history grows.
    .where(_runs.issued_at + 0 <= sa.bindparam("now", type_=sa.BigInteger))
    .where(_runs.key + 0 <= sa.bindparam("last", type_=sa.BigInteger))
    .order_by(_runs.issued_at + 0, _runs.key)
    .limit(sa.bindparam("most", type_=sa.BigInteger))
)


def load_weather(
    connection: sa.Connection,
    asset: Asset,
    stations: list[Asset],
    since: int,
    now: int,
    *,
    until: int = LATEST,
    cuts: Cuts = NO_CUTS,
    last_batch: int | None = None,
) -> Runs:
    """The rows from `since` to `until` that the gates, the cuts or the present can see. Only those are read.

    With `last_batch`, it leaves out what was stored after the batch of that key.
    """
    wanted = {"start": since, "now": now, "last": 2**62 if last_batch is None else last_batch}
    listed = [(owner, batches) for owner in (asset, *stations) if (batches := _listed(connection, owner, wanted))]
    if not listed:
        return Runs()
    first, last = min(each[0].issued_at for _, each in listed), max(each[-1].issued_at for _, each in listed)
    # Rows are interpolated between, so a period needs its neighbours.
    margin, moments = max(DAY, asset.site.step), cuts.between(asset.site, first, last, now)
    views = Views(asset.site, moments, cuts.ahead, since - margin, until + margin)
    chosen = [_choose(connection, batches, views, None if owner is asset else owner.id) for owner, batches in listed]
    return _assembled(connection, [each for each in chosen if each and len(each.times)], views)


def _listed(connection: sa.Connection, owner: Asset, bounds: dict[str, int]) -> Sequence[_Listed]:
    wanted = bounds | {"asset": owner.key}
    return rows_within(lambda most: connection.execute(_REACHING, wanted | {"most": most}).all(), BATCH_BYTES)


def _choose(connection: sa.Connection, batches: Sequence[_Listed], views: Views, station: str | None) -> _Chosen | None:
    stored = read_layouts(connection, {label: (key, digest) for key, _, _, digest, label, _ in batches})
    if not (kept := [batch for batch in batches if batch[-2] in stored]):
        return None
    keys, issued, firsts, digests, labels, sources = zip(*kept, strict=True)
    kinds = [(stored[label], source) for label, source in zip(labels, sources, strict=True)]
    layouts = {(layout, source): replace(layout, source=source) for layout, source in set(kinds)}
    outline = Outline(np.array(issued), np.array(firsts), [layouts[kind] for kind in kinds])
    numbers, times = rows_seen(outline, views)
    ours = {
        layout: tuple((at_station(station, name) if station else name, source) for name, source in layout.columns)
        for layout in layouts.values()
    }
    counts = np.bincount(numbers)
    used = np.flatnonzero(counts).tolist()
    columns = [ours[outline.layouts[n]] for n in used]
    return _Chosen({keys[n]: digests[n] for n in used}, columns, outline.issued[used], counts[used], times)


def _shared_issues(owners: Sequence[_Chosen], views: Views) -> list[Ints]:
    """Issue times at which stations can share rows, though each one's run came at a time of its own.

    Between two moments, every owner's last run is dated as the latest of those, and so on backwards. No run becomes
    earlier, none changes places with another of its owner, and each moment sees what it did.
    """
    latest: dict[tuple[int, int], int] = defaultdict(lambda: -LATEST)
    ranked = []
    for owner in owners:
        issues, rows = np.unique(owner.issued, return_inverse=True)
        slots = views.next_after(issues)
        from_last = slots.searchsorted(slots, side="right") - np.arange(len(slots))
        places = list(zip(slots.tolist(), from_last.tolist(), strict=True))
        for place, issue in zip(places, issues.tolist(), strict=True):
            latest[place] = max(latest[place], issue)
        ranked.append((places, rows))
    return [np.array([latest[place] for place in places])[rows] for places, rows in ranked]


def _assembled(connection: sa.Connection, owners: Sequence[_Chosen], views: Views) -> Runs:
    """One row for each issue and time. Within one issue, a later batch wins, unless its value is out of range."""
    if not owners:
        return Runs()
    columns = sorted({column for owner in owners for each in set(owner.columns) for column in each})
    issues, issue_of = np.unique(np.concatenate(_shared_issues(owners, views)), return_inverse=True)
    issue_of = issue_of.repeat(np.concatenate([owner.counts for owner in owners]))
    times = np.concatenate([owner.times for owner in owners])
    order = order_by(times, issue_of)
    is_new = np.append(True, (np.diff(times[order]) != 0) | (np.diff(issue_of[order]) != 0))
    firsts, row_of = order[is_new], np.empty_like(order)
    row_of[order] = np.cumsum(is_new) - 1
    make_room(size := len(firsts) * len(columns) * CELL_BYTES)
    values = np.full((len(firsts), len(columns)), np.nan)
    hold(values, size)
    ends = np.cumsum([len(owner.times) for owner in owners])
    for owner, rows in zip(owners, np.split(row_of, ends[:-1]), strict=True):
        _fill(connection, values, owner, rows, columns)
    return Runs.of_columns(issues[issue_of[firsts]], times[firsts], values, columns)


def _fill(connection: sa.Connection, values: Floats, owner: _Chosen, rows: Ints, columns: list[Column]) -> None:
    places = {each: np.array([bisect_left(columns, column) for column in each]) for each in set(owner.columns)}
    numbers, edges = {key: n for n, key in enumerate(owner.digests)}, [0, *np.cumsum(owner.counts).tolist()]
    for key, batch in read_batches(connection, owner.digests):
        n = numbers[key]
        own = slice(edges[n], edges[n + 1])
        cells = rows[own, None] * len(columns) + places[owner.columns[n]]
        old, new = values.take(cells), batch.values.take(batch.times.searchsorted(owner.times[own]), axis=0)
        if not np.isnan(old).all():
            new = np.where(in_range(batch.names, new) | np.isnan(old), new, old)
        values.put(cells, new)
