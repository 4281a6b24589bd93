"""Older readings, some thousands to a row. A series' chunks never overlap, and all its single rows come after them."""

from itertools import pairwise

import numpy as np
import sqlalchemy as sa

from meltemi.measurements.readings.encoding import (
    CHUNK_VALUES,
    READING,
    Readings,
    decode,
    encode,
    in_chunks,
    in_order,
    joined,
    outside,
    within,
)
from meltemi.measurements.readings.rows import delete_rows, load_rows
from meltemi.measurements.readings.tables import condensed_days, series
from meltemi.measurements.readings.tables import reading_chunks as chunks
from meltemi_models.basics.periods import DAY
from meltemi_models.data.series import Series

# What one transaction takes on, so that a push waits some hundredths of a second at most.
CHUNKS_AT_ONCE = 8
ROWS_AT_ONCE = CHUNKS_AT_ONCE * CHUNK_VALUES

_OF_SERIES = chunks.c.series_key == sa.bindparam("series")
_BEFORE = _OF_SERIES & (chunks.c.first_time < sa.bindparam("end"))
_LAST_BEFORE = chunks.select().where(_BEFORE).order_by(chunks.c.first_time.desc()).limit(1)
_earlier = chunks.alias()
_start_of_first = sa.select(sa.func.max(_earlier.c.first_time)).where(
    _earlier.c.series_key == sa.bindparam("series"), _earlier.c.first_time <= sa.bindparam("start")
)
# From the last that begins by the start, so that the index bounds both ends.
_AROUND = _BEFORE & (chunks.c.first_time >= sa.func.coalesce(_start_of_first.scalar_subquery(), sa.bindparam("start")))
_BETWEEN = chunks.select().where(_AROUND, chunks.c.last_time >= sa.bindparam("start")).order_by(chunks.c.first_time)
_FIRST_BETWEEN = _BETWEEN.limit(sa.bindparam("most", type_=sa.BigInteger))
_FIRSTS = sa.select(chunks.c.first_time).where(_AROUND).order_by(chunks.c.first_time)
_THE_ONE = _OF_SERIES & (chunks.c.first_time == sa.bindparam("first"))
_LOAD_ONE, _DELETE_ONE = chunks.select().where(_THE_ONE), chunks.delete().where(_THE_ONE)
_MARK_PACKED = series.update().filter_by(key=sa.bindparam("series"))
_INSERT = chunks.insert()


def load_packed(connection: sa.Connection, key: int, start: int, end: int, most: int) -> Readings:
    """It may stop early, once it has `most`."""
    parts: list[Readings] = []
    while (lacking := most - sum(map(len, parts))) > 0:
        limit = lacking // CHUNK_VALUES + 2
        found = connection.execute(_FIRST_BETWEEN, {"series": key, "start": start, "end": end, "most": limit}).all()
        parts.append(within(joined(map(decode, found)), start, end))
        if len(found) < limit:
            break
        start = found[-1].last_time + 1
    return joined(parts)


def last_packed(connection: sa.Connection, key: int, before: int) -> Readings:
    """Of the last chunk that has any before a time."""
    chunk = connection.execute(_LAST_BEFORE, {"series": key, "end": before}).first()
    return within(decode(chunk), chunk.first_time, before) if chunk else joined([])


def pack_rows(connection: sa.Connection, key: int, packed_until: int, end: int) -> int:
    """Move the oldest rows before `end` into chunks, filling up the last one first. It gives the new `packed_until`."""
    rows = load_rows(connection, key, packed_until, end, ROWS_AT_ONCE)
    until = int(rows["time"][-1]) + 1
    last = last_packed(connection, key, until)
    _rewrite(connection, key, last, joined([last, rows]))
    delete_rows(connection, key, packed_until, until)
    connection.execute(_MARK_PACKED, {"series": key, "packed_until": until})
    return until


