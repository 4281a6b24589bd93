"""Fitted methods as signed bytes. Bytes that this deployment did not sign are never unpickled."""

import hmac
import pickle
from importlib.metadata import version as release
from operator import itemgetter
from threading import Lock

import pyarrow as pa
import sqlalchemy as sa
from cachetools import LRUCache, cached

from meltemi.deployment import Deployment
from meltemi.training.registry import Version
from meltemi.training.tables import fitted
from meltemi_models.forecast import FITTED_FORMAT, Method

# Some fitted methods hold scikit-learn's objects, whose pickles are good for one minor release only.
RUNTIME = ", ".join(
    [f"format {FITTED_FORMAT}"]
    + [f"{name} {'.'.join(release(name).split('.')[:parts])}" for name, parts in (("numpy", 1), ("scikit-learn", 2))]
)
BYTES_IN_MEMORY = 24 * 2**20


class Unusable(Exception):
    """Its message completes "The version cannot be used: …"."""


def pack(method: Method) -> bytes:
    packed = pa.BufferOutputStream()
    with pa.CompressedOutputStream(packed, "zstd") as stream:
        stream.write(pickle.dumps(method, protocol=5))
    return bytes(packed.getvalue())


def sign(deployment: Deployment, packed: bytes, asset_key: int) -> str:
    """Starts with the secret's fingerprint, so that versions signed with another are found without loading them."""
    mac = hmac.new(deployment.secret, f"{RUNTIME}|{asset_key}|".encode(), "sha256")
    mac.update(packed)
    return f"{deployment.fingerprint}:{mac.hexdigest()}"


def known_fault(deployment: Deployment, version: Version) -> str | None:
    if version.runtime != RUNTIME:
        return f"it was fitted under other library versions ({version.runtime})"
    if not version.signature.startswith(deployment.fingerprint):
        return "it was signed with another secret"
    return version.fault


def unpack(deployment: Deployment, version: Version) -> Method:
    if fault := known_fault(deployment, version):
        raise Unusable(fault)
    return _unpacked(deployment, version.key, version.asset_key, version.signature)[0]


@cached(LRUCache(BYTES_IN_MEMORY, itemgetter(1)), lock=Lock())
def _unpacked(deployment: Deployment, key: int, asset_key: int, signature: str) -> tuple[Method, int]:
    """With its size."""
    with deployment.database.read() as connection:
        packed = connection.scalar(sa.select(fitted.c.packed).where(fitted.c.version_key == key)) or b""
    if not hmac.compare_digest(sign(deployment, packed, asset_key).encode(), signature.encode()):
        raise Unusable("its stored bytes do not match their signature")
    try:
        pickled = pa.CompressedInputStream(pa.BufferReader(packed), "zstd").read()
        return pickle.loads(pickled), len(pickled)
    except Exception as error:
        raise Unusable(f"it cannot be loaded ({type(error).__name__})") from error
