"""Readings come back as they were sent, whether they are in rows or in chunks."""

from datetime import UTC, datetime
from itertools import count, cycle

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi.assets.store import assets_named, lock_assets
from meltemi.assets.tables import assets
from meltemi.database import Database
from meltemi.deployment import upgrade
from meltemi.measurements.histories import load_corrections, load_history
from meltemi.measurements.readings import chunks, condensed, encoding, packing, store
from meltemi.measurements.readings.tables import BY_SERIES, condensed_days, series
from meltemi_models.backtest import Fold, backtest
from meltemi_models.basics.periods import DAY, LATEST
from meltemi_models.catalog import make_method
from meltemi_models.data import condensing
from meltemi_models.data.series import NO_SERIES, Series
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, refused, wait_for

SITE, NAMES = SITES["load"], count()
# Around 1970, so that some are negative.
TIMES = st.integers(-20, 40).map(lambda n: 60 * n + (n % 7 == 0))
ANY_VALUE = st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.sampled_from([0.0, 1.0, 2.5, 0.1, 412.337, 0.1 + 0.2, -1e11])
BATCH = st.dictionaries(TIMES, VALUES, min_size=1, max_size=40)
STEP = st.one_of(
    st.tuples(st.just("push"), st.lists(BATCH, min_size=1, max_size=2), st.integers(0, 2)),
    st.tuples(st.just("delete"), TIMES, TIMES),
    st.tuples(st.just("pack")),
)


@pytest.fixture(scope="module")
def database(new_database, tmp_path_factory):
    url = new_database() or f"sqlite:///{tmp_path_factory.mktemp('packing')}/db"
    made = Database(sa.make_url(url.replace("postgresql:", "postgresql+psycopg:")))
    with made.write() as connection:
        upgrade(connection, "head")
    yield made
    made.close()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(encoding, "CHUNK_VALUES", 3)
    monkeypatch.setattr(packing, "ROWS_KEPT", 2)
    for module in (packing, chunks):
        monkeypatch.setattr(module, "ROWS_AT_ONCE", 10)
    monkeypatch.setattr(packing, "MIN_PACKED", 1)
    monkeypatch.setattr(packing.time, "sleep", lambda _: None)


def new_asset(database):
    with database.write() as connection:
        name = f"a{next(NAMES)}"
        connection.execute(assets.insert().values(id=name, settings=SITE.model_dump_json(), created_at=0))
        return assets_named(connection, [name])[0]


def push(database, asset, batches, now):
    sent = [{"load": Series(np.array(list(batch)), np.array(list(batch.values())))} for batch in batches]
    with database.write() as connection:
        lock_assets(connection, [asset])
        return store.store_readings(connection, [(asset, each) for each in sent], now=now)


def loaded(connection, asset, *period, **options):
    found = store.load_readings(connection, asset, *period, **options).get("load", NO_SERIES)
    return list(zip(found.times.tolist(), found.values.tolist(), strict=True))


def in_plain_sql(connection, asset):
    rows = connection.exec_driver_sql(f"SELECT time, value FROM readable_readings WHERE asset = '{asset.id}'")
    moments = ((datetime.fromisoformat(str(time)), value) for time, value in rows)
    return sorted((time.replace(tzinfo=time.tzinfo or UTC).timestamp(), value) for time, value in moments)


def held_at(versions, moment):
    """`versions` has the arrivals and values of each time."""
    return sorted(
        (time, ([value for arrival, value in each if arrival <= moment] or [each[-1][1]])[-1])
        for time, each in versions.items()
    )


