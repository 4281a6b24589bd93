"""Short ways to ask the service of the tests about forecasts."""

import numpy as np

from meltemi_models.synthetic import SITES
from support.processes import name_of, ok

PORTFOLIO = SITES["wind"].changed(kind="portfolio", capacity=None)
DAY_AHEAD = {"start": "2026-10-25", "end": "2026-10-26"}


def column(answer, name="value"):
    return np.array([point[name] for point in answer["points"]])


def portfolio(api, members, **settings):
    return api.new_asset(PORTFOLIO, members={name_of(path): weight for path, weight in members.items()}, **settings)


def adjust(api, asset, **terms):
    return ok(api.post(f"{asset}/adjustments", json={"reason": "Strike"} | terms))


def submit(api, asset, date="2026-10-25", **more):
    return ok(api.post(f"{asset}/submissions", json={"date": date} | more))


def events(api, asset, **query):
    return ok(api.get("/events", params={"asset": name_of(asset)} | query))["items"]
