"""The audit: what each op does to held-out loss, by paired arms on rotating folds.

In each fold a model is trained without augmentation. Every arm continues from it for the same steps on the same
batches, under one op; the control continues under none. Each label is held out once in every rotation.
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
from safeaug.verdicts.intervals import Comparison, Interval, compare
from safeaug.verdicts.scores import Scores, score

FOLDS = 3
MAX_LABELS = 3000
_FEWEST_STEPS, _MOST_STEPS = 60, 200  # Shorter arms call useful ops harmful.
_MOST_ROTATIONS = 4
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
    arms = _Arms(learner, data, rotations, seed)
    arm_seconds = rotations * (FOLDS * steps * cost.step + len(data) * cost.example)

    def in_time(name: str, arms_needed: int) -> bool:
        return journal.decide(f"time for audit {name}", lambda: clock.left > arms_needed * arm_seconds)

    control, judged = None, {}
    if waiting and in_time("start", _TRUNK_ARMS + 2):
        announce("Auditing: no augmentation")
        stopwatch = Clock(0)
        arms.train_trunks(blank, _TRUNK_ARMS * steps)
        control = arms.run(blank, steps)
        for number, trial in enumerate(waiting):
            arm_seconds = stopwatch.used / (_TRUNK_ARMS + 1 + number)
            if not in_time(f"op {number + 1}", 1):
                break
            announce(f"Auditing: {trial.op.name} ({number + 1} of {len(waiting)})")
            arm = arms.run(replace(blank, stages=(Stage.of(trial.step),)), steps)
            comparison = compare(arm, control, data.groups, arms.runs)
            judged[trial] = Verdict(trial, comparison.verdict, comparison)

    def verdict(trial: Trial) -> Verdict:
        if trial not in waiting:
            return Verdict(trial, "no_effect", Comparison(Interval(0, 0, 0), Interval(0, 0, 0)))
        needed = _SLACK * max((_TRUNK_ARMS + 2 + waiting.index(trial)) * arm_seconds, clock.seconds)
        return judged.get(trial) or Verdict(trial, "not_tested", seconds_needed=needed)

    return Audit(list(map(verdict, trials)), learner.name, data, rotations, steps, control)


class _Arms:
    """The folds' shared models, and the arms that branch from them."""

    def __init__(self, learner: Learner, data: Dataset, rotations: int, seed: int) -> None:
        self._learner, self._data, self._seed = learner, data, seed
        # For each rotation and example, the number of the training run that holds it out.
        self.runs = np.stack(
            [assign_folds(data, FOLDS, derive(seed, 1, turn)) + FOLDS * turn for turn in range(rotations)]
        )
        self._trunks: dict[int, Any] = {}

    def train_trunks(self, blank: Policy, steps: int) -> None:
        for run in np.unique(self.runs).tolist():
            seen = self._data[self.runs[run // FOLDS] != run]
            self._trunks[run] = self._learner.fit(seen, blank, steps=steps, seed=derive(self._seed, 2, run))

    def run(self, policy: Policy, steps: int) -> Scores:
        """Each example's scores under the models that did not see it."""
        scores = np.empty((2, *self.runs.shape))
        for run, trunk in self._trunks.items():
            held, seed = self.runs[run // FOLDS] == run, derive(self._seed, 3, run)
            model = self._learner.fit(self._data[~held], policy, steps=steps, seed=seed, start=trunk)
            logits = self._learner.logits(model, self._data.inputs[held])
            scores[:, self.runs == run] = score(logits, self._data.labels[held])
        return Scores(*scores)


def _changes(trial: Trial, blank: Policy, inputs: np.ndarray) -> bool:
    always = replace(blank, stages=(Stage.of(replace(trial.step, probability=1.0)),))
    parts = np.array_split(inputs, -(-len(inputs) // 64))
    return any(not np.array_equal(always(part, seed=number), part) for number, part in enumerate(parts))


def _affordable(seconds: float, ops: int, cost: Cost, labels: int) -> tuple[int, int]:
    """Rotations, and steps per arm. Each doubling of the time buys one more rotation; the rest lengthens the arms."""
    per_arm = seconds / _SLACK / (_TRUNK_ARMS + 1 + ops)
    shortest = FOLDS * _FEWEST_STEPS * cost.step + labels * cost.example
    rotations = min(1 + int(np.log2(max(per_arm / shortest, 1))), _MOST_ROTATIONS)
    steps = (per_arm / rotations - labels * cost.example) / (FOLDS * cost.step)
    return rotations, int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS))
