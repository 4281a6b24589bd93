"""Two small networks for load whose weights are found by a population."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from meltemi_models.basics.periods import DAY, year_angle
from meltemi_models.learners.settings import Rounds, Units
from meltemi_models.methods.load.by_day import BySlot, Features
from meltemi_models.methods.load.origin_view import OriginView

if TYPE_CHECKING:
    from meltemi_models.learners.network import Network


@dataclass
class GeneticNetwork(BySlot):
    """From the hour's temperature, and the usual load of that hour and the one before.

    The last is given as the rise between the two, since a search by bits cannot cancel two large weights.

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    hidden: Units = 6
    generations: Rounds = 400
    choose_structure: Annotated[bool, Field(strict=True, description="Also drop inputs and hidden units")] = True

    max_rows = 3000

    def inputs(self, view: OriginView) -> Features:
        return {
            "temperature": view.temperature_at(view.cells),
            "usual_load": view.usual,
            "usual_rise": view.usual - view.earlier(1).usual,
        }

    def make_learner(self) -> "Network":
        from meltemi_models.learners.network import Network

        return Network(
            (self.hidden,),
            trainer="genetic",
            epochs=self.generations,
            choose_structure=self.choose_structure,
            random_state=self.seed,
        )


@dataclass
class SwarmNetwork(BySlot):
    """From the hour's load on the last two days, the day's least temperature, the day and the month.

    The day is whether it is one off, and the month is the place in the year, as a sine and a cosine.

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    hidden: Units = 5
    iterations: Rounds = 400

    max_rows = 3000

    def inputs(self, view: OriginView) -> Features:
        calendar = view.table.calendar
        season = year_angle(calendar.days[view.days] * DAY) * (self.days_learnt >= 365)
        return {
            "last_day": view.departure_at(view.last(1)),
            "day_before": view.departure_at(view.last(1) - view.table.slots),
            "least_temperature": view.temperature_at(view.cells).min(axis=1, keepdims=True),
            "day_off": calendar.off[view.days] * 1.0,
            "month_sine": np.sin(season),
            "month_cosine": np.cos(season),
        }

    def learn_days(self, view: OriginView) -> None:
        self.days_learnt = len(view.table.load)
        super().learn_days(view)

    def make_learner(self) -> "Network":
        from meltemi_models.learners.network import Network

        return Network((self.hidden,), trainer="swarm", epochs=self.iterations, random_state=self.seed)
