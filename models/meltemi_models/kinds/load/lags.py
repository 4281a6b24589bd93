"""Stage two of the load model: what recent residuals say about coming ones.

A rule is learnt from past days as seen from the same time of day and at the same lead, so it suits any issue time and
any delay. One that was learnt earlier, or for another time of day, is adapted to the last weeks.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.features.filters import age_weights
from meltemi_models.kinds.load.lag_features import LagFeatures
from meltemi_models.learners.pooled_ridge import apply, moments, pooling, robust_weights, solve

# For the residuals of the flexible fit and for those of the stiff one.
PENALTIES, HALF_LIVES = (20, 3), (1500, 600)
BY_LEAD_HOURS = 3
# For the slot right after the origin, whose small errors leave less noise to guard against.
FIRST_PENALTY = 8
ADAPTING_PENALTIES, ADAPTING_HALF_LIFE = (60, 25), 30


@dataclass(frozen=True)
class LagRule:
    """Coefficients [member, knot, feature]. A knot is a lead, in slots after the origin."""

    names: list[str]
    slot: int
    """Of the origin that it was learnt for."""
    knots: Ints
    coefficients: Floats

    @staticmethod
    def learnt(lags: LagFeatures, ahead: int, features: dict[str, Floats], target: Floats) -> "LagRule":
        first = ahead * lags.slots - lags.slot
        knots, pool = _knots(first, lags.slots, min(lags.days, 365))
        members = []
        for n, (table, known) in enumerate(zip(*_tables(features, target, knots), strict=True)):
            weights = known * age_weights(lags.days, HALF_LIVES[n % 2]).astype(np.float32)
            penalty = PENALTIES[n % 2] * (1 + 100 / lags.days)
            errors = table[:, -1] - apply(solve(moments(table, weights, pool), penalty), table)
            members.append(solve(moments(table, robust_weights(errors, weights), pool), penalty))
        return LagRule(list(features), lags.slot, first + knots, np.array(members))

    @staticmethod
    def joined(rules: list["LagRule"]) -> "LagRule":
        """Of consecutive days."""
        padded = [_padded(each.coefficients, len(rules[0].names)) for each in rules]
        return LagRule(
            rules[0].names,
            rules[0].slot,
            np.concatenate([each.knots for each in rules]),
            np.concatenate(padded, axis=1),
        )

    def at(self, lags: LagFeatures, ahead: int, count: int) -> Floats:
        """The first `count` features' coefficients [member, slot, feature].

        From another origin than its own, the first hours take those of the same lead, and later ones of the same time.
        """
        leads = lags.leads_to(ahead)
        by_clock = np.clip((leads - 1) * 24 / lags.slots / BY_LEAD_HOURS, 0, 1)
        place = np.interp(leads + by_clock * (lags.slot - self.slot), self.knots, np.arange(len(self.knots)))
        between = np.maximum(1 - np.abs(place[:, None] - np.arange(len(self.knots))), 0).astype(np.float32)
        return _padded(between @ self.coefficients, count)


class Hindcast(NamedTuple):
    """Changes from the anchor: of the last origin [member, slot], and of each [origin, member, hourly slot]."""

    latest: Floats
    changes: Floats
    errors: Floats
    first_errors: Floats | None
    """[origin, member] in the slot right after the origin, if that is in this day and the rule was stored."""


def hindcast(lags: LagFeatures, ahead: int, stored: LagRule | None) -> Hindcast:
    """By a stored rule, which is adapted to the errors that it makes now, or else by one learnt here."""
    features, target = lags.transform(ahead), lags.target(ahead)
    rule = stored or LagRule.learnt(lags, ahead, features, target)
    coefficients, hourly = rule.at(lags, ahead, len(features)), hourly_slots(lags.slots)
    tables, known = _tables(features, target, hourly)
    changes = np.array([apply(each[hourly], table) for each, table in zip(coefficients, tables, strict=True)])
    errors = tables[:, :, -1] = (tables[:, :, -1] - changes) * known
    for n, table in enumerate(tables if stored else ()):
        added = _adaptation(table[::-2], known[n, ::-2], ADAPTING_PENALTIES[n % 2], ADAPTING_HALF_LIFE)
        coefficients[n] += added
        # The adaptation has seen these errors, so only half of what it takes off them is believed.
        errors[n] -= apply(added, table) / 2
    first_errors = _adapt_first_hour(coefficients, lags, ahead, features, target) if stored else None
    latest = np.empty((len(features), lags.members, lags.slots), np.float32)
    for row, feature in zip(latest, features.values(), strict=True):
        row[:] = feature[-1]
    changes, errors = (each.transpose(2, 0, 1) for each in (changes, np.where(known, errors, np.nan)))
    return Hindcast(np.einsum("fms,msf->ms", latest, coefficients), changes, errors, first_errors)


def _adapt_first_hour(
    coefficients: Floats, lags: LagFeatures, ahead: int, features: dict[str, Floats], target: Floats
) -> Floats | None:
    """What follows the last reading turns on its very time of day, which a stored rule knows only roughly.

    It changes the coefficients, and gives the errors that are left in the first slot.
    """
    leads = lags.leads_to(ahead)
    if not len(first := np.flatnonzero(leads == 1)):
        return None
    tables, known = _tables(features, target, first)
    hours_on = np.abs(leads - 1) * 24 / lags.slots
    for own, table, is_known in zip(coefficients, tables, known, strict=True):
        table[:, -1] = (table[:, -1] - apply(own[first], table)) * is_known
        added = _adaptation(table, is_known, FIRST_PENALTY, 2 * ADAPTING_HALF_LIFE)
        own += np.exp(-hours_on)[:, None] * added
        table[:, -1] -= apply(added, table) / 2
    return np.where(known, tables[:, :, -1], np.nan)[:, 0].T


def hourly_slots(count: int) -> slice:
    """The last of each hour. Past errors in the others would tell little more."""
    apart = max(count // 24, 1)
    return slice((count - 1) % apart, None, apart)


def _adaptation(table: Floats, known: Mask, penalty: float, half_life: float) -> Floats:
    """What to add to the coefficients of all slots alike."""
    weights = robust_weights(table[:, -1], known * age_weights(known.shape[1], half_life))
    return solve(moments(table, weights, np.full((1, len(table)), 1 / len(table), np.float32)), penalty)


def _padded(coefficients: Floats, count: int) -> Floats:
    """The features that only the first hours have come last, and count for nothing where a rule lacks them."""
    missing = np.zeros((*coefficients.shape[:-1], max(count - coefficients.shape[-1], 0)), np.float32)
    return np.concatenate([coefficients[..., :count], missing], axis=-1)


def _tables(features: dict[str, Floats], target: Floats, slots: Ints | slice) -> tuple[Floats, Mask]:
    """For each member: a table [slot, feature, day] with the target last, and where [slot, day] that is known."""
    chosen = target[..., slots].transpose(1, 2, 0)
    known = np.isfinite(chosen)
    tables = np.empty((*chosen.shape[:2], len(features) + 1, len(target)), np.float32)
    for n, column in enumerate(features.values()):
        tables[:, :, n] = (column[..., slots] if column.shape[-1] > 1 else column).transpose(1, 2, 0)
    tables[:, :, -1] = np.where(known, chosen, 0)
    return tables, known


@lru_cache(maxsize=64)
def _knots(first: int, count: int, days: int) -> tuple[Ints, Floats]:
    """The slots to fit, in a day that begins so many slots after the origin, and how they pool.

    Within hours of the origin, each lead needs coefficients of its own. Later, one slot an hour loses nothing.
    """
    slots = np.arange(count)
    hours = (first + slots) * 24 / count
    hourly = (hours > 0) & ((hours <= 2) | (slots % max(len(slots) // 24, 1) == 0))
    knots = slots[hourly | (slots == slots[-1])]
    between = np.array([np.interp(slots, knots, knots == knot) for knot in knots], np.float32).T
    width = np.minimum(np.interp(days, [90, 365], [5, 0.4]), np.maximum(hours, 0) / 3)
    return knots, pooling(width * len(slots) / 24)[knots] @ between
