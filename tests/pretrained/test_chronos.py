"""`make test-chronos` runs these, with the optional extra and the real weights."""

from dataclasses import replace

import numpy as np

from meltemi_models.backtest import backtest, rolling
from meltemi_models.basics.periods import DAY
from meltemi_models.catalog import make_method
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.issuing import issue
from meltemi_models.scores import Outcomes, score
from meltemi_models.synthetic import SITES, synthetic
from support.processes import ok, wait_for

SITE, NOW = SITES["load"].changed(resolution="PT1H"), 1_792_828_800
TOMORROW = SITE.delivery_day(SITE.market.days.number(NOW) + 1)


def test_two_weeks_of_load_beat_the_baseline_and_the_weather_counts():
    truth = synthetic(SITE, NOW + 14 * DAY, 28, seed=1)
    history = truth.at(NOW)
    method = make_method("chronos", SITE).fit(history)
    made = issue(method, history, TOMORROW)
    assert (made.status, len(made.forecast.value), list(method.chosen)) == ("ok", 25, ["temperature"])
    records = backtest(truth, {"chronos": method}, rolling(SITE, NOW, truth.now, None))
    ours, baseline = (score(Outcomes.join(records[name].outcomes), SITE) for name in ("chronos", "baseline"))
    assert ours["pinball"] < baseline["pinball"]
    colder = with_scenario(history, method, np.empty(0, int), {}, {"temperature": 0.3})
    assert np.abs(issue(method, colder, TOMORROW).forecast.value - made.forecast.value).mean() > 0.5
    assert issue(method, replace(history, runs=Runs()), TOMORROW).status == "degraded"


def test_past_its_reach_the_baseline_answers_and_says_so():
    history = synthetic(SITE, NOW, 8)
    made = issue(make_method("chronos", SITE).fit(history), history, SITE.grid.covering(NOW, NOW + 45 * DAY))
    assert "the baseline answers" in " ".join(made.forecast.notes)
    np.testing.assert_array_equal(made.forecast.value[1024:], made.baseline.value[1024:])
    assert not np.allclose(made.forecast.value[:1024], made.baseline.value[:1024])


def test_the_worker_trains_it_on_three_days_and_a_default_blend_takes_it(sqlite_installation):
    api = sqlite_installation.serve()
    asset = api.new_asset(SITE, retrain_every="P7D")
    ok(api.put(f"{asset}/models/pretrained", json={"method": "chronos"}))
    api.push(asset, synthetic(SITE, sqlite_installation.now, 3))
    wait_for(lambda: ok(api.day_ahead(asset))["model"]["method"] == "chronos", seconds=200)
    assert list(make_method("blend", SITE).members) == ["auto", "chronos"]
