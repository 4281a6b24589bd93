import pickle
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import pandas as pd
import pytest

from meltemi_models import Forecaster
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.kinds import KINDS, KindName
from meltemi_models.catalog import make_method
from meltemi_models.data.weather_runs import Runs
from meltemi_models.issuing import issue
from meltemi_models.synthetic import SITES, synthetic, synthetic_frames

SITE = SITES["load"].changed(resolution="PT1H")
DAYS = {"load": 30, "wind": 30, "aquifer": 400, "inflow": 3000}


def fitted(readings, weather=None, site=SITE):
    return Forecaster(**site.model_dump()).fit(readings, weather)


@pytest.mark.parametrize(("kind", "rows"), [("load", 96), ("wind", 24), ("aquifer", 30), ("inflow", 12)])
def test_two_calls_give_the_usual_forecast_from_where_the_readings_end(kind, rows):
    forecast = fitted(*synthetic_frames(SITES[kind], "2026-07-01", DAYS[kind]), SITES[kind]).predict()
    assert (forecast.shape, str(forecast.index[0])) == ((rows, 12), "2026-07-01 00:00:00+03:00")
    assert forecast.attrs["status"] == "ok"


def test_frames_as_people_hold_them_give_the_same_forecast():
    readings, weather = synthetic_frames(SITE, "2026-07-14T11:00", 20)
    indexed = readings.set_index(pd.to_datetime(readings.pop("time").copy(), utc=True).rename(None))
    readings["time"] = indexed.index.tz_convert("Europe/Athens").tz_localize(None)
    untidy = indexed.rename(columns=str.title).assign(remark="fine").sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(fitted(untidy, weather).predict(), fitted(readings, weather).predict())


def test_weather_issued_after_the_readings_is_waited_for_only_if_tomorrow_needs_it():
    readings, weather = synthetic_frames(SITE, "2026-07-14T11:00", 20)
    earlier = readings[readings["time"] < "2026-07-10T11"]
    known = weather[weather["issued_at"] < "2026-07-10T11"]
    pd.testing.assert_frame_equal(fitted(earlier, weather).predict(), fitted(earlier, known).predict())
    day_ahead = weather[pd.to_datetime(weather["time"]) - pd.to_datetime(weather["issued_at"]) < pd.Timedelta("44h")]
    forecast = fitted(readings[readings["time"] < "2026-07-10T02"], day_ahead).predict()
    assert (str(forecast.index[0].date()), forecast.attrs["status"]) == ("2026-07-11", "ok")


def test_bad_frames_and_periods_are_refused_with_their_cause():
    readings, _ = synthetic_frames(SITE, "2026-07-14T11:00", 20)
    with pytest.raises(BadRequestError, match="time: is missing in the row at position 3"):
        fitted(readings.assign(time=pd.to_datetime(readings["time"]).mask(readings.index == 3)))
    with pytest.raises(BadRequestError, match="load: must hold numbers"):
        fitted(readings.assign(load="high"))
    with pytest.raises(NotEnoughHistoryError, match="column named load"):
        fitted(readings.rename(columns={"load": "demand"}))
    with pytest.raises(ValueError, match="call fit first"):
        Forecaster(**SITE.model_dump()).predict()
    with pytest.raises(BadRequestError, match="within the readings"):
        fitted(readings).backtest("2025-01-01", "2025-02-01")


@pytest.mark.parametrize("kind", DAYS)
def test_a_forecast_changes_nothing_in_a_default_model_even_with_weather_missing(kind):
    site = SITES[kind]
    history = synthetic(site, site.clock.parse("2026-07-01"), DAYS[kind])
    method = make_method("auto", site).fit(history)
    before = pickle.dumps(method)
    for known in (history, replace(history, runs=Runs())):
        issue(method, known, site.delivery_day(site.market.days.number(history.now) + 1))
    assert pickle.dumps(method) == before


def test_every_kind_has_a_record():
    assert set(KINDS) == set(get_args(KindName))


def test_the_catalogue_is_imported_without_pandas():
    code = "import sys, meltemi_models.catalog; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_predict_answers_how_likely_and_how_much():
    site = SITES["wind"]
    forecaster = Forecaster(**site.model_dump()).fit(*synthetic_frames(site, "2026-06-01T10:00", 20))
    frame = forecaster.predict(quantiles=[0.35, 0.995], samples=1000, threshold=12, total=True)
    samples = frame.filter(like="sample_")
    assert frame.p30.le(frame.p35).all()
    assert frame.p99_5.between(frame.p97_5, 30).all()
    assert frame.exceedance.tolist() == (samples > 12).mean(axis=1).tolist()
    assert frame.attrs["exceedance"]["any"] == (samples > 12).any().mean()
    assert frame.attrs["total"]["unit"] == "MWh"
    assert frame.attrs["total"]["p50"] == pytest.approx(samples.sum().median())
    assert forecaster.predict(resolution="PT15M").value.sum() / 4 == pytest.approx(frame.attrs["total"]["value"])
