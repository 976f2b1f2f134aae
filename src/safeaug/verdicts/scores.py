"""Per-example measures of held-out predictions."""

from typing import NamedTuple

import numpy as np

from safeaug.linear.calibration import brier, temperature


class Scores(NamedTuple):
    """For each example: its Brier score, from 0 to 2, and whether it was wrong; or, twice, its squared error."""

    loss: np.ndarray
    error: np.ndarray


def score(outputs: np.ndarray, labels: np.ndarray, divisor: float | None = None) -> Scores:
    """The scores of (n, classes) logits, or of (n, 1) predictions of a number.

    The Brier score is the squared distance from softmax(logits / divisor) to the truth. By default an overconfident
    model is first calibrated, or else any op that merely made it unsure would seem to help. A cautious model is left
    as it is: its confidence in the right class still tells how well it generalises when it makes too few errors to
    count.
    """
    if outputs.shape[1] == 1:
        squares = np.square(outputs[:, 0] - labels)
        return Scores(squares, squares)
    divisor = divisor or max(temperature(outputs, labels), 1)
    return Scores(brier(outputs.astype(np.float64) / divisor, labels), (outputs.argmax(1) != labels).astype(np.float64))
