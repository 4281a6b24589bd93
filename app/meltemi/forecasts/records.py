"""A forecast with all that is told about it, and how it is stored. A stored forecast never changes."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.assets.store import Asset, Weights
from meltemi.database import among
from meltemi.forecasts.packing import pack, unpack
from meltemi.forecasts.tables import forecasts
from meltemi.problems import NotFound
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import HOUR, LATEST, WEEK, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.forecasts.forecast import QUANTILES, Forecast
from meltemi_models.issuing import Status

Source = Literal["live", "replay"]
Occasion = Literal["routine", "asked", "named"]
_stored = forecasts.c


@dataclass(frozen=True)
class IssuedForecast:
    """`id` is None until it is stored."""

    id: str | None
    source: Source
    issued_at: int
    status: Status
    model: Document
    forecast: Forecast
    baseline: Floats
    error_memory: float
    outdated_at: int = LATEST
    rests_on: frozenset[str] = frozenset()
    """The ids of the members' forecasts in a portfolio's. They are not stored."""
    weights: Weights = ()
    """What a stored forecast of a portfolio added up, since its members can change."""


def store(connection: sa.Connection, asset: Asset, record: IssuedForecast, occasion: Occasion) -> str:
    """`asset` must be locked, and have been read before the data that the forecast rests on."""
    forecast, forecast_id = record.forecast, uuid.uuid4().hex
    content = {"model": record.model, "error_memory": record.error_memory}
    content |= {"weights": asset.weights} if asset.parts else {}
    content |= {"extras": list(forecast.extras)} if forecast.extras else {}
    connection.execute(
        forecasts.insert(),
        {
            "id": forecast_id,
            "asset_key": asset.key,
            "source": record.source,
            "occasion": occasion,
            "issued_at": record.issued_at,
            "start_time": forecast.period.start,
            "end_time": forecast.period.end,
            "grid": asset.grid,
            "input_revision": asset.input_revision,
            "outdated_at": record.outdated_at,
            "status": record.status,
            "model": record.model["name"],
            "reasons": forecast.reasons,
            "content": orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
            "packed": pack(forecast, record.baseline),
        },
    )
    return forecast_id


def reasons_in(stored: list[Document] | None) -> tuple[Reason, ...]:
    return tuple(Reason(**each) for each in stored or ())


def rounded(values: Floats) -> Any:
    """As lists of numbers with the seven or so digits that single precision holds."""
    return orjson.loads(orjson.dumps(np.ascontiguousarray(values, np.float32), option=orjson.OPT_SERIALIZE_NUMPY))


_BY_ID = forecasts.select().filter_by(id=sa.bindparam("id"), asset_key=sa.bindparam("asset"), grid=sa.bindparam("grid"))


def load(connection: sa.Connection, asset: Asset, forecast_id: str) -> IssuedForecast:
    row = connection.execute(_BY_ID, {"id": forecast_id, "asset": asset.key, "grid": asset.grid}).first()
    if row is None:
        raise NotFound(f"{asset.id} has no such forecast, or has it no more")
    content = orjson.loads(row.content)
    period = asset.site.grid.covering(row.start_time, row.end_time)
    value, quantiles, baseline, others = _numbers([(content, row.packed, len(period))])
    extras = dict(zip(content.get("extras", ()), others, strict=True))
    reasons = (*reasons_in(row.reasons), *(Reason("uncoded", note) for note in content.get("notes", ())))
    forecast = Forecast(period, value, quantiles, reasons, extras=extras)
    return IssuedForecast(
        row.id,
        row.source,
        row.issued_at,
        row.status,
        content["model"],
        forecast,
        baseline,
        content["error_memory"],
        row.outdated_at,
        weights=_weights(content),
    )


def _weights(content: Document) -> Weights:
    return tuple(map(tuple, content.get("weights", ())))


def _numbers(alike: Sequence[tuple[Document, bytes | None, int]]) -> tuple[Floats, Floats, Floats, Floats]:
    """As `unpack` gives them, from the content, the packed bytes and the length of forecasts that are stored alike."""
    contents, packed, lengths = zip(*alike, strict=True)
    if packed[0] is not None:
        return unpack(packed, lengths, len(contents[0].get("extras", ())))
    lists = [
        [*(content[name] for name in ("value", "baseline", *QUANTILES)), *content.get("extras", {}).values()]
        for content in contents
    ]
    columns = np.hstack([np.array(each, float) for each in lists])
    return columns[0], columns[2 : 2 + len(QUANTILES)].T, columns[1], columns[2 + len(QUANTILES) :]


@dataclass(frozen=True)
class Numbers:
    """Of some stored forecasts, end to end. They have the same weights."""

    weights: Weights
    value: Floats
    quantiles: Floats
    baseline: Floats


def load_numbers(connection: sa.Connection, lengths: Mapping[int, int]) -> Iterator[tuple[list[int], Numbers]]:
    """Many at once, from each one's key and number of intervals. Each group comes with its keys."""
    query = sa.select(_stored.key, _stored.content, _stored.packed).where(among(_stored.key, lengths))
    groups: dict[tuple[Weights, bool, int], dict[int, tuple[Document, bytes | None, int]]] = defaultdict(dict)
    for key, text, packed in connection.execute(query).all():
        content = orjson.loads(text)
        groups[_weights(content), packed is None, len(content.get("extras", ()))][key] = content, packed, lengths[key]
    for (weights, *_), alike in groups.items():
        yield list(alike), Numbers(weights, *_numbers(list(alike.values()))[:3])


