"""Signed tokens that stand for a key in a browser, so that the key itself is kept nowhere."""

import hmac
import secrets

from meltemi.access.keys import digest_of
from meltemi.access.tables import ended_visits
from meltemi.database import upsert
from meltemi.deployment import Deployment
from meltemi_models.basics.periods import HOUR

VISIT_SECONDS = 12 * HOUR


def cookie_name(deployment: Deployment) -> str:
    """Browsers share cookies between a host's ports, so each deployment has a name of its own."""
    return f"meltemi_{deployment.fingerprint[:6]}"


def _signature(deployment: Deployment, claim: str) -> str:
    # The admin key is part of it, since changing that key is how it is revoked.
    return hmac.digest(
        deployment.secret, f"visit|{deployment.admin_key}|{claim}".encode(errors="replace"), "sha256"
    ).hex()


def new_token(deployment: Deployment, key_id: str, *, now: int) -> str:
    claim = f"{key_id}.{now + VISIT_SECONDS}.{secrets.token_hex(8)}"
    return f"{claim}.{_signature(deployment, claim)}"


def key_id_in(deployment: Deployment, token: str, *, now: int) -> str | None:
    """None if the token is forged or has expired."""
    claim, _, signature = token.rpartition(".")
    if not token.isascii() or not hmac.compare_digest(signature, _signature(deployment, claim)):
        return None
    key_id, until, *_ = claim.split(".")
    return key_id if now < int(until) else None


def end_visit(deployment: Deployment, token: str, *, now: int) -> None:
    if key_id_in(deployment, token, now=now):
        with deployment.database.write() as connection:
            connection.execute(ended_visits.delete().where(ended_visits.c.until < now))
            upsert(connection, ended_visits, [{"digest": digest_of(token), "until": now + VISIT_SECONDS}])


def visitor_of(deployment: Deployment, token: str, *, now: int) -> str | None:
    """The id of the key that the token stands for, unless its visit has ended."""
    if not (key_id := key_id_in(deployment, token, now=now)):
        return None
    with deployment.database.read() as connection:
        ended = connection.execute(ended_visits.select().filter_by(digest=digest_of(token))).first()
    return None if ended else key_id
