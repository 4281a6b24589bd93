from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, refused

TOMORROW = {"start": "2026-10-25", "end": "2026-10-26"}
PAST = {"start": "2026-10-20", "end": "2026-10-21", "issued_at": "2026-10-19T12:00"}


def column(answer, name="value"):
    return np.array([point[name] for point in answer["points"]])


def test_an_asset_without_readings_is_told_what_to_send(api, asset):
    assert "send rows with `time` and `load`" in refused(api.day_ahead(asset), 409)


def test_the_baseline_answers_with_a_label_until_a_model_is_trained(api, fed):
    before = ok(api.day_ahead(fed))
    assert (before["status"], before["model"]["method"]) == ("fallback", "baseline")
    assert "no trained version" in before["notes"][0]
    api.train(fed)
    after = ok(api.day_ahead(fed))
    assert (after["status"], after["notes"], after["model"]) == (
        "ok",
        [],
        {"name": "default", "method": "auto", "version": 1},
    )


def test_autumn_day_has_100_quarter_hours(api, fed):
    api.train(fed)
    answer = ok(api.day_ahead(fed))
    times = [point["time"] for point in answer["points"]]
    assert (len(times), times[12], times[16]) == (100, "2026-10-25T03:00:00+03:00", "2026-10-25T03:00:00+02:00")
    assert (answer["gate_at"], answer["end"]) == ("2026-10-24T12:00:00+03:00", "2026-10-26T00:00:00+02:00")
    assert (np.diff([column(answer, name) for name in QUANTILES], axis=0) >= 0).all()
    hourly = ok(api.day_ahead(fed, resolution="PT1H"))
    np.testing.assert_allclose(column(hourly), column(answer).reshape(25, 4).mean(axis=1), rtol=1e-6)
    assert api.get(f"/forecast/day-ahead?asset={name_of(fed)}", headers={"Accept": "text/csv"}).text.count("\n") == 101


def test_spring_day_has_92_quarter_hours_in_replays_and_scores(api, asset):
    api.push(asset, synthetic(SITES["load"], SITES["load"].clock.parse("2026-04-01"), 30))
    api.train(asset, as_of="2026-03-28T12:00")
    day = {"start": "2026-03-29", "end": "2026-03-30"}
    answer = ok(api.post(f"{asset}/forecasts", json=day | {"issued_at": "2026-03-28T12:00"}))
    assert (len(answer["points"]), answer["status"]) == (92, "ok")
    assert ok(api.get("/metrics", params=day | {"asset": name_of(asset), "source": "replay"}))["items"][0]["n"] == 92


def test_a_forecast_is_issued_once_however_many_ask_and_again_for_new_weather(api, service, fed):
    api.train(fed)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: api.day_ahead(fed).content, range(8)))
    first = ok(api.day_ahead(fed))
    ok(api.post(f"{fed}/readings", json={"time": "2026-10-24T07:30", "load": 333}))
    assert set(answers) == {api.day_ahead(fed).content}

    service.set_clock(service.now + 2)
    ok(
        api.post(
            f"{fed}/weather-forecasts", json=[{"time": point["time"], "temperature": 2} for point in first["points"]]
        )
    )
    assert ok(api.day_ahead(fed))["id"] != first["id"]
    assert column(ok(api.day_ahead(fed))).tolist() != column(first).tolist()
    assert ok(api.day_ahead(fed, as_of=first["issued_at"])) == first


def test_any_period_is_cut_from_a_stored_forecast_or_computed_and_not_stored(api, service, fed):
    stored = ok(api.day_ahead(fed))
    count = service.query("SELECT count(*) FROM forecasts")
    part, week = (
        ok(api.get("/forecast", params={"asset": name_of(fed), "start": "2026-10-25", "end": end}))
        for end in ("2026-10-25T01:00", "2026-11-01")
    )
    assert (part["id"], part["points"]) == (stored["id"], stored["points"][:4])
    assert (week["id"], len(week["points"])) == (None, 7 * 96 + 4)
    assert service.query("SELECT count(*) FROM forecasts") == count


