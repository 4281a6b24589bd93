"""Whether a table holds what its asset needs."""

import re

from meltemi.reader.headers import Column
from meltemi.reader.numbers import MISSING
from meltemi.reader.options import ReadOptions
from meltemi.reader.questions import names_a_source, which_column
from meltemi_models.site import Site

_MISSING = frozenset(MISSING.to_pylist())
_NUMBER = re.compile("[-+\u2212']?[.,]?\\d[\\d.,'\u2019\\s]*(e[-+]?\\d+)?", re.IGNORECASE)


def holds_text(cells: list[str]) -> bool:
    """Judged from a column's first cells."""
    present = [cell for cell in cells if cell.casefold() not in _MISSING]
    return bool(present) and not any(map(_NUMBER.fullmatch, present))


def check_target(
    columns: list[Column], sample: list[list[str]], site: Site, options: ReadOptions, *, is_file: bool, forecasts: bool
) -> list[str]:
    """Warnings. It asks instead where an export has columns of numbers that nobody has named."""
    wanted = [column for column in columns if column.wanted]
    needs_target = bool(site.target) and not forecasts
    if wanted and (not needs_target or any(column.name == site.target for column in wanted)):
        return []
    unused = {n: each for n, each in enumerate(columns) if each.role == "value" and not each.wanted}
    headers = [each.header for n, each in unused.items() if not holds_text(sample[n])]
    target = site.target or "temperature"
    found = ", ".join(repr(each.header) for each in list(unused.values())[:30]) or "none"
    advice = f"Name one with column=THEIRS:{target}"
    if not wanted:
        message = f"no column is one that this asset uses (it has {found}). {advice}"
        if is_file or not headers:
            raise which_column(target, message, headers, options, site)
        return [f"Stored, but {message}."]
    # A program writes a variable's own name, and an export does not.
    exported = [each.header for n, each in unused.items() if each.header != each.name and len(set(sample[n])) > 1]
    doubtful = [header for header in headers if header in exported and not names_a_source(header)]
    if is_file and doubtful and not options.column:
        keep = f"{wanted[0].header}:{wanted[0].name}"
        message = f"no column is the {target} (it also has {found}). {advice}, or go on without it with column={keep}"
        refusal = which_column(target, message, headers, options, site)
        refusal.errors[0]["choices"].append({"option": "column", "value": keep, "label": "None of them"})
        raise refusal
    return [f"No column is the {target}, so these rows add nothing to its record."] if is_file else []
