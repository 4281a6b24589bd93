"""The report on an asset's data."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.readings.points import stored_history
from meltemi.measurements.weather.store import load_weather
from meltemi.reader.instants import usual_spacing
from meltemi.web import Document
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History
from meltemi_models.evaluation.quality import Episode, flagged, gaps, likely_mistakes

MAX_LISTED = 100


def quality_of(
    connection: sa.Connection, asset: Asset, stations: list[Asset], start: int, end: int, *, now: int
) -> Document:
    history = replace(
        stored_history(connection, asset, start, end),
        now=now,
        runs=load_weather(connection, asset, stations, start, now),
    )
    variables = [
        _variable(history, name, start, end)
        for name, series in history.readings.items()
        if len(series.between(start, end))
    ]
    mistakes = [{"variable": name, "message": message} for name, message in likely_mistakes(history)]
    return {"asset": asset.id, "variables": variables, "likely_mistakes": mistakes}


def _variable(history: History, name: str, start: int, end: int) -> Document:
    site, series = history.site, history.readings[name]
    inside = (series.times >= start) & (series.times < end)
    times, counts = series.times[inside], np.bincount(history.flags(name)[inside])
    pauses, suspect = (
        [each for each in found if each.end > start and each.start < end]
        for found in (gaps(history, name), flagged(history, name))
    )

    def longest(stretches: list[Episode]) -> list[Document]:
        kept = sorted(stretches, key=lambda each: each.start - each.end)[:MAX_LISTED]
        return [
            {"start": site.clock.text(each.start), "end": site.clock.text(each.end), "values": each.count}
            | ({"flag": each.flag.severity, "reason": each.flag.name.lower()} if each.flag else {})
            for each in sorted(kept, key=lambda each: each.start)
        ]

    return {
        "variable": name,
        "used": name in (site.target, "invalid_seconds") or site.is_input(name),
        "values": len(times),
        "first": site.clock.text(int(times[0])),
        "last": site.clock.text(int(times[-1])),
        "spacing": str(usual_spacing(times) or "") or None,
        "missing": sum(each.count for each in pauses),
        "flagged": {Flag(flag).name.lower(): int(count) for flag, count in enumerate(counts) if flag and count},
        "gaps": longest(pauses),
        "flags": longest(suspect),
    }
