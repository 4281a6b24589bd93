"""Synthetic plants with something done to them, and tomorrow's forecast of each."""

from dataclasses import replace

import numpy as np

from meltemi_models.basics.periods import DAY
from meltemi_models.catalog import make_method
from meltemi_models.data.series import Series
from meltemi_models.issuing import issue
from meltemi_models.synthetic import SITES
from meltemi_models.training import train

LOAD, WIND, WELL = SITES["load"].changed(resolution="PT1H"), SITES["wind"], SITES["aquifer"]
NOW = LOAD.clock.parse("2026-06-17T12:00")


def altered(history, name, change, since=0, until=np.inf):
    """With the readings of a variable changed over a time. `change` takes their values and times."""
    series = history.readings[name]
    rows, values = (series.times >= since) & (series.times < until), series.values.copy()
    values[rows] = change(values[rows], series.times[rows])
    return with_readings(history, **{name: Series(series.times, values)})


def scaled(history, factor, days, until=np.inf):
    return altered(history, history.site.target, lambda values, _: values * factor, NOW - days * DAY, until)


def with_readings(history, **series):
    return replace(history, readings={name: each for name, each in {**history.readings, **series}.items() if each})


def with_weather(history, change, since):
    """`change` takes the table of the forecasts that are valid from a time on."""
    values, rows = history.runs.values.copy(), history.runs.times >= since
    values[rows] = change(values[rows])
    return replace(history, runs=replace(history.runs, values=values))


def with_plan(history, name, times, values):
    issued = np.full(len(times), min(NOW, times[0]))
    return replace(history, runs=history.runs.plus(issued, np.array(times), {name: np.array(values, float)}))


def trained(history, days_ago=0, method="auto"):
    return train(make_method(method, history.site), history.at(NOW - days_ago * DAY)).method


def tomorrow_of(site):
    return site.delivery_day(site.market.days.number(NOW) + 1)


def tomorrow(history, method):
    return issue(method, history, tomorrow_of(history.site))


def codes(made):
    return {reason.code for reason in made.forecast.reasons}


def notes(made):
    return " ".join(made.forecast.notes)


def band(made):
    return float(np.mean(made.forecast.quantiles[:, -2] - made.forecast.quantiles[:, 1]))
