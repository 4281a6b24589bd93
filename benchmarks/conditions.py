"""`auto` away from the usual day-ahead case: other leads, gates and delays, short histories, breaks and lost weather.

Usage: python benchmarks/conditions.py FOLDER...
Each cell is the mean over the folders of that kind: pinball loss over the baseline's, then the 80 % band's coverage.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from common import datasets, day_ahead_blocks, days_tested, folder, heading, played, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi_models.backtest import Fold
from meltemi_models.basics.arrays import forward_fill
from meltemi_models.basics.periods import DAY, HOUR, MONTH, YEAR
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.scores import Outcomes, score
from meltemi_models.site import Site

Row = tuple[str, tuple[float, ...]]


def compared(site: Site, ours: Outcomes, plain: Outcomes) -> tuple[float, float]:
    mine, theirs = score(ours, site), score(plain, site)
    return (mine["pinball"] / theirs["pinball"], mine["coverage80"]) if mine["n"] else (np.nan, np.nan)


def origins(history: History, days: range, count: int, seconds: int, versions: int = 3) -> list[list[Fold]]:
    """Forecasts from all hours of the day, spread evenly over the test."""
    site = history.site
    moments = site.grid.start(
        site.grid.number(
            np.linspace(days.start * DAY, days.stop * DAY - 2 * DAY, count).astype(int)
            + np.arange(count) * 7 % 24 * HOUR
        )
    )
    return [
        [Fold(int(block[0]), moment, site.grid.covering(moment, moment + seconds)) for moment in block.tolist()]
        for block in np.array_split(moments, versions)
    ]


def by_lead(
    history: History, outcomes: tuple[Outcomes, Outcomes], leads: dict[str, tuple[float, float]]
) -> Iterator[Row]:
    ahead = outcomes[0].times - outcomes[0].issued
    for name, (first, stop) in leads.items():
        yield name, compared(history.site, *(each[(ahead >= first) & (ahead < stop)] for each in outcomes))


def leads(history: History, days: range) -> Iterator[Row]:
    site = history.site
    if site.step >= DAY:
        spans = {
            "Next interval": (0, 1),
            "Lead 1 to 30 days": (DAY, 30 * DAY),
            "Lead 1 to 12 months": (30 * DAY, YEAR),
            "Lead 1 to 10 years": (YEAR, 10 * YEAR),
        }
        spans = {name: span for name, span in spans.items() if site.step < MONTH or "days" not in name}
        yield from by_lead(
            history, played(history, origins(history, days, 40, min(10 * YEAR, len(days) * DAY // 2))), spans
        )
        return
    near = played(history, origins(history, days, 150, 12 * HOUR))
    yield from by_lead(
        history,
        near,
        {"Next interval": (0, 1), "Lead 1 to 3 hours": (HOUR, 3 * HOUR), "Lead 3 to 12 hours": (3 * HOUR, 12 * HOUR)},
    )
    last = forward_fill(history.target)[
        np.minimum(site.grid.number(near[0].issued), history.span.stop) - history.span.first - 1
    ]
    for name, rows in (
        ("Next interval", near[0].times == near[0].issued),
        ("First 3 hours", near[0].times < near[0].issued + 3 * HOUR),
    ):
        yield f"{name}: MAE over persistence's", (1 - score(replace(near[0], baseline=last)[rows], site)["skill"],)
    far = played(history, origins(history, days, 36, site.longest_horizon.length))
    spans = {
        "Lead 2 to 7 days, no weather": (2 * DAY, 7 * DAY),
        "Lead 7 days to the limit, no weather": (7 * DAY, YEAR),
    }
    yield from by_lead(history, far, spans)


def young(history: History, days: range) -> Iterator[Row]:
    site = history.site
    for age in (14, 30, 90):
        parts = []
        for start in days[5 : -35 : max(len(days) // 9, 5)]:
            if site.step < DAY:
                blocks = day_ahead_blocks(history, range(start, start + 6), every=1)
            else:
                moment = site.grid.start(start)
                blocks = [[Fold(moment, moment, site.grid.covering(moment, moment + 30 * DAY))]]
            parts.append(played(history.since(blocks[0][0].issued_at - age * DAY), blocks))
        yield (
            f"{age} days of history",
            compared(site, *(Outcomes.join(list(each)) for each in zip(*parts, strict=True))),
        )


def day_ahead(history: History, days: range) -> Iterator[Row]:
    site, runs = history.site, history.runs

    def run(changed: History) -> tuple[float, float]:
        return compared(site, *played(changed, day_ahead_blocks(changed, days, every=4)))

    yield "Day-ahead", run(history)
    for gate in ("09:00", "23:00"):
        yield f"Gate at {gate}", run(replace(history, site=site.changed(gate=gate)))
    yield "Readings two days late", run(replace(history, site=site.changed(reading_delay="P2D")))
    yield "No weather at all", run(replace(history, runs=Runs(), readings={site.target: history.readings[site.target]}))
    # The last wind by name goes, with its other component.
    if len({variable(name).quantity.name for name in runs.names}) > 1:
        lost = [
            n
            for n, name in enumerate(runs.names)
            if variable(name).height == variable(runs.names[-1]).height
            and variable(name).label == variable(runs.names[-1]).label
            and name.startswith("wind")
        ]
        blocks, values = day_ahead_blocks(history, days, every=4, retrain_days=999), runs.values.copy()
        values[np.ix_(runs.issued > blocks[0][0].trained_at, lost)] = np.nan
        gone, never = (
            replace(history, runs=replace(runs, values=each))
            for each in (values, np.where(np.isin(np.arange(len(runs.names)), lost), np.nan, runs.values))
        )
        bare = {site.target: history.readings[site.target]}
        losses = [score(played(replace(each, readings=bare), blocks)[0], site)["pinball"] for each in (gone, never)]
        yield "A wind variable lost after training: pinball over never having had it", (losses[0] / losses[1],)


def level_break(history: History, days: range) -> Iterator[Row]:
    load, parts = history.readings["load"], []
    for day in days[20 : -20 : max(len(days) // 5, 30)]:
        drop = 0.2 * np.nanmean(history.target)
        values = load.values - drop * (load.times >= history.site.delivery_day(day).start)
        broken = replace(history, readings={**history.readings, "load": Series(load.times, values)})
        blocks = day_ahead_blocks(history, range(day, day + 8), every=1)
        after, before = (played(each, blocks)[0] for each in (broken, history))
        parts.append(
            [
                np.nanmean(np.abs(after.value + drop - before.value)[after.issued == issued]) / drop
                for issued in np.unique(after.issued)
            ]
        )
    for day in (2, 3, 5, 7):
        yield f"Share of a 20 % drop not yet followed on day {day + 1}", (np.mean(parts, axis=0)[day],)


def measure(path: Path) -> tuple[str, list[Row]]:
    history, days = folder(path).history, days_tested(path)
    site = history.site
    rows = list(leads(history, days))
    if site.step < DAY:
        rows += [*day_ahead(history, days), *young(history, days)]
    if site.kind == "load" and site.step < DAY and np.nanmin(history.target) > 0:
        rows += level_break(history, days)
    if site.kind == "aquifer":
        known = history.with_measured_weather()
        rows += [
            *by_lead(
                known,
                played(known, origins(known, days, 40, 30 * DAY)),
                {"Lead 1 to 30 days, weather known": (DAY, 30 * DAY)},
            ),
            *young(history, days),
        ]
    return site.kind, rows


if __name__ == "__main__":
    table = defaultdict(lambda: defaultdict(list))
    with ProcessPoolExecutor() as pool:
        for kind, rows in pool.map(measure, datasets(sys.argv[1:])):
            for name, figures in rows:
                table[name][kind].append(figures)
    kinds = list(dict.fromkeys(kind for cells in table.values() for kind in cells))
    heading("Case", *kinds)
    for name, cells in table.items():
        show(
            name,
            *(
                ", ".join(f"{mean:.2f}" for mean in np.nanmean(cells[kind], axis=0)) if kind in cells else ""
                for kind in kinds
            ),
        )
