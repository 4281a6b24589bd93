"""What the error updating of a river learns from. Flows are the roots of their shares of the mean."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, forward_fill, interpolate_gaps, lagged
from meltemi_models.basics.periods import DAY, year_angle
from meltemi_models.features.filters import ewma
from meltemi_models.kinds.inflow.by_step import ByStep
from meltemi_models.kinds.inflow.catchment import Simulation

Columns = dict[str, Floats]
# How many steps before its own a row of the course looks at.
COURSE_LAGS = 3
# An upstream gauge's changes are taken between these many steps ago.
GAUGE_LAGS = ByStep(daily=(0, 1, 2, 3, 5), hourly=(0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 19, 24, 30, 38, 48))


def _least_of_last(values: Floats, steps: int) -> Floats:
    return np.asarray(ndimage.minimum_filter1d(values, steps, origin=(steps - 1) // 2, mode="nearest"))


def _log(roots: Floats) -> Floats:
    return np.asarray(np.log(roots + 0.1))


def course_of(simulation: Simulation, weather: Floats, instants: Ints) -> Columns:
    """What the weather and the stores do, as [step, trace, ...]."""
    rain, evaporation, temperature = np.moveaxis(weather, -1, 0)
    members, wet = np.sqrt(simulation.flows), np.sqrt(rain)
    level, angle = members.mean(axis=-1), year_angle(instants)[:, None] + np.zeros_like(rain)
    return {
        "members": members,
        "level": level,
        "level before": lagged(level, 1),
        "rain": np.stack([lagged(wet, lag) for lag in range(COURSE_LAGS + 1)], axis=-1),
        "temperature": np.stack([lagged(temperature, lag) for lag in range(COURSE_LAGS)], axis=-1),
        "rain so far": rain.cumsum(axis=0),
        "warmth so far": temperature.cumsum(axis=0),
        "evaporation": evaporation,
        "soil": simulation.fill,
        "snow": np.log1p(simulation.snow),
        "water": np.sqrt(simulation.water),
        "season": np.stack([np.sin(angle), np.cos(angle)], axis=-1),
    }


def record_of(roots: Floats, level: Floats, weather: Floats, gauges: Floats, step: int) -> Columns:
    """What is known at each step that has a flow: the flows, the simulation's errors, and the weather before."""
    errors, day = roots - level, DAY // step
    filled_errors = np.nan_to_num(interpolate_gaps(errors))
    flow = np.maximum(level + filled_errors, 0)
    rain, _, temperature = weather.T
    # A gauge that is silent has not changed.
    held = np.array([interpolate_gaps(forward_fill(each)) for each in gauges.T]).reshape(-1, len(roots)).T
    upstream = np.stack([lagged(np.nan_to_num(held), lag) for lag in GAUGE_LAGS.at(step)], axis=-1)
    # What changes over weeks in days changes over days in hours, since a river that is read hourly is a quick one.
    pace = day**0.5
    return {
        "flow": flow,
        "flows before": np.column_stack([lagged(flow, lag) for lag in (1, 2, 7)]),
        "base flows": np.column_stack([_least_of_last(flow, days * day) for days in (5, 30)]),
        "mean errors": np.nan_to_num(np.column_stack([ewma(errors, steps) for steps in (2.5, 10 * pace, 60 * pace)])),
        "unrest": ewma(np.abs(filled_errors - lagged(filled_errors, 1)), 5 * pace),
        "past rain": np.sqrt(np.column_stack([ewma(rain, steps) for steps in (0.3, 1, 3.5 * pace, 20 * pace)])),
        "past warmth": np.column_stack([ewma(temperature, days * day) for days in (0.3, 1.5, 7)]),
        "upstream changes": -np.diff(upstream, axis=-1).reshape(len(roots), -1),
        "upstream excess": np.nan_to_num(gauges - flow[:, None]),
    }


@dataclass(frozen=True)
class Pairs:
    """Rows of an origin and a later step: the record and the course at the origin, and the course at that step."""

    record: Columns
    start: Columns
    end: Columns
    steps: Ints
    leads: Ints
    """The steps, but no more than were learnt."""

    def _mean_since(self, total: str) -> Floats:
        return (self.end[total] - self.start[total]) / self.steps

    @property
    def _ratio(self) -> Floats:
        """Of the measured flow to the simulated, at the origin."""
        return np.asarray(np.clip((self.record["flow"] + 0.1) / (self.start["level"] + 0.1), 0.3, 3))

    def carried_on(self) -> Floats:
        """The last flow, changed as the simulation changes. The regression learns what to add to that."""
        return self.record["flow"] + self.end["level"] - self.start["level"]

    def linear(self) -> Floats:
        """The factors bring the columns to about one size, so that one penalty suits them all."""
        record, start, end = self.record, self.start, self.end
        return self._stacked(
            {
                "simulated": end["members"],
                "simulated before": end["level before"],
                "simulated in proportion": end["level"] * self._ratio,
                "simulated at origin": start["members"],
                "simulated before origin": start["level before"],
                "flow": record["flow"],
                "flow before": record["flows before"][:, 0],
                "mean errors": record["mean errors"],
                "older flows": record["flows before"][:, 1:],
                "rain before origin": 0.3 * record["past rain"],
                "rain since": 0.3 * np.sqrt(np.maximum(self._mean_since("rain so far"), 0)),
                "rain": 0.3 * end["rain"][:, :3],
                "rain on a full river": 0.2 * end["rain"][:, :2] * record["flow"][:, None],
                "upstream changes": 5 * record["upstream changes"],
                "upstream excess": record["upstream excess"],
                "constant": np.ones(1),
            }
        )

    def for_networks(self, centre: Floats) -> Floats:
        """`centre` is what the regression gave."""
        record, start, end = self.record, self.start, self.end
        level, flow, estimate = _log(end["level"]), _log(record["flow"]), _log(centre)
        mean_rain = np.maximum(self._mean_since("rain so far"), 0)
        size = start["level"][:, None] + 0.3
        return self._stacked(
            {
                "estimate": estimate,
                "estimate over simulated": estimate - level,
                "estimate over flow": estimate - flow,
                "simulated": level,
                "simulated rise": level - _log(end["level before"]),
                "simulated rise since origin": level - _log(start["level"]),
                "simulated rise at origin": _log(start["level"]) - _log(start["level before"]),
                "flow": flow,
                "flow over simulated": np.log(self._ratio),
                "over base flows": flow[:, None] - _log(record["base flows"]),
                "rises": flow[:, None] - _log(record["flows before"]),
                "relative errors": np.column_stack([record["mean errors"], record["unrest"]]) / size,
                "upstream rise": record["upstream changes"].sum(axis=1, keepdims=True) / size,
                "lead": np.column_stack([np.log(self.leads), 1 / self.leads]),
                "rain since origin": np.sqrt(np.column_stack([mean_rain, mean_rain * self.leads])),
                "warmth since origin": self._mean_since("warmth so far"),
            }
            | {name: record[name] for name in ("past rain", "past warmth")}
            | {name: end[name] for name in ("rain", "temperature", "evaporation", "soil", "snow", "water", "season")}
        )

    def _stacked(self, columns: Columns) -> Floats:
        wide = [values if values.ndim > 1 else values[:, None] for values in columns.values()]
        return np.hstack([np.broadcast_to(each, (len(self.leads), each.shape[1])) for each in wide])
