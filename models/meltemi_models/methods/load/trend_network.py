"""Monthly load as a trend and a fluctuation, each from its own network."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.features.calendar import harmonics
from meltemi_models.learners.settings import TrainerChoice, Units
from meltemi_models.methods.load.by_year import ByYear, Years


@dataclass
class TrendNetwork(ByYear):
    """The trend is the mean of the last year's log load, and the fluctuation is what that leaves.

    Each network corrects a plain rule: that the trend grows as over the last five years, and that the fluctuation
    is that of the same month in the last four. The second also sees the temperature, if the asset has any.

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    hidden: Units = 3
    trainer: TrainerChoice = "levenberg-marquardt"

    takes_temperature = True

    def learn_years(self, years: Years) -> None:
        from meltemi_models.learners.committee import Committee
        from meltemi_models.learners.network import Network

        network = Network((self.hidden,), trainer=self.trainer, penalty=30)
        trend = years.level(years.rows)
        actual = {"trend": trend, "fluctuation": years.at(years.rows) - trend}
        self.networks = {
            name: Committee(network, random_state=self.seed).fit(inputs, actual[name] - rule)
            for name, (rule, inputs) in _parts(years).items()
        }

    def ahead(self, years: Years) -> Floats:
        parts = [rule + self.networks[name].predict(inputs) for name, (rule, inputs) in _parts(years).items()]
        return np.asarray(np.sum(parts, axis=0))

    def learnt(self) -> dict[str, Any]:
        return {name: each.details([]) for name, each in self.networks.items()}


def _parts(years: Years) -> dict[str, tuple[Floats, Floats]]:
    """The plain rule and the network's inputs, for each part."""
    origins, season, weather = years.origins, years.season, replace(years, load=years.temperature_anomaly)
    level, lead = years.level(origins), (years.rows - origins) / season
    spans = np.clip(origins - season + 1, 1, 5 * season)
    growth = (level - years.level(origins - spans)) * season / spans
    spurt = level - years.level(origins - season) - growth
    innovation = years.at(origins) - years.at(origins - season) - growth
    trend_inputs = [lead, spurt * lead, innovation * np.minimum(lead, 1), weather.level(origins)]

    past, past_anomaly = _fluctuations(years), _fluctuations(weather).mean(axis=0)
    usual, temperature_anomaly = past.mean(axis=0), weather.at(years.rows)
    fluctuation_inputs = [
        past[0] - usual,
        innovation * np.exp(-4 * lead),
        *harmonics(years.angle, 1),
        temperature_anomaly,
        past_anomaly,
    ]
    return {
        "trend": (level + growth * lead, np.column_stack(trend_inputs)),
        "fluctuation": (usual, np.column_stack(fluctuation_inputs)),
    }


def _fluctuations(years: Years) -> Floats:
    """[years back, pair]: at the same time of the last four years."""
    alike = (years.within(years.last_alike - back * years.season) for back in range(4))
    return np.array([years.at(rows) - years.level(rows) for rows in alike])
