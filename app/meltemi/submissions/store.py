"""Freezing a delivery day as it is served, and listing what was frozen."""

import uuid
import zlib
from dataclasses import replace

import orjson
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, lock_assets, record_write
from meltemi.deployment import Deployment
from meltemi.events.log import record
from meltemi.forecasts import records
from meltemi.forecasts.answers import answer_for_day
from meltemi.forecasts.documents import document_of
from meltemi.forecasts.options import Options
from meltemi.forecasts.overlays import overlay_of
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.serving import loaded
from meltemi.problems import Conflict, Invalid, NotFound
from meltemi.read_budget import make_room
from meltemi.submissions.schemas import SubmissionRequest
from meltemi.submissions.tables import submissions
from meltemi.web import Document
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.periods import Period, day_number

# The memory that a submission takes in a list, for each of its stored bytes.
LISTED_BYTES = 40
_made = submissions.c


def submit(deployment: Deployment, asset: Asset, request: SubmissionRequest, caller: Caller, *, now: int) -> Document:
    asset.require_forecasts()
    day = day_number(request.date)
    view = Presentation.of_day(asset, day, Options(resolution=request.resolution, unit=request.unit))
    chosen = _named(deployment, asset, request.forecast_id, view.own) or _served(deployment, asset, day, view, now)
    with deployment.database.write() as connection:
        # Under the lock, so that the log shows no adjustment before a submission that lacks it.
        lock_assets(connection, [asset])
        chosen = replace(chosen, adjustments=overlay_of(connection, asset, view.own))
        served = document_of(asset, chosen, view)
        facts = {"id": uuid.uuid4().hex, "date": request.date.isoformat(), "forecast_id": served.pop("id")}
        facts["after_gate"] = now > asset.gate_of(day)
        document = facts | {"author": caller.name, "submitted_at": asset.site.clock.text(now)} | served
        row = {"id": facts["id"], "asset_key": asset.key, "day": day, "forecast_id": chosen.id, "author": caller.name}
        connection.execute(
            submissions.insert(), row | {"created_at": now, "document": zlib.compress(orjson.dumps(document))}
        )
        records.store(connection, asset, _frozen(chosen, asset.site.delivery_day(day)), "asked")
        record_write(connection, asset, outdates=False)
        figures: Document = next((each for each in served["days"] if each["date"] == facts["date"]), {})
        energy = {name: figures.get(name) for name in ("energy", "energy_unit")}
        record(connection, "submission.made", facts | energy, asset=asset, actor=caller, now=now)
    return document | {"superseded": False}


def _served(deployment: Deployment, asset: Asset, day: int, view: Presentation, now: int) -> IssuedForecast:
    try:
        return loaded(deployment, asset, answer_for_day(deployment, asset, day, view.options, now=now)[0])
    except BadRequestError as beyond:
        raise Invalid.field("date", f"has no forecast, since it {beyond.message}") from None
    except NotFound:
        raise Invalid.field("date", "has no forecast, and none is made up after the fact") from None
    except (NotEnoughHistoryError, Conflict) as absence:
        raise Invalid.field("date", f"has no forecast: {absence}") from None


def _named(deployment: Deployment, asset: Asset, forecast_id: str | None, day: Period) -> IssuedForecast | None:
    if forecast_id is None:
        return None
    with deployment.database.read() as connection:
        try:
            named = records.load(connection, asset, forecast_id)
        except NotFound as absence:
            raise Invalid.field("forecast_id", absence.detail) from None
    if named.source != "live":
        raise Invalid.field("forecast_id", "is a replay, which was never served")
    if not named.covers(day):
        raise Invalid.field("forecast_id", "is a forecast that does not cover the whole of that date")
    return named


def _frozen(chosen: IssuedForecast, day: Period) -> IssuedForecast:
    """On the asset's own step and in its unit, to be scored and to be held against later forecasts."""
    whole = chosen.forecast.period
    day = day.between(max(day.first, whole.first), min(day.stop, whole.stop))
    baseline = chosen.baseline[day.rows_in(whole)]
    return replace(chosen, id=None, source="submitted", forecast=chosen.served(day), baseline=baseline, adjustments=())


def list_submissions(
    connection: sa.Connection, asset: Asset, day: int | None = None, *, limit: int | None = None, offset: int = 0
) -> list[Document]:
    """The newest first."""
    others = submissions.alias().c
    later = sa.exists().where(others.asset_key == _made.asset_key, others.day == _made.day, others.key > _made.key)
    query = sa.select(_made.document, later).where(_made.asset_key == asset.key)
    query = query if day is None else query.where(_made.day == day)
    rows = connection.execute(query.order_by(_made.key.desc()).limit(limit).offset(offset)).all()
    make_room(sum(len(packed) for packed, _ in rows) * LISTED_BYTES)
    return [orjson.loads(zlib.decompress(packed)) | {"superseded": superseded} for packed, superseded in rows]


def as_rows(documents: list[Document]) -> list[Document]:
    """For CSV: a row for each point of each."""
    names = ("id", "date", "author", "submitted_at", "after_gate", "superseded", "unit", "status")
    return [{name: each[name] for name in names} | point for each in documents for point in each["points"]]