def pack_on_arrival(connection: sa.Connection, key: int, packed_until: int, sent: Series, now: int) -> int | None:
    """Make chunks of values from `packed_until` on, and of the rows before them. It gives the new `packed_until`.

    If there are rows among them, or very many before, it does nothing and gives None.
    """
    new = _arrived(sent, now)
    until = int(new["time"][-1]) + 1
    if len(rows := load_rows(connection, key, packed_until, until, ROWS_AT_ONCE)):
        if len(rows) == ROWS_AT_ONCE or rows["time"][-1] >= new["time"][0]:
            return None
        delete_rows(connection, key, packed_until, until)
    _rewrite(connection, key, joined([]), joined([rows, new]))
    connection.execute(_MARK_PACKED, {"series": key, "packed_until": until})
    return until


def _arrived(sent: Series, now: int) -> Readings:
    new = np.empty(len(sent), READING)
    new["time"], new["value"], new["arrived_at"] = sent.times, sent.values, now
    return in_order(new)


def write_packed(connection: sa.Connection, key: int, sent: Series, now: int) -> tuple[int, Readings]:
    """How many values were new or different, and the readings that they replaced. Each joins the chunk before it."""
    new = _arrived(sent, now)
    start, end = int(new["time"][0]), int(new["time"][-1]) + 1
    firsts = connection.scalars(_FIRSTS, {"series": key, "start": start, "end": end}).all()
    changed, replaced = 0, []
    for first, (since, until) in zip(firsts or [None], pairwise([start, *firsts[1:], end]), strict=True):
        if not len(theirs := within(new, since, until)):
            continue
        held = joined(map(decode, connection.execute(_LOAD_ONE, {"series": key, "first": first})))
        merged, former = _merged(held, theirs)
        if count := len(merged) - len(held) + len(former):
            _rewrite(connection, key, held, merged)
            _forget_condensed(connection, key, int(theirs["time"][0]), int(theirs["time"][-1]) + 1)
            changed += count
            replaced.append(former)
    return changed, joined(replaced)


def _merged(held: Readings, sent: Readings) -> tuple[Readings, Readings]:
    """With the readings that gave way. A value that is sent again keeps its time of arrival."""
    _, in_held, in_sent = np.intersect1d(held["time"], sent["time"], assume_unique=True, return_indices=True)
    differs = held["value"][in_held] != sent["value"][in_sent]
    former, corrections = held[in_held[differs]], sent[in_sent[differs]]
    corrections["arrived_at"] = np.maximum(corrections["arrived_at"], former["arrived_at"])
    return in_order(joined([np.delete(held, in_held[differs]), corrections, np.delete(sent, in_sent)])), former


def delete_packed(connection: sa.Connection, key: int, start: int, end: int) -> int:
    """Only the chunks at the two ends are opened."""
    _forget_condensed(connection, key, start, end)
    inside = (chunks.c.series_key == key, chunks.c.first_time >= start, chunks.c.last_time < end)
    deleted: int = sum(connection.scalars(chunks.delete().where(*inside).returning(chunks.c["count"])))
    for chunk in connection.execute(_BETWEEN, {"series": key, "start": start, "end": end}).all():
        kept = outside(held := decode(chunk), start, end)
        _rewrite(connection, key, held, kept)
        deleted += len(held) - len(kept)
    return deleted


def _forget_condensed(connection: sa.Connection, key: int, start: int, end: int) -> None:
    days = condensed_days.c
    touched = (days.series_key == key, days.start_time > start - DAY, days.start_time < end)
    connection.execute(condensed_days.delete().where(*touched))


def _rewrite(connection: sa.Connection, key: int, old: Readings, new: Readings) -> None:
    """`old` is all of one chunk, or nothing."""
    if len(old):
        connection.execute(_DELETE_ONE, {"series": key, "first": int(old["time"][0])})
    if len(new):
        connection.execute(_INSERT, [{"series_key": key} | encode(each) for each in in_chunks(new)])
