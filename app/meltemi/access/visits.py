"""Signed tokens that stand for a key in a browser, so that the key itself is kept nowhere."""

import hmac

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
    claim = f"{key_id}.{now + VISIT_SECONDS}"
    return f"{claim}.{_signature(deployment, claim)}"


def key_id_in(deployment: Deployment, token: str, *, now: int) -> str | None:
    """None if the token is forged or has expired."""
    claim, _, signature = token.rpartition(".")
    if not token.isascii() or not hmac.compare_digest(signature, _signature(deployment, claim)):
        return None
    key_id, _, until = claim.partition(".")
    return key_id if now < int(until) else None
