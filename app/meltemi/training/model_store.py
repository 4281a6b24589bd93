"""Fitted methods as signed bytes. Bytes that this deployment did not sign are never unpickled."""

import hmac
import pickle
from dataclasses import dataclass
from operator import itemgetter
from threading import Lock

import pyarrow as pa
import sqlalchemy as sa
from cachetools import LRUCache, cached

from meltemi.assets.store import asset_by_key, record_write
from meltemi.deployment import Deployment
from meltemi.training.registry import Version
from meltemi.training.runtime import READABLE, runtime_of
from meltemi.training.tables import fitted, versions
from meltemi_models.forecasts.forecast import Method

BYTES_IN_MEMORY = 24 * 2**20
_FITTED = sa.select(fitted.c.packed).filter_by(version_key=sa.bindparam("version"))


class Unusable(Exception):
    """Its message completes "The version cannot be used: …"."""


@dataclass(frozen=True)
class Packed:
    content: bytes
    runtime: str

    def signature(self, deployment: Deployment, asset_key: int) -> str:
        """Starts with the secret's fingerprint, so that versions signed with another are found without loading them."""
        mac = hmac.new(deployment.secret, f"{self.runtime}|{asset_key}|".encode(), "sha256")
        mac.update(self.content)
        return f"{deployment.fingerprint}:{mac.hexdigest()}"


def pack(method: Method) -> Packed:
    """By pickle, since joblib's loader is written in Python and would slow each forecast of a large fleet."""
    pickled, packed = pickle.dumps(method, protocol=5), pa.BufferOutputStream()
    with pa.CompressedOutputStream(packed, "zstd") as stream:
        stream.write(pickled)
    return Packed(bytes(packed.getvalue()), runtime_of(pickled))


# The versions that are known to need a refit before they can answer, given the deployment's `fingerprint`.
LOOKS_UNLOADABLE = (
    versions.c.fault.is_not(None)
    | versions.c.runtime.not_in(READABLE)
    | ~versions.c.signature.startswith(sa.bindparam("fingerprint", type_=sa.Text))
)


def load(deployment: Deployment, version: Version) -> Method:
    """Tried anew each time. A failure is recorded, which has the schedule fit the version again."""
    try:
        if version.lapse:
            raise Unusable(version.lapse)
        if not version.signature.startswith(deployment.fingerprint):
            raise Unusable("it was signed with another secret")
        return _unpacked(deployment, version.key, version.asset_key, version.runtime, version.signature)[0]
    except Unusable as fault:
        if version.fault is None:
            with deployment.database.write() as connection:
                record_write(connection, asset_by_key(connection, version.asset_key, lock=True), outdates=False)
                # Unless a refit has replaced the bytes meanwhile.
                same = versions.update().filter_by(key=version.key, refitted_at=version.refitted_at)
                connection.execute(same.values(fault=str(fault)))
        raise


@cached(LRUCache(BYTES_IN_MEMORY, itemgetter(1)), lock=Lock())
def _unpacked(deployment: Deployment, key: int, asset_key: int, runtime: str, signature: str) -> tuple[Method, int]:
    """With its size."""
    with deployment.database.read() as connection:
        packed = Packed(connection.scalar(_FITTED, {"version": key}) or b"", runtime)
    if not hmac.compare_digest(packed.signature(deployment, asset_key).encode(), signature.encode()):
        raise Unusable("its stored bytes do not match their signature")
    try:
        pickled = pa.CompressedInputStream(pa.BufferReader(packed.content), "zstd").read()
        return pickle.loads(pickled), len(pickled)
    except Exception as error:
        raise Unusable(f"it cannot be loaded ({type(error).__name__})") from error
