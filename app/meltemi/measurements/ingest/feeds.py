"""Storing the lines of feeds: which variable each field is, and which feed may write it."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, assets_named, lock_assets
from meltemi.assets.stored_settings import parsed_settings
from meltemi.measurements.ingest.line_protocol import Feed, LineFault, Lines, identity_in
from meltemi.measurements.ingest.pumping import in_kept_units, keep_units
from meltemi.measurements.readings.held_feeds import FIELD, MAX_HELD_FEEDS, Tags, held_as, holder_of
from meltemi.measurements.readings.left_out import count_left_out
from meltemi.measurements.readings.store import MAX_VARIABLES, store_readings, stored_series
from meltemi.measurements.readings.tables import series
from meltemi.problems import Invalid
from meltemi.reader.batch import Batch
from meltemi.reader.conversion import Conversion
from meltemi.reader.headers import Column, column_for, slug
from meltemi.web import NAME
from meltemi_models.basics.variables import is_pumping
from meltemi_models.data.series import Series

_CLAIM = series.update().filter_by(asset_key=sa.bindparam("asset"), variable=sa.bindparam("name"))
_CLAIM = _CLAIM.values(tags=sa.bindparam("owner"))
# Of the keys in a row of readings.
_RESERVED = ("time", "flags")


@dataclass(frozen=True)
class _Meaning:
    """What a field's name says, by the rules for a file's columns."""

    column: Column
    spelling: str
    """The same for names that differ only in case and marks."""
    aside: str
    """The name under which it is kept, and not used, if it cannot be the variable that it seems to be."""

    @property
    def name(self) -> str:
        return self.column.name if self.column.role == "value" else self.aside


@lru_cache(maxsize=20_000)
def _meaning(given: str, settings: str) -> _Meaning:
    site, spelling = parsed_settings(settings)[0], slug(given)[:100]
    aside = f"raw_{spelling}"[:100] if site.reads(spelling) or spelling in _RESERVED else spelling
    column = column_for(given, site)
    return _Meaning(Column(given, "ignored") if column.name in _RESERVED else column, spelling, aside)


class _Refused(Exception):
    """Its message completes "Line N …"."""


@dataclass
class _Sorter:
    """One asset's part of a batch."""

    connection: sa.Connection
    asset: Asset
    owners: dict[str, Tags | None] = field(default_factory=dict)
    """Of each variable that is stored, or is about to be."""
    feeds: list[tuple[Tags, Feed]] = field(default_factory=list)
    claims: dict[str, Tags] = field(default_factory=dict)
    faults: list[LineFault] = field(default_factory=list)

    def meaning(self, given: str, tags: Tags) -> _Meaning:
        """Node-RED calls a bare number `value`, and then the measurement may say what it is."""
        own = _meaning(given[:200], self.asset.settings)
        if given != "value" or own.column.wanted:
            return own
        measured = _meaning(tags["_measurement"][:200], self.asset.settings)
        return measured if measured.column.wanted else own

    def sort(self) -> list[dict[str, Series]]:
        """The readings of each feed."""
        spellings: dict[str, set[str]] = defaultdict(set)
        for tags, feed in self.feeds:
            for meaning in (self.meaning(given, tags) for given in feed.fields):
                spellings[meaning.name].add(meaning.spelling)
        return [self._readings_of(tags, feed, spellings) for tags, feed in self.feeds]

    def _readings_of(self, tags: Tags, feed: Feed, spellings: dict[str, set[str]]) -> dict[str, Series]:
        for given, (line, text) in feed.garbled.items():
            if self.meaning(given, tags).column.wanted:
                self.faults.append((line, f"has {given[:100]}={text[:40]!r}, which is not a plain number such as 7.5"))
        alike: dict[str, list[str]] = defaultdict(list)
        for given in feed.fields:
            alike[self.meaning(given, tags).spelling].append(given)
        accepted = {}
        for names in alike.values():
            points = {time: value for given in names for time, value in feed.fields[given].items()}
            meaning = self.meaning(names[0], tags)
            rows = Series(np.array(list(points)), np.array(list(points.values()), float))
            try:
                if len(points) < sum(len(feed.fields[given]) for given in names):
                    raise _Refused(f"has both {names[0][:100]!r} and {names[1][:100]!r}, which are one name here")
                name, rows = self._as_variable(meaning, rows, spellings[meaning.name], feed.first_line)
                accepted[self._claimed(name, tags, meaning, feed.first_line)] = rows
            except _Refused as refusal:
                self.faults.append((feed.first_line, str(refusal)))
        return accepted

    def _as_variable(self, meaning: _Meaning, rows: Series, rivals: set[str], line: int) -> tuple[str, Series]:
        """Of several fields that could be a variable, the one that has it keeps it, or else that of its name wins."""
        name, spelling, owner = meaning.name, meaning.spelling, self.owners.get(meaning.name)
        is_alias = spelling != name
        if name == meaning.aside or (is_alias and self.owners.get(meaning.aside)):
            return meaning.aside, rows
        if is_alias and (owner.get(FIELD, name) != spelling if owner else name in rivals):
            return meaning.aside, rows
        if is_alias and not owner and len(rivals) > 1:
            doubt = f"{' and '.join(sorted(rivals)[:3])} could each be {name}"
        else:
            with suppress(Invalid):
                return name, self._converted(meaning.column, rows)
            doubt = f"its unit cannot be turned into that of {name}"
        advice = f"To use it, send it as {name}, in that variable's unit"
        self.faults.append((line, f"has {spelling}, kept as {meaning.aside} and not used, since {doubt}. {advice}"))
        return meaning.aside, rows

    def _converted(self, column: Column, rows: Series) -> Series:
        if not (column.unit or column.is_depth):
            return rows
        conversion = Conversion.of(column, column.unit, self.asset.site)
        values = conversion.apply(rows.values, rows.times, lambda: None)
        if is_pumping(column.name) and conversion.theirs and conversion.ours:
            stated = [{"as": column.name, "from_unit": column.unit}]
            batch = Batch(rows.times, None, {column.name: values}, columns=stated, rates={column.name: conversion.ours})
            batch = in_kept_units(self.connection, self.asset, batch)
            keep_units(self.connection, self.asset, batch)
            values = batch.values[column.name]
        return Series(rows.times, values)

    def _claimed(self, name: str, tags: Tags, meaning: _Meaning, line: int) -> str:
        """The variable to write."""
        claim = tags if meaning.spelling == name else tags | {FIELD: meaning.spelling}
        owner, clash = self.owners.get(name), None
        if owner is not None and owner != claim and (owner := identity_in(owner)) != claim:
            tag = min(key for key in owner.keys() | claim.keys() if owner.get(key) != claim.get(key))
            difference = f"{tag}={owner.get(tag, '(none)')} and not {claim.get(tag, '(none)')}"
            clash, name = f"would overwrite {name} of {self.asset.id}, which has {difference}", held_as(tags, name)
            if len({holder_of(each) for each in (name, *self.owners)} - {None}) > MAX_HELD_FEEDS:
                raise _Refused(f"{clash}. {MAX_HELD_FEEDS} such feeds are held already, so it is not kept")
        if not name or (name not in self.owners and len(self.owners) >= MAX_VARIABLES):
            limit = f"the limit of {MAX_VARIABLES} variables"
            raise _Refused(f"has the field {meaning.column.header!r}, which is no name, or is past {limit}")
        if clash:
            advice = "Accept that feed under Settings if it is the same meter, or else give it an asset of its own"
            self.faults.append((line, f"{clash}, so it is kept as {name} and not used. {advice}"))
        if self.owners.get(name) is None:
            self.owners[name] = self.claims[name] = claim
        return name


