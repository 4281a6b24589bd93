"""Fitted bytes are a cache: a version that cannot be loaded is fitted again."""

import json

import pytest

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.synthetic import SITES, synthetic
from support.processes import kill, name_of, ok, refused, wait_for

SITE = SITES["load"].changed(resolution="PT1H")
NOW = SITE.clock.parse("2026-10-14T06:00")
TOMORROW = {"start": "2026-10-15", "end": "2026-10-16"}
LAPSE = "UPDATE versions SET runtime = 'format 0'"


@pytest.fixture
def service(sqlite_installation):
    sqlite_installation.set_clock(NOW)
    return sqlite_installation


def trained_asset(api, site=SITE, days=20, **settings):
    asset = api.new_asset(site, **settings)
    api.push(asset, synthetic(site, NOW, days))
    api.train(asset)
    return asset


def afresh(api, asset, **request):
    return ok(api.post(f"{asset}/forecasts", json=TOMORROW | request))


def who(answer):
    return answer["model"]["name"], answer["model"]["version"], answer["status"]


def codes(answer):
    return [reason["code"] for reason in answer["reasons"]]


def version(api, asset, model="default", number=1):
    return ok(api.get(f"{asset}/models/{model}/versions/{number}"))


def without_worker(service, api):
    kill(api.process)
    return service.serve("serve", "--no-worker")


def test_bytes_that_cannot_be_trusted_are_never_loaded_and_the_same_version_comes_back(service):
    api = service.serve()
    damages = {
        "UPDATE fitted SET packed = substr(packed, 1, 99) WHERE version_key = 1": "do not match their signature",
        "UPDATE fitted SET packed = (SELECT packed FROM fitted WHERE version_key = 3) WHERE version_key = 2": "match",
        "UPDATE versions SET runtime = 'format 2, numpy 1' WHERE key = 3": "other library versions",
        "UPDATE versions SET signature = 'another:secret' WHERE key = 4": "another secret",
    }
    assets = [trained_asset(api, days=12 + n) for n in range(len(damages))]
    before = [afresh(api, asset, issued_at=SITE.clock.text(service.now)) for asset in assets]
    api = without_worker(service, api)
    for asset, (damage, cause) in zip(assets, damages.items(), strict=True):
        service.query(damage)
        answer = ok(api.day_ahead(asset))
        assert (who(answer), codes(answer)) == (("baseline", None, "fallback"), ["refitting"])
        assert cause in answer["notes"][0]
        assert cause in version(api, asset)["fault"]
    service.start("worker")
    for asset, old in zip(assets, before, strict=True):
        wait_for(lambda asset=asset: who(ok(api.day_ahead(asset))) == ("default", 1, "ok"))
        assert afresh(api, asset, issued_at=old["issued_at"])["points"] == old["points"]
        assert (bool(version(api, asset)["refitted_at"]), version(api, asset)["fault"]) == (True, None)


def test_a_refit_has_the_settings_and_members_of_its_version_and_not_todays(service):
    api = service.serve()
    asset = trained_asset(api, days=40, country="GR")
    ok(api.put(f"{asset}/models/mix", json={"method": "blend"}))
    ok(api.put(f"{asset}/models/second", json={"method": "anfis", "parameters": {"rules": 2}}))
    api.train(asset, model="mix")
    ok(api.put(f"{asset}/champion", json={"model": "mix", "version": 1}))
    ok(api.delete(f"{asset}/models/second"))
    ok(api.patch(asset, json={"country": "US", "reading_delay": "P2D"}))
    before = version(api, asset, "mix")
    service.query(LAPSE)
    afresh(api, asset)
    after = wait_for(lambda: (found := version(api, asset, "mix"))["refitted_at"] and found)
    assert after == before | {"refitted_at": after["refitted_at"]}
    assert "settings_changed" in codes(afresh(api, asset))


def test_while_a_refit_is_pending_only_periods_without_a_models_forecast_get_a_fallback(service):
    api = service.serve()
    asset = trained_asset(api)
    stored = ok(api.day_ahead(asset))
    api = without_worker(service, api)
    service.query(LAPSE)
    ok(api.post(f"{asset}/weather-forecasts", json={"time": "2026-10-15T12:00", "temperature": 20}))
    assert afresh(api, asset)["status"] == "fallback"
    assert ok(api.day_ahead(asset)) == stored
    service.set_clock(NOW + DAY)
    assert who(ok(api.day_ahead(asset))) == ("baseline", None, "fallback")
    assert ok(api.day_ahead(asset, date="2026-10-15")) == stored


