"""The regressions from a well's responses to its head."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, spread
from meltemi_models.kinds.aquifer.responses import BUCKET_COLUMNS, PUMPING_DAYS
from meltemi_models.learners.kernel_ridge import KernelRidge

DRIFT_KNOT_DAYS, DRIFT_PENALTY = 180, 30
# The least spread that a column from the soil is taken to have, so that a nearly constant one gets no huge weight.
MIN_BUCKET_SPREAD = 0.3
MEMBER_WEIGHTS = {"linear": 1, "kernel on levels": 3, "kernel on changes": 1, "networks": 4}


def pumping_columns(columns: Floats, pumps: int) -> slice:
    return slice(columns.shape[-1] - pumps * len(PUMPING_DAYS), None)


def non_negative_weights(gram: Floats, products: Floats) -> Floats:
    """[soil, column], from each soil's normal equations."""
    from scipy.optimize import nnls  # slow to import, and only a fit needs it

    factors = np.linalg.cholesky(gram)
    targets = np.linalg.solve(factors, products[..., None])[..., 0]
    return np.array([nnls(factor.T, target, maxiter=1000)[0] for factor, target in zip(factors, targets, strict=True)])


def parts_of(columns: Floats, weights: Floats, pumping: slice) -> tuple[Floats, Floats]:
    """What the weather and what pumping add to the head, each the mean over the soils."""
    natural, pumped = (
        np.einsum("...sc,sc->...", columns[..., part], weights[:, part]) / len(weights)
        for part in (slice(pumping.start), pumping)
    )
    return natural, pumped


@dataclass
class LinearResponse:
    """For each soil, a regression with weights that cannot be negative. So more pumping never raises the head.

    A pumped well also gets a slowly wandering level. Without it, any slow trend in the head is put down to a slow
    trend in pumping, and the effect of a change in pumping is much overstated.
    """

    pumps: int

    def fit(self, columns: Floats, heads: Floats, days: Floats) -> Self:
        """`columns` are [head, soil, column]."""
        self.pumping = pumping_columns(columns, self.pumps)
        self.centre, self.level = columns.mean(axis=0), heads.mean()
        floors = np.where(np.arange(columns.shape[-1]) < BUCKET_COLUMNS, MIN_BUCKET_SPREAD, 1e-3)
        scale = np.maximum(columns.std(axis=0), floors)
        scale[:, self.pumping] = np.maximum(scale, 0.1 * np.abs(self.centre))[:, self.pumping]
        scaled, centred = ((columns - self.centre) / scale).transpose(1, 0, 2), heads - self.level
        penalties = np.full(columns.shape[-1], max(1e-3, 0.3 / len(heads)))
        # The slower a response to pumping, the less a record can tell it from drift.
        penalties[self.pumping] += np.tile(PUMPING_DAYS, self.pumps) * 5e-4
        knots = np.arange(days[0], days[-1] if self.pumps else days[0], DRIFT_KNOT_DAYS)
        ramps = np.clip((days[:, None] - knots) / DRIFT_KNOT_DAYS, 0, 1)
        ramps -= ramps.mean(axis=0)
        to_drift = np.linalg.solve(ramps.T @ ramps + DRIFT_PENALTY * np.eye(ramps.shape[1]), ramps.T)
        undrifted = (scaled - ramps @ (to_drift @ scaled)).transpose(0, 2, 1) / len(heads)
        gram, products = undrifted @ scaled + np.diag(penalties), undrifted @ centred
        weights = non_negative_weights(gram, products)
        self.losses = -(weights * products).sum(axis=1)
        self.weights = weights / scale
        self.drift = ramps @ (to_drift @ (heads - sum(self.parts(columns))))
        return self

    def parts(self, columns: Floats) -> tuple[Floats, Floats]:
        """The natural head and the effect of pumping, each the mean over the soils."""
        natural, pumping = parts_of(columns - self.centre, self.weights, self.pumping)
        return self.level + natural, pumping


@dataclass
class HeadEnsemble:
    """The mean of the linear response and of learners that bend it: two kernel regressions and small networks."""

    pumps: int
    network_count: int
    seed: int

    def fit(self, columns: Floats, inputs: Floats, heads: Floats, days: Floats) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        self.linear = LinearResponse(self.pumps).fit(columns, heads, days)
        natural, pumping = self.linear.parts(columns)
        target = heads - pumping - self.linear.drift
        self.mean, self.deviation = target.mean(), spread(target)
        self.centre = inputs.mean(axis=0)
        self.scale = np.where(inputs.std(axis=0) > 0.01 * np.abs(self.centre) + 0.01, inputs.std(axis=0), np.inf)
        scaled, target = self._scaled(inputs, natural), (target - self.mean) / self.deviation
        width = 4.5 * (np.isfinite(self.scale).sum() + 1)
        # The second kernel regression expects errors to last for months, so it learns most from changes.
        noises = [0.3 * np.eye(len(days)), 0.01 * np.eye(len(days)) + 0.3 * np.exp(-np.abs(days[:, None] - days) / 100)]
        self.kernels = [KernelRidge(width).fit(scaled, target, noise) for noise in noises]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = [
                MLPRegressor(
                    hidden_layer_sizes=(16,),
                    activation="tanh",
                    solver="lbfgs",
                    alpha=3,
                    max_iter=80,
                    random_state=(self.seed + n) % 2**32,
                ).fit(scaled, target)
                for n in range(self.network_count)
            ]
        self.networks = [(*network.coefs_, *network.intercepts_) for network in fitted]
        return self

    def predict(self, columns: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        """The natural head without the drift, and the effect of pumping."""
        natural, pumping = self.linear.parts(columns)
        scaled = self._scaled(inputs, natural).reshape(natural.size, -1)
        networks = np.mean(
            [np.tanh(scaled @ inner + bias) @ outer[:, 0] + offset for inner, outer, bias, offset in self.networks],
            axis=0,
        )
        learnt = [
            self.mean + self.deviation * each.reshape(natural.shape)
            for each in (*(kernel.predict(scaled) for kernel in self.kernels), networks)
        ]
        return np.average([natural, *learnt], axis=0, weights=list(MEMBER_WEIGHTS.values())), pumping

    def _scaled(self, inputs: Floats, natural: Floats) -> Floats:
        return np.concatenate(
            [(inputs - self.centre) / self.scale, 2 * (natural[..., None] - self.mean) / self.deviation], axis=-1
        )
