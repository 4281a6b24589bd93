"""The answers of the routes that read forecasts, for them and for pages."""

from dataclasses import replace

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts.documents import document_of
from meltemi.forecasts.finding import Found
from meltemi.forecasts.options import PLAIN, Options
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.serving import answering, loaded, stored_record
from meltemi.web import Document
from meltemi_models.forecasts.adjustments import Adjustment
from meltemi_models.issuing import check_period


def answer_for_day(
    deployment: Deployment, asset: Asset, day: int | None, options: Options, *, now: int, as_of: int | None = None
) -> tuple[Found | IssuedForecast, Presentation]:
    """The default day is the one after `as_of`, or tomorrow."""
    tomorrow = asset.site.market.days.number(now if as_of is None else as_of) + 1
    day = tomorrow if day is None else day
    view = Presentation.of_day(asset, day, options)
    if day > tomorrow and as_of is None:
        check_period(asset.site, now, view.own, "date")
    return answering(deployment, asset, view.own, now=now, as_of=as_of, keep=day == tomorrow), view


def day_document(
    deployment: Deployment,
    asset: Asset,
    day: int | None,
    options: Options = PLAIN,
    *,
    now: int,
    as_of: int | None = None,
    draft: Adjustment | None = None,
) -> Document:
    """A `draft` is laid over the standing adjustments, to see its effect."""
    found, view = answer_for_day(deployment, asset, day, options, now=now, as_of=as_of)
    return _document(deployment, asset, loaded(deployment, asset, found), view, draft)


def period_document(
    deployment: Deployment,
    asset: Asset,
    start: int,
    end: int,
    options: Options = PLAIN,
    *,
    now: int,
    as_of: int | None = None,
    draft: Adjustment | None = None,
) -> Document:
    view = Presentation.of(asset, start, end, options)
    found = answering(deployment, asset, view.own, now=now, as_of=as_of)
    return _document(deployment, asset, loaded(deployment, asset, found), view, draft)


def stored_document(deployment: Deployment, forecast_id: str, caller: Caller, options: Options = PLAIN) -> Document:
    asset, record = stored_record(deployment, forecast_id, caller)
    whole = record.forecast.period
    view = Presentation.of(asset, whole.start, whole.end, options).within(whole)
    return _document(deployment, asset, record, view, None)


def _document(
    deployment: Deployment, asset: Asset, record: IssuedForecast, view: Presentation, draft: Adjustment | None
) -> Document:
    return document_of(asset, replace(record, adjustments=(*record.adjustments, draft)) if draft else record, view)
