"""Coordinates in which the chosen norm is Euclidean and the intercept is one more column."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from safeaug.core.errors import InputError
from safeaug.linear import checks
from safeaug.linear.algebra import SVD, square_root

_CHUNK_ROWS = 8192


class Space:
    """Maps rows and coefficients to coordinates where least θ'Mθ is least length, and back.

    Every fit agrees on the predictions for the `standard` rows, so adding their squares to the norm changes no
    answer. That is how a singular M, and an intercept that costs nothing, become an ordinary norm.
    """

    def __init__(self, standard: np.ndarray, weights: np.ndarray, norm: Any, intercept: bool) -> None:
        self.columns = standard.shape[1]
        self._centre = np.average(standard, axis=0, weights=weights[:, 0]) if intercept else None
        self._triangle: np.ndarray | None = None
        if norm is None:
            return
        root = square_root("norm", checks.matrix("norm", norm, self.columns))
        root = block_diag(root, 1.0) if intercept else root
        if len(root) < root.shape[1]:
            rows = self.rows(standard) * np.sqrt(weights)
            root = np.vstack([root, rows * ((np.linalg.norm(root) or 1) / (np.linalg.norm(rows) or 1))])
            if len(SVD.of(root).values) < root.shape[1]:
                raise InputError("the fit is not unique: some direction is fixed neither by the norm nor by the rows")
        self._triangle = np.asarray(np.linalg.qr(root, mode="r"))

    @property
    def size(self) -> int:
        """The number of coefficients, the intercept included."""
        return self.columns + (self._centre is not None)

    def rows(self, points: np.ndarray) -> np.ndarray:
        return self._functionals(self._with_ones(points))

    def theta(self, coordinates: np.ndarray) -> np.ndarray:
        """From (size, outputs) coordinates to the caller's coefficients, with the intercept last."""
        theta = coordinates if self._triangle is None else solve_triangular(self._triangle, coordinates)
        return theta if self._centre is None else np.vstack([theta[:-1], theta[-1] - self._centre @ theta[:-1]])

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `theta`."""
        theta = theta if self._centre is None else np.vstack([theta[:-1], theta[-1] + self._centre @ theta[:-1]])
        return theta if self._triangle is None else self._triangle @ theta

    def test_root(self, covariance: Any, unlabeled: Any) -> np.ndarray:
        """L such that L'L is the uncentred test moment: `covariance`, or the mean of uu' over `unlabeled` rows.

        The rows may be an iterator of blocks. Once there are more rows than columns, a running QR stands for them.
        """
        if (covariance is None) == (unlabeled is None):
            raise InputError("give exactly one of covariance and X_unlabeled")
        if covariance is not None:
            return self._functionals(square_root("covariance", checks.matrix("covariance", covariance, self.size)))
        root, count = np.empty((0, self.size)), 0
        for block in unlabeled if isinstance(unlabeled, Iterator) else _blocks(unlabeled):
            rows = self.rows(checks.matrix("X_unlabeled", block, self.columns, empty=True))
            root, count = np.vstack([root, rows]), count + len(rows)
            root = np.asarray(np.linalg.qr(root, mode="r")) if len(root) > self.size else root
        if not count:
            raise InputError("X_unlabeled has no rows")
        root /= np.sqrt(count)
        return root

    def _with_ones(self, points: np.ndarray) -> np.ndarray:
        return points if self._centre is None else np.column_stack([points, np.ones(len(points))])

    def _functionals(self, rows: np.ndarray) -> np.ndarray:
        """Rows that multiply the caller's coefficients, as rows that multiply coordinates."""
        if self._centre is not None:
            rows = rows - rows[:, -1:] * np.append(self._centre, 0)
        return rows if self._triangle is None else solve_triangular(self._triangle, rows.T, trans="T").T


def _blocks(rows: Any) -> Iterator[np.ndarray]:
    rows = np.atleast_1d(rows)
    return (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
