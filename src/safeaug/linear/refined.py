"""Fast solves: Cholesky factors of Gram matrices, then iterative refinement against the rows themselves.

A Gram matrix squares the condition number, and refinement wins those digits back. Each solve returns None unless a
condition estimate shows that no rank is in doubt and the refinement settles. The caller then turns to the SVD.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.linalg import blas, lapack

from safeaug.linear.cholesky import EPS, Cholesky, gram, length, pivoted, product
from safeaug.linear.moment import Moment, blocks

_LIMIT = 1 / (32 * EPS)  # The condition number up to which each step of refinement gains more than a digit.
_ROUGH_LIMIT = 3e7  # The same for a Gram matrix from float32 products.
_SLACK_LIMIT = 1e6  # If slack alone makes a Gram matrix definite, refinement cannot see the digits that are lost.
_LEAST_PIVOT = 1e-10  # The inverse condition number of the columns that LU picks.
_MOST_STEPS = 16
_SETTLED_BELOW = 1e-9

Solver = Callable[[np.ndarray, np.ndarray], np.ndarray | None]
Steps = Iterator[tuple[np.ndarray, np.ndarray]]


@np.errstate(all="ignore")
def least_norm(design: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """The shortest least-squares solution."""
    return _of_any_rank(_least_squares, design, targets)


@np.errstate(all="ignore")
def nearest(design: np.ndarray, targets: np.ndarray, moment: Moment, shrinkage: float) -> np.ndarray | None:
    """The least-squares solution δ of least δ'Σδ + `shrinkage` ‖δ‖², and the shortest of those."""

    def solve(rows: np.ndarray, values: np.ndarray) -> np.ndarray | None:
        if len(rows) >= rows.shape[1] or not len(moment.rows):
            return _least_squares(rows, values)
        routes = [_by_elimination, _by_whitening] if _eliminates_faster(rows, moment) else [_by_whitening]
        if len(rows) + len(moment.rows) <= rows.shape[1]:
            routes = [_by_kernel, *routes] if shrinkage else [_by_kernel]
        return next((move for route in routes if (move := route(rows, values, moment, shrinkage)) is not None), None)

    return _of_any_rank(solve, design, targets)


