"""One forecast from those of several weather sources.

Each source is put on the grid by itself, so they may differ in step, issue time and reach. Where one is missing or
late, what it would have said is estimated from the others, so that a model goes on getting values on the scale that
it learnt.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, ratio
from meltemi_models.basics.periods import DAY
from meltemi_models.basics.variables import variable
from meltemi_models.data.weather_runs import Column
from meltemi_models.data.winds import Wind, place_of, wind_at, winds_of

# A run that is so many days older than another source's counts as missing.
MAX_DAYS_LATE = 7
# A day's delay adds an error of this share of the variance of the weather's change from one day to the next.
ERROR_OF_A_DAY = 0.08


@dataclass(frozen=True)
class Offer:
    """What one source says of one variable for each interval, and when it said so."""

    values: Floats
    issued: Ints


Offers = dict[str, dict[str, Offer]]
"""By name, and then by source."""


def overlap(columns: Iterable[Column]) -> bool:
    """Whether two sources speak of one thing. All of a place's winds are one."""
    speakers: dict[str | tuple[str], str] = {}
    for name, source in columns:
        place = place_of(name)
        if speakers.setdefault((place[0],) if place else name, source) != source:
            return True
    return False


def with_all_winds(offers: Offers) -> Offers:
    """Each source also gives the wind in the others' forms, and at those of their heights that are near its own."""
    names = {name: place for name in offers if (place := place_of(name))}
    completed = {name: dict(each) for name, each in offers.items()}
    for source in sorted({source for name in names for source in offers[name]}):
        own = {name: offers[name][source] for name in names if source in offers[name]}
        winds = winds_of({name: each.values for name, each in own.items()}) if len(own) < len(names) else {}
        for name, place in names.items():
            if name not in own and (wind := wind_at(winds, place)):
                issued = np.max([each.issued for other, each in own.items() if names[other][0] == place[0]], axis=0)
                if np.isfinite(values := _part_of(wind, variable(name).quantity.name)).any():
                    completed[name][source] = Offer(values, issued)
    return completed


def _part_of(wind: Wind, quantity: str) -> Floats:
    if quantity == "wind_direction":
        return np.asarray(np.degrees(np.arctan2(-wind.east, -wind.north)) % 360)
    return {"wind_speed": wind.speed, "wind_u": wind.east, "wind_v": wind.north}[quantity]


