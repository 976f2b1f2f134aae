"""What extra rows do to the least-norm fit's bias and variance: all together, or each alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from safeaug.linear import checks
from safeaug.linear.algebra import EPS, SVD, Span
from safeaug.linear.fits import nearest_fit
from safeaug.linear.space import Space

_SAFE_BELOW = 1e-9  # Of the trace of Σ.


class ByEstimator(NamedTuple):
    standard: float
    augmented: float
    x_regularized: float


@dataclass(frozen=True)
class Diagnosis:
    """Changes are augmented minus standard, so positive is harm. Sizes of θ* are in the chosen norm."""

    safe: bool
    """Whether no θ* at all has its bias raised. It says nothing of variance."""
    worst_bias_change: float
    """The largest change over θ* of size 1."""
    witness: np.ndarray | None
    """A θ* of size 1 that suffers it; None when safe."""
    mean_bias_change: float
    """The mean change for a standard normal θ*. It is never positive, so it cannot signal harm."""
    bias: ByEstimator | None
    """For the `theta` given, summed over its outputs."""
    variance: ByEstimator
    """For independent noise on every label, standard and extra."""
    ranks: tuple[int, int]
    """Of the standard rows, and of all rows."""

    @property
    def bias_change(self) -> float | None:
        return None if self.bias is None else self.bias.augmented - self.bias.standard

    @property
    def variance_change(self) -> float:
        return self.variance.augmented - self.variance.standard


class CandidateScores(NamedTuple):
    """`Diagnosis`'s figures for each candidate row added alone. They do not add up over rows."""

    safe: np.ndarray
    worst_bias_change: np.ndarray
    mean_bias_change: np.ndarray
    bias_change: np.ndarray | None
    variance_change: np.ndarray


def diagnose(
    X: ArrayLike,
    X_extra: ArrayLike,
    *,
    covariance: Any = None,
    X_unlabeled: Any = None,
    theta: Any = None,
    noise: float = 1.0,
    norm: Any = None,
    intercept: bool = False,
) -> Diagnosis:
    """Whether correctly labelled `X_extra` can raise the test error. `noise` is the labels' standard deviation.

    The other options are those of `x_regularize`. With `X_unlabeled`, the verdict is about their moment only.

    >>> found = diagnose([[0, 0, 1]], [[1, 1, 0]], covariance=np.diag([1, 4, 1]), theta=[1, 0, 0])
    >>> found.safe, round(found.bias_change, 6)
    (False, 0.25)
    """
    space, rows, extra, test, truth = _prepare(X, X_extra, covariance, X_unlabeled, theta, norm, intercept)
    span = Span(rows, extra, test)
    rows, extra, test = span.parts
    truth = None if truth is None else span.project(truth)  # No row sees the rest of it.
    design = np.vstack([rows, extra])
    standard, augmented = SVD.of(rows, width=span.width), SVD.of(design, width=span.width)

    # Each estimator is linear in the labels, so fitting the identity gives its matrix.
    labels = np.eye(len(design))
    anchor = standard.solve(labels[: len(rows)])
    fits = [anchor, augmented.solve(labels), anchor + nearest_fit(augmented, labels - design @ anchor, test)]
    variance = ByEstimator(*(checks.non_negative("noise", noise) ** 2 * _square(test @ fit) for fit in fits))
    bias = None if truth is None else ByEstimator(*(_square(test @ (fit @ (design @ truth) - truth)) for fit in fits))

    new = standard.beyond(extra).right
    seen = test @ new.T
    coupling = augmented.reject(seen.T @ test).T
    safe, worst, witness = bool(np.linalg.norm(coupling) <= _SAFE_BELOW * _square(test)), 0.0, None
    if not safe:
        hidden = SVD.of(coupling, width=span.width)
        link = hidden.values[:, None] * hidden.right
        values, vectors = np.linalg.eigh(-np.block([[seen.T @ seen, link.T], [link, np.zeros((len(link),) * 2)]]))
        direction = span.expand(np.hstack([new.T, hidden.left]) @ vectors[:, -1:])
        worst, witness = float(values[-1]), space.theta(direction)[:, 0]
    ranks = len(standard.values), len(augmented.values)
    return Diagnosis(safe, worst, witness, -_square(seen), bias, variance, ranks)


def score_candidates(
    X: ArrayLike,
    candidates: ArrayLike,
    *,
    covariance: Any = None,
    X_unlabeled: Any = None,
    theta: Any = None,
    noise: float = 1.0,
    norm: Any = None,
    intercept: bool = False,
) -> CandidateScores:
    """What `diagnose` would say of each row of `candidates` alone, at the cost of a few matrix products."""
    _, rows, points, test, truth = _prepare(X, candidates, covariance, X_unlabeled, theta, norm, intercept)
    standard = SVD.of(rows)
    unit = standard.reject(points)
    length = np.linalg.norm(unit, axis=1)
    new = length > max(rows.shape) * EPS * standard.condition * np.linalg.norm(points, axis=1)
    length = np.where(new, length, np.inf)
    unit /= length[:, None]
    pulled = (unit @ test.T) @ test
    own = _dots(unit, pulled)
    coupling = np.linalg.norm(standard.reject(pulled) - own[:, None] * unit, axis=1)
    safe = coupling <= _SAFE_BELOW * _square(test)
    worst = np.divide(2 * coupling**2, own + np.hypot(own, 2 * coupling), out=np.zeros(len(points)), where=~safe)

    solved = (points @ standard.right.T / standard.values**2) @ standard.right
    leverage = 1 + _dots(points, solved)
    outside = leverage * own / length**2 - 2 * _dots(pulled, solved) / length
    inside = -np.square(solved @ test.T).sum(1) / leverage
    variance = checks.non_negative("noise", noise) ** 2 * np.where(new, outside, inside)

    bias = None
    if truth is not None:
        unseen = standard.reject(truth.T).T
        revealed = unit @ unseen
        bias = (revealed**2 * own[:, None] - 2 * revealed * (pulled @ unseen)).sum(1)
    return CandidateScores(safe, worst, -own, bias, variance)


def _prepare(
    X: ArrayLike, extra: ArrayLike, covariance: Any, unlabeled: Any, theta: Any, norm: Any, intercept: bool
) -> tuple[Space, np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    rows = checks.matrix("X", X)
    space = Space(rows, np.ones((len(rows), 1)), norm, intercept)
    added = space.rows(checks.matrix("the extra rows", extra, space.columns, empty=True))
    truth = None if theta is None else space.coordinates(checks.outputs("theta", theta, space.size))
    return space, space.rows(rows), added, space.test_moment(covariance, unlabeled).root(), truth


def _square(array: np.ndarray) -> float:
    return float(np.square(array).sum())


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)
