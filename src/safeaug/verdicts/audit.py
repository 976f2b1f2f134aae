"""The audit: what each op does to held-out loss, by paired arms on rotating folds.

In each fold a model is trained without augmentation. Every arm continues from it for the same steps on the same
batches, under one op; the control continues under none. Each label is held out once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, assign_folds
from safeaug.core.keys import derive
from safeaug.core.learner import Cost, Learner
from safeaug.core.policy import Policy, Stage
from safeaug.core.trial import Trial
from safeaug.verdicts.intervals import Interval, paired_change
from safeaug.verdicts.scores import Scores, score

FOLDS = 5
MAX_LABELS = 3000
FEWEST_STEPS, MOST_STEPS = 40, 400
_TRUNK_ARMS = 3  # The shared model trains for as long as this many arms.
_SLACK = 1.15  # Steps are planned from a short timing, and the last op should still fit.


@dataclass(frozen=True)
class Verdict:
    """`change` is in the calibrated Brier score and decides `verdict`; `error_change` is in the error rate."""

    trial: Trial
    verdict: str
    change: Interval | None = None
    error_change: Interval | None = None
    seconds_needed: float | None = None
    """For an op that was not reached: the time that the audit would have needed."""


class Audit(NamedTuple):
    verdicts: list[Verdict]
    learner: str
    labels: int
    folds: int
    steps: int
    control: tuple[np.ndarray, Scores] | None
    """The labels and the control arm's held-out scores, if anything was trained."""
    groups: np.ndarray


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
    folds = assign_folds(data, FOLDS, derive(seed, 1))
    arms = _Arms(learner, data, folds, seed)
    waiting = [trial for trial in trials if _changes(trial, blank, data.inputs)]
    cost = Cost(*journal.decide("audit cost", lambda: list(learner.cost(data))))
    steps = journal.decide("audit steps", lambda: _affordable_steps(clock.left, len(waiting), cost, len(data)))
    arm_seconds = FOLDS * steps * cost.step + len(data) * cost.example

    def in_time(name: str, arms_needed: int) -> bool:
        return journal.decide(f"audit {name}", lambda: clock.left > arms_needed * arm_seconds)

    control, judged = None, {}
    if waiting and in_time("start", _TRUNK_ARMS + 2):
        announce("Auditing: no augmentation")
        stopwatch = Clock(0)
        arms.train_trunks(blank, _TRUNK_ARMS * steps)
        control = arms.run(blank, steps)
        arm_seconds = stopwatch.used / (_TRUNK_ARMS + 1)
        for number, trial in enumerate(waiting):
            if not in_time(f"op {number}", 1):
                break
            announce(f"Auditing: {trial.op.name} ({number + 1} of {len(waiting)})")
            arm = arms.run(replace(blank, stages=(Stage.of(trial.step),)), steps)
            judged[trial] = _judge(trial, arm, control, data.groups, folds)
            arm_seconds = stopwatch.used / (_TRUNK_ARMS + 2 + number)

    def verdict(trial: Trial) -> Verdict:
        if trial not in waiting:
            return Verdict(trial, "no_effect", Interval(0, 0, 0), Interval(0, 0, 0))
        needed = _SLACK * (_TRUNK_ARMS + 2 + waiting.index(trial)) * arm_seconds
        return judged.get(trial) or Verdict(trial, "not_tested", seconds_needed=max(needed, _SLACK * clock.seconds))

    scored = None if control is None else (data.labels, control)
    return Audit(list(map(verdict, trials)), learner.name, len(data), folds.max().item() + 1, steps, scored, data.groups)


class _Arms:
    """The folds' shared models, and the arms that branch from them."""

    def __init__(self, learner: Learner, data: Dataset, folds: np.ndarray, seed: int) -> None:
        self._learner, self._data, self._seed = learner, data, seed
        self._held = [folds == fold for fold in np.unique(folds)]
        self._trunks: list[Any] = []

    def train_trunks(self, blank: Policy, steps: int) -> None:
        self._trunks = [
            self._learner.fit(self._data[~held], blank, steps=steps, seed=derive(self._seed, 2, fold))
            for fold, held in enumerate(self._held)
        ]

    def run(self, policy: Policy, steps: int) -> Scores:
        """Each example's score under the model that did not see it."""
        scores = np.empty((2, len(self._data)))
        for fold, (held, trunk) in enumerate(zip(self._held, self._trunks, strict=True)):
            seed = derive(self._seed, 3, fold)
            model = self._learner.fit(self._data[~held], policy, steps=steps, seed=seed, start=trunk)
            scores[:, held] = score(self._learner.logits(model, self._data.inputs[held]), self._data.labels[held])
        return Scores(*scores)


def _changes(trial: Trial, blank: Policy, inputs: np.ndarray) -> bool:
    always = replace(blank, stages=(Stage.of(replace(trial.step, probability=1.0)),))
    parts = np.array_split(inputs, -(-len(inputs) // 64))
    return any(not np.array_equal(always(part, seed=number), part) for number, part in enumerate(parts))


def _affordable_steps(seconds: float, ops: int, cost: Cost, labels: int) -> int:
    per_arm = seconds / _SLACK / (_TRUNK_ARMS + 1 + ops) - labels * cost.example
    return int(np.clip(per_arm / (FOLDS * cost.step), FEWEST_STEPS, MOST_STEPS))


def _judge(trial: Trial, arm: Scores, control: Scores, groups: np.ndarray, folds: np.ndarray) -> Verdict:
    change = paired_change(arm.brier - control.brier, groups, folds)
    word = "hurts" if change.low > 0 else "helps" if change.high < 0 else "unclear"
    return Verdict(trial, word, change, paired_change(arm.wrong - control.wrong, groups, folds))
