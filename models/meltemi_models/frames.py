"""pandas in and out, for notebooks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, LATEST, Duration, Period
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.forecast import QUANTILES, Forecast
from meltemi_models.site import Site


def history_of(
    site: Site, readings: pd.DataFrame, weather: pd.DataFrame | None = None, now: str | None = None
) -> History:
    """From frames with the columns that the service takes, or with `time` as their index.

    Times without an offset are on the site's clock. `now` defaults to the first moment at which the last reading,
    and a weather run for the day after it, had both come.
    """
    times, series = _instants(readings, "time", site), {}
    for name, values in _variables(readings, site).items():
        column = pd.Series(values, index=times).dropna()
        column = column[~column.index.duplicated(keep="last")].sort_index()
        series[name] = Series(column.index.to_numpy(), column.to_numpy())
    runs = Runs() if weather is None else _runs(weather, site)
    everything = History.known_at(LATEST, site, series, runs)
    return everything.at(site.clock.parse(now) if now else _first_moment(everything))


def _runs(weather: pd.DataFrame, site: Site) -> Runs:
    issued, times = (_instants(weather, name, site) for name in ("issued_at", "time"))
    columns, named = _variables(weather, site), weather.rename(columns=lambda header: str(header).strip().lower())
    sources = named["source"].fillna("").to_numpy(str) if "source" in named else np.full(len(weather), "")
    rows_of = {source: sources == source for source in np.unique(sources).tolist()}
    return Runs.of_sources(
        (source, (issued[rows], times[rows], {name: each[rows] for name, each in columns.items()}))
        for source, rows in rows_of.items()
    )


def rival_of(site: Site, forecasts: pd.DataFrame) -> Runs:
    """From someone else's `issued_at`, `time` and `value`."""
    issued, times = (_instants(forecasts, name, site) for name in ("issued_at", "time"))
    if "value" not in forecasts or not pd.api.types.is_numeric_dtype(forecasts["value"]):
        raise BadRequestError("value", "a rival needs such a column, of numbers")
    return Runs.merge([(issued, times, {"value": forecasts["value"].to_numpy(float, na_value=np.nan)})])


def _first_moment(history: History) -> int:
    site, runs, ended = history.site, history.runs, history.readings_end
    if ended is None:
        raise NotEnoughHistoryError(f"the readings have no values in a column named {site.target}")
    arrived = site.clock.after(ended, Duration.parse(site.reading_delay or "P0D"))
    day = site.delivery_day(site.market.days.number(arrived - 1) + 1)
    covering = runs.issued[(runs.times >= day.start) & (runs.times < day.start + DAY) & (runs.issued < day.start)]
    return max(arrived, int(covering.min())) if len(covering) else arrived


def frame_of(forecast: Forecast, more_columns: Mapping[str, Floats] | None = None) -> pd.DataFrame:
    columns = {"value": forecast.value, **dict(zip(QUANTILES, forecast.quantiles.T, strict=True))}
    return pd.DataFrame(columns | dict(more_columns or {}), index_of(forecast.period))


def index_of(period: Period) -> pd.DatetimeIndex:
    return pd.to_datetime(period.starts, unit="s", utc=True).tz_convert(period.grid.clock.name).rename("time")


def _variables(frame: pd.DataFrame, site: Site) -> dict[str, Floats]:
    """Columns that the asset does not use may hold anything."""
    variables = {}
    for header, column in frame.items():
        if site.reads(name := str(header).strip().lower()):
            try:
                variables[name] = column.to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise BadRequestError(str(header), f"must hold numbers: {error}") from None
    return variables


def _instants(frame: pd.DataFrame, name: str, site: Site) -> Ints:
    frame = frame.rename(columns=lambda header: str(header).strip().lower())
    if name in frame:
        column = pd.Index(frame[name])
    elif name in frame.index.names or (name == "time" and isinstance(frame.index, pd.DatetimeIndex)):
        column = frame.index.get_level_values(name if name in frame.index.names else 0)
    else:
        raise BadRequestError(name, "there is no such column")
    codes, distinct = pd.factorize(column)
    if (codes < 0).any():
        raise BadRequestError(name, f"is missing in the row at position {codes.argmin()}")
    if isinstance(distinct, pd.DatetimeIndex) and distinct.tz is not None:
        return np.asarray(distinct.as_unit("s").astype("int64")[codes])
    return np.array([site.clock.parse(text) for text in distinct.astype(str)], np.int64)[codes]
