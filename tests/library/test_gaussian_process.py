"""The Gaussian process, against its textbook formula and known variances."""

import numpy as np
import pytest
from scipy.linalg import toeplitz

from meltemi_models.learners.gaussian_process import GaussianProcess, Term

ROWS = np.arange(300)
SHAPES = {"constant": np.ones(300), "slow": np.exp(-ROWS / 20), "none": 1.0 * (ROWS == 0)}


def test_gaps_get_their_conditional_mean():
    random = np.random.default_rng(0)
    features, target = random.standard_normal((300, 2)), random.standard_normal(300)
    target[[5, 6, 100, *range(280, 300)]] = np.nan
    terms = {"slopes": Term("slow", 0.5, features), "level": Term("slow", 2), "noise": Term("none", 0.3)}
    covariance = (0.5 * features @ features.T + 2) * toeplitz(SHAPES["slow"]) + 0.3 * np.eye(300)
    known = np.isfinite(target)
    exact = covariance[~known][:, known] @ np.linalg.solve(covariance[known][:, known], target[known])
    np.testing.assert_allclose(GaussianProcess(SHAPES).predict(terms, target)[~known], exact, atol=0.01)


def test_a_fit_finds_the_noise_and_the_features_that_matter():
    random = np.random.default_rng(0)
    useful, useless = random.standard_normal((2, 300, 20))
    target = useful @ random.standard_normal(20) + 0.2 * random.standard_normal(300)
    terms = {"useful": Term("constant", 0.1, useful), "useless": Term("constant", 0.1, useless)}
    variances = GaussianProcess(SHAPES).fit(terms | {"noise": Term("none", 1)}, target).variances
    assert variances["noise"] == pytest.approx(0.04, rel=0.3)
    assert variances["useful"] > 20 * variances["useless"]
