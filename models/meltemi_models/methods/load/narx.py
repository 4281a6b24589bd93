"""Load from its own lags and the weather, by any learner."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from meltemi_models.learners.settings import TrainerChoice, Units
from meltemi_models.methods.load.by_day import BySlot, Features
from meltemi_models.methods.load.origin_view import FIRST_OF_WEEKEND, REST, OriginView, day_mean
from meltemi_models.site import Site

if TYPE_CHECKING:
    from meltemi_models.learners.standardised import Standardised

LearnerName = Literal["network", "elman", "radial-basis", "random-weights", "hierarchical-som", "anfis", "svr"]


@dataclass
class Narx(BySlot):
    """A nonlinear autoregression with weather. It forecasts each lead directly, from the lags known at the origin.

    With `lagged_errors` it is an NNARMAX in two stages: the last errors of a first model are inputs of the second.

        load[t] = usual[t] + f(lagged loads, weather[t], calendar[t], lagged errors)

    Source: Stamatakis, "Forecasting electric load with neural networks and genetic algorithms" (diploma thesis in
    Greek, Technical University of Crete), chapter 4.
    """

    learner: Annotated[LearnerName, Field(description="What maps the inputs to load")] = "network"
    trainer: TrainerChoice = "levenberg-marquardt"
    hidden: Units = 10
    lagged_errors: Annotated[bool, Field(strict=True, description="Also learn from the latest errors")] = False

    weather_seen = ""

    def learn_days(self, view: OriginView) -> None:
        self.first_stage = replace(self, lagged_errors=False) if self.lagged_errors else None
        if self.first_stage:
            self.first_stage.learn_days(view)
        super().learn_days(view)

    def inputs(self, view: OriginView) -> Features:
        table, last_day, now = view.table, view.last(1), view.departure_at(view.origins)
        day_type = table.day_types[view.days]
        inputs = {
            "load_now": now * view.nearness(4),
            "load_now_lasting": now * view.nearness(36),
            "last_day": view.departure_at(last_day),
            "last_day_mean": day_mean(view.departure_at(last_day)),
            "last_week": view.departure_at(view.last(7)),
            "usual_load": view.usual,
            "hour_sine": np.sin(view.hour_angle),
            "hour_cosine": np.cos(view.hour_angle),
            "saturday": 1.0 * (day_type == FIRST_OF_WEEKEND),
            "sunday_or_holiday": 1.0 * (day_type == REST),
            "after_day_off": 1.0 * table.calendar.off[view.days - 1],
        }
        for group, values in table.weather.items():
            inputs[group] = values.take(view.cells, mode="clip")
            inputs[f"{group}_last_day"] = values.take(last_day, mode="clip")
        if any(group.startswith("temperature") for group in table.weather):
            inputs["temperature_day_mean"] = day_mean(view.temperature_at(view.cells))
            inputs["temperature_before"] = view.temperature_at(view.cells - max(table.slots // 8, 1))
            inputs["temperature_now"] = view.temperature_at(view.origins)
            inputs["temperature_usual"] = view.usual_temperature
        if self.first_stage:
            days = np.arange(int(view.anchors.max()) // table.slots + 1)
            each_midnight = OriginView.of(table, days, days * table.slots - 1)
            errors = np.append(np.nan_to_num(each_midnight.actual - self.first_stage.profiles(each_midnight)), 0)
            inputs["error_now"] = errors.take(view.origins, mode="clip") * view.nearness(12)
            inputs["error_last_day"] = errors.take(last_day, mode="clip")
        return inputs

    def unsuited(self, site: Site) -> str | None:
        taken = {"network": ("hidden", "trainer"), "elman": ("hidden",)}.get(self.learner, ())
        idle = [
            name for name in ("hidden", "trainer") if name not in taken and getattr(self, name) != getattr(Narx, name)
        ]
        return f"takes no {idle[0]} with the learner {self.learner}" if idle else super().unsuited(site)

    def make_learner(self) -> "Standardised":
        from meltemi_models.learners import anfis, elman, network, read_out, som, support_vectors

        learners: dict[LearnerName, Standardised] = {
            "network": network.Network((self.hidden,), trainer=self.trainer, penalty=1),
            "elman": elman.Elman(self.hidden, steps=3, penalty=1),
            "radial-basis": read_out.RadialBasis(200),
            "random-weights": read_out.RandomWeights(400),
            "hierarchical-som": som.HierarchicalSom(14),
            "anfis": anfis.Anfis(),
            "svr": support_vectors.SupportVectors(),
        }
        learners[self.learner].random_state = self.seed
        return learners[self.learner]
