"""Truncated factorisations. Nothing here forms X'X, which would square the condition number."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from safeaug.core.errors import InputError
from safeaug.linear.cholesky import EPS, Cholesky

_ROUNDING = 1e-6  # Relative slack for a matrix that was summed or stored in float32.
_WIDE_FROM = 1024  # Columns. With fewer, a change of basis saves little and its rounding nears the rank cut-off.


class SVD(NamedTuple):
    """`left @ diag(values) @ right`, without the directions that are only rounding error."""

    left: np.ndarray
    values: np.ndarray
    right: np.ndarray
    width: int = 0

    @classmethod
    def of(cls, rows: np.ndarray, scale: float | None = None, width: int = 0) -> "SVD":
        """Values below max(shape) × eps × `scale` are dropped; `scale` is by default the largest value.

        For rows in the coordinates of a `Span`, `width` is the number of columns that they had before.
        """
        left, values, right = np.linalg.svd(rows, full_matrices=False)
        rank = int((values > max(*rows.shape, width) * EPS * (values.max(initial=0) if scale is None else scale)).sum())
        return cls(left[:, :rank], values[:rank], right[:rank], width)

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
        return SVD.of(self.reject(rows), float(np.linalg.norm(rows)) * self.condition, self.width)


class Span:
    """`parts` holds the given matrices in an orthonormal basis of all their rows, so very wide ones become small."""

    def __init__(self, *parts: np.ndarray) -> None:
        counts, self.width = [len(part) for part in parts], parts[0].shape[1]
        self.parts, self._reflectors = list(parts), None
        if self.width >= max(_WIDE_FROM, 1.5 * sum(counts)):
            self._reflectors = householder(np.concatenate(parts, out=np.empty((sum(counts), self.width))).T)
            self.parts = np.split(np.triu(self._reflectors[0][: sum(counts)]).T, np.cumsum(counts)[:-1])

    def expand(self, columns: np.ndarray) -> np.ndarray:
        """From coordinates in the basis, back to those of the given rows."""
        if self._reflectors is None or not columns.size:
            return np.resize(columns, (self.width, columns.shape[1]))
        return lapack.dgemqrt(*self._reflectors, np.pad(columns, ((0, self.width - len(columns)), (0, 0))))[0]

    def project(self, columns: np.ndarray) -> np.ndarray:
        """The coordinates of the part of `columns` that the basis spans."""
        if self._reflectors is not None and columns.size:
            columns = lapack.dgemqrt(*self._reflectors, columns, trans="T")[0]
        return columns[: self.parts[0].shape[1]]


def householder(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """LAPACK's blocked QR, in place if `matrix` is in Fortran order. R is the upper triangle of the first array."""
    return lapack.dgeqrt(min(64, *matrix.shape), matrix, overwrite_a=True)[:2]


def definite_factor(name: str, moment: np.ndarray) -> Cholesky | None:
    """The factor of `moment`, which must be symmetric, or None if an eigenvalue may be rounding or negative."""
    size = moment.shape[1]
    # Strips stay in the cache, where a whole transpose would not.
    gaps = (abs(moment[i : i + 64, i:] - moment[i:, i : i + 64].T).max() for i in range(0, size, 64))
    if len(moment) != size or max(gaps) > _ROUNDING * max(moment.max(), -moment.min()):
        raise InputError(f"{name} must be a symmetric matrix, of shape {(size, size)}")
    return Cholesky.of(moment.T, full_rank_limit(size))


def full_rank_limit(size: int) -> float:
    """The condition number below which no eigenvalue of a moment counts as rounding."""
    return 1 / (max(size, 32) * EPS)


def square_root(name: str, moment: np.ndarray) -> np.ndarray:
    """L, with one row for each positive eigenvalue, such that L'L is the positive semidefinite `moment`."""
    if factor := definite_factor(name, moment):
        return factor.upper
    values, vectors = np.linalg.eigh(moment)
    if values[0] < -_ROUNDING * abs(values).max():
        raise InputError(f"{name} is not positive semidefinite: it has the eigenvalue {values[0]:.3g}")
    kept = values > len(values) * EPS * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T
