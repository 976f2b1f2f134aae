"""Whether a pool matches the labelled examples: which rows are unlike them, and the proportions of its classes.

Labelled examples that the model did not learn from are what a matching pool would look like, so each test compares the
pool with them, by ranks or counts, and holds for any number of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaincinv
from scipy.stats import hypergeom

from safeaug.core.stream import sample_rows

_MOST_LABELS, MOST_ROWS = 2000, 4000  # Samples of these sizes settle both questions.
_RISK = 0.01  # For each of the two tests, of a false alarm.
_NEIGHBOURS = 3
_PRIOR_ROWS = 3  # How many rows it takes to half believe that a class is more scattered than the others.
_LEAST_SHARE, _MOST_SHARE = 0.03, 0.9  # Of unlike rows: fewer do not matter, and more leave nothing to trust.
_LEAST_SHIFT = 0.15  # The share of the pool that would have to change class.
_CHUNK_VALUES = 1 << 22


class Seen(NamedTuple):
    """Examples as a model sees them: (n, d) `features`, dense or sparse, and (n, classes) calibrated probabilities.

    Features are compared by Euclidean distance, so pass a network's through `directions`. For a number to predict,
    `chances` is a column of ones.
    """

    features: Any
    chances: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Seen":
        return Seen(self.features[rows], self.chances[rows])


@dataclass(frozen=True, eq=False)
class PoolCheck:
    """`held` are labelled examples that the model did not learn from, one of each group, with the classes `labels`.

    `pool` is the pool, or a random part of it. With `keep_all`, unlike rows are only reported.
    """

    held: Seen
    labels: np.ndarray
    pool: Seen
    keep_all: bool

    @classmethod
    def of(cls, held: Seen, labels: np.ndarray, groups: np.ndarray, pool: Seen, keep_all: bool = False) -> "PoolCheck":
        """The check on samples, so that its cost does not grow with either side."""
        rng, fewer = np.random.default_rng(0), 4 if sparse.issparse(held.features) else 1  # Sparse products are slow.
        own = rng.permutation(np.unique(groups, return_index=True)[1])[: _MOST_LABELS // fewer]
        rows = sample_rows(len(pool.chances), MOST_ROWS // fewer, rng)
        return cls(held.take(own), labels[own], pool.take(rows), keep_all)

    @property
    def unlike_share(self) -> float:
        """Of the pool; 0 unless it is clearly more. Rows that only differ a little escape, so it errs low."""
        return self._excess[0]

    def unlike(self, rows: Seen) -> np.ndarray:
        """Which of any `rows` of the pool to leave out. It costs nothing if the pool matches."""
        if np.isinf(self._limit):
            return np.full(len(rows.chances), self._limit < 0)
        return self._oddness(rows) > self._limit

    @cached_property
    def label_proportions(self) -> np.ndarray:
        classes = self.held.chances.shape[1]
        return np.bincount(self.labels, minlength=classes) / len(self.labels) if classes > 1 else np.ones(1)

    @cached_property
    def proportions(self) -> np.ndarray:
        """Of the classes among the rows that stay, by expectation maximisation (Saerens et al. 2002)."""
        if not len(self._kept):
            return self.label_proportions
        ratios, found = (self._kept + 1e-9) / (self.held.chances.mean(0) + 1e-9), self._kept.mean(0)
        for _ in range(30):  # Stopping early keeps an unsure model's estimate near its mean prediction.
            found = found * (ratios.T @ (1 / (ratios @ found))) / len(ratios)
        return found

    @cached_property
    def skewed(self) -> bool:
        """Whether `proportions` clearly differ from the labels', by Fisher's exact test for each class.

        The guesses for the pool must differ both from those for the labelled examples and from their labels.
        """
        stay, classes = self._held_oddness <= self._limit, self.held.chances.shape[1]
        if classes == 1 or not stay.any() or not len(self._kept):
            return False
        ours = np.stack([np.bincount(one[stay], minlength=classes) for one in (self._guesses, self.labels)])
        theirs = np.bincount(self._kept.argmax(1), minlength=classes)
        draws = hypergeom(stay.sum() + len(self._kept), ours + theirs, stay.sum())
        clear = np.minimum(draws.cdf(ours), draws.sf(ours - 1)).max(0).min() < _RISK / 2 / classes
        return bool(clear and np.abs(self.proportions - self.label_proportions).sum() / 2 > _LEAST_SHIFT)

    def summary(self, classes: Sequence[str]) -> dict[str, Any]:
        """What `result["pool"]` holds."""
        shares = zip(classes, self.proportions.tolist(), self.label_proportions.tolist(), strict=False)
        return {
            "checked": len(self.pool.chances),
            "against": len(self.labels),
            "unlike_share": self.unlike_share,
            "left_out_share": 1 - len(self._kept) / len(self.pool.chances),
            "skewed": self.skewed,
            "per_class": [{"class": name, "share": share, "label_share": usual} for name, share, usual in shares],
        }

    def notes(self, classes: Sequence[str], noun: str) -> list[str]:
        """A sentence on each mismatch. `noun` is "images", "texts" or "rows"."""
        found, notes = self.summary(classes), []
        if self.unlike_share:
            which = f"The least alike {found['left_out_share']:.0%} were" if len(self._kept) else "They were all"
            outcome = "They were used, since you named a method" if self.keep_all else f"{which} left out"
            notes.append(
                f"About {self.unlike_share:.0%} of the unlabeled {noun}, or more, are unlike the labelled ones: of "
                f"other classes, or from another source. {outcome}."
            )
        if self.skewed:
            most = max(found["per_class"], key=lambda one: abs(one["share"] - one["label_share"]))
            notes.append(
                f"The unlabeled {noun} have the classes in other proportions: about {most['share']:.0%} seem to be "
                f"{most['class']!r}, against {most['label_share']:.0%} of the labels."
            )
        return notes

    @property
    def _limit(self) -> float:
        share, limit = self._excess
        return np.inf if self.keep_all else limit if share <= _MOST_SHARE else -np.inf

    @cached_property
    def _guesses(self) -> np.ndarray:
        return self.held.chances.argmax(1)

    @cached_property
    def _kept(self) -> np.ndarray:
        return self.pool.chances[~self.unlike(self.pool)].astype(np.float64)

    @cached_property
    def _excess(self) -> tuple[float, float]:
        """The share of unlike rows, and the oddness above which rows are left out.

        The share of a matching pool that is odder than the k-th oddest of n labelled examples follows Beta(k, n + 1 −
        k). The k that proves the largest excess is used, after the best bin of Garg et al. (2021).
        """
        count, rows = len(self.labels), len(self.pool.chances)
        if count <= _NEIGHBOURS:
            return 0.0, np.inf
        ranks = np.unique(np.geomspace(1, count // 2, 6).round().astype(int))
        limits, risk = np.sort(self._held_oddness)[-ranks], _RISK / len(ranks)
        limits += 1e-3 * self._distances.mean() + 1e-9  # Rounding must not part equal rows.
        odder = (self._oddness(self.pool)[:, None] > limits).sum(0)
        most = betaincinv(ranks, count + 1 - ranks, 1 - risk)
        least = np.where(odder > 0, betaincinv(np.maximum(odder, 1), rows + 1 - odder, risk), 0)
        proven = (least - most) / (1 - most)
        if proven[best := proven.argmax()] < _LEAST_SHARE:
            return 0.0, np.inf
        expected = ranks[best] / (count + 1)
        return float((odder[best] / rows - expected) / (1 - expected)), float(limits[best])

    @cached_property
    def _distances(self) -> np.ndarray:
        """From each labelled example to the others."""
        return _mean_distances(self.held.features, self.held.features, skip=1)

    @cached_property
    def _held_oddness(self) -> np.ndarray:
        return self._distances - self._usual(self.held, own=1)

    def _oddness(self, rows: Seen) -> np.ndarray:
        """The distance to the nearest labelled examples, beyond what is usual for the guessed class."""
        return _mean_distances(rows.features, self.held.features, skip=0) - self._usual(rows, own=0)

    def _usual(self, rows: Seen, own: int) -> np.ndarray:
        """Without it, a pool that is mostly of one scattered class would seem unlike the labels."""
        above, at, classes = self._distances - self._distances.mean(), rows.chances.argmax(1), rows.chances.shape[1]
        totals, counts = (np.bincount(self._guesses, weights, classes)[at] for weights in (above, None))
        return (totals - above if own else totals) / (counts - own + _PRIOR_ROWS)


def _mean_distances(rows: Any, others: Any, skip: int) -> np.ndarray:
    """From each of `rows` to its nearest `others`, but for the `skip` very nearest."""
    size, lengths, means = max(1, _CHUNK_VALUES // others.shape[0]), (others**2).sum(1), []
    last = min(skip + _NEIGHBOURS, others.shape[0])
    for start in range(0, rows.shape[0], size):
        part = rows[start : start + size]
        products = (part @ others.T).toarray() if sparse.issparse(part) else part @ others.T
        nearest = np.sort(np.partition(lengths - 2 * products, last - 1, axis=1)[:, :last], axis=1)[:, skip:]
        means.append(np.sqrt(np.maximum(nearest + (part**2).sum(1)[:, None], 0)).sum(1) / _NEIGHBOURS)
    return np.concatenate(means)
