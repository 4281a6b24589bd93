"""Rows that share a time: a correction, or several meters in one file."""

import numpy as np

from meltemi.problems import Invalid
from meltemi_models.arrays import Floats, Ints, last_true


def without_repeats(
    times: Ints, issued: Ints | None, values: dict[str, Floats], labels: dict[str, int]
) -> tuple[Ints, Ints | None, dict[str, Floats], list[str]]:
    """Sorted rows, of which the later wins, and warnings. `labels` counts the distinct texts in each column of text."""
    if issued is None and (times[1:] > times[:-1]).all():
        return times, issued, values, []
    order = np.lexsort((times,) if issued is None else (times, issued))
    times, issued = times[order], None if issued is None else issued[order]
    same = np.diff(times) == 0 if issued is None else (np.diff(times) == 0) & (np.diff(issued) == 0)
    is_last = np.append(~same, True)[: len(times)]
    group = np.cumsum(is_last) - is_last
    kept, differs = {}, np.zeros(int(is_last.sum()), bool)
    for name, column in values.items():
        column = column[order]
        source = last_true(np.isfinite(column))[is_last]
        kept[name] = np.where((source >= 0) & (group[source] == group[is_last]), column[source], np.nan)
        differs[group[np.isfinite(column) & (column != kept[name][group])]] = True
    if 2 * differs.sum() > len(differs):
        _refuse_several_meters(len(times) / len(differs), int(differs.sum()), values, labels)
    warnings = [f"{differs.sum():,} times occur more than once with different values; the later row was kept."]
    return times[is_last], None if issued is None else issued[is_last], kept, warnings if differs.any() else []


def _refuse_several_meters(
    rows_per_time: float, repeated: int, values: dict[str, Floats], labels: dict[str, int]
) -> None:
    counts = labels | {name: len(np.unique(column)) for name, column in values.items() if repeated > 2}
    telling = [name for name, count in counts.items() if 2 <= count <= 2 * rows_per_time]
    if telling:
        name = min(telling, key=lambda name: (name not in labels, abs(counts[name] - rows_per_time)))
        raise Invalid.field(
            name, f"most times repeat, and this column tells the rows apart; choose with where={name}:VALUE"
        )
    if repeated > 2:
        raise Invalid.field(
            "time", "most times repeat with different values; send one turbine or meter at a time, with full times"
        )
