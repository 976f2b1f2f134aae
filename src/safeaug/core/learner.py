"""What the audit knows of a model: something that fits data under a policy, and scores inputs."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.op import Mixer
from safeaug.core.policy import Policy


class Cost(NamedTuple):
    """Seconds for one training step, and for scoring one example."""

    step: float
    example: float


class Learner(Protocol):
    """Fits and scores. Two fits with one seed differ only as their policies do."""

    @property
    def name(self) -> str:
        """What a verdict says it rests on."""

    def fit(self, data: Dataset, policy: Policy | Mixer, *, steps: int, seed: int, start: Any = None) -> Any:
        """A new model, trained for `steps`: from scratch, or onward from the model `start`, which stays as it is."""

    def logits(self, model: Any, inputs: np.ndarray) -> np.ndarray:
        """(n, classes) scores."""

    def cost(self, data: Dataset) -> Cost:
        """How fast this machine fits and scores such data."""
