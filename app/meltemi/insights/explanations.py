"""Why a stored forecast differs from another issue, or from the day before. A portfolio's causes are its members'."""

from collections.abc import Iterator

import numpy as np

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts.computing import INTERVAL_BYTES
from meltemi.forecasts.overlays import overlay_of
from meltemi.forecasts.provenance import MAX_EXPLAINED_MEMBERS
from meltemi.forecasts.records import IssuedForecast, significant
from meltemi.forecasts.serving import stored_record
from meltemi.insights.reruns import Rerun, provenances
from meltemi.insights.schemas import ExplainedPoint, ExplanationDocument
from meltemi.problems import Conflict, Invalid
from meltemi.read_budget import make_room
from meltemi.web import instant
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import Period
from meltemi_models.explaining.causes import Basis
from meltemi_models.explaining.days import earlier_numbers, from_day_before, lag_of, with_earlier
from meltemi_models.explaining.explanation import Explanation, Parts, added, layers_of
from meltemi_models.explaining.issues import between_issues
from meltemi_models.explaining.wording import sentence, step_before
from meltemi_models.forecasts.adjustments import adjusted
from meltemi_models.forecasts.resampling import over, resample_rows

# Stored numbers are rounded by a share of their band, so those of a rerun differ from them by as much.
ROUNDING = 0.005
LOST = "A model that made it is no longer kept, so what it would have told apart is under `other`."


def explanation(
    deployment: Deployment,
    caller: Caller,
    forecast_id: str,
    against: str | None = None,
    start: str | None = None,
    end: str | None = None,
) -> ExplanationDocument:
    """Of the intervals that both forecasts have, or of those among them from `start` to `end`."""
    asset, record = stored_record(deployment, forecast_id, caller)
    local, other = asset.site.clock, None
    if against is not None:
        owner, other = stored_record(deployment, against, caller)
        if owner.key != asset.key:
            raise Invalid.field("against", "must be a forecast of the same asset")
    period = _chosen(record, other, start, end)
    make_room(len(period) * INTERVAL_BYTES * 2)
    notes: list[str] = []
    try:
        if other is None:
            found, reference = _from_day_before(deployment, asset, record, period, notes), step_before(period)
        else:
            found = _between_issues(deployment, asset, record, other, period, notes)
            reference = f"the issue of {local.text(other.issued_at)[:16].replace('T', ' ')}"
    except NotEnoughHistoryError:
        raise Conflict("the readings that the forecast rested on have been deleted") from None
    found = found.rounded(ROUNDING * float(np.ptp(record.forecast.quantiles, axis=1).max()))
    rows = np.column_stack([found.value, found.reference, *found.parts.values()]).tolist()
    return ExplanationDocument(
        id=forecast_id,
        against=against,
        asset=asset.id,
        unit=asset.site.unit,
        resolution=asset.site.resolution,
        start=local.text(period.start),
        end=local.text(period.end),
        summary=sentence(found, asset.site.unit, reference),
        mean_parts={name: significant(mean) for name, mean in found.means().items()},
        notes=list(dict.fromkeys(notes)),
        points=[
            ExplainedPoint(time=time, value=value, reference=before, parts=dict(zip(found.parts, parts, strict=True)))
            for time, (value, before, *parts) in zip(local.texts(period.starts), rows, strict=True)
        ],
    )


def _chosen(record: IssuedForecast, other: IssuedForecast | None, start: str | None, end: str | None) -> Period:
    period = record.forecast.period
    if other is not None and not len(period := _overlap(period, other.forecast.period)):
        raise Invalid.field("against", "has no interval in common with this forecast")
    first = instant("start", start, period.grid.clock) if start else period.start
    last = instant("end", end, period.grid.clock) if end else period.end
    if last <= first or not len(chosen := _overlap(period, period.grid.covering(first, last))):
        known = " to ".join(map(period.grid.clock.text, (period.start, period.end)))
        raise Invalid.field("start" if start else "end", f"must leave some of the period from {known}")
    return chosen


def _overlap(one: Period, other: Period) -> Period:
    return one.between(max(one.first, other.first), min(one.stop, other.stop))


def _reruns(deployment: Deployment, asset: Asset, record: IssuedForecast) -> Iterator[tuple[Rerun, float]]:
    """One at a time, with its weight."""
    if len(asset.parts) > MAX_EXPLAINED_MEMBERS:
        raise Conflict(f"a portfolio of over {MAX_EXPLAINED_MEMBERS} assets has no explanation: see its members'")
    if record.weights != asset.weights:
        raise Conflict("the portfolio's members have changed since this forecast was issued")
    members = asset.parts or ((asset, 1.0),)
    for (member, weight), provenance in zip(members, provenances(deployment, asset, record), strict=True):
        yield Rerun.of(deployment, member, provenance, is_live=record.source == "live"), weight


def _between_issues(
    deployment: Deployment,
    asset: Asset,
    record: IssuedForecast,
    other: IssuedForecast,
    period: Period,
    notes: list[str],
) -> Explanation:
    terms = []
    for (new, weight), (old, _) in zip(*(_reruns(deployment, asset, each) for each in (record, other)), strict=True):
        if new.is_lost or (old.is_lost and asset.parts):
            notes.append(LOST)
            continue
        own, before = new.asset.site.grid.covering(period.start, period.end), old.history(new.method)
        if old.model == new.model:
            old_potential = None
        elif asset.parts:
            old_potential = Basis(old.method, before).potential(own)
        else:
            old_potential = layers_of(other.served(period))[-1]
        causes = between_issues(Basis(new.method, new.history()), before, own, old_potential)
        terms.append(_weighted(causes, weight, own, period, asset))
    return Explanation.of(period, layers_of(record.served(period)), layers_of(other.served(period)), added(terms))


def _from_day_before(
    deployment: Deployment, asset: Asset, record: IssuedForecast, period: Period, notes: list[str]
) -> Explanation:
    lag, terms = lag_of(period), []
    whole = with_earlier(period, lag)
    layers = np.zeros((3, len(whole)))
    for rerun, weight in _reruns(deployment, asset, record):
        own = rerun.asset.site.grid.covering(period.start, period.end)
        made, causes = from_day_before(Basis(rerun.method, rerun.history()), own, lag, whole.start)
        with deployment.database.read() as connection:
            overlay = overlay_of(connection, rerun.asset, made.period, record.issued_at) if rerun.is_live else ()
        layers += weight * resample_rows(layers_of(adjusted(made, overlay)), made, whole, summed=asset.site.is_amount)
        notes += [LOST] * rerun.is_lost
        # A member whose step is longer than the lag has no day before.
        if not rerun.is_lost and rerun.asset.site.step <= lag.length:
            terms.append(_weighted(causes, weight, own, period, asset))
    # Where the forecast itself reaches back to the day before, it is its own reference.
    stored = _overlap(whole, record.forecast.period)
    layers[:, stored.rows_in(whole)] = layers_of(record.served(stored))
    reference = layers[:, earlier_numbers(period, lag) - whole.first]
    return Explanation.of(period, layers[:, period.rows_in(whole)], reference, added(terms))


def _weighted(causes: Parts, weight: float, own: Period, period: Period, asset: Asset) -> Parts:
    """A member's, on the portfolio's intervals."""
    return {name: weight * over(period, own, values, summed=asset.site.is_amount) for name, values in causes.items()}
