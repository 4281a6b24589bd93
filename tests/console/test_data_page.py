"""The Data page, in real Chromium, on both databases."""

import io
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from meltemi_models.synthetic import SITES
from support.processes import Installation, ok

expect.set_options(timeout=30_000)
FARM = SITES["wind"].changed(timezone="UTC", unit="kW", capacity=2000)
STORE = "Store these values"


@pytest.fixture(scope="module")
def service(tmp_path_factory, new_database):
    with Installation(tmp_path_factory.mktemp("data-page"), new_database()) as installation:
        yield installation


@pytest.fixture(scope="module")
def api(service):
    return service.serve("serve", "--no-worker")


@pytest.fixture
def farm(api):
    return api.new_asset(FARM)


def drop(page, *contents):
    bodies = [each.encode() if isinstance(each, str) else each for each in contents]
    files = [{"name": f"file-{n}", "mimeType": "text/plain", "buffer": body} for n, body in enumerate(bodies)]
    page.locator("[name=file]").set_input_files(files)


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()


def store(page, files=1):
    expect(page.get_by_text("Nothing is stored yet")).to_have_count(files)
    press(page, STORE)
    expect(page.locator(".file .good")).to_have_count(files)


def stored(api, asset, name="power"):
    return [point.get(name) for point in ok(api.get(f"{asset}/readings"))["points"]]


def test_excel_parquet_and_csv_are_stored_together(visit, api, farm):
    book, excel, parquet = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for sheet, value in ((book.active, 9), (book.create_sheet("North"), 1)):
        sheet.append(["Time", "Power (kW)"])
        sheet.append([datetime.fromisoformat("2026-01-01T10:00"), value])
    book.save(excel)
    pq.write_table(pa.table({"time": [datetime.fromisoformat("2026-01-02T10:00")], "power": [2.0]}), parquet)
    page = visit(f"/console{farm}/data")
    drop(page, excel.getvalue(), parquet.getvalue(), "time,Power (MW)\n2026-01-03 10:00,0.003")
    press(page, "North")
    store(page, 3)
    expect(page.get_by_role("link", name="See the forecast")).to_be_visible()
    assert stored(api, farm) == [1, 2, 3]


def test_nothing_is_overwritten_unannounced_and_a_failed_store_can_be_tried_again(visit, api, farm):
    page = visit(f"/console{farm}/data")
    drop(page, "time,power\n2026-01-01,1\n2026-01-02,2", "time,power\n2026-01-01,1\n2026-01-02,5")
    expect(page.get_by_text("Nothing is stored yet")).to_have_count(2)
    press(page, STORE)
    expect(page.get_by_text("1 stored value would be replaced")).to_be_visible()
    assert stored(api, farm) == [1, 2]
    page.route(lambda url: "/readings" in url, lambda route: route.abort(), times=1)
    press(page, STORE)
    expect(page.get_by_text("The service does not answer")).to_be_visible()
    press(page, "Try again")
    expect(page.locator(".file .good")).to_have_count(2)
    assert stored(api, farm) == [1, 5]


def test_each_file_starts_afresh_and_each_doubt_is_a_question(visit, api, farm):
    page = visit(f"/console{farm}/data")
    page.locator("[name=label]").select_option("end")
    drop(page, "issued_at,time,temperature\n2026-01-01 06:00,2026-01-02 10:00,5")
    press(page, "Read it as weather forecasts or plans")
    store(page)
    turns = "".join(f"\n{'AB'[n % 2]},2026-01-04 0{n // 2}:00:0{n % 2},{n + 1}" for n in range(6))
    for content, answers in (
        ("Name,PCTimeStamp,Power (%)\nT1,2026-01-01 10:00,50", ["PCTimeStamp", "Percent of the capacity"]),
        ("time,Active Power (kW),Energy (kWh)\n2026-01-02,7,8", ["Active Power (kW)"]),
        ("Ώρα,Ισχύς\n2026-01-03 10:00,9".encode("cp1253"), ["Greek: Ισχύς", "Ισχύς"]),
        (f"Turbine,time,power{turns}", ["B"]),
        ("time,wind_speed,kw\n2026-01-05,5,11", ["kw"]),
    ):
        drop(page, content)
        press(page, *answers)
        store(page)
    assert stored(api, farm) == [1000, 7, 9, 2, 4, 6, 11]
    assert ok(api.get(f"{farm}/readings"))["points"][0]["time"] == "2026-01-01T10:00:00+00:00"


def test_a_variable_a_run_and_an_outage_are_deleted_only_after_being_named(visit, api, farm):
    ok(api.post(f"{farm}/readings", content="time,power,rpm\n2026-01-01,1,5\n2026-01-02,2,6"))
    runs = "issued_at,time,source,temperature\n2026-01-01,2026-01-02,icon,5\n2026-01-01,2026-01-02,,6"
    ok(api.post(f"{farm}/weather-forecasts", content=runs))
    ok(api.post(f"{farm}/availability", json={"start": "2026-01-01", "end": "2026-01-02", "reason": "Gearbox"}))
    page, asked = visit(f"/console{farm}/data"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    for name in ("Delete all of rpm", "Delete the run of 1 Jan 2026, 00:00", "Remove"):
        with page.expect_navigation():
            press(page, name)
    assert [message.split("?")[0] for message in asked] == [
        "Delete 2 values of rpm, from 2026-01-01 00:00 to 2026-01-02 00:00",
        "Delete 1 weather run issued at 2026-01-01 00:00",
        "Remove the outage from 1 Jan 2026, 00:00 to 2 Jan 2026, 00:00 (Gearbox)",
    ]
    assert (stored(api, farm), stored(api, farm, "rpm")) == ([1, 2], [None, None])
    assert [run["source"] for run in ok(api.get(f"{farm}/weather-runs"))["items"]] == ["icon"]
