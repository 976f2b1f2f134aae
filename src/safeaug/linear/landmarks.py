"""Similarities to chosen rows, under which a linear model is a kernel machine on a table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist, pdist

_BANDWIDTH = 2  # Times the median distance between landmarks.
_JITTER = 1e-6
_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The kernel is exp(−‖asinh x − asinh z‖₁ / `bandwidth`), for standardised rows x and each z of `rows`.

    It is a product over the columns, so a fit can bend at any value of any one of them, as trees do. asinh tames
    outliers.

    >>> Landmarks.of(np.sinh([[0.0], [1.0]]))(np.sinh([[0.0]])).round(2).tolist()
    [[0.0, 1.0, 0.61]]
    """

    rows: np.ndarray
    bandwidth: float

    @classmethod
    def of(cls, rows: np.ndarray) -> "Landmarks":
        different = np.unique(rows, axis=0)
        distances = pdist(np.arcsinh(different), "cityblock")
        return cls(different, _BANDWIDTH * float(np.median(distances)) if len(distances) else 1.0)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, and beside them their similarity to each landmark."""
        return np.hstack([rows, self.similarities(rows)])

    def in_chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        size = max(1, _CHUNK_VALUES // sum(self.rows.shape))
        return (self(rows[start : start + size]) for start in range(0, max(1, len(rows)), size))

    def similarities(self, rows: np.ndarray) -> np.ndarray:
        return np.exp(cdist(np.arcsinh(rows), np.arcsinh(self.rows), "cityblock") / -self.bandwidth)

    def whitening(self) -> np.ndarray:
        """From similarities to features whose inner products follow the kernel: Nyström's approximation."""
        eye = np.eye(len(self.rows))
        return solve_triangular(np.linalg.cholesky(self.similarities(self.rows) + _JITTER * eye), eye, lower=True).T
