"""The trainings of a network's audit.

In each fold a model is trained without augmentation. Every arm continues from it for the same steps on the same
batches, under one op; the control continues under none. Each label is held out once in every rotation of the folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.dataset import Dataset, Foreign, assign_folds
from safeaug.core.keys import derive
from safeaug.core.learner import Learner
from safeaug.core.op import Mixer
from safeaug.core.policy import Policy
from safeaug.linear.calibration import temperature
from safeaug.verdicts.scores import Scores, score

FOLDS = 3
_TRUNK_ARMS, _MOST_TRUNK_STEPS = 4, 400


def trunk_arms(steps: int) -> float:
    """How many times as long as an arm of `steps` the shared model trains."""
    return min(_TRUNK_ARMS, _MOST_TRUNK_STEPS / steps)


class Arm(NamedTuple):
    """For each rotation and example: the scores with overconfidence removed, and fully calibrated; and the guess."""

    scores: Scores
    calibrated: Scores
    guesses: np.ndarray

    @classmethod
    def of(cls, rotations: Sequence[np.ndarray]) -> "Arm":
        """From what `Arms.run` gave."""
        rows = np.stack(rotations, axis=1)
        return cls(Scores(*rows[:2]), Scores(*rows[2:4]), rows[4].astype(int))


@dataclass
class Arms:
    """Each rotation has other batches. Unless they are `independent`, all of them start from the same shared models.

    The control is the mean of `controls` runs, since its luck would otherwise tilt every verdict the same way.
    """

    learner: Learner
    data: Dataset
    blank: Policy
    steps: int
    controls: int
    independent: bool
    seed: int
    _trunks: dict[tuple[int, int], Any] = field(default_factory=dict)

    @cached_property
    def folds(self) -> np.ndarray:
        return assign_folds(self.data, FOLDS, derive(self.seed, 1))

    def control_length(self, rotation: int) -> float:
        """The control's time, in arms. It includes that of the shared models."""
        return self.controls + trunk_arms(self.steps) * (self.independent or not rotation)

    def run_control(self, rotation: int) -> np.ndarray:
        """As `run`. The guesses are those of the first run."""
        runs = np.stack([self.run(rotation, self.blank, draw=draw) for draw in range(self.controls)])
        return np.vstack([runs[:, :-1].mean(0), runs[0, -1]])

    def run(self, rotation: int, policy: Policy | Mixer, extra: Foreign | None = None, draw: int = 0) -> np.ndarray:
        """Each example's scores under the model that did not see it."""
        scores = np.empty((5, len(self.data)))
        for fold in np.unique(self.folds).tolist():
            seen, unseen = self.data[self.folds != fold], self.data[self.folds == fold]
            trunk = self._trunk(rotation * self.independent, fold, seen)
            if extra is not None:
                seen += extra.data[extra.beside(seen)]
            seed = derive(self.seed, 3, rotation, fold, draw)
            model = self.learner.fit(seen, policy, steps=self.steps, seed=seed, start=trunk)
            logits = self.learner.logits(model, unseen.inputs)
            calibrated = score(logits, unseen.labels, temperature(logits, unseen.labels))
            scores[:, self.folds == fold] = *score(logits, unseen.labels), *calibrated, logits.argmax(1)
        return scores

    def _trunk(self, number: int, fold: int, seen: Dataset) -> Any:
        if (number, fold) not in self._trunks:
            steps, seed = round(trunk_arms(self.steps) * self.steps), derive(self.seed, 2, number, fold)
            self._trunks[number, fold] = self.learner.fit(seen, self.blank, steps=steps, seed=seed)
        return self._trunks[number, fold]
