"""The closed forms for wide, sparse rows, which are never made dense.

Every solution lies in the span of the rows, so a few thousand of them are solved exactly, in a basis of that span. More
are solved by conjugate gradients, and scored by leaving out all the scored rows at once.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from safeaug.linear.blending import FLEXIBLE_PENALTIES, Anchor, Fit
from safeaug.linear.paths import predict
from safeaug.linear.problem import Extra, Problem, stacked
from safeaug.linear.students import POOL_WEIGHT, Solve, self_train

MOST_EXACT = 2000
_MOST_UNLABELED = 1500
_COMMON = 0.05  # A column that this share of the rows have is cheaper to multiply as a dense one.
_TOLERANCE, _MOST_ITERATIONS = 1e-2, 200
_PENALTIES = FLEXIBLE_PENALTIES[2::2]


class _Basis:
    """The `coordinates` of each of `parts` in an orthonormal basis of all their rows, by pivoted Cholesky."""

    def __init__(self, *parts: Any) -> None:
        rows = stacked(parts)
        common = np.bincount(rows.indices, minlength=rows.shape[1]) > _COMMON * rows.shape[0]
        dense, rare = rows[:, common].toarray(), rows[:, ~common]
        gram = dense @ dense.T + (rare @ rare.T).toarray()
        factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=1e-10 * gram.max(), lower=True, overwrite_a=True)
        factor = np.tril(factor[:, : max(rank, 1)])
        self._rows, self._factor = rows[pivots[: max(rank, 1)] - 1], factor[: max(rank, 1)]
        self.coordinates = np.split(factor[np.argsort(pivots)], np.cumsum([part.shape[0] for part in parts[:-1]]))

    def expand(self, fit: Fit) -> Fit:
        """A fit in these coordinates, as one of the sparse columns."""
        slopes = self._rows.T @ solve_triangular(self._factor, fit.theta[:-1], trans="T", lower=True)
        return fit._replace(theta=np.vstack([slopes, fit.theta[-1]]))


class ExactAnchor(Anchor):
    def __init__(self, problem: Problem) -> None:
        basis = _Basis(problem.rows)
        dense = Anchor(replace(problem, rows=basis.coordinates[0]))
        self.problem, self.fit, self.alpha = problem, basis.expand(dense.fit), dense.alpha

    def plain(self, extra: Extra) -> Fit:
        return self._in_span(extra, None, lambda anchor, more, _: anchor.plain(more))

    def blend(self, extra: Extra, unlabeled: Any, **options: Any) -> Fit:
        return self._in_span(extra, unlabeled, lambda anchor, *rows: anchor.blend(*rows, **options))

    def self_trained(self, extra: Extra | None, unlabeled: Any, weight: float = POOL_WEIGHT) -> Fit:
        return self._in_span(extra, unlabeled, lambda anchor, *rows: anchor.self_trained(*rows, weight))

    def _in_span(self, extra: Extra | None, unlabeled: Any, fit: Callable[..., Fit]) -> Fit:
        nothing = self.problem.rows[:0]
        pool = nothing if unlabeled is None else _thinned(unlabeled)
        basis = _Basis(self.problem.rows, nothing if extra is None else extra.rows, pool)
        own, more, pool = basis.coordinates
        anchor = Anchor(replace(self.problem, rows=own))
        return basis.expand(fit(anchor, extra and extra._replace(rows=more), pool if len(pool) else None))


class IterativeAnchor(Anchor):
    """Its penalty is the one that suits a sample of the rows."""

    def __init__(self, problem: Problem) -> None:
        sample = np.random.default_rng(0).permutation(problem.standard)[: MOST_EXACT // 2]
        few = ExactAnchor(
            Problem.of(problem.rows[sample], problem.targets[sample], groups=problem.groups[sample], flexible=True)
        )
        size = (problem.rows**2).sum() / problem.standard
        self.problem, self.alpha = problem, float(np.clip(few.alpha, 0.3 * size, 3 * size))
        self._thetas = self._solved(problem)
        self.fit = self._fit(self._thetas, "baseline")

    def plain(self, extra: Extra) -> Fit:
        return self._fit(self._solved(self.problem.plus(extra)), "plain")

    def self_trained(self, extra: Extra | None, unlabeled: Any, weight: float = POOL_WEIGHT) -> Fit:
        problem = self.problem if extra is None else self.problem.plus(extra)
        return Fit(
            *self_train(problem, unlabeled, self.alpha, weight, solver=iterative, folds=1), {"self_training": 1.0}
        )

    def _anchored(self, extra: Extra, unlabeled: Any, penalty: float | None, shrinkage: float | None) -> list[Fit]:
        """Ridge on what the anchor misses, with each unlabeled row as one that it misses by nothing."""
        problem, count = self.problem.plus(extra), unlabeled.shape[0]
        rows, fits = stacked([problem.rows, unlabeled]), []
        if shrinkage is None:
            shrinkage = ((unlabeled**2).sum() / count - np.square(unlabeled.mean(0)).sum()) / count
        for weight in (_PENALTIES if penalty is None else np.array([penalty])) * problem.weights.sum():
            solve = iterative(rows, np.append(problem.weights, np.full(count, weight / count)), weight * shrinkage)
            thetas = [
                theta + solve(np.pad(problem.targets - predict(problem.rows, theta), ((0, count), (0, 0))), without)
                for theta, without in zip(self._thetas, _left_out(problem), strict=True)
            ]
            fits.append(self._fit(thetas, "xreg"))
        return fits

    def _solved(self, problem: Problem) -> list[np.ndarray]:
        solve = iterative(problem.rows, problem.weights, self.alpha)
        return [solve(problem.targets, without) for without in _left_out(problem)]

    def _fit(self, thetas: list[np.ndarray], name: str) -> Fit:
        return Fit(thetas[0], predict(self.problem.rows[self.problem.scored], thetas[1]), {name: 1.0})


def iterative(rows: Any, weights: np.ndarray, penalty: float) -> Solve:
    """As `students.direct`, by conjugate gradients on the dual, for all outputs at once, in float32."""

    def solve(targets: np.ndarray, without: np.ndarray) -> np.ndarray:
        kept = np.setdiff1d(np.arange(len(weights)), without)
        own, mass = rows[kept].astype(np.float32), weights[kept, None].astype(np.float32)
        root, used = np.sqrt(mass), np.unique(own.indices)
        own = own[:, used].multiply(root).tocsr()
        across, level = own.T.tocsr(), root / np.linalg.norm(root)

        def centred(values: np.ndarray) -> np.ndarray:
            return values - level @ (level.T @ values)

        goal = root * targets[kept].astype(np.float32)
        residual = centred(goal)
        dual, direction, size = np.zeros_like(goal), residual, np.square(residual).sum(0)
        enough = np.maximum(_TOLERANCE**2 * size, 1e-10 * np.square(goal).sum(0))  # Below that lies only rounding.
        for _ in range(_MOST_ITERATIONS):
            if not (going := size > enough).any():
                break
            image = centred(own @ (across @ direction)) + np.float32(penalty) * direction
            step = going * size / np.maximum((direction * image).sum(0), 1e-30)
            dual, residual, before = dual + step * direction, residual - step * image, size
            size = np.square(residual).sum(0)
            direction = residual + going * size / np.maximum(before, 1e-30) * direction
        theta = np.zeros((rows.shape[1] + 1, targets.shape[1]))
        theta[used] = slopes = across @ dual
        theta[-1] = root.T @ (goal - own @ slopes) / mass.sum()
        return theta

    return solve


def _left_out(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the shipped fit does without, and those that the scoring fit does without."""
    return problem.scored[:0], problem.with_copies(problem.scored)


def _thinned(unlabeled: Any) -> Any:
    return unlabeled[:: -(-unlabeled.shape[0] // _MOST_UNLABELED)]
