"""What every search is given, and what it hands back."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from torch import nn

from safeaug.core.budget import Clock
from safeaug.core.policy import Policy
from safeaug.core.team import ALONE, team, working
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
        recent = deque([0.0], maxlen=team().size)  # In a round, the first trial takes the time of all.
        while len(self.trials) < self.most and team().agree(bool(self.clock.left > max(recent) or not self.trials)):
            stopwatch = Clock(0)
            yield len(self.trials)
            recent.append(stopwatch.used)
            self.trials[-1]["seconds"] = round(recent[-1], 4)
            self.notebook.save_if_due()
        self.notebook.save()

    def rounds(self, attempt: Callable[[int], dict[str, Any]], period: int | None = None) -> Iterator[int]:
        """Add `attempt(number)` to `trials` while there is time, and yield the number of each.

        A team attempts one each at a time; but not across a multiple of `period`, where the search learns from them.
        """
        crew, period, waiting = team(), period or self.most, list[dict[str, Any]]()
        for turn in self.turns():
            if not waiting:
                wanted = turn + crew.rank < min(self.most, (turn // period + 1) * period)
                with working(ALONE):
                    mine = attempt(turn + crew.rank) if wanted else None
                waiting = list(filter(None, crew.pool(mine)))
            self.trials.append(waiting.pop(0))
            yield turn

    def run(self, attempt: Callable[[int], dict[str, Any]]) -> None:
        """`rounds`, for a search that learns nothing on the way."""
        deque(self.rounds(attempt), maxlen=0)

    def steady(self, name: str, network: Network, model: nn.Module) -> Callable[[Term, int, int], None]:
        """A function that trains `model` on a term, for some steps, with a seed. The notebook keeps it as `name`.

        The learning rate is constant, so that the search can be stopped or extended anywhere.
        """
        optimizers = network.architecture.optimizers(model)
        for group in (group for optimizer in optimizers for group in optimizer.param_groups):
            group["lr"] *= _STEADY_RATE
        self.notebook.track(name, model, *optimizers)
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