def store_lines(connection: sa.Connection, lines: Lines, caller: Caller, *, now: int) -> list[LineFault]:
    """Every refusal, in the order of the lines."""
    names = frozenset(asset_id for asset_id, _ in lines.feeds if caller.sees(asset_id) and re.fullmatch(NAME, asset_id))
    known = {asset.id: asset for asset in assets_named(connection, names) if not asset.site.members}
    lock_assets(connection, list(known.values()))
    sorters, faults = {asset.key: _Sorter(connection, asset) for asset in known.values()}, list(lines.faults)
    for (key, name), row in stored_series(connection, known.values()).items():
        sorters[key].owners[name] = row.tags
    for (asset_id, tags), feed in lines.feeds.items():
        if asset := known.get(asset_id):
            sorters[asset.key].feeds.append((dict(tags), feed))
        else:
            cause = f"names the asset {asset_id[:100]!r}, which does not exist, is a portfolio, or this key cannot see"
            faults.append((feed.first_line, cause))
    store_readings(connection, [(each.asset, rows) for each in sorters.values() for rows in each.sort()], now=now)
    claims = [
        {"asset": key, "name": name, "owner": tags}
        for key, each in sorters.items()
        for name, tags in each.claims.items()
    ]
    if claims:
        connection.execute(_CLAIM, claims)
    count_left_out(connection, [(key, feed.left_out) for key, each in sorters.items() for _, feed in each.feeds])
    return sorted(faults + [fault for each in sorters.values() for fault in each.faults])
