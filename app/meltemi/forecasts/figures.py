"""The numbers of one answer: on its step, in its unit, and with the chances that are asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meltemi.assets.store import Asset
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast, rounded
from meltemi.read_budget import make_room
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats
from meltemi_models.forecasts.adjustments import adjusted_finely, divides
from meltemi_models.forecasts.forecast import QUANTILES, Forecast
from meltemi_models.forecasts.resampling import SPARSE
from meltemi_models.forecasts.totals import Total
from meltemi_models.forecasts.trajectories import Exceedance, Trajectories, bytes_to_draw, level_name


@dataclass(frozen=True)
class Figures:
    asset: Asset
    record: IssuedForecast
    view: Presentation

    @cached_property
    def own(self) -> Forecast:
        """As it is served on the asset's step and in its unit."""
        return self.record.served(self.view.own)

    @cached_property
    def shown(self) -> Forecast:
        view = self.view
        forecast = self.own if view.shown == view.own else self._paths.on(view.shown)
        return forecast if view.conversion.unit == self.asset.site.unit else forecast.times(view.factors)

    def columns(self) -> dict[str, Floats]:
        """A value for each point."""
        shown, view = self.shown, self.view
        columns = {"value": shown.value, **dict(zip(QUANTILES, shown.quantiles.T, strict=True))}
        if levels := view.options.quantiles:
            asked = self._paths.quantiles(view.shown, levels).T * view.factors
            columns |= {
                name: each for name, each in zip(map(level_name, levels), asked, strict=True) if name not in columns
            }
        columns |= {name: each for name, each in shown.extras.items() if name not in SPARSE or np.isfinite(each).any()}
        return columns | ({"exceedance": self._exceedance.each} if self._exceedance else {})

    def of_period(self) -> Document:
        """What is asked about the period as a whole."""
        view = self.view
        found: Document = {}
        if self._exceedance:
            found["exceedance"] = {"any": self._exceedance.any, "all": self._exceedance.all}
        if view.options.total:
            total = self._own_paths.total(view.shown)
            unit, factor = view.conversion.for_totals(self.asset.site, total.unit)
            found["total"] = Total(unit, total.value * factor, total.quantiles * factor).document()
        return found | ({"samples": rounded(self.samples())} if view.options.samples else {})

    def samples(self) -> Floats:
        """[path, point]."""
        return self._paths.samples(self.view.shown, self.view.options.samples or 0) * self.view.factors

    @cached_property
    def _exceedance(self) -> Exceedance | None:
        threshold = self.view.options.threshold
        return None if threshold is None else self._paths.exceedance(self.view.shown, threshold / self.view.factors)

    @cached_property
    def _own_paths(self) -> Trajectories:
        view = self.view
        if view.options.draws or view.shown.grid.step.length >= self.asset.site.step:
            make_room(bytes_to_draw(view.own, view.shown))
        return self.record.trajectories(self.asset)

    @cached_property
    def _paths(self) -> Trajectories:
        """On a finer step, adjustments are laid over the smooth curve, so that their edges stay sharp."""
        site, record, view = self.asset.site, self.record, self.view
        if not record.adjustments:
            return self._own_paths
        steps, by_model = view.shown.grid.covering(view.own.start, view.own.end), replace(record, adjustments=())
        if not divides(steps, view.own):
            return self._own_paths
        smooth = by_model.trajectories(self.asset).on(steps)
        fine = adjusted_finely(smooth, self.own, record.adjustments, summed=site.is_amount)
        return replace(self._own_paths, forecast=fine)
