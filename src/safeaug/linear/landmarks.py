"""Similarities to made-up points, under which a linear model is a kernel machine on a table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth, solve_triangular
from scipy.spatial.distance import cdist, pdist

CELL_ROWS = 5
_BANDWIDTH = 2  # Times the median distance between rows.
_BANDWIDTH_ROWS = 1000
_POWER_STEPS = 5
_JITTER = 1e-6
_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The kernel is exp(−‖asinh x − asinh z‖₁ / `bandwidth`), for standardised rows x and each z of `points`.

    It is a product over the columns, so a fit can bend at any value of any one of them, as trees do. asinh tames
    outliers.

    >>> Landmarks(np.sinh([[0.0], [1.0]]), 2.0)(np.sinh([[0.0]])).round(2).tolist()
    [[0.0, 1.0, 0.61]]
    """

    points: np.ndarray
    bandwidth: float

    @classmethod
    def among(cls, rows: np.ndarray, count: int, seed: int) -> "Landmarks":
        """`count` points that lie as `rows` do, but give none of them away, since a stored model holds the points.

        Each is a cell's mean, plus noise with the spread within cells. Cells share no row, for overlapping means could
        be solved for the rows. The means alone would be too few to carry the kernel.
        """
        tamed = np.arcsinh(np.unique(rows, axis=0))
        parts = cells(tamed)
        means = np.unique([part.mean(0) for part in parts], axis=0)
        spread = np.sqrt(np.mean([part.var(0) for part in parts], 0))
        points = np.random.default_rng(seed).normal(means[np.arange(count) % len(means)], spread)
        distances = pdist(tamed[:: -(-len(tamed) // _BANDWIDTH_ROWS)], "cityblock")
        return cls(np.sinh(points), _BANDWIDTH * float(np.median(distances)) if len(distances) else 1.0)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, and beside them their similarity to each landmark."""
        return np.hstack([rows, self.similarities(rows)])

    def in_chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        size = max(1, _CHUNK_VALUES // sum(self.points.shape))
        return (self(rows[start : start + size]) for start in range(0, max(1, len(rows)), size))

    def similarities(self, rows: np.ndarray) -> np.ndarray:
        return np.exp(cdist(np.arcsinh(rows), np.arcsinh(self.points), "cityblock") / -self.bandwidth)

    def whitening(self, rows: np.ndarray) -> np.ndarray:
        """From similarities to features whose inner products follow the kernel: Nyström's approximation.

        Only the span of `rows` is kept. Ridge on them needs no more, and a narrower fit is faster.
        """
        eye = np.eye(len(self.points))
        whole = solve_triangular(np.linalg.cholesky(self.similarities(self.points) + _JITTER * eye), eye, lower=True).T
        return whole @ orth((self.similarities(rows) @ whole).T) if len(rows) < len(whole) else whole


def cells(rows: np.ndarray) -> list[np.ndarray]:
    """`rows`, halved across their longest axis for as long as each part keeps `CELL_ROWS` of them."""
    if (count := len(rows) // CELL_ROWS) < 2:
        return [rows]
    centred = rows - rows.mean(0)
    axis = centred[np.square(centred).sum(1).argmax()]
    for _ in range(_POWER_STEPS):
        axis = centred @ axis @ centred
        axis /= np.linalg.norm(axis) or 1
    halves = np.split(rows[np.argsort(centred @ axis)], [count // 2 * len(rows) // count])
    return [cell for half in halves for cell in cells(half)]
