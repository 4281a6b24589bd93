"""What the accuracy benchmarks share: folders of public data, and tables in Markdown."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from collections.abc import Iterable
from datetime import date
from functools import cache
from pathlib import Path

from meltemi.cli.folders import Folder
from meltemi_models.backtest import Fold, run_version
from meltemi_models.basics.periods import day_number
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.scores import Outcomes


@cache
def folder(path: Path) -> Folder:
    return Folder.read(path)


def datasets(names: Iterable[str | Path]) -> list[Path]:
    """Those of the paths that are a dataset, and not a group of them or a README."""
    return [Path(name) for name in names if (Path(name) / "asset.json").exists()]


def days_tested(path: Path) -> range:
    return range(*(day_number(date.fromisoformat(folder(path).task[key])) for key in ("test_start", "test_end")))


def day_ahead_blocks(history: History, days: range, *, every: int, retrain_days: int = 120) -> list[list[Fold]]:
    """Forecasts at the gate of some of the days, grouped by the version that makes them."""
    site, starts = history.site, days[: max(len(days) - 10, 1) : retrain_days]
    blocks = [range(start, min(start + retrain_days, days.stop), every) for start in starts]
    return [
        [Fold(site.market.gate_of(block[0]), site.market.gate_of(day), site.delivery_day(day)) for day in block]
        for block in blocks
    ]


def played(history: History, blocks: list[list[Fold]]) -> tuple[Outcomes, Outcomes]:
    """The outcomes of `auto` and of the baseline."""
    stretches = [run_version(history, make_method("auto", history.site), block) for block in blocks]
    ours, plain = (
        [part for each in stretches for part in getattr(each, who).outcomes] for who in ("model", "baseline")
    )
    return Outcomes.join(ours), Outcomes.join(plain)


def show(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*names: str) -> None:
    print()
    show(*names)
    show(*["---"] * len(names))