def test_a_load_that_failed_is_tried_again(service):
    api = service.serve()
    asset = trained_asset(api)
    api = without_worker(service, api)
    service.query("UPDATE versions SET signature = signature || 'x'")
    assert afresh(api, asset)["status"] == "fallback"
    service.query("UPDATE versions SET signature = rtrim(signature, 'x')")
    assert who(afresh(api, asset)) == ("default", 1, "ok")
    service.start("worker")
    wait_for(lambda: not version(api, asset)["fault"])
    assert version(api, asset)["refitted_at"] is None


def test_a_refit_that_fails_raises_an_alert_and_the_next_sound_model_serves(installation):
    (service := installation).set_clock(NOW)
    api = service.serve()
    asset = trained_asset(api, days=40)
    ok(api.put(f"{asset}/models/second", json={"method": "auto"}))
    api.train(asset, model="second")
    ok(api.put(f"{asset}/champion", json={"model": "default", "version": 1}))
    service.query(f"{LAPSE}, method = 'withdrawn' WHERE model = 'default'")
    answer = afresh(api, asset)
    assert (who(answer), codes(answer)) == (("second", 1, "ok"), ["stand_in"])
    (alert,) = wait_for(lambda: ok(api.get("/alerts"))["items"])
    assert (alert["kind"], alert["message"][:20]) == ("training_failed", "Version 1 of default")
    assert who(ok(api.day_ahead(asset))) == ("second", 1, "ok")
    assert "withdrawn" in refused(api.put(f"{asset}/champion", json={"version": 1}), 409)
    api.train(asset, model="default")
    ok(api.delete(f"{asset}/champion"))
    assert ok(api.get("/alerts"))["items"] == []


def test_the_nearest_gate_is_refitted_first(service):
    api = service.serve()
    gates = ["05:00", "22:00", "18:00", "14:00", "10:00", "07:00"]
    assets = [name_of(trained_asset(api, days=12, gate=gate)) for gate in gates]
    kill(api.process)
    service.query(LAPSE)
    api = service.serve()
    wait_for(lambda: service.query("SELECT count(refitted_at) FROM versions") == [(len(gates),)])
    order = service.query(
        "SELECT assets.id FROM workflow_status JOIN jobs ON jobs.id = workflow_uuid JOIN assets ON key = asset_key "
        "WHERE kind = 'refit' ORDER BY started_at_epoch_ms, priority"
    )
    assert [name for (name,) in order] == assets[::-1]


def test_a_mended_week_brings_a_retraining_and_a_stray_correction_does_not(service):
    api, history = service.serve(), synthetic(SITE, NOW, 400)
    asset = api.new_asset(SITE)
    api.push(asset, history)
    ok(api.patch(asset, json={"retrain_every": "P7D"}))

    def numbers():
        return [each["version"] for each in ok(api.get(f"{asset}/models"))["items"][0]["versions"]]

    def correct(hours):
        rows = [{"time": SITE.clock.text(NOW - 20 * DAY + n * HOUR), "load": 350 + n % 7} for n in range(hours)]
        ok(api.post(f"{asset}/readings", json=rows))

    wait_for(numbers)
    correct(1)
    service.set_clock(service.now + HOUR)
    api.finished(api.post("/backtests", json={"asset": name_of(asset), "start": "2026-10-12", "end": "2026-10-13"}))
    assert numbers() == [1]
    correct(7 * 24)
    wait_for(lambda: numbers() == [1, 2])


@pytest.mark.parametrize("lapsed", [{"country": "DE", "subdivision": "GONE"}, {"timezone": "Europe/Atlantis"}])
def test_a_stored_setting_that_stops_validating_is_one_alert_and_can_be_mended(service, lapsed):
    api = service.serve("serve", "--no-worker")
    asset, other, name = api.new_asset(SITE), api.new_asset(SITE), list(lapsed)[-1]
    api.push(asset, synthetic(SITE, NOW, 3))
    settings = ok(api.get(asset)) | lapsed
    del settings["id"]
    service.query(f"UPDATE assets SET settings = '{json.dumps(settings)}'")

    def alerts():
        return [(each["kind"], each["asset"]) for each in ok(api.get("/alerts"))["items"] if each["asset"]]

    ok(api.delete(other))
    assert [each[name] for each in ok(api.get("/assets"))["items"]] == [lapsed[name]]
    assert len(ok(api.get("/metrics"))["items"]) == 1
    assert alerts() == [("invalid_setting", name_of(asset))]
    assert "invalid_setting" in codes(afresh(api, asset))
    assert name in refused(api.patch(asset, json={"gate": "10:00"}), 422)
    ok(api.patch(asset, json={"subdivision": None, "timezone": "UTC"}))
    assert "invalid_setting" not in dict(alerts())
