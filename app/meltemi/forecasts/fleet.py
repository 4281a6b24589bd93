"""Every asset's delivery day."""

from collections.abc import Sequence
from dataclasses import dataclass

from meltemi.assets.store import Asset, with_parts
from meltemi.deployment import Deployment
from meltemi.forecasts.answers import answer_for_day
from meltemi.forecasts.delivery_days import timing
from meltemi.forecasts.documents import VALUE_BYTES
from meltemi.forecasts.finding import is_fresh
from meltemi.forecasts.options import Options
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.serving import loaded
from meltemi.forecasts.standing import Row, Wanted, standing_rows, with_adjustments
from meltemi.forecasts.units import OutputConversion, not_convertible
from meltemi.problems import Conflict, Invalid, NotFound
from meltemi.read_budget import make_room
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.forecasts.totals import adds_up
from meltemi_models.forecasts.trajectories import MAX_VALUES

# The memory that a row takes on its way into JSON, which is the most.
ROW_BYTES = 1600


@dataclass(frozen=True)
class FleetDay:
    days: list[tuple[Asset, IssuedForecast, Presentation]]
    missing: dict[str, str]
    """Why each of the other assets has no forecast."""


def fleet_day(
    deployment: Deployment, fleet: Sequence[Asset], day: int | None, options: Options, *, now: int, as_of: int | None
) -> FleetDay:
    """What `day_document` gives for each. Stored forecasts that are current are read all at once."""
    views = _views(fleet, day, options, now if as_of is None else as_of)
    row_count = sum(len(view.shown) for view in views)
    if row_count * options.columns > MAX_VALUES:
        advice = f"these take {row_count * options.columns:,} values, and the limit is {MAX_VALUES:,}: ask for fewer"
        raise Invalid.field("samples" if options.samples else "quantiles", advice)
    make_room(row_count * (ROW_BYTES + options.columns * VALUE_BYTES))
    with deployment.database.read() as connection:
        fleet = [with_parts(connection, asset) for asset in fleet]
        wanted = [Wanted(asset, view.own, as_of) for asset, view in zip(fleet, views, strict=True)]
        rows = standing_rows(connection, wanted)
        if as_of is None:
            rows = [
                row if row and _is_current(asset, row, now) else None for asset, row in zip(fleet, rows, strict=True)
            ]
        stored = with_adjustments(connection, wanted, rows)
    days, missing = [], {}
    for asset, view, record in zip(fleet, views, stored, strict=True):
        try:
            found = record or answer_for_day(deployment, asset, day, view.options, now=now, as_of=as_of)[0]
            days.append((asset, loaded(deployment, asset, found), view))
        except (Conflict, NotEnoughHistoryError):
            # Their own words hold the time, with which the answer's ETag would change every second.
            missing[asset.id] = "a member has no usable readings" if asset.parts else "it has no usable readings"
        except (NotFound, Invalid, BadRequestError) as absence:
            missing[asset.id] = str(absence)
    return FleetDay(days, missing)


def _is_current(asset: Asset, row: Row, now: int) -> bool:
    """A portfolio's row cannot tell, since its members may have issued again."""
    return not asset.parts and is_fresh(asset, row, now)


def _views(fleet: Sequence[Asset], day: int | None, options: Options, moment: int) -> list[Presentation]:
    """An asset whose unit cannot be converted keeps its own, as a well does among power plants. Nor has it a total."""
    forms = [(timing(asset), asset.site.unit, asset.site.kind) for asset in fleet]
    views = {}
    for form, asset in dict(zip(forms, fleet, strict=True)).items():
        unit = options.unit if OutputConversion.if_any(asset.site, options.unit) else None
        own = options.model_copy(update={"unit": unit, "total": options.total and adds_up(asset.site)})
        tomorrow = asset.site.market.days.number(moment) + 1
        views[form] = Presentation.of_day(asset, tomorrow if day is None else day, own)
    if views and options.unit and not any(view.options.unit for view in views.values()):
        raise not_convertible(fleet[0].site, options.unit)
    return [views[form] for form in forms]
