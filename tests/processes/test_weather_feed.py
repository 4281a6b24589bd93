"""The feed against a local stand-in, which answers in the form of Open-Meteo's recorded answers."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from meltemi.measurements.weather.open_meteo import hourly
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, wait_for

SITE = SITES["load"].changed(resolution="PT1H", latitude=38, longitude=23.7)
NOW = SITE.clock.parse("2026-10-24T08:10")
UNITS = {"temperature": "°C", "relative": "%", "cloud": "%", "shortwave": "W/m²", "wind": "m/s"}


class StandIn(BaseHTTPRequestHandler):
    """Each temperature is its lead in days, and each radiation the UTC hour of its stamp."""

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.queries.append(query)
        if len(self.server.queries) == 1:
            return self.reply(429, {"error": True, "reason": "Too many calls"})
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
            table[name] = [time % DAY // HOUR if name.startswith("shortwave") else lead for time in times]
            if name.startswith("cloud"):
                table[name], units[name] = [None] * len(times), "undefined"
        return self.reply(200, {"utc_offset_seconds": 0, "timezone": "GMT", "hourly_units": units, "hourly": table})

    def reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in(sqlite_installation):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.queries, address = [], f"http://127.0.0.1:{server.server_port}/v1/forecast"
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
