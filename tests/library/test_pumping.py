"""The pumping allowance of a made-up well, whose drawdown is known."""

from functools import cache

import pytest

from meltemi_models import Forecaster
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.synthetic import DRAWDOWN, SITES, synthetic_frames

SITE, END = SITES["aquifer"], "2027-04-01"


@cache
def well(*dropped):
    readings, _ = synthetic_frames(SITE, "2026-07-17T10:00", 2000)
    return Forecaster(**SITE.model_dump()).fit(readings.drop(columns=list(dropped)))


def below_now(metres):
    return well().predict().value.iloc[0] - metres


@pytest.mark.parametrize("confidence", [0.5, 0.9, 0.97])
def test_at_the_allowance_the_head_keeps_its_level_with_just_that_confidence(confidence):
    found = well().pumping_allowance(below_now(0.8), END, confidence=confidence)
    assert confidence <= found.paths.exceedance(found.paths.forecast.period, below_now(0.8)).all < confidence + 0.01


def test_a_lower_level_allows_as_much_more_as_the_drawdown_says():
    more, less = (well().pumping_allowance(below_now(each), END, confidence=0.5).pumping for each in (0.8, 0.4))
    assert more - less == pytest.approx(0.4 / DRAWDOWN, rel=0.4)


def test_an_allowance_says_when_it_lies_outside_the_record():
    assert not well().pumping_allowance(below_now(0.6), END).outside_record
    beyond = well().pumping_allowance(below_now(5), END)
    assert beyond.outside_record
    assert beyond.pumping > beyond.on_record[1]


def test_no_pumping_keeps_a_level_that_is_above_the_head():
    assert well().pumping_allowance(below_now(-1), END).pumping is None


def test_a_well_with_no_pumping_on_record_has_no_allowance():
    with pytest.raises(BadRequestError, match="learnt from no pumping"):
        well("pumping").pumping_allowance(40, END)
