"""Extremely randomised trees that predict quantiles of a share between 0 and 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.forecasts.forecast import LEVELS

SAMPLES_PER_LEAF = 8


@dataclass
class QuantileForest:
    """Kept as plain arrays: a tenth of scikit-learn's size, and a process that only predicts need not load it."""

    trees: int = 30
    min_leaf: int = 8
    feature_share: float = 0.25
    seed: int = 0

    def fit(self, inputs: Floats, target: Floats) -> Self:
        from sklearn.ensemble import ExtraTreesRegressor

        inputs = np.asfortranarray(inputs, np.float32)
        forest = ExtraTreesRegressor(
            self.trees, min_samples_leaf=self.min_leaf, max_features=self.feature_share, random_state=self.seed
        ).fit(inputs, target)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        self.roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        self.feature = np.concatenate([tree.feature for tree in trees]).astype(np.int16)
        self.threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
        pairs = [
            np.column_stack([tree.children_left, tree.children_right]) + root
            for tree, root in zip(trees, self.roots, strict=True)
        ]
        self.children = np.concatenate(pairs).astype(np.int32)

        # Each leaf keeps a few evenly spaced quantiles of its targets, in steps of 1/255.
        leaves = (forest.apply(inputs) + self.roots).ravel()
        ranked = np.sort(leaves * 256 + np.repeat(np.rint(target * 255).astype(int), self.trees)) % 256
        counts = np.bincount(leaves, minlength=len(self.feature))
        places = (np.cumsum(counts) - counts)[:, None] + counts[:, None] * (
            np.arange(SAMPLES_PER_LEAF) + 0.5
        ) / SAMPLES_PER_LEAF
        self.samples = (ranked.take(places.astype(int), mode="clip") * (counts > 0)[:, None]).astype(np.uint8)
        return self

    def predict(self, inputs: Floats) -> Floats:
        nodes, rows = np.tile(self.roots, (len(inputs), 1)), np.arange(len(inputs))[:, None]
        while (inner := self.feature[nodes] >= 0).any():
            right = inputs[rows, self.feature[nodes]] > self.threshold[nodes]
            nodes = np.where(inner, self.children[nodes, right.astype(int)], nodes)
        ranked = np.sort(self.samples[nodes].reshape(len(inputs), -1), kind="stable") / 255
        below, part = np.divmod(LEVELS * (ranked.shape[1] - 1), 1)
        return np.asarray((1 - part) * ranked[:, below.astype(int)] + part * ranked[:, below.astype(int) + 1])
