"""Load as on the most similar recent days."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from meltemi_models.basics.arrays import Floats, Ints, coalesce, mean_of_known
from meltemi_models.basics.reporting import rounded
from meltemi_models.learners.settings import TrainerChoice, Units
from meltemi_models.methods.load.by_day import BySlot, Features
from meltemi_models.methods.load.origin_view import FIRST_OF_WEEKEND, OriginView, day_mean

if TYPE_CHECKING:
    from meltemi_models.learners.network import Network

TRAITS = ("day_off", "saturday", "mean_temperature", "greatest_temperature", "least_temperature", "age")


@dataclass
class SimilarDay(BySlot):
    """The mean of the nearest past days by a weighted Euclidean norm, corrected by a network.

    The weights are those under which the norm best tells how much two days' loads differ. The network sees how the
    temperature, and the load up to the origin, differ from those around the similar days.

        distance(day, past) ** 2 = sum(weight[trait] * (day[trait] - past[trait]) ** 2)

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    neighbours: Annotated[int, Field(ge=1, le=20, strict=True, description="How many similar days are averaged")] = 5
    search_days: Annotated[int, Field(ge=21, le=400, strict=True, description="How far back they are sought")] = 60
    hidden: Units = 8
    trainer: TrainerChoice = "levenberg-marquardt"

    @property
    def days_seen(self) -> int:
        return self.search_days + super().days_seen

    def learn_days(self, view: OriginView) -> None:
        from scipy.optimize import nnls  # slow to import

        past, contrasts = self._candidates(view)
        unlike = mean_of_known((view.table.load[past] - view.actual[:, None]) ** 2, axis=2)
        pairs = np.isfinite(unlike) & (past >= 0)
        self.weights = nnls(np.column_stack([contrasts[pairs], np.ones(pairs.sum())]), unlike[pairs])[0][:-1]
        super().learn_days(view)

    def inputs(self, view: OriginView) -> Features:
        table, (past, contrasts) = view.table, self._candidates(view)
        usable = (past >= 0) & np.isfinite(mean_of_known(table.load, axis=1))[past]
        nearest = np.argsort(np.where(usable, contrasts @ self.weights, np.inf), kind="stable")[:, : self.neighbours]
        back = np.take_along_axis(np.where(usable, view.days - past, len(table.load)), nearest, axis=1) * table.slots

        def then(values: Floats, cells: Ints) -> Floats:
            """The mean at the cells that stand to the similar days as these do to the day forecast."""
            shifted = cells[:, None] - back[..., None]
            return mean_of_known(np.where(shifted >= 0, values.take(shifted, mode="clip"), np.nan), axis=1)

        def excess(cells: Ints) -> Floats:
            """How much further above the usual the load was than around the similar days."""
            usual = view.usual_at(np.maximum(cells[:, None] - back[..., None], 0).reshape(len(back), -1))
            there = then(table.load, cells) - usual.reshape(*back.shape, -1).mean(axis=1)
            return np.asarray(view.departure_at(cells) - np.nan_to_num(there))

        temperature = view.temperature_at(view.cells)
        warmer = np.nan_to_num(temperature - then(table.temperature, view.cells))
        return {
            "similar_days": coalesce(then(table.load, view.cells), view.usual) - view.usual,
            "load_now": excess(view.origins) * view.nearness(8),
            "last_day": excess(view.last(1)),
            "temperature": temperature,
            "warmer": warmer,
            "warmer_all_day": day_mean(warmer),
            "usual_load": view.usual,
        }

    def reference(self, view: OriginView, inputs: Features) -> Floats:
        return view.usual + inputs["similar_days"]

    def make_learner(self) -> "Network":
        from meltemi_models.learners.network import Network

        return Network((self.hidden,), trainer=self.trainer, penalty=1, random_state=self.seed)

    def learnt(self) -> dict[str, Any]:
        return {"norm_weights": dict(zip(TRAITS, rounded(self.weights), strict=True))} | super().learnt()

    def _candidates(self, view: OriginView) -> tuple[Ints, Floats]:
        """The days that had ended by each anchor, and the squared difference in each trait, as [row, day, trait]."""
        table, temperature = view.table, view.table.temperature
        kinds = (table.calendar.off[:-1], table.day_types == FIRST_OF_WEEKEND)
        traits = np.column_stack([*kinds, temperature.mean(axis=1), temperature.max(axis=1), temperature.min(axis=1)])
        past = np.maximum((view.anchors + 1) // table.slots - 1 - np.arange(self.search_days), -1)
        return past, np.dstack([(traits[past] - traits[view.days]) ** 2, view.days - past])
