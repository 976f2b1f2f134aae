"""The trainings that a network's `fit` is made of, and their check on held-out labels."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset
from safeaug.core.keys import derive
from safeaug.jobs.objectives import Recipe
from safeaug.learners.network import ONWARD_RATE, Network
from safeaug.linear.calibration import temperature
from safeaug.train import Mentor, Objective
from safeaug.train.models import SmallCNN
from safeaug.train.pace import Pace
from safeaug.verdicts.intervals import HINT, Comparison, compare
from safeaug.verdicts.scores import Scores, score

_FIRST_ROUND = 100
_MENTORED_RATE = 0.2  # A student that strays far from its teacher leaves it a poor average.
_LEAST_GAIN = 0.01  # A baseline round helps if it lowers the held-out Brier score by this share.


class Checked(NamedTuple):
    """A model that has not seen the check labels, and how it does on them."""

    method: str
    model: nn.Module
    scores: Scores
    temperature: float


@dataclass
class Phases:
    """The rows of `data` that are marked `held` are the `check` labels, and the others are for `fitting`."""

    network: Network
    data: Dataset
    held: np.ndarray
    seed: int
    journal: Journal
    notes: list[str]
    steps: dict[str, int] = field(default_factory=dict)
    baseline_converged: bool = False

    def __post_init__(self) -> None:
        self.fitting, self.check = self.data[~self.held], self.data[self.held]

    def train(
        self, name: str, recipe: Recipe, use: str, data: Dataset, pool: Any, pace: Pace, start: nn.Module | None
    ) -> tuple[nn.Module, Objective]:
        objective = recipe.objective(use, data, pool, lambda: pace.progress)
        seed = derive(self.seed, 10, len(self.steps))
        rate = _MENTORED_RATE if isinstance(pool, Mentor) else ONWARD_RATE
        model, self.steps[name], collapsed_at = self.network.phase(
            name, objective, pace, self.journal, seed=seed, start=start, rate=rate, guarded=self.fitting
        )
        if collapsed_at is not None:
            self.notes.append(
                f"Single-step training overfitted catastrophically by step {collapsed_at:,}, so it was stopped and "
                "its most robust weights were put back. --method adversarial is slower, and free of that."
            )
        if isinstance(model, SmallCNN):
            model.mirrored = recipe.mirrored and use != "baseline"
        return model, objective

    def baseline(self, recipe: Recipe, clock: Clock) -> tuple[Checked, int]:
        """Train in rounds of doubling length until two in a row bring nothing. Return a round, and its length.

        That is the last round unless it leans worse than the best, which on a few labels is often just the luckiest.
        """
        steps = max(_FIRST_ROUND, 2 * len(self.fitting) // recipe.batch_size)
        rounds: list[tuple[Checked, int]] = []
        best, model, last_seconds = 0, None, 0.0
        while len(rounds) - best <= 2:
            name = f"baseline, round {len(rounds) + 1}"
            self.baseline_converged = best < len(rounds) - 1
            # A second chance is worth only the first half of the time.
            in_time = clock.left > last_seconds and not (self.baseline_converged and clock.used > clock.left)
            if rounds and not self.journal.decide(f"time for {name}", partial(bool, in_time)):
                break
            stopwatch = Clock(0)
            model, _ = self.train(name, recipe, "baseline", self.fitting, None, Pace(steps, clock.share(1)), model)
            rounds.append((self.checked("baseline", model), self.steps[name]))
            if rounds[-1][0].scores.loss.mean() < (1 - _LEAST_GAIN) * rounds[best][0].scores.loss.mean():
                best = len(rounds) - 1
            steps, last_seconds = 2 * steps, stopwatch.used
        return rounds[best if self.compare(rounds[-1][0], rounds[best][0]).lean > HINT else -1]

    def checked(self, method: str, model: nn.Module) -> Checked:
        logits, labels = self.network.logits(model, self.check.inputs), self.check.labels
        # These models train for different lengths on different losses, so their raw confidences do not compare.
        divisor = temperature(logits, labels)
        return Checked(method, model, score(logits, labels, divisor), divisor)

    def compare(self, new: Checked, old: Checked) -> Comparison:
        return compare(new.scores, old.scores, self.check.groups)
