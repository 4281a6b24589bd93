"""Stored settings, which a later release of a library or of the zone files may no longer accept."""

from functools import lru_cache

import orjson
from pydantic import ValidationError

from meltemi.assets.schemas import AssetSettings
from meltemi.failures import invalid
from meltemi_models.basics.reasons import Reason

# For the settings that an asset cannot do without. Any other takes its default.
STAND_INS = {"timezone": "UTC", "resolution": "PT1H", "unit": "unknown", "capacity": 1e12}


@lru_cache(maxsize=20_000)
def parsed_settings(stored: str) -> tuple[AssetSettings, Reason | None]:
    """Without any setting that is no longer valid, so that the asset can still be listed, fed and mended."""
    given, faults = orjson.loads(stored), {}
    while True:
        try:
            site = AssetSettings.model_validate(given)
            break
        except ValidationError as error:
            fault = invalid(error).errors[0]
            name = str(fault["field"]).partition(".")[0]
            if name in faults:
                raise
            faults[name] = fault["message"]
            given.pop(name, None)
            given = {key: value for key, value in STAND_INS.items() if key == name} | given
    listed = "; ".join(f"{name}: {message}" for name, message in faults.items())
    reason = Reason("invalid_setting", f"A setting is no longer valid, and is passed over ({listed}).", "Change it.")
    return site, reason if faults else None
