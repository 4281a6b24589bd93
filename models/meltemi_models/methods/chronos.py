"""Amazon's pretrained Chronos-2 as a method. Only a forecast with it imports torch."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from meltemi_models.basics.arrays import Floats, merged
from meltemi_models.basics.periods import DAY, WEEK, YEAR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.statistics import correlation
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.winds import winds_of
from meltemi_models.features.calendar import Calendar
from meltemi_models.forecasts.forecast import LEVELS, Forecast, Method
from meltemi_models.kinds.defaults import baseline_of
from meltemi_models.site import Site

# The steps that the model forecasts in one pass. Going on from there costs nine times as much for each pass.
REACH = 1024
MIN_CORRELATION = 0.1


@cache
def _pipeline() -> Any:
    """The weights are a setting of the machine and no parameter, so that a request cannot name what is loaded."""
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained(os.environ.get("MELTEMI_CHRONOS_WEIGHTS") or "amazon/chronos-2")


@dataclass
class Chronos(Method):
    """Nothing is trained: a fit only picks the inputs whose changes go most closely with the target's."""

    context: Annotated[int, Field(ge=32, le=8192, strict=True, description="How many past steps it sees")] = 2048
    covariates: Annotated[int, Field(ge=0, le=10, strict=True, description="How many inputs it takes at most")] = 1

    def unsuited(self, site: Site) -> str | None:
        return None if find_spec("chronos") else "needs the optional extra: pip install '.[chronos]'"

    def min_history(self, site: Site) -> int:
        return max(2 * DAY, 5 * site.step - 5 * DAY * (site.step > WEEK))

    def fit(self, history: History) -> Self:
        # Missing weights should fail the training, and not each forecast.
        _pipeline()
        site, span = history.site, history.span
        recent = span.between(max(span.first, span.stop - 4 * self.context), span.stop)
        # Changes over a whole cycle leave out what the calendar does to both.
        short = WEEK if site.traits.follows_calendar and len(recent) * site.step >= 4 * WEEK else DAY
        cycle = max(round((YEAR if site.step > WEEK else short) / site.step), 1)
        target, inputs = history.target_in(recent), _inputs(history, recent)
        has_forecast = _with_speed(history.forecast_inputs(recent)).keys()
        strengths = {
            name: abs(correlation(values[cycle:] - values[:-cycle], target[cycle:] - target[:-cycle]))
            for name, values in inputs.items()
            if (name in has_forecast or not has_forecast) and variable(name).quantity.name != "pressure"
        }
        useful = [name for name, strength in strengths.items() if strength >= MIN_CORRELATION]
        useful.sort(key=lambda name: -strengths[name])
        self.chosen = {name: strengths[name] for name in useful[: self.covariates]}
        self.weather = "none" if not self.chosen else "forecast" if has_forecast else "measured"
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return min(latest - self.context * site.step, baseline_of(site).looks_back_to(site, latest))

    def uses(self, name: str) -> bool:
        return name in self.chosen or ("wind_speed" in self.chosen and name.startswith("wind_"))

    def details(self) -> dict[str, Any]:
        return {"covariates": [{"name": name, "correlation": strength} for name, strength in self.chosen.items()]}

    def predict(self, history: History, period: Period) -> Forecast:
        seam = min(max(history.span.stop + REACH, period.first), period.stop)
        near, far = period.between(period.first, seam), period.between(seam, period.stop)
        if not len(far) and len(near):
            return self._within_reach(history, near)
        plain = baseline_of(history.site).predict(history, far)
        reason = Reason("beyond_reach", f"Past {REACH} steps from the last reading, the baseline answers.")
        plain = plain.noting(reason, degraded=True)
        return plain.after(self._within_reach(history, near)) if len(near) else plain

    def _within_reach(self, history: History, period: Period) -> Forecast:
        site, span = history.site, history.span
        whole = period.between(max(span.first, span.stop - self.context), period.stop)
        known, missing, inputs = span.stop - whole.first, np.full(len(whole), np.nan), _inputs(history, whole)
        columns = {name: inputs.get(name, missing) for name in self.chosen}
        present = {name: np.isfinite(values[-len(period) :]) for name, values in columns.items()}
        if site.traits.follows_calendar and site.step <= DAY:
            days = whole.wall // DAY
            calendar = Calendar.of(int(days[0]), int(days[-1]) + 1, site.country, site.subdivision)
            columns["day off"] = calendar.off[days - days[0]] * 1.0
        # Single precision would lose a head's centimetres beside its metres above the sea.
        target = history.target[-known:]
        level = float(np.nanmean(target))
        task = {
            "target": target - level,
            "past_covariates": {name: values[:known] for name, values in columns.items()},
            "future_covariates": {name: values[known:] for name, values in columns.items()},
        }
        answer, _ = _pipeline().predict_quantiles([task], len(whole) - known, quantile_levels=LEVELS.tolist())
        quantiles = np.sort(answer[0][0, -len(period) :].numpy().astype(float) + level, axis=1)
        forecast = Forecast.of_quantiles(period, quantiles)
        return forecast.lacking(present) if self.weather == "forecast" else forecast


def _inputs(history: History, period: Period) -> dict[str, Floats]:
    """As forecast, so that past and future are of one kind; and as measured where there was no forecast."""
    measured, forecast = _with_speed(history.measured_inputs(period)), _with_speed(history.forecast_inputs(period))
    return merged(forecast, measured)


def _with_speed(inputs: dict[str, Floats]) -> dict[str, Floats]:
    """The main wind's speed stands for every other wind variable."""
    main = next(iter(winds_of(inputs).values()), None)
    speed = {"wind_speed": main.speed} if main else {}
    return {name: values for name, values in inputs.items() if not name.startswith("wind_")} | speed
