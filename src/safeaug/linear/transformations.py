"""Exact effects on ridge regression of rows that are made from the training rows, and so reuse their noisy labels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeaug.core.errors import InputError
from safeaug.linear import checks
from safeaug.linear.fits import ridge


def ridge_error(
    X: ArrayLike, beta: ArrayLike, X_extra: ArrayLike = (), mixing: Any = None, *, penalty: float, noise: float
) -> float:
    """E‖β̂ − β‖² for ridge on `X` and `X_extra`, where y = Xβ plus noise of standard deviation `noise`.

    The extra rows' labels are `mixing @ y`. A transformed row keeps its source's label, so its row of `mixing` is
    one-hot; a mixup row has two weights. By default, extra row i comes from row i.
    """
    rows = checks.matrix("X", X)
    truth = checks.outputs("beta", beta, rows.shape[1])
    extra = checks.matrix("X_extra", X_extra, rows.shape[1], empty=True)
    sources = np.eye(len(rows))[: len(extra)] if mixing is None else checks.matrix("mixing", mixing, len(rows))
    if len(sources) != len(extra):
        raise InputError(f"mixing must have shape {(len(extra), len(rows))}: one row of weights for each extra row")
    fit = ridge(np.vstack([rows, extra]), np.vstack([np.eye(len(rows)), sources]), penalty)
    bias, variance = np.square(fit @ (rows @ truth) - truth).sum(), np.square(fit).sum() * truth.shape[1]
    return float(bias + checks.non_negative("noise", noise) ** 2 * variance)


def ridge_gain(
    X: ArrayLike, beta: ArrayLike, X_extra: ArrayLike, mixing: Any = None, *, penalty: float, noise: float
) -> float:
    """By how much `X_extra` lowers `ridge_error`. With noise it can be negative, even for a valid transformation.

    >>> round(ridge_gain([[1, 0]], [1, 1], [[0, 1]], penalty=0, noise=2), 6)
    -3.0
    """
    before = ridge_error(X, beta, penalty=penalty, noise=noise)
    return before - ridge_error(X, beta, X_extra, mixing, penalty=penalty, noise=noise)


def mixup_moment(
    X: ArrayLike, *, weight: float | None = None, alpha: float | None = None, distinct: bool = False
) -> np.ndarray:
    """E[zz'] for z = w·xᵢ + (1 − w)·xⱼ, with w = `weight` or w ~ Beta(`alpha`, `alpha`); i ≠ j if `distinct`."""
    rows = checks.matrix("X", X)
    if weight is not None and alpha is None and 0 <= weight <= 1:
        mixed = 2 * weight * (1 - weight)
    elif alpha is not None and weight is None and 0 <= alpha < np.inf:
        mixed = alpha / (2 * alpha + 1)
    else:
        raise InputError("give either a weight from 0 to 1, or a finite alpha of 0 or more")
    if len(rows) <= distinct:
        raise InputError("mixing distinct rows needs at least two")
    centred = rows - rows.mean(0)
    return rows.T @ rows / len(rows) - mixed * (centred.T @ centred) / (len(rows) - distinct)
