"""Filling missing inputs from those that are there."""

from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, mean_of_known


class Imputer:
    """The expected value of each missing column given the known ones, as if all were jointly normal."""

    def fit(self, inputs: Floats) -> Self:
        self.mean = np.nan_to_num(mean_of_known(inputs))
        self.deviation = np.sqrt(np.nan_to_num(mean_of_known((inputs - self.mean) ** 2))) + 1e-9
        scaled = np.nan_to_num((inputs - self.mean) / self.deviation)
        self.covariance = scaled.T @ scaled / len(scaled)
        return self

    def transform(self, inputs: Floats) -> Floats:
        missing = np.isnan(inputs)
        holed = np.flatnonzero(missing.any(axis=1))
        filled = inputs.copy()
        patterns, which = np.unique(np.packbits(missing[holed], axis=1), axis=0, return_inverse=True)
        for n in range(len(patterns)):
            rows = holed[which == n]
            gaps, known = missing[rows[0]], ~missing[rows[0]]
            gram = self.covariance[np.ix_(known, known)] + 0.02 * np.eye(known.sum())
            slopes = np.linalg.solve(gram, self.covariance[np.ix_(known, gaps)])
            scaled = (inputs[np.ix_(rows, known)] - self.mean[known]) / self.deviation[known]
            filled[np.ix_(rows, gaps)] = self.mean[gaps] + self.deviation[gaps] * (scaled @ slopes)
        return filled
