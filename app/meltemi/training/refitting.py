"""The job that fits versions again whose bytes cannot be loaded, or rest on deleted weather.

Each keeps its number, and so its pin.
"""

from contextlib import suppress
from dataclasses import replace

import orjson
import sqlalchemy as sa

from meltemi import clock
from meltemi.assets.store import Asset, lock_assets, record_write
from meltemi.database import DATABASE_AWAY
from meltemi.deployment import Deployment
from meltemi.events.log import WORKER
from meltemi.jobs.running import Job, JobFailed, explain
from meltemi.measurements.weather.runs import saw_deleted_weather
from meltemi.training import model_store
from meltemi.training.champion import champion_at, versions_in_use, watching_champion
from meltemi.training.fitting import Fit, trained_as_of
from meltemi.training.registry import ModelSpec, Version, members_of, registered, unfitted
from meltemi.training.tables import versions
from meltemi.web import Document


def versions_to_refit(connection: sa.Connection, deployment: Deployment, asset: Asset, now: int) -> list[Version]:
    wanted = _unloadable(connection, deployment, asset, now) + _spoilt(connection, asset, now)
    return list({version.key: version for version in wanted}.values())


def is_spoilt(connection: sa.Connection, asset: Asset, version: Version) -> bool:
    return saw_deleted_weather(connection, asset, as_of=version.as_of, values_revised=version.values_revised)


def _spoilt(connection: sa.Connection, asset: Asset, now: int) -> list[Version]:
    """Those in use that rest on deleted weather, unless the schedule's next version will take their place."""
    if not asset.site.target or not saw_deleted_weather(connection, asset, as_of=now, values_revised=0):
        return []
    if asset.site.retrain_every:
        champion = champion_at(connection, asset, now)
        lasting = [champion.unusable or champion.version] if champion.pinned else []
    else:
        lasting = [*versions_in_use(connection, asset, now)]
    return [version for version in lasting if version and is_spoilt(connection, asset, version)]


_DROPPED = (versions.c.signature == "") & versions.c.fault.is_(None)
_LAPSED = versions.select().filter_by(asset_key=sa.bindparam("asset"), grid=sa.bindparam("grid"))
_LAPSED = _LAPSED.where(model_store.LOOKS_UNLOADABLE, ~_DROPPED).order_by(versions.c.key)


def _unloadable(connection: sa.Connection, deployment: Deployment, asset: Asset, now: int) -> list[Version]:
    """Those in use, the serving one first; then, once each, others that a replay has asked for."""
    own = {"asset": asset.key, "grid": asset.grid, "fingerprint": deployment.fingerprint}
    if not (lapsed := {row.key: Version(*row) for row in connection.execute(_LAPSED, own)}):
        return []
    in_use = [lapsed.pop(version.key) for version in versions_in_use(connection, asset, now) if version.key in lapsed]
    return in_use + [version for version in lapsed.values() if version.fault and not version.refit_error]


def refit_versions(job: Job) -> Document:
    """A version that fails holds up no other, though the job then ends as failed."""
    with job.deployment.database.read() as connection:
        wanted = versions_to_refit(connection, job.deployment, job.asset, clock.now())
    errors = []
    for done, version in enumerate(wanted):
        job.report((done + 0.1) / len(wanted))
        try:
            _revive(job, version)
        except DATABASE_AWAY:
            raise
        except Exception as failure:
            errors.append(f"{version}: {(cause := explain(failure))}")
            if cause != version.refit_error:
                _mark(job, version, refit_error=cause)
    if errors:
        raise JobFailed("; ".join(errors))
    return {"versions": [{"model": version.model, "version": version.number} for version in wanted]}


def _revive(job: Job, version: Version) -> None:
    with job.deployment.database.read() as connection:
        spoilt = is_spoilt(connection, job.asset, version)
    if not spoilt:
        with suppress(model_store.Unusable):
            # What kept it from loading may have gone.
            model_store.load(job.deployment, version)
            _mark(job, version, fault=None, refit_error=None)
            return
    asset = replace(job.asset, settings=orjson.dumps(version.settings).decode()) if version.settings else job.asset
    with job.deployment.database.read() as connection:
        specs = _specs_then(version) or registered(connection, asset)
    specs[version.model] = ModelSpec(method=version.method, parameters=version.parameters)
    if version.members:
        specs[version.model].parameters = version.parameters | {"models": list(version.members)}
    trained = trained_as_of(job, asset, unfitted(version.model, specs, asset.site), version.as_of)
    fit = Fit(job.deployment, asset, trained, model_store.pack(trained.method))
    renewal = {"members": members_of(trained.method, specs), "refitted_at": clock.now(), "fault": None}
    renewal["values_revised"] = job.asset.values_revised
    with job.deployment.database.write() as connection:
        lock_assets(connection, [asset])
        # Its model may have been deleted meanwhile.
        if connection.execute(versions.select().filter_by(key=version.key)).first():
            fit.store(connection, versions.update().filter_by(key=version.key).values(**renewal, refit_error=None))


def _specs_then(version: Version) -> dict[str, ModelSpec]:
    return {name: ModelSpec(**spec) for name, spec in (version.members or {}).items()}


def _mark(job: Job, version: Version, **state: str | None) -> None:
    with job.deployment.database.write() as connection, watching_champion(connection, job.asset, WORKER, clock.now()):
        record_write(connection, job.asset, outdates=True)
        connection.execute(versions.update().filter_by(key=version.key).values(state))
