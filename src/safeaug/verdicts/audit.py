"""A network's audit: what each op does to held-out loss, by paired arms on rotating folds.

In each fold a model is trained without augmentation. Every arm continues from it for the same steps on the same
batches, under one op; the control continues under none. Each label is held out once in every rotation.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, Foreign, assign_folds
from safeaug.core.keys import derive
from safeaug.core.learner import Cost, Learner
from safeaug.core.op import Mixer
from safeaug.core.policy import Policy
from safeaug.core.trial import Trial
from safeaug.linear.calibration import temperature
from safeaug.verdicts.ensemble import EnsembleScores, ensemble_scores
from safeaug.verdicts.intervals import compare
from safeaug.verdicts.scores import Scores, score
from safeaug.verdicts.verdict import EXTRA, Audit, Verdict, changes

FOLDS = 3
MAX_LABELS = 3000
_FEWEST_STEPS, _MOST_STEPS = 60, 200  # Shorter arms call useful ops harmful.
_MOST_ROTATIONS = 4
_FEWEST_OPS = 7
_METRIC = "Brier score with overconfidence removed"
_TRUNK_ARMS = 4  # The shared model trains for as long as this many arms.
_SLACK = 1.2  # Steps are planned from a short timing, and the last op should still fit.


def audit(
    learner: Learner,
    data: Dataset,
    trials: Sequence[Trial],
    *,
    blank: Policy,
    seed: int,
    clock: Clock,
    journal: Journal,
    extra: Foreign | None = None,
    ensemble: int | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Audit:
    """Judge `extra`, then `trials` in order, until the clock runs out. `blank` is the modality's empty policy.

    With an `ensemble`, the folds are dealt once, and trained on with that many seeds.
    """
    if len(data) > MAX_LABELS:
        data = data[assign_folds(data, -(-len(data) // MAX_LABELS), derive(seed, 0)) == 0]
    trials = [*[EXTRA] * (extra is not None), *trials]
    waiting = [trial for trial in trials if trial is EXTRA or changes(trial, blank, data)]
    cost = learner.cost(data)
    rotations, steps = journal.decide(
        "audit size", lambda: _affordable(clock.left, len(waiting), cost, len(data), ensemble)
    )
    deals = [0] * rotations if ensemble else range(rotations)
    arms = _Arms(learner, data, deals, steps, seed, Clock(inf) if journal.repeating else clock, cost)
    titles = ["no augmentation", *(f"{one.op.name} ({at} of {len(waiting)})" for at, one in enumerate(waiting, 1))]
    most = journal.recall("audit arms") if journal.repeating else len(titles) * bool(waiting)
    scores: list[_Arm] = []
    with suppress(TimeoutError):
        for trial, title in zip([None, *waiting][:most], titles, strict=False):
            arms.need_time_for(1 if scores else _TRUNK_ARMS + 2)
            announce(f"Auditing: {title}")
            if trial is None:
                scores.append(arms.run_control(blank))
            elif trial is EXTRA:
                scores.append(arms.run(blank, extra))
            else:
                scores.append(arms.run(trial.augmentation(blank)))
    journal.decide("audit arms", lambda: len(scores))

    def votes(arm: int) -> EnsembleScores | None:
        return ensemble_scores(scores[arm].guesses, data.labels) if ensemble and scores else None

    def verdict(trial: Trial) -> Verdict:
        if trial not in waiting:
            return Verdict.no_effect(trial)
        if (arm := 1 + waiting.index(trial)) < len(scores):
            # Mixed labels teach a model to be unsure, which is no harm.
            ours, theirs = (scores[at].calibrated if trial.mixes else scores[at].scores for at in (arm, 0))
            comparison = compare(ours, theirs, data.groups, arms.runs)
            return Verdict(trial, comparison.verdict, comparison, ensemble=votes(arm))
        # A longer audit may deal the folds twice, so the time named has to cover that.
        needed = _SLACK * (_TRUNK_ARMS + 1 + arm) * arms.seconds_each * max(1, 2 / rotations)
        return Verdict(trial, "not_tested", seconds_needed=max(needed, _SLACK * clock.seconds))

    method = {"folds": FOLDS, "rotations": rotations, "steps": steps}
    control = scores[0].scores if scores else None
    return Audit(list(map(verdict, trials)), learner.name, _METRIC, data, method, control, ensemble=votes(0))


class _Arm(NamedTuple):
    """For each rotation and example: the scores with overconfidence removed, and fully calibrated; and the guess."""

    scores: Scores
    calibrated: Scores
    guesses: np.ndarray


class _Arms:
    """The folds' shared models, and the arms that branch from them. Raises `TimeoutError` rather than overrun."""

    def __init__(
        self, learner: Learner, data: Dataset, deals: Sequence[int], steps: int, seed: int, clock: Clock, cost: Cost
    ) -> None:
        self._learner, self._data, self._steps, self._seed, self._clock = learner, data, steps, seed, clock
        folds = (assign_folds(data, FOLDS, derive(seed, 1, deal)) + FOLDS * turn for turn, deal in enumerate(deals))
        self.runs = np.stack(list(folds))
        """For each rotation and example, the number of the training run that holds it out."""
        self.seconds_each = len(deals) * (FOLDS * steps * cost.step + len(data) * cost.example)
        """The time that one arm takes: an estimate at first, and then measured."""
        self._trunks: dict[int, Any] = {}
        self._stopwatch, self._arms_done = Clock(0), 0.0

    def need_time_for(self, arms: float) -> None:
        if self._clock.left < arms * self.seconds_each:
            raise TimeoutError

    def run_control(self, blank: Policy) -> _Arm:
        """Train the shared models, and run the arm that continues them without augmentation."""
        for run in np.unique(self.runs).tolist():
            self._trunks[run] = self._fit(run, blank, _TRUNK_ARMS, derive(self._seed, 2, run), None)
        return self.run(blank)

    def run(self, policy: Policy | Mixer, extra: Foreign | None = None) -> _Arm:
        """Each example's scores under the models that did not see it."""
        scores = np.empty((5, *self.runs.shape))
        for run, trunk in self._trunks.items():
            model = self._fit(run, policy, 1, derive(self._seed, 3, run), trunk, extra)
            held = self._data[self.runs[run // FOLDS] == run]
            logits = self._learner.logits(model, held.inputs)
            calibrated = score(logits, held.labels, temperature(logits, held.labels))
            scores[:, self.runs == run] = *score(logits, held.labels), *calibrated, logits.argmax(1)
        return _Arm(Scores(*scores[:2]), Scores(*scores[2:4]), scores[4].astype(int))

    def _fit(
        self, run: int, policy: Policy | Mixer, length: int, seed: int, start: Any, extra: Foreign | None = None
    ) -> Any:
        share = length / (FOLDS * len(self.runs))
        self.need_time_for(share)
        held = self.runs[run // FOLDS] == run
        seen = self._data[~held]
        if extra is not None:
            seen += extra.data[extra.beside(seen)]
        model = self._learner.fit(seen, policy, steps=length * self._steps, seed=seed, start=start)
        self._arms_done += share
        self.seconds_each = self._stopwatch.used / self._arms_done
        return model


def _affordable(seconds: float, ops: int, cost: Cost, labels: int, ensemble: int | None = None) -> tuple[int, int]:
    """Rotations, and steps per arm. Each doubling of the time buys one more rotation; the rest lengthens the arms."""
    per_arm = seconds / _SLACK / (_TRUNK_ARMS + 1 + ops)
    shortest = FOLDS * _FEWEST_STEPS * cost.step + labels * cost.example
    rotations = min(1 + int(np.log2(max(per_arm / shortest, 1))), _MOST_ROTATIONS)
    if seconds > 2 * shortest * (_TRUNK_ARMS + 1 + min(ops, _FEWEST_OPS)):
        rotations = max(rotations, 2)  # Three runs give wide intervals: firm verdicts on fewer ops are worth more.
    rotations = ensemble or rotations
    steps = (per_arm / rotations - labels * cost.example) / (FOLDS * cost.step)
    return rotations, int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS))
