"""The weights that weather sources have earned at a site.

A variable that the site measures is judged by those readings. The others are judged together, by how well a simple
model explains the target with each source's values.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask, known_length, mean_of_known, spread
from meltemi_models.basics.periods import DAY, YEAR, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.sources import Correction, Mix, Offer, Offers, Weighting, best_weights, days_late
from meltemi_models.data.winds import place_of, winds_of

# Less is no record. A source that has been silent for as long has ended, and a model had better learn without it.
MIN_SECONDS, MIN_STEPS = 7 * DAY, 14
# The weights that are expected count for as much as so many days of the target's record.
PRIOR_DAYS = 1
ROUNDS = 3
# For each variable that a correction reads, so many days of the record count as showing no need for it.
RIDGE_DAYS = 0.05
LAG_DAYS = (1, 7, 8)
# In standard deviations: where the simple model's response to a quantity can bend.
KNOTS = (-np.inf, -0.8, 0, 0.8, 1.6)


def record_seconds(step: int) -> int:
    """Weather models change, so an older record says little."""
    return max(YEAR, 120 * step)


def weighting_of(offers: Offers, measured: Mapping[str, Floats], target: Floats, period: Period) -> Weighting:
    step = period.grid.step.length
    min_rows, day = max(MIN_SECONDS // step, MIN_STEPS), max(DAY // step, 1)
    records = {name: _Record.of(each, min_rows) for name, each in offers.items()}
    proven = tuple(sorted({source for record in records.values() for source in record.sources}))
    mixes = {name: each.even_mix(name, day) for name, each in records.items() if len(each.sources) > 1}
    if not mixes:
        return Weighting(proven)
    judged = {
        name: _by_readings(mix, records[name], measured[name])
        for name, mix in mixes.items()
        if name in measured
        and not _is_direction(name)
        and np.isfinite(measured[name][records[name].rows]).sum() >= min_rows
    }
    model = _TargetModel(offers, records, target, period, min_rows)
    weighting = Weighting(proven, model.weighed(mixes | judged, fixed=judged))
    corrections = (_correction(source, weighting.mixes, offers, min_rows, day) for source in proven)
    weighting = replace(weighting, corrections=tuple(filter(None, corrections)))
    weighting = replace(weighting, errors=model.errors_alone(weighting))
    return replace(weighting, usual_error=float(mean_of_known(weighting.squared_errors(offers, len(period)))))


def _is_direction(name: str) -> bool:
    return variable(name).quantity.combination == "direction"


@dataclass(frozen=True)
class _Record:
    """Of one variable: the sources that can be compared, the longest first, and the rows that they all have."""

    sources: tuple[str, ...]
    values: Floats
    rows: Mask

    @staticmethod
    def of(offers: Mapping[str, Offer], min_rows: int) -> "_Record":
        fresh = {source: late == 0 for source, late in days_late(offers).items()}
        ends = {source: known_length(each.values) for source, each in offers.items()}
        sources, rows = [], np.any(list(fresh.values()), axis=0)
        for source in sorted(fresh, key=lambda source: (-fresh[source].sum(), source)):
            shared = offers[source].values[rows & fresh[source]]
            # One that never varies may be stuck, and could not be put on another's scale.
            if ends[source] > max(ends.values()) - min_rows and len(shared) >= min_rows and np.ptp(shared) > 0:
                sources.append(source)
                rows = rows & fresh[source]
        return _Record(tuple(sources), np.array([offers[source].values for source in sources]), rows)

    def even_mix(self, name: str, day: int) -> Mix:
        shared, count = self.values[:, self.rows], len(self.sources)
        covariance = np.cov(shared, ddof=0)
        # In seasons that they have not shared, they are taken to move one for one.
        covariance += max(np.nanvar(self.values[0]) - covariance[0, 0], 0)
        changes = np.nan_to_num(mean_of_known((self.values[:, day:] - self.values[:, :-day]) ** 2, axis=1))
        return Mix(name, self.sources, np.full(count, 1 / count), 0, shared.mean(axis=1), covariance, changes)

    def alone(self, mix: Mix) -> Floats:
        """A row for each source: the mix if that one had all the weight."""
        offers = {
            source: Offer(values, np.zeros(len(values), np.int64))
            for source, values in zip(self.sources, self.values, strict=True)
        }
        return np.array([replace(mix, weights=weights).of(offers) for weights in np.eye(len(self.sources))])


def _by_readings(mix: Mix, record: _Record, measured: Floats) -> Mix:
    """The source that is nearest to the readings sets the scale. A bias costs no weight, since it is taken out."""
    rows = record.rows & np.isfinite(measured)
    mix = replace(mix, reference=int(((record.values - measured)[:, rows] ** 2).sum(axis=1).argmin()))
    values, actual = record.alone(mix)[:, rows], measured[rows]
    values, actual = values - values.mean(axis=1, keepdims=True), actual - actual.mean()
    mean = values.mean(axis=0)
    # The instrument may stand at another height, or be sheltered.
    errors = actual - values * (mean @ actual / (mean @ mean + 1e-300))
    return replace(mix, weights=best_weights(errors @ errors.T))


def _correction(source: str, mixes: Mapping[str, Mix], offers: Offers, min_rows: int, day: int) -> Correction | None:
    """A ridge regression. Rain is left to its factor, which keeps its total."""
    own = [
        mix
        for name, mix in mixes.items()
        if source in mix.sources and variable(name).quantity.combination not in ("direction", "sum")
    ]
    if len(own) < 2:
        return None
    values = np.array([offers[mix.name][source].values for mix in own])
    misses = np.array([mix.of(offers[mix.name]) - mix.of({source: offers[mix.name][source]}) for mix in own])
    rows = np.isfinite([offers[mix.name][other].values for mix in own for other in mix.sources]).all(axis=0)
    if rows.sum() < min_rows:
        return None
    values, misses = values[:, rows], np.nan_to_num(misses[:, rows])
    means, deviations = values.mean(axis=1), np.array([spread(each) for each in values])
    standard = (values - means[:, None]) / deviations[:, None]
    gram = standard @ standard.T + np.eye(len(own)) * RIDGE_DAYS * day * len(own)
    coefficients = np.linalg.solve(gram, standard @ misses.T).T
    return Correction(source, tuple(mix.name for mix in own), means, deviations, coefficients)


@dataclass(frozen=True)
class _TargetModel:
    """Explains the target by its own past and by the weather, to see which source's weather does that best."""

    offers: Offers
    records: Mapping[str, _Record]
    target: Floats
    period: Period
    min_rows: int

    def weighed(self, mixes: dict[str, Mix], fixed: Mapping[str, Mix]) -> dict[str, Mix]:
        """Variables that have the same sources get the same weights. A model favours what it was fitted on, so it is
        fitted again as they move."""
        groups = defaultdict(list)
        for name in sorted(mixes.keys() - fixed.keys()):
            groups[tuple(sorted(mixes[name].sources))].append(name)
        for _ in range(ROUNDS):
            for sources, names in groups.items():
                expected = _mean_weights(sources, fixed)
                weights = dict(zip(sources, self._weights(mixes, names, sources, expected), strict=True))
                for name in names:
                    own = np.array([weights[source] for source in mixes[name].sources])
                    mixes[name] = replace(mixes[name], weights=own, reference=int(own.argmax()))
        return mixes

    def _weights(self, mixes: dict[str, Mix], names: list[str], sources: tuple[str, ...], expected: Floats) -> Floats:
        inputs = {name: mix.of(self.offers[name]) for name, mix in mixes.items()}
        rows = np.any([self.records[name].rows for name in names], axis=0) & np.isfinite(self.target)
        if rows.sum() < self.min_rows:
            return expected
        alone = {
            name: dict(zip(mixes[name].sources, self.records[name].alone(mixes[name]), strict=True)) for name in names
        }
        tried = [inputs | {name: alone[name][source] for name in names} for source in sources]
        errors = self._errors(inputs, tried, rows)
        products = errors @ errors.T / rows.sum()
        days = rows.sum() * min(self.period.grid.step.length / DAY, 1)
        away = np.eye(len(sources)) - expected
        return best_weights(products + away @ away.T * np.diag(products).min() * PRIOR_DAYS / days)

    def errors_alone(self, weighting: Weighting) -> Floats:
        inputs = {name: mix.of(self.offers[name]) for name, mix in weighting.mixes.items()}
        rows = np.any([self.records[name].rows for name in inputs], axis=0) & np.isfinite(self.target)
        if rows.sum() < self.min_rows:
            return np.zeros((len(weighting.proven),) * 2)

        def from_one(source: str) -> dict[str, Floats]:
            own = [name for name, mix in weighting.mixes.items() if source in mix.sources]
            return inputs | weighting.mixed({name: {source: self.offers[name][source]} for name in own})

        errors = np.vstack([self._errors(each, [each], rows) for each in map(from_one, weighting.proven)])
        return np.asarray(errors @ errors.T / rows.sum())

    def _errors(self, inputs: Mapping[str, Floats], tried: list[dict[str, Floats]], rows: Mask) -> Floats:
        """Of a ridge regression that is fitted on some inputs, and then tried on others in their place."""
        usual = _by_quantity(inputs)
        scales = {quantity: (mean_of_known(values), spread(values)) for quantity, values in usual.items()}
        design, actual = self._features(usual, scales)[rows], self.target[rows] - self.target[rows].mean()
        ridge = np.eye(design.shape[1]) * (1 + 1e-4 * len(design))
        coefficients = np.linalg.solve(design.T @ design + ridge, design.T @ actual)
        explained = [self._features(usual | _by_quantity(each), scales)[rows] @ coefficients for each in tried]
        return np.asarray(actual - np.array(explained))

    def _features(self, weather: Mapping[str, Floats], scales: Mapping[str, tuple[Floats, float]]) -> Floats:
        """The same hours of earlier days stand for the calendar, the season and the level."""
        day, angle = max(DAY // self.period.grid.step.length, 1), 2 * np.pi * self.period.wall / DAY
        waves = [part(n * angle) for n in (1, 2) for part in (np.sin, np.cos)] if day > 1 else []
        target = (self.target - mean_of_known(self.target)) / spread(self.target)
        earlier = [_lagged(target, lag * day) for lag in LAG_DAYS]
        columns = [np.ones(len(target)), *waves, *earlier, *map(np.isnan, earlier)]
        for quantity, (mean, deviation) in scales.items():
            standard = np.nan_to_num((weather[quantity] - mean) / deviation)
            for bend in (np.maximum(standard, knot) for knot in KNOTS):
                last_day = np.convolve(bend, np.full(day, 1 / day))[: len(bend)]
                columns += [bend, last_day, *(_lagged(bend, lag * day) for lag in LAG_DAYS)]
            columns += [standard * wave for wave in waves]
        return np.asarray(np.nan_to_num(columns)).T


def _mean_weights(sources: tuple[str, ...], mixes: Mapping[str, Mix]) -> Floats:
    """Over those mixes that have just these sources. Without any, they are even."""
    alike = [mix.weights[np.argsort(mix.sources)] for mix in mixes.values() if tuple(sorted(mix.sources)) == sources]
    return np.mean(alike, axis=0) if alike else np.full(len(sources), 1 / len(sources))


def _by_quantity(inputs: Mapping[str, Floats]) -> dict[str, Floats]:
    """The mean over heights and stations. Of the wind, only its speed."""
    found = defaultdict(list)
    for name, values in inputs.items():
        if not place_of(name):
            quantity = variable(name).quantity.name
            found[name if quantity == "other" else quantity].append(values)
    for (label, _), wind in winds_of(inputs).items():
        found["wind elsewhere" if label else "wind"].append(wind.speed)
    return {quantity: mean_of_known(np.array(columns)) for quantity, columns in found.items()}


def _lagged(values: Floats, steps: int) -> Floats:
    return np.concatenate([np.full(steps, np.nan), values])[: len(values)]
