"""What other pumping would do to a well."""

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.charts import GREEN, banded, chart, line, target_axis, time_axis, wall_times
from meltemi.deployment import Deployment
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.requested import supposing
from meltemi.forecasts.schemas import Scenario
from meltemi.forecasts.serving import routine_period
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, YEAR


def what_if(
    deployment: Deployment, asset: Asset, caller: Caller, pumps: list[str], change: float, now: int
) -> Document:
    """A year ahead, since a head answers slowly. `change` is in percent of the planned pumping."""
    site, issuer = asset.site, Issuer.at(deployment, asset, now)
    if not (used := [name for name in pumps if issuer.model.method and issuer.model.method.uses(name)]):
        return {"absence": "The model that serves does not use pumping. Train one, or pin one that does, under Models."}
    period = site.grid.covering(now, now + (YEAR if site.step >= DAY else 30 * DAY))
    period = period.between(period.first, max(period.stop, routine_period(asset, now).stop))
    usual = issuer.forecast(period).forecast
    scenario = Scenario(scale=dict.fromkeys(used, 1 + change / 100))
    changed = supposing(deployment, issuer, scenario, asset, caller).forecast(period).forecast
    x = wall_times(site, period.starts)
    pumping = f"{abs(change):g} % {'more' if change >= 0 else 'less'} pumping"
    traces = [
        *banded(x, changed.value, changed.quantiles, pumping),
        line(x, usual.value, "as planned", line={"color": GREEN, "dash": "dash"}),
    ]
    return {
        "chart": chart(f"The head with {pumping}", traces, time_axis(site), target_axis(site)),
        "change": float(changed.value[-1] - usual.value[-1]),
        "until": site.clock.text(period.end),
    }
