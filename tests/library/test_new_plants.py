"""A wind or solar plant has a forecast before it has readings."""

from dataclasses import replace

import numpy as np
import pytest

from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.outages import Outage
from meltemi_models.data.weather_runs import Runs
from meltemi_models.issuing import issue
from meltemi_models.scores import Outcomes, score
from meltemi_models.synthetic import SITES, synthetic
from support.plants import LOAD, NOW, altered, band, codes, tomorrow

plants = pytest.mark.parametrize("kind", ["wind", "solar"])


def unread(kind):
    return replace(synthetic(SITES[kind], NOW, 2), readings={})


@plants
@pytest.mark.parametrize("days_old", [0, 0.1, 2])
def test_the_first_days_follow_the_weather_within_honest_bands(kind, days_old):
    truth, parts = synthetic(SITES[kind], NOW, 200), []
    site, today = truth.site, truth.site.market.days.number(NOW)
    for day in range(today - 190, today, 5):
        gate, period = site.market.gate_of(day), site.delivery_day(day)
        made = issue(None, truth.since(gate - int(days_old * DAY)).at(gate), period)
        parts.append(Outcomes.of(made.forecast, gate, truth.measured("power", period), made.baseline.value))
    scores = score(Outcomes.join(parts), site)
    assert scores["nse"] > 0.6
    assert scores["coverage80"] > 0.65


@plants
def test_a_plant_without_readings_is_labelled_and_less_sure_without_weather(kind):
    made, blind = tomorrow(unread(kind), None), tomorrow(replace(unread(kind), runs=Runs()), None)
    assert (made.status, codes(made)) == ("fallback", {"new_plant"})
    assert (blind.status, codes(blind)) == ("fallback", {"new_plant", "lacks_weather"})
    assert band(blind) > band(made) > 0


@plants
def test_a_plant_that_is_not_yet_on_line_delivers_nothing(kind):
    made = tomorrow(replace(unread(kind), outages=[Outage(NOW, NOW + 9 * DAY, 0, available=0)]), None)
    assert not made.forecast.quantiles.any()


@plants
def test_today_can_be_asked_for_as_a_whole(kind):
    history = unread(kind)
    today = history.site.grid.covering(NOW - 12 * HOUR, NOW + 12 * HOUR)
    assert np.isfinite(issue(None, history, today).forecast.value).sum() == 24


def test_readings_in_the_wrong_unit_are_told():
    history = altered(synthetic(SITES["wind"], NOW, 5), "power", lambda values, _: 1000 * values + 100)
    assert codes(tomorrow(history, None)) == {"new_plant", "likely_mistake"}


def test_a_load_still_needs_readings():
    with pytest.raises(NotEnoughHistoryError):
        tomorrow(replace(synthetic(LOAD, NOW, 2), readings={}), None)
