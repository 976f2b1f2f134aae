"""Ridge and X-regularization at every penalty from one factorisation, with exact leave-one-out predictions.

Coefficients are (d + 1, outputs), with the intercept last; it is 0 where none is fitted. The factorisations come from
Gram matrices, which is accurate because every penalty here is well above rounding.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from safeaug.linear.algebra import EPS, SVD
from safeaug.linear.problem import Problem

_CHUNK_VALUES = 1 << 21
_BLOCK_ROWS = 8192
_LEAST_PENALTY = 1e-11  # Of the largest eigenvalue of a Gram matrix. An SVD keeps twice as many digits.
_UNEVEN = 1e6  # Columns whose variances differ by more are too much for a Gram matrix.
_THREADED_SIZE = 1000
_thread_pools = cache(ThreadpoolController)


def predict(rows: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return rows @ theta[:-1] + theta[-1]


class RidgePath:
    """Minimises the weighted squared residuals of all the rows of `problem`, plus a penalty times ‖θ‖²."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._root = problem, np.sqrt(problem.weights)[:, None]
        self._centre = np.average(problem.rows, axis=0, weights=problem.weights) * problem.intercept
        centred = problem.rows - self._centre
        centred *= self._root
        spreads = np.einsum("ij,ij->j", centred, centred)
        careful = len(centred) > 2 * len(spreads) and spreads.max() > _UNEVEN * spreads[spreads > 0].min(initial=np.inf)
        careful &= not problem.flexible
        self._left, self._squares, self._right = _by_svd(centred) if careful else _factorise(centred)
        self._least = self._squares.max(initial=0) * _LEAST_PENALTY ** (1 + careful)
        self.scale = float(self._squares.mean()) if len(self._squares) else 1.0
        """The mean eigenvalue, against which a penalty is large or small."""
        self._level = self._root / np.linalg.norm(self._root) * problem.intercept

    @property
    def penalties(self) -> np.ndarray:
        """Two to a decade, from well above the mean eigenvalue to below the smallest, as far as rounding allows."""
        smallest = max(self._squares.min(initial=self.scale) / 100, self._least)
        lowest = -3 if self.problem.flexible else min(np.ceil(2 * np.log10(smallest / self.scale)), -10)
        return self.problem.least_penalty + self.scale * 10 ** (np.arange(lowest, 7) / 2)

    def operator(self, penalty: float) -> np.ndarray:
        """The (d + 1, rows) matrix that turns targets, each times the root of its weight, into coefficients."""
        return self._coefficients(_gains(self._squares, penalty) * self._left.T, self._level.T)

    def fit(self, penalties: ArrayLike, shares: ArrayLike = 1.0) -> np.ndarray:
        """The coefficients for one penalty, or the mean of those for several, weighted by `shares`."""
        targets = self._root * self.problem.targets
        along = _gains(self._squares, penalties, shares) * (self._left.T @ targets)
        return self._coefficients(along, self._level.T @ targets)

    def held_out(self, penalties: np.ndarray, regrouped: Problem | None = None) -> np.ndarray:
        """(penalties, scored rows, outputs): each row's prediction by the fit that left out its fold.

        `regrouped` is the same problem with other folds.
        """
        basis, targets = np.hstack([self._left, self._level]), self._root * self.problem.targets
        penalties = np.maximum(penalties, self._least)
        kept = np.pad(self._squares / (self._squares + penalties[:, None]), ((0, 0), (0, 1)), constant_values=1)
        weights, out = basis.T @ targets, _Predictions(self.problem, len(penalties))
        for rows, own in _chunks(regrouped or self.problem, kept.size):
            out.add(rows[:, :own], _residuals(basis[rows], kept, targets[rows], weights))
        return out.values

    def _coefficients(self, along: np.ndarray, level: np.ndarray) -> np.ndarray:
        slopes = self._right.T @ along
        return np.vstack([slopes, level / np.linalg.norm(self._root) - self._centre @ slopes])


