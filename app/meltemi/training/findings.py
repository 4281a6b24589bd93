"""What each version learnt, and the errors that it made in validation."""

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.database import upsert
from meltemi.training.champion import Champion
from meltemi.training.registry import Version, recent_versions, registered
from meltemi.training.tables import findings
from meltemi.web import Document
from meltemi_models.forecasts.joint_errors import NO_ERRORS, Errors
from meltemi_models.training import Trained


def store_findings(connection: sa.Connection, asset: Asset, version: Version, trained: Trained) -> None:
    errors = trained.validation.errors
    details = trained.details | ({"stations": asset.site.stations} if asset.site.stations else {})
    columns = {
        "issued": errors.issued.tolist(),
        "times": errors.times.tolist(),
        "scaled": errors.scaled.astype(float).round(2).tolist(),
    }
    upsert(connection, findings, [{"version_key": version.key, "errors": columns, "details": details}])


def errors_of(connection: sa.Connection, version: Version | None) -> Errors:
    found = version and connection.scalar(sa.select(findings.c.errors).filter_by(version_key=version.key))
    if not found:
        return NO_ERRORS
    return Errors(np.array(found["issued"], np.int64), np.array(found["times"], np.int64), np.array(found["scaled"]))


def details_of(connection: sa.Connection, version: Version, caller: Caller) -> Document | None:
    """Details name the inputs, so they are kept from a key that may not see a station that they may come from."""
    details: Document | None = connection.scalar(sa.select(findings.c.details).filter_by(version_key=version.key))
    return details if details and all(map(caller.sees, details.get("stations", ()))) else None


def list_models(
    connection: sa.Connection, asset: Asset, champion: Champion, caller: Caller, count: int
) -> list[Document]:
    """Each with its last `count` versions, and any older one that serves or should."""

    def listed(name: str) -> list[Version]:
        chosen = [each for each in (champion.version, champion.unusable) if each and each.model == name and count]
        by_number = {each.number: each for each in (*chosen, *recent_versions(connection, asset, name, count))}
        return [by_number[number] for number in sorted(by_number)]

    def shown(version: Version, newest: Version) -> Document:
        document = version.document(asset) | {"serving": version == champion.version}
        if version in (newest, champion.version):
            document["details"] = details_of(connection, version, caller)
        return document

    return [
        {"name": name, **spec.model_dump(), "serving": champion.version is not None and champion.model == name}
        | {"versions": [shown(version, versions[-1]) for version in versions]}
        for name, spec in registered(connection, asset).items()
        for versions in [listed(name)]
    ]
