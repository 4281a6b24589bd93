"""The feed against a local stand-in, which answers in the form of Open-Meteo's recorded answers."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from meltemi.jobs.running import JobFailed
from meltemi.measurements.weather.archive import SUFFIX, with_archive
from meltemi.measurements.weather.open_meteo import address, hourly, latest_run
from meltemi.settings import Settings
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.series import Series
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, wait_for

SITE = SITES["load"].changed(resolution="PT1H", latitude=38, longitude=23.7)
NOW = SITE.clock.parse("2026-10-24T08:10")
UNITS = {"temperature": "°C", "relative": "%", "cloud": "%", "shortwave": "W/m²", "wind": "m/s"}
UNITS |= {"precipitation": "mm", "et0": "mm"}


class StandIn(BaseHTTPRequestHandler):
    """A temperature is its lead in days, plus the degrees north of 38; a radiation, the UTC hour of its stamp.

    An hour's rain is a tenth of a millimetre, plus the same degrees.
    """

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.queries.append(query)
        if refusal := self.server.refusal(query):
            return self.reply(*refusal)
        north = round(float(query["latitude"]) - 38)
        if "start_date" in query:
            start, last = (
                int(datetime.fromisoformat(query[name]).replace(tzinfo=UTC).timestamp())
                for name in ("start_date", "end_date")
            )
        else:
            start, last = NOW // DAY * DAY, (NOW // DAY + int(query["forecast_days"]) - 1) * DAY
        times = list(range(start, last + DAY, HOUR))
        table, units = {"time": times}, {"time": "unixtime"}
        for name in query["hourly"].split(","):
            lead, units[name] = int(name.partition("_previous_day")[2] or 0), UNITS[name.partition("_")[0]]
            table[name] = [time % DAY // HOUR if name.startswith("shortwave") else lead + north for time in times]
            if name == "precipitation":
                table[name] = [0.1 + north] * len(times)
            if name.startswith("cloud"):
                table[name], units[name] = [None] * len(times), "undefined"
        return self.reply(200, {"utc_offset_seconds": 0, "timezone": "GMT", "hourly_units": units, "hourly": table})

    def reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write((document if isinstance(document, str) else json.dumps(document)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in(sqlite_installation):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.queries, address = [], f"http://127.0.0.1:{server.server_port}/v1/forecast"
        server.refusal = lambda query: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sqlite_installation.environment |= {
            "MELTEMI_OPEN_METEO_URL": address,
            "MELTEMI_OPEN_METEO_PREVIOUS_RUNS_URL": address,
            "MELTEMI_OPEN_METEO_KEY": "paid-key",
            "MELTEMI_OPEN_METEO_PAUSE": "0",
        }
        yield server
        server.shutdown()


def test_the_feed_fetches_only_when_asked_and_backfills_only_what_each_gate_could_see(sqlite_installation, stand_in):
    stand_in.refusal = lambda _: len(stand_in.queries) == 1 and (429, {"error": True, "reason": "Too many calls"})
    sqlite_installation.set_clock(NOW)
    api = sqlite_installation.serve()
    asset = api.new_asset(SITE)
    history = synthetic(SITE, NOW, 120)
    ok(
        api.post(
            f"{asset}/readings",
            json=[
                {"time": text, "load": value}
                for text, value in zip(SITE.clock.texts(history.span.starts), history.target, strict=True)
            ],
        )
    )
    api.train(asset)
    assert stand_in.queries == []

    def jobs(status):
        return ok(api.get("/jobs", params={"asset": name_of(asset), "kind": "weather", "status": status}))["items"]

    def weather(day, name):
        return [
            point[name]
            for point in ok(api.get(f"{asset}/weather-forecasts", params={"start": day, "end": f"{day}T23:59"}))[
                "points"
            ]
        ]

    ok(api.patch(asset, json={"weather_feed": "open-meteo"}))
    assert wait_for(lambda: jobs("failed"))[0]["error"] == "Open-Meteo answered 429: Too many calls"
    sqlite_installation.set_clock(NOW + 60)
    wait_for(lambda: jobs("succeeded"))
    assert {(query["timezone"], query["wind_speed_unit"], query["apikey"]) for query in stand_in.queries} == {
        ("GMT", "ms", "paid-key")
    }
    assert {query["models"] for query in stand_in.queries} == {"ecmwf_ifs025"}
    assert weather("2026-10-25", "temperature") == [0] * 25
    # With a gate at 12:00 and six hours to publish, a run from one day before holds only until 06:00.
    assert weather("2026-07-01", "temperature") == weather("2026-10-23", "temperature") == [1] * 6 + [2] * 18
    assert weather("2026-07-01", "radiation")[3:6] == [1, 2, 3]
    assert api.train(asset)[0]["weather"] == "forecast"
    assert "Open-Meteo.com" in ok(api.day_ahead(asset))["notes"][-1]

    asked = len(stand_in.queries)
    sqlite_installation.set_clock(SITE.clock.parse("2026-10-24T10:31"))
    wait_for(lambda: len(jobs("succeeded")) == 2)
    assert (len(stand_in.queries), "paid-key" in sqlite_installation.log) == (asked + 1, False)


def test_a_recorded_answer_is_read_in_our_units(shared):
    answer = json.loads((shared / "samples" / "open-meteo-previous-runs.json").read_text())
    theirs = np.array(answer["hourly"]["wind_speed_10m_previous_day1"])
    times, values = hourly(answer, ("wind_speed_10m",), "_previous_day1")
    assert times.tolist() == answer["hourly"]["time"][:-1]
    np.testing.assert_allclose(values["wind_speed_10m"], (theirs[:-1] + theirs[1:]) / 2 / 3.6, atol=1e-3)


@pytest.fixture
def api(sqlite_installation, stand_in):
    sqlite_installation.set_clock(NOW)
    return sqlite_installation.serve()


def fetched(api, service, asset, **settings):
    """The job that a change of settings brings about."""

    def finished():
        listed = ok(api.get("/jobs", params={"asset": name_of(asset), "kind": "weather"}))["items"]
        return [job for job in listed if job["finished_at"]]

    before = len(finished())
    service.set_clock(service.now + 10)
    ok(api.patch(asset, json={"weather_feed": "open-meteo", **settings}))
    return wait_for(lambda: len(jobs := finished()) > before and jobs[0])


def test_a_corrected_place_replaces_the_feed_s_runs_and_no_others(api, sqlite_installation):
    asset = api.new_asset(SITE)
    ok(api.post(f"{asset}/readings", json={"time": "2026-10-01", "load": 1}))
    ok(api.post(f"{asset}/weather-forecasts", json={"issued_at": "2026-01-01", "time": "2026-01-02", "humidity": 5}))
    fetched(api, sqlite_installation, asset)
    before = ok(api.get(f"{asset}/weather-runs"))["items"]
    fetched(api, sqlite_installation, asset, latitude=48)
    after = ok(api.get(f"{asset}/weather-runs"))["items"]
    assert (after[1:], after[0]["source"], after[-1]["source"]) == (before[1:], "open-meteo-ecmwf_ifs025", None)
    points = ok(api.get(f"{asset}/weather-forecasts?start=2026-10-01&end=2026-10-26"))["points"]
    assert (len(points), {point["temperature"] for point in points}) == (25 * 24 + 1, {10, 11, 12})


def test_a_backfill_that_takes_long_delays_no_other_asset_s_newest_run(api, sqlite_installation, stand_in):
    released = threading.Event()
    stand_in.refusal = lambda query: "start_date" in query and not released.wait(50)
    old, new = api.new_asset(SITE), api.new_asset(SITE)
    ok(api.post(f"{old}/readings", json={"time": "2026-10-01", "load": 1}))
    ok(api.patch(old, json={"weather_feed": "open-meteo"}))
    wait_for(lambda: any("start_date" in query for query in stand_in.queries))
    assert fetched(api, sqlite_installation, new)["status"] == "succeeded"
    assert len(ok(api.get(f"{old}/weather-runs"))["items"]) == 1
    released.set()
    wait_for(lambda: len(ok(api.get(f"{old}/weather-runs"))["items"]) > 1)


def test_a_plan_without_the_past_gets_live_runs_and_is_told_why(api, sqlite_installation, stand_in):
    stand_in.refusal = lambda query: "start_date" in query and (403, {"error": True, "reason": "Not for paid-key"})
    asset = api.new_asset(SITE)
    ok(api.post(f"{asset}/readings", json={"time": "2026-10-01", "load": 1}))
    job = fetched(api, sqlite_installation, asset)
    assert (job["status"], len(stand_in.queries)) == ("succeeded", 2)
    assert "needs another plan, Professional or above (403: Not for (the key))" in job["result"]["notes"][0]
    assert len(ok(api.get(f"{asset}/weather-runs"))["items"]) == 1


def test_a_well_gets_measured_weather_up_to_its_gauge_and_then_only_the_new_days(api, sqlite_installation, stand_in):
    site = SITES["aquifer"].changed(timezone="Europe/Athens", latitude=38, longitude=23.7)
    well = api.new_asset(site)
    heads = synthetic(site, NOW, 900).readings["head"]
    rows = zip(site.clock.texts(heads.times), heads.values, strict=True)
    ok(api.post(f"{well}/readings", json=[{"time": time, "head": head} for time, head in rows]))
    ok(api.post(f"{well}/readings", json=[{"time": f"2026-10-0{day}", "temperature": 15} for day in (1, 2)]))

    def archived(name):
        points = ok(api.get(f"{well}/readings"))["points"]
        return {point["time"][:10]: point[name + SUFFIX] for point in points if point.get(name + SUFFIX) is not None}

    assert fetched(api, sqlite_installation, well)["status"] == "succeeded"
    assert {query["models"] for query in stand_in.queries if "start_date" in query} == {"era5"}
    rain = archived("precipitation")
    assert (rain["2026-03-29"], rain["2026-03-30"], rain["2025-10-26"]) == (2.3, 2.4, 2.5)
    assert (max(rain), max(archived("temperature"))) == ("2026-10-18", "2026-09-30")
    assert min(rain) < "2021-06"
    assert len(rain) == (datetime.fromisoformat(max(rain)) - datetime.fromisoformat(min(rain))).days + 1
    seen = {item["variable"] for item in ok(api.get(f"{well}/statistics"))["items"]}
    assert seen == {"head", "precipitation", "evaporation", "temperature"}

    asked = len(stand_in.queries)
    sqlite_installation.set_clock(NOW + DAY)
    wait_for(lambda: "2026-10-19" in archived("precipitation"))
    assert [query.get("start_date") for query in stand_in.queries[asked:]] == [None, "2026-10-18"]
    wait_for(lambda: not ok(api.get("/jobs", params={"status": "running"}))["items"])
    fetched(api, sqlite_installation, well, latitude=39)
    assert (set(archived("precipitation").values()), len(archived("precipitation"))) == (
        {25.3, 26.4, 27.5},
        len(rain) + 1,
    )


def test_the_archive_is_known_five_days_late_and_gives_way_to_a_gauge():
    archive = {"precipitation" + SUFFIX: Series(np.arange(10) * DAY, np.ones(10))}
    assert with_archive(archive)[1] == {"precipitation": "P5D"}
    daily, monthly = (Series(4 * DAY + 9 * HOUR + np.arange(2) * days * DAY, np.full(2, 7.0)) for days in (1, 30))
    for gauge, expected in ((daily, [1, 1, 1, 1, 7, 7]), (monthly, [7, 7])):
        merged, delays = with_archive(archive | {"precipitation": gauge})
        assert ({name: each.values.tolist() for name, each in merged.items()}, delays) == (
            {"precipitation": expected},
            {},
        )


def test_a_key_moves_the_default_addresses_to_the_paid_hosts_and_an_own_server_keeps_the_archive():
    def addresses(**settings):
        return [str(address(Settings(**settings), service)) for service in ("forecast", "previous runs", "archive")]

    free = ["api.open-meteo.com/v1/forecast", "previous-runs-api.open-meteo.com/v1/forecast"]
    free += ["archive-api.open-meteo.com/v1/archive"]
    paid = [f"https://customer-{each}" for each in free]
    assert addresses() == [f"https://{each}" for each in free]
    assert addresses(open_meteo_key="k") == addresses(open_meteo_key="k", open_meteo_url=paid[0]) == paid
    own = addresses(open_meteo_key="k", open_meteo_url="http://127.0.0.1:8080/weather/v1/forecast")
    assert own[2] == "http://127.0.0.1:8080/weather/v1/archive"


@pytest.mark.parametrize("body", ['{"hourly": {"time": [1, Out of memory', {"error": True, "reason": "Out of memory"}])
def test_an_error_under_status_200_is_passed_on(stand_in, body):
    stand_in.refusal = lambda _: (200, body)
    settings = Settings(open_meteo_url=f"http://127.0.0.1:{stand_in.server_port}/v1/forecast", open_meteo_pause=0)
    with pytest.raises(JobFailed, match=r"200 with no weather: .*Out of memory"):
        latest_run(settings, SITE, arrival=lambda: NOW)


def test_a_new_solar_plant_is_forecast_from_the_feed_alone(sqlite_installation, stand_in):
    sqlite_installation.set_clock(NOW)
    api = sqlite_installation.serve()
    asset = api.new_asset(SITES["solar"], weather_feed="open-meteo", forecast_every="PT1H")
    hour = {"start": "2026-10-25T10:00Z", "end": "2026-10-25T11:00Z"}
    [point] = wait_for(lambda: ok(api.get(f"{asset}/weather-forecasts", params=hour))["points"])
    # The mean of the hour from 10:00 is stamped 11:00.
    assert point["radiation"] == 11
    wait_for(lambda: ok(api.get(f"/jobs?asset={name_of(asset)}&kind=forecast&status=succeeded"))["items"])
    codes = {reason["code"] for reason in ok(api.day_ahead(asset))["reasons"]}
    # The stand-in has radiation at night.
    assert codes == {"new_plant", "credit", "likely_mistake"}