def test_no_forecast_is_made_up_after_the_fact(api, fed):
    ok(api.post(f"{fed}/forecasts", json=PAST))
    assert "backtests" in refused(api.day_ahead(fed, date="2026-10-20"), 404)
    refused(api.day_ahead(fed, as_of=PAST["issued_at"]), 404)
    today = ok(api.day_ahead(fed, date="2026-10-24"))
    assert (today["id"], len(today["points"])) == (None, 96)
    assert "show the readings" in " ".join(today["notes"])


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"start": "2026-10-25", "end": "2027-01-25"}, "end"),
        ({"start": "2026-10-25", "end": "2026-10-24"}, "end"),
        ({"start": "2026-10-01", "end": "2026-10-02"}, "end"),
        ({"start": "0001-01-01", "end": "2026-10-26"}, "start"),
        (TOMORROW | {"issued_at": "2026-10-24T23:00"}, "issued_at"),
        (TOMORROW | {"model": "unknown"}, "model"),
        (TOMORROW | {"scenario": {"scale": {"pumping": 2}}}, "scenario.pumping"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_field(api, fed, body, field):
    assert refused(api.post(f"{fed}/forecasts", json=body), 422).startswith(f"{field}: ")


def test_a_replay_sees_only_what_was_known_and_the_version_of_its_time(api, asset, history):
    api.push(asset, history.at(history.site.clock.parse(PAST["issued_at"])))
    api.train(asset, as_of="2026-10-18")
    before = ok(api.post(f"{asset}/forecasts", json=PAST))
    api.push(asset, history)
    api.train(asset)
    api.train(asset, as_of="2026-10-10")
    ok(api.put(f"{asset}/champion", json={"version": 2}))
    after = ok(api.post(f"{asset}/forecasts", json=PAST))
    assert (before["source"], before["model"]["version"]) == ("replay", 1)
    assert after | {"id": None} == before | {"id": None}


def test_a_scenario_needs_only_a_read_key_and_changes_only_what_it_names(api):
    well = api.new_asset(SITES["aquifer"])
    api.push(well, synthetic(SITES["aquifer"], 1_792_818_000, 2000))
    api.train(well)
    reader, year = api.with_key(role="read"), {"start": "2026-10-25", "end": "2027-10-25", "model": "default"}
    less = ok(reader.post(f"{well}/forecasts", json=year | {"scenario": {"scale": {"pumping": 0.5}}}))
    assert (less["id"], less["source"]) == (None, "scenario")
    assert column(less, "change").min() >= 0 < column(less, "change")[-1] - 0.1
    rows = [{"time": f"2027-01-{day:02}", "pumping": 9000} for day in range(1, 32)]
    change = column(ok(reader.post(f"{well}/forecasts", json=year | {"scenario": {"rows": rows}})), "change")
    assert (abs(change[:68]).max(), change[98] < -0.5) == (pytest.approx(0, abs=1e-5), True)


def test_a_station_s_weather_is_an_input_and_outdates_the_forecast(api, history):
    station = api.new_asset(SITES["load"].changed(kind="station"))
    asset = api.new_asset(SITES["load"], stations=[name_of(station)])
    api.push(station, replace(history, readings={}))
    api.push(asset, replace(history, readings={"load": history.readings["load"]}, runs=Runs()))
    assert api.train(asset)[0]["weather"] == "forecast"
    first = ok(api.day_ahead(asset))
    ok(api.post(f"{station}/weather-forecasts", json={"time": "2026-10-25T12:00", "temperature": 35}))
    assert (first["status"], ok(api.day_ahead(asset))["id"] == first["id"]) == ("ok", False)


def test_an_outage_caps_later_forecasts_and_its_readings_are_atypical(api):
    farm = api.new_asset(SITES["wind"])
    api.push(farm, synthetic(SITES["wind"], 1_792_818_000, 30))
    free = column(ok(api.day_ahead(farm)), "p97_5")
    outage = {"start": "2026-10-20", "end": "2026-10-25T01:30", "capacity": 0, "reason": "Cable fault"}
    entry = ok(api.post(f"{farm}/availability", json=outage))
    assert ok(api.post(f"{farm}/availability", json=outage)) == entry == ok(api.get(f"{farm}/availability"))["items"][0]
    capped = ok(api.day_ahead(farm))
    assert (column(capped, "p97_5")[0], column(capped, "p97_5")[1] <= 15, column(capped, "p97_5").max() <= 30) == (
        0,
        True,
        True,
    )
    assert column(ok(api.post(f"{farm}/forecasts", json=PAST))).max() > 0
    assert ok(api.get(f"{farm}/readings?start=2026-10-21"))["points"][0]["flags"] == {"power": "atypical: outage"}
    ok(api.delete(f"{farm}/availability/{entry['id']}"))
    assert column(ok(api.day_ahead(farm)), "p97_5").tolist() == free.tolist()


def test_old_history_gives_a_degraded_answer(api, asset, history):
    api.push(asset, history.at(history.now - 2 * DAY))
    api.train(asset)
    answer = ok(api.day_ahead(asset))
    assert answer["status"] == "degraded"
    assert "reading_delay" in answer["notes"][-1]


def test_an_outage_reaches_a_period_under_way_and_a_finer_resolution(api):
    farm = api.new_asset(SITES["wind"])
    api.push(farm, synthetic(SITES["wind"], 1_792_818_000, 30))
    period = {"start": "2026-10-24", "end": "2026-10-25"}
    before = ok(api.post(f"{farm}/forecasts", json=period))
    ok(
        api.post(
            f"{farm}/availability",
            json={"start": "2026-10-24T20:00", "end": "2026-10-24T22:00", "capacity": 0, "reason": "Works"},
        )
    )
    after = ok(api.get("/forecast", params=period | {"asset": name_of(farm), "resolution": "PT15M"}))
    assert column(after, "p97_5")[80:88].max() == 0
    assert column(after)[:32].reshape(8, 4).mean(axis=1) == pytest.approx(column(before)[:8], abs=1e-5)


def test_a_quarterly_asset_answers_for_a_week_but_not_for_times_before_its_history(api):
    river = api.new_asset(SITES["inflow"].changed(resolution="P3M"))
    api.push(river, synthetic(SITES["inflow"].changed(resolution="P3M"), 1_792_818_000, 2000))
    assert len(ok(api.day_ahead(river, resolution="P1W"))["points"]) == 1
    assert "long past" in refused(
        api.get("/forecast", params={"asset": name_of(river), "start": "2000-01-01", "end": "2027-01-01"}), 422
    )


def test_a_delivery_day_past_the_horizon_is_refused(api, fed):
    assert refused(api.day_ahead(fed, date="2027-01-01"), 422).startswith("date: is past the longest horizon")
