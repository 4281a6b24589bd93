"""Load by fuzzy rules that a person can read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from meltemi_models.methods.load.by_day import BySlot, Features
from meltemi_models.methods.load.origin_view import OriginView

if TYPE_CHECKING:
    from meltemi_models.learners.anfis import Anfis


@dataclass
class FuzzyRules(BySlot):
    """ANFIS on three lags, and on the temperature at the hour and on the last day. Loads are departures from usual.

        load = sum(strength[rule] * linear[rule](inputs)) / sum(strength[rule])

    Source: "A neural network model and models based on fuzzy sets", a chapter in Russian whose copy names no author.
    """

    rules: Annotated[int, Field(ge=1, le=20, strict=True, description="The most rules")] = 8

    def inputs(self, view: OriginView) -> Features:
        return {
            "load_now": view.departure_at(view.origins) * view.nearness(8),
            "last_day": view.departure_at(view.last(1)),
            "last_week": view.departure_at(view.last(7)),
            "temperature": view.temperature_at(view.cells),
            "temperature_last_day": view.temperature_at(view.last(1)),
        }

    def make_learner(self) -> "Anfis":
        from meltemi_models.learners.anfis import Anfis

        return Anfis(self.rules, random_state=self.seed)
