"""How good forecasts were."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, ratio
from meltemi_models.data.cleaning_rules import IDLE_SHARE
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
        has_actual = np.isfinite(self.actual)
        return self if has_actual.all() else self[has_actual]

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


@dataclass(frozen=True)
class ScoreInputs:
    """What scores need of outcomes that have an actual: a fifth of their bytes, since bands only count by sums."""

    times: Ints
    actual: Floats
    value: Floats
    sums: Floats
    """The median's and the baseline's absolute errors, the pinball loss, the hits of the 80 and 95 % bands, and
    the intervals in which bands are judged."""

    @staticmethod
    def of(outcomes: Outcomes, site: Site) -> "ScoreInputs":
        rows = outcomes.known()
        return ScoreInputs(rows.times, rows.actual, rows.value, summands(rows, site).sum(axis=1))

    @staticmethod
    def join(parts: Sequence["ScoreInputs"]) -> "ScoreInputs":
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("times", "actual", "value"))
        times, actual, value = columns
        return ScoreInputs(times, actual, value, np.sum([part.sums for part in parts], axis=0))

    def scores(self, site: Site) -> Scores:
        """One that is undefined is None."""
        actual, value = self.actual, self.value
        if not len(actual):
            return {"n": 0, "mape_skipped": 0} | dict.fromkeys(NAMES)
        error = value - actual
        mse, mae = np.mean(error**2), np.mean(np.abs(error))
        sizeable = (np.abs(actual) >= 0.01 * np.abs(actual.mean())) & (actual != 0)
        changes_sign = actual.min() < 0 < actual.max()
        has_mape = {"always": True, "unless_sign_changes": not changes_sign, "never": False}[site.traits.mape]
        shares = np.abs(error[sizeable] / actual[sizeable])
        varies = np.ptp(actual) > 0
        mae_median, baseline_mae, loss = self.sums[:3] / len(actual)
        coverage80, coverage95 = ratio(self.sums[3:5], self.sums[5])
        is_baseline = np.isclose(mae, baseline_mae, rtol=1e-12, atol=0)
        scores = {
            "mape": 100 * np.mean(shares) if has_mape and sizeable.any() else np.nan,
            "mse": mse,
            "rmse": np.sqrt(mse),
            "mae": mae,
            "mae_median": mae_median,
            "bias": error.mean(),
            "nmae": 100 * np.mean(np.abs(error) / site.capacity_at(self.times)),
            "r": np.corrcoef(value, actual)[0, 1] if varies and np.ptp(value) > 0 else np.nan,
            "nse": 1 - mse / actual.var() if varies else np.nan,
            "pinball": loss,
            "coverage80": coverage80,
            "coverage95": coverage95,
            "skill": (0 if is_baseline else 1 - mae / baseline_mae) if baseline_mae > 0 else np.nan,
        }
        counts: Scores = {"n": len(actual), "mape_skipped": int((~sizeable).sum()) if has_mape else 0}
        return counts | {name: float(each) if np.isfinite(each) else None for name, each in scores.items()}


def summands(rows: Outcomes, site: Site) -> Floats:
    """What each outcome adds to the sums of a tally, with a row for each sum."""
    actual, quantiles = rows.actual, rows.quantiles
    # An idle turbine draws a little power, which no band that starts at zero should be blamed for.
    banded = np.where((quantiles[:, 0] == 0) | (site.traits.bounds == "capacity"), np.maximum(actual, 0), actual)
    # Any band holds a solar plant's night, which would flatter it.
    judged = (quantiles[:, -1] > 0) | (banded > IDLE_SHARE * site.capacity_at(rows.times)) if site.follows_sun else True
    return np.array(
        [
            np.abs(quantiles[:, MEDIAN] - actual),
            np.abs(rows.baseline - actual),
            pinball(actual, quantiles),
            judged & (quantiles[:, 1] <= banded) & (banded <= quantiles[:, -2]),
            judged & (quantiles[:, 0] <= banded) & (banded <= quantiles[:, -1]),
            np.broadcast_to(judged, len(rows)),
        ]
    )


def score(outcomes: Outcomes, site: Site) -> Scores:
    """Every score of the rows that have an actual. One that is undefined is None."""
    return ScoreInputs.of(outcomes, site).scores(site)
