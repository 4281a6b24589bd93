"""How many values an answer may hold."""

from meltemi.problems import Invalid

MAX_CELLS = 2_000_000


def too_long() -> Invalid:
    return Invalid.field(
        "end", f"an answer holds at most {MAX_CELLS:,} values: ask for a shorter period or a coarser resolution"
    )