@settings(max_examples=60)
@given(
    steps=st.lists(STEP, min_size=4, max_size=14),
    start=TIMES,
    end=TIMES,
    most=st.integers(1, 20),
    long_batch=st.integers(1, 12),
)
def test_pushes_corrections_deletions_and_packings_read_back_as_a_dictionary_would(
    database, small_chunks, monkeypatch, steps, start, end, most, long_batch
):
    monkeypatch.setattr(store, "MIN_PACKED_ON_ARRIVAL", long_batch)
    asset, versions, now = new_asset(database), {}, DAY
    for action, *arguments in steps:
        if action == "push":
            batches, now, changes = arguments[0], now + arguments[1], []
            for batch in batches:
                latest = dict(held_at(versions, LATEST))
                changed = {time: value for time, value in batch.items() if latest.get(time) != value}
                versions |= {time: [*versions.get(time, []), (now, value)] for time, value in changed.items()}
                changes.append(len(changed))
            assert push(database, asset, batches, now) == changes
        elif action == "delete":
            first, stop = sorted(arguments)
            kept = {time: each for time, each in versions.items() if not first <= time < stop}
            with database.write() as connection:
                assert store.delete_readings(connection, asset, first, stop, []) == len(versions) - len(kept)
            versions = kept
        else:
            packing.Packer(database).tick(now)
        with database.read() as connection:
            assert loaded(connection, asset) == held_at(versions, LATEST)
    with database.read() as connection:
        latest, earlier = held_at(versions, LATEST), sorted(time for time in versions if time < end)
        assert in_plain_sql(connection, asset) == latest
        assert loaded(connection, asset, start, end, most=most) == [r for r in latest if start <= r[0] < end][:most]
        assert store.target_extent(connection, asset, end) == ((earlier[0], earlier[-1]) if earlier else None)
        for moment in range(DAY - 1, now + 1):
            assert loaded(connection, asset, as_of=moment) == held_at(versions, moment)


@given(st.dictionaries(st.integers(-(2**32), 2**32), ANY_VALUE | ANY_VALUE.map(lambda x: round(x, 3)), min_size=1))
def test_a_chunk_keeps_every_bit(sent):
    readings = np.array([(time, value, time % 1000) for time, value in sorted(sent.items())], encoding.READING)
    chunk = type("Chunk", (), encoding.encode(readings))
    assert encoding.decode(chunk).tobytes() == readings.tobytes()


def test_a_read_that_packing_overtakes_misses_and_repeats_nothing(database, small_chunks, monkeypatch):
    asset, sent, load_packed = new_asset(database), {60 * n: float(n) for n in range(50)}, store.load_packed
    push(database, asset, [sent], DAY)
    monkeypatch.setattr(store, "load_packed", lambda *given: packing.Packer(database).tick(DAY) or load_packed(*given))
    with database.read() as connection:
        assert loaded(connection, asset) == list(sent.items())


def test_all_that_a_deleted_asset_held_is_cleared_away(database, small_chunks):
    asset = new_asset(database)
    push(database, asset, [dict.fromkeys(range(0, 6000, 10), 1.0)], DAY)
    packing.Packer(database).tick(DAY)
    push(database, asset, [dict.fromkeys(range(700), 2.0)], DAY + 1)
    packing.Packer(database).tick(DAY)

    def orphans():
        queries = (table.select().where(table.c.series_key.not_in(sa.select(series.c.key))) for table in BY_SERIES)
        with database.read() as connection:
            return [connection.execute(query).first() is not None for query in queries]

    with database.write() as connection:
        connection.execute(assets.delete().filter_by(key=asset.key))
    assert all(orphans())
    packing.Packer(database).tick(DAY)
    assert not any(orphans())


def test_a_replay_and_as_of_see_what_was_held_before_a_correction_of_packed_readings(api, service, fed, history):
    def readings(**query):
        return ok(api.get(f"{fed}/readings", params=query))["points"]

    def replay(moment):
        request = {"start": "2026-10-25", "end": "2026-10-26", "issued_at": SITE.clock.text(moment)}
        return ok(api.post(f"{fed}/forecasts", json=request))["points"]

    imported, then = readings(), service.now
    packed = f"SELECT 1 FROM series s JOIN assets a ON a.key = s.asset_key WHERE a.id = '{name_of(fed)}'"
    wait_for(lambda: service.query(f"{packed} AND variable = 'load' AND packed_until > 0") and service.now > then)
    assert readings() == imported
    before = {moment: replay(moment) for moment in (then, history.now - DAY)}
    ok(api.post(f"{fed}/readings", json=[{"time": each["time"], "load": 1.1 * each["load"]} for each in imported]))

    assert readings(as_of=SITE.clock.text(then)) == imported != readings()
    assert replay(then) == before[then]
    # The import came after this moment, so it is taken as it was mended.
    assert replay(history.now - DAY) != before[history.now - DAY]
    assert readings(as_of=imported[99]["time"]) == readings()[:100]
    assert "future" in refused(api.get(f"{fed}/readings", params={"as_of": "2090-01-01"}), 422)


