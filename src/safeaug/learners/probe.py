"""The learner that fits fixed features in closed form, and scores each label by exact leave-one-out."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset, Foreign
from safeaug.core.keys import derive
from safeaug.core.op import Mixer
from safeaug.core.policy import Policy
from safeaug.linear.blending import Anchor, Fit
from safeaug.linear.calibration import calibrate
from safeaug.linear.problem import Extra, Problem, stacked
from safeaug.linear.relatives import find_sources, same_value
from safeaug.linear.sparse import MOST_EXACT, ExactAnchor, IterativeAnchor

CHUNK_BYTES = 1 << 26
_DRAWS_PER_COPY = 4


class Features(Protocol):
    """What a probe is linear in: a table's columns or a kernel on them, a frozen encoder's outputs, or TF-IDF."""

    @property
    def name(self) -> str:
        """What a verdict says it rests on."""

    @property
    def width(self) -> int: ...

    @property
    def seconds_each(self) -> float:
        """The time that a new example's features take."""

    @property
    def most_views(self) -> int:
        """How many copies of one example are worth making."""

    @property
    def most_copies(self) -> int:
        """How many copies in all can be fitted in about a second."""

    @property
    def flexible(self) -> bool:
        """See `Problem.flexible`."""

    @property
    def unexplained(self) -> float:
        """See `Problem.unexplained`."""

    def __call__(self, inputs: np.ndarray) -> Any:
        """(n, d) float64 features, dense or sparse."""

    def places(self, inputs: np.ndarray) -> Any:
        """Points whose distances say how alike examples are. A kernel would favour its landmarks, so it has no part."""

    def augment(self, data: Dataset, policy: Any, rows: np.ndarray, seed: int, view: int) -> tuple[np.ndarray, Any]:
        """A copy of the inputs at `rows`, and the sparse (rows, n) proportions in which it mixes the examples."""

    def describe(self) -> dict[str, Any]:
        """What a run stores in order to compute the features again, as JSON."""

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """The weights that a run stores for the model with the coefficients `theta`, intercept last."""


def copies_in_a_second(width: int) -> int:
    """About how many rows of `width` features two cores factorise in a second, within 150 MB."""
    return int(min(2e7 / width, max(5e9 / width**2, np.sqrt(5e9 / width))))


class Probe:
    """Ridge on the features of `data`, whose `anchor` takes augmented copies and foreign examples as extra rows."""

    def __init__(self, features: Features, data: Dataset) -> None:
        self.features, self.data = features, data
        classes = data.labels if data.classes else None
        rows = features(data.inputs)
        many = sparse.issparse(rows) and len(data) > MOST_EXACT
        self._problem = Problem.of(
            rows,
            self._targets(data),
            groups=data.groups,
            classes=classes,
            together=many,
            flexible=features.flexible,
            unexplained=features.unexplained,
        )
        stopwatch = Clock(0)
        self.anchor = (IterativeAnchor if many else ExactAnchor if sparse.issparse(rows) else Anchor)(self._problem)
        self._anchor_seconds = stopwatch.used
        self._baseline = self._calibrate(self.anchor.fit)
        self.scored = data if len(self._problem.scored) == len(data) else data[self._problem.scored]
        """The examples that fits give held-out predictions for."""
        self.importance = self._problem.importance
        """Their weights in a mean over all examples."""

    def copies_within(self, seconds: float) -> int:
        """How many extra rows one fit can take in that time. With large groups, its cost grows as their square."""
        return int(len(self.data) * max(np.sqrt(max(seconds, 0) / max(self._anchor_seconds, 1e-6)) - 1, 0.1))

    def copies(self, policy: Policy | Mixer, count: int, *, seed: int, clean_weight: float = 0.5) -> Extra | None:
        """Up to `count` augmented copies, which share the weight that `clean_weight` leaves; None if nothing changes.

        Copies that equal their originals are dropped, since those have their own share.
        """
        rows, mixings, wanted = [], [], count
        for view, chunk in self._chunks(count, seed):
            after, mixing = self.features.augment(self.data, policy, chunk, seed, view)
            same = (after == self.data.inputs[chunk]) | (after != after)
            if len(changed := np.flatnonzero(~same.reshape(len(same), -1).all(1))[:wanted]):
                rows.append(self.features(after[changed]))
                mixings.append(mixing[changed])
            if not (wanted := wanted - len(changed)):
                break
        if not rows:
            return None
        weight = (1 - clean_weight) / clean_weight * len(self.data) / max(count - wanted, min(count, len(self.data)))
        return self._problem.copies(stacked(rows), stacked(mixings), weight)

    def foreign(self, extra: Foreign, *, most: int, seed: int) -> Extra | None:
        """Up to `most` of the examples, each weighing as much as one of the user's own."""
        kept = np.sort(np.random.default_rng(seed).permutation(extra.beside(self.data))[:most])
        if not len(kept):
            return None
        data, places = extra.data[kept], self.features.places
        rows, pick = self.features(data.inputs), sparse.eye_array(len(extra.data), format="csr")
        known = pick[kept] @ pick[extra.rows].T @ same_value(extra.ties, self.data.groups)
        alike = find_sources(
            places(self.data.inputs), self.data.labels, places(data.inputs), data.labels, self._problem.scored
        )
        return Extra(rows, self._targets(data), np.ones(len(data)), sparse.csr_array(known + alike))

    def calibrated(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The fit's coefficients and held-out outputs, as calibrated logits if there are classes."""
        return self._baseline if fit is self.anchor.fit else self._calibrate(fit)

    def _chunks(self, count: int, seed: int) -> Iterator[tuple[int, np.ndarray]]:
        """Views, and the examples to augment for each: in random order, and few enough at a time to fit in memory."""
        size = max(1, CHUNK_BYTES // self.data.inputs[:1].nbytes)
        for view in range(_DRAWS_PER_COPY * -(-count // len(self.data))):
            order = np.random.default_rng(derive(seed, view)).permutation(len(self.data))
            yield from ((view, order[start : start + size]) for start in range(0, len(order), size))

    def _calibrate(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        return calibrate(fit, self._problem) if self.data.classes else (fit.theta, fit.held_out)

    def _targets(self, data: Dataset) -> np.ndarray:
        return np.eye(len(data.classes))[data.labels] if data.classes else data.labels[:, None]
