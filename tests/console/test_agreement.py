"""A page, its CSV and the API say the same. No browser is needed, and the clock is moved."""

import re
from dataclasses import replace

import pytest

from meltemi.charts import figure
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.series import Series
from meltemi_models.synthetic import SITES, synthetic
from support.pages import charts_of, csv_rows, rows_of, text_of, trace_of, words
from support.processes import Installation, name_of, ok

SITE = SITES["load"].changed(resolution="PT1H")
MORNING = SITE.clock.parse("2026-10-24T08:00")
DATE = "2026-10-25"  # It has 25 hours.


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("agreement")) as installation:
        installation.set_clock(MORNING)
        yield installation, installation.serve("serve", "--no-worker")


@pytest.fixture
def service(installed):
    installed[0].set_clock(MORNING)
    return installed[0]


@pytest.fixture
def api(installed, service):
    return installed[1]


def fed(api, site=SITE, days=5, **settings):
    path = api.new_asset(site, **settings)
    api.push(path, synthetic(site, MORNING, days))
    return path


def assert_agree(api, asset, answer, **query):
    """The page's tiles, table and chart, and its download."""
    page, points, (day,) = api.get(f"/console{asset}", params=query).text, answer["points"], answer["days"]
    values = [point["value"] for point in points]
    assert f"Energy {figure(day['energy'])} MWh Sunday 25 October" in words(page)
    table = [row for row in rows_of(page) if row[0].startswith("25 Oct")]
    assert [float(row[1]) for row in table] == pytest.approx(values, abs=0.051)
    drawn = trace_of(charts_of(page)["Forecast and readings"], "forecast")
    assert drawn[points[-1]["time"][:19]] == pytest.approx(values[-1])
    download = api.get(re.search(r'href="([^"]*forecast.csv[^"]*)"', page)[1].replace("&amp;", "&"))
    rows = csv_rows(download)
    assert [{name: row[name] for name in point} for row, point in zip(rows, points, strict=True)] == [
        {name: str(value) for name, value in point.items()} for point in points
    ]
    assert list(rows[0].items())[-1] == ("status", answer["status"])
    return download.headers["content-disposition"]


def test_tomorrow_is_the_same_on_the_page_in_its_csv_and_in_the_api(api):
    asset = fed(api)
    answer = ok(api.day_ahead(asset))
    assert len(answer["points"]) == 25
    assert f'"{name_of(asset)}-{DATE}.csv"' in assert_agree(api, asset, answer)


def test_the_repeated_hour_is_told_apart_by_its_offset(api):
    page = api.get(f"/console{fed(api)}").text
    times = [row[0].removeprefix("25 Oct 2026, ") for row in rows_of(page)[3:7]]
    assert times == ["02:00", "03:00 (UTC+03:00)", "03:00 (UTC+02:00)", "04:00"]
    assert "UTC+02:00" in str(charts_of(page)["Forecast and readings"])


def test_a_past_day_offers_both_issues_and_is_scored_as_the_api_scores_it(api, service):
    asset, history = api.new_asset(SITE), synthetic(SITE, MORNING + 3 * DAY, 8)
    api.push(asset, history.at(MORNING))
    at_gate = ok(api.day_ahead(asset))
    service.set_clock(MORNING + 12 * HOUR)
    load = history.at(MORNING + 12 * HOUR).readings["load"]
    api.push(asset, replace(history, readings={"load": Series(load.times, load.values * 1.1)}, runs=history.runs[:0]))
    latest = ok(api.post(f"{asset}/forecasts", json={"start": "2026-10-24T21:00", "end": "2026-10-27"}))
    service.set_clock(MORNING + 3 * DAY)
    api.push(asset, history)

    answer = ok(api.day_ahead(asset, date=DATE))
    assert answer["id"] == latest["id"] != at_gate["id"]
    assert_agree(api, asset, answer, date=DATE)
    assert "at-gate.csv" in assert_agree(api, asset, at_gate, date=DATE, issue="gate")
    (scores,) = ok(api.get("/metrics", params={"asset": name_of(asset), "start": DATE, "end": "2026-10-26"}))["items"]
    for issue, offer in (("latest", "Show it as it stood at the gate"), ("gate", "Show the latest issue")):
        text = text_of(api, f"/console{asset}", date=DATE, issue=issue)
        assert offer in text
        assert f"Mean error {figure(scores['mae'])} MW over 25 intervals" in text


def test_the_tiles_are_of_tomorrow_when_the_next_gate_is_just_after_midnight(api, service):
    asset = fed(api, gate="00:30", tags=["midnight"])
    service.set_clock(SITE.clock.parse("2026-10-24T23:40"))
    assert_agree(api, asset, ok(api.day_ahead(asset)))
    assert re.search("Next gate in (49|50) min", text_of(api, "/", tag="midnight"))


