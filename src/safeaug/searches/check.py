"""Measuring policies again, on labels that had no part in finding them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset
from safeaug.core.keys import derive
from safeaug.core.team import team
from safeaug.searches.subjects import Subject
from safeaug.verdicts.intervals import Comparison, compare
from safeaug.verdicts.scores import Scores, score

_MOST_SEEDS = 5
_FEWEST_FOR_SPREAD = 3  # With two seeds, an interval for their luck is too wide to say anything.


class Measured(NamedTuple):
    """One set of labels, and for each policy its (seeds, examples) scores on them."""

    data: Dataset
    scores: dict[str, Scores]

    def compare(self, new: str, control: str) -> Comparison:
        seeds, count = self.scores[new].loss.shape
        runs = np.arange(seeds).repeat(count).reshape(seeds, count) if seeds >= _FEWEST_FOR_SPREAD else None
        return compare(self.scores[new], self.scores[control], self.data.groups, runs, squared=not self.data.classes)


def check(
    subject: Subject, policies: Mapping[str, Any], scored: Mapping[str, Dataset], seed: int, clock: Clock
) -> tuple[dict[str, Measured], int | None]:
    """Train a model with each policy, for as many seeds as time allows. Returns the scores, and a network's steps."""
    rounds: list[dict[str, list[Scores]]] = []
    lengths, seconds = [], 0.0
    while not rounds or (len(rounds) < _MOST_SEEDS and team().agree(bool(clock.left > 1.2 * seconds))):
        stopwatch = Clock(0)
        models, steps = subject.rivals(list(policies.values()), derive(seed, 54, len(rounds)), clock)
        rounds.append({key: [score(one(data.inputs), data.labels) for one in models] for key, data in scored.items()})
        lengths.append(steps)
        seconds = stopwatch.used

    def measured(key: str) -> Measured:
        by_policy = np.array([one[key] for one in rounds]).transpose(1, 2, 0, 3)
        return Measured(scored[key], {name: Scores(*one) for name, one in zip(policies, by_policy, strict=True)})

    return {key: measured(key) for key in scored}, lengths[0]
