"""The console, in real Chromium."""

import csv
from pathlib import Path

from playwright.sync_api import expect

from meltemi_models.synthetic import SITES, synthetic
from support.pages import press
from support.processes import ADMIN_KEY, Api, name_of, ok, refused

expect.set_options(timeout=30_000)
HOURLY = SITES["load"].changed(resolution="PT1H")

STRIKE = {"start": "2026-10-25T08:00", "end": "2026-10-25T14:00", "add": -40}


def create(page, name, kind, **fields):
    press(page, "New asset")
    page.locator("[name=id]").fill(name)
    page.locator("[name=kind]").select_option(kind)
    for field, value in fields.items():
        page.locator(f"[name={field}]").fill(value)
    press(page, "Create, and add data")


def drop(page, name, text):
    page.locator("[name=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def test_a_first_visit_goes_from_a_file_of_several_meters_to_a_scored_forecast(visit, service):
    history = synthetic(HOURLY, service.now, 24)
    rows = zip(HOURLY.clock.texts(history.span.starts), history.target, strict=True)
    page = visit()
    create(page, "first", "load", unit="MW", timezone="Europe/Athens")
    drop(page, "export.csv", "Meter;Zeit;Leistung\n" + "".join(f"A;{t};{v:.2f}\nB;{t};1.5\n" for t, v in rows))
    for answer in ("Leistung", "A"):
        page.get_by_role("button", name=answer, exact=True).click()
    expect(page.get_by_text(f"{len(history.target)} values, from")).to_be_visible()
    press(page, "Store these values")
    press(page, "See the forecast")
    expect(page.locator(".ytitle", has_text="Load (MW)")).to_be_visible()
    expect(page.locator(".xtitle", has_text="Time (Europe/Athens)").first).to_be_visible()
    press(page, "Backtest", "Run a backtest")
    expect(page.get_by_role("row", name="baseline").last).to_be_visible()
    page.get_by_text("whether the bands hold").click()
    expect(page.locator(".ytitle", has_text="Readings under it")).to_be_visible()
    create(page, "first", "load", unit="kW", timezone="UTC")
    expect(page.get_by_role("alert")).to_contain_text("exists already")


def test_one_day_of_a_real_export_is_stored_and_scored(visit, shared):
    page = visit()
    create(page, "turbine", "wind", unit="kW", timezone="Europe/Paris", capacity="2050")
    page.locator("[name=file]").set_input_files(shared / "samples" / "haute-borne-spring.csv")
    for step in ("R80711", "Store these values", "Score it on past data", "Replay and score"):
        press(page, step)
    expect(page.get_by_text("over 12 intervals")).to_be_visible()


def test_a_file_that_was_stored_by_mistake_is_warned_of_and_can_be_deleted(visit, api):
    farm = api.new_asset(SITES["wind"])
    ok(api.post(f"{farm}/readings", json=[{"time": f"2026-01-0{day}", "power": 3} for day in (1, 3)]))
    page = visit(f"/console{farm}/data")
    drop(page, "other.csv", "time,power\n2026-01-02T00:00,3000\n")
    for warning in ("1 value is out of range", "1 would be new or different"):
        expect(page.get_by_text(warning)).to_be_visible()
    press(page, "Store these values")
    expect(page.get_by_text("Stored 1 value")).to_be_visible()
    page.get_by_text("Delete readings that").click()
    for name, time in (("start", "2026-01-02T00:00"), ("end", "2026-01-02T12:00")):
        page.locator(f"details [name={name}]").fill(time)
    page.on("dialog", lambda dialog: dialog.accept())
    with page.expect_navigation():
        press(page, "Delete these readings")
    assert [point["power"] for point in ok(api.get(f"{farm}/readings"))["points"]] == [3, 3]


def test_models_are_retrained_rolled_back_and_set_free(visit, api, trained):
    page = visit(f"/console{trained['wind']}/models")
    press(page, "Retrain", "Roll back to this")
    expect(page.get_by_text("It is pinned.")).to_be_visible()
    assert ok(api.day_ahead(trained["wind"]))["model"]["version"] == 1
    press(page, "Choose automatically")
    expect(page.get_by_text("default v2 serves. The choice is automatic")).to_be_visible()


BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/\\b[A-Za-z]{2,20}\\b/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (range.getClientRects().length > 1) broken.push(word);
    }
  }
  return broken;
}"""


def test_every_page_fits_a_phone_draws_its_charts_and_follows_the_dark_scheme(visit, api, trained, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    ok(api.put(longest := f"/assets/{'n' * 100}", json=HOURLY.model_dump()))
    ok(api.post(f"{trained['wind']}/adjustments", json=STRIKE | {"reason": "r" * 200}))
    paths = ["/", *(f"/console/{name}" for name in ("new", "jobs", "keys", "log", "webhooks"))]
    paths += [f"/console{longest}", f"/console{trained['aquifer']}?min_head=1"]
    tabs = ("", "/dispatch", "/accuracy", "/backtest", "/models", "/log", "/settings", "/data")
    for path in [*paths, *(f"/console{trained['wind']}{tab}" for tab in tabs)]:
        visit(path)
        expect(page.locator(".js-plotly-plot")).to_have_count(page.locator(".chart").count())
        assert "cannot be shown" not in page.content()
        assert (page.evaluate("document.documentElement.scrollWidth"), page.evaluate(BROKEN_WORDS)) == (360, []), path
    expect(page.get_by_role("img", name="Power curve").locator(".main-svg").first).to_have_css(
        "background-color", "rgb(27, 33, 41)"
    )


def test_the_fleet_lists_trouble_first_and_is_searched(visit, api, service):
    for name, age in (("zone-a-sound", 0), ("zone-b-silent", 86_400)):
        ok(api.put(f"/assets/{name}", json=HOURLY.model_dump() | {"forecast_every": None}))
        api.push(f"/assets/{name}", synthetic(HOURLY, service.now - age, 2))
    page = visit()
    page.get_by_role("searchbox").fill("ZONE-")
    page.keyboard.press("Enter")
    expect(page.locator("tbody th a")).to_have_text(["zone-b-silent", "zone-a-sound"])
    expect(page.locator("tbody .badge").first).to_have_text("silent feed")


def test_the_fleet_is_renewed_around_a_search_that_is_being_typed_and_says_when(visit, api, page):
    page.clock.install()
    ok(api.put("/assets/renewed-0", json=HOURLY.model_dump()))
    visit("/?q=renewed").get_by_role("searchbox").fill("half a wo")
    for number in (1, 2):
        ok(api.put(f"/assets/renewed-{number}", json=HOURLY.model_dump()))
        page.clock.fast_forward(60_000)
        expect(page.locator("tbody tr")).to_have_count(number + 1)
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("half a wo")
    expect(page.get_by_text("Updated at")).to_be_visible()
    page.context.set_offline(True)
    page.clock.fast_forward(60_000)
    expect(page.get_by_text("Not updated since")).to_be_visible()


def test_a_key_is_made_shown_once_and_revoked(visit, api):
    page = visit("/console/keys")
    page.locator("[name=name]").fill("<i>desk")
    page.get_by_label("Role").select_option("write")
    press(page, "Make the key")
    expect(page.locator(".secret")).to_contain_text("mk_")
    holder = Api(api.base_url.port, key=(key := page.locator(".secret").inner_text()))
    assert (holder.get("/assets").status_code, holder.get("/console/keys").status_code) == (200, 403)
    press(page, "I have copied it")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("row", name="<i>desk").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("row", name="<i>desk")).to_contain_text("revoked")
    assert key not in page.content()
    refused(holder.get("/assets"), 401)


def test_users_text_stays_text_in_pages_and_downloads(visit, api, service):
    tag, formula = '<img src=x onerror="throw 1"></script><b>x</b>', "=HYPERLINK(1)"
    ok(api.put("/assets/-2-3", json=HOURLY.model_dump() | {"unit": tag, "description": tag}))
    api.push("/assets/-2-3", history := synthetic(HOURLY, service.now, 3))
    start, end = HOURLY.clock.texts(history.span.starts[[-9, -3]])
    for reason in (tag, formula):
        ok(api.post("/assets/-2-3/availability", json={"start": start, "end": end, "reason": reason}))
    ok(api.with_key(name=tag, role="write").post("/assets/-2-3/adjustments", json=STRIKE | {"reason": tag}))
    for path in (
        "/",
        "/console/log",
        "/console/keys",
        f"/?q={tag}",
        f"/console/assets/-2-3/data?start={tag}",
        *(f"/console/assets/-2-3{tab}" for tab in ("", "/dispatch", "/log", "/settings", "/data")),
    ):
        page = visit(path)
        expect(page.locator(".js-plotly-plot")).to_have_count(page.locator(".chart").count())
        assert page.locator("main img, main b:text-is('x'), tspan:text-is('x')").count() == 0, path
    expect(page.locator(".ytitle").first).to_have_text(f"Load ({tag})")
    assert next(csv.DictReader(api.get("/console/assets/-2-3/forecast.csv").iter_lines()))["unit"] == tag
    expect(page.get_by_role("rowheader", name=tag)).to_be_visible()
    drop(page, "odd.csv", f"time,load,<b>x</b>,{formula}\n{start},1,2,3\n")
    expect(page.get_by_role("cell", name="<b>x</b>", exact=True)).to_be_visible()
    press(page, "Store these values")
    expect(page.get_by_text("Stored 3 values")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download CSV")
    assert Path(download.value.path()).read_text().startswith("time,b_x_b,hyperlink_1,load,")
    listed = "".join(
        api.get(path, headers={"Accept": "text/csv"}).text for path in ("/assets", "/assets/-2-3/availability")
    )
    assert ("\n'-2-3," in listed, f",'{formula}," in listed) == (True, True)


def test_members_that_could_be_misread_are_refused(visit, api, trained):
    page, farm = visit(f"/console{trained['portfolio']}/settings"), name_of(trained["wind"])
    for typed, cause in (
        (f"{farm} 1 other -1", "one name"),
        (f"{farm} 50 %", "one name"),
        (f"{farm}\n{farm}", "twice"),
    ):
        page.locator("[name=members]").fill(typed)
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    assert ok(api.get(trained["portfolio"]))["members"] == {farm: 2}


def test_a_keys_role_and_limits_hold_and_revoking_it_ends_the_visit(visit, api, trained):
    key = ok(api.post("/keys", json={"assets": [name_of(trained["wind"])]}))
    page = visit(f"/console{trained['wind']}/models", key["key"])
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], key["key"] in cookie["value"]) == (True, "Lax", False)
    train = (
        f"fetch('{trained['wind']}/train', {{method: 'POST', headers: {{'X-Meltemi-Console': 1}}}}).then(r => r.status)"
    )
    assert page.evaluate(train) == 403
    assert [page.goto(f"{api.base_url}/console{path}").status for path in (trained["aquifer"], "/new")] == [404, 403]
    expect(visit().locator("tbody tr")).to_have_count(1)
    ok(api.delete(f"/keys/{key['id']}"))
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_another_site_can_neither_spend_the_cookie_nor_send_the_forms(api, trained):
    browser, form, foreign = Api(api.base_url.port, key=None), {"key": ADMIN_KEY}, "http://127.0.0.1:1"
    for path in ("/", "/console/new", *(f"/console{trained['wind']}{tail}" for tail in ("", "/data", "/forecast.csv"))):
        assert browser.get(path).headers["location"].startswith("/login")
    assert browser.post("/login", data={"key": "wrong"}).status_code == 401
    assert browser.post("/login", data=form, headers={"Origin": foreign}).status_code == 403
    assert browser.post("/login", data=form, params={"next": foreign}).headers["location"] == "/"
    assert browser.get("/").status_code == 200
    refused(browser.post(f"{trained['wind']}/train"), 401)
    assert browser.post("/logout", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    owner, until, signature = next(iter(browser.cookies.values())).split(".", 2)
    assert "expired" in browser.get("/login", params={"token": f"{owner}.{int(until) + 1}.{signature}"}).text
    browser.post("/logout")
    assert browser.get("/").status_code == 303
