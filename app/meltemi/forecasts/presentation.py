"""The intervals, step and unit in which a forecast is shown."""

from dataclasses import dataclass, replace
from functools import cached_property

from meltemi.assets.store import Asset
from meltemi.forecasts.options import Options
from meltemi.forecasts.units import OutputConversion
from meltemi.problems import Invalid
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, Grid, Period, step_of
from meltemi_models.forecasts.trajectories import check_options
from meltemi_models.issuing import MAX_INTERVALS


@dataclass(frozen=True)
class Presentation:
    """The intervals to show, and the asset's own intervals that they are made from."""

    shown: Period
    own: Period
    conversion: OutputConversion
    options: Options
    gate_at: int | None = None

    def __post_init__(self) -> None:
        check_options(self.own, self.shown, self.options.quantiles, self.options.samples)

    @staticmethod
    def of(asset: Asset, start: int, end: int, options: Options) -> "Presentation":
        grid, resolution = asset.site.grid, options.resolution
        shown = _tiling(Grid(grid.clock, step_of(resolution)), start, end) if resolution else grid.covering(start, end)
        if len(shown) > MAX_INTERVALS:
            raise Invalid.field("end", f"the period is too long: an answer holds at most {MAX_INTERVALS:,} intervals")
        own = grid.covering(shown.start, shown.end)
        return Presentation(shown, own, OutputConversion.of(asset.site, options.unit), options)

    @staticmethod
    def of_day(asset: Asset, day: int, options: Options) -> "Presentation":
        site, resolution = asset.site, options.resolution
        shown = own = site.delivery_day(day)
        if resolution is not None and resolution != site.resolution:
            step = step_of(resolution)
            if step.length > max(DAY, site.step):
                raise Invalid.field("resolution", "is longer than the delivery day: ask for a longer period")
            # Steps are counted on the market's clock, so that they tile its day.
            shown = Grid(site.market.clock if site.step < DAY else site.clock, step).covering(*site.market.bounds(day))
            own = site.grid.covering(shown.start, shown.end)
        return Presentation(shown, own, OutputConversion.of(site, options.unit), options, asset.gate_of(day))

    def within(self, whole: Period) -> "Presentation":
        """Without the longer steps that a forecast holds only part of."""
        shown = self.shown
        shown = shown.between(shown.first + (shown.start < whole.start), shown.stop - (shown.end > whole.end))
        if not len(shown):
            raise Invalid.field("resolution", "is longer than the forecast")
        return replace(self, shown=shown, own=whole.grid.covering(shown.start, shown.end))

    @cached_property
    def factors(self) -> Floats:
        """From the asset's unit to the answer's, for each interval that is shown."""
        return self.conversion.factors(self.shown)


def _tiling(grid: Grid, start: int, end: int) -> Period:
    """Steps are counted from the start, if they then fill the period. Otherwise they are the calendar's."""
    moved = grid.starting_at(start).covering(start, end)
    if (moved.start, moved.end) == (start, end):
        return moved
    if grid.step.months > 1:
        raise Invalid.field("resolution", f"the period must start with a month, and hold whole steps of {grid.step}")
    return grid.covering(start, end)
