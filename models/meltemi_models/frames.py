"""pandas in and out, for notebooks."""

import numpy as np
import pandas as pd

from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.periods import LATEST
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.forecast import QUANTILES, Forecast
from meltemi_models.site import Site


def history_of(
    site: Site, readings: pd.DataFrame, weather: pd.DataFrame | None = None, now: str | None = None
) -> History:
    """From frames with the columns that the service takes. Times without an offset are on the site's clock."""
    times = _instants(readings["time"], site)
    series = {}
    for name in readings.columns.drop("time"):
        column = pd.Series(readings[name].to_numpy(float), index=times).dropna()
        column = column[~column.index.duplicated(keep="last")].sort_index()
        series[name] = Series(column.index.to_numpy(), column.to_numpy())
    runs = Runs()
    if weather is not None:
        columns = {name: weather[name].to_numpy(float) for name in weather.columns.drop(["issued_at", "time"])}
        runs = Runs.merge([(_instants(weather["issued_at"], site), _instants(weather["time"], site), columns)])
    return History.known_at(site.clock.parse(now) if now else LATEST, site, series, runs)


def frame_of(forecast: Forecast) -> pd.DataFrame:
    period = forecast.period
    times = pd.to_datetime(period.starts, unit="s", utc=True).tz_convert(period.grid.clock.name).rename("time")
    return pd.DataFrame(np.column_stack([forecast.value, forecast.quantiles]), times, ["value", *QUANTILES])


def _instants(column: "pd.Series[str]", site: Site) -> Ints:
    codes, texts = pd.factorize(column.astype(str))
    return np.array([site.clock.parse(text) for text in texts], np.int64)[codes]
