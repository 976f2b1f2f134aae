"""The learner that fits fixed features in closed form, and scores each label by exact leave-one-out."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from safeaug.core.dataset import Dataset, Foreign
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.linear.blending import MOST_SCORED, Anchor, Fit
from safeaug.linear.calibration import Head
from safeaug.linear.problem import Extra, Problem
from safeaug.linear.relatives import find_sources, same_value

_DRAWS_PER_COPY = 4


class Features(Protocol):
    """What a probe is linear in: a table's columns, or a frozen encoder's outputs."""

    @property
    def name(self) -> str:
        """What a verdict says it rests on."""

    @property
    def seconds_each(self) -> float:
        """The time that a new example's features take."""

    @property
    def most_views(self) -> int:
        """How many copies of one example are worth making."""

    @property
    def most_copies(self) -> int:
        """How many copies in all can be fitted in about a second."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(n, d) float64 features."""

    def augment(self, data: Dataset, policy: Policy, seed: int, view: int) -> tuple[np.ndarray, Any]:
        """A copy of each input, and the sparse (n, n) proportions in which it mixes the examples."""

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
        self._problem = Problem.of(
            features(data.inputs), self._targets(data), groups=data.groups, most_scored=MOST_SCORED
        )
        self.width = self._problem.rows.shape[1]
        self.scored = data[self._problem.scored]
        """The examples that fits give held-out predictions for."""

    @cached_property
    def anchor(self) -> Anchor:
        return Anchor(self._problem)

    def copies(self, policy: Policy, count: int, *, seed: int, clean_weight: float = 0.5) -> Extra | None:
        """Up to `count` augmented copies, which share the weight that `clean_weight` leaves; None if nothing changes.

        Copies that equal their originals are dropped, since those have their own share.
        """
        inputs, mixings, wanted = [], [], count
        for view in range(_DRAWS_PER_COPY * -(-count // len(self.data))):
            after, mixing = self.features.augment(self.data, policy, seed, view)
            same = (after == self.data.inputs) | (after != after)
            changed = np.random.default_rng(derive(seed, view)).permutation(len(after))
            changed = np.sort(changed[~same.reshape(len(same), -1).all(1)[changed]][:wanted])
            inputs.append(after[changed])
            mixings.append(mixing[changed])
            if not (wanted := wanted - len(changed)):
                break
        if wanted == count:
            return None
        weight = (1 - clean_weight) / clean_weight * len(self.data) / max(count - wanted, min(count, len(self.data)))
        return self._problem.copies(self.features(np.concatenate(inputs)), sparse.vstack(mixings, "csr"), weight)

    def foreign(self, extra: Foreign, *, most: int, seed: int) -> Extra:
        """Up to `most` of the examples, each weighing as much as one of the user's own."""
        kept = np.sort(np.random.default_rng(seed).permutation(len(extra.data))[:most])
        data, problem = extra.data[kept], self._problem
        rows, pick = self.features(data.inputs), sparse.eye_array(len(extra.data), format="csr")
        known = pick[kept] @ pick[extra.rows].T @ same_value(extra.ties, self.data.groups)
        alike = find_sources(problem.rows, self.data.labels, rows, data.labels, problem.scored)
        return Extra(rows, self._targets(data), np.ones(len(data)), sparse.csr_array(known + alike))

    def calibrated(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The fit's coefficients and held-out outputs, as calibrated logits if there are classes."""
        if not self.data.classes:
            return fit.theta, fit.held_out
        head = Head.fit(fit.held_out, self.scored.labels, np.ones(len(self.scored)), self.scored.groups)
        return head.after(fit.theta), head.logits

    def _targets(self, data: Dataset) -> np.ndarray:
        return np.eye(len(data.classes))[data.labels] if data.classes else data.labels[:, None]
