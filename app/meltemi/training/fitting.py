"""The job that trains an asset's models and stores their versions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from meltemi import clock
from meltemi.assets.store import Asset, asset_by_key, record_write
from meltemi.database import upsert
from meltemi.deployment import Deployment
from meltemi.events.log import WORKER
from meltemi.jobs.running import Job, JobFailed
from meltemi.measurements.histories import load_history
from meltemi.measurements.weather.loading import Cuts
from meltemi.training import model_store
from meltemi.training.champion import automatic_choice, watching_champion
from meltemi.training.failures import listed
from meltemi.training.findings import store_findings
from meltemi.training.registry import (
    ModelSpec,
    Version,
    fit_settings,
    members_of,
    recent_versions,
    registered,
    unfitted,
)
from meltemi.training.tables import fitted, versions
from meltemi.web import Document
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.forecasts.forecast import Method
from meltemi_models.training import Trained, train


def train_models(job: Job) -> Document:
    """A model that fails holds up no other, though the job then ends as failed."""
    as_of = job.arguments["as_of"] if job.arguments.get("as_of") is not None else clock.now()
    with job.deployment.database.read() as connection:
        specs = registered(connection, job.asset)
    names = [name for name in job.arguments.get("models") or specs if name in specs]
    made, failures = [], {}
    for done, name in enumerate(names):
        job.report((done + 0.1) / len(names))
        try:
            trained = trained_as_of(job, job.asset, unfitted(name, specs, job.asset.site), as_of)
        except (JobFailed, BadRequestError) as failure:
            failures[name] = str(failure)
        else:
            version = store_version(job.deployment, job.asset, name, specs, trained, as_of=as_of, job_id=job.id)
            made.append(version.document(job.asset))
    if failures:
        raise JobFailed(listed(failures), {"versions": made, "failures": failures})
    return {"versions": made}


def trained_as_of(job: Job, asset: Asset, method: Method, as_of: int) -> Trained:
    with job.deployment.database.read() as connection:
        history = load_history(connection, asset, as_of, cuts=Cuts.for_fit(asset.site, [method]))
    return job.isolated(partial(train, method, history))


def store_version(
    deployment: Deployment,
    asset: Asset,
    name: str,
    specs: Mapping[str, ModelSpec],
    trained: Trained,
    *,
    as_of: int,
    job_id: str,
) -> Version:
    """A job that runs twice stores one version. `asset` must have been read before the data."""
    fit = Fit(deployment, asset, trained, model_store.pack(trained.method))
    with deployment.database.write() as connection:
        if name not in registered(connection, asset_by_key(connection, asset.key, lock=True)):
            raise JobFailed(f"{name} was deleted while it was trained")
        of_job = versions.select().filter_by(asset_key=asset.key, model=name, job_id=job_id)
        if row := connection.execute(of_job).first():
            return Version(*row)
        before = automatic_choice(connection, asset, as_of)
        new = versions.insert().values(
            asset_key=asset.key,
            model=name,
            number=1 + sum(last.number for last in recent_versions(connection, asset, name, 1)),
            **specs[name].model_dump(),
            members=members_of(trained.method, specs),
            job_id=job_id,
            as_of=as_of,
            trained_at=clock.now(),
            incumbent=before.model if before.version or before.beaten else None,
            grid=asset.grid,
            readings_written=asset.readings_written,
            weather_written=asset.weather_written,
            values_revised=asset.values_revised,
        )
        return fit.store(connection, new)


@dataclass(frozen=True)
class Fit:
    """The part of a version that comes from fitting it, and that a refit renews."""

    deployment: Deployment
    asset: Asset
    trained: Trained
    packed: model_store.Packed

    def store(self, connection: sa.Connection, statement: sa.Insert | sa.Update) -> Version:
        """The statement writes the rest of the version's row. The asset must be locked."""
        trained, validation = self.trained, self.trained.validation
        statement = statement.values(
            start_time=trained.start,
            end_time=trained.end,
            weather=trained.method.weather,
            validation={
                "scores": validation.scores,
                "baseline_scores": validation.baseline_scores,
                "losses": [[gate, *losses] for gate, losses in validation.losses.items()],
                **validation.dependence.stored(),
            },
            settings=fit_settings(self.asset),
            runtime=self.packed.runtime,
            signature=self.packed.signature(self.deployment, self.asset.key),
        )
        with watching_champion(connection, self.asset, WORKER, clock.now()):
            version = Version(**connection.execute(statement.returning(versions)).mappings().one())
        upsert(connection, fitted, [{"version_key": version.key, "packed": self.packed.content}])
        store_findings(connection, self.asset, version, trained)
        record_write(connection, self.asset, outdates=True)
        return version