class AnchoredPath:
    """Minimises the mean squared residual of all the rows, plus λ times the distance from a ridge anchor.

    The anchor is `anchor.fit(alpha)`, of the standard rows alone. The distance is the mean squared difference in
    prediction on `unlabeled`, plus `shrinkage` times the squared difference in the slopes.
    """

    def __init__(
        self, problem: Problem, anchor: RidgePath, alpha: float, unlabeled: np.ndarray, shrinkage: float | None = None
    ) -> None:
        self.problem, self._root = problem, np.sqrt(problem.weights)[:, None]
        self._centre = unlabeled.mean(0, dtype=np.float64) * problem.intercept
        self._spread, self._axes = _moment(unlabeled, self._centre)
        # With rows that do not vary at all, the labelled rows say what is a small difference in slope.
        total = self._spread.sum() or anchor.scale / anchor.problem.weights.sum()
        self.shrinkage = total / len(unlabeled) if shrinkage is None else shrinkage
        ones = np.full((len(problem.rows), 1), float(problem.intercept))
        design = self._root * np.hstack([self._whiten(problem.rows - self._centre), ones])
        self._left, self._squares, self._right = _factorise(design)

        self._anchor, self._alpha, operator = anchor, alpha, anchor.operator(alpha)
        self._start = anchor.fit(alpha)
        self._misses = self._root * (problem.targets - predict(problem.rows, self._start))
        weighted = (self._root * self._left).T
        self._influence = (np.hstack([weighted @ problem.rows, weighted.sum(1, keepdims=True)]) @ operator).T

    def fit(self, penalty: float) -> np.ndarray:
        gains = _gains(self._squares, penalty * self.problem.weights.sum())
        move = self._right.T @ (gains * (self._left.T @ self._misses))
        slopes = self._whiten(move[:-1].T).T
        return self._start + np.vstack([slopes, move[-1] - self._centre @ slopes])

    def held_out(self, penalties: np.ndarray) -> np.ndarray:
        """As `RidgePath.held_out`. A fold is left out of the anchor too.

        That moves the anchor by its operator times the fold's held-out residuals, so each fold has its own targets.
        """
        problem, out = self.problem, _Predictions(self.problem, len(penalties))
        errors = np.zeros((problem.standard, problem.targets.shape[1]))
        errors[problem.scored] = problem.targets[problem.scored] - self._anchor.held_out(np.array([self._alpha]))[0]
        errors *= self._root[: problem.standard]
        weights = self._left.T @ self._misses
        for rows, own in _chunks(problem, len(self._squares) * (len(penalties) + errors.shape[1])):
            basis, shift = self._left[rows], self._influence[rows[:, :own]].mT @ errors[rows[:, :own]]
            remaining = problem.weights.sum() - problem.weights[rows].sum(1)
            kept = self._squares / (self._squares + np.outer(remaining, penalties)[..., None])
            out.add(rows[:, :own], _residuals(basis, kept, self._misses[rows] + basis @ shift, weights + shift))
        return out.values

    def _whiten(self, rows: np.ndarray) -> np.ndarray:
        """`rows` times the inverse square root of the shrunk moment, with no d × d matrix."""
        elsewhere = self.shrinkage**-0.5
        along = (self._spread + self.shrinkage) ** -0.5 - elsewhere
        return elsewhere * rows + ((rows @ self._axes.T) * along) @ self._axes


class _Predictions:
    """Collects folds' weighted residuals as predictions for the scored rows."""

    def __init__(self, problem: Problem, count: int) -> None:
        self._problem = problem
        self.values = np.empty((count, len(problem.scored), problem.targets.shape[1]))

    def add(self, rows: np.ndarray, residuals: np.ndarray) -> None:
        own = residuals[:, :, : rows.shape[1]].swapaxes(0, 1) / np.sqrt(self._problem.weights[rows])[..., None]
        self.values[:, np.searchsorted(self._problem.scored, rows)] = self._problem.targets[rows] - own


def _gains(squares: np.ndarray, penalties: ArrayLike, shares: ArrayLike = 1.0) -> np.ndarray:
    """A column: how far the fit moves along each singular direction for each unit of target along it."""
    return (np.sqrt(squares)[:, None] / (squares[:, None] + penalties) * shares).sum(1, keepdims=True)


def _chunks(problem: Problem, values_per_row: int) -> Iterator[tuple[np.ndarray, int]]:
    """Folds of one shape, few enough at a time to stay in cache, and how many of their rows are standard ones."""
    for folds, own in problem.folds:
        step = max(1, _CHUNK_VALUES // max(1, folds.shape[1] * values_per_row))
        yield from ((folds[start : start + step], own) for start in range(0, len(folds), step))


def _residuals(basis: np.ndarray, kept: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(folds, penalties, rows, outputs) held-out residuals: (I − H)⁻¹ on the fold's block, times its fitted residuals.

    The hat matrix H is basis × diag(`kept`) × basis', and `weights` are all the targets in that basis.
    """
    count, size, rank = basis.shape
    kept = np.broadcast_to(kept, (count, *kept.shape[-2:]))
    if size <= rank:
        scaled = (basis[:, None] * kept[:, :, None]).reshape(count, -1, rank)
        hat, fitted = ((scaled @ part).reshape(*kept.shape[:2], size, -1) for part in (basis.mT, weights))
        return np.linalg.solve(np.eye(size) - hat, targets[:, None] - fitted)
    # A fold with more rows than the model has directions is cheaper to take out of the normal equations.
    gram, rest = basis.mT @ basis, weights - basis.mT @ targets
    refits = [
        np.linalg.solve(np.eye(rank) - share[..., None] * gram, share[..., None] * rest)
        for share in kept.swapaxes(0, 1)
    ]
    return targets[:, None] - basis[:, None] @ np.stack(refits, axis=1)


def _factorise(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left vectors, squared singular values and right vectors, from the smaller Gram matrix."""
    if len(rows) < rows.shape[1]:
        right, squares, left = _factorise(rows.T)
        return left.T, squares, right.T
    squares, right = _eigen(rows.T @ rows)
    return rows @ (right.T / np.sqrt(squares)), squares, right


def _by_svd(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found = SVD.of(rows)
    return found.left, found.values**2, found.right


def _moment(rows: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positive eigenvalues, and their vectors as rows, of the mean of (u − centre)(u − centre)'."""
    if len(rows) < rows.shape[1]:
        return _factorise((rows - centre) / np.sqrt(len(rows)))[1:]
    blocks = (rows[start : start + _BLOCK_ROWS] - centre for start in range(0, len(rows), _BLOCK_ROWS))
    return _eigen(sum((block.T @ block for block in blocks), np.zeros(1)) / len(rows))


def _eigen(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Threads gain little on a small matrix, and on a busy machine their many hand-offs cost a hundred times more.
    with _thread_pools().limit(limits=1 if len(gram) < _THREADED_SIZE else None, user_api="blas"):
        values, vectors = np.linalg.eigh(gram)
    kept = values > 10 * len(values) * EPS * values[-1]
    return values[kept], vectors[:, kept].T
