"""An asset's registered models and their versions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from meltemi.assets.store import Asset, lock_assets, record_write
from meltemi.events.log import Actor, changes_between, record
from meltemi.problems import Conflict, Invalid, NotFound
from meltemi.training.runtime import READABLE
from meltemi.training.tables import models, versions
from meltemi.web import Body, Document
from meltemi_models.catalog import make_method
from meltemi_models.evaluation.champion import BASELINE, Losses
from meltemi_models.forecasts.forecast import Method
from meltemi_models.methods.blend import Blend
from meltemi_models.site import Line, Site

DEFAULT = "default"
MAX_MODELS = 50


class ModelSpec(Body):
    method: Line = Field(examples=["auto"], description="One of those in `GET /methods`")
    parameters: dict[str, Any] = Field(default_factory=dict)


def unfitted(name: str, specs: Mapping[str, ModelSpec], site: Site) -> Method:
    """`baseline` needs no spec."""
    spec = specs.get(name, ModelSpec(method=BASELINE))
    others = {other: (each.method, each.parameters) for other, each in specs.items() if other != name}
    return make_method(spec.method, site, spec.parameters, others)


def members_of(method: Method, specs: Mapping[str, ModelSpec]) -> dict[str, Document] | None:
    """What a blend is made of, which its parameters may leave to the asset's other models."""
    if not isinstance(method, Blend):
        return None
    return {name: specs.get(name, ModelSpec(method=name)).model_dump() for name in method.members}


@dataclass(frozen=True)
class Version:
    """A row of `versions`."""

    key: int
    asset_key: int
    model: str
    number: int
    method: str
    parameters: Document
    job_id: str
    as_of: int
    trained_at: int
    start_time: int
    end_time: int
    weather: str
    validation: Document
    incumbent: str | None
    grid: str

    readings_written: int
    weather_written: int
    values_revised: int
    settings: Document | None
    members: dict[str, Document] | None
    runtime: str
    signature: str
    refitted_at: int | None
    fault: str | None
    refit_error: str | None

    def __str__(self) -> str:
        return f"Version {self.number} of {self.model}"

    @property
    def lapse(self) -> str | None:
        """Why its fitted bytes are of no more use, as far as its row shows."""
        if not self.signature:
            return "it was old, so its fitted model was dropped to save space"
        return None if self.runtime in READABLE else f"it was fitted under other library versions ({self.runtime})"

    def outgrown_by(self, asset: Asset) -> bool:
        return self.settings not in (None, fit_settings(asset))

    @property
    def losses(self) -> Losses:
        return {gate: (ours, baseline) for gate, ours, baseline in self.validation["losses"]}

    def document(self, asset: Asset) -> Document:
        unfit = "it was trained at another step, or in another unit or time zone" if self.grid != asset.grid else None
        times = {"as_of": self.as_of, "trained_at": self.trained_at, "refitted_at": self.refitted_at}
        times |= {"start": self.start_time, "end": self.end_time}
        return (
            {"model": self.model, "version": self.number, "method": self.method, "parameters": self.parameters}
            | {name: None if moment is None else asset.site.clock.text(moment) for name, moment in times.items()}
            | {
                "weather": self.weather,
                "validation": self.validation["scores"],
                "fault": self.refit_error or self.fault or self.lapse or unfit,
            }
        )


def fit_settings(asset: Asset) -> Document:
    """The settings that a fit can depend on."""
    return asset.site.model_dump(mode="json", include={*Site.model_fields, "stations"}, exclude_defaults=True)


_MODELS = models.select().filter_by(asset_key=sa.bindparam("asset")).order_by(models.c.name)


def registered(connection: sa.Connection, asset: Asset) -> dict[str, ModelSpec]:
    asset.require_target()
    rows = connection.execute(_MODELS, {"asset": asset.key})
    return {DEFAULT: ModelSpec(method="auto")} | {
        row.name: ModelSpec(method=row.method, parameters=row.parameters) for row in rows
    }