def _of_any_rank(solve: Solver, design: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """`solve` on all rows, or else on independent rows that span them, with the values that fit `targets` best."""
    if not targets.size:
        return None
    solution = solve(design, targets)
    if solution is not None or len(design) > 2 * design.shape[1]:
        return solution
    if not (found := pivoted(gram(design.T), _LIMIT)):
        return None
    factor, link, kept, dropped = found
    basis, mixing, left_over = design[kept], factor.restore(link), 0.0
    for part in np.array_split(np.arange(len(dropped)), 1 + len(dropped) * design.shape[1] // 2**22):
        rest = design[dropped[part]].T - product(basis.T, mixing[:, part])
        step = factor.solve(product(basis, rest))
        mixing[:, part] += step
        left_over = np.hypot(left_over, length(rest - product(basis.T, step)))
    if not left_over <= max(design.shape) * EPS * factor.upper[0, 0]:  # The SVD would drop at least this much.
        return None
    values = _least_squares(np.vstack([np.eye(len(kept)), mixing.T]), targets[np.append(kept, dropped)])
    return None if values is None else solve(basis, values)


def _least_squares(rows: np.ndarray, targets: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray | None:
    """For `rows` W of full rank, W⁺ targets. With `slack`, for a wide W, W'(WW' + diag(slack))⁻¹ targets."""
    wide = len(rows) <= rows.shape[1]
    matrix = gram(rows.T if wide else rows)
    diagonal = np.zeros(len(matrix)) if slack is None else slack
    matrix[np.diag_indices(len(matrix))] += diagonal

    def steps(factor: Cholesky) -> Steps:
        solution, wanted, residuals = np.zeros((rows.shape[1], targets.shape[1])), targets, targets
        while True:
            if wide:
                dual = factor.solve(residuals)
                step, wanted = product(rows.T, dual), wanted - diagonal[:, None] * dual
            else:
                step = factor.solve(product(rows.T, residuals))
            solution += step
            yield solution, step
            residuals = wanted - product(rows, solution)

    factor = Cholesky.of(matrix, _SLACK_LIMIT if diagonal.any() else _LIMIT)
    return _settled(steps(factor)) if factor else None


def _by_kernel(design: np.ndarray, targets: np.ndarray, moment: Moment, shrinkage: float) -> np.ndarray | None:
    """With fewer rows in all than columns, the move can fit `targets` and leave the rows of Σ's root at 0."""
    count = len(moment.rows)
    balance = np.divide(length(design), length(moment.rows)) * np.sqrt(count / len(design))
    rows = np.empty((len(design) + count, design.shape[1]))
    rows[: len(design)] = design
    np.multiply(moment.rows, balance, out=rows[len(design) :])
    slack = np.repeat([0, shrinkage * balance**2 / moment.weight], [len(design), count])
    return _least_squares(rows, np.pad(targets, ((0, count), (0, 0))), slack)


def _eliminates_faster(design: np.ndarray, moment: Moment) -> bool:
    """Compares the two routes' operation counts. Those in float32 count half."""
    (fixed, columns), count = design.shape, len(moment.rows)
    free = columns - fixed
    eliminating = fixed**2 * (2 * columns - 4 * fixed / 3) + count * free * (columns + fixed) + free**3 / 3
    factoring = 0 if moment.factor else count * columns**2 / (2 if count >= 2 * columns else 1) + columns**3 / 3
    return eliminating < factoring + fixed * columns * (columns + fixed) + fixed**3 / 3


def _by_elimination(design: np.ndarray, targets: np.ndarray, moment: Moment, shrinkage: float) -> np.ndarray | None:
    """LU picks a bound coefficient for each row. The null space is then [−link; I], over the bound and the free."""
    fixed, columns = design.shape
    packed, swaps, _ = lapack.dgetrf(design.T)
    order = lapack.dlaswp(np.arange(float(columns))[:, None], swaps)[:, 0].astype(int)
    bound, free, square = order[:fixed], order[fixed:], np.asfortranarray(packed[:fixed])
    inverse_condition = lapack.dgecon(square, lapack.dlange("1", design.T))[0]
    if not inverse_condition > _LEAST_PIVOT:
        return None
    link = blas.dtrsm(1.0, square, packed[fixed:], side=1, lower=True, diag=True).T
    reduced, trace = shrinkage * np.eye(len(free), order="F"), 0.0
    reduced = gram(link, shrinkage, reduced) if shrinkage else reduced
    for rows in blocks(moment.rows):
        seen = blas.dgemm(-1.0, link.T, rows.take(bound, 1).T, 1.0, rows.take(free, 1).T, overwrite_c=True)
        reduced, trace = gram(seen.T, moment.weight, reduced), trace + moment.weight * np.square(length(rows))
    factor = Cholesky.of(reduced, _LIMIT)
    # If Σ lies in the span of the rows, `reduced` is all rounding, so it must also be large next to Σ.
    if not factor or not Cholesky(factor.upper, trace * max(1, EPS / inverse_condition**2)).within(_LIMIT):
        return None

    def steps(factor: Cholesky) -> Steps:
        move, unmoved = np.zeros((columns, targets.shape[1])), np.arange(fixed)
        while True:
            step = np.zeros(move.shape)
            step[bound] = lapack.dgetrs(square, unmoved, targets - product(design, move), trans=1)[0]
            slope = moment.times(move + step) + shrinkage * (move + step)
            slope -= product(design.T, lapack.dgetrs(square, unmoved, slope[bound])[0])
            step[free] = -factor.solve(slope[free] - product(link.T, slope[bound]))
            step[bound] -= product(link, step[free])
            move += step
            yield move, step

    return _settled(steps(factor))


def _by_whitening(design: np.ndarray, targets: np.ndarray, moment: Moment, shrinkage: float) -> np.ndarray | None:
    """Solves Hδ + A'μ = 0 and Aδ = `targets`, for H = Σ + τI + cA'A, on the rows A whitened by H's factor."""

    def steps(outer: Cholesky, lift: float, whitened: np.ndarray, inner: Cholesky) -> Steps:
        move, dual = np.zeros((design.shape[1], targets.shape[1])), np.zeros(targets.shape)
        slope, fitted = move.copy(), dual.copy()
        while True:
            change = inner.solve(fitted - targets - product(whitened.T, slope))
            step = -outer.restore(slope + product(whitened, change))
            move, dual = move + step, dual + change
            yield move, step
            fitted = product(design, move)
            slope = outer.whiten(moment.times(move) + shrinkage * move + product(design.T, dual + lift * fitted))

    for outer, lift in _metrics(design, moment, shrinkage):
        whitened = outer.whiten(design.T)
        if not (inner := Cholesky.of(gram(whitened), _LIMIT)):
            return None
        if (move := _settled(steps(outer, lift, whitened, inner))) is not None:
            return move
    return None


def _metrics(design: np.ndarray, moment: Moment, shrinkage: float) -> Iterator[tuple[Cholesky, float]]:
    """Factors of Σ + τI + cA'A, with their c, cheapest first. Aδ is fixed, so c changes no answer."""
    count, columns = moment.rows.shape

    def shrunk(matrix: np.ndarray) -> np.ndarray:
        matrix = matrix.copy(order="F")
        matrix[np.diag_indices(columns)] += shrinkage
        return matrix

    # A corner of the rows foretells, at little cost, whether float32 will need more steps than it saves.
    corner = moment.rows[: 2 * columns, : 1 + columns // 16]
    if count >= 2 * columns and Cholesky.of(gram(corner), 1e3 if count < 4 * columns else 1e5, scaled=True):
        rough = shrunk(moment.rough_gram())
        if (factor := Cholesky.of(rough, _ROUGH_LIMIT, scaled=True)) and factor.within(_LIMIT):
            # Rounding in float32 can pass for a small eigenvalue, so the rows must confirm the least one.
            units = np.sqrt(rough.diagonal())[:, None]
            probe = factor.weakest(units) / units
            error = probe - factor.solve(moment.times(probe) + shrinkage * probe)
            if length(units * error) < length(units * probe) / 8:
                yield factor, 0.0
    if moment.factor and not shrinkage:
        yield moment.factor, 0.0
    elif (count >= columns or shrinkage) and (factor := Cholesky.of(shrunk(moment.gram), _LIMIT)):
        yield factor, 0.0
    lift = np.divide(moment.gram.trace(), np.square(length(design)))
    if factor := Cholesky.of(gram(design, lift, shrunk(moment.gram)), _LIMIT):
        yield factor, lift


def _settled(steps: Steps) -> np.ndarray | None:
    """Follows (solution, step) pairs until the next step would be rounding. None if they stall while still large."""
    last = 1.0
    for solution, step in islice(steps, 1, _MOST_STEPS):
        size = (abs(step).max(0) / np.maximum(abs(solution).max(0), np.finfo(np.float64).tiny)).max()
        if size * size <= EPS * last:
            return solution
        if not size < last / 2:
            return solution if size < _SETTLED_BELOW else None
        last = size
    return None
