"""What `fit` trains once it has a policy: a baseline, a candidate, a check between them, and the shipped model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset
from safeaug.core.keys import derive
from safeaug.jobs.network_pool import matching
from safeaug.jobs.objectives import STUDENTS, Recipe
from safeaug.jobs.phases import Checked, Phases
from safeaug.jobs.progress import Announce
from safeaug.train import Objective
from safeaug.train.pace import Pace
from safeaug.verdicts.intervals import HINT, Comparison
from safeaug.verdicts.pool import PoolCheck

_BASELINE_SHARES = (0.16, 0.06)  # Of the time left: for its rounds, and then for its last phase.
_MOST_EPOCHS, _MOST_POOL_EPOCHS = 1000, 40  # A phase stops here even with time to spare.
_LONGER = 16
_STUDENT_COST = 1.7  # In plain steps. A student's has a larger batch, and its share of the labelling.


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


def enough(labels: int, unlabeled: int, batch_size: int) -> int:
    """The steps after which a phase has little left to gain."""
    return max(400, (_MOST_EPOCHS * labels + _MOST_POOL_EPOCHS * unlabeled) // batch_size)


@dataclass
class Procedure:
    """The check labels join only in each model's last phase. A step takes about `step_seconds`."""

    phases: Phases
    pool: np.ndarray | None
    recipe: Recipe
    may_fall_back: bool
    step_seconds: float
    clock: Clock
    announce: Announce
    pool_check: PoolCheck | None = None

    def run(self) -> Outcome:
        phases, recipe, data = self.phases, self.recipe, self.phases.data
        self.announce("Training the baseline")
        has_candidate = recipe.augments or self._use != "plain"
        first, last = _BASELINE_SHARES if has_candidate else (2 / 3, 1)
        base, steps = phases.baseline(recipe, self.clock.share(first))
        pace = Pace(steps, self.clock.share(last))
        full, objective = phases.train("baseline, all labels", recipe, "baseline", data, None, pace, base.model)
        candidate, standard = self._candidate(base) if has_candidate else (base, None)
        use, comparison = candidate.method, None if candidate is base else phases.compare(candidate, base)
        if comparison is None or (comparison.verdict == "hurts" and self.may_fall_back):
            if has_candidate and not phases.baseline_converged:  # It had left most of the time to the candidate.
                pace = Pace(min(_LONGER * steps, self._enough(None)), self.clock.share(1))
                full, objective = phases.train("baseline, longer", recipe, "baseline", data, None, pace, full)
            return Outcome(full, full, base, base, comparison and use, comparison, objective)
        self.announce("Training on all the labels")
        # X-regularization's anchor is the unaugmented model for the same labels.
        teacher = standard.model if standard else full if use == "xreg" else None
        final, objective = self._train("all labels", use, data, candidate.model, 1, teacher)
        return Outcome(final, full, candidate, base, use, comparison, objective, standard)

    @property
    def _use(self) -> str:
        return "plain" if self.pool is None else self.recipe.methods.use

    def _candidate(self, base: Checked) -> tuple[Checked, Checked | None]:
        """The candidate, and if it is robust, the standard model that it started from."""
        if self.recipe.methods.attack:
            recipe = self.recipe.without_attack()
            standard = self._phase("plain", base, 0.2, recipe=recipe) if recipe.augments else base
            self._check_pool(standard)
            return self._phase("xreg" if self._use == "auto" else self._use, standard, 0.6, standard), standard
        if self._use == "plain":
            return self._phase("plain", base, 0.35), None
        first = self._phase("plain", base, 0.11) if self.recipe.augments and self._use != "xreg" else base
        self._check_pool(first)
        if (use := self._use) == "plain":
            return first, None
        if use != "auto":
            return self._phase(use, first, 0.55), None
        # A policy that leans towards harm needs restraining, and one that no audit chose gets no benefit of the doubt.
        if first is base or self.phases.compare(first, base).lean > HINT * self.may_fall_back:
            pooled = self._phase("xreg", first, 0.55, teacher=base)
        else:
            pooled = self._phase("self_training", first, 0.55)
        # A few check labels often lean the wrong way, so a hint counts only against a pool that is already in doubt.
        doubted = self.pool_check and (self.pool_check.unlike_share or self.pool_check.skewed)
        if self.phases.compare(pooled, first).lean < (HINT if doubted else 1):
            return pooled, None
        self.phases.notes.append(
            "Training with the unlabeled examples did worse on held-out labels, so they went unused."
        )
        return first, None

    def _check_pool(self, judge: Checked) -> None:
        """Leave out what is unlike the labels. With a named method that stays, since it may be the target domain."""
        if self.pool is not None:
            self.announce("Checking the unlabeled examples")
            self.pool, self.pool_check = matching(self.pool, judge, self.phases.check, keep_all=self._use != "auto")

    def _phase(
        self, use: str, start: Checked, share: float, teacher: Checked | None = None, recipe: Recipe | None = None
    ) -> Checked:
        manner = "against the attack" if (recipe or self.recipe).methods.attack else "with the policy"
        self.announce(f"Training {manner}" + ", with the unlabeled examples" * (use != "plain"))
        name, anchor = use if recipe is None else "standard", teacher.model if teacher else None
        model, _ = self._train(name, use, self.phases.fitting, start.model, share, anchor, recipe)
        return self.phases.checked(use, model)

    def _train(
        self,
        name: str,
        use: str,
        data: Dataset,
        model: nn.Module,
        share: float,
        teacher: nn.Module | None,
        recipe: Recipe | None = None,
    ) -> tuple[nn.Module, Objective]:
        """Onward from `model`. A student without a fixed `teacher` learns from an average of its own weights."""
        phases, recipe, clock = self.phases, recipe or self.recipe, self.clock.share(share)
        steps = self._enough(None if use == "plain" else self.pool)
        if use in STUDENTS and teacher is None:
            in_time = int(clock.left / self.step_seconds / _STUDENT_COST)
            expected = phases.journal.decide(f"steps of {name}", lambda: min(steps, in_time))
            pool = recipe.mentor(use, model, data, self.pool, expected, derive(phases.seed, 14, len(phases.steps)))
        else:
            pool = recipe.label_pool(use, teacher or model, data, self.pool)
        return phases.train(name, recipe, use, data, pool, Pace(steps, clock.share(1)), model)

    def _enough(self, pool: Any) -> int:
        return enough(len(self.phases.data), 0 if pool is None else len(pool), self.recipe.batch_size)
