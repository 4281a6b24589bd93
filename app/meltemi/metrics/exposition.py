"""The fleet's and the service's figures, for Prometheus."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import sqlalchemy as sa
from fastapi import Response
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.jobs.queue import Kind, live_workers, queue_depths
from meltemi.metrics.alerts import alerts_of
from meltemi.metrics.states import State, states_of
from meltemi.metrics.traffic import traffic

SCORES = {
    "mae": "Mean absolute error, in the asset's unit",
    "unadjusted_mae": "Mean absolute error without adjustments",
    "mse": "Mean squared error",
    "rmse": "Root mean squared error",
    "bias": "Mean of forecast minus actual",
    "mape": "Mean absolute error in percent of the actual",
    "nmae": "Mean absolute error in percent of capacity",
    "r": "Correlation of forecast and actual",
    "nse": "Nash-Sutcliffe efficiency",
    "pinball": "Pinball loss",
    "coverage80": "Share of actuals in the 80 % band",
    "skill": "1 - MAE / the baseline's MAE",
    "invalid_share": "Share of readings left out of the scores",
    "fallback_share": "Share of intervals that the fallback answered",
}
COUNTS = {
    "scored_intervals": ("n", "Intervals scored"),
    "gates_due": ("days_due", "Gates passed"),
    "gates_met": ("days_issued", "Gates met"),
}


def wants_exposition(accept: str) -> bool:
    """Some HTTP clients list `text/plain` after JSON, and mean JSON."""
    return "openmetrics-text" in accept or ("text/plain" in accept and "application/json" not in accept)


@dataclass(frozen=True)
class _Families:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def exposition(connection: sa.Connection, fleet: Sequence[Asset], caller: Caller, accept: str, now: int) -> Response:
    """The service's own figures tell of every asset, so a limited key does not get them."""
    states = states_of(connection, fleet, caller, now)
    raised = {(alert.asset or "", alert.kind, alert.severity): 1 for alert in alerts_of(connection, states, now)}
    families = [
        *_of_assets(states, now),
        _gauge("alert", "An alert that is raised now", ("asset", "kind", "severity"), raised),
        _gauge("workers", "Workers that are alive", (), {(): live_workers(connection, now)}),
    ]
    if caller.assets is None:
        depths = queue_depths(connection)
        counts = {
            (kind, status): depths.get((kind, status), 0) for kind in get_args(Kind) for status in ("queued", "running")
        }
        families += [_gauge("jobs", "Unfinished jobs", ("kind", "status"), counts), *traffic()]
    encode, media_type = choose_encoder(accept)
    return Response(encode(_Families(families)), media_type=media_type)


def _of_assets(states: Sequence[State], now: int) -> Iterator[Metric]:
    def each(name: str, meaning: str, values: Iterable[float | None]) -> Metric:
        return _gauge(
            name, meaning, ("asset",), {(s.asset.id,): value for s, value in zip(states, values, strict=True)}
        )

    def age(moment: int | None) -> int | None:
        return None if moment is None else max(now - moment, 0)

    for name, meaning in SCORES.items():
        yield each(
            f"forecast_{name}", f"{meaning}, over the last 30 days or 12 steps", (s.scores.get(name) for s in states)
        )
    for name, (field, meaning) in COUNTS.items():
        yield each(name, f"{meaning} in that period", (state.scores.get(field) for state in states))
    for name in ("mae", "mape", "mse"):
        values = ((state.scores.get("validation") or {}).get(name) for state in states)
        yield each(f"validation_{name}", f"{SCORES[name]}, of the serving version in validation", values)
    yield each("forecast_ready", "1 if tomorrow's forecast is stored", (state.forecast is not None for state in states))
    yield each(
        "next_gate_seconds", "Until the gate for tomorrow; negative once past", (s.tomorrow.gate - now for s in states)
    )
    yield each("reading_age_seconds", "Since the last reading ended", (age(state.readings_end) for state in states))
    yield each(
        "weather_age_seconds",
        "Since the newest weather run",
        (age(max(state.weather)[0] if state.weather else None) for state in states),
    )


def _gauge(name: str, meaning: str, labels: Sequence[str], values: Mapping[Any, float | None]) -> Metric:
    family = GaugeMetricFamily(f"meltemi_{name}", meaning, labels=labels)
    for names, value in values.items():
        if value is not None:
            family.add_metric(names, value)
    return family
