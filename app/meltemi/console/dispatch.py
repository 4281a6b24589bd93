"""A delivery day at the desk: its adjustments, its submissions, and how it has moved since."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import sqlalchemy as sa
from fastapi import Depends

from meltemi.adjustments.schemas import AdjustmentRequest
from meltemi.adjustments.store import draft_of, list_adjustments
from meltemi.assets.store import Asset
from meltemi.charts import (
    GREEN,
    PINK,
    banded,
    chart,
    line,
    offsets_where_repeated,
    readings_line,
    target_axis,
    time_axis,
)
from meltemi.console.issues import REFUSALS, IssueQuery, bands, column, decimals_of, refusal, times
from meltemi.console.rendering import Number, Text
from meltemi.console.timeline import extent_of, shade, unadjusted_line
from meltemi.deployment import Deployment
from meltemi.forecasts.movement import movements
from meltemi.forecasts.serving import routine_period
from meltemi.forecasts.standing import Wanted, submitted_records
from meltemi.measurements.actuals import actuals
from meltemi.problems import NotFound
from meltemi.submissions.store import list_submissions
from meltemi.web import Document, bounds
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, Period, date_of
from meltemi_models.forecasts.daily import energy_unit
from meltemi_models.forecasts.forecast import UNADJUSTED
from meltemi_models.site import Site

# An adjustment can run on to the end of any of this many later days.
LATER_DAYS = 14
LISTED_SUBMISSIONS = 20


@dataclass(frozen=True)
class AdjustmentForm:
    """In words that cannot be misread as a factor, or as having the other sign."""

    start: Text = None
    end: Text = None
    how: Literal["lower", "raise", "percent_less", "percent_more", "set"] = "lower"
    amount: Number = None
    reason: str = ""

    def request(self, amount: float) -> AdjustmentRequest:
        terms = {
            "lower": {"add": -amount},
            "raise": {"add": amount},
            "percent_less": {"scale": (100 - amount) / 100},
            "percent_more": {"scale": (100 + amount) / 100},
            "set": {"set": amount},
        }[self.how]
        return AdjustmentRequest.model_validate({"start": self.start, "end": self.end, "reason": self.reason, **terms})


Drafted = Annotated[AdjustmentForm, Depends()]


def dispatch_view(deployment: Deployment, asset: Asset, chosen: IssueQuery, form: AdjustmentForm, now: int) -> Document:
    site, day, view = asset.site, chosen.day(asset, now), chosen.dates(asset, now)
    try:
        served = chosen.document(deployment, asset, now)
        shown = chosen.listed(deployment, asset, now) if site.step >= DAY else served
    except REFUSALS as error:
        return view | {"absence": str(error)}
    period = site.grid.covering(*bounds(shown["start"], shown["end"], site.clock))
    with deployment.database.read() as connection:
        actual, submitted = actuals(connection, asset, period, now=now), _submitted(connection, asset, day, period)
        moved = [each for each in movements(connection, [asset], now)[asset.key] if each.day == day]
        view["adjustments"] = list_adjustments(connection, asset, reaching=(period.start, period.end), withdrawn=True)
        view["submissions"] = list_submissions(connection, asset, day, limit=LISTED_SUBMISSIONS)
    reference = _at_gate(deployment, asset, chosen, now) if submitted is None else submitted
    if reference is not None:
        against = "at the gate" if submitted is None else "submitted"
        view |= {"against": against, "reference": reference, "changes": _changes(shown, reference)}
    view |= _previewed(deployment, asset, chosen, form, shown, now) | _choices_of_time(site, day, period, now)
    return view | {
        "forecast": served,
        "decimals": decimals_of(shown),
        "movement": moved[0] if moved else None,
        "issued_late": site.clock.parse(served["issued_at"]) > asset.gate_of(day),
        "afresh": {"start": site.clock.text(now), "end": site.clock.text(routine_period(asset, now).end)},
        "gate_in": asset.gate_of(day) - now,
        "energy_unit": energy_unit(site),
        "chart": _chart(site, period, shown, actual, view),
    }


def _previewed(
    deployment: Deployment, asset: Asset, chosen: IssueQuery, form: AdjustmentForm, shown: Document, now: int
) -> Document:
    """What the form would do, with the request that saves it; or why the API would refuse that."""
    if form.amount is None:
        return {}
    try:
        request = form.request(form.amount)
        draft = draft_of(asset, request, now)
    except REFUSALS as error:
        return {"refusal": refusal(error)}
    preview = chosen.listed(deployment, asset, now, draft=draft)
    moved_most = max(column(preview, "value") - column(shown, "value"), key=abs)
    return {
        "request": request.model_dump(exclude_none=True),
        "draft": draft,
        "preview": preview,
        "moved_most": moved_most,
    }


def _chart(site: Site, period: Period, shown: Document, actual: Floats, view: Document) -> Document:
    x, value, shapes = times(shown), column(shown, "value"), []
    traces = banded(x, value, bands(shown), "forecast", **offsets_where_repeated(site, period.starts))
    traces += unadjusted_line(x, value, column(shown, UNADJUSTED))
    if view.get("changes"):
        traces.append(line(x, view["reference"], view["against"], line={"color": PINK, "width": 1.5}))
    if np.isfinite(actual).any():
        traces.append(readings_line(site, x, actual))
    if draft := view.get("draft"):
        # Under the forecast, so that it shows only where it differs.
        traces.append(line(x, column(view["preview"], "value"), "if you save this", line={"color": GREEN}, zorder=-1))
        shapes.append(shade(site, draft.start, draft.end, GREEN))
    along = time_axis(site, range=extent_of(site, period))
    return chart("The schedule", traces, along, target_axis(site), shapes=shapes, hovermode="x unified")


def _at_gate(deployment: Deployment, asset: Asset, chosen: IssueQuery, now: int) -> Floats | None:
    at_gate = replace(chosen, issue="gate")
    if asset.site.step < DAY and at_gate.as_of(asset, now):
        with suppress(NotFound):
            return column(at_gate.document(deployment, asset, now), "value")
    return None


def _submitted(connection: sa.Connection, asset: Asset, day: int, shown: Period) -> Floats | None:
    """On the asset's own step and in its unit, whatever the market took."""
    own = asset.site.delivery_day(day)
    (record,) = submitted_records(connection, [Wanted(asset, own)])
    if record is None:
        return None
    values = np.full(len(shown), np.nan)
    values[own.rows_in(shown)] = record.served(own).value
    return values


def _changes(current: Document, reference: Floats) -> list[tuple[str, float, float]]:
    """The time, and the value then and now, of each interval that differs by as much as is shown."""
    values = column(current, "value")
    differing = np.flatnonzero(np.abs(values - reference).round(decimals_of(current)) > 0)
    return [(current["points"][row]["time"], reference[row], values[row]) for row in differing]


def _choices_of_time(site: Site, day: int, shown: Period, now: int) -> Document:
    """Where an adjustment can start and end. Whole instants, so that a repeated hour can be chosen too."""
    edges = shown.edges[max(site.grid.number(now) - shown.first, 0) :]
    later = [site.market.bounds(each) for each in range(day + 1, day + 1 + LATER_DAYS * (site.step < DAY))]
    return {
        "edges": site.clock.texts(edges) if len(edges) > 1 else [],
        "later_ends": {site.clock.text(end): date_of(site.market.days.number(start)) for start, end in later},
    }
