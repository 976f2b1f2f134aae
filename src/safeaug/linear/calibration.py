"""From class scores to probabilities, fitted on held-out predictions."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from safeaug.linear.blending import Fit
from safeaug.linear.paths import predict
from safeaug.linear.problem import Problem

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


def calibrate(fit: Fit, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """From a `fit` of one-hot targets: the coefficients of calibrated logits, and the scored rows' held-out logits.

    Taking the largest score lets two classes mask one that lies between them. Weighing the scores by the inverse of
    their residuals' covariance does not: it is linear discriminant analysis (Hastie, Tibshirani and Buja 1994).
    """
    truth, weights = problem.targets[problem.scored], problem.scoring_weights
    (count, classes), share = truth.shape, (weights / weights.sum())[:, None]
    prior = np.maximum((share * truth).sum(0), share.min() / 2)
    prior /= prior.sum()

    part, bulk = problem.class_parts
    scores = np.where(bulk[:, None], predict(problem.rows[problem.scored], fit.theta), fit.held_out)
    residuals = (truth - scores) * np.sqrt(share)
    shape = np.diag(prior) - np.outer(prior, prior)
    guess = shape * max(np.square(residuals).sum() / shape.trace(), 1e-6)
    trust = count / (count + _PRIOR_ROWS * classes)
    precision = np.linalg.inv(trust * residuals.T @ residuals + (1 - trust) * guess + np.outer(prior, prior))
    offset = -(precision.diagonal() - 1 / prior) / 2 - prior @ precision
    evidence = fit.held_out @ precision + offset

    # A class's only group is never predicted once it is left out, which says nothing of the fit that has it.
    scale, shift = _scale_and_shift(evidence, truth, count * share * (part[:, None] < 0.999), np.log(prior))
    if bulk.any():  # Held-out scores still say how sure to be, but no longer which class to favour.
        shift = np.log(prior)
    theta = scale * fit.theta @ precision
    theta[-1] += scale * offset + shift
    # Leaving an example out thins its class, so scores that know nothing are wrong far more often than chance.
    if (share * (truth - prior) * evidence).sum() <= 0:
        return theta, np.broadcast_to(np.log(prior), truth.shape)
    # One Newton step takes each example out of the shifts that judge it.
    logits = scale * evidence + shift
    chances, weights = softmax(logits, axis=1), count * share
    return theta, logits + weights * (chances - truth) / (1 + (weights * chances * (1 - chances)).sum(0))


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

    point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(one - 20, one + 20) for one in start]).x
    for _ in range(3):  # Newton's steps reach the last digits, which the search leaves to chance.
        scaled = np.exp(point[0]) * evidence
        chances, gradient = softmax(scaled + base + point[1:], axis=1), loss(point)[1]
        moved = weights * chances * (scaled - (chances * scaled).sum(1, keepdims=True))
        curvature = np.diag(np.append((moved * scaled).sum(), (weights * chances).sum(0)) + firmness)
        curvature[0, 0] += (weights * (chances - truth) * scaled).sum()
        curvature[0, 1:] = curvature[1:, 0] = moved.sum(0)
        curvature[1:, 1:] -= chances.T @ (weights * chances)
        point -= np.clip(np.linalg.solve(curvature, gradient), -0.1, 0.1)
    return np.exp(point[0]), base + point[1:]
