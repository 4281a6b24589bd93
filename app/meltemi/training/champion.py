"""Which model and version serve at a moment."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import sqlalchemy as sa
from pydantic import Field

from meltemi.assets.store import Asset, asset_by_key, record_write
from meltemi.events.log import Actor, EventType, record
from meltemi.problems import Conflict, Invalid
from meltemi.training.registry import DEFAULT, Version, check_named, numbered_version, registered, version_at
from meltemi.training.tables import pins
from meltemi.web import Body, Document, Name
from meltemi_models.evaluation.champion import BASELINE, choose


class Pin(Body):
    model: Name = Field(DEFAULT, description="A registered model, or `baseline`")
    version: int | None = Field(None, ge=1, le=10**9, strict=True, description="Default: whichever is newest")


@dataclass(frozen=True)
class Champion:
    """Without a version, the baseline answers: by right if it is the model, and otherwise as a fallback."""

    model: str
    version: Version | None
    pinned: bool = False
    beaten: Version | None = None
    """Where the baseline won: the newest version, whose validation also scored the baseline."""

    unusable: Version | None = None
    """The version that it stands in for."""

    @property
    def pinned_model(self) -> str | None:
        return (self.unusable.model if self.unusable else self.model) if self.pinned else None

    def validation(self) -> Document | None:
        if self.version is not None:
            return {**self.version.validation["scores"], "weather": self.version.weather}
        return {**self.beaten.validation["baseline_scores"], "weather": "none"} if self.beaten else None

    def document(self) -> Document:
        if self.version is None:
            return {"name": BASELINE, "method": BASELINE, "version": None}
        return {"name": self.model, "method": self.version.method, "version": self.version.number}


_PIN = (
    sa.select(pins.c.model, pins.c.number, pins.c.since)
    .where(pins.c.asset_key == sa.bindparam("asset"), pins.c.since <= sa.bindparam("moment"))
    .order_by(pins.c.key.desc())
    .limit(1)
)


def champion_at(
    connection: sa.Connection, asset: Asset, moment: int, named: str | None = None, unloadable: Collection[int] = ()
) -> Champion:
    """Passes over a version whose refit has failed, and those whose keys are `unloadable`."""

    def is_sound(version: Version) -> bool:
        return not version.refit_error and version.key not in unloadable

    rightful = _rightful(connection, asset, moment, named)
    if rightful.version is None or is_sound(rightful.version):
        return rightful
    stand_in = Champion(named, None) if named else automatic_choice(connection, asset, moment, is_sound)
    return replace(stand_in, pinned=rightful.pinned, unusable=rightful.version)


def versions_in_use(connection: sa.Connection, asset: Asset, now: int) -> list[Version]:
    """The one that should serve, and then each model's newest."""
    newest = (version_at(connection, asset, name, now) for name in registered(connection, asset))
    found = filter(None, [_rightful(connection, asset, now).version, *newest])
    return list({version.key: version for version in found}.values())


def _rightful(connection: sa.Connection, asset: Asset, moment: int, named: str | None = None) -> Champion:
    if named is not None:
        check_named(named, registered(connection, asset))
        return Champion(named, version_at(connection, asset, named, moment))
    model, number, since = connection.execute(_PIN, {"asset": asset.key, "moment": moment}).first() or (None, None, 0)
    if model is None:
        return automatic_choice(connection, asset, moment)
    version = (
        numbered_version(connection, asset, model, number) if number else version_at(connection, asset, model, moment)
    )
    # A model that was deleted and made again counts its versions from 1 again.
    if version is not None and (version.grid != asset.grid or (number and version.trained_at > since)):
        version = None
    return Champion(model, version, pinned=True)


def automatic_choice(
    connection: sa.Connection, asset: Asset, moment: int, eligible: Callable[[Version], bool] = lambda _: True
) -> Champion:
    newest = {name: version_at(connection, asset, name, moment) for name in registered(connection, asset)}
    candidates = {name: version for name, version in newest.items() if version and eligible(version)}
    if not candidates:
        return Champion(DEFAULT, None)
    last = max(candidates.values(), key=lambda version: (version.as_of, version.key))
    name = choose({name: version.losses for name, version in candidates.items() if name != BASELINE}, last.incumbent)
    return Champion(name, candidates.get(name), beaten=last if name == BASELINE else None)


@contextmanager
def watching_champion(connection: sa.Connection, asset: Asset, actor: Actor, now: int) -> Iterator[Champion]:
    """Locks the asset and gives its champion. If another serves after the block, that goes into the log."""
    asset = asset_by_key(connection, asset.key, lock=True)
    yield (before := champion_at(connection, asset, now))
    after = champion_at(connection, asset, now)
    if after.document() != before.document():
        change = {"from": before.document(), "to": after.document(), "pinned": after.pinned}
        record(connection, "champion.changed", change, asset=asset, actor=actor, now=now)


def pin(connection: sa.Connection, asset: Asset, choice: Pin | None, *, actor: Actor, now: int) -> None:
    """Without a choice, return to automatic choice."""
    with watching_champion(connection, asset, actor, now):
        if choice is not None:
            _check_pin(connection, asset, choice, now)
        old = connection.execute(_PIN, {"asset": asset.key, "moment": now}).first()
        before = {"model": old.model, "version": old.number} if old and old.model else None
        after = choice.model_dump() if choice else None
        model, number = (choice.model, choice.version) if choice else (None, None)
        connection.execute(pins.insert().values(asset_key=asset.key, since=now, model=model, number=number))
        record_write(connection, asset, outdates=True)
        if after != before:
            event: EventType = "champion.pinned" if choice else "champion.unpinned"
            record(connection, event, {"from": before, "to": after}, asset=asset, actor=actor, now=now)


def _check_pin(connection: sa.Connection, asset: Asset, choice: Pin, now: int) -> None:
    if not choice.model_fields_set:
        raise Invalid.field("model", "name a model, a version, or both")
    check_named(choice.model, registered(connection, asset))
    if choice.version is not None:
        version = numbered_version(connection, asset, choice.model, choice.version)
        if version is None:
            raise Invalid.field("version", f"{choice.model} has no version {choice.version}")
        if version.refit_error:
            raise Conflict(f"that version can be neither loaded nor fitted again: {version.refit_error}")
        if version.grid != asset.grid:
            raise Conflict("that version was trained at another resolution or in another time zone")
    elif choice.model != BASELINE and version_at(connection, asset, choice.model, now) is None:
        raise Conflict(f"{choice.model} has no version yet: train it first")
