"""Why a forecast is what it is, as a sentence and a chart."""

import logging
from typing import Literal

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.charts import BLUE, GREEN, GREY, ORANGE, PINK, axis, bars, chart, line, time_axis
from meltemi.console.issues import column, refusal, times
from meltemi.deployment import Deployment
from meltemi.failures import as_problem
from meltemi.forecasts.finding import newest_covering
from meltemi.insights.explanations import explanation
from meltemi.submissions.store import list_submissions
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats
from meltemi_models.explaining.wording import words
from meltemi_models.site import Site

log = logging.getLogger(__name__)
Comparison = Literal["before", "previous", "gate", "submitted"]
# Each member is forecast several times over, so a larger portfolio is explained only when that is asked for.
MAX_PARTS_UNASKED = 4
# A cause is drawn if it ever reaches this share of the greatest.
DRAWN_SHARE = 0.01
COLOURS = (BLUE, ORANGE, GREEN, PINK, "#d9b400", "#7e6bd9", "#8c5a3c", "#56c4d6")


def explanation_view(
    deployment: Deployment, asset: Asset, caller: Caller, shown: Document, day: int, against: Comparison | None
) -> Document:
    """Of a stored forecast, for the period that is shown of it."""
    with deployment.database.read() as connection:
        others = _other_issues(connection, asset, shown, day)
    view: Document = {"offered": ["before", *others], "against": against if against in others else "before"}
    if against is None and len(asset.parts) > MAX_PARTS_UNASKED:
        return view
    try:
        found = explanation(deployment, caller, shown["id"], others.get(view["against"]), shown["start"], shown["end"])
    except Exception as error:
        # The forecast is what the visitor came for, so it is shown whatever befalls its explanation.
        if problem := as_problem(error):
            return view | {"refusal": refusal(problem)}
        log.exception("the forecast %s could not be explained", shown["id"])
        return view | {"refusal": {"message": "the service failed, and its log has the cause"}}
    return view | {"summary": found.summary, "notes": found.notes, "charts": _charts(asset.site, found.model_dump())}


def _other_issues(connection: sa.Connection, asset: Asset, shown: Document, day: int) -> dict[Comparison, str]:
    """The ids of the day's other issues that are worth comparing with."""
    period, issued = asset.site.delivery_day(day), asset.site.clock.parse(shown["issued_at"])
    moments: dict[Comparison, int] = {"previous": issued - 1, "gate": min(asset.gate_of(day), issued)}
    found = {name: each.id for name, at in moments.items() if (each := newest_covering(connection, asset, period, at))}
    if submitted := list_submissions(connection, asset, day, limit=1):
        found["submitted"] = submitted[0]["forecast_id"]
    return {name: other for name, other in found.items() if other not in (None, shown["id"])}


def _charts(site: Site, explained: Document) -> list[Document]:
    causes: dict[str, Floats] = {}
    for part in explained["mean_parts"]:
        name = words(part).removeprefix("the ")
        causes[name] = causes.get(name, 0) + np.array([point["parts"][part] for point in explained["points"]])
    sizes = {name: np.abs(values).max() for name, values in causes.items()}
    least = max(DRAWN_SHARE * max(sizes.values()), 1e-6 * np.abs(column(explained, "value")).max())
    if not (drawn := sorted((name for name in causes if sizes[name] > least), key=lambda name: -sizes[name])):
        return []
    x = times(explained)
    traces = [bars(x, causes[name], name) for name in drawn]
    difference = column(explained, "value") - column(explained, "reference")
    traces.append(line(x, difference, "in all", line={"color": GREY, "width": 3}))
    style = {"barmode": "relative", "bargap": 0.1, "colorway": COLOURS, "hovermode": "x unified"}
    return [chart("The difference, by its causes", traces, time_axis(site), axis(f"Difference ({site.unit})"), **style)]
