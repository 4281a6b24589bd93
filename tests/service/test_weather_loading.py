"""Only some rows of the stored runs are loaded, and a history shows just what it would with all of them."""

from itertools import cycle

import numpy as np
import pytest

from meltemi.assets.schemas import AssetSettings
from meltemi.demo.seeding import add_asset
from meltemi.deployment import open_deployment
from meltemi.measurements.weather import batches
from meltemi.measurements.weather.loading import Cuts, load_weather
from meltemi.measurements.weather.store import describe_batches, last_batch, store_runs
from meltemi.measurements.weather.tables import weather_runs
from meltemi_models.basics.periods import DAY, EARLIEST, HOUR
from meltemi_models.data.history import History
from meltemi_models.data.weather_runs import Runs

SITE = AssetSettings(kind="load", timezone="Europe/Athens", resolution="PT1H", unit="MW")
START = 1_792_454_400  # 2026-10-20, so that the clocks change meanwhile
NAMES = ("humidity", "temperature")


@pytest.fixture
def deployment(installation, monkeypatch):
    for name, value in installation.environment.items():
        monkeypatch.setenv(name, value)
    opened = open_deployment()
    yield opened
    opened.database.close()


def stored(deployment, name, runs, sources=("",)):
    asset = add_asset(deployment, name, SITE, History(SITE, START, {}), created_at=START)
    with deployment.database.write() as connection:
        for source, (issued, times, columns) in zip(cycle(sources), runs):
            store_runs(connection, asset, issued, times, columns, now=START + 99 * DAY, source=source)
    return asset


def run(issued, times, columns):
    return np.full(len(times), issued), times, columns


def hourly(days, random, *, late=0, every=HOUR):
    for hour in range(START, START + days * DAY, every):
        times = hour + HOUR * np.arange(5 * 24)
        yield run(hour + late, times, {name: random.uniform(1, 30, len(times)).round(2) for name in NAMES})


def ragged(random):
    """Runs of any reach, with pauses, corrections, gaps, values out of range and variables left out."""
    for issued in np.sort(START + 1800 * random.integers(0, 8 * 48, 60)).tolist():
        times = issued // HOUR * HOUR + HOUR * (random.integers(-3, 6) + np.arange(random.choice([4, 30, 100])))
        columns = {name: random.uniform(1, 30, len(times)).round(2) for name in NAMES[: random.integers(1, 3)]}
        for column in columns.values():
            column[random.random(len(times)) < random.choice([0, 0, 0.3])] = random.choice([np.nan, -9999])
        yield run(issued, times, columns)


def assert_alike(loaded, whole, moment, ahead):
    period = SITE.grid.covering(START, moment + ahead)
    for days_early in (0, 1):
        ours, theirs = (
            History.known_at(moment, SITE, {}, runs).forecast_inputs(period, days_early=days_early)
            for runs in (loaded, whole)
        )
        np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("seed", range(4))
def test_the_present_and_each_gate_see_what_they_would_with_every_row(deployment, seed):
    random = np.random.default_rng(seed)
    own, theirs = (
        list(ragged(random)),
        list(ragged(random) if seed % 2 else hourly(8, random, late=700, every=3 * HOUR)),
    )
    asset, station = stored(deployment, "plant", own), stored(deployment, "hill", theirs)
    named = [
        (issued, times, {f"{name}_hill": each for name, each in columns.items()}) for issued, times, columns in theirs
    ]
    whole, replay = Runs.merge(own + named), START + 4 * DAY + 1234
    with deployment.database.read() as connection:
        for now in (START + random.integers(0, 9 * DAY, 5)).tolist():
            assert_alike(load_weather(connection, asset, [station], EARLIEST, now), whole, now, 6 * DAY)
        cuts = Cuts.for_fit(SITE).with_forecasts([replay], 2 * DAY)
        loaded = load_weather(connection, asset, [station], EARLIEST, START + 9 * DAY, cuts=cuts)
    for moment in (replay, *SITE.market.gates(START // DAY + np.arange(1, 10)).tolist()):
        assert_alike(loaded, whole, moment, 2 * DAY)


@pytest.mark.parametrize("seed", range(2))
def test_a_run_hides_none_of_another_source(deployment, seed):
    runs, sources = list(ragged(np.random.default_rng(seed))), ("", "icon", "ifs")
    asset, whole = stored(deployment, "plant", runs, sources), Runs.of_sources(zip(cycle(sources), runs))
    with deployment.database.read() as connection:
        for now in (START + 3 * DAY + 77, START + 7 * DAY):
            assert_alike(load_weather(connection, asset, [], EARLIEST, now), whole, now, 6 * DAY)


def test_runs_that_were_stored_after_a_batch_can_be_left_out(deployment):
    times = START + HOUR * np.arange(3)
    asset = stored(deployment, "plant", [run(START, times, {"temperature": np.full(3, 5.0)})])
    with deployment.database.write() as connection:
        before = last_batch(connection)
        store_runs(connection, asset, *run(START + 1, times, {"temperature": np.full(3, 6.0)}), now=START + DAY)
        runs = load_weather(connection, asset, [], EARLIEST, START + 2, last_batch=before)
    assert runs.values.ravel().tolist() == [5, 5, 5]


def test_no_value_shows_before_its_issue_wherever_a_history_is_cut(deployment):
    sources = []
    for n in range(3):
        issues = range(START + 5000 * n, START + 4 * DAY, 5 * HOUR)
        runs = [run(at, at // HOUR * HOUR + HOUR * np.arange(60), {"stamp": np.full(60, float(at))}) for at in issues]
        sources.append(stored(deployment, f"s{n}", runs))
    with deployment.database.read() as connection:
        runs = load_weather(connection, sources[0], sources[1:], EARLIEST, START + 3 * DAY, cuts=Cuts.for_fit(SITE))
    assert (np.nanmax(runs.values, axis=1) <= runs.issued).all()
    assert runs.issued.max() <= START + 3 * DAY


def test_stations_whose_runs_come_at_different_times_share_rows(deployment):
    random = np.random.default_rng(0)
    asset, *stations = (stored(deployment, f"s{n}", hourly(6, random, late=60 * n, every=DAY)) for n in range(4))
    with deployment.database.read() as connection:
        alone, together = (load_weather(connection, asset, each, EARLIEST, START + 6 * DAY) for each in ([], stations))
    assert together.values.shape == (len(alone.times), 4 * len(NAMES))


def test_hourly_runs_that_no_gate_saw_are_not_read_once_they_are_described(deployment, monkeypatch):
    asset, now = stored(deployment, "plant", hourly(6, np.random.default_rng(0))), START + 6 * DAY

    def loaded():
        read, parse = [], batches.StoredBatch.parse
        batches._batches.clear()
        with monkeypatch.context() as patch, deployment.database.read() as connection:
            patch.setattr(batches.StoredBatch, "parse", lambda body: read.append(body) or parse(body))
            return load_weather(connection, asset, [], START + 3 * DAY, now).values, len(read)

    with deployment.database.write() as connection:
        connection.execute(weather_runs.update().values(layout=None))
    before, _ = loaded()
    describe_batches(deployment.database)
    after, count = loaded()
    np.testing.assert_array_equal(before, after)
    assert count <= 10


def test_every_row_of_a_plan_is_loaded(deployment):
    times = START + DAY + HOUR * np.arange(3)
    asset = stored(deployment, "plant", [run(START + n, times, {"setpoint": np.full(3, 5.0 + n)}) for n in range(3)])
    with deployment.database.read() as connection:
        assert len(load_weather(connection, asset, [], EARLIEST, START + HOUR).times) == 9
