"""Extremely randomised trees that predict quantiles of a share between 0 and 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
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
        # A node's left child is the next node. This is how far on its right one is, or a leaf's row of `samples`.
        self.link = np.concatenate([tree.children_right - np.arange(tree.node_count) for tree in trees]).astype(
            np.int32
        )
        is_leaf = self.feature < 0
        self.link[is_leaf] = np.arange(is_leaf.sum())

        # Each leaf keeps a few evenly spaced quantiles of its targets, in steps of 1/255.
        leaves = self.link[forest.apply(inputs) + self.roots].ravel().astype(int)
        ranked = np.sort(leaves * 256 + np.repeat(np.rint(target * 255).astype(int), self.trees)) % 256
        counts = np.bincount(leaves, minlength=is_leaf.sum())
        places = (np.cumsum(counts) - counts)[:, None] + counts[:, None] * (
            np.arange(SAMPLES_PER_LEAF) + 0.5
        ) / SAMPLES_PER_LEAF
        self.samples = ranked.take(places.astype(int)).astype(np.uint8)
        return self

    def predict(self, inputs: Floats) -> Floats:
        ranked = np.sort(self.samples.take(self._leaves(inputs), axis=0).reshape(len(inputs), -1), kind="stable")
        below, part = np.divmod(LEVELS * (ranked.shape[1] - 1), 1)
        return np.asarray(((1 - part) * ranked[:, below.astype(int)] + part * ranked[:, below.astype(int) + 1]) / 255)

    def _leaves(self, inputs: Floats) -> Ints:
        """For each row and tree. All walk down together, and drop out as they arrive."""
        values = inputs.ravel()
        nodes: Ints = np.tile(self.roots, len(inputs))
        starts = np.repeat(np.arange(len(inputs)) * inputs.shape[1], len(self.roots))
        leaves, walking = nodes.copy(), np.arange(len(nodes))
        while len(nodes):
            feature = self.feature.take(nodes)
            if (feature < 0).any():
                leaves[walking] = nodes
                inner = np.flatnonzero(feature >= 0)
                walking, nodes, starts, feature = walking[inner], nodes[inner], starts[inner], feature[inner]
            right = values.take(starts + feature) > self.threshold.take(nodes)
            nodes = nodes + np.where(right, self.link.take(nodes), 1)
        return self.link.take(leaves)
