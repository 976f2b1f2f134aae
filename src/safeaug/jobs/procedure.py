"""What `fit` trains once it has a policy: a baseline, a candidate, a check between them, and the shipped model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset
from safeaug.core.keys import derive
from safeaug.jobs.objectives import CONSISTENCY, Recipe
from safeaug.jobs.progress import Announce
from safeaug.learners.network import Network
from safeaug.linear.calibration import temperature
from safeaug.train import NFGSM, CollapseGuard, Examples, Objective
from safeaug.train.pace import Pace
from safeaug.verdicts.intervals import HINT, Comparison, compare
from safeaug.verdicts.scores import Scores, score

_BASELINE_SHARES = (0.3, 0.15)  # Of the time left: for its rounds, and then for its last phase.
_FIRST_ROUND = 100
_MOST_EPOCHS = 400  # A phase stops here even with time to spare, so that small data finishes early.
_MOST_POOL_EPOCHS = 40
_LEAST_GAIN = 0.01  # A baseline round helps if it lowers the held-out Brier score by this share.


class Checked(NamedTuple):
    """A model that has not seen the check labels, and how it does on them."""

    method: str
    model: nn.Module
    scores: Scores
    temperature: float


class Outcome(NamedTuple):
    """`shipped` and `baseline` learned from all the labels; the two `measured` models are their forerunners."""

    shipped: nn.Module
    baseline: nn.Module
    measured: Checked
    measured_baseline: Checked
    candidate: str | None
    comparison: Comparison | None
    objective: Objective
    """That of the shipped model's last phase."""
    standard: Checked | None = None
    """What a robust model started from: the same training without the attack or the pool."""


