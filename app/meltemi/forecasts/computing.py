"""Computing a forecast from what the database holds."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import sqlalchemy as sa

from meltemi.assets.store import Asset, stations_of
from meltemi.deployment import Deployment
from meltemi.forecasts.records import Record, Source
from meltemi.measurements.feed import credits_of
from meltemi.measurements.histories import load_history
from meltemi.measurements.readings import last_time, series_keys
from meltemi.measurements.runs import next_issue
from meltemi.training import vault
from meltemi.training.champion import Champion, champion_at
from meltemi.training.fitting import record_fault
from meltemi.training.registry import site_digest
from meltemi_models.champion import BASELINE
from meltemi_models.errors import NotEnoughHistoryError
from meltemi_models.forecast import Method
from meltemi_models.history import History
from meltemi_models.issuing import issue, looks_back_to
from meltemi_models.joint_errors import USUAL_ERROR_MEMORY
from meltemi_models.periods import DAY, LATEST, Period


@dataclass(frozen=True)
class Forecaster:
    """The model that answers at one moment, with what was known then."""

    champion: Champion
    method: Method | None
    fallback: str | None
    history: History
    source: Source
    outdated_at: int
    notes: tuple[str, ...]

    @staticmethod
    def at(
        deployment: Deployment, asset: Asset, moment: int, source: Source = "live", named: str | None = None
    ) -> "Forecaster":
        with deployment.database.read() as connection:
            champion = champion_at(connection, asset, moment, named)
        method, fallback = _fitted(deployment, champion)
        with deployment.database.read() as connection:
            stations = stations_of(connection, asset)
            history = _history(connection, asset, stations, method, moment, live=source == "live")
            outdated_at = next_issue(connection, [each.key for each in (asset, *stations)], moment) or LATEST
        outgrown = method is not None and champion.version and champion.version.site_digest != site_digest(asset)
        changed = "The asset's settings have changed since this version was trained." if outgrown else None
        notes = (*filter(None, [champion.note, changed]), *credits_of([asset, *stations]))
        return Forecaster(champion, method, fallback, history, source, outdated_at, notes)

    def forecast(self, period: Period) -> Record:
        made = issue(self.method, self.history, period, fallback=self.fallback)
        champion = Champion(BASELINE, None) if made.status == "fallback" else self.champion
        forecast = replace(made.forecast, notes=(*made.forecast.notes, *self.notes))
        memory = champion.version.validation["error_memory"] if champion.version else USUAL_ERROR_MEMORY
        return Record(
            None,
            self.source,
            self.history.now,
            made.status,
            champion.document(),
            forecast,
            made.baseline.value,
            memory,
            self.outdated_at,
        )


def _fitted(deployment: Deployment, champion: Champion) -> tuple[Method | None, str | None]:
    """The fitted method, or why there is none."""
    version = champion.version
    if version is None and champion.pinned and champion.model != BASELINE:
        return None, f"What is pinned of {champion.model} no longer fits the asset: unpin it."
    if version is None:
        return None, None if champion.model == BASELINE else f"The model {champion.model} has no trained version yet."
    try:
        return vault.unpack(deployment, version), None
    except vault.Unusable as fault:
        if not vault.known_fault(deployment, version):
            with deployment.database.write() as connection:
                record_fault(connection, version, str(fault))
        return (
            None,
            f"Version {version.number} of {version.model} cannot be used: {fault}.{' Unpin it.' * champion.pinned}",
        )


def _history(
    connection: sa.Connection, asset: Asset, stations: list[Asset], method: Method | None, moment: int, *, live: bool
) -> History:
    """Only as much as the method looks back on, unless none of that is usable."""
    site, reach = asset.site, partial(looks_back_to, method)
    # The margin passes over a reading whose interval has not ended.
    settled = moment - site.delay - max(site.step, DAY)
    latest = last_time(connection, series_keys(connection, asset).get(site.target), settled)
    if latest is not None:
        with suppress(NotEnoughHistoryError):
            history = load_history(connection, asset, moment, reach(site, latest), live=live, stations=stations)
            return history.as_needed_by(reach)
    return load_history(connection, asset, moment, live=live, stations=stations)
