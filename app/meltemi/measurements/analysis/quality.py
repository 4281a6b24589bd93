"""The report on an asset's data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from meltemi.assets.store import Asset
from meltemi.measurements.analysis.series import stored_history
from meltemi.measurements.readings.held_feeds import HeldFeed, held_feeds
from meltemi.measurements.readings.left_out import LeftOut, left_out_of
from meltemi.measurements.weather.loading import load_weather
from meltemi.reader.instants import usual_spacing
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History
from meltemi_models.data.mistakes import likely_mistakes
from meltemi_models.evaluation.quality import Episode, flagged, gaps

MAX_LISTED = 100


class Gap(BaseModel):
    start: str
    end: str
    values: int


class FlaggedValues(Gap):
    flag: str = Field(examples=["invalid"])
    reason: str = Field(examples=["stuck"])


class VariableQuality(BaseModel):
    variable: str
    used: bool = Field(description="Whether it reaches the model that serves, or the cleaning")
    values: int
    first: str
    last: str
    spacing: str | None = Field(examples=["PT15M"])
    missing: int
    flagged: dict[str, int] = Field(description="How many values, by reason")
    gaps: list[Gap] = Field(description=f"The {MAX_LISTED} longest")
    flags: list[FlaggedValues] = Field(description=f"The {MAX_LISTED} longest stretches")


class Mistake(BaseModel):
    variable: str = Field(examples=["precipitation"])
    message: str = Field(examples=["Is it in metres?"])


class Quality(BaseModel):
    asset: str
    variables: list[VariableQuality]
    likely_mistakes: list[Mistake]
    left_out: list[LeftOut] = Field(description="What line protocol brought that is no reading, in any period")
    held_feeds: list[HeldFeed] = Field(description="Feeds that would overwrite another's variables, in any period")


def quality_of(
    connection: sa.Connection,
    asset: Asset,
    stations: list[Asset],
    start: int,
    end: int,
    *,
    used: Callable[[str], bool],
    now: int,
    step: int = 1,
) -> Quality:
    history = replace(
        stored_history(connection, asset, start, end, step=step),
        now=now,
        runs=load_weather(connection, asset, stations, start, now, until=end),
    )
    variables = [
        _variable(history, name, start, end, used=used(name))
        for name, series in history.readings.items()
        if len(series.between(start, end))
    ]
    held = held_feeds(connection, asset)
    mistakes = [Mistake(variable=each.subject, message=each.message) for each in likely_mistakes(history)]
    advice = "A feed with other tags sends it too, and is held back. Accept or discard that feed under Settings."
    mistakes += [
        Mistake(variable=name, message=advice) for name in sorted({n for feed in held for n in feed.variables})
    ]
    left_out = left_out_of(connection, asset)
    return Quality(asset=asset.id, variables=variables, likely_mistakes=mistakes, left_out=left_out, held_feeds=held)


def _variable(history: History, name: str, start: int, end: int, *, used: bool) -> VariableQuality:
    site, series = history.site, history.readings[name]
    inside = (series.times >= start) & (series.times < end)
    times, counts = series.times[inside], np.bincount(history.flags(name)[inside])
    pauses, suspect = (
        [each for each in found if each.end > start and each.start < end]
        for found in (gaps(history, name), flagged(history, name))
    )

    text = site.clock.text
    return VariableQuality(
        variable=name,
        used=used,
        values=len(times),
        first=text(int(times[0])),
        last=text(int(times[-1])),
        spacing=str(usual_spacing(times) or "") or None,
        missing=sum(each.count for each in pauses),
        flagged={Flag(flag).name.lower(): int(count) for flag, count in enumerate(counts) if flag and count},
        gaps=[Gap(start=text(each.start), end=text(each.end), values=each.count) for each in _longest(pauses)],
        flags=[
            FlaggedValues(
                start=text(each.start),
                end=text(each.end),
                values=each.count,
                flag=each.flag.severity,
                reason=each.flag.name.lower(),
            )
            for each in _longest(suspect)
            if each.flag
        ],
    )


def _longest(episodes: list[Episode]) -> list[Episode]:
    """In the order of time."""
    kept = sorted(episodes, key=lambda each: each.start - each.end)[:MAX_LISTED]
    return sorted(kept, key=lambda each: each.start)
