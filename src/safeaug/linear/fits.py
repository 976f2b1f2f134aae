"""The estimators in closed form.

Rows are points. Labels of shape (n,) give coefficients of shape (d,), and (n, k) gives (d, k). With `intercept`, there
is one more coefficient, last. "Fit" always means least squares, since conflicting labels admit no interpolant.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeaug.core.errors import InputError
from safeaug.linear import checks, refined
from safeaug.linear.algebra import SVD, Span
from safeaug.linear.moment import Moment
from safeaug.linear.space import Space


def interpolate(
    X: ArrayLike, y: ArrayLike, *, norm: Any = None, sample_weight: Any = None, intercept: bool = False
) -> np.ndarray:
    """The fit of least θ'Mθ, where M is `norm`: the identity by default, and it may be singular.

    >>> interpolate([[1, 1]], [2]).round(6).tolist()
    [1.0, 1.0]
    """
    rows, labels, weights = _labelled(X, y, sample_weight)
    space, root = Space(rows, weights, norm, intercept), np.sqrt(weights)
    return _shaped_like(y, space.theta(_least_norm(root * space.rows(rows), root * labels)))


def ridge(
    X: ArrayLike, y: ArrayLike, penalty: float, *, sample_weight: Any = None, intercept: bool = False
) -> np.ndarray:
    """The minimiser of ‖Xθ − y‖² + `penalty` ‖θ‖². The intercept is not penalised."""
    rows, labels, weights = _labelled(X, y, sample_weight)
    centre, level = (np.average(part, axis=0, weights=weights[:, 0]) * intercept for part in (rows, labels))
    root = np.sqrt(weights)
    design = SVD.of(root * (rows - centre), float(np.linalg.norm(root * rows)))
    theta = design.solve(root * (labels - level), checks.non_negative("penalty", penalty))
    return _shaped_like(y, np.vstack([theta, level - centre @ theta]) if intercept else theta)


def x_regularize(
    X: ArrayLike,
    y: ArrayLike,
    X_extra: ArrayLike,
    y_extra: ArrayLike,
    *,
    covariance: Any = None,
    X_unlabeled: Any = None,
    norm: Any = None,
    anchor: Any = None,
    penalty: float = 0.0,
    shrinkage: float = 0.0,
    sample_weight: Any = None,
    extra_weight: Any = None,
    intercept: bool = False,
) -> np.ndarray:
    """Among the fits of all rows, the one whose test predictions are nearest to the anchor's.

    Distance is (θ − θ0)'(Σ + τM)(θ − θ0). Σ is `covariance`, the uncentred E[xx'], or is estimated from `X_unlabeled`
    (an array, or an iterator of blocks); τ is `shrinkage`; θ0 is `anchor`, by default `interpolate(X, y)`. Ties go to
    the nearest in M. A `penalty` λ above 0 minimises the mean squared residual plus λ times that distance instead.

    With exact labels and the true Σ, the risk never exceeds the anchor's. With noise or few unlabeled rows, these
    defaults can be many times worse than ignoring the extra rows: see docs/linear.md.

    >>> x_regularize([[0, 0, 1]], [2], [[1, 1, 0]], [1], covariance=np.diag([1, 4, 1])).round(6).tolist()
    [0.8, 0.2, 2.0]
    """
    rows, labels, weights = _labelled(X, y, sample_weight)
    extra = checks.matrix("X_extra", X_extra, rows.shape[1], empty=True)
    extra_labels = checks.outputs("y_extra", y_extra, len(extra)) if len(extra) else labels[:0]
    if extra_labels.shape[1] != labels.shape[1]:
        raise InputError(f"y has {labels.shape[1]} outputs, but y_extra has {extra_labels.shape[1]}")
    penalty, shrinkage = checks.non_negative("penalty", penalty), checks.non_negative("shrinkage", shrinkage)
    space = Space(rows, weights, norm, intercept)
    moment = space.test_moment(covariance, X_unlabeled)
    root = np.sqrt(np.vstack([weights, checks.weights("extra_weight", extra_weight, len(extra))]))
    design, targets = space.rows(np.vstack([rows, extra])), root * np.vstack([labels, extra_labels])
    design *= root
    del rows, extra  # They may be float64 copies, each as large as the design.
    if anchor is None:
        start = _least_norm(design[: len(labels)], targets[: len(labels)])
    else:
        start = space.coordinates(checks.outputs("anchor", anchor, space.size))
        if start.shape[1] != labels.shape[1]:
            raise InputError(f"y has {labels.shape[1]} outputs, but anchor has {start.shape[1]}")
    if penalty < np.inf:
        # Unlike `@`, einsum leaves NumPy's BLAS threads asleep while SciPy's work.
        residuals = targets - np.einsum("ij,jk", design, start)
        start = start + _move(design, residuals, moment, penalty * np.square(root).sum(), shrinkage)
    return _shaped_like(y, space.theta(start))


def nearest_fit(design: SVD, residuals: np.ndarray, test: np.ndarray, shrinkage: float = 0.0) -> np.ndarray:
    """The move δ that fits `residuals` with least ‖test @ δ‖² + shrinkage ‖δ‖², using no d × d matrix.

    It is the shortest move that fits, less whatever of its effect on the test inputs the null space can cancel.
    """
    shortest = design.solve(residuals)
    return shortest - design.beyond(test).solve(test @ shortest, shrinkage)


def _least_norm(design: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if (fit := refined.least_norm(design, targets)) is not None:
        return fit
    span = Span(design)
    return span.expand(SVD.of(span.parts[0], width=span.width).solve(targets))


def _move(design: np.ndarray, residuals: np.ndarray, moment: Moment, strength: float, shrinkage: float) -> np.ndarray:
    """The δ of least ‖design @ δ − residuals‖² + `strength` δ'(Σ + `shrinkage` I)δ, or its limit at strength 0."""
    if strength == 0 and (move := refined.nearest(design, residuals, moment, shrinkage)) is not None:
        return move
    span = Span(design, moment.root())
    design, test = span.parts
    if strength == 0:
        return span.expand(nearest_fit(SVD.of(design, width=span.width), residuals, test, shrinkage))
    stacked = SVD.of(np.vstack([design, np.sqrt(strength) * test]), width=span.width)
    return span.expand(stacked.solve(np.pad(residuals, ((0, len(test)), (0, 0))), strength * shrinkage))


def _labelled(X: ArrayLike, y: ArrayLike, sample_weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = checks.matrix("X", X)
    return rows, checks.outputs("y", y, len(rows)), checks.weights("sample_weight", sample_weight, len(rows))


def _shaped_like(y: ArrayLike, theta: np.ndarray) -> np.ndarray:
    return theta[:, 0] if np.ndim(y) == 1 else theta
