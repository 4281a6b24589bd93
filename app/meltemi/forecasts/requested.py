"""Forecasts that a caller asks to have computed: afresh, as a replay, or as a scenario."""

from dataclasses import replace

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, at_station, lock_assets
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
from meltemi.forecasts.schemas import ForecastRequest, Scenario
from meltemi.measurements.ingest.pumping import in_kept_units
from meltemi.problems import Invalid
from meltemi.reader.batch import Window, read_batch
from meltemi.reader.formats import table_of_records
from meltemi.reader.options import ReadOptions
from meltemi.web import Document, bounds, past_instant
from meltemi_models.basics.periods import EARLIEST, LATEST, Period
from meltemi_models.catalog import make_method
from meltemi_models.evaluation.champion import BASELINE
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.issuing import check_period


def fulfil(
    deployment: Deployment, asset: Asset, caller: Caller, request: ForecastRequest, options: Options, *, now: int
) -> Document:
    asset.require_forecasts()
    if request.model or request.scenario:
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

    def afresh(each: Asset, period: Period) -> IssuedForecast:
        return adjusted(each, Issuer.at(deployment, each, moment, source, request.model).forecast(period))

    if request.scenario is not None:
        issuer = Issuer.at(deployment, asset, moment, source, request.model)
        supposed = supposing(deployment, issuer, request.scenario, asset, caller).forecast(view.own)
        return document_of(asset, adjusted(asset, supposed), view, adjusted(asset, issuer.forecast(view.own)))
    record = summed_record(deployment, asset, view.own, moment, afresh) if asset.parts else afresh(asset, view.own)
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


def supposing(deployment: Deployment, issuer: Issuer, scenario: Scenario, asset: Asset, caller: Caller) -> Issuer:
    """A hidden station's variable is refused like one that does not exist, or guesses would uncover its values."""
    history = issuer.history
    hidden = tuple(at_station(station, "") for station in asset.site.stations if not caller.sees(station))

    def allowed(name: str) -> bool:
        return not hidden or (name in (*history.readings, *history.runs.names) and not name.endswith(hidden))

    window = Window(history.now, LATEST, oldest_undated=EARLIEST)
    batch = read_batch(table_of_records(scenario.rows), history.site, ReadOptions(), window)
    with deployment.database.read() as connection:
        batch = in_kept_units(connection, asset, batch)
    if not batch.values and not scenario.scale:
        raise Invalid.field("scenario", "needs `rows` or `scale`")
    method = issuer.model.method or make_method(BASELINE, history.site)
    return replace(issuer, history=with_scenario(history, method, batch.times, batch.values, scenario.scale, allowed))
