"""Searches that need no gradient. `cost` takes a whole population, a member a row, and each round yields the best."""

from collections.abc import Callable, Iterator

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask

CROSSOVER_CHANCE, FLIPS_PER_CHILD, ELITE = 0.8, 1.5, 2
# Clerc and Kennedy's constriction, which keeps a swarm from flying apart.
INERTIA, ATTRACTION = 0.7298, 1.4962


def genetic_search(cost: Callable[[Mask], Floats], chromosomes: Mask, random: np.random.Generator) -> Iterator[Mask]:
    """Roulette selection, one-point crossover and bit mutation. The best members pass on unchanged."""
    size, length = chromosomes.shape
    # A member's slice of the wheel goes by its rank, so that selection does not depend on the scale of the cost.
    wheel = np.exp(-6 * np.arange(size) / size)
    while True:
        ranked = chromosomes[np.argsort(cost(chromosomes), kind="stable")]
        yield ranked[0]
        mothers, fathers = ranked[random.choice(size, (2, size), p=wheel / wheel.sum())]
        cuts = np.where(random.random(size) < CROSSOVER_CHANCE, random.integers(length, size=size), length)
        chromosomes = np.where(np.arange(length) < cuts[:, None], mothers, fathers)
        chromosomes ^= random.random((size, length)) < FLIPS_PER_CHILD / length
        chromosomes[:ELITE] = ranked[:ELITE]


def decoded(genes: Mask, limit: float) -> Floats:
    """Numbers from -limit to limit, from bits along the last axis. In Gray's code, a neighbour is one flip away.

    >>> decoded(np.array([[0, 0], [0, 1], [1, 1], [1, 0]], bool), limit=3).tolist()
    [-3.0, -1.0, 1.0, 3.0]
    """
    places = 2.0 ** np.arange(genes.shape[-1])[::-1]
    return np.asarray(limit * (2 * (np.logical_xor.accumulate(genes, axis=-1) @ places) - places.sum()) / places.sum())


def encoded(values: Floats, limit: float, bits: int) -> Mask:
    """The genes that decode to the nearest numbers."""
    whole = np.rint((np.clip(values / limit, -1, 1) + 1) / 2 * (2**bits - 1)).astype(int)
    return np.asarray((whole ^ whole >> 1)[..., None] >> np.arange(bits)[::-1] & 1, bool)


def swarm_search(cost: Callable[[Floats], Floats], places: Floats, random: np.random.Generator) -> Iterator[Floats]:
    """Each particle is drawn to the best place that it has seen, and to the best that any has."""
    speeds, top_speed = np.zeros_like(places), places.std()
    bests, best_costs = places, cost(places)
    while True:
        leader = bests[best_costs.argmin()]
        yield leader
        own, social = ATTRACTION * random.random((2, *places.shape))
        speeds = np.clip(INERTIA * speeds + own * (bests - places) + social * (leader - places), -top_speed, top_speed)
        places = places + speeds
        costs = cost(places)
        bests, best_costs = np.where((costs < best_costs)[:, None], places, bests), np.minimum(costs, best_costs)
