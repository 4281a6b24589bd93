"""Rows that share a time: a correction, or several meters in one file."""

from dataclasses import dataclass

import numpy as np

from meltemi.problems import Invalid
from meltemi.reader.long_arrays import compacted
from meltemi.reader.questions import names_a_source, which_rows
from meltemi.reader.stamps import UNREADABLE
from meltemi_models.basics.arrays import Floats, Ints, Mask, last_true


@dataclass(frozen=True)
class Others:
    """The columns that might tell apart the rows of one time."""

    labels: dict[str, tuple[list[str], Ints]]
    """Of text, by header: their distinct texts, and each row's place among them."""
    unused: dict[str, str]
    """Of numbers that the asset does not use: their headers, by name."""
    sole: str | None
    """The header of the only column of values, if there is just one."""


def refuse_interleaved(times: Ints, issued: Ints | None, values: Floats, others: Others) -> None:
    """Refuses rows that take turns between meters, whether or not they share their times."""
    labels = {header: found for header, found in others.labels.items() if len(found[0]) > 1}
    if not labels:
        return
    rows = np.flatnonzero(np.isfinite(values) & (times != UNREADABLE))
    rows = rows[np.lexsort([times[rows]] if issued is None else [times[rows], issued[rows]])]
    gaps, differs = np.diff(times[rows]), np.diff(values[rows]) != 0
    for header in sorted(labels, key=lambda header: not names_a_source(header)):
        texts, codes = labels[header]
        held = [texts[code] for code in np.unique(codes[rows]) if texts[code]]
        turns = (np.diff(codes[rows]) != 0) & differs
        if len(held) < 2 or turns.sum() <= len(held):
            continue
        # A state, or the name of a weekday, changes too, but the rows stay evenly spaced.
        own_step = (times[rows].max() - times[rows].min()) / len(rows) * len(held)
        bunched = np.mean(turns & (np.abs(gaps) * 4 * len(held) < own_step)) > 1 / 3
        if names_a_source(header) or (bunched and issued is None):
            raise which_rows(
                header, held, others.sole, "rows of several meters or tags are mixed, and this column tells them apart"
            )


def without_repeats(
    times: Ints, issued: Ints | None, values: dict[str, Floats], others: Others
) -> tuple[Ints, Ints | None, dict[str, Floats], list[str]]:
    """Sorted rows, of which the later wins, and warnings.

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
        _refuse_several_meters(len(times) / keep.sum(), differing, values, others)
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


def _refuse_several_meters(rows_per_time: float, repeated: int, values: dict[str, Floats], others: Others) -> None:
    # A correction or two in a short file is no sign of several meters.
    is_pattern = repeated > 2 or rows_per_time > 3
    held = {header: list(filter(None, texts)) for header, (texts, _) in others.labels.items()}
    for name, header in others.unused.items() if is_pattern or repeated == 2 else ():
        if len(numbers := np.unique(values[name])) <= 2 * rows_per_time:
            held.setdefault(header, [f"{number:.15g}" for number in numbers])
    if telling := [header for header, texts in held.items() if 2 <= len(texts) <= 2 * rows_per_time]:
        header = min(telling, key=lambda each: (each not in others.labels, abs(len(held[each]) - rows_per_time)))
        raise which_rows(header, held[header], others.sole, "most times repeat, and this column tells the rows apart")
    if is_pattern:
        advice = "send one turbine or meter at a time, with full times"
        raise Invalid.field("time", f"most times repeat with different values; {advice}")
