"""From class scores to probabilities, fitted on held-out predictions."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

_PRIOR_ROWS = 3  # For each class: the weight of the guess that residuals are shaped like the labels themselves.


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
        scale, shift, logits = _scale_and_shift(logits, truth, count * share, np.log(prior))
        return cls(scale * precision, scale * offset + shift, logits)

    def after(self, theta: np.ndarray) -> np.ndarray:
        """The coefficients, intercept last, that give logits where `theta` gives scores."""
        return np.vstack([theta[:-1] @ self.matrix, theta[-1] @ self.matrix + self.offset])


def _scale_and_shift(
    evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, base: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Platt's scaling: a factor for `evidence`, and a shift for each class with a standard normal prior about `base`.

    The logits that come with them take one Newton step away from each example, which stands for leaving it out.
    """
    count, classes = truth.shape
    truth = truth + (1 / classes - truth) / (count + 2)  # As in `temperature`.

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, shift = np.exp(point[0]) * evidence, point[1:]
        logs = log_softmax(scaled + base + shift, axis=1)
        slopes = weights * (np.exp(logs) - truth)
        return shift @ shift / 2 - (weights * truth * logs).sum(), np.append(
            (slopes * scaled).sum(), slopes.sum(0) + shift
        )

    start = np.append(-np.log1p(evidence.std() / 3), np.zeros(classes))
    bounds = [(start[0] - 6, 3), *[(None, None)] * classes]
    point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-14, "gtol": 1e-9}).x
    logits = np.exp(point[0]) * evidence + base + point[1:]
    chances = softmax(logits, axis=1)
    curvature = np.diag(1 + (weights * chances).sum(0)) - chances.T @ (weights * chances)
    return np.exp(point[0]), base + point[1:], logits + np.linalg.solve(curvature, (weights * (chances - truth)).T).T
