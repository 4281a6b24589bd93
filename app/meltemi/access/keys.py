"""Making, listing and revoking keys. Only a key's hash is stored."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import sqlalchemy as sa
from pydantic import Field

from meltemi.access.tables import keys
from meltemi.events.log import Actor, record
from meltemi.problems import Forbidden, NotFound
from meltemi.web import Body, Document, Name
from meltemi_models.basics.periods import clock
from meltemi_models.site import Line

Role = Literal["read", "write", "admin"]
ROLES = get_args(Role)


class KeyRequest(Body):
    name: Line = Field("unnamed", description="Who or what uses the key", examples=["dispatch"])
    role: Role = "read"
    assets: Annotated[list[Name], Field(min_length=1, max_length=10_000)] | None = Field(
        None, description="Default: all"
    )


@dataclass(frozen=True)
class Caller(Actor):
    key_id: str
    role: Role
    assets: frozenset[str] | None = None

    def sees(self, asset_id: str) -> bool:
        return self.assets is None or asset_id in self.assets

    @property
    def is_owner(self) -> bool:
        return self.role == "admin" and self.assets is None

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise Forbidden(f"this needs a key with the role {role}, and this key's role is {self.role}")

    def require_owner(self) -> None:
        if not self.is_owner:
            raise Forbidden("only an admin key that is not limited to some assets can manage keys and webhooks")


OWNER = Caller("admin", "owner", "admin")
"""Whoever has the admin key."""
COMMAND_LINE = Caller("command line", "owner", "admin")


def digest_of(key: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def create_key(connection: sa.Connection, request: KeyRequest, *, actor: Actor, now: int) -> Document:
    """The answer is the only place where the key itself ever appears."""
    key_id, key = secrets.token_hex(6), f"mk_{secrets.token_hex(32)}"
    connection.execute(keys.insert().values(id=key_id, digest=digest_of(key), created_at=now, **request.model_dump()))
    record(connection, "key.created", {"id": key_id, **request.model_dump()}, asset=None, actor=actor, now=now)
    return {"id": key_id, "key": key, **request.model_dump(), "created_at": clock("UTC").text(now), "revoked_at": None}


def list_keys(connection: sa.Connection) -> list[Document]:
    text = clock("UTC").text
    return [
        {"id": row.id, "name": row.name, "role": row.role, "assets": row.assets}
        | {"created_at": text(row.created_at), "revoked_at": row.revoked_at and text(row.revoked_at)}
        for row in connection.execute(keys.select().order_by(keys.c.created_at, keys.c.id))
    ]


def revoke_key(connection: sa.Connection, key_id: str, *, actor: Actor, now: int) -> None:
    row = connection.execute(keys.select().filter_by(id=key_id).with_for_update()).first()
    if row is None:
        raise NotFound("there is no key with that id: the list of keys shows each one's id")
    if row.revoked_at is None:
        connection.execute(keys.update().filter_by(id=key_id).values(revoked_at=now))
        record(connection, "key.revoked", {"id": key_id, "name": row.name}, asset=None, actor=actor, now=now)


def withdraw_asset(connection: sa.Connection, asset_id: str) -> bool:
    """Takes a deleted asset's id from the keys that list it, since another may get that id. Whether any did."""
    limited = connection.execute(sa.select(keys.c.id, keys.c.assets).where(keys.c.assets.is_not(None)))
    holders = {key_id: listed for key_id, listed in limited if asset_id in listed}
    for key_id, listed in holders.items():
        others = [name for name in listed if name != asset_id]
        connection.execute(keys.update().filter_by(id=key_id).values(assets=others))
    return bool(holders)
