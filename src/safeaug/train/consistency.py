"""Consistency training: the model labels a plain view of each unlabeled input, and learns that for an augmented one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.errors import InputError, unknown
from safeaug.core.policy import Policy
from safeaug.train import parallel
from safeaug.train.hardware import as_input, batch_statistics, device_of
from safeaug.train.losses import as_probabilities, cross_entropy
from safeaug.train.objective import Batch, Examples, Objective, Term
from safeaug.train.stages import Augment

SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda progress: progress,
    "exp": lambda progress: math.exp(5 * (progress - 1)),
    "log": lambda progress: 1 - math.exp(-5 * progress),
}
_MEMORY = 100  # Steps over which the model's confidence and its use of each class are averaged.


@dataclass(eq=False)
class Guess:
    """Sets the targets from the model's view of the inputs after `weak`, and zeroes the weights of the unsure.

    Targets are the likeliest class, or with a `temperature` the sharpened probabilities. The confidence must exceed
    `threshold`. None means FreeMatch's thresholds (Wang et al. 2023): the model's running mean confidence, lowered for
    each class in proportion to its running mean probability.
    """

    weak: Policy = field(default_factory=Policy)
    threshold: float | None = None
    temperature: float | None = None
    takes_tensors = True
    remembered = ("_steps", "_confidence", "_classes", "_accepted")

    def __post_init__(self) -> None:
        if not (self.threshold is None or (isinstance(self.threshold, Real) and 0 <= self.threshold <= 1)):
            raise InputError(f"the threshold must be a number from 0 to 1, got {self.threshold!r}")
        if not (self.temperature is None or (isinstance(self.temperature, Real) and 0 < self.temperature < math.inf)):
            raise InputError(f"the temperature must be a finite number above 0, got {self.temperature!r}")
        self._steps, self._confidence, self._classes, self._accepted = 0, *[torch.zeros(())] * 3

    @property
    def accepted(self) -> np.ndarray:
        """How many guesses of each class have passed the threshold."""
        return np.atleast_1d(self._accepted.cpu().numpy()).astype(int)

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        # Running statistics come from augmented images, and tilt the guesses towards some classes, which then grow.
        with batch_statistics(model), torch.no_grad():
            logits = model(as_input(Augment(self.weak)(batch, model, seed).inputs, device_of(model))).float()
        probabilities = logits.softmax(1)
        confidence, guesses = probabilities.max(1)
        self._steps += 1
        rate = 1 / min(self._steps, _MEMORY)
        self._confidence = (1 - rate) * self._confidence + rate * parallel.mean(confidence.mean())
        self._classes = (1 - rate) * self._classes + rate * parallel.mean(probabilities.mean(0))
        adaptive = self._confidence * self._classes[guesses] / self._classes.max()
        sure = (confidence > (adaptive if self.threshold is None else self.threshold)).float()
        hard = as_probabilities(guesses, logits.shape[1])
        self._accepted = self._accepted + parallel.total((hard * sure[:, None]).sum(0).long())
        targets = hard if self.temperature is None else (logits / self.temperature).softmax(1)
        return batch._replace(targets=targets, weights=sure)


def _consistent(
    objective: Objective, policy: Policy, inputs: Any, guess: Guess, *, unlabeled_weight: float, batch_size: int
) -> Objective:
    """`objective`, plus λ times the mean loss over all unlabeled `inputs`, sure or not, after `policy`."""
    weight = unlabeled_weight * sum(term.weight for term in objective.terms)
    pool, loss = Examples(inputs, np.zeros(len(inputs), np.uint8)), partial(cross_entropy, smoothing=0)
    term = Term("unlabeled", pool, weight, batch_size, (guess, Augment(policy)), loss)
    # Smoothed labels would hold the confidence below the usual thresholds.
    terms = (replace(one, loss=loss) if one.loss is cross_entropy else one for one in objective.terms)
    return Objective((*terms, term))


def uda(
    objective: Objective,
    policy: Policy,
    inputs: Any,
    *,
    threshold: float = 0.8,
    temperature: float = 0.4,
    unlabeled_weight: float = 1.0,
    batch_size: int = 64,
) -> Objective:
    """Add UDA's term (Xie et al. 2020): sharpened guesses on the unlabeled `inputs` as they are."""
    guess = Guess(Policy(), threshold, temperature)
    return _consistent(objective, policy, inputs, guess, unlabeled_weight=unlabeled_weight, batch_size=batch_size)


def fixmatch(
    objective: Objective,
    policy: Policy,
    inputs: Any,
    *,
    weak: Policy | None = None,
    threshold: float | None = None,
    unlabeled_weight: float = 1.0,
    batch_size: int = 64,
) -> Objective:
    """Add FixMatch's term (Sohn et al. 2020): hard guesses on a `weak` view, by default with adaptive thresholds."""
    guess = Guess(weak or Policy(), threshold)
    return _consistent(objective, policy, inputs, guess, unlabeled_weight=unlabeled_weight, batch_size=batch_size)


def annealed(objective: Objective, progress: Callable[[], float], schedule: str = "linear") -> Objective:
    """Training signal annealing: leave out labelled examples that the model is already sure of.

    What counts as sure rises from chance to certainty as `progress()` goes from 0 to 1.
    """
    if schedule not in SCHEDULES:
        raise unknown("schedule", schedule, SCHEDULES)

    def masked(loss: Callable[[Tensor, Tensor], Tensor], logits: Tensor, targets: Tensor) -> Tensor:
        chance = 1 / logits.shape[1]
        ceiling = chance + SCHEDULES[schedule](progress()) * (1 - chance)
        unsure = (logits.detach().float().softmax(1) * targets).sum(1) <= ceiling
        return loss(logits, targets) * unsure * (len(unsure) / unsure.sum().clamp(min=1))

    return Objective(
        tuple(replace(term, loss=partial(masked, term.loss)) if term.labeled else term for term in objective.terms)
    )
