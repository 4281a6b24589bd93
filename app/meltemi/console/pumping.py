"""What other pumping would do to a well, and how much it may pump."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Query

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.charts import GREEN, banded, chart, line, target_axis, time_axis
from meltemi.console.issues import REFUSALS, bands, column, refusal, times
from meltemi.console.rendering import Number, Text
from meltemi.deployment import Deployment
from meltemi.forecasts.options import PLAIN
from meltemi.forecasts.requested import fulfil
from meltemi.forecasts.schemas import ForecastRequest, Scenario
from meltemi.forecasts.serving import routine_period
from meltemi.insights.allowances import pumping_allowance
from meltemi.insights.schemas import AllowanceRequest
from meltemi.training.usage import usage_of
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, YEAR

USUAL_DAYS = 90


@dataclass(frozen=True)
class PumpingForms:
    percent: Annotated[float | None, Query(ge=0, le=1000)] = None
    pump: Literal["less", "more"] = "less"
    min_head: Number = None
    confidence: float = 0.9
    end: Text = None
    variable: Text = None


Pumping = Annotated[PumpingForms, Depends()]


def pumping_view(
    deployment: Deployment, asset: Asset, caller: Caller, pumps: list[str], asked: PumpingForms, now: int
) -> Document:
    site = asset.site
    with deployment.database.read() as connection:
        used = list(filter(usage_of(connection, asset, now), pumps))
    end = asked.end or site.clock.text(now + (USUAL_DAYS if site.step >= DAY else 30) * DAY)[:10]
    view: Document = {"asked": asked, "used": used, "end": end}
    try:
        if used and asked.percent is not None:
            view["what_if"] = _what_if(deployment, asset, caller, used, asked.percent, asked.pump, now)
        if used and asked.min_head is not None:
            request = AllowanceRequest(
                min_head=asked.min_head, confidence=asked.confidence, end=end, variable=asked.variable
            )
            view["allowance"] = pumping_allowance(deployment, asset, caller, request, now=now)
    except REFUSALS as error:
        view["refusal"] = refusal(error)
    return view


def _what_if(
    deployment: Deployment, asset: Asset, caller: Caller, pumps: list[str], percent: float, way: str, now: int
) -> Document:
    """A year ahead, since a head answers slowly."""
    site, text = asset.site, asset.site.clock.text
    end = max(now + (YEAR if site.step >= DAY else 30 * DAY), routine_period(asset, now).end)
    factor = 1 + percent / 100 if way == "more" else 1 - percent / 100
    request = ForecastRequest(start=text(now), end=text(end), scenario=Scenario(scale=dict.fromkeys(pumps, factor)))
    supposed, pumping = fulfil(deployment, asset, caller, request, PLAIN, now=now), f"{percent:g} % {way} pumping"
    x, value, change = times(supposed), column(supposed, "value"), column(supposed, "change")
    traces = [
        *banded(x, value, bands(supposed), pumping),
        line(x, value - change, "as planned", line={"color": GREEN, "dash": "dash"}),
    ]
    return {
        "chart": chart(f"The head with {pumping}", traces, time_axis(site), target_axis(site)),
        "change": change[-1],
        "until": supposed["end"],
    }
