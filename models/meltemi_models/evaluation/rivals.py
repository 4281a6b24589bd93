"""Our forecast beside a rival's on the same intervals, and whether the difference could be luck."""

import numpy as np
from scipy.special import stdtrit

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.scores import Outcomes

MIN_DAYS, RESAMPLES = 10, 2000
FIGURES = ("mae", "rmse", "bias", "our_mae", "our_rmse", "difference", "difference_low", "difference_high", "better")


def compared(ours: Outcomes, rival: Floats, days: Ints) -> dict[str, float | str | None]:
    """`rival` and `days` hold the rival's value and the delivery day of each of our rows."""
    shared = np.isfinite(ours.actual + rival)
    own, theirs = (ours.value - ours.actual)[shared], (rival - ours.actual)[shared]
    day = np.unique(days[shared], return_inverse=True)[1]
    counts, gaps = np.bincount(day), np.abs(own) - np.abs(theirs)
    found: dict[str, float | str | None] = {"n": len(own), "days": len(counts)} | dict.fromkeys(FIGURES)
    if len(own):
        for prefix, errors in (("", theirs), ("our_", own)):
            found |= {f"{prefix}mae": float(np.abs(errors).mean()), f"{prefix}rmse": float(np.sqrt(np.mean(errors**2)))}
        found |= {"bias": float(theirs.mean()), "difference": float(gaps.mean())}
    if len(counts) >= MIN_DAYS:
        low, high = float(gaps.mean()) + np.array([-1, 1]) * _margin(np.bincount(day, gaps).astype(float), counts)
        better = "ours" if high < 0 else "rival" if low > 0 else None
        found |= {"difference_low": float(low), "difference_high": float(high), "better": better}
    return found


def _margin(totals: Floats, counts: Ints) -> float:
    """Half the 95 % interval of a mean, from a circular bootstrap in blocks of days, since errors last for days.

    With few blocks the resamples' own percentiles are too close, so their spread is scaled by Student's t.
    """
    days = len(totals)
    length = round(days ** (1 / 3)) + 1
    starts = np.random.default_rng(0).integers(days, size=(RESAMPLES, -(-days // length)))
    blocks = (np.arange(days)[:, None] + np.arange(length)) % days
    means = totals[blocks].sum(axis=1)[starts].sum(axis=1) / counts[blocks].sum(axis=1)[starts].sum(axis=1)
    spread = means.std() * np.sqrt(starts.shape[1] * length / (days - length))
    return float(stdtrit(1.5 * (days / length - 1), 0.975) * spread)
