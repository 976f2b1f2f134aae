"""95% intervals for an error rate or a mean squared error, and for the paired change between two models."""

from collections.abc import Sequence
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
    freedom: float = np.inf
    stretch: float = 1.0
    """How much wider the intervals are than those of a comparison that stands alone."""

    @property
    def lean(self) -> float:
        """The change in half-widths of its interval, were it to stand alone; ±0.5 is about one standard error."""
        value, low, high = self.change
        return self.stretch * value / max(value - low if value > 0 else high - value, 1e-12)

    def among(self, count: float) -> "Comparison":
        """With intervals that miss `count` times less often."""
        stretch = float(stdtrit(self.freedom, 1 - _TAIL / count) / stdtrit(self.freedom, 1 - _TAIL))
        loss, error = (Interval(*(one.value + stretch * (end - one.value) for end in one)) for one in self[:2])
        return Comparison(loss, error, self.freedom, stretch)

    @property
    def verdict(self) -> str:
        return "hurts" if self.change.low > 0 else "helps" if self.change.high < 0 else "unclear"


def compare(
    new: Scores, control: Scores, groups: np.ndarray, runs: np.ndarray | None = None, *, squared: bool = False
) -> Comparison:
    """Compare two models' scores on the same examples; see `paired_change`.

    A change in `squared` error is given as a share of the control's, so that the target's unit does not matter.
    """
    (loss, freedom), (error, _) = (
        _change(ours - theirs, groups, runs) for ours, theirs in zip(new, control, strict=True)
    )
    if squared:
        return Comparison(Interval(*(end / max(float(control.loss.mean()), 1e-300) for end in loss)), error, freedom)
    loss, error = (Interval(*np.clip(one, -_WIDEST, _WIDEST).tolist()) for one in (loss, error))
    return Comparison(loss, error, freedom)


def multiplicity(comparisons: Sequence[Comparison], total: int) -> float:
    """The `count` at which the verdicts are Benjamini and Hochberg's (1995): at most 5% of them false, on average.

    If nothing has any effect, the chance of any verdict is 5%. The intervals are Benjamini and Yekutieli's (2005).
    `total` also counts comparisons that were left out for having no verdict even alone.
    """
    found = len(comparisons)
    while found > 1:
        if (left := sum(one.among(total / found).verdict != "unclear" for one in comparisons)) == found:
            break
        found = max(left, 1)
    return max(total, 1) / max(found, 1)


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
    return _change(changes, groups, runs)[0]


def _change(changes: np.ndarray, groups: np.ndarray, runs: np.ndarray | None) -> tuple[Interval, float]:
    mean = float(changes.mean())
    clusterings = [np.broadcast_to(groups, changes.shape)] + ([] if runs is None else [runs])
    totals = [
        np.bincount(np.unique(one, return_inverse=True)[1].ravel(), (changes - mean).ravel()) for one in clusterings
    ]
    freedom = np.array([len(total) - 1 for total in totals])
    if freedom.min() < 1:
        return Interval(mean, -_WIDEST - abs(mean), _WIDEST + abs(mean)), np.inf
    variances = np.array([np.square(total).sum() for total in totals]) * (freedom + 1) / freedom / changes.size**2
    if not variances.any():
        return Interval(mean, mean, mean), np.inf
    shares = variances / variances.sum()
    welch = float(1 / (shares**2 / freedom).sum())
    half = float(stdtrit(welch, 1 - _TAIL) * np.sqrt(variances.sum()))
    return Interval(mean, mean - half, mean + half), welch


def _effective_size(groups: np.ndarray) -> float:
    """Kish's effective number of examples."""
    return len(groups) ** 2 / np.square(np.unique(groups, return_counts=True)[1]).sum()
