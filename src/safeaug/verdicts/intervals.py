"""95% intervals for an error rate or a mean squared error, and for the paired change between two models."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from safeaug.verdicts.scores import Scores

LEVEL = 0.95
HINT = 0.5  # Half of a verdict's `lean`. A choice that must be made either way acts on less than a verdict.
_TAIL = (1 - LEVEL) / 2
_WIDEST = 2.0  # No change in a Brier score or an error rate can exceed it.


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    """A model against a control: the change in the loss, which decides the verdict, and in the error."""

    change: Interval
    error_change: Interval

    @property
    def lean(self) -> float:
        """The change in half-widths of its interval: beyond ±1 is a verdict, and ±0.5 is about one standard error."""
        return self.change.value / max((self.change.high - self.change.low) / 2, 1e-12)

    @property
    def verdict(self) -> str:
        return "hurts" if self.change.low > 0 else "helps" if self.change.high < 0 else "unclear"


def compare(
    new: Scores, control: Scores, groups: np.ndarray, runs: np.ndarray | None = None, *, squared: bool = False
) -> Comparison:
    """Compare two models' scores on the same examples; see `paired_change`.

    A change in `squared` error is given as a share of the control's, so that the target's unit does not matter.
    """
    loss, error = (paired_change(ours - theirs, groups, runs) for ours, theirs in zip(new, control, strict=True))
    if squared:
        return Comparison(Interval(*(end / max(float(control.loss.mean()), 1e-300) for end in loss)), error)
    return Comparison(*(Interval(*np.clip(one, -_WIDEST, _WIDEST).tolist()) for one in (loss, error)))


def error_rate(wrong: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    """The mean of `wrong`, with Clopper and Pearson's exact interval. Copies in one group count as one example."""
    rate, count = float(wrong.mean()), len(wrong) if groups is None else _effective_size(groups)
    low = betaincinv(rate * count, (1 - rate) * count + 1, _TAIL) if rate > 0 else 0
    high = betaincinv(rate * count + 1, (1 - rate) * count, 1 - _TAIL) if rate < 1 else 1
    return Interval(rate, float(low), float(high))


def mean_square(squares: np.ndarray, groups: np.ndarray) -> Interval:
    """The mean of `squares`, with a chi-squared interval.

    Its degrees of freedom match their spread (Satterthwaite 1946), but never exceed those of normal errors.
    """
    mean, spread = float(squares.mean()), paired_change(squares, groups)
    error = (spread.high - spread.value) / stdtrit(max(len(np.unique(groups)) - 1, 1), 1 - _TAIL)
    shape = np.clip((mean / error) ** 2 if error else np.inf, 0.5, _effective_size(groups) / 2)
    return Interval(mean, *(float(mean * shape / gammaincinv(shape, tail)) for tail in (1 - _TAIL, _TAIL)))


def paired_change(changes: np.ndarray, groups: np.ndarray, runs: np.ndarray | None = None) -> Interval:
    """The mean of `changes`, (examples,) or (rotations, examples), with a t interval.

    One variance comes from the examples (`groups` joins copies): it allows for which ones happened to be labelled.
    Another comes from the `runs` that produced each entry, since the luck of a training run moves all its examples
    together. They are added, which counts some noise twice and so errs wide, with Welch's degrees of freedom.
    """
    mean = float(changes.mean())
    clusterings = [np.broadcast_to(groups, changes.shape)] + ([] if runs is None else [runs])
    totals = [
        np.bincount(np.unique(one, return_inverse=True)[1].ravel(), (changes - mean).ravel()) for one in clusterings
    ]
    freedom = np.array([len(total) - 1 for total in totals])
    if freedom.min() < 1:
        return Interval(mean, -_WIDEST - abs(mean), _WIDEST + abs(mean))
    variances = np.array([np.square(total).sum() for total in totals]) * (freedom + 1) / freedom / changes.size**2
    if not variances.any():
        return Interval(mean, mean, mean)
    shares = variances / variances.sum()
    half = float(stdtrit(1 / (shares**2 / freedom).sum(), 1 - _TAIL) * np.sqrt(variances.sum()))
    return Interval(mean, mean - half, mean + half)


def _effective_size(groups: np.ndarray) -> float:
    """Kish's effective number of examples."""
    return len(groups) ** 2 / np.square(np.unique(groups, return_counts=True)[1]).sum()
