import json
import sys
import uuid
from base64 import b64encode
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import pytest
from standardwebhooks import WebhookVerificationError

from meltemi.webhooks.delivering import PAUSES
from meltemi.webhooks.posting import post
from meltemi.webhooks.signing import secret_text, signed_headers
from meltemi_models.synthetic import SITES
from support.processes import free_port, name_of, ok, refused, wait_for
from support.receivers import PRIVATE_ANSWER, Receiver, verified


@pytest.fixture
def hook(api):
    """Registers a new receiver, and notes on it the webhook's `path`, `request` and `secret`."""
    with ExitStack() as stack:

        def register(asset, *answers, types=("asset.changed",)):
            receiver = stack.enter_context(Receiver(*answers))
            receiver.path = f"/webhooks/w{uuid.uuid4().hex[:8]}"
            receiver.request = {"url": receiver.url, "types": types, "assets": asset and [name_of(asset)]}
            receiver.secret = ok(api.put(receiver.path, json=receiver.request))["secret"]
            stack.callback(api.delete, receiver.path)
            return receiver

        yield register


def settled(api, receiver):
    def shown_when_settled():
        shown = ok(api.get(receiver.path))
        statuses = {each["status"] for each in shown["deliveries"]}
        return statuses and "pending" not in statuses and not shown["pending"] and shown

    return wait_for(shown_when_settled)


def test_the_events_that_were_asked_for_come_signed_and_in_order(api, service, asset, hook):
    ok(api.patch(asset, json={"description": "before the webhook"}))
    receiver, other = hook(asset), api.new_asset(SITES["load"])
    ok(api.patch(other, json={"gate": "09:00"}))
    ok(api.put(f"{asset}/champion", json={"model": "baseline"}))
    texts = ['=1+1 <b>"απεργία"</b>', "second"]
    for text in texts:
        ok(api.patch(asset, json={"description": text}))
    bodies = [verified(service, receiver.secret, each) for each in receiver.first(2)]
    logged = ok(api.get("/events", params={"asset": name_of(asset), "type": "asset.changed"}))["items"][1:]
    assert bodies == [event | {"timestamp": event["time"]} for event in logged]
    assert [body["data"]["changes"]["description"]["to"] for body in bodies] == texts
    assert [each["event"] for each in settled(api, receiver)["deliveries"]] == [logged[1]["id"], logged[0]["id"]]
    with pytest.raises(WebhookVerificationError, match="signature"):
        verified(service, hook(other).secret, receiver.received[0])


def test_the_secret_is_shown_once_and_a_urls_tokens_stay_out_of_the_log(api, service, asset, hook):
    receiver = hook(asset)
    url = receiver.url.replace("//", "//desk:hunter2@") + "/T0KEN?code=C0DE"
    saved = api.put(receiver.path, json=receiver.request | {"url": url})
    assert (saved.status_code, saved.json()["url"]) == (200, url.replace("hunter2", "***"))
    ok(api.put(receiver.path, json=receiver.request | {"url": saved.json()["url"]}))
    ok(api.post(f"{receiver.path}/test"))
    (test,) = receiver.first(1)
    assert verified(service, receiver.secret, test)["type"] == "webhook.tested"
    assert (test.path, test.headers["authorization"]) == (
        "/hook/T0KEN?code=C0DE",
        f"Basic {b64encode(b'desk:hunter2').decode()}",
    )
    log = str(service.query("SELECT * FROM events")) + service.log
    assert not [secret for secret in (receiver.secret[6:], "hunter2", "T0KEN", "C0DE") if secret in log]
    shown = saved.text + api.get(receiver.path).text + api.get("/webhooks").text
    assert receiver.secret[6:] not in shown + str(service.query("SELECT * FROM webhooks"))
    refused(api.put(receiver.path, json=receiver.request, headers={"If-None-Match": "*"}), 412)


def test_a_failure_is_retried_under_one_id_while_a_silent_receiver_holds_up_nothing(api, service, asset, hook):
    silent, failing = hook(asset), hook(asset, 500)
    silent.open.clear()
    ok(api.patch(asset, json={"gate": "10:00"}))
    first, second = failing.first(2)
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert int(second.headers["webhook-timestamp"]) >= int(first.headers["webhook-timestamp"]) + 2
    verified(service, failing.secret, second)
    (delivery,) = settled(api, failing)["deliveries"]
    assert (delivery["status"], delivery["attempts"], delivery["status_code"]) == ("delivered", 2, 200)
    assert ok(api.get(silent.path))["pending"] == len(silent.received) == 1