def days_late(offers: Mapping[str, Offer]) -> dict[str, Ints]:
    """Whole days by which each source's value is older than the newest of them. A gap is as late as can be."""
    known = {source: np.isfinite(each.values) for source, each in offers.items()}
    issued = np.array([each.issued for each in offers.values()])
    newest = np.where(list(known.values()), issued, issued.min()).max(axis=0)
    return {
        source: np.where(known[source], np.minimum((newest - each.issued) // DAY, MAX_DAYS_LATE), MAX_DAYS_LATE)
        for source, each in offers.items()
    }


def weighted_mean(name: str, values: Floats, weights: Floats) -> Floats:
    """Of a row for each source. It is a gap where all weights are 0."""
    if variable(name).quantity.combination == "direction":
        east, north = (weighted_mean("", part(np.radians(values)), weights) for part in (np.sin, np.cos))
        return np.asarray(np.degrees(np.arctan2(east, north)) % 360)
    return ratio(np.where(weights > 0, values * weights, 0).sum(axis=0), weights.sum(axis=0))


@dataclass(frozen=True)
class Mix:
    """How the sources of one variable go together: their means and covariance, and the weight of each."""

    name: str
    sources: tuple[str, ...]
    weights: Floats
    reference: int
    """The source on whose scale the result is."""
    means: Floats
    covariance: Floats
    daily_change: Floats
    """The variance of each one's change over a day."""

    def of(self, offers: Mapping[str, Offer]) -> Floats:
        """A gap where none of its own sources has a value."""
        count, lateness = len(next(iter(offers.values())).values), days_late(offers)
        values = np.array([offers[each].values if each in offers else np.zeros(count) for each in self.sources])
        late = np.array([lateness.get(each, np.full(count, MAX_DAYS_LATE)) for each in self.sources])
        if variable(self.name).quantity.combination == "direction":
            return weighted_mean(self.name, values, (self.weights[:, None] + 1e-9) * 0.5**late * (late < MAX_DAYS_LATE))
        mixed = np.full(count, np.nan)
        for pattern, rows in cases_of(late):
            if (present := pattern < MAX_DAYS_LATE).any():
                mixed[rows] = self._estimate(values[present][:, rows], present, pattern[present])
        quantity = variable(self.name).quantity
        return mixed.clip(quantity.low, quantity.high)

    def _estimate(self, values: Floats, present: Mask, late: Ints) -> Floats:
        """The regression of the full mix on the sources that are present, a late one being a noisier one."""
        deviations = np.sqrt(np.diag(self.covariance))
        full = self.weights * np.nan_to_num(ratio(deviations[self.reference], deviations), nan=1)
        noise = np.diag(ERROR_OF_A_DAY * self.daily_change[present] * late**1.5)
        among_present = self.covariance[np.ix_(present, present)] + noise
        gains = np.linalg.lstsq(among_present, self.covariance[present] @ full)[0]
        level, means = self.means[self.reference], self.means[present]
        if _starts_at_zero(self.name):
            shares = gains.clip(1e-9)
            return np.asarray(shares @ values * (level / (shares @ means) if shares @ means > 0 else 1 / shares.sum()))
        return np.asarray(level + gains @ (values - means[:, None]))


def _starts_at_zero(name: str) -> bool:
    """No rain and no sun must stay none, so a bias in these is taken out by a factor alone."""
    quantity = variable(name).quantity
    return quantity.combination == "sum" or quantity.unit == "W/m**2"


def cases_of(table: Ints | Mask) -> Iterable[tuple[Ints, Mask]]:
    """Each distinct column, and where it stands."""
    changes = np.flatnonzero(np.append(True, (table[:, 1:] != table[:, :-1]).any(axis=0)))[: table.shape[1]]
    for pattern in sorted(set(map(tuple, table[:, changes].T.tolist()))):
        yield np.array(pattern), (table == np.array(pattern)[:, None]).all(axis=0)


@dataclass(frozen=True)
class Correction:
    """For a source that is left alone: what its variables together say of the error in the estimate of each.

    A model that learnt from the mix reads much into their differences, which noise in each would swamp.
    """

    source: str
    names: tuple[str, ...]
    means: Floats
    deviations: Floats
    coefficients: Floats
    """[name corrected, name read]"""

    def applied(self, estimates: Mapping[str, Floats], offers: Offers) -> dict[str, Floats]:
        if not all(self.source in offers.get(name, ()) for name in self.names):
            return {}
        values = np.array([offers[name][self.source].values for name in self.names])
        others = [each.values for name in self.names for source, each in offers[name].items() if source != self.source]
        is_alone = np.isfinite(values).all(axis=0) & np.isnan([np.full(values.shape[1], np.nan), *others]).all(axis=0)
        if not is_alone.any():
            return {}
        shifts = self.coefficients @ ((values - self.means[:, None]) / self.deviations[:, None])
        corrected = {}
        for name, shift in zip(self.names, shifts, strict=True):
            quantity, estimate, from_zero = variable(name).quantity, estimates[name], _starts_at_zero(name)
            moved = (estimate + shift).clip(0 if from_zero else quantity.low, quantity.high)
            corrected[name] = np.where(is_alone & ((estimate > 0) | (not from_zero)), moved, estimate)
        return corrected


@dataclass(frozen=True)
class Weighting:
    """What the record says of a site's weather sources."""

    proven: tuple[str, ...] = ()
    """The sources that have a record. Any other is used only where these have no value, or one that is days old."""
    mixes: Mapping[str, Mix] = field(default_factory=dict)
    corrections: tuple[Correction, ...] = ()
    errors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The mean products of the errors of a simple model of the target that has one proven source at a time."""
    usual_error: float = 0
    """Its mean square with the sources that there were."""

    def mixed(self, offers: Offers) -> dict[str, Floats]:
        inputs = {name: self._mixed(name, each) for name, each in offers.items()}
        for correction in self.corrections:
            inputs |= correction.applied(inputs, offers)
        return inputs

    def _mixed(self, name: str, offers: Mapping[str, Offer]) -> Floats:
        mix, late = self.mixes.get(name), days_late(offers)
        if mix is None and len(offers) == 1:
            return next(iter(offers.values())).values
        values, newest = np.array([each.values for each in offers.values()]), np.array(list(late.values())) == 0
        is_proven = np.isin(list(offers), mix.sources if mix else self.proven)[:, None]
        proven = mix.of(offers) if mix else weighted_mean(name, values, 1.0 * (newest & is_proven))
        others = weighted_mean(name, values, 1.0 * (newest & ~is_proven))
        return np.where((newest & is_proven).any(axis=0), proven, coalesce(others, proven))

    def squared_errors(self, offers: Offers, count: int) -> Floats:
        """In each interval, of that simple model with the sources that are there. It is a gap where none is."""
        present = np.zeros((len(self.proven), count), bool)
        for name in self.mixes.keys() & offers.keys():
            for source, late in days_late(offers[name]).items():
                if source in self.mixes[name].sources:
                    present[self.proven.index(source)] |= late < 2
        errors = np.full(count, np.nan)
        for pattern, rows in cases_of(present):
            if pattern.any():
                products = self.errors[np.ix_(pattern, pattern)]
                weights = best_weights(products)
                errors[rows] = weights @ products @ weights
        return errors


def best_weights(products: Floats) -> Floats:
    """Those that give the least squared error, are not negative and add up to 1 (Bates and Granger, 1969)."""
    weights, used = np.zeros(len(products)), np.ones(len(products), bool)
    steadied = products + np.eye(len(products)) * (1e-9 * np.trace(products) + 1e-300)
    while (found := np.linalg.solve(steadied[np.ix_(used, used)], np.ones(used.sum()))).min() < 0:
        used[np.flatnonzero(used)[found.argmin()]] = False
    weights[used] = found / found.sum()
    return weights
