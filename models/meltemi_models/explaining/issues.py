"""What has moved a forecast from one issue to another."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import Period
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import RunRows, Runs
from meltemi_models.explaining.causes import Basis, by_variable, shared
from meltemi_models.explaining.explanation import Parts


def between_issues(new: Basis, old: History, period: Period, old_potential: Floats | None = None) -> Parts:
    """From the old inputs to the new: first the readings, then each weather variable, all under the new model.

    `old_potential` is what the old model gave, if it was another.
    """
    old = Basis(new.method, old).history
    last = new.potential(period, old)
    parts: Parts = {} if old_potential is None else {"model": last - old_potential}
    site, uses = old.site, new.uses
    groups = by_variable(filter(uses, {*old.readings, *old.runs.names, *new.history.readings, *new.history.runs.names}))
    # Fallen rain drives a well as forecast rain does. For a plant, measured weather is one more reading.
    measured = set() if site.traits.learns_from_forecasts else {name for names in groups.values() for name in names}

    readings = _swapped(new.history.readings, old.readings, measured)
    history = replace(new.history, readings=readings, runs=old.runs)
    if old.present != history.present or not _same_readings(old, history):
        moved = new.potential(period, history)
        parts["readings"], last = moved - last, moved
    for variables, names in groups.items():
        readings = _swapped(history.readings, new.history.readings, measured & set(names))
        swapped = replace(history, readings=readings, runs=_swapped_runs(history.runs, new.history.runs, names))
        if is_same := _same_readings(history, swapped):
            swapped = swapped.cleaned_as(history)
        is_same = is_same and _same_runs(old.runs, new.history.runs, names)
        moved = last if is_same else new.potential(period, swapped)
        parts |= shared(variables, moved - last)
        history, last = swapped, moved
    return parts


def _swapped(own: Mapping[str, Series], others: Mapping[str, Series], names: Collection[str]) -> dict[str, Series]:
    kept = {name: series for name, series in own.items() if name not in names}
    return kept | {name: series for name, series in others.items() if name in names}


def _swapped_runs(own: Runs, others: Runs, names: Collection[str]) -> Runs:
    return Runs.of_sources([*_batches(own, set(own.names) - set(names)), *_batches(others, names)])


def _batches(runs: Runs, names: Collection[str]) -> list[tuple[str, RunRows]]:
    return [
        (source, (issued, times, {name: values for name, values in columns.items() if name in names}))
        for source, (issued, times, columns) in runs.by_source().items()
    ]


def _same_readings(one: History, other: History) -> bool:
    return one.readings.keys() == other.readings.keys() and all(
        np.array_equal(series.times, other.readings[name].times)
        and np.array_equal(series.values, other.readings[name].values, equal_nan=True)
        for name, series in one.readings.items()
    )


def _same_runs(one: Runs, other: Runs, names: Collection[str]) -> bool:
    def cells(runs: Runs) -> dict[tuple[str, str], bytes]:
        columns = ((key, values) for key, values in zip(runs.keys, runs.values.T, strict=True) if key[0] in names)
        return {key: np.array([runs.issued, runs.times, each])[:, np.isfinite(each)].tobytes() for key, each in columns}

    return cells(one) == cells(other)
