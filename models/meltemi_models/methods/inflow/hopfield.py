"""A river's coming months as what an associative memory recalls of the last ones."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import MONTH, YEAR, Period
from meltemi_models.basics.reporting import rounded
from meltemi_models.data.history import History
from meltemi_models.learners.hopfield import Code, HopfieldMemory, Update
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.site import Site

ASSOCIATIONS_SHOWN = 30


@dataclass
class Hopfield(Calibrated):
    """A record is a window of calendar years, with each month's flow as the number of its interval.

    The known months are frozen and the rest of the last year is recalled; later years follow from that one. A month's
    intervals each hold an equal share of its past flows, and the forecast is the middle of the one recalled.

        weight[i, j] = mean(state[i] * state[j]) over the windows;  energy = -state @ weight @ state / 2

    Source: Gavrilov, "Hybrid intelligent systems" (in Russian).
    """

    years: Annotated[int, Field(ge=2, le=12, strict=True, description="The length of a window")] = 3
    intervals: Annotated[int, Field(ge=2, le=16, strict=True, description="Into which a month's flows are cut")] = 8
    code: Annotated[Code, Field(description="plain is binary; in thermometer, near flows have near codes")] = (
        "thermometer"
    )
    update: Annotated[Update, Field(description="The order in which neurons are updated")] = "ordered"
    starts: Annotated[int, Field(ge=1, le=100, strict=True, description="Of which the lowest energy wins")] = 10

    def unsuited(self, site: Site) -> str | None:
        return f"needs a step of a month or more, and this asset's is {site.resolution}" if site.step < MONTH else None

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - (self.years + 1) * YEAR

    def learn(self, history: History) -> None:
        flows = _calendar_years(history, history.span.first, history.span.stop)
        if not np.isfinite(flows).any(axis=0).all():
            raise NotEnoughHistoryError("this method needs a reading for every month of the year")
        self.edges = np.nanquantile(flows, np.linspace(0, 1, self.intervals + 1), axis=0).T
        numbers = np.pad(self._numbers(flows), ((max(self.years - len(flows), 0), 0), (0, 0)), constant_values=np.nan)
        records = sliding_window_view(numbers.ravel(), self.years * flows.shape[1])[:: flows.shape[1]]
        self.memory = HopfieldMemory(self.intervals, self.code, self.update, self.starts, self.seed).fit(records)

    def estimate(self, history: History, period: Period) -> Estimate:
        season = len(self.edges)
        first = (history.span.stop // season - self.years + 1) * season
        numbers = self._numbers(_calendar_years(history, first, period.stop))
        for year in range(len(numbers) - self.years + 1):
            window = numbers[year : year + self.years]
            window[:] = self.memory.complete(window.ravel()).reshape(window.shape)
        middles = (self.edges[:, :-1] + self.edges[:, 1:]) / 2
        return Estimate(middles[period.numbers % season, numbers.ravel()[period.numbers - first].astype(int)])

    def learnt(self) -> dict[str, Any]:
        season, strengths = len(self.edges), np.triu(self.memory.associations())
        fields = [
            {"year": field // season - self.years + 1, "month": field % season * 12 // season + 1}
            for field in range(len(strengths))
        ]
        # Only the last year is ever recalled, so its associations are those that count.
        strengths[:, :-season] = 0
        strongest = np.argsort(-np.abs(strengths), axis=None, kind="stable")[:ASSOCIATIONS_SHOWN]
        associations = [
            {"from": fields[source], "to": fields[target], "weight": rounded(strengths[source, target])}
            for source, target in zip(*np.unravel_index(strongest, strengths.shape), strict=True)
            if strengths[source, target]
        ]
        return {
            "neurons": len(self.memory.weights),
            "interval_edges": rounded(self.edges),
            "associations": associations,
        }

    def _numbers(self, flows: Floats) -> Floats:
        return np.where(np.isfinite(flows), (flows[..., None] > self.edges[:, 1:-1]).sum(axis=-1), np.nan)


def _calendar_years(history: History, first: int, stop: int) -> Floats:
    """[year, month], for the years that hold these intervals."""
    season = round(YEAR / history.site.step)
    return history.target_in(history.span.between(first - first % season, stop + -stop % season)).reshape(-1, season)
