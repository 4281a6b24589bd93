"""What a well may pump, by the model that serves it now."""

from dataclasses import replace

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.overlays import overlay_of
from meltemi.forecasts.schemas import ModelUsed
from meltemi.forecasts.supposing import open_to
from meltemi.insights.schemas import AllowanceDocument, AllowanceRequest, PumpingRange
from meltemi.measurements.ingest.pumping import kept_units
from meltemi.problems import Conflict, Invalid
from meltemi.read_budget import make_room
from meltemi.web import instant
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.history import History
from meltemi_models.forecasts.trajectories import Trajectories, bytes_to_draw
from meltemi_models.issuing import check_period
from meltemi_models.pumping import Allowance, allowance, pumping_variable


def pumping_allowance(
    deployment: Deployment, asset: Asset, caller: Caller, request: AllowanceRequest, *, now: int
) -> AllowanceDocument:
    site, text = asset.site, asset.site.clock.text
    if not site.traits.is_pumped:
        raise Conflict(f"{asset.id} is no well: only an asset of the kind aquifer has a pumping allowance")
    end = instant("end", request.end, site.clock)
    if end <= now:
        raise Invalid.field("end", f"must be in the future: it is now {text(now)}")
    period = site.grid.covering(now, end)
    check_period(site, now, period)
    make_room(bytes_to_draw(period, period))
    issuer = Issuer.at(deployment, asset, now)
    if (method := issuer.model.method) is None:
        raise Conflict("the baseline serves this well, and knows nothing of pumping: train a model, or pin one")
    with deployment.database.read() as connection:
        adjustments, units = overlay_of(connection, asset, period), kept_units(connection, asset)

    def forecast(supposed: History) -> Trajectories:
        record = replace(issuer, history=supposed).forecast(period)
        if record.status == "fallback":
            raise Conflict(f"the model cannot answer. {record.forecast.reasons[0].note}")
        return replace(record, adjustments=adjustments).trajectories(asset)

    history = issuer.history
    known = filter(open_to(caller, asset, history), {*history.readings, *history.runs.names})
    name = pumping_variable(method, list(known), request.variable)
    found = allowance(
        method, history, period, forecast, name=name, min_head=request.min_head, confidence=request.confidence
    )
    # What is unfamiliar may be the rate that was tried, which is no fault of a feed.
    unaltered = issuer.forecast(period).forecast
    doubts = (
        each for each in found.paths.forecast.reasons if each.code != "unfamiliar_input" or each in unaltered.reasons
    )
    reasons = [*_reasons(found), *doubts]
    return AllowanceDocument(
        asset=asset.id,
        variable=name,
        pumping=found.pumping,
        unit=units.get(name),
        on_record=PumpingRange(least=found.on_record[0], greatest=found.on_record[1]),
        outside_record=found.outside_record,
        chance=found.paths.exceedance(period, request.min_head).all,
        min_head=request.min_head,
        confidence=request.confidence,
        start=text(period.start),
        end=text(period.end),
        model=ModelUsed(**issuer.model.champion.document()),
        status="degraded" if found.outside_record or unaltered.degraded else "ok",
        notes=[reason.note for reason in reasons],
        reasons=reasons,
    )


def _reasons(found: Allowance) -> list[Reason]:
    if not found.outside_record:
        return []
    least, greatest = found.on_record
    message = f"This rate lies outside the pumping on record, which runs from {least:.4g} to {greatest:.4g}."
    return [Reason("outside_record", message, "The drawdown is extrapolated: come to it in steps, and watch the head.")]
