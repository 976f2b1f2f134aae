"""Cholesky factors that know their condition number, and the products that go with them.

Everything calls SciPy's BLAS. NumPy ships a second copy, and their threads fight when calls alternate.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

EPS = float(np.finfo(np.float64).eps)
_TINY = 1e-140  # Below this, squares underflow.


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, for matrices that are not empty."""
    first, flip_first = _by_columns(left)
    if right.shape[1] == 1:
        return blas.dgemv(1.0, first, right[:, 0], trans=flip_first)[:, None]
    second, flip_second = _by_columns(right)
    return blas.dgemm(1.0, first, second, trans_a=flip_first, trans_b=flip_second)


def gram(rows: np.ndarray, weight: float = 1.0, onto: np.ndarray | None = None) -> np.ndarray:
    """The upper triangle of `weight` × rows'rows, in the precision of `rows`. It is added to `onto` in place."""
    matrix, flip = _by_columns(rows.T)
    return blas.get_blas_funcs("syrk", [matrix])(weight, matrix, 1.0, onto, trans=flip, overwrite_c=True)


def length(array: np.ndarray) -> float:
    """The Frobenius norm."""
    return float(np.sqrt(np.einsum("ij,ij", array, array)))


class Cholesky(NamedTuple):
    """`upper.T @ upper`, a positive definite matrix whose norm is about `size`."""

    upper: np.ndarray
    size: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, matrix: np.ndarray, limit: float, *, scaled: bool = False) -> "Cholesky | None":
        """The factor of the upper triangle, or None unless its condition number is below `limit`.

        If `scaled`, that is the condition number with a unit diagonal, which is what rounding errors depend on.
        """
        upper, failed = lapack.dpotrf(matrix)
        if failed:
            return None
        factor = cls(upper, length(matrix))
        if scaled and _TINY < factor.size < np.inf:
            diagonal = matrix.diagonal()
            size = np.sqrt((np.einsum("ij,ij,i->j", matrix, matrix, 1 / diagonal) / diagonal).sum())
            return factor if cls(upper, size).within(limit, np.sqrt(diagonal)[:, None]) else None
        return factor if factor.within(limit) else None

    @np.errstate(all="ignore")
    def within(self, limit: float, units: np.ndarray | float = 1.0) -> bool:
        """Whether the estimated condition number is below `limit`, once rows and columns are divided by `units`."""
        return self.size > _TINY and 0 < length(self.weakest(units)) < limit

    def weakest(self, units: np.ndarray | float = 1.0) -> np.ndarray:
        """Two steps of inverse iteration: a column near the least eigenvector, about as long as size / eigenvalue."""
        probe = np.random.default_rng(0).normal(size=(len(self.upper), 1))
        for _ in range(2):
            probe = units * self.solve(units * self.size * probe / length(probe))
        return probe

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        """`inv(upper.T) @ columns`."""
        return blas.dtrsm(1.0, self.upper, columns, trans_a=True)

    def restore(self, columns: np.ndarray) -> np.ndarray:
        """`inv(upper) @ columns`."""
        return blas.dtrsm(1.0, self.upper, columns)

    def solve(self, columns: np.ndarray) -> np.ndarray:
        return self.restore(self.whiten(columns))


def pivoted(matrix: np.ndarray, limit: float) -> tuple[Cholesky, np.ndarray, np.ndarray, np.ndarray] | None:
    """For the upper triangle of a singular matrix: (factor, link, kept, dropped), or None if its rank is unclear.

    `factor` is that of the rows and columns `kept`, with a condition number below `limit`, and `factor.upper.T @ link`
    is their block with the columns `dropped`. The caller must check that nothing more is left of those.
    """
    upper, order, rank, _ = lapack.dpstrf(matrix)
    if not 0 < rank < len(matrix):
        return None
    factor = Cholesky(np.tril(upper[:rank, :rank].T).T, length(matrix))
    return (factor, upper[:rank, rank:], order[:rank] - 1, order[rank:] - 1) if factor.within(limit) else None


def _by_columns(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """`matrix` or its transpose, whichever BLAS reads without a copy, and whether it is the transpose."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)