def test_a_receiver_that_is_gone_is_turned_off_and_gets_all_it_missed_once_it_is_saved_again(api, asset, hook):
    receiver, owner = hook(asset, 410), hook(None, types=["webhook.disabled"])
    ok(api.patch(asset, json={"gate": "10:00"}))
    assert f"/webhooks/{owner.first(1)[0].event['data']['name']}" == receiver.path
    ok(api.patch(asset, json={"gate": "11:00"}))
    shown = api.get(receiver.path)
    assert ("410" in shown.json()["disabled"], PRIVATE_ANSWER in shown.text, len(receiver.received)) == (True, False, 1)
    assert ok(api.put(receiver.path, json=receiver.request))["disabled"] is None
    assert [each.event["data"]["changes"]["gate"]["to"] for each in receiver.first(3)] == ["10:00", "10:00", "11:00"]


def test_an_overloaded_receiver_is_left_alone_for_as_long_as_it_asks(api, asset, hook):
    receiver = hook(asset, (429, {"Retry-After": "600"}))
    for gate in ("10:00", "11:00"):
        ok(api.patch(asset, json={"gate": gate}))
    later, refusal = wait_for(
        lambda: len(both := ok(api.get(receiver.path))["deliveries"]) == 2 and both[1]["attempts"] and both
    )
    assert (later["attempts"], later["next_attempt_at"]) == (0, refusal["next_attempt_at"])
    waited = datetime.fromisoformat(refusal["next_attempt_at"]) - datetime.fromisoformat(refusal["last_attempt_at"])
    assert waited.seconds == 600


def test_a_delivery_is_given_up_after_its_last_pause_and_a_dead_receiver_turned_off(api, service, asset, hook):
    receiver = hook(asset, (500, {"Retry-After": "600"}), 500)
    ok(api.patch(asset, json={"gate": "10:00"}))
    event = receiver.first(1)[0].event["id"]
    wait_for(lambda: ok(api.get(receiver.path))["deliveries"][0]["attempts"])
    service.query(f"UPDATE deliveries SET attempts = {len(PAUSES)}, next_attempt_at = 1 WHERE event_id = {event}")
    shown = settled(api, receiver)
    assert (shown["deliveries"][0]["status"], "three days" in shown["disabled"]) == ("failed", True)


def test_a_webhook_hears_of_its_assets_deletion_and_not_of_the_next_with_its_id(api, asset, hook):
    receiver = hook(asset, types=["*"])
    ok(api.delete(asset))
    ok(api.put(asset, json=SITES["load"].model_dump()))
    ok(api.post(f"{receiver.path}/test"))
    assert [each.event["type"] for each in receiver.first(2)] == ["asset.deleted", "webhook.tested"]
    assert ok(api.get(receiver.path))["assets"] == []


@pytest.mark.parametrize(
    ("change", "field"),
    [({"url": "file:///tmp/x"}, "url"), ({"types": []}, "types"), ({"types": ["forecast.redy"]}, "types")],
)
def test_a_wrong_webhook_is_refused_by_its_field(api, asset, hook, change, field):
    receiver = hook(asset)
    assert refused(api.put(receiver.path, json=receiver.request | change), 422).startswith(field)


def test_only_an_admin_with_no_asset_limit_registers_a_webhook(api, asset, hook):
    receiver = hook(asset)
    for client in (api.with_key(role="write"), api.with_key(role="admin", assets=[name_of(asset)])):
        refused(client.put("/webhooks/mine", json=receiver.request), 403)
        refused(client.get(receiver.path), 403)


def test_the_example_receiver_prints_what_is_signed_and_refuses_the_rest(sqlite_installation):
    port, key = free_port(), bytes(32)
    sqlite_installation.environment["WEBHOOK_SECRET"] = secret_text(key)
    sqlite_installation.start(port, command=[sys.executable, Path(__file__).parents[2] / "examples/receiver.py"])
    body = json.dumps(dict.fromkeys(("time", "type", "asset", "actor", "data"), "sent")).encode()

    def status(signed_with):
        headers = signed_headers(signed_with, "evt_1", body, now=sqlite_installation.now)
        return post(f"http://127.0.0.1:{port}", headers, body).status_code

    assert [wait_for(lambda: status(key)), status(key), status(b"other")] == [204, 204, 401]
    assert sqlite_installation.log.count("sent sent sent sent sent") == 1
