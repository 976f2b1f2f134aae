"""What `fit` trains once it has a policy: a baseline, a candidate, a check between them, and the shipped model."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, Foreign
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.jobs.progress import Announce
from safeaug.learners.network import Network
from safeaug.linear.calibration import temperature
from safeaug.train import Examples, Objective, plain, pseudo_label, self_training, x_regularized
from safeaug.train.models import SmallCNN
from safeaug.train.pace import Pace
from safeaug.verdicts.intervals import HINT, Comparison, compare
from safeaug.verdicts.scores import Scores, score

_BASELINE_SHARES = (0.3, 0.15)  # Of the time left: for its rounds, and then for its last phase.
_FIRST_ROUND = 100
_MOST_EPOCHS = 400  # A phase stops here even with time to spare, so that small data finishes early.
_MOST_POOL_EPOCHS = 40
_SUREST = 0.85  # The share of each class's pseudo-labels that self-training keeps.
_LEAST_GAIN = 0.01  # A baseline round helps if it lowers the held-out Brier score by this share.


@dataclass(frozen=True)
class Method:
    """How the policy and any extra examples are used. `name` is "auto", "plain", "xreg" or "self_training"."""

    name: str
    policy: Policy
    extra: Foreign | None
    may_fall_back: bool
    clean_weight: float | None
    unlabeled_weight: float
    soft: bool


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
    weights: dict[str, float]


@dataclass
class Procedure:
    """Trains on `data`; the rows marked `held` are kept for the check, and join only in each model's last phase."""

    network: Network
    data: Dataset
    held: np.ndarray
    pool: np.ndarray | None
    method: Method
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
        base, steps = self._baseline(self.clock.share(first))
        objective = self._objective("baseline", self.data)
        full = self._train("baseline, all labels", objective, steps, self.clock.share(last), base.model)
        if not self._has_candidate:
            return Outcome(full, full, base, base, None, None, objective.weights)

        candidate = self._candidate(base)
        comparison = self._compare(candidate, base)
        if comparison.verdict == "hurts" and self.method.may_fall_back:
            return Outcome(full, full, base, base, candidate.method, comparison, objective.weights)
        self.announce("Training on all the labels")
        # X-regularization's anchor is the unaugmented model for the same labels.
        pool = self._label_pool(candidate.method, full if candidate.method == "xreg" else candidate.model)
        objective = self._objective(candidate.method, self.data, pool)
        final = self._train("all labels", objective, self._enough(pool), self.clock.share(1), candidate.model)
        return Outcome(final, full, candidate, base, candidate.method, comparison, objective.weights)

    @property
    def _has_candidate(self) -> bool:
        return self._augments or (self.pool is not None and self.method.name != "plain")

    @property
    def _augments(self) -> bool:
        return any(self.method.policy.steps()) or self.method.extra is not None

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

    def _candidate(self, base: Checked) -> Checked:
        if self.pool is None or self.method.name == "plain":
            return self._phase("plain", base, 0.6)
        if self.method.name == "xreg" or not self._augments:
            name = "xreg" if self.method.name == "auto" else self.method.name
            return self._phase(name, base, 0.6, teacher=base)
        augmented = self._phase("plain", base, 0.35)
        if self.method.name == "self_training":
            return self._phase("self_training", augmented, 0.5, teacher=augmented)
        # If the policy leans towards harm it needs restraining; otherwise its model is the better teacher.
        if self._compare(augmented, base).lean > HINT:
            pooled = self._phase("xreg", augmented, 0.5, teacher=base)
        else:
            pooled = self._phase("self_training", augmented, 0.5, teacher=augmented)
        if self._compare(pooled, augmented).verdict != "hurts":
            return pooled
        self.notes.append("Training with the unlabeled images did harm on held-out labels, so they went unused.")
        return augmented

    def _phase(self, method: str, start: Checked, share: float, teacher: Checked | None = None) -> Checked:
        self.announce("Training with the policy" + (" and the unlabeled images" if teacher else ""))
        pool = self._label_pool(method, (teacher or start).model)
        objective = self._objective(method, self._fitting, pool)
        model = self._train(method, objective, self._enough(pool), self.clock.share(share), start.model)
        return self._checked(method, model)

    def _objective(self, method: str, data: Dataset, pool: Examples | None = None) -> Objective:
        if (extra := self.method.extra) is not None and method != "baseline":
            data += extra.data[extra.beside(data)]
        labeled = Examples(data.inputs, data.labels)
        options: dict[str, Any] = {"batch_size": self.network.architecture.batch_size}
        if method == "baseline":
            return plain(labeled, Policy(), clean_weight=1, **options)
        if not any(self.method.policy.steps()):
            options["clean_weight"] = 1
        elif self.method.clean_weight is not None:
            options["clean_weight"] = self.method.clean_weight
        if pool is None:
            return plain(labeled, self.method.policy, **options)
        recipe = x_regularized if method == "xreg" else self_training
        return recipe(labeled, self.method.policy, pool, unlabeled_weight=self.method.unlabeled_weight, **options)

    def _train(self, name: str, objective: Objective, steps: int, clock: Clock, start: nn.Module | None) -> nn.Module:
        pace = Pace(self.journal.recall(name)) if self.journal.repeating else Pace(steps, clock)
        model = self.network.train(objective, pace, seed=derive(self.seed, 10, len(self.steps)), start=start)
        self.steps[name] = sum(self.journal.decide(name, lambda: pace.taken))
        return model

    def _enough(self, pool: Examples | None) -> int:
        seen = _MOST_EPOCHS * len(self.data) + (0 if pool is None else _MOST_POOL_EPOCHS * len(pool.targets))
        return max(400, seen // self.network.architecture.batch_size)

    def _label_pool(self, method: str, teacher: nn.Module) -> Examples | None:
        if method == "plain":
            return None
        if method == "xreg":
            return pseudo_label(teacher, self.pool, soft=self.method.soft)
        layer = teacher.middle if isinstance(teacher, SmallCNN) else None
        return pseudo_label(teacher, self.pool, soft=self.method.soft, keep=_SUREST, layer=layer)

    def _checked(self, method: str, model: nn.Module) -> Checked:
        logits, labels = self.network.logits(model, self._check.inputs), self._check.labels
        # These models train for different lengths on different losses, so their raw confidences do not compare.
        divisor = temperature(logits, labels)
        return Checked(method, model, score(logits, labels, divisor), divisor)

    def _compare(self, new: Checked, old: Checked) -> Comparison:
        return compare(new.scores, old.scores, self._check.groups)
