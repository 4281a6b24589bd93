"""An operator's corrections, which lie over a model's forecast and leave it as it was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, ratio
from meltemi_models.basics.periods import Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.forecasts.forecast import UNADJUSTED, Forecast

Operation = Literal["add", "scale", "set"]
# No reading is larger, and factors upon factors must not overflow.
MAX_VALUE = 1e12


@dataclass(frozen=True)
class Adjustment:
    """In a unit of energy or volume, an `amount` to add or set is that of one of the forecast's intervals."""

    start: int
    end: int
    operation: Operation
    amount: float
    reason: str = ""

    def shares(self, starts: Ints, ends: Ints) -> Floats:
        """How much of each interval it covers."""
        covered = np.minimum(ends, self.end) - np.maximum(starts, self.start)
        return np.asarray(np.maximum(covered, 0) / (ends - starts))

    def applied(self, table: Floats, shares: Floats, bounds: Floats, sizes: Floats | float = 1.0) -> Floats:
        """To rows of a value and its quantiles. `sizes` is each row's part of the amount."""
        amounts = np.reshape(self.amount * sizes, (-1, 1))
        match self.operation:
            case "add":
                whole = table + amounts
            case "scale":
                whole = table * self.amount
            case "set":
                # Only what is certain can be expected to be on a bound, as a plant that is shut down is.
                is_inside = (bounds[:, :1] < amounts) & (amounts < bounds[:, 1:])
                is_inside &= ~np.isclose(amounts, bounds, rtol=1e-7, atol=0).any(axis=1, keepdims=True)
                whole = amounts + is_inside * (table - table[:, :1])
        # A value that is past a bound already, as an idle turbine's draw is, stays where it is.
        bounded = whole.clip(-MAX_VALUE, MAX_VALUE).clip(
            np.minimum(bounds[:, :1], table), np.maximum(bounds[:, 1:], table)
        )
        return np.asarray(shares[:, None] * bounded + (1 - shares[:, None]) * table)


def adjusted(forecast: Forecast, adjustments: Sequence[Adjustment]) -> Forecast:
    """In the order given, each within the forecast's bounds. The extra `unadjusted` keeps the value before them."""
    period = forecast.period
    reaching = [each for each in adjustments if each.start < period.end and each.end > period.start]
    if not reaching:
        return forecast
    table, touched = _laid_over(forecast, reaching, np.ones(len(period)))
    text = period.grid.clock.text
    notes = (Reason("adjusted", f"Adjusted from {text(e.start)} to {text(e.end)}: {e.reason}") for e in reaching)
    return _with_table(forecast, table, touched).noting(*notes)


def adjusted_finely(fine: Forecast, whole: Forecast, adjustments: Sequence[Adjustment], *, summed: bool) -> Forecast:
    """The model's forecast on steps that divide its own, adjusted so that each of its own still comes to `whole`.

    Drawing the adjusted forecast smoothly would blur the edges, and bend what was set.
    """
    owners = whole.period.edges.searchsorted(fine.period.starts, side="right") - 1
    parts = np.diff(fine.period.edges) / np.diff(whole.period.edges)[owners]
    table, touched = _laid_over(fine, adjustments, parts if summed else np.ones(len(parts)))
    weights, firsts = np.ones(len(parts)) if summed else parts, fine.period.edges.searchsorted(whole.period.starts)

    def totals(rows: Floats) -> Floats:
        return np.asarray(np.add.reduceat(rows * weights[:, None], firsts)[owners])

    # Bounds and parts of intervals leave a remainder. It goes where there is room, first to steps that are unadjusted.
    floor, ceiling = fine.floor[:, None], fine.ceiling[:, None]
    for takers in (~touched, np.ones(len(parts), bool)):
        lacking = _table(whole)[owners] - totals(table)
        room = np.maximum(np.where(lacking > 0, ceiling - table, table - floor), 0)
        portions = np.where(takers[:, None], np.nan_to_num(room, posinf=1), 0)
        table = table + np.nan_to_num(lacking * ratio(portions, totals(portions))).clip(-room, room)
    table[:, 1:].sort(axis=1)
    return replace(_with_table(fine, table, touched), reasons=whole.reasons)


def divides(fine: Period, whole: Period) -> bool:
    return len(fine) > len(whole) and bool(np.isin(whole.edges, fine.edges).all())


def _table(forecast: Forecast) -> Floats:
    return np.column_stack([forecast.value, forecast.quantiles])


def _laid_over(forecast: Forecast, adjustments: Sequence[Adjustment], sizes: Floats) -> tuple[Floats, Mask]:
    table, edges = _table(forecast), forecast.period.edges
    bounds, touched = np.column_stack([forecast.floor, forecast.ceiling]), np.zeros(len(table), bool)
    for each in adjustments:
        rows = slice(edges[1:].searchsorted(each.start, side="right"), edges[:-1].searchsorted(each.end))
        table[rows] = each.applied(
            table[rows], each.shares(edges[:-1][rows], edges[1:][rows]), bounds[rows], sizes[rows]
        )
        touched[rows] = True
    return table, touched


def _with_table(forecast: Forecast, table: Floats, touched: Mask) -> Forecast:
    before = coalesce(forecast.extra(UNADJUSTED), np.where(touched, forecast.value, np.nan))
    return replace(forecast, value=table[:, 0], quantiles=table[:, 1:], extras={**forecast.extras, UNADJUSTED: before})
