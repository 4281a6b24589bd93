"""The table of kinds: one record for all that differs between them. Code asks the record, and compares no names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Literal, NamedTuple

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.basics.quantities import Cleaning, Quantity

ModelledKind = Literal["load", "wind", "solar", "aquifer", "inflow"]
KindName = Literal[ModelledKind, "station", "portfolio"]


@dataclass(frozen=True)
class ErrorModel:
    """How errors behave, for a method whose quantiles are calibrated."""

    growth: float
    """The power of the lead by which they grow, past the leads that were tried."""
    relative: bool = False
    """Whether they go with the level, as long as that is positive."""
    lognormal: bool = False
    """Whether relative errors grow without bound upwards, as floods do."""
    by_level: bool = False
    """Whether their distribution depends on the value that is forecast."""
    skewed: bool = False
    """Whether a lean to one side lasts. Otherwise it is taken for chance, and the estimate stays the median."""
    weather_error_share: float = 0
    """How much of the error without weather remains with a forecast of it, if only measured weather was tried."""
    floor: float = -inf
    """What no quantile passes, if the target has kept far from it."""


class ErrorCourse(NamedTuple):
    """How errors usually run together over time, in the terms of `Dependence`. Chosen on a few real sets of each kind.

    A dozen folds cannot tell the last two, so every fit keeps its kind's.
    """

    memories: tuple[float, ...]
    shares: tuple[float, ...]
    volatility: float
    renewal: float = 0


@dataclass(frozen=True, kw_only=True)
class Kind:
    """No field has a default, so that a new kind must answer each."""

    name: KindName
    label: str
    target: Quantity | None
    aliases: str
    """A pattern for the headers under which exports give the target."""
    holds_data: bool
    has_forecasts: bool
    bounds: Literal["capacity", "lowest", "sign", "none"]
    """From zero to the capacity; above zero, or the lowest on record; or above zero, unless the record changes sign."""
    driver: Literal["wind", "sun"] | None
    """What a plant turns into power. Its readings are judged by that, and it can be forecast before it has any."""
    horizon_days: int
    """For steps under a day."""
    is_power: bool
    """Whether a day has an energy and a peak."""
    follows_calendar: bool
    """Whether weekdays and holidays matter."""
    is_pumped: bool
    mape: Literal["always", "unless_sign_changes", "never"]
    errors: ErrorModel
    long_range_errors: ErrorModel
    """For steps over a day."""
    error_course: ErrorCourse
    weather: tuple[str, ...]
    """The variables that a feed fetches for it."""
    weather_cell: Literal["land", "nearest"]
    """Which cell of a weather model stands for it. A plant may be at sea."""
    learns_from_forecasts: bool
    """Otherwise it learns from measured weather, and is used to having no forecast of it."""


_PLANT_ERRORS = ErrorModel(growth=0, by_level=True, skewed=True, weather_error_share=0.3)
_HEAD_ERRORS = ErrorModel(growth=0.4)
_FLOW_ERRORS = ErrorModel(growth=0, relative=True, lognormal=True, by_level=True)

LOAD = Kind(
    name="load",
    label="Electric load",
    target=Quantity("load", cleaning=Cleaning(stuck_seconds=2 * HOUR, smooth=True, dead_at_zero=True, shifts="level")),
    aliases=r"(total_|actual_|net_|system_|actual_total_)?(load|demand|consumption)|active_?power|energy",
    holds_data=True,
    has_forecasts=True,
    bounds="sign",
    driver=None,
    horizon_days=45,
    is_power=True,
    follows_calendar=True,
    is_pumped=False,
    mape="unless_sign_changes",
    errors=ErrorModel(growth=0.15, by_level=True, weather_error_share=0.15, floor=0),
    long_range_errors=ErrorModel(growth=0.7, relative=True),
    error_course=ErrorCourse((HOUR, 4 * HOUR, 3 * DAY), (0.1, 0.55, 0.35), volatility=0.6),
    weather=("temperature", "humidity", "cloud_cover", "radiation", "wind_speed_100m"),
    weather_cell="land",
    learns_from_forecasts=True,
)
WIND = Kind(
    name="wind",
    label="Wind power",
    target=Quantity("power", cleaning=Cleaning(stuck_seconds=2 * HOUR, rests_at="bounds")),
    aliases=r"(lv_|turbine_|wind_)?(active_?)?power(_output)?|p|generation|production|energy",
    holds_data=True,
    has_forecasts=True,
    bounds="capacity",
    driver="wind",
    horizon_days=16,
    is_power=True,
    follows_calendar=False,
    is_pumped=False,
    mape="always",
    errors=_PLANT_ERRORS,
    long_range_errors=_PLANT_ERRORS,
    error_course=ErrorCourse((HOUR, 4 * HOUR, 2 * DAY), (0.15, 0.75, 0.1), volatility=0.35),
    weather=(
        "wind_speed_100m",
        "wind_direction_100m",
        "wind_speed_10m",
        "wind_direction_10m",
        "temperature",
        "pressure",
    ),
    weather_cell="nearest",
    learns_from_forecasts=True,
)
SOLAR = Kind(
    name="solar",
    label="Solar power",
    target=WIND.target,
    aliases=r"((pv|solar|inverter|plant|system)_)?((ac|active)_?)?(power|generation|production|energy|yield|output)"
    r"(_(output|ac|produced|generated))?|p|p_?ac|pv|solar(_+actual_aggregated)?",
    holds_data=True,
    has_forecasts=True,
    bounds="capacity",
    driver="sun",
    horizon_days=16,
    is_power=True,
    follows_calendar=False,
    is_pumped=False,
    mape="always",
    errors=_PLANT_ERRORS,
    long_range_errors=_PLANT_ERRORS,
    error_course=ErrorCourse((HOUR, 4 * HOUR, 2 * DAY), (0.35, 0.5, 0.15), volatility=1.2),
    weather=("radiation", "cloud_cover", "temperature", "humidity", "precipitation", "wind_speed_10m"),
    weather_cell="land",
    learns_from_forecasts=True,
)
AQUIFER = Kind(
    name="aquifer",
    label="Groundwater head",
    target=Quantity(
        "head",
        extent="moment",
        cleaning=Cleaning(stuck_seconds=14 * DAY, rests_at="floor", smooth=True, dead_at_zero=True, shifts="datum"),
    ),
    aliases=r"(hydraulic_|groundwater_)?head|((ground_?)?water_)?level|gwl",
    holds_data=True,
    has_forecasts=True,
    bounds="none",
    driver=None,
    horizon_days=45,
    is_power=False,
    follows_calendar=False,
    is_pumped=True,
    mape="never",
    errors=_HEAD_ERRORS,
    long_range_errors=_HEAD_ERRORS,
    # A head falls only as a dry spell goes on, so a path that is low stays low.
    error_course=ErrorCourse((64 * DAY, 4096 * DAY), (0.05, 0.95), volatility=0.3, renewal=1),
    weather=("precipitation", "evaporation", "temperature"),
    weather_cell="land",
    learns_from_forecasts=False,
)
INFLOW = Kind(
    name="inflow",
    label="River inflow",
    target=Quantity("inflow", cleaning=Cleaning(shifts="factor")),
    aliases=r"(natural_)?(in)?flow|discharge",
    holds_data=True,
    has_forecasts=True,
    bounds="lowest",
    driver=None,
    horizon_days=45,
    is_power=False,
    follows_calendar=False,
    is_pumped=False,
    mape="always",
    errors=_FLOW_ERRORS,
    long_range_errors=_FLOW_ERRORS,
    error_course=ErrorCourse((64 * DAY, 1024 * DAY), (0.55, 0.45), volatility=0, renewal=4),
    weather=("precipitation", "evaporation", "temperature"),
    weather_cell="land",
    learns_from_forecasts=False,
)
MODELLED = (LOAD, WIND, SOLAR, AQUIFER, INFLOW)

_UNMODELLED = replace(LOAD, target=None, aliases="", follows_calendar=False, learns_from_forecasts=False)
PORTFOLIO = replace(_UNMODELLED, name="portfolio", label="Portfolio: a sum of assets", holds_data=False, weather=())
STATION = replace(
    _UNMODELLED,
    name="station",
    label="Weather station",
    has_forecasts=False,
    is_power=False,
    weather=tuple(dict.fromkeys(name for kind in MODELLED for name in kind.weather if name != "wind_direction_10m")),
)

KINDS: Mapping[KindName, Kind] = {kind.name: kind for kind in (*MODELLED, PORTFOLIO, STATION)}
TARGETS: Mapping[str, Quantity] = {kind.target.name: kind.target for kind in MODELLED if kind.target}
