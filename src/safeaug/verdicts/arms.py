"""The trainings of a network's audit.

In each fold a model is trained without augmentation. Every arm continues from it for the same steps on the same
batches, under one op; the control continues under none. Each label is held out once in every rotation.
"""

from collections.abc import Sequence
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


class Arms:
    """The folds of each of the `deals`, and the shared models of the current rotation, trained when first needed."""

    def __init__(self, learner: Learner, data: Dataset, blank: Policy, deals: Sequence[int], steps: int, seed: int):
        self._learner, self.data, self.blank, self.steps, self._seed = learner, data, blank, steps, seed
        folds = (assign_folds(data, FOLDS, derive(seed, 1, deal)) + FOLDS * turn for turn, deal in enumerate(deals))
        self.runs = np.stack(list(folds))
        """For each rotation and example, the number of the training run that holds it out."""
        self._trunks: dict[int, Any] = {}

    def run(self, rotation: int, policy: Policy | Mixer, extra: Foreign | None = None) -> np.ndarray:
        """Each example's scores under the model that did not see it."""
        scores = np.empty((5, len(self.data)))
        for run in np.unique(self.runs[rotation]).tolist():
            held = self.runs[rotation] == run
            seen, unseen = self.data[~held], self.data[held]
            trunk, seed = self._trunk(run, seen), derive(self._seed, 3, run)
            if extra is not None:
                seen += extra.data[extra.beside(seen)]
            model = self._learner.fit(seen, policy, steps=self.steps, seed=seed, start=trunk)
            logits = self._learner.logits(model, unseen.inputs)
            calibrated = score(logits, unseen.labels, temperature(logits, unseen.labels))
            scores[:, held] = *score(logits, unseen.labels), *calibrated, logits.argmax(1)
        return scores

    def _trunk(self, run: int, seen: Dataset) -> Any:
        if run not in self._trunks:
            steps, seed = round(trunk_arms(self.steps) * self.steps), derive(self._seed, 2, run)
            self._trunks[run] = self._learner.fit(seen, self.blank, steps=steps, seed=seed)
        return self._trunks[run]
