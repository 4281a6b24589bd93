import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from meltemi import read_budget
from meltemi.problems import Invalid, TooMany
from meltemi.read_budget import MAX_BYTES, SMALL_BYTES, hold, limited, make_room, rows_within
from meltemi.server.memory import ReadBudget
from meltemi_models.basics.periods import DAY
from support.processes import name_of, ok, refused


def test_a_job_may_take_what_a_request_may_not():
    make_room(MAX_BYTES + 1)
    with limited(), pytest.raises(Invalid, match="shorter period"):
        make_room(MAX_BYTES + 1)


def test_what_is_held_counts_until_it_is_dropped():
    with limited():
        hold(owner := np.empty(1), MAX_BYTES)
        with pytest.raises(Invalid):
            make_room(1)
        del owner
        make_room(MAX_BYTES)


@pytest.mark.parametrize(("stored", "asked"), [(5, [21]), (500, [21, 801]), (10**9, [21, 801])])
def test_no_more_rows_are_loaded_than_there_is_room_for(stored, asked):
    limits = []

    def load(most):
        limits.append(most)
        return range(min(stored, most))

    with limited():
        if stored * 10**6 > MAX_BYTES:
            with pytest.raises(Invalid):
                rows_within(load, 10**6)
        else:
            assert len(rows_within(load, 10**6)) == stored
    assert limits == asked


def test_a_large_request_holds_up_other_large_ones_and_no_small_one(monkeypatch):
    monkeypatch.setattr(read_budget, "MAX_WAIT_SECONDS", 0.05)

    def request(size):
        with limited():
            make_room(size)
        return threading.get_ident()

    with ThreadPoolExecutor(1) as pool:
        with limited():
            make_room(SMALL_BYTES + 1)
            assert pool.submit(request, SMALL_BYTES).result()
            assert isinstance(pool.submit(request, SMALL_BYTES + 1).exception(), TooMany)
        assert pool.submit(request, MAX_BYTES).result()


@pytest.mark.parametrize("path", ["/assets/well/forecasts", "/assets/well/pumping-allowance"])
def test_a_post_that_a_read_key_may_send_has_a_budget_too(path):
    async def greedy(*_):
        make_room(MAX_BYTES + 1)

    with pytest.raises(Invalid, match="MB of memory"):
        ReadBudget(greedy)({"type": "http", "method": "POST", "path": path}, None, None).send(None)


def test_a_table_too_large_for_memory_is_refused_and_the_next_is_answered(api, asset):
    ok(api.post(f"{asset}/readings", json=[{"time": f"{year}-10-01", "load": 1} for year in (1961, 2020)]))
    reader = api.with_key(name=name_of(asset), role="read")
    assert "MB of memory" in refused(reader.get(f"{asset}/statistics", params={"resolution": "PT5M"}), 422)
    assert len(ok(reader.get(f"{asset}/readings"))["points"]) == 2


def test_a_table_of_many_pieces_has_each_point_once_as_json_and_as_csv(api, asset, history):
    times = history.site.clock.texts(history.now - 300 * DAY + 900 * np.arange(25_000))
    rows = "".join(f"{time},{-9999 if n == 24_000 else 50 + n % 97 / 9}\n" for n, time in enumerate(times))
    ok(api.post(f"{asset}/readings", content="time,load\n" + rows, headers={"Content-Type": "text/csv"}))
    points = ok(api.get(f"{asset}/readings"))["points"]
    header, *lines = api.get(f"{asset}/readings", headers={"Accept": "text/csv"}).text.splitlines()
    assert [point["time"] for point in points] == [line.partition(",")[0] for line in lines] == times
    assert (header, "invalid" in lines[24_000]) == ("time,load,flags.load", True)
    assert points[24_000]["flags"]["load"].startswith("invalid")
