"""Which variables reach an asset's forecasts."""

from collections.abc import Callable
from functools import partial

import sqlalchemy as sa

from meltemi.access.keys import OWNER
from meltemi.assets.store import Asset
from meltemi.training.champion import champion_at
from meltemi.training.findings import details_of
from meltemi_models.kinds.defaults import is_used


def usage_of(connection: sa.Connection, asset: Asset, now: int) -> Callable[[str], bool]:
    """By the word of the version that serves or, before there is one, of the default model."""
    version = champion_at(connection, asset, now).version if asset.site.target else None
    details = version and details_of(connection, version, OWNER)
    return partial(is_used, asset.site, uses=details["inputs"].__contains__ if details else None)