def test_the_cache_of_condensed_readings_equals_condensing_afresh_whatever_changes(database, monkeypatch):
    monkeypatch.setattr(condensed, "READ_AT_ONCE", 5000)
    asset, packer, chance = new_asset(database), packing.Packer(database), np.random.default_rng(0)
    times, now = np.arange(DAY + 777, 4 * DAY + 5000, 10), 20 * DAY

    def check():
        periods = [(0, now), (0, now), *np.sort(chance.integers(DAY, 5 * DAY, (2, 2))).tolist()]
        with database.read() as connection:
            for (start, end), as_of in zip(periods, cycle([None, now])):
                raw = store.load_readings(connection, asset, 0, end, as_of=as_of)["load"]
                expected = condensing.condensed("load", raw, asset.site).between(start, end)
                found = condensed.load_condensed(connection, asset, start, end, step=900, as_of=as_of)
                np.testing.assert_equal(vars(found.get("load", NO_SERIES)), vars(expected))

    def cached_days():
        with database.read() as connection:
            key = store.series_keys(connection, asset)["load"]
            return len(connection.execute(condensed_days.select().filter_by(series_key=key)).all())

    def check_before_and_after_the_worker(days_before):
        assert cached_days() == days_before
        check()
        packer.tick(now)
        assert cached_days() == 4
        check()

    push(database, asset, [dict(zip(times.tolist(), chance.normal(100, 5, len(times)), strict=True))], now)
    check_before_and_after_the_worker(0)
    push(database, asset, [{2 * DAY + 7: 110.0, 2 * DAY + 12: 111.0}], now + 1)
    check_before_and_after_the_worker(3)
    with database.write() as connection:
        store.delete_readings(connection, asset, 3 * DAY - 100, 3 * DAY + 1000, [])
    check_before_and_after_the_worker(2)
    with database.write() as connection:
        as_energy = SITE.changed(unit="MWh").model_dump_json()
        connection.execute(assets.update().filter_by(key=asset.key).values(settings=as_energy))
        [asset] = assets_named(connection, [asset.id])
    check_before_and_after_the_worker(4)
    monkeypatch.setattr(condensed, "_rules", lambda: "those of another release")
    monkeypatch.setattr(condensing, "DECIMALS", 1)
    packer = packing.Packer(database)
    check_before_and_after_the_worker(4)


def test_a_backtest_forecasts_from_what_was_held_then_and_scores_against_the_latest(database):
    asset, gate = new_asset(database), SITE.market.gate_of(20_000)
    sent = synthetic(SITE, gate + 2 * DAY, 20).readings["load"]
    held = dict(zip(sent.times.tolist(), sent.values.tolist(), strict=True))
    push(database, asset, [held], gate - 60)

    def backtested():
        with database.read() as connection:
            history = load_history(connection, asset, gate + 3 * DAY)
            corrections = load_corrections(connection, asset, gate)
        folds = [Fold(gate, gate, SITE.delivery_day(20_000))]
        records = backtest(history, {"plain": make_method("baseline", SITE)}, folds, corrections=corrections)
        return records["baseline"].outcomes[0]

    before = backtested()
    push(database, asset, [{time: 2 * value for time, value in held.items()}], gate + 3 * DAY)
    after = backtested()
    np.testing.assert_allclose([after.value, after.actual], [before.value, 2 * before.actual])
