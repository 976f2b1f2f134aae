"""95% intervals for an error rate or a mean squared error, and for the paired change between two models."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from safeaug.verdicts.scores import Scores

LEVEL = 0.95
HINT = 0.5  # Half of a verdict's `lean`. A choice that must be made either way acts on less than a verdict.
_TAIL = (1 - LEVEL) / 2
_LEAST_LUCK = 0.3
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

    def within(self, smaller: float, larger: float) -> "Comparison":
        """For an effect that may be so many times `smaller` or `larger`. The verdict and the lean stay as they are."""

        def scaled(one: Interval) -> Interval:
            far, near = (one.high, one.low) if one.value > 0 else (one.low, one.high)
            return Interval(one.value, *sorted([far * larger, near / smaller if near * far > 0 else near]))

        wider = self._replace(change=scaled(self.change), error_change=scaled(self.error_change))
        return wider._replace(stretch=self.stretch * self.lean / wider.lean) if wider.lean else wider

    def among(self, count: float) -> "Comparison":
        """With intervals that miss `count` times less often."""
        stretch = float(stdtrit(self.freedom, 1 - _TAIL / count) / stdtrit(self.freedom, 1 - _TAIL))
        loss, error = (Interval(*(one.value + stretch * (end - one.value) for end in one)) for one in self[:2])
        return Comparison(loss, error, self.freedom, stretch)

    @property
    def verdict(self) -> str:
        return "hurts" if self.change.low > 0 else "helps" if self.change.high < 0 else "unclear"


class Luck(NamedTuple):
    """The variance that training runs add to a comparison in one rotation, as a `ratio` to that of the examples."""

    ratio: float
    freedom: float

    @classmethod
    def of(
        cls, changes: Sequence[np.ndarray], groups: np.ndarray, folds: np.ndarray, controls: int, parts: Sequence[Any]
    ) -> "Luck":
        """From several ops' (rotations, examples) `changes` against the mean of the same `controls`.

        It is the luck within each of the `parts` of the examples. An op's own three runs say too little: even a ruinous
        op would often stay unclear.
        """
        ratios, freedom = [], 0.0
        for rotation, part in product(range(max(map(len, changes))), parts):
            rows = [one[rotation, part] for one in changes if rotation < len(one)]
            ratios += [_variance(row, folds[part])[0] / max(_variance(row, groups[part])[0], 1e-300) for row in rows]
            shared = 1 / (1 + controls)  # The correlation between two ops' changes.
            freedom += (len(np.unique(folds[part])) - 1) * len(rows) / (1 + (len(rows) - 1) * shared)
        pooled = float(np.minimum(ratios, 4 * np.median(ratios)).mean()) if ratios else 0
        # The runs' variance includes the examples'. The fewer the runs, the less of that is safe to take out.
        return cls(max(pooled - 1 + 2 / max(freedom, 1), _LEAST_LUCK), freedom)


def compare(
    new: Scores, control: Scores, groups: np.ndarray, runs: np.ndarray | Luck | None = None, *, squared: bool = False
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


def paired_change(changes: np.ndarray, groups: np.ndarray, runs: np.ndarray | Luck | None = None) -> Interval:
    """The mean of `changes`, (examples,) or (rotations, examples), with a t interval.

    One variance comes from the examples (`groups` joins copies): it allows for which ones happened to be labelled.
    Another comes from the `runs` that produced each entry, since the luck of a training run moves all its examples
    together. They are added, which counts some noise twice and so errs wide, with Welch's degrees of freedom.
    """
    return _change(changes, groups, runs)[0]


def _change(changes: np.ndarray, groups: np.ndarray, runs: np.ndarray | Luck | None) -> tuple[Interval, float]:
    mean, parts = float(changes.mean()), [_variance(changes, groups)]
    if isinstance(runs, Luck):
        each = [_variance(rotation, groups)[0] for rotation in np.atleast_2d(changes)]
        parts.append((runs.ratio * float(np.mean(each)) / len(each), runs.freedom))
    elif runs is not None:
        parts.append(_variance(changes, runs))
    variances, freedom = np.transpose(parts)
    if freedom.min() < 1:
        return Interval(mean, -_WIDEST - abs(mean), _WIDEST + abs(mean)), np.inf
    if not variances.any():
        return Interval(mean, mean, mean), np.inf
    welch = float(1 / ((variances / variances.sum()) ** 2 / freedom).sum())
    half = float(stdtrit(welch, 1 - _TAIL) * np.sqrt(variances.sum()))
    return Interval(mean, mean - half, mean + half), welch


def _variance(changes: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """That of the mean of `changes`, if only `clusters` are independent; and its degrees of freedom."""
    members = np.unique(np.broadcast_to(clusters, changes.shape), return_inverse=True)[1]
    totals = np.bincount(members.ravel(), (changes - changes.mean()).ravel())
    return float(np.square(totals).sum()) * len(totals) / max(len(totals) - 1, 1) / changes.size**2, len(totals) - 1


def _effective_size(groups: np.ndarray) -> float:
    """Kish's effective number of examples."""
    return len(groups) ** 2 / np.square(np.unique(groups, return_counts=True)[1]).sum()
