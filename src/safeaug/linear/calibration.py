"""From class scores to probabilities, fitted on held-out predictions."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

_PRIOR_ROWS = 3  # For each class: the weight of the guess that residuals are shaped like the labels themselves.


def temperature(logits: np.ndarray, labels: np.ndarray, weights: Any = None, base: Any = 0.0) -> float:
    """The divisor of `logits` that fits `labels` best (Guo et al. 2017), once `base` is added to the quotient.

    Targets are smoothed as if one more label had been wrong (after Platt 1999), so that a few right answers do not
    buy certainty.
    """
    rows, doubt = np.arange(len(labels)), 1 / (len(labels) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits.astype(np.float64) / np.exp(log_temperature) + base, axis=1)
        return -np.average((1 - doubt) * logs[rows, labels] + doubt * logs.mean(1), weights=weights)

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
    def fit(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "Head":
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
        logits = scores @ precision + offset + pulled * (((scores - prior) * pulled).sum(1, keepdims=True) - pulled / 2)
        divisor = temperature(logits, labels, weights, np.log(prior))  # Weak evidence leaves the classes' shares.
        return cls(precision / divisor, offset / divisor + np.log(prior), logits / divisor + np.log(prior))

    def after(self, theta: np.ndarray) -> np.ndarray:
        """The coefficients, intercept last, that give logits where `theta` gives scores."""
        return np.vstack([theta[:-1] @ self.matrix, theta[-1] @ self.matrix + self.offset])
