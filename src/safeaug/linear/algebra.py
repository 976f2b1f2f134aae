"""Truncated factorisations. Nothing here forms X'X, which would square the condition number."""

from typing import NamedTuple

import numpy as np

from safeaug.core.errors import InputError

EPS = np.finfo(np.float64).eps
_ROUNDING = 1e-6  # Relative slack for a matrix that was summed or stored in float32.


class SVD(NamedTuple):
    """`left @ diag(values) @ right`, without the directions that are only rounding error."""

    left: np.ndarray
    values: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, scale: float | None = None) -> "SVD":
        """Values below max(shape) × eps × `scale` are dropped; `scale` is by default the largest value."""
        left, values, right = np.linalg.svd(rows, full_matrices=False)
        rank = int((values > max(rows.shape) * EPS * (values.max(initial=0) if scale is None else scale)).sum())
        return cls(left[:, :rank], values[:rank], right[:rank])

    @property
    def condition(self) -> float:
        return float(self.values[0] / self.values[-1]) if len(self.values) else 1.0

    def solve(self, targets: np.ndarray, penalty: float = 0.0) -> np.ndarray:
        """The least-norm minimiser of ‖rows @ θ − targets‖² + penalty ‖θ‖²."""
        return self.right.T @ ((self.values / (self.values**2 + penalty))[:, None] * (self.left.T @ targets))

    def reject(self, rows: np.ndarray) -> np.ndarray:
        """The part of `rows` outside this matrix's row space. The second pass removes the first one's rounding."""
        rest = rows - (rows @ self.right.T) @ self.right
        rest -= (rest @ self.right.T) @ self.right
        return rest

    def beyond(self, rows: np.ndarray) -> "SVD":
        """The SVD of `reject(rows)`. It is truncated relative to `rows`, since it may be nothing but rounding."""
        return SVD.of(self.reject(rows), float(np.linalg.norm(rows)) * self.condition)


def square_root(name: str, moment: np.ndarray) -> np.ndarray:
    """L, with one row for each positive eigenvalue, such that L'L is the positive semidefinite `moment`."""
    if moment.shape[0] != moment.shape[1] or abs(moment - moment.T).max() > _ROUNDING * abs(moment).max():
        raise InputError(f"{name} must be a symmetric matrix, of shape {(moment.shape[1],) * 2}")
    values, vectors = np.linalg.eigh(moment)
    if values[0] < -_ROUNDING * abs(values).max():
        raise InputError(f"{name} is not positive semidefinite: it has the eigenvalue {values[0]:.3g}")
    kept = values > len(values) * EPS * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T
