"""The job that trains an asset's models and stores their versions."""

from functools import partial

import sqlalchemy as sa

from meltemi import clock
from meltemi.assets.store import Asset, asset_by_key, record_write
from meltemi.deployment import Deployment
from meltemi.jobs.running import Job, JobFailed
from meltemi.measurements.histories import load_history
from meltemi.training import vault
from meltemi.training.champion import automatic_choice
from meltemi.training.findings import store_findings
from meltemi.training.registry import Recipe, Version, recent_versions, registered, site_digest, unfitted
from meltemi.training.tables import fitted, versions
from meltemi.web import Document
from meltemi_models.errors import BadRequestError
from meltemi_models.training import Trained, train


def train_models(job: Job) -> Document:
    """A model that fails holds up no other, though the job then ends as failed."""
    as_of = job.arguments["as_of"] if job.arguments.get("as_of") is not None else clock.now()
    with job.deployment.database.read() as connection:
        recipes = registered(connection, job.asset)
        history = load_history(connection, job.asset, as_of)
    names = [name for name in job.arguments.get("models") or recipes if name in recipes]
    made, errors = [], []
    for done, name in enumerate(names):
        job.report((done + 0.1) / len(names))
        try:
            trained = job.isolated(partial(train, unfitted(name, recipes, job.asset.site), history))
        except (JobFailed, BadRequestError) as failure:
            errors.append(f"{name}: {failure}")
        else:
            version = store_version(job.deployment, job.asset, name, recipes[name], trained, as_of=as_of, job_id=job.id)
            made.append(version.document(job.asset))
    if errors:
        raise JobFailed("; ".join(errors))
    return {"versions": made}


def store_version(
    deployment: Deployment, asset: Asset, name: str, recipe: Recipe, trained: Trained, *, as_of: int, job_id: str
) -> Version:
    """A job that runs twice stores one version. `asset` must have been read before the data."""
    validation, packed = trained.validation, vault.pack(trained.method)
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
            method=recipe.method,
            parameters=recipe.parameters,
            job_id=job_id,
            as_of=as_of,
            trained_at=clock.now(),
            start_time=trained.start,
            end_time=trained.end,
            weather=trained.method.weather,
            validation={
                "scores": validation.scores,
                "baseline_scores": validation.baseline_scores,
                "losses": [[trial, *losses] for trial, losses in validation.losses.items()],
                "error_memory": validation.error_memory,
            },
            incumbent=before.model if before.version or before.note else None,
            grid=asset.grid,
            site_digest=site_digest(asset),
            readings_written=asset.readings_written,
            weather_written=asset.weather_written,
            runtime=vault.RUNTIME,
            signature=vault.sign(deployment, packed, asset.key),
        )
        version = Version(**connection.execute(new.returning(versions)).mappings().one())
        connection.execute(fitted.insert().values(version_key=version.key, packed=packed))
        store_findings(connection, asset, version, trained)
        record_write(connection, asset, outdates=True)
    return version


def record_fault(connection: sa.Connection, version: Version, fault: str) -> None:
    """The schedule retrains a model whose newest version has one."""
    connection.execute(versions.update().where(versions.c.key == version.key).values(fault=fault))
