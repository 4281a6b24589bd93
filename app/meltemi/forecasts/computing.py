"""Computing a forecast from what the database holds."""

from dataclasses import dataclass, replace
from functools import partial

from meltemi.assets.store import Asset, stations_of
from meltemi.deployment import Deployment
from meltemi.forecasts.answering_model import AnsweringModel
from meltemi.forecasts.packing import as_kept
from meltemi.forecasts.provenance import Provenance
from meltemi.forecasts.records import IssuedForecast, Source
from meltemi.measurements.histories import load_look_back
from meltemi.measurements.weather.feed import credits_of
from meltemi.measurements.weather.store import last_batch, next_issue
from meltemi.read_budget import make_room
from meltemi.training.champion import Champion
from meltemi_models.basics.periods import LATEST, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.history import History
from meltemi_models.evaluation.champion import BASELINE
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.issuing import issue, looks_back_to

# The memory that a model takes for each interval that it forecasts.
INTERVAL_BYTES = 4000


@dataclass(frozen=True)
class Issuer:
    """The model that answers at one moment, with what was known then."""

    asset: Asset
    model: AnsweringModel
    history: History
    source: Source
    outdated_at: int
    credits: tuple[Reason, ...]
    last_batch: int

    @staticmethod
    def at(
        deployment: Deployment,
        asset: Asset,
        moment: int,
        source: Source = "live",
        named: str | None = None,
        model: AnsweringModel | None = None,
    ) -> "Issuer":
        model = model or AnsweringModel.at(deployment, asset, moment, named)
        with deployment.database.read() as connection:
            stations, batch = stations_of(connection, asset), last_batch(connection)
            reach, is_live = partial(looks_back_to, model.method), source == "live"
            history = load_look_back(
                connection, asset, moment, reach, live=is_live, stations=stations, last_batch=batch
            )
            outdated_at = next_issue(connection, [each.key for each in (asset, *stations)], moment) or LATEST
        credits = tuple(Reason("credit", credit) for credit in credits_of([asset, *stations]))
        return Issuer(asset, model, history, source, outdated_at, credits, batch)

    def forecast(self, period: Period) -> IssuedForecast:
        make_room(len(period) * INTERVAL_BYTES)
        made = issue(self.model.method, self.history, period, fallback=self.model.fallback)
        champion = Champion(BASELINE, None) if made.status == "fallback" else self.model.champion
        if fault := self.asset.invalid_setting:
            made = replace(made, forecast=made.forecast.noting(fault, degraded=True))
        forecast = as_kept(made.forecast, rounds_value=True).noting(*self.model.reasons, *self.credits)
        site, version = self.asset.site, champion.version
        dependence = Dependence.read(version.validation, site) if version else Dependence.usual(site)
        return IssuedForecast(
            None,
            self.source,
            self.history.now,
            made.status,
            champion.document(),
            forecast,
            made.baseline.value,
            dependence,
            self.outdated_at,
            provenance=(Provenance.of(self.history, champion, self.last_batch),),
        )
