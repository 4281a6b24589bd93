"""An event as the API, the console and webhooks show it."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from meltemi.events.log import EventType
from meltemi.web import Document
from meltemi_models.basics.periods import clock

Sees = Callable[[str], bool]
"""Whether the reader may know of the asset with an id."""
NAMING_ASSETS = ("stations", "members")


class Event(BaseModel):
    id: int = Field(description="Rises by one with each event. Give the last one that you have read as `after`")
    time: str
    type: EventType
    asset: str | None = Field(description="null if it is the whole service's")
    asset_deleted: bool = Field(description="If so, an asset that has that id now is another")
    actor: str = Field(description="A key's name; or `admin`, `command line` or `worker`")
    key_id: str | None = Field(description="Tells keys of one name apart. null for the worker")
    data: dict[str, Any]


def shown(row: sa.Row[*tuple[Any, ...]], sees: Sees) -> Event | None:
    """Without the stations and members that the reader may not see, and None if it is only about those."""
    data = _visible(row.data, sees) if row.type.startswith("asset.") else row.data
    if data.get("changes") == {} or not all(map(sees, data.get("stations", ()))):
        return None
    return Event(
        id=row.id,
        time=clock("UTC").text(row.time),
        type=row.type,
        asset=row.asset_id,
        asset_deleted=row.asset_id is not None and row.asset_key is None,
        actor=row.actor,
        key_id=row.key_id,
        data=data,
    )


def _visible(data: Document, sees: Sees) -> Document:
    def kept(setting: str, value: object) -> object:
        if setting in NAMING_ASSETS and isinstance(value, dict):
            return {name: weight for name, weight in value.items() if sees(name)}
        return list(filter(sees, value)) if setting in NAMING_ASSETS and isinstance(value, list) else value

    if "settings" in data:
        return data | {"settings": {setting: kept(setting, value) for setting, value in data["settings"].items()}}
    changes = {
        setting: {side: kept(setting, value) for side, value in change.items()}
        for setting, change in data["changes"].items()
    }
    return data | {"changes": {setting: each for setting, each in changes.items() if each["from"] != each["to"]}}
