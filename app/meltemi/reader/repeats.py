"""Rows that share a time: a correction, or several meters in one file."""

import numpy as np

from meltemi.problems import Fault, Invalid
from meltemi.reader.long_arrays import compacted
from meltemi_models.basics.arrays import Floats, Ints, Mask, last_true

MAX_CHOICES = 100


def without_repeats(
    times: Ints, issued: Ints | None, values: dict[str, Floats], labels: dict[str, set[str]]
) -> tuple[Ints, Ints | None, dict[str, Floats], list[str]]:
    """Sorted rows, of which the later wins, and warnings. `labels` holds the distinct texts in each column of text.

    The arrays are changed in place, since a long file leaves no room for copies.
    """
    keys = [times] if issued is None else [times, issued]
    if issued is None and (times[1:] < times[:-1]).all():
        return times[::-1], None, {name: column[::-1] for name, column in values.items()}, []
    if issued is not None or (times[1:] < times[:-1]).any():
        order = np.lexsort(keys).astype(np.int32)
        for array in (*keys, *values.values()):
            array[:] = array[order]
        del order
    same = np.all([key[1:] == key[:-1] for key in keys], axis=0)
    if not same.any():
        return times, issued, values, []
    keep = np.append(~same, True)
    shared = np.flatnonzero(~keep | np.append(False, same))
    latest, differing = _latest({name: column[shared] for name, column in values.items()}, keep[shared])
    if 2 * differing > keep.sum():
        _refuse_several_meters(len(times) / keep.sum(), differing, values, labels)
    for name, column in values.items():
        column[shared[keep[shared]]] = latest[name]
    message = f"{differing:,} times occur more than once with different values; the later row was kept."
    warnings = [message] if differing else []
    values = {name: compacted(column, keep) for name, column in values.items()}
    return compacted(times, keep), None if issued is None else compacted(issued, keep), values, warnings


def _latest(values: dict[str, Floats], is_last: Mask) -> tuple[dict[str, Floats], int]:
    """The last value that each group of rows holds, and in how many groups the rows differ."""
    group: Ints = np.cumsum(is_last) - is_last
    kept, differs = {}, np.zeros(int(is_last.sum()), bool)
    for name, column in values.items():
        source = last_true(np.isfinite(column))[is_last]
        kept[name] = np.where((source >= 0) & (group[source] == group[is_last]), column[source], np.nan)
        differs[group[np.isfinite(column) & (column != kept[name][group])]] = True
    return kept, int(differs.sum())


def _refuse_several_meters(
    rows_per_time: float, repeated: int, values: dict[str, Floats], labels: dict[str, set[str]]
) -> None:
    numbers = {name: np.unique(column) for name, column in values.items() if repeated > 2}
    counts = {name: len(distinct) for found in (labels, numbers) for name, distinct in found.items()}
    telling = [name for name, count in counts.items() if 2 <= count <= 2 * rows_per_time]
    if telling:
        name = min(telling, key=lambda name: (name not in labels, abs(counts[name] - rows_per_time)))
        held = sorted(labels[name] if name in labels else (f"{number:.15g}" for number in numbers[name]))[:MAX_CHOICES]
        message = f"most times repeat, and this column tells the rows apart; choose with where={name}:VALUE"
        fault = Fault(row=None, field=name, message=f"{message}, such as {name}:{held[0][:40]}")
        question = f"The file holds several meters or turbines, told apart by {name}. Which one is this asset?"
        raise Invalid.doubt(fault, question, "where", {f"{name}:{value[:80]}": value[:80] for value in held})
    if repeated > 2:
        raise Invalid.field(
            "time", "most times repeat with different values; send one turbine or meter at a time, with full times"
        )