def check_named(name: str, specs: dict[str, ModelSpec], field: str = "model") -> None:
    """`baseline` needs no registering."""
    if name not in specs and name != BASELINE:
        raise Invalid.field(field, f"there is no model {name!r}; the asset has {', '.join(specs)} and {BASELINE}")


def register(connection: sa.Connection, asset: Asset, name: str, spec: ModelSpec, *, actor: Actor, now: int) -> bool:
    """Whether the model is new. A changed one keeps serving its last version until it is retrained."""
    lock_assets(connection, [asset])
    specs = registered(connection, asset)
    unfitted(name, specs | {name: spec}, asset.site)
    if spec.method == "blend":
        _check_unblended(name, specs)
    if name == BASELINE and spec.method != BASELINE:
        raise Invalid.field("method", "the name `baseline` is kept for the baseline: give this model another")
    if name not in specs and len(specs) >= MAX_MODELS:
        raise Conflict(f"an asset can have {MAX_MODELS} models: delete one first")
    connection.execute(models.delete().where(models.c.asset_key == asset.key, models.c.name == name))
    connection.execute(models.insert().values(asset_key=asset.key, name=name, **spec.model_dump()))
    record_write(connection, asset, outdates=False)
    if name not in specs:
        record(connection, "model.created", {"model": name, **spec.model_dump()}, asset=asset, actor=actor, now=now)
    elif changes := changes_between(specs[name].model_dump(), spec.model_dump()):
        record(connection, "model.changed", {"model": name, "changes": changes}, asset=asset, actor=actor, now=now)
    return name not in specs


def _check_unblended(name: str, specs: Mapping[str, ModelSpec]) -> None:
    for blend, spec in specs.items():
        if blend != name and name in specs and spec.method == "blend" and name in spec.parameters.get("models", ()):
            raise Conflict(f"{name} is a member of the blend {blend}: take it out of that first")


def unregister(connection: sa.Connection, asset: Asset, name: str, *, actor: Actor, now: int) -> None:
    specs = registered(connection, asset)
    _check_unblended(name, specs)
    if name == DEFAULT:
        raise Conflict("every asset keeps its default model: give it another method, or pin another model")
    if not connection.execute(models.delete().where(models.c.asset_key == asset.key, models.c.name == name)).rowcount:
        raise NotFound(f"{asset.id} has no model {name!r}")
    connection.execute(versions.delete().where(versions.c.asset_key == asset.key, versions.c.model == name))
    record_write(connection, asset, outdates=True)
    record(connection, "model.deleted", {"model": name, **specs[name].model_dump()}, asset=asset, actor=actor, now=now)


_OF_MODEL = versions.select().where(
    versions.c.asset_key == sa.bindparam("asset"), versions.c.model == sa.bindparam("model")
)
_NEWEST = (
    _OF_MODEL.where(versions.c.as_of <= sa.bindparam("moment"), versions.c.grid == sa.bindparam("grid"))
    .order_by(versions.c.as_of.desc(), versions.c.key.desc())
    .limit(1)
)


def version_at(connection: sa.Connection, asset: Asset, model: str, moment: int) -> Version | None:
    """The one with the greatest `as_of` that is not later."""
    row = connection.execute(
        _NEWEST, {"asset": asset.key, "model": model, "moment": moment, "grid": asset.grid}
    ).first()
    return Version(*row) if row else None


def numbered_version(connection: sa.Connection, asset: Asset, model: str, number: int) -> Version | None:
    row = connection.execute(_OF_MODEL.where(versions.c.number == number), {"asset": asset.key, "model": model}).first()
    return Version(*row) if row else None


def recent_versions(connection: sa.Connection, asset: Asset, model: str, count: int) -> list[Version]:
    query = _OF_MODEL.order_by(versions.c.number.desc()).limit(count)
    return [Version(*row) for row in connection.execute(query, {"asset": asset.key, "model": model})][::-1]