def test_heads_have_digits_to_suit_their_error(api):
    site, asset = SITES["aquifer"], api.new_asset(SITES["aquifer"], tags=["deep"])
    head = synthetic(site, MORNING, 60).readings["head"]
    rows = zip(site.clock.texts(head.times), 153 + head.values / 200, strict=True)
    ok(api.post(f"{asset}/readings", json=[{"time": time, "head": value} for time, value in rows]))
    (point,) = ok(api.day_ahead(asset))["points"]
    (row,) = (row for row in rows_of(api.get(f"/console{asset}").text) if row[0].startswith("25 Oct"))
    assert float(row[1]) == pytest.approx(point["value"], abs=(point["p90"] - point["p10"]) / 20)
    assert re.search(r"153\.\d{3,} to 153\.\d{3,} m", text_of(api, "/", tag="deep"))
    day, outlook = (csv_rows(api.get(f"/console{asset}/forecast.csv", params={"whole": each})) for each in (0, 1))
    assert (len(day), len(outlook)) == (1, 31)


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("?date=2030-01-01", "past the longest horizon of this asset (45 days"),
        ("?date=1990-01-01", "Score it on past data"),
        ("?date=9999-01-01", "Start afresh"),
        ("?replay=gone", "no such forecast"),
        ("/accuracy?start=2026-13-45T99:00:00%2B00:00", "Start afresh"),
    ],
)
def test_a_bad_query_is_explained_among_the_assets_tabs(api, query, said):
    text = words(api.get(f"/console{fed(api, days=1)}{query}").text)
    assert said in text
    assert "Accuracy" in text
    assert "Sign out" in text
    assert not re.search(r"(GET|POST|PUT) /|\bP\d+D", text)


def test_what_does_not_exist_is_a_page_that_names_no_route(api):
    for path in ("/console/assets/absent", "/console/absent"):
        response = api.get(path)
        assert (response.status_code, "Sign out" in response.text) == (404, True)
        assert not re.search("GET|PUT", words(response.text))


def test_a_cancelled_backtest_has_not_failed(api):
    asset = fed(api, days=30)
    job = ok(api.post("/backtests", json={"asset": name_of(asset), "start": "2026-10-20", "end": "2026-10-23"}))
    assert "waiting" in rows_of(api.get("/console/jobs", params={"asset": name_of(asset)}).text)[1]
    ok(api.delete(f"/jobs/{job['id']}"))
    assert "cancelled" in rows_of(api.get("/console/jobs", params={"asset": name_of(asset)}).text)[1]
    text = text_of(api, f"/console{asset}/backtest")
    assert ("was cancelled" in text, "failed" in text) == (True, False)


def adjust(api, asset, **terms):
    period = {"start": f"{DATE}T08:00", "end": f"{DATE}T14:00", "reason": "Strike"}
    return ok(api.post(f"{asset}/adjustments", json=period | terms))


def test_an_adjusted_day_is_the_same_on_the_page_in_its_csv_and_in_the_api(api):
    asset = fed(api)
    adjust(api, asset, scale=0.5)
    answer = ok(api.day_ahead(asset))
    assert_agree(api, asset, answer)
    alone = trace_of(charts_of(api.get(f"/console{asset}").text)["Forecast and readings"], "the model alone")
    assert alone[f"{DATE}T08:00:00"] == pytest.approx(answer["points"][9]["unadjusted"])


@pytest.mark.parametrize(
    ("how", "terms"),
    [
        ("lower", {"add": -20}),
        ("raise", {"add": 20}),
        ("percent_less", {"scale": 0.8}),
        ("percent_more", {"scale": 1.2}),
        ("set", {"set": 20}),
    ],
)
def test_a_preview_saves_nothing_and_shows_what_saving_does(api, how, terms):
    asset = fed(api, days=2)
    form = {"start": f"{DATE}T08:00", "end": f"{DATE}T14:00", "how": how, "amount": 20, "reason": "Strike"}
    page = api.get(f"/console{asset}/dispatch", params=form).text
    assert ok(api.get(f"{asset}/adjustments"))["items"] == []
    adjust(api, asset, **terms)
    saved, drawn = ok(api.day_ahead(asset)), trace_of(charts_of(page)["The schedule"], "if you save this")
    assert drawn == pytest.approx({point["time"][:19]: point["value"] for point in saved["points"]})
    assert f"to {figure(saved['days'][0]['energy'])} MWh" in words(page)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"how": "percent_less", "amount": 120}, "Amount: that would scale it below zero"),
        ({"end": f"{DATE}T07:00"}, "Until: must be after start"),
        ({"reason": " "}, "Reason: must say why"),
    ],
)
def test_a_preview_is_refused_as_the_api_would_refuse_it(api, wrong, said):
    form = {"start": f"{DATE}T08:00", "end": f"{DATE}T14:00", "amount": 20, "reason": "Strike"}
    text = text_of(api, f"/console{fed(api, days=1)}/dispatch", **form | wrong)
    assert (said in text, "Save the adjustment" in text) == (True, False)


