from dataclasses import dataclass

import numpy as np
import pytest

from meltemi_models.basics.errors import BadRequestError
from meltemi_models.catalog import make_method
from meltemi_models.data.series import Series
from meltemi_models.forecasts.forecast import Forecast, Method
from meltemi_models.issuing import issue
from meltemi_models.methods.blend import Blend
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train

SITE, NOW = SITES["load"].changed(resolution="PT1H"), 1_792_828_800
TOMORROW = SITE.delivery_day(SITE.market.days.number(NOW) + 1)


@dataclass
class Constant(Method):
    level: float

    def fit(self, history):
        return self

    def predict(self, history, period):
        return Forecast.of_quantiles(period, np.full((len(period), 11), self.level))


def test_weights_follow_validation_errors_and_a_hopeless_member_is_dropped():
    history = synthetic(SITE, NOW, 30)
    history.readings["load"] = Series(history.readings["load"].times, np.full(len(history.readings["load"]), 100.0))
    trained = train(Blend(sharpness=2).of({"near": Constant(101), "far": Constant(98), "lost": Constant(0)}), history)
    assert [member["weight"] for member in trained.details["members"]] == pytest.approx([0.8, 0.2, 0])
    np.testing.assert_allclose(issue(trained.method, history, TOMORROW).forecast.value, 100.4)


def test_each_validation_trial_is_weighted_by_earlier_errors_alone():
    history = synthetic(SITE, NOW, 72)
    history.readings["load"] = Series(history.readings["load"].times, np.full(len(history.readings["load"]), 100.0))
    trained = train(Blend(sharpness=2).of({"near": Constant(101), "far": Constant(98)}), history)
    # Nothing is known at the first gate, so the weights are equal. Pinball loss is half the miss.
    assert [ours for ours, _ in trained.validation.losses.values()] == pytest.approx([0.25] + [0.2] * 11)


def test_members_are_the_assets_models_or_methods():
    others = {"default": ("auto", {}), "second": ("auto", {"seed": 3}), "mix": ("blend", {})}
    assert {name: each.seed for name, each in make_method("blend", SITE, {}, others).members.items()} == {
        "default": 0,
        "second": 3,
    }
    assert list(make_method("blend", SITE, {"models": ["second", "baseline"]}, others).members) == [
        "second",
        "baseline",
    ]
    for models, cause in (
        (["default", "mix"], "nested"),
        (["default", "lost"], "no other model"),
        (["default"], "from 2"),
    ):
        with pytest.raises(BadRequestError, match=cause):
            make_method("blend", SITE, {"models": models}, others)