SERVED = (_stored.source == sa.literal_column("'live'")) & (_stored.occasion != "named")
_Moment = int | sa.ColumnElement[int]


def last_served(
    asset_key: sa.ColumnElement[int], moment: _Moment, issued: sa.ColumnElement[int] = _stored.issued_at
) -> sa.Select[int]:
    """The key of the forecast that stood at a moment, of those that meet any conditions added to the query."""
    served = sa.select(_stored.key).where(_stored.asset_key == asset_key, SERVED, issued <= moment)
    return served.order_by(issued.desc(), _stored.key.desc()).limit(sa.literal_column("1"))


def covers(start: _Moment, end: _Moment) -> sa.ColumnElement[bool]:
    return (_stored.start_time <= start) & (_stored.end_time >= end)


_NEWEST_COVERING = (
    last_served(sa.bindparam("asset"), sa.bindparam("moment"))
    .add_columns(_stored.id, _stored.issued_at, _stored.occasion, _stored.status)
    .add_columns(_stored.input_revision, _stored.outdated_at)
    .where(_stored.grid == sa.bindparam("grid"), covers(sa.bindparam("start"), sa.bindparam("end")))
    # Nothing issued before the longest horizon can reach it, so a miss does not search all history.
    .where(_stored.issued_at >= sa.bindparam("earliest"))
)


def standing_at_gates(stored: Sequence[sa.Row[*tuple[Any, ...]]], starts: Ints, gates: Ints) -> Ints:
    """For each interval, which of some forecasts in order of issue was the last by its gate, or -1."""
    owners = np.full(len(starts), -1)
    for n, row in enumerate(stored):
        first, stop = starts.searchsorted([row.start_time, row.end_time])
        owners[max(first, gates.searchsorted(row.issued_at)) : stop] = n
    return owners


def earlier_than(connection: sa.Connection, asset: Asset, record: IssuedForecast) -> Sequence[str]:
    """The ids of the served forecasts that came before a live one and reach into its period, oldest first."""
    query = sa.select(_stored.id).filter_by(asset_key=asset.key, grid=asset.grid).where(SERVED)
    query = query.where(_stored.end_time > record.forecast.period.start, _stored.issued_at + 0 < record.issued_at)
    return connection.scalars(query.order_by(_stored.key + 0)).all() if record.source == "live" else []


@dataclass(frozen=True)
class Found:
    id: str
    routine: bool
    fresh: bool
    fresh_until: int
    by_model: bool = True


def last_key(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(_stored.key))) or 0


def of_members_since(connection: sa.Connection, portfolio: Asset, key: int, moment: int) -> set[str]:
    """The ids of members' forecasts that were stored after a key, which dates from about a moment."""
    members = among(_stored.asset_key, (part.key for part, _ in portfolio.parts))
    newer = (_stored.issued_at >= moment - HOUR) & (_stored.key + 0 > key)
    return set(connection.scalars(sa.select(_stored.id).where(members, SERVED, newer)))


def newest_covering(connection: sa.Connection, asset: Asset, period: Period, moment: int) -> Found | None:
    """The live forecast of a period that stood at a moment."""
    wanted = {"asset": asset.key, "grid": asset.grid, "moment": moment, "start": period.start, "end": period.end}
    wanted["earliest"] = period.start - asset.site.longest_horizon.length - WEEK
    row = connection.execute(_NEWEST_COVERING, wanted).first()
    if row is None:
        return None
    fresh = row.input_revision >= asset.input_revision and moment < row.outdated_at
    if fresh and asset.parts:
        fresh = not of_members_since(connection, asset, row.key, row.issued_at)
    return Found(
        row.id, row.occasion == "routine", fresh, row.outdated_at if fresh else moment, row.status != "fallback"
    )
