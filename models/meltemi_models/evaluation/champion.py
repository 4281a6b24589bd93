"""Which model serves when nobody has pinned one."""

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from meltemi_models.basics.arrays import Floats

BASELINE = "baseline"
# A smaller gain is not worth a change of model, and one that is less sure would make models come and go.
MIN_GAIN, CONFIDENCE = 0.02, 0.975
Losses = Mapping[int, tuple[float, float]]
"""By the issue time of each validation fold: a model's loss, and the baseline's."""


def choose(candidates: Mapping[str, Losses], incumbent: str | None) -> str:
    """The incumbent stays until another model is clearly better on the same folds.

    A model that is clearly worse than the baseline never serves. Once the baseline serves, a model must be at least
    as good to take over, so that one on the edge does not come and go.
    """

    def pairs(name: str) -> Floats:
        return np.array(list(candidates[name].values())).reshape(-1, 2)

    def share_of_baseline(name: str) -> float:
        ours, baseline = pairs(name).sum(axis=0)
        return float(ours / baseline) if baseline > 0 else 1.0

    eligible = [name for name in candidates if not _clearly_lower(pairs(name)[:, 1], pairs(name)[:, 0])]
    if incumbent == BASELINE:
        eligible = [name for name in eligible if share_of_baseline(name) <= 1]
    eligible.sort(key=lambda name: (share_of_baseline(name), name))
    if incumbent not in eligible:
        return eligible[0] if eligible else BASELINE
    for name in eligible:
        shared = sorted(candidates[name].keys() & candidates[incumbent].keys())
        theirs, ours = (np.array([candidates[each][fold][0] for fold in shared]) for each in (name, incumbent))
        if _clearly_lower(theirs, ours):
            return name
    return incumbent


def _clearly_lower(losses: Floats, others: Floats) -> bool:
    """Lower by more than `MIN_GAIN`, and either by more than chance in a paired test, or by half."""
    if losses.sum() >= (1 - MIN_GAIN) * others.sum():
        return False
    gain, count = others - losses, len(losses)
    beyond_chance = count >= 3 and gain.mean() > stdtrit(count - 1, CONFIDENCE) * gain.std(ddof=1) / np.sqrt(count)
    return bool(beyond_chance or (losses.sum() < others.sum() / 2 and np.median(gain) > 0))
