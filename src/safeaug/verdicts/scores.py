"""Per-example measures of held-out predictions."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax


class Scores(NamedTuple):
    """For each example: its Brier score, from 0 to 2, and whether the prediction was wrong."""

    brier: np.ndarray
    wrong: np.ndarray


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


def score(logits: np.ndarray, labels: np.ndarray, divisor: float | None = None) -> Scores:
    """The Brier score is the squared distance from softmax(logits / divisor) to the truth.

    By default an overconfident model is first calibrated, or else any op that merely made it unsure would seem to
    help. A cautious model is left as it is: its confidence in the right class still tells how well it generalises
    when it makes too few errors to count.
    """
    divisor = divisor or max(temperature(logits, labels), 1)
    residuals = softmax(logits.astype(np.float64) / divisor, axis=1)
    residuals[np.arange(len(labels)), labels] -= 1
    return Scores(np.square(residuals).sum(1), (logits.argmax(1) != labels).astype(np.float64))
