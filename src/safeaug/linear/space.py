"""Coordinates in which the chosen norm is Euclidean and the intercept is one more column."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from safeaug.core.errors import InputError
from safeaug.linear import checks
from safeaug.linear.algebra import SVD, square_root
from safeaug.linear.moment import Moment, blocks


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
        """Points as rows that multiply coordinates. It may return `points` itself."""
        if self._centre is not None:
            points = np.column_stack([points, np.ones(len(points))])
            points[:, :-1] -= self._centre
        return self._whitened(points)

    def theta(self, coordinates: np.ndarray) -> np.ndarray:
        """From (size, outputs) coordinates to the caller's coefficients, with the intercept last."""
        theta = coordinates if self._triangle is None else solve_triangular(self._triangle, coordinates)
        return theta if self._centre is None else np.vstack([theta[:-1], theta[-1] - self._centre @ theta[:-1]])

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `theta`."""
        theta = theta if self._centre is None else np.vstack([theta[:-1], theta[-1] + self._centre @ theta[:-1]])
        return theta if self._triangle is None else self._triangle @ theta

    def test_moment(self, covariance: Any, unlabeled: Any) -> Moment:
        """The uncentred test moment: `covariance`, or the mean of uu' over `unlabeled` rows or blocks of rows."""
        if (covariance is None) == (unlabeled is None):
            raise InputError("give exactly one of covariance and X_unlabeled")
        plain = self._centre is None and self._triangle is None
        if covariance is not None:
            matrix = checks.matrix("covariance", covariance, self.size)
            if plain:
                return Moment.given("covariance", matrix)
            root = square_root("covariance", matrix)
            if self._centre is not None:
                root = root - root[:, -1:] * np.append(self._centre, 0)
            return Moment(self._whitened(root))
        parts = (
            self.rows(checks.matrix("X_unlabeled", block, self.columns, empty=True))
            for part in (unlabeled if isinstance(unlabeled, Iterator) else [unlabeled])
            for block in blocks(np.atleast_1d(part))
        )
        if plain and _usable_in_place(unlabeled):
            return Moment(unlabeled, 1 / sum(map(len, parts)))
        return Moment.streamed("X_unlabeled", parts, self.size)

    def _whitened(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._triangle is None else solve_triangular(self._triangle, rows.T, trans="T").T


def _usable_in_place(rows: Any) -> bool:
    """Whether BLAS can read `rows` again and again with no copy. A memory map is better read only once."""
    return type(rows) is np.ndarray and rows.dtype == np.float64 and rows.flags.forc and rows.size > 0
