"""The log and its webhooks, across a kill, a restore and a new secret."""

from meltemi.jobs.queue import SILENT_SECONDS
from meltemi_models.synthetic import SITES
from support.processes import Installation, kill, name_of, ok, wait_for
from support.receivers import Receiver, verified


def test_a_delivery_that_a_kill_cuts_short_is_made_again_and_so_is_what_came_meanwhile(installation):
    installation.set_clock(installation.now)
    api, worker = installation.serve("serve", "--no-worker"), installation.start("worker")
    with Receiver() as receiver:
        secret = ok(api.put("/webhooks/desk", json={"url": receiver.url, "types": ["asset.created"]}))["secret"]
        receiver.open.clear()
        first = api.new_asset(SITES["load"])
        receiver.first(1)
        kill(worker)
        second = api.new_asset(SITES["load"])
        receiver.open.set()
        installation.set_clock(installation.now + SILENT_SECONDS + 1)
        installation.start("worker")
        received = receiver.first(3)
    assert [verified(installation, secret, each)["asset"] for each in received] == [
        *map(name_of, (first, first, second))
    ]
    assert len({each.headers["webhook-id"] for each in received}) == 2


def test_a_restored_log_goes_on_and_its_webhooks_need_a_new_secret_only_after_a_rotation(
    sqlite_installation, new_database, tmp_path_factory
):
    folder, old = tmp_path_factory.mktemp("restored"), sqlite_installation.serve("serve", "--no-worker")
    with Receiver() as receiver, Installation(folder, new_database()) as restored:
        request = {"url": receiver.url, "types": ["asset.deleted"]}
        secret = ok(old.put("/webhooks/desk", json=request))["secret"]
        ok(old.delete(old.new_asset(SITES["load"])))
        before = ok(old.get("/events"))["items"]
        assert sqlite_installation.run("backup", folder / "backup.zip").returncode == 0
        assert restored.run("restore", folder / "backup.zip").returncode == 0
        api = restored.serve()
        assert verified(restored, secret, receiver.first(1)[0])["id"] == before[-1]["id"]
        # It is given the deleted asset's number, on Postgres.
        new = api.new_asset(SITES["load"])
        (made,) = ok(api.get("/events", params={"asset": name_of(new)}))["items"]
        assert ok(api.get("/events"))["items"] == [*before, made | {"id": len(before) + 1}]

        restored.query("UPDATE webhooks SET seed = 'of another secret'")
        ok(api.delete(new))
        assert "rotated" in wait_for(lambda: ok(api.get("/webhooks/desk"))["disabled"])
        secret = ok(api.put("/webhooks/desk", json=request))["secret"]
        assert verified(restored, secret, receiver.first(2)[1])["asset"] == name_of(new)
