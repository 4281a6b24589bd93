"""Killing the API while it takes batches and a worker while it packs them, and checking what is left."""

import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from meltemi_models.synthetic import SITES
from support.processes import Api, kill, ok, wait_for

SITE, START = SITES["load"].changed(timezone="UTC"), 1_000_000_000
# Rows in each client's batches. Small ones are committed in groups, and the largest is packed as it comes.
SIZES = (1, 1, 3, 3, 20, 400, 800)
# The worker's chore with no pause, so that a kill is likely to find it at work.
PACKING = """
from meltemi import clock, deployment
from meltemi.measurements.readings import packing
packing.MIN_PACKED, packing.time.sleep = 1, lambda _: None
packer = packing.Packer(deployment.open_deployment().database)
while True:
    packer.tick(clock.now())
"""


def crash_under_load(installation, times):
    """How many batches were acknowledged, how many of those are lost, and how many of all are half stored."""
    api = installation.serve("serve", "--no-worker")
    assets = [api.new_asset(SITE) for _ in SIZES]
    numbers, acknowledged, chance = [count() for _ in SIZES], [set() for _ in SIZES], random.Random(0)

    def feed(client, port, flowing):
        sender, size = Api(port), SIZES[client]
        for number in numbers[client]:
            # Each value is its batch's number, and two variables make a batch of one row divisible too.
            rows = [
                {"time": SITE.clock.text(START + number * size + n), "load": number, "humidity": number}
                for n in range(size)
            ]
            try:
                ok(sender.post(f"{assets[client]}/readings", json=rows))
            except httpx.TransportError:
                return
            acknowledged[client].add(number)
            flowing.set()

    def packed():
        return installation.query("SELECT sum(count) FROM reading_chunks")

    for _ in range(times):
        before, packer = packed(), installation.start(command=[sys.executable, "-c", PACKING])
        with ThreadPoolExecutor(len(SIZES)) as pool:
            flowing = [threading.Event() for _ in SIZES]
            feeds = [pool.submit(feed, client, api.base_url.port, event) for client, event in enumerate(flowing)]
            assert all(event.wait(60) for event in flowing)
            try:
                wait_for(lambda before=before: packed() != before)
                time.sleep(chance.uniform(0.02, 0.3))
            finally:
                kill(packer)
                kill(api.process)
        assert [each.result() for each in feeds] == [None] * len(SIZES)
        api = installation.serve("serve", "--no-worker")

    lost = halves = 0
    for asset, size, promised in zip(assets, SIZES, acknowledged, strict=True):
        query = f"SELECT value, count(*) FROM readable_readings WHERE asset = '{asset[8:]}' GROUP BY value"
        stored = dict(installation.query(query))
        lost += len(promised - stored.keys())
        halves += sum(values != 2 * size for values in stored.values())
    return sum(map(len, acknowledged)), lost, halves
