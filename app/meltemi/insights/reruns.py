"""The model and the data behind a stored forecast, brought back so that it can be run again."""

from contextlib import suppress
from dataclasses import dataclass

from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts.provenance import Provenance
from meltemi.forecasts.records import IssuedForecast
from meltemi.measurements.histories import load_history
from meltemi.measurements.readings.store import last_time, series_keys
from meltemi.training import model_store
from meltemi.training.champion import champion_at
from meltemi.training.registry import numbered_version
from meltemi_models.basics.periods import DAY, EARLIEST
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import Method
from meltemi_models.issuing import looks_back_to


@dataclass(frozen=True)
class Rerun:
    """Of an asset, or of one member of a portfolio."""

    deployment: Deployment
    asset: Asset
    provenance: Provenance
    is_live: bool
    method: Method | None
    is_lost: bool
    """Whether its version has been deleted, or is too old to have been kept."""

    @staticmethod
    def of(deployment: Deployment, asset: Asset, provenance: Provenance, *, is_live: bool) -> "Rerun":
        number, method = provenance.version, None
        with deployment.database.read() as connection:
            version = numbered_version(connection, asset, provenance.model, number) if number else None
        # Loading a dropped one would have it fitted again, which a reader must not cause.
        if version and not version.lapse and version.as_of <= provenance.issued_at:
            with suppress(model_store.Unusable):
                method = model_store.load(deployment, version)
        return Rerun(deployment, asset, provenance, is_live, method, is_lost=bool(number) and method is None)

    @property
    def model(self) -> tuple[str, int | None]:
        return self.provenance.model, self.provenance.version

    def history(self, *methods: Method | None) -> History:
        """As far back as its own method and these others look, from a day before its last reading."""
        asset, known, site = self.asset, self.provenance, self.asset.site
        with self.deployment.database.read() as connection:
            target = series_keys(connection, asset).get(site.target)
            latest = last_time(connection, target, min(known.last_target, known.issued_at) - max(site.step, DAY))
            reach = (looks_back_to(each, site, latest) if latest else EARLIEST for each in (self.method, *methods))
            moment, batch = known.issued_at, known.last_batch
            history = load_history(
                connection, asset, moment, min(reach), live=self.is_live, as_of=moment, last_batch=batch
            )
        return known.without_later_readings(history)


def provenances(deployment: Deployment, asset: Asset, record: IssuedForecast) -> tuple[Provenance, ...]:
    """One for the asset, or for each member. Earlier releases kept none, so their issue time must do."""
    if record.provenance:
        return record.provenance
    with deployment.database.read() as connection:
        models = [champion_at(connection, member, record.issued_at).document() for member, _ in asset.parts]
    return tuple(Provenance(record.issued_at, each["name"], each["version"]) for each in models or [record.model])
