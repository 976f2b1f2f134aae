"""The audit: what each op does to held-out loss, by paired arms on rotating folds.

In each fold a model is trained without augmentation. Every arm continues from it for the same steps on the same
batches, under one op; the control continues under none. Each label is held out once in every rotation.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, assign_folds
from safeaug.core.keys import derive
from safeaug.core.learner import Cost, Learner
from safeaug.core.policy import Policy, Stage
from safeaug.core.trial import Trial
from safeaug.verdicts.intervals import Comparison, Interval, compare
from safeaug.verdicts.scores import Scores, score

FOLDS = 3
MAX_LABELS = 3000
_FEWEST_STEPS, _MOST_STEPS = 60, 200  # Shorter arms call useful ops harmful.
_MOST_ROTATIONS = 4
_FEWEST_OPS = 7
_TRUNK_ARMS = 4  # The shared model trains for as long as this many arms.
_SLACK = 1.2  # Steps are planned from a short timing, and the last op should still fit.


@dataclass(frozen=True)
class Verdict:
    """`verdict` is "helps", "hurts", "unclear", "no_effect" or "not_tested"."""

    trial: Trial
    verdict: str
    comparison: Comparison | None = None
    seconds_needed: float | None = None
    """For an op that was not reached: the time that the audit would have needed."""


class Audit(NamedTuple):
    verdicts: list[Verdict]
    learner: str
    data: Dataset
    """The examples used: all that were given, up to about `MAX_LABELS`."""
    rotations: int
    steps: int
    control: Scores | None
    """The control arm's held-out scores, (rotations, examples), if anything was trained."""


def audit(
    learner: Learner,
    data: Dataset,
    trials: Sequence[Trial],
    *,
    blank: Policy,
    seed: int,
    clock: Clock,
    journal: Journal,
    announce: Callable[[str], None] = lambda _: None,
) -> Audit:
    """Judge `trials` in order until the clock runs out. `blank` is an empty policy with the modality's settings."""
    if len(data) > MAX_LABELS:
        data = data[assign_folds(data, -(-len(data) // MAX_LABELS), derive(seed, 0)) == 0]
    waiting = [trial for trial in trials if _changes(trial, blank, data.inputs)]
    cost = learner.cost(data)
    rotations, steps = journal.decide("audit size", lambda: _affordable(clock.left, len(waiting), cost, len(data)))
    arms = _Arms(learner, data, rotations, steps, seed, Clock(inf) if journal.repeating else clock, cost)
    policies = [blank, *(replace(blank, stages=(Stage.of(trial.step),)) for trial in waiting)]
    titles = ["no augmentation", *(f"{one.op.name} ({at} of {len(waiting)})" for at, one in enumerate(waiting, 1))]
    most = journal.recall("audit arms") if journal.repeating else len(policies) * bool(waiting)
    scores: list[Scores] = []
    with suppress(TimeoutError):
        for policy, title in zip(policies[:most], titles, strict=False):
            arms.need_time_for(1 if scores else _TRUNK_ARMS + 2)
            announce(f"Auditing: {title}")
            scores.append(arms.run(policy) if scores else arms.run_control(policy))
    journal.decide("audit arms", lambda: len(scores))

    def verdict(trial: Trial) -> Verdict:
        if trial not in waiting:
            return Verdict(trial, "no_effect", Comparison(Interval(0, 0, 0), Interval(0, 0, 0)))
        if (arm := 1 + waiting.index(trial)) < len(scores):
            comparison = compare(scores[arm], scores[0], data.groups, arms.runs)
            return Verdict(trial, comparison.verdict, comparison)
        # A longer audit may deal the folds twice, so the time named has to cover that.
        needed = _SLACK * (_TRUNK_ARMS + 1 + arm) * arms.seconds_each * max(1, 2 / rotations)
        return Verdict(trial, "not_tested", seconds_needed=max(needed, _SLACK * clock.seconds))

    return Audit(list(map(verdict, trials)), learner.name, data, rotations, steps, scores[0] if scores else None)


class _Arms:
    """The folds' shared models, and the arms that branch from them. Raises `TimeoutError` rather than overrun."""

    def __init__(
        self, learner: Learner, data: Dataset, rotations: int, steps: int, seed: int, clock: Clock, cost: Cost
    ) -> None:
        self._learner, self._data, self._steps, self._seed, self._clock = learner, data, steps, seed, clock
        deals = [assign_folds(data, FOLDS, derive(seed, 1, turn)) + FOLDS * turn for turn in range(rotations)]
        self.runs = np.stack(deals)
        """For each rotation and example, the number of the training run that holds it out."""
        self.seconds_each = rotations * (FOLDS * steps * cost.step + len(data) * cost.example)
        """The time that one arm takes: an estimate at first, and then measured."""
        self._trunks: dict[int, Any] = {}
        self._stopwatch, self._arms_done = Clock(0), 0.0

    def need_time_for(self, arms: float) -> None:
        if self._clock.left < arms * self.seconds_each:
            raise TimeoutError

    def run_control(self, blank: Policy) -> Scores:
        """Train the shared models, and run the arm that continues them without augmentation."""
        for run in np.unique(self.runs).tolist():
            self._trunks[run] = self._fit(run, blank, _TRUNK_ARMS, derive(self._seed, 2, run), None)
        return self.run(blank)

    def run(self, policy: Policy) -> Scores:
        """Each example's scores under the models that did not see it."""
        scores = np.empty((2, *self.runs.shape))
        for run, trunk in self._trunks.items():
            model = self._fit(run, policy, 1, derive(self._seed, 3, run), trunk)
            held = self._data[self.runs[run // FOLDS] == run]
            scores[:, self.runs == run] = score(self._learner.logits(model, held.inputs), held.labels)
        return Scores(*scores)

    def _fit(self, run: int, policy: Policy, length: int, seed: int, start: Any) -> Any:
        share = length / (FOLDS * len(self.runs))
        self.need_time_for(share)
        seen = self._data[self.runs[run // FOLDS] != run]
        model = self._learner.fit(seen, policy, steps=length * self._steps, seed=seed, start=start)
        self._arms_done += share
        self.seconds_each = self._stopwatch.used / self._arms_done
        return model


def _changes(trial: Trial, blank: Policy, inputs: np.ndarray) -> bool:
    always = replace(blank, stages=(Stage.of(replace(trial.step, probability=1.0)),))
    parts = np.array_split(inputs, -(-len(inputs) // 64))
    return any(not np.array_equal(always(part, seed=number), part) for number, part in enumerate(parts))


def _affordable(seconds: float, ops: int, cost: Cost, labels: int) -> tuple[int, int]:
    """Rotations, and steps per arm. Each doubling of the time buys one more rotation; the rest lengthens the arms."""
    per_arm = seconds / _SLACK / (_TRUNK_ARMS + 1 + ops)
    shortest = FOLDS * _FEWEST_STEPS * cost.step + labels * cost.example
    rotations = min(1 + int(np.log2(max(per_arm / shortest, 1))), _MOST_ROTATIONS)
    if seconds > 2 * shortest * (_TRUNK_ARMS + 1 + min(ops, _FEWEST_OPS)):
        rotations = max(rotations, 2)  # Three runs give wide intervals: firm verdicts on fewer ops are worth more.
    steps = (per_arm / rotations - labels * cost.example) / (FOLDS * cost.step)
    return rotations, int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS))
