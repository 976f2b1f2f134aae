"""From class scores to probabilities, fitted on held-out predictions."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

_PRIOR_ROWS = 3  # For each class: the weight of the guess that residuals are shaped like the labels themselves.
_SCALE_FIRMNESS = 0.5


def temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of `logits` that fits `labels` best (Guo et al. 2017).

    Targets are smoothed as if one more label had been wrong (after Platt 1999), so that a few right answers do not
    buy certainty.
    """
    rows, doubt = np.arange(len(labels)), 1 / (len(labels) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits.astype(np.float64) / np.exp(log_temperature), axis=1)
        return -(1 - doubt) * logs[rows, labels].mean() - doubt * logs.mean()

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 5), method="bounded", options={"xatol": 1e-3}).x))


def brier(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each example's squared distance from softmax(`logits`) to the truth."""
    residuals = softmax(logits.astype(np.float64), axis=1)
    residuals[np.arange(len(labels)), labels] -= 1
    return np.square(residuals).sum(1)


class Head(NamedTuple):
    """Turns least-squares scores into calibrated logits: `scores @ matrix + offset`."""

    matrix: np.ndarray
    offset: np.ndarray
    logits: np.ndarray
    """For the examples that it was fitted on, each with its own residual left out."""

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> "Head":
        """`scores` are held-out predictions of one-hot `labels`.

        Taking the largest score lets two classes mask one that lies between them. Weighing the scores by the inverse
        of their residuals' covariance does not: it is linear discriminant analysis (Hastie, Tibshirani and Buja 1994).
        """
        count, classes = scores.shape
        truth, share = np.eye(classes)[labels], (weights / weights.sum())[:, None]
        prior = ((share * truth).sum(0) * count + 0.5) / (count + 0.5 * classes)
        residuals = (truth - scores) * np.sqrt(share)
        shape = np.diag(prior) - np.outer(prior, prior)
        guess = shape * max(np.square(residuals).sum() / shape.trace(), 1e-6)
        trust = count / (count + _PRIOR_ROWS * classes)
        residuals *= np.sqrt(trust)
        precision = np.linalg.inv(residuals.T @ residuals + (1 - trust) * guess + np.outer(prior, prior))
        offset = -(precision.diagonal() - 1 / prior) / 2 - prior @ precision

        # Sherman and Morrison's formula takes each example out of the covariance that judges it.
        pulled = residuals @ precision
        pulled /= np.sqrt(1 - (pulled * residuals).sum(1, keepdims=True))
        own = pulled * (((scores - prior) * pulled).sum(1, keepdims=True) - pulled / 2)
        evidence = scores @ precision + offset + own

        # A class's only group is never predicted once it is left out, which says nothing of the fit that has it.
        pairs = np.unique(np.column_stack([labels, groups.astype(np.int64)]), axis=0)
        telling = count * share * (np.bincount(pairs[:, 0])[labels, None] > 1)
        scale, shift = _scale_and_shift(evidence, truth, telling, np.log(prior))
        # Leaving an example out thins its class, so scores that know nothing are wrong far more often than chance.
        informed = (share * (truth - (share * truth).sum(0)) * evidence).sum() > 0
        return cls(scale * precision, scale * offset + shift, informed * scale * evidence + shift)

    def after(self, theta: np.ndarray) -> np.ndarray:
        """The coefficients, intercept last, that give logits where `theta` gives scores."""
        return np.vstack([theta[:-1] @ self.matrix, theta[-1] @ self.matrix + self.offset])


def _scale_and_shift(
    evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, base: np.ndarray
) -> tuple[float, np.ndarray]:
    """Platt's scaling: a factor for `evidence`, and a shift for each class from `base`. Both have weak priors."""
    count, classes = truth.shape
    truth = truth + (1 / classes - truth) / (count + 2)  # As in `temperature`.
    start = np.append(-np.log1p(evidence.std() / 10), np.zeros(classes))
    firmness = np.append(_SCALE_FIRMNESS, np.ones(classes))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, away = np.exp(point[0]) * evidence, point - start
        logs = log_softmax(scaled + base + point[1:], axis=1)
        slopes = weights * (np.exp(logs) - truth)
        gradient = np.append((slopes * scaled).sum(), slopes.sum(0)) + firmness * away
        return firmness @ away**2 / 2 - (weights * truth * logs).sum(), gradient

    bounds = [(start[0] - 8, 8), *[(None, None)] * classes]
    point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-14, "gtol": 1e-9}).x
    return np.exp(point[0]), base + point[1:]
