"""Secrets and signatures, by the Standard Webhooks specification."""

import hmac
import secrets
from base64 import b64encode

from meltemi.deployment import Deployment


def new_seed(deployment: Deployment) -> str:
    return f"{deployment.fingerprint}.{secrets.token_hex(16)}"


def is_current(deployment: Deployment, seed: str) -> bool:
    """False if the deployment's secret has been rotated since the seed was made."""
    return seed.startswith(deployment.fingerprint)


def signing_key(deployment: Deployment, seed: str) -> bytes:
    return hmac.digest(deployment.secret, f"webhook|{seed}".encode(), "sha256")


def secret_text(key: bytes) -> str:
    return f"whsec_{b64encode(key).decode()}"


def signed_headers(key: bytes, message_id: str, body: bytes, *, now: int) -> dict[str, str]:
    signature = hmac.digest(key, f"{message_id}.{now}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
