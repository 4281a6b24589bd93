import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from meltemi_models.evaluation.champion import BASELINE, choose
from meltemi_models.features.filters import linear_reservoir
from meltemi_models.forecasts.forecast import NORMAL
from meltemi_models.scores import Outcomes, score
from meltemi_models.synthetic import SITES


def outcomes(actual, value, baseline=None, width=1.0):
    actual, value = np.array(actual, float), np.array(value, float)
    times = np.arange(len(actual))
    return Outcomes(
        times, times, actual, value, value if baseline is None else np.array(baseline), value[:, None] + width * NORMAL
    )


def test_scores_match_a_calculation_by_hand():
    scores = score(outcomes([10, 20, 30, np.nan], [11, 18, 30, 5], baseline=[14, 24, 26, 5], width=1), SITES["wind"])
    expected = {
        "n": 3,
        "mae": 1,
        "mse": 5 / 3,
        "bias": -1 / 3,
        "mape": 20 / 3,
        "nmae": 100 / 30,
        "nse": 0.975,
        "skill": 0.75,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert (scores["coverage80"], scores["coverage95"]) == pytest.approx((2 / 3, 2 / 3))


def test_mape_leaves_out_tiny_actuals_and_counts_them():
    scores = score(outcomes([100, 0, 0.1], [110, 5, 5]), SITES["load"])
    assert (scores["mape"], scores["mape_skipped"]) == (pytest.approx(10), 2)


@pytest.mark.parametrize(("kind", "actual"), [("aquifer", [5, 6]), ("load", [-5, 6])])
def test_mape_is_undefined_for_heads_and_for_load_that_changes_sign(kind, actual):
    assert score(outcomes(actual, [1, 2]), SITES[kind])["mape"] is None


@given(st.lists(st.tuples(st.integers(-(10**6), 10**6), st.integers(-(10**6), 10**6)), min_size=1, max_size=30))
def test_scores_keep_their_known_relations(pairs):
    scores = score(outcomes(*zip(*pairs, strict=True), width=0), SITES["load"])
    assert all(value is None or np.isfinite(value) for value in scores.values())
    assert abs(scores["bias"]) <= scores["mae"] + 1e-6 <= scores["rmse"] + 2e-6
    assert scores["pinball"] == pytest.approx(scores["mae"] / 2)


def losses(level, seed):
    """Twelve trials of one weather, in which the baseline's loss is about 1."""
    hardness = np.random.default_rng(0).uniform(0.5, 1.5, 12)
    ours = level * hardness * np.random.default_rng(seed).lognormal(0, 0.15, 12)
    return dict(enumerate(zip(ours, hardness, strict=True)))


def test_a_model_that_is_clearly_worse_than_the_baseline_never_serves():
    assert {choose({"bad": losses(1.5, seed)}, incumbent) for seed in range(50) for incumbent in (None, "bad")} == {
        BASELINE
    }


def test_one_trial_is_enough_to_reject_a_model_with_twice_the_baselines_loss():
    assert [choose({"model": {0: (loss, 1.0)}}, "model") for loss in (1.5, 2.5)] == ["model", BASELINE]


def test_an_equally_good_model_rarely_takes_over():
    choices = [choose({"old": losses(0.6, seed), "new": losses(0.6, 1000 + seed)}, "old") for seed in range(200)]
    assert choices.count("new") < 12


def test_a_clearly_better_model_takes_over():
    assert {choose({"old": losses(0.7, seed), "new": losses(0.45, 99 + seed)}, "old") for seed in range(50)} == {"new"}


def test_a_model_must_match_the_baseline_to_take_over_from_it():
    level = {fold: (1.01 + 0.3 * (-1) ** fold, 1.0) for fold in range(12)}
    assert (choose({"model": level}, "model"), choose({"model": level}, BASELINE)) == ("model", BASELINE)


@given(st.integers(1, 700), st.sampled_from([(), (3,), (2, 5)]), st.floats(0.3, 2000))
def test_a_store_drains_as_scipy_s_filter_says(count, shape, time):
    values, keep = np.random.default_rng(count).normal(size=(count, *shape)), np.exp(-1 / time)
    np.testing.assert_allclose(
        linear_reservoir(values, time), lfilter([1 - keep], [1, -keep], values, axis=0), atol=1e-12
    )
