import numpy as np
import pytest

from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, refused, wait_for

SITE = SITES["load"].changed(resolution="PT1H")
FIRST, SECOND = "2026-10-20T06:00:00+03:00", "2026-10-21T06:00:00+03:00"
EVER = {"issued_from": "2000-01-01", "issued_to": "2099-01-01"}


def send(api, asset, issued_at, **values):
    rows = [{"issued_at": issued_at, "time": f"2026-10-22T{hour}:00", **values} for hour in (10, 11)]
    return ok(api.post(f"{asset}/weather-forecasts", json=rows))


def runs(api, asset, **query):
    return ok(api.get(f"{asset}/weather-runs", params=query))["items"]


def delete(api, asset, **query):
    return api.delete(f"{asset}/weather-forecasts", params=query)


def seen(api, asset):
    period = {"start": "2026-10-22T10:00", "end": "2026-10-22T10:15"}
    return ok(api.get(f"{asset}/weather-forecasts", params=period))["points"][0]


def test_the_batches_of_an_issue_are_listed_as_one_run(api, asset):
    send(api, asset, FIRST, temperature=20)
    send(api, asset, FIRST, temperature=21, humidity=60)
    send(api, asset, SECOND, temperature=22)
    assert [run["issued_at"] for run in runs(api, asset)] == [SECOND, FIRST]
    span = {"first": "2026-10-22T10:00:00+03:00", "last": "2026-10-22T11:00:00+03:00"}
    older = {"issued_at": FIRST, "source": None, **span, "variables": ["humidity", "temperature"], "values": 4}
    assert runs(api, asset, limit=1, offset=1) == runs(api, asset, issued_to=SECOND) == [older]


def test_deleting_a_wrong_run_brings_back_the_one_before_and_it_can_be_sent_again(api, asset):
    send(api, asset, FIRST, temperature=20)
    send(api, asset, SECOND, temperature=45)
    assert ok(delete(api, asset, issued_from=SECOND, issued_to=SECOND)) == {"deleted": 1, "values": 2}
    assert seen(api, asset)["temperature"] == 20
    assert send(api, asset, SECOND, temperature=45)["changed"] == 2


def test_a_deletion_keeps_other_variables_and_sources(api, asset):
    send(api, asset, FIRST, temperature=20, humidity=60)
    assert ok(delete(api, asset, **EVER, source="other"))["deleted"] == 0
    assert ok(delete(api, asset, **EVER, variable="humidity")) == {"deleted": 1, "values": 2}
    assert [run["variables"] for run in runs(api, asset)] == [["temperature"]]
    assert send(api, asset, FIRST, temperature=20)["changed"] == 0
    assert "issued_to" in refused(delete(api, asset, issued_from=SECOND, issued_to=FIRST), 422)


def versions(api, asset):
    return ok(api.get(f"{asset}/models"))["items"][0]["versions"]


@pytest.mark.parametrize("pinned", [False, True])
def test_a_version_that_no_schedule_replaces_is_fitted_again_without_the_deleted_runs(api, service, pinned):
    asset = api.new_asset(SITE)
    api.push(asset, synthetic(SITE, service.now, 20))
    assert api.train(asset)[0]["weather"] == "forecast"
    if pinned:
        ok(api.put(f"{asset}/champion", json={"version": 1}))
        ok(api.patch(asset, json={"retrain_every": "P7D"}))
    before = ok(api.day_ahead(asset))
    ok(delete(api, asset, **EVER))
    assert ok(api.day_ahead(asset))["points"] != before["points"]
    wait_for(lambda: versions(api, asset)[0]["refitted_at"])
    assert versions(api, asset)[0]["weather"] != "forecast"
    assert ok(api.day_ahead(asset))["model"]["version"] == 1


def test_deleting_a_station_s_run_retrains_only_the_models_that_saw_it(api, service):
    station = api.new_asset(SITE.changed(kind="station"))
    send(api, station, SECOND, humidity=60)
    earlier, later = (api.new_asset(SITE, stations=[name_of(station)]) for _ in range(2))
    for asset, as_of in ((earlier, SITE.clock.parse(SECOND) - DAY), (later, service.now)):
        api.push(asset, synthetic(SITE, service.now, 20))
        api.train(asset, as_of=SITE.clock.text(as_of))
        ok(api.patch(asset, json={"retrain_every": "P1M"}))
    ok(delete(api, station, **EVER))
    wait_for(lambda: len(versions(api, later)) == 2)
    assert [version["refitted_at"] for version in versions(api, earlier)] == [None]


def test_a_poorer_source_that_comes_later_spoils_neither_the_weather_nor_the_forecast(api, service):
    history = synthetic(SITE, service.now, 30)
    runs, texts, random = history.runs, SITE.clock.texts, np.random.default_rng(0)
    one, two = api.new_asset(SITE), api.new_asset(SITE)
    poor = runs.columns["temperature"] + random.normal(4, 3, len(runs.times))
    rows = zip(texts(runs.issued + 1), texts(runs.times), poor.tolist(), strict=True)
    sent = [{"issued_at": issued, "time": time, "temperature": value} for issued, time, value in rows]
    ok(api.post(f"{two}/weather-forecasts", params={"source": "poor"}, json=sent))

    def tomorrow(asset):
        api.push(asset, history)
        api.train(asset)
        day = ok(api.day_ahead(asset))
        weather = ok(api.get(f"{asset}/weather-forecasts", params={"start": day["start"], "end": day["end"]}))
        return [each["value"] for each in day["points"]], [each["temperature"] for each in weather["points"]]

    (load, temperature), (mixed_load, mixed_temperature) = tomorrow(one), tomorrow(two)
    np.testing.assert_allclose(mixed_temperature, temperature, atol=1.5)
    np.testing.assert_allclose(mixed_load, load, rtol=0.03)
