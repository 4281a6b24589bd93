"""Gaussian process regression on evenly spaced rows, whose covariance is a sum of named terms."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve

from meltemi_models.basics.arrays import Floats, Ints

JITTER, ROUNDS = 1e-4, 5
# How many well-determined coefficients a term's prior variance is worth.
PRIOR_WEIGHT = 2


@dataclass(frozen=True)
class Term:
    """Coefficients on `features` [row, feature], which are correlated between rows as `shape` says.

    Without features it is one wandering level. `variance` is the prior guess at its size.
    """

    shape: str
    variance: float
    features: Floats | None = None


@dataclass
class GaussianProcess:
    """`shapes` hold the correlation at each distance in rows, from zero. A target has gaps where it is not known.

    Until it is fitted, and for a term that the fit did not have, the prior variance holds.
    """

    shapes: Mapping[str, Floats]

    def __post_init__(self) -> None:
        self.variances: dict[str, float] = {}

    def fit(self, terms: Mapping[str, Term], target: Floats) -> Self:
        """The terms' variances, by MacKay's evidence updates, each drawn towards its prior."""
        known, priors = np.flatnonzero(np.isfinite(target)), np.array([term.variance for term in terms.values()])
        is_noise = np.array([term.features is None for term in terms.values()])
        self.variances = dict(zip(terms, priors.tolist(), strict=True))
        for _ in range(ROUNDS):
            factor = _factored(self._covariance(terms, len(target)), known)
            precision = np.zeros((len(target), len(target)), np.float32)
            precision[np.ix_(known, known)] = cho_solve(factor, np.eye(len(known)), check_finite=False)
            weights = precision @ np.nan_to_num(target).astype(np.float32)
            variances = np.array(list(self.variances.values()))
            determined = variances * self._traces(terms, precision)
            sizes = variances**2 * self._traces(terms, np.outer(weights, weights))
            # The priors say how the kinds of noise compare, and the data how much there is of them all.
            noisiness = np.exp(np.log((sizes / determined / priors)[is_noise] + 1e-6).mean())
            expected = priors * np.where(is_noise, noisiness, 1)
            updated = (sizes + PRIOR_WEIGHT * expected) / (determined + PRIOR_WEIGHT)
            self.variances = dict(zip(terms, updated.tolist(), strict=True))
        return self

    def predict(self, terms: Mapping[str, Term], target: Floats) -> Floats:
        """The expected value of every row, given the known ones."""
        known, covariance = np.flatnonzero(np.isfinite(target)), self._covariance(terms, len(target))
        weights = np.zeros(len(target))
        weights[known] = cho_solve(_factored(covariance, known), target[known], check_finite=False)
        expected, unknown = target.astype(float), ~np.isfinite(target)
        expected[unknown] = covariance[unknown] @ weights
        return expected

    def _covariance(self, terms: Mapping[str, Term], count: int) -> Floats:
        levels, by_shape = np.zeros(count, np.float32), defaultdict(list)
        for name, term in terms.items():
            variance = self.variances.get(name, term.variance)
            if term.features is None:
                levels += variance * self.shapes[term.shape][:count]
            else:
                by_shape[term.shape].append(variance**0.5 * term.features)
        covariance = _by_distance(levels).copy()
        for shape, parts in by_shape.items():
            features = np.hstack(parts, dtype=np.float32)
            products = features @ features.T.copy()
            products *= _by_distance(self.shapes[shape][:count])
            covariance += products
        return covariance

    def _traces(self, terms: Mapping[str, Term], matrix: Floats) -> Floats:
        """Of the matrix times each term's covariance at a variance of 1."""
        used = {term.shape for term in terms.values()}
        shaped = {shape: matrix * _by_distance(self.shapes[shape][: len(matrix)]) for shape in used}
        traces = []
        for term in terms.values():
            features = np.ones((len(matrix), 1)) if term.features is None else term.features
            traces.append(np.sum(shaped[term.shape] @ features.astype(np.float32) * features))
        return np.maximum(traces, 1e-12)


def _by_distance(values: Floats) -> Floats:
    """A view in which the cell [i, j] holds the value at the distance between i and j."""
    return sliding_window_view(np.concatenate([values[:0:-1], values]), len(values))[::-1]


def _factored(covariance: Floats, rows: Ints) -> tuple[Floats, bool]:
    chosen = covariance[rows].take(rows, axis=1).astype(float)
    # The covariance was summed in single precision, whose rounding must not make it indefinite.
    chosen.flat[:: len(rows) + 1] += JITTER * max(chosen.diagonal().max() / 3, 1)
    factor, lower = cho_factor(chosen.T, lower=True, overwrite_a=True, check_finite=False)
    return factor, lower