def test_a_submission_is_downloaded_as_it_was_made_and_a_harmful_adjustment_is_said_to_be(api, service):
    asset = fed(api)
    adjust(api, asset, add=-200)
    made = ok(api.post(f"{asset}/submissions", json={"date": DATE, "resolution": "PT15M", "unit": "MWh"}))
    service.set_clock(MORNING + 3 * DAY)
    later = synthetic(SITE, MORNING + 3 * DAY, 8)
    api.push(asset, replace(later, runs=later.runs[:0]))
    rows = csv_rows(api.get(f"/console{asset}/submission.csv", params={"date": DATE, "submission": made["id"]}))
    assert [(float(row["value"]), row["unit"]) for row in rows] == [(each["value"], "MWh") for each in made["points"]]
    for source in ("live", "submitted"):
        (scores,) = ok(api.get("/metrics", params={"asset": name_of(asset), "source": source}))["items"]
        text = text_of(api, f"/console{asset}/accuracy", source=source)
        assert f"Did harm The model alone erred by {figure(scores['unadjusted_mae'])} MW" in text
    assert "See the effect" not in text_of(api, f"/console{asset}/dispatch", date=DATE)


def test_a_limit_is_drawn_with_the_apis_chance_of_passing_it(api):
    asset = fed(api, days=20)
    points = ok(api.day_ahead(asset))["points"]
    for side, limit in (("above", max(each["p70"] for each in points)), ("below", min(each["p30"] for each in points))):
        whole = ok(api.day_ahead(asset, threshold=limit))["exceedance"]
        chance = f"{100 * (whole['any'] if side == 'above' else 1 - whole['all']):.0f} %"
        page = api.get(f"/console{asset}", params={"limit": limit, "side": side}).text
        assert f"is {side} {limit:.7g} MW at some time on Sunday 25 October is {chance}" in words(page)
        assert [*trace_of(charts_of(page)["Forecast and readings"], "limit").values()] == pytest.approx([limit] * 2)


def test_the_fleets_download_is_the_apis(api):
    for _ in range(2):
        fed(api, days=1, tags=["pair"])
    download = api.get("/console/fleet.csv", params={"tag": "pair"})
    assert csv_rows(download) == csv_rows(api.get("/fleet/day-ahead", params={"tag": "pair", "format": "csv"}))
    assert (len(csv_rows(download)), f"fleet-{DATE}.csv" in download.headers["content-disposition"]) == (50, True)


@pytest.mark.parametrize(
    ("site", "days"),
    [
        (SITES["solar"], 0),
        (SITES["solar"], 3),
        (SITES["wind"], 0),
        (SITE, 0),
        (SITE.changed(resolution="P1D", unit="MWh"), 30),
        (SITE.changed(timezone="Asia/Kolkata", market_timezone="Europe/Berlin", resolution="PT30M"), 3),
        (SITES["aquifer"].changed(resolution="P7D"), 200),
        (SITES["inflow"], 800),
    ],
    ids=lambda each: f"{each.kind}-{each.resolution}" if hasattr(each, "kind") else each,
)
def test_every_tab_opens_for_each_kind_and_step_on_any_day(api, site, days):
    asset, history = api.new_asset(site), synthetic(site, MORNING, days or 1)
    api.push(asset, history if days else replace(history, readings={}))
    if has_forecast := api.day_ahead(asset).is_success:
        adjust(api, asset, add=1)
        ok(api.post(f"{asset}/submissions", json={"date": DATE}))
    assert has_forecast == bool(days or site.capacity)
    for tab in ("accuracy", "backtest", "data", "models", "log", "settings"):
        text_of(api, f"/console{asset}/{tab}")
    form = {"start": f"{DATE}T08:00", "end": "2026-10-27", "amount": 1, "reason": "Try"}
    for date in ("2026-10-23", "2026-10-24", DATE, "2026-10-27", "2026-12-01"):
        pages = text_of(api, f"/console{asset}", date=date, limit=5)
        pages += text_of(api, f"/console{asset}/dispatch", date=date, **form)
        if date == DATE:
            assert ("The chance that it is above 5" in pages, "Not saved yet" in pages) == (has_forecast,) * 2
