"""Making a fleet's assets and models exist, by the functions that the API's routes call."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import orjson
import sqlalchemy as sa

from meltemi.access.keys import COMMAND_LINE
from meltemi.assets.saving import lock_settings, patched, save_asset
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.store import Asset, assets_named, find_asset, lock_assets
from meltemi.cli.fleet_file import Fleet, mapping_in
from meltemi.events.log import changes_between
from meltemi.failures import as_problem
from meltemi.problems import MAX_ERRORS, Invalid
from meltemi.training.registry import ModelSpec, register, registered
from meltemi.web import Body, Document, Name


class _Entry(Body):
    id: Name
    models: dict[Name, ModelSpec]


@dataclass(frozen=True)
class Change:
    subject: str
    before: Document | None
    after: Document

    @property
    def is_new(self) -> bool:
        return self.before is None

    def __str__(self) -> str:
        if self.before is None:
            listed = ", ".join(f"{name}: {_shown(value)}" for name, value in self.after.items())
            return f"+ {self.subject} ({listed})"
        changes = changes_between(self.before, self.after)
        lines = (f"    {name}: {_shown(each['from'])} -> {_shown(each['to'])}" for name, each in changes.items())
        return "\n".join([f"~ {self.subject}", *lines])


def _shown(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def apply_fleet(connection: sa.Connection, fleet: Fleet, *, now: int) -> list[Change]:
    """It tries every entry, so that one refusal names all that is wrong. The caller then rolls back."""
    lock_settings(connection)
    lock_assets(connection, assets_named(connection, fleet))
    changes: list[Change] = []
    faults = []
    for asset_id in _in_order(fleet):
        try:
            with connection.begin_nested():
                changes += _apply_entry(connection, asset_id, fleet[asset_id], now)
        except Exception as error:
            if not (known := as_problem(error)):
                raise
            faults.append(f"\n  {asset_id[:100]}: {known.detail}")
    if faults:
        counted = f"{len(faults)} of {len(fleet)} assets"
        raise Invalid(f"nothing was changed, since the entry is wrong for {counted}:{''.join(faults[:MAX_ERRORS])}")
    return changes


def _in_order(fleet: Fleet) -> list[str]:
    """Stations and members come before the assets that name them."""

    def named_by(entry: Document) -> list[str]:
        lists = (entry.get(field) for field in ("stations", "members"))
        return [name for names in lists if isinstance(names, list | dict) for name in map(str, names) if name in fleet]

    try:
        return list(TopologicalSorter({name: named_by(entry) for name, entry in fleet.items()}).static_order())
    except CycleError as error:
        raise Invalid(f"nothing was changed, since these assets make a cycle: {', '.join(error.args[1])}") from None


def _apply_entry(connection: sa.Connection, asset_id: str, given: Document, now: int) -> Iterator[Change]:
    settings = dict(given)
    entry = _Entry(id=asset_id, models=mapping_in(settings.pop("models", None), "models"))
    before = next((old.document(COMMAND_LINE) for old in assets_named(connection, [asset_id])), None)
    site = patched(before, settings) if before else AssetSettings.model_validate(settings)
    save_asset(connection, asset_id, site, caller=COMMAND_LINE, now=now)
    asset = find_asset(connection, asset_id, COMMAND_LINE)
    after = asset.document(COMMAND_LINE)
    if before is None:
        yield Change(asset_id, None, {name: after[name] for name in settings})
    elif after != before:
        yield Change(asset_id, before, after)
    if entry.models:
        yield from _apply_models(connection, asset, entry.models, now)


def _apply_models(connection: sa.Connection, asset: Asset, wanted: dict[str, ModelSpec], now: int) -> Iterator[Change]:
    present = registered(connection, asset)
    # A blend's members must be there first.
    for name, spec in sorted(wanted.items(), key=lambda model: model[1].method == "blend"):
        if spec != (old := present.get(name)):
            register(connection, asset, name, spec, actor=COMMAND_LINE, now=now)
            yield Change(f"{asset.id}, model {name}", old.model_dump() if old else None, spec.model_dump())
