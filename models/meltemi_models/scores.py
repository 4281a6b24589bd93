"""How good forecasts were."""

from dataclasses import dataclass, fields

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.forecasts.forecast import LEVELS, MEDIAN, QUANTILES, Forecast
from meltemi_models.site import Site

Scores = dict[str, float | None]
NAMES = (
    "mape", "mse", "rmse", "mae", "mae_median", "bias", "nmae", "r", "nse",
    "pinball", "coverage80", "coverage95", "skill",
)  # fmt: skip


@dataclass(frozen=True)
class Outcomes:
    """Forecast intervals beside what happened, a row for each issue time and target time."""

    issued: Ints
    times: Ints
    actual: Floats
    value: Floats
    baseline: Floats
    quantiles: Floats

    @staticmethod
    def of(forecast: Forecast, issued_at: int, actual: Floats, baseline: Floats) -> "Outcomes":
        times = forecast.period.starts
        return Outcomes(np.full(len(times), issued_at), times, actual, forecast.value, baseline, forecast.quantiles)

    @staticmethod
    def join(parts: list["Outcomes"]) -> "Outcomes":
        no_times, no_values = np.empty(0, np.int64), np.empty(0)
        parts = [Outcomes(no_times, no_times, no_values, no_values, no_values, np.empty((0, len(QUANTILES)))), *parts]
        return Outcomes(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Outcomes)))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Mask | Ints) -> "Outcomes":
        return Outcomes(*(getattr(self, f.name)[rows] for f in fields(self)))

    def known(self) -> "Outcomes":
        return self[np.isfinite(self.actual)]

    def latest(self) -> "Outcomes":
        """In order of time. Where forecasts overlap, the last one."""
        return self[len(self) - 1 - np.unique(self.times[::-1], return_index=True)[1]]


def reliability(outcomes: Outcomes) -> list[float]:
    """The share of actuals under each quantile, where a tie counts half."""
    rows = outcomes.known()
    return ((1 + np.sign(rows.quantiles - rows.actual[:, None])) / 2).mean(axis=0).tolist() if len(rows) else []


def pinball(actual: Floats, quantiles: Floats) -> Floats:
    """The loss of each row, averaged over p10 to p90."""
    miss, levels = actual[:, None] - quantiles[:, 1:-1], LEVELS[1:-1]
    losses: Floats = np.maximum(levels * miss, (levels - 1) * miss).mean(axis=1)
    return losses


def score(outcomes: Outcomes, site: Site) -> Scores:
    """Every score of the rows that have an actual. One that is undefined is None."""
    rows = outcomes.known()
    if not len(rows):
        return {"n": 0, "mape_skipped": 0} | dict.fromkeys(NAMES)
    actual, quantiles = rows.actual, rows.quantiles
    error = rows.value - actual
    mse, mae = np.mean(error**2), np.mean(np.abs(error))
    sizeable = (np.abs(actual) >= 0.01 * np.abs(actual.mean())) & (actual != 0)
    changes_sign = actual.min() < 0 < actual.max()
    has_mape = {"always": True, "unless_sign_changes": not changes_sign, "never": False}[site.traits.mape]
    # An idle turbine draws a little power, which no band that starts at zero should be blamed for.
    banded = np.where((quantiles[:, 0] == 0) | (site.traits.bounds == "capacity"), np.maximum(actual, 0), actual)
    varies = np.ptp(actual) > 0
    baseline_mae = np.mean(np.abs(rows.baseline - actual))
    scores = {
        "mape": 100 * np.mean(np.abs(error[sizeable] / actual[sizeable])) if has_mape and sizeable.any() else np.nan,
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": mae,
        "mae_median": np.mean(np.abs(quantiles[:, MEDIAN] - actual)),
        "bias": error.mean(),
        "nmae": 100 * np.mean(np.abs(error) / site.capacity_at(rows.times)),
        "r": np.corrcoef(rows.value, actual)[0, 1] if varies and np.ptp(rows.value) > 0 else np.nan,
        "nse": 1 - mse / actual.var() if varies else np.nan,
        "pinball": pinball(actual, quantiles).mean(),
        "coverage80": np.mean((quantiles[:, 1] <= banded) & (banded <= quantiles[:, -2])),
        "coverage95": np.mean((quantiles[:, 0] <= banded) & (banded <= quantiles[:, -1])),
        "skill": 1 - mae / baseline_mae if baseline_mae > 0 else np.nan,
    }
    counts: Scores = {"n": len(rows), "mape_skipped": int((~sizeable).sum()) if has_mape else 0}
    return counts | {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}
