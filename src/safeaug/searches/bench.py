"""What every search is given, and what it hands back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from torch import nn

from safeaug.core.budget import Clock
from safeaug.core.policy import Policy
from safeaug.learners.network import Network
from safeaug.searches.notebook import Notebook
from safeaug.searches.sequences import Sequences
from safeaug.searches.space import Space
from safeaug.searches.subjects import Subject
from safeaug.train import Objective, Term, loop

S = TypeVar("S", bound=Subject, covariant=True)

_STEADY_RATE = 0.3  # Of the peak.


@dataclass(frozen=True)
class Bench(Generic[S]):
    space: Space
    subject: S
    notebook: Notebook
    clock: Clock
    seed: int
    most: int
    """Trials."""

    @property
    def trials(self) -> list[dict[str, Any]]:
        return self.notebook.trials

    def turns(self) -> Iterator[int]:
        """The number of each trial that there is time for. The caller ends each by adding to `trials`, with a "score".

        The notebook is saved only between trials, so it never holds half of one.
        """
        seconds = 0.0
        while len(self.trials) < self.most and (self.clock.left > seconds or not self.trials):
            stopwatch = Clock(0)
            yield len(self.trials)
            self.trials[-1]["seconds"] = round(seconds := stopwatch.used, 4)
            self.notebook.save_if_due()
        self.notebook.save()

    def steady(self, name: str, network: Network, model: nn.Module) -> Callable[[Term, int, int], None]:
        """A function that trains `model` on a term, for some steps, with a seed. The notebook keeps it as `name`.

        The learning rate is constant, so that the search can be stopped or extended anywhere.
        """
        optimizers = network.architecture.optimizers(model)
        for group in (group for optimizer in optimizers for group in optimizer.param_groups):
            group["lr"] *= _STEADY_RATE
        self.notebook.keep(name, model, *optimizers)
        return lambda term, steps, seed: loop.train(model, Objective((term,)), optimizers, [1.0] * steps, seed)


@dataclass(frozen=True)
class Found:
    policy: Policy
    usage: np.ndarray
    """How many times the policy applies each op to an example, on average."""
    start: float
    """The same for any one op, in the uniform distribution that the search started from."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Measurements of this method's own, as JSON."""
    sequences: Sequences | None = None
    """What was really found, if it calls functions and so cannot be a policy."""
