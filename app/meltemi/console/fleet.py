"""The first page: is tomorrow ready, can it be trusted, and what needs me?"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, list_assets
from meltemi.charts import decimals_for
from meltemi.console.members import troubled_members
from meltemi.deployment import Deployment
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.standing import Wanted, standing_records
from meltemi.metrics.alerts import Alert, alerts_of
from meltemi.metrics.states import State, states_of
from meltemi.web import Document
from meltemi_models.basics.periods import DAY

ROWS_A_PAGE = 50
TAGS_OFFERED = 24
# Reasons that are no trouble.
ASIDES = ("credit", "adjusted")
MINIATURE_WIDTH, MINIATURE_HEIGHT, MINIATURE_POINTS = 120, 32, 48


class Badge(NamedTuple):
    rank: int
    """The worst comes first."""
    tone: str
    word: str


@dataclass(frozen=True)
class FleetRow:
    state: State
    alerts: list[Alert]

    @property
    def badge(self) -> Badge:
        site, forecast = self.state.asset.site, self.state.forecast
        if self.alerts:
            worst = self.alerts[0]
            return Badge(0 if worst.severity == "critical" else 1, worst.severity, worst.kind.replace("_", " "))
        if site.is_station:
            return Badge(5, "quiet", "station")
        if forecast is None:
            return Badge(
                3, "quiet", "no data" if self.state.last_reading is None and not site.members else "not issued"
            )
        return Badge(4, "good", "ready") if forecast.status == "ok" else Badge(2, "warning", forecast.status)

    @property
    def is_impaired(self) -> bool:
        return self.state.forecast is not None and self.state.forecast.status != "ok"

    @property
    def notes(self) -> list[str]:
        """Why tomorrow's forecast is not ok and what to do, where no alert says so."""
        reasons = self.state.forecast.reasons if self.state.forecast and self.is_impaired else ()
        said = " ".join(alert.message for alert in self.alerts)
        return [reason.note for reason in reasons if reason.code not in ASIDES and reason.message not in said]


def fleet_view(
    deployment: Deployment, caller: Caller, search: str, tags: Collection[str], number: int, now: int
) -> Document:
    """Tags narrow the whole page, its tiles too. The search narrows only the rows."""
    with deployment.database.read() as connection:
        fleet = list_assets(connection, caller)
        states = states_of(connection, [asset for asset in fleet if asset.has_tags(tags)], caller, now)
        alerts, by_asset = alerts_of(connection, states, now), defaultdict(list)
    for alert in alerts:
        by_asset[alert.asset].append(alert)
    rows = sorted((FleetRow(state, by_asset[state.asset.id]) for state in states), key=lambda row: row.badge.rank)
    found = [row for row in rows if _matches(row, search.casefold().split())]
    shown = found[(number - 1) * ROWS_A_PAGE : number * ROWS_A_PAGE]
    due = [state for state in states if not state.asset.site.is_station]
    markets = {state.asset.site.market for state in due}
    # A solar plant's nights alone tell nothing, and have no coverage.
    scored = [state.scores for state in due if state.scores.get("coverage80") is not None]
    with deployment.database.read() as connection:
        standing = standing_records(connection, [Wanted(row.state.asset, row.state.tomorrow.period) for row in shown])
    miniatures = [
        _miniature(row.state, record) if record and row.state.forecast else None
        for row, record in zip(shown, standing, strict=True)
    ]
    members = [_members(deployment, row, caller, now) for row in shown]
    return {
        "rows": list(zip(shown, miniatures, members, strict=True)),
        "found": len(found),
        "pages": -(-len(found) // ROWS_A_PAGE),
        "total": len(fleet),
        "tags": Counter(tag for asset in fleet for tag in asset.site.tags).most_common(TAGS_OFFERED),
        "due": len(due),
        "ready": sum(state.forecast is not None for state in due),
        "impaired": sum(row.is_impaired for row in rows),
        "troubled": sum(bool(row.alerts) or row.is_impaired for row in rows),
        "next_gate": min((market.next_gate(now) - now for market in markets), default=None),
        "scored": len(scored),
        "skilful": sum((scores["skill"] or 0) > 0 for scores in scored),
        "coverage": float(np.mean([scores["coverage80"] for scores in scored])) if scored else None,
        "alerts": alerts,
        "service_alerts": by_asset[None],
    }


def _members(deployment: Deployment, row: FleetRow, caller: Caller, now: int) -> list[tuple[Asset, IssuedForecast]]:
    asset, day, forecast = row.state.asset, row.state.tomorrow.period, row.state.forecast
    if not (asset.site.is_portfolio and forecast and row.is_impaired):
        return []
    return troubled_members(deployment, asset, caller, day.start, day.end, now=now, as_of=forecast.issued_at)


def _matches(row: FleetRow, words: list[str]) -> bool:
    asset = row.state.asset
    kinds = (alert.kind.replace("_", " ") for alert in row.alerts)
    text = " ".join(
        [asset.id, asset.site.kind, asset.site.description or "", *asset.site.tags, row.badge.word, *kinds]
    ).casefold()
    return all(word in text for word in words)


def _miniature(state: State, record: IssuedForecast) -> Document:
    """The points of an SVG line and of its 80 % band. A step of a day or more shows all that was forecast."""
    forecast = record.served(state.tomorrow.period if state.asset.site.step < DAY else None)
    rows = (
        np.linspace(0, len(forecast.value) - 1, np.clip(len(forecast.value), 2, MINIATURE_POINTS)).round().astype(int)
    )
    table = np.array([forecast.value, forecast.quantiles[:, 1], forecast.quantiles[:, -2]])[:, rows]
    x = np.linspace(0, MINIATURE_WIDTH, len(rows))
    heights = 1 + (MINIATURE_HEIGHT - 2) * (table.max() - table) / (np.ptp(table) or 1)
    value, low, high = ([f"{a:.1f},{b:.1f}" for a, b in zip(x, each, strict=True)] for each in heights)
    return {
        "line": " ".join(value),
        "band": " ".join(high + low[::-1]),
        "least": float(forecast.value.min()),
        "greatest": float(forecast.value.max()),
        "decimals": decimals_for(forecast.value, table[2] - table[1]),
        "seconds": forecast.period.end - forecast.period.start,
    }
