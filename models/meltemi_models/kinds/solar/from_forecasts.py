"""Solar output from the weather, learnt from past forecasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, MINUTE
from meltemi_models.forecasts.forecast import MEDIAN
from meltemi_models.kinds.solar.baseline import index_quantiles, mean_index
from meltemi_models.kinds.solar.features import SolarFeatures
from meltemi_models.kinds.solar.plant import Plant
from meltemi_models.learners.imputer import Imputer
from meltemi_models.learners.quantile_forest import QuantileForest
from meltemi_models.learners.quantile_network import QuantileNetworks

MIN_ROWS, MAX_ROWS = 60, 6000
# Rows that are closer than this say much the same, and only some of them are learnt from.
ROW_SECONDS = 30 * MINUTE
# The learners take shares up to 1, and the edge of a cloud gives more than a clear sky.
MAX_INDEX = 1.6
SEASONAL_DAYS = 150
# The networks' inputs are blurred by a whole deviation at so many days, and less by the root of any more.
NOISE_DAYS = 25
# A few weeks make every learner too sure. Bands widen by this over the days learnt from, and by half at most.
WIDENING_DAYS = 10
# How narrow the first guess is that the networks correct.
CONCENTRATION = 12


@dataclass
class SolarLearners:
    """A quantile forest and small networks, which predict output as a share of the clear sky's."""

    seed: int

    def fit(self, plant: Plant, rows: Ints) -> Self:
        random = np.random.default_rng(self.seed)
        self.days = len(np.unique(plant.period.starts[rows] // DAY))
        self.features = SolarFeatures.of(plant, rows, seasonal=self.days >= SEASONAL_DAYS)
        count = np.clip(len(rows) * plant.history.site.step // ROW_SECONDS, MIN_ROWS, MAX_ROWS)
        rows = np.sort(random.permutation(rows)[:count])
        columns, scale = self.features.transform(plant, rows, seen_at_gates(plant, rows))
        table, index = np.column_stack(list(columns.values())), np.minimum(plant.share[rows] / scale / MAX_INDEX, 1)
        self.imputer = Imputer().fit(table)
        inputs = self.imputer.transform(table)
        self.forest = QuantileForest(trees=40, min_leaf=5, feature_share=0.3, seed=self.seed).fit(inputs, index)
        # An error costs as much as there is to deliver, so noon is drawn more often than dawn.
        drawn = random.choice(len(rows), 8 * len(rows), p=scale / scale.sum())
        self.networks = QuantileNetworks(3, (32,), 800, noise=np.sqrt(NOISE_DAYS / self.days), seed=self.seed)
        self.networks.fit(inputs[drawn], index[drawn], _first_guess(columns)[drawn])
        return self

    def predict(self, plant: Plant, rows: Ints, seen: Ints) -> Floats:
        """Quantiles of the share of capacity in some rows, given the last row that each has `seen`."""
        columns, scale = self.features.transform(plant, rows, seen)
        inputs = self.imputer.transform(np.column_stack(list(columns.values())))
        index = (self.forest.predict(inputs) + self.networks.predict(inputs, _first_guess(columns))) / 2
        median = index[:, MEDIAN, None]
        index = median + (index - median) * (1 + min(WIDENING_DAYS / self.days, 0.5))
        return np.asarray(np.clip(MAX_INDEX * index * scale[:, None], 0, plant.ceiling))


def _first_guess(columns: dict[str, Floats]) -> Floats:
    return index_quantiles(mean_index(columns["index"]), CONCENTRATION) / MAX_INDEX


def seen_at_gates(plant: Plant, rows: Ints) -> Ints:
    """For each row, the last one whose reading had arrived by the gate of its day."""
    site, period = plant.history.site, plant.period
    gates = site.market.gates(site.delivery_days_of(period.starts[rows]))
    return np.maximum(site.grid.number(gates - site.delay) - 1 - period.first, 0)
