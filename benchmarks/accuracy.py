"""Scores and costs of `auto` beside the references in each folder.

Usage: python benchmarks/accuracy.py FOLDER...
"""

import json
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import datasets, days_tested, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np
from joblib import cpu_count

from meltemi.cli.backtesting import Study
from meltemi.training.model_store import pack
from meltemi_models.basics.periods import MONTH
from meltemi_models.catalog import make_method


def measure(path: Path) -> dict:
    references = [
        each
        for each in json.loads((path / "references.json").read_text())
        if each["name"] != "prototype" and not each.get("partial")
    ]
    started = time.process_time()
    study = Study.run(path, ["auto"], {}, cores=1)
    seconds, ours, site = time.process_time() - started, study.result["models"][0], study.site
    key, value = ("rmse_30d", ours["rmse_30d"]) if site.kind == "aquifer" else ("pinball", ours["pinball"])
    best = min((each for each in references if key in each["scores"]), key=lambda each: each["scores"][key])
    peers = [
        each for each in references if each["name"].startswith("openstef") or each["name"].endswith("flex threshold")
    ]
    peer = min(peers, key=lambda each: each["scores"]["pinball"], default={})

    days = days_tested(path)
    history = folder(path).history.at(site.market.gate_of(days[0] if site.kind == "aquifer" else days[len(days) // 2]))
    started = time.process_time()
    method = make_method("auto", site).fit(history)
    return {
        "kind": f"monthly {site.kind}" if site.step >= MONTH else site.kind,
        "score": f"{value:.4g}",
        "best reference": best["name"],
        "ratio": value / best["scores"][key],
        "80 %": ours["coverage80"],
        "95 %": ours["coverage95"],
        "NSE": ours["nse"] if site.kind == "aquifer" else np.nan,
        "fit, s": time.process_time() - started,
        "peer's fit, s": peer.get("cpu_seconds", np.nan),
        "with validation, s": ours["training_cpu_seconds"],
        "forecast, ms": 1000 * ours["forecast_cpu_seconds"],
        "backtest, s": seconds,
        "MB": len(pack(method).content) / 1e6,
    }


if __name__ == "__main__":
    paths, by_kind = datasets(sys.argv[1:]), defaultdict(list)
    with ProcessPoolExecutor(cpu_count()) as pool:
        for path, row in zip(paths, pool.map(measure, paths), strict=True):
            kind = row.pop("kind")
            if not by_kind:
                heading("Set", *row)
            by_kind[kind].append(row)
            show(path.name, *("" if cell != cell else cell for cell in row.values()))
    for kind, rows in by_kind.items():
        means = [
            np.mean([row[name] for row in rows]) if isinstance(cell, float) else "" for name, cell in rows[0].items()
        ]
        show(f"**mean, {kind}**", *("" if cell != cell else cell for cell in means))
