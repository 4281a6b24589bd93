"""Ridge regressions, one for each clock slot, that borrow from their neighbours."""

import numpy as np

from meltemi_models.basics.arrays import Floats


def pooling(widths: Floats) -> Floats:
    """Gaussian weights between slots, each row with its own width in slots. They do not wrap at midnight."""
    slots = np.arange(len(widths))
    weights = np.exp(-0.5 * ((slots - slots[:, None]) / np.maximum(widths, 1e-3)[:, None]) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def moments(table: Floats, weights: Floats, pool: Floats) -> Floats:
    """Pooled sums of products of a table [slot, column, day], with weights [slot, day]."""
    weighted = table * np.sqrt(weights, dtype=np.float32)[:, None, :]
    return np.tensordot(pool, weighted @ weighted.transpose(0, 2, 1), axes=1)


def solve(sums: Floats, penalty: float | Floats) -> Floats:
    """Coefficients [slot, column] from moments whose last column is the target."""
    gram = sums[:, :-1, :-1] + penalty * np.eye(sums.shape[1] - 1)
    return np.linalg.solve(gram, sums[:, :-1, -1:].astype(float))[..., 0].astype(np.float32)


def apply(coefficients: Floats, table: Floats) -> Floats:
    """Fitted values [slot, day]."""
    return (coefficients[:, None, :] @ table[:, : coefficients.shape[1]])[:, 0]


def relevance_penalties(sums: Floats, rows: float) -> Floats:
    """A penalty for each column, shared by the slots, by MacKay's evidence updates.

    A column that explains nothing at this site is shrunk away, so no site needs its columns chosen for it.
    """
    gram, products, squares = (part.astype(float) for part in (sums[:, :-1, :-1], sums[:, :-1, -1], sums[:, -1, -1]))
    penalties = np.ones(gram.shape[1])
    for _ in range(5):
        inverse = np.linalg.inv(gram + np.diag(penalties))
        coefficients = (inverse @ products[..., None])[..., 0]
        determined = np.maximum(1 - penalties * np.einsum("sii->si", inverse), 0)
        unexplained = squares - (coefficients * (products + penalties * coefficients)).sum(axis=1)
        # Halved, since pooling has already averaged away part of each slot's noise.
        noise = np.maximum(0.5 * unexplained / np.maximum(rows - determined.sum(axis=1), rows / 10 + 1e-9), 1e-6)
        counts, sizes = determined.mean(axis=0) + 1e-9, (coefficients**2 / noise[:, None]).mean(axis=0) + 1e-12
        # A tenth of an average column's evidence keeps rare columns from going to either extreme.
        penalties = np.clip((counts + 0.1) / (sizes + 0.1 * sizes.sum() / counts.sum()), 1e-2, 1e6)
    return penalties


def robust_weights(errors: Floats, weights: Floats) -> Floats:
    """Weights that count an error beyond its slot's usual size in proportion, as the absolute loss does."""
    known = weights > 0
    sizes = np.abs(errors) * known
    usual = sizes.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return np.asarray(weights * np.minimum(1, (usual + 1e-9) / (sizes + 1e-9)))
