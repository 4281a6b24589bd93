"""Which assets' last training failed, as far as that still matters."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from meltemi.assets.tables import assets
from meltemi.database import among
from meltemi.events.tables import events
from meltemi.jobs.queue import CANCELLED
from meltemi.jobs.tables import jobs
from meltemi.training.registry import DEFAULT
from meltemi.training.tables import models


def listed(failures: Mapping[str, str]) -> str:
    return "; ".join(f"{model}: {cause}" for model, cause in failures.items())


def training_errors(connection: sa.Connection, asset_keys: Collection[int]) -> dict[int, str]:
    """The failure of a model that has since been deleted is over, even if another has been given its name."""
    ended = (jobs.c.asset_key == assets.c.key) & (jobs.c.kind == "train") & (jobs.c.finished_at + 0).is_not(None)
    last = sa.select(jobs.c.id).where(ended).order_by(jobs.c.created_at.desc(), jobs.c.finished_at.desc()).limit(1)
    of_each = sa.select(last.correlate(assets).scalar_subquery()).where(among(assets.c.key, asset_keys))
    errors = {}
    for job in connection.execute(jobs.select().where(jobs.c.id.in_(of_each), jobs.c.error != CANCELLED)).all():
        lasting = _models_since(connection, job.asset_key, job.finished_at)
        if job.result:
            errors[job.asset_key] = listed(
                {model: cause for model, cause in job.result["failures"].items() if model in lasting}
            )
        elif lasting.intersection(job.arguments.get("models") or [DEFAULT]):
            errors[job.asset_key] = job.error
    return {key: error for key, error in errors.items() if error}


def _models_since(connection: sa.Connection, asset_key: int, moment: int) -> set[str]:
    present = connection.scalars(sa.select(models.c.name).filter_by(asset_key=asset_key)).all()
    deletions = sa.select(events.c.data).filter_by(asset_key=asset_key, type="model.deleted")
    deleted = {data["model"] for data in connection.scalars(deletions.where(events.c.time >= moment))}
    return {DEFAULT, *present} - deleted