@dataclass
class Procedure:
    """Trains on `data`; the rows marked `held` are kept for the check, and join only in each model's last phase."""

    network: Network
    data: Dataset
    held: np.ndarray
    pool: np.ndarray | None
    recipe: Recipe
    may_fall_back: bool
    seed: int
    clock: Clock
    journal: Journal
    announce: Announce
    notes: list[str]
    steps: dict[str, int] = field(default_factory=dict)
    baseline_converged: bool = False

    def __post_init__(self) -> None:
        self._fitting, self._check = self.data[~self.held], self.data[self.held]

    def run(self) -> Outcome:
        self.announce("Training the baseline")
        first, last = _BASELINE_SHARES if self._has_candidate else (2 / 3, 1)
        if self.recipe.methods.attack:
            first, last = first / 2, last / 2  # Its steps cost a quarter of the candidate's.
        base, steps = self._baseline(self.clock.share(first))
        objective = self._objective("baseline", self.data)
        full = self._train("baseline, all labels", objective, steps, self.clock.share(last), base.model)
        if not self._has_candidate:
            return Outcome(full, full, base, base, None, None, objective)

        candidate, standard = self._candidate(base)
        comparison = self._compare(candidate, base)
        if comparison.verdict == "hurts" and self.may_fall_back:
            return Outcome(full, full, base, base, candidate.method, comparison, objective)
        self.announce("Training on all the labels")
        # X-regularization's anchor is the unaugmented model for the same labels.
        teacher = standard.model if standard else full if candidate.method == "xreg" else candidate.model
        pool = self.recipe.label_pool(candidate.method, teacher, self.data, self.pool)
        objective = self._objective(candidate.method, self.data, pool)
        final = self._train("all labels", objective, self._enough(pool), self.clock.share(1), candidate.model)
        return Outcome(final, full, candidate, base, candidate.method, comparison, objective, standard)

    @property
    def _has_candidate(self) -> bool:
        return self.recipe.augments or self._use != "plain"

    @property
    def _use(self) -> str:
        return "plain" if self.pool is None else self.recipe.methods.use

    def _baseline(self, clock: Clock) -> tuple[Checked, int]:
        """Train in rounds of doubling length until two in a row bring nothing. Return a round, and its length.

        That is the last round unless it leans worse than the best, which on a few labels is often just the luckiest.
        """
        objective = self._objective("baseline", self._fitting)
        steps = max(_FIRST_ROUND, 2 * len(self._fitting) // self.network.architecture.batch_size)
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
            model = self._train(name, objective, steps, clock.share(1), model)
            rounds.append((self._checked("baseline", model), self.steps[name]))
            if rounds[-1][0].scores.loss.mean() < (1 - _LEAST_GAIN) * rounds[best][0].scores.loss.mean():
                best = len(rounds) - 1
            steps, last_seconds = 2 * steps, stopwatch.used
        return rounds[best if self._compare(rounds[-1][0], rounds[best][0]).lean > HINT else -1]

    def _candidate(self, base: Checked) -> tuple[Checked, Checked | None]:
        """The candidate, and if it is robust, the standard model that it started from."""
        use, augments = self._use, self.recipe.augments
        if self.recipe.methods.attack:
            recipe = self.recipe.without_attack()
            standard = self._phase("plain", base, 0.2, recipe=recipe) if recipe.augments else base
            return self._phase("xreg" if use == "auto" else use, standard, 0.6), standard
        if use in ("plain", "xreg") or not augments:
            return self._phase("xreg" if use == "auto" else use, base, 0.6), None
        augmented = self._phase("plain", base, 0.15 if use in CONSISTENCY else 0.35)
        if use != "auto":
            return self._phase(use, augmented, 0.5), None
        # If the policy leans towards harm it needs restraining; otherwise its model is the better teacher.
        if self._compare(augmented, base).lean > HINT:
            pooled = self._phase("xreg", augmented, 0.5, teacher=base)
        else:
            pooled = self._phase("self_training", augmented, 0.5)
        if self._compare(pooled, augmented).verdict != "hurts":
            return pooled, None
        self.notes.append("Training with the unlabeled examples did harm on held-out labels, so they went unused.")
        return augmented, None

    def _phase(
        self, use: str, start: Checked, share: float, teacher: Checked | None = None, recipe: Recipe | None = None
    ) -> Checked:
        name, recipe = use if recipe is None else "standard", recipe or self.recipe
        manner = "against the attack" if recipe.methods.attack else "with the policy"
        self.announce(f"Training {manner}" + ", with the unlabeled examples" * (use != "plain"))
        pool = recipe.label_pool(use, (teacher or start).model, self._fitting, self.pool)
        objective = self._objective(use, self._fitting, pool, recipe)
        return self._checked(
            use, self._train(name, objective, self._enough(pool), self.clock.share(share), start.model)
        )

    def _objective(self, use: str, data: Dataset, pool: Any = None, recipe: Recipe | None = None) -> Objective:
        return (recipe or self.recipe).objective(use, data, pool, lambda: self._pace.progress)

    def _train(self, name: str, objective: Objective, steps: int, clock: Clock, start: nn.Module | None) -> nn.Module:
        self._pace = pace = Pace(self.journal.recall(name)) if self.journal.repeating else Pace(steps, clock)
        seed, watch = derive(self.seed, 10, len(self.steps)), partial(self._guarded, objective)
        model = self.network.train(objective, pace, seed=seed, start=start, watch=watch)
        self.steps[name] = sum(self.journal.decide(name, lambda: pace.taken))
        return model

    def _guarded(self, objective: Objective, model: nn.Module, rates: Iterable[float]) -> Iterator[float]:
        """`rates`, which end early if single-step training collapses."""
        attacks = [stage for term in objective.terms for stage in term.stages if isinstance(stage, NFGSM)]
        if not attacks:
            yield from rates
            return
        sample = self._fitting.sample(2 * self.recipe.batch_size, derive(self.seed, 11))
        guard = CollapseGuard(model, sample.inputs, sample.labels, attacks[0].epsilon, warn=False)
        yield from guard.watch(rates)
        if guard.stopped_at is not None:
            self.notes.append(
                f"Single-step training overfitted catastrophically by step {guard.stopped_at:,}, so it was stopped and "
                "its most robust weights were put back. --method adversarial is slower, and free of that."
            )

    def _enough(self, pool: Any) -> int:
        unlabeled = 0 if pool is None else len(pool.targets if isinstance(pool, Examples) else pool)
        return max(400, (_MOST_EPOCHS * len(self.data) + _MOST_POOL_EPOCHS * unlabeled) // self.recipe.batch_size)

    def _checked(self, method: str, model: nn.Module) -> Checked:
        logits, labels = self.network.logits(model, self._check.inputs), self._check.labels
        # These models train for different lengths on different losses, so their raw confidences do not compare.
        divisor = temperature(logits, labels)
        return Checked(method, model, score(logits, labels, divisor), divisor)

    def _compare(self, new: Checked, old: Checked) -> Comparison:
        return compare(new.scores, old.scores, self._check.groups)
