"""Harm to single classes, which an op's average effect can hide (Balestriero et al. 2022)."""

from typing import NamedTuple

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.verdicts.intervals import Comparison, Luck, compare
from safeaug.verdicts.scores import Scores

_FEWEST_LABELS = 10


class ClassHarm(NamedTuple):
    """What an op does to the class `label`."""

    label: int
    comparison: Comparison
    taken_for: int
    """The wrong answer that grew most."""
    confusion: tuple[float, float]
    """The share of the class that got that answer, without the op and with it."""


def examined(data: Dataset) -> list[int]:
    """The classes with labels enough to be judged alone."""
    return np.flatnonzero(np.bincount(data.labels) >= _FEWEST_LABELS).tolist() if data.classes else []


def class_harms(
    data: Dataset,
    ours: Scores,
    theirs: Scores,
    our_guesses: np.ndarray,
    their_guesses: np.ndarray,
    luck: Luck | None = None,
) -> tuple[ClassHarm, ...]:
    """The classes whose loss and error both rise, worst first, before allowing for the many comparisons.

    Scores and guesses are (examples,), or (repeats, examples).
    """
    found = []
    for label in examined(data):
        members = data.labels == label
        new, control = (Scores(*(part[..., members] for part in one)) for one in (ours, theirs))
        if new.error.mean() <= control.error.mean():
            continue
        if (comparison := compare(new, control, data.groups[members], luck)).verdict != "hurts":
            continue
        before, after = (
            np.bincount(one[..., members].ravel(), minlength=len(data.classes)) / one[..., members].size
            for one in (their_guesses, our_guesses)
        )
        other = int(np.where(np.arange(len(after)) == label, -np.inf, after - before).argmax())
        found.append(ClassHarm(label, comparison, other, (float(before[other]), float(after[other]))))
    return tuple(sorted(found, key=lambda harm: -harm.comparison.change.value))
