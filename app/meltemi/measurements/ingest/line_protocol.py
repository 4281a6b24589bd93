"""InfluxDB line protocol, as Telegraf sends it. Good lines are kept even when others are bad."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa
from line_protocol_parser import LineFormatError, parse_line

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, assets_named, lock_assets
from meltemi.measurements.readings.store import MAX_VARIABLES, store_readings, stored_series
from meltemi.measurements.readings.tables import series
from meltemi.reader.batch import READINGS_AHEAD
from meltemi.reader.headers import slug
from meltemi.web import NAME
from meltemi_models.basics.periods import EARLIEST
from meltemi_models.data.series import Series

Precision = Literal["ns", "us", "ms", "s"]
PER_SECOND = {"ns": 10**9, "us": 10**6, "ms": 10**3, "s": 1}
# Telegraf adds the name of the machine that it runs on, which says nothing of the meter.
IGNORED_TAGS = ("host",)
Owners = dict[str, dict[str, str] | None]
_CLAIM = series.update().filter_by(asset_key=sa.bindparam("asset"), variable=sa.bindparam("name"))
_CLAIM = _CLAIM.values(tags=sa.bindparam("owner"))
_UNESCAPED_QUOTE = re.compile(r'(?<!\\)(?:\\\\)*"')


@dataclass
class Feed:
    """The lines of one asset and tag set: by field, the value at each time."""

    first_line: int
    fields: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))


@dataclass
class Lines:
    feeds: dict[tuple[str, tuple[tuple[str, str], ...]], Feed] = field(default_factory=dict)
    faults: list[tuple[int, str]] = field(default_factory=list)
    """The line and cause of each refusal."""


def read_lines(text: str, *, bucket: str | None, asset_tag: str, precision: Precision, now: int) -> Lines:
    lines, per_second, latest = Lines(), PER_SECOND[precision], now + READINGS_AHEAD
    for number, point in _points(text):
        if point is None:
            lines.faults.append((number, "is not line protocol"))
            continue
        tags = point["tags"]
        asset_id = tags.pop(asset_tag, bucket)
        time = now if point["time"] is None else point["time"] // per_second
        if not asset_id:
            lines.faults.append((number, f"has no tag {asset_tag}, and no bucket names its asset"))
        elif not EARLIEST <= time <= latest or (point["time"] and 0 <= time < 10**7):
            lines.faults.append(
                (number, f"has a time in 1970 or far in the future: is its precision really {precision}?")
            )
        else:
            key = (asset_id, (("_measurement", point["measurement"]), *tags.items()))
            feed = lines.feeds.get(key) or lines.feeds.setdefault(key, Feed(number))
            for name, value in point["fields"].items():
                if not isinstance(value, str):
                    feed.fields[name][time] = value
    return lines


def _points(text: str) -> Iterator[tuple[int, dict[str, Any] | None]]:
    rows = text.split("\n")
    number = 0
    while number < len(rows):
        line = rows[number].strip()
        number += 1
        if not line or line[0] == "#":
            continue
        point = _parsed(line)
        if point is None and len(_UNESCAPED_QUOTE.findall(line)) % 2:
            # Telegraf leaves a line break in a string as it is.
            closing = next(
                (n for n in range(number, min(number + 100, len(rows))) if _UNESCAPED_QUOTE.search(rows[n])), None
            )
            if closing is not None and (point := _parsed(" ".join([line, *rows[number : closing + 1]]).strip())):
                yield number, point
                number = closing + 1
                continue
        yield number, point


def _parsed(line: str) -> dict[str, Any] | None:
    try:
        point: dict[str, Any] | None = parse_line(line)
    except (LineFormatError, ValueError, OverflowError):
        return None
    return point


def store_lines(connection: sa.Connection, lines: Lines, caller: Caller, *, now: int) -> list[tuple[int, str]]:
    """Every refusal, in the order of the lines."""
    names = frozenset(asset_id for asset_id, _ in lines.feeds if caller.sees(asset_id) and re.fullmatch(NAME, asset_id))
    known = {asset.id: asset for asset in assets_named(connection, names) if not asset.site.members}
    lock_assets(connection, list(known.values()))
    faults, batches = list(lines.faults), []
    owners: dict[int, Owners] = defaultdict(dict)
    for (key, name), row in stored_series(connection, known.values()).items():
        owners[key][name] = row.tags
    owned = {(key, name) for key, names in owners.items() for name, tags in names.items() if tags is not None}
    for (asset_id, tags), feed in lines.feeds.items():
        if asset := known.get(asset_id):
            identity = {name: value for name, value in tags if name not in IGNORED_TAGS}
            accepted, refusals = _sorted_out(asset, owners[asset.key], identity, feed)
            batches.append((asset, accepted))
            faults += [(feed.first_line, refusal) for refusal in refusals]
        else:
            faults.append(
                (
                    feed.first_line,
                    f"names the asset {asset_id[:100]!r}, which does not exist, is a portfolio, or this key cannot see",
                )
            )
    store_readings(connection, batches, now=now)
    claims = [
        {"asset": key, "name": name, "owner": tags}
        for key, names in owners.items()
        for name, tags in names.items()
        if tags is not None and (key, name) not in owned
    ]
    if claims:
        connection.execute(_CLAIM, claims)
    return sorted(faults)


def _sorted_out(asset: Asset, owners: Owners, tags: dict[str, str], feed: Feed) -> tuple[dict[str, Series], list[str]]:
    """The fields to store, which the feed then owns; and the cause of each refusal."""
    accepted, refusals = {}, []
    for given, points in feed.fields.items():
        name = slug(given)[:100]
        if (owner := owners.get(name)) is not None and owner != tags:
            tag = min(key for key in owner.keys() | tags.keys() if owner.get(key) != tags.get(key))
            refusals.append(
                f"would overwrite {name} of {asset.id}, which has {tag}={owner.get(tag)} and not {tags.get(tag)}. "
                "Give each meter an asset or field names of its own"
            )
        elif not name or (name not in owners and len(owners) >= MAX_VARIABLES):
            refusals.append(
                f"has the field {given[:100]!r}, which is no name, or is past the limit of {MAX_VARIABLES} variables"
            )
        else:
            owners[name], accepted[name] = tags, Series(np.array(list(points)), np.array(list(points.values()), float))
            if not np.isfinite(accepted[name].values).all():
                refusals.append(f"begins a feed in which {name} is not always finite")
    return accepted, refusals
