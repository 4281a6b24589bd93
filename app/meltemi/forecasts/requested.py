"""Forecasts that a caller asks to have computed: afresh, as a replay, or as a scenario."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, lock_assets
from meltemi.deployment import Deployment
from meltemi.forecasts import records
from meltemi.forecasts.announcing import publish
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.documents import document_of
from meltemi.forecasts.options import Options
from meltemi.forecasts.overlays import overlay_of
from meltemi.forecasts.portfolios import summed_record
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast, Source
from meltemi.forecasts.schemas import ForecastRequest
from meltemi.forecasts.supposing import Supposition
from meltemi.web import Document, bounds, past_instant
from meltemi_models.basics.periods import Period
from meltemi_models.issuing import check_period


def fulfil(
    deployment: Deployment, asset: Asset, caller: Caller, request: ForecastRequest, options: Options, *, now: int
) -> Document:
    asset.require_forecasts()
    if request.model:
        asset.require_data()
    local = asset.site.clock
    options = options.model_copy(update={"resolution": request.resolution or options.resolution})
    view = Presentation.of(asset, *bounds(request.start, request.end, local), options)
    moment = past_instant("issued_at", request.issued_at, local, now) if request.issued_at else now
    check_period(asset.site, moment, view.own)
    source: Source = "replay" if request.issued_at else "live"

    def adjusted(each: Asset, record: IssuedForecast) -> IssuedForecast:
        """A replay shows what the model would have done, by itself."""
        with deployment.database.read() as connection:
            overlay = overlay_of(connection, each, record.forecast.period) if source == "live" else ()
        return replace(record, adjustments=overlay)

    @lru_cache(maxsize=1)
    def issuer(each: Asset) -> Issuer:
        return Issuer.at(deployment, each, moment, source, request.model)

    def computed(changed: Callable[[Issuer], Issuer] = lambda same: same) -> IssuedForecast:
        def afresh(each: Asset, period: Period) -> IssuedForecast:
            return adjusted(each, changed(issuer(each)).forecast(period))

        return summed_record(deployment, asset, view.own, moment, afresh) if asset.parts else afresh(asset, view.own)

    if request.scenario is not None:
        supposition = Supposition(deployment, asset, caller, request.scenario)
        supposed = computed(supposition.applied_to)
        supposition.check_all_used()
        return document_of(asset, adjusted(asset, supposed), view, adjusted(asset, computed()))
    record = computed()
    # A stopgap must not take the place of what the model has issued.
    is_named = request.model or any(reason.code == "refitting" for reason in record.forecast.reasons)
    with deployment.database.write() as connection:
        lock_assets(connection, [asset])
        if is_named or source == "replay":
            forecast_id = records.store(connection, asset, record, "named" if is_named else "asked")
        else:
            forecast_id = publish(connection, asset, record, "asked", caller)
        stored = records.load(connection, asset, forecast_id)
    return document_of(asset, adjusted(asset, stored), view)
