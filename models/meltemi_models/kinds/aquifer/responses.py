"""How the ground delays and smooths each stress. Arrays are [day, weather year, ...]."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, year_angle
from meltemi_models.basics.variables import is_pumping
from meltemi_models.features.calendar import named_harmonics
from meltemi_models.features.filters import linear_reservoir
from meltemi_models.features.soil import Soils
from meltemi_models.kinds.aquifer.stresses import WEATHER, Stresses

RECHARGE_DAYS = (2, 6, 18, 54, 160, 480)
DEFICIT_DAYS = (6, 30, 160)
STAGE_DAYS = (3, 10, 30, 100)
PUMPING_DAYS = (2, 10, 50, 150, 500)
# Metres of head for each of the columns that come from the soil, in their order. Of a millimetre of recharge, each
# plain store holds about as much as would raise a column of water by a millimetre and a half.
USUAL_WEIGHTS = np.array([0.003, 0.009, 0, 0.027, 0, 0.08, 0, 0.24, 0, 0.24, 0, 0, 0, 0.2])
BUCKET_COLUMNS = len(USUAL_WEIGHTS)
# mm a day.
USUAL_EVAPORATION, USUAL_RECHARGE = 1.5, 0.8
Stores = dict[str, Floats]


@dataclass
class Responses:
    """Runs over consecutive days. Each store goes on from `state`, or else starts at its input's early mean.

    Afterwards `state` holds the stores as they stood before the row `keep_before`: by default, at the end.
    """

    stresses: Stresses
    days: Ints
    soils: Soils
    state: Stores
    keep_before: int | None = None

    def run(self) -> Self:
        nothing = np.zeros_like(next(iter(self.stresses.values()), np.zeros((len(self.days), 1))))
        self.rain = self.stresses.get("precipitation", nothing)
        self.evaporation = self.stresses.get("evaporation", nothing + USUAL_EVAPORATION)
        start = {name: self.state.get(name, np.asarray(usual)) for name, usual in (("fill", 0.7), ("pack", 0.0))}
        self.fluxes = self.soils.run(self.rain, self.evaporation, self.stresses.get("temperature"), **start)
        self._keep("fill", start["fill"], self.fluxes.fill)
        self._keep("pack", start["pack"], self.fluxes.pack)
        return self

    def _keep(self, key: str, start: Floats, values: Floats) -> None:
        self.state[key] = start if self.keep_before == 0 else values[: self.keep_before][-1].copy()

    def _store(self, name: str, values: Floats, time: float, usual: float | None = None) -> Floats:
        key, early = f"{name} {time}", values[:1095]
        if (start := self.state.get(key)) is None:
            # A few weeks may all be wet or dry, and say little of the months that filled the store.
            prior = 0 if usual is None else max(365 - len(early), 0)
            start = (early.sum(axis=0) + prior * (usual or 0)) / (len(early) + prior)
        output = linear_reservoir(values, time, start)
        self._keep(key, start, output)
        return output

    def linear(self, rows: Ints | slice = slice(None)) -> Floats:
        """[day, weather year, soil, column]: columns that can only raise the head, with pumping last and negated."""
        fluxes, columns = self.fluxes, {}
        for time in RECHARGE_DAYS:
            once = self._store("recharge", fluxes.recharge, time, USUAL_RECHARGE)
            columns[f"recharge {time}d"] = once[rows]
            if RECHARGE_DAYS[0] < time < RECHARGE_DAYS[-1]:
                columns[f"delayed recharge {time}d"] = self._store("seepage", once, time)[rows]
        for time in DEFICIT_DAYS:
            columns[f"unmet evaporation {time}d"] = -self._store("unmet", fluxes.unmet, time)[rows]
        columns["soil moisture"] = fluxes.fill[rows]
        shared = {}
        if (stage := self.stresses.get("river_stage")) is not None:
            shared = {"stage": stage} | {f"stage {time}d": self._store("stage", stage, time) for time in STAGE_DAYS}
        for name in filter(is_pumping, self.stresses):
            shared |= {f"{name} {time}d": -self._store(name, self.stresses[name], time) for time in PUMPING_DAYS}
        return _stacked(columns | {name: column[rows][..., None] for name, column in shared.items()})

    def for_learners(self, lowest_stage: float, stage_spread: float, *, seasonal: bool) -> Floats:
        """[day, weather year, input]. Never pumping: a learner given it often gets the sign wrong."""
        fluxes = self.fluxes
        recharge, unmet, fill, water, pack = (
            x.mean(axis=-1) for x in (fluxes.recharge, fluxes.unmet, fluxes.fill, fluxes.water, fluxes.pack)
        )
        sources = {
            "mean recharge": (recharge, RECHARGE_DAYS),
            "mean unmet": (unmet, (30,)),
            "water": (water, (2, 6, 18, 54)),
            "surplus": (self.rain - self.evaporation, (18, 54, 160)),
            "evaporation": (self.evaporation, (6, 30)),
        }
        sources |= {
            name: (x, (6, 30))
            for name, x in self.stresses.items()
            if name == "temperature" or not (name in WEATHER or is_pumping(name))
        }
        columns = {"soil moisture": fill, "log snow": np.log1p(pack)}
        columns |= named_harmonics("year", year_angle(self.days * DAY)[:, None], int(seasonal))
        if (stage := self.stresses.get("river_stage")) is not None:
            columns["log stage"] = np.log(np.maximum(stage - lowest_stage, 0) + 0.3 * stage_spread)
            sources["log stage"] = (columns["log stage"], STAGE_DAYS)
        for name, (values, times) in sources.items():
            columns |= {f"{name} {time}d": self._store(name, values, time) for time in times}
        return _stacked(columns)


def _stacked(columns: dict[str, Floats]) -> Floats:
    return np.stack(np.broadcast_arrays(*columns.values()), axis=-1)
