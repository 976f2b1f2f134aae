"""Running an audit's arms as far as the clock allows, and the verdicts so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, Foreign
from safeaug.core.trial import Trial
from safeaug.verdicts.arms import Arm, Arms
from safeaug.verdicts.classes import class_harms, examined
from safeaug.verdicts.intervals import Luck, compare
from safeaug.verdicts.verdict import EXTRA, Verdict, together

_SAMPLED = 10
_TRANSFER = (2, 1.5)  # Training in full gains or loses up to about so many times less, and more, than a short arm.


@dataclass
class Race:
    """`seconds_each` is the time of one arm in one rotation: an estimate at first, and then measured."""

    arms: Arms
    extra: Foreign | None
    clock: Clock
    journal: Journal
    announce: Callable[[str], None]
    seconds_each: float
    done: dict[Trial | None, list[np.ndarray]] = field(default_factory=dict)
    """Each trial's results by rotation. None is the control."""

    def run(self, trials: Sequence[Trial], rotation: int) -> bool:
        """Run `trials` in order, after the control if it has yet to run. Return whether there was time for all."""
        queue = [one for one in (None, *trials) if trials and len(self.done.get(one, ())) == rotation]
        work = {f"audit {rotation + 1}, {_title(one)}": partial(self._arm, one, rotation) for one in queue}
        results, stopwatch, spent = self.journal.keep_each(work), Clock(0), 0.0
        for name, trial in zip(work, queue, strict=True):
            length = 1 if trial else self.arms.control_length(rotation)
            in_time = self.clock.left > (length + (trial is None)) * self.seconds_each
            if not self.journal.decide(f"time for {name}", partial(bool, in_time)):
                return False
            self.announce(f"Auditing{' again' * bool(rotation)}: {trial.op.name if trial else 'no augmentation'}")
            self.done.setdefault(trial, []).append(next(results))
            spent += length
            self.seconds_each = stopwatch.used / spent
        return True

    def verdicts(self) -> dict[Trial, Verdict]:
        data, pairs = self.arms.data, {trial: self._pair(trial) for trial in self.done if trial}
        if not pairs:
            return {}
        changes = [ours.scores.loss - theirs.scores.loss for ours, theirs in pairs.values()]
        luck = partial(Luck.of, changes, data.groups, self.arms.folds, self.arms.controls)
        # A run favours some classes over others, so within a class there is more luck than over them all.
        overall, within = luck([slice(None)]), luck([data.labels == label for label in examined(data)[:_SAMPLED]])
        alone = [_verdict(trial, *pair, data, overall, within) for trial, pair in pairs.items()]
        judged = together(alone, len(data.classes))
        return {
            one.trial: replace(one, comparison=one.comparison and one.comparison.within(*_TRANSFER)) for one in judged
        }

    def sparing(self) -> list[Trial]:
        """A new trial for each image op that hurts a few classes and helps the rest.

        It spares the classes that those are taken for too, since it may be their altered images that mislead.
        """
        if self.arms.blank.modality != "image":
            return []
        data, tried, found = self.arms.data, {replace(one, spares=()) for one in self.done if one and one.spares}, []
        for trial, verdict in self.verdicts().items():
            spared = sorted({label for harm in verdict.classes for label in (harm.label, harm.taken_for)})
            if trial in (EXTRA, *tried) or trial.mixes or trial.spares or not 0 < len(spared) <= len(data.classes) / 2:
                continue
            ours, theirs = self._pair(trial)
            if (ours.scores.loss - theirs.scores.loss)[:, ~np.isin(data.labels, spared)].mean() < 0:
                found.append(replace(trial, spares=tuple(data.classes[label] for label in spared)))
        return found

    def _arm(self, trial: Trial | None, rotation: int) -> np.ndarray:
        if trial is None:
            return self.arms.run_control(rotation)
        if trial is EXTRA:
            return self.arms.run(rotation, self.arms.blank, self.extra)
        return self.arms.run(rotation, trial.augmentation(self.arms.blank))

    def _pair(self, trial: Trial) -> tuple[Arm, Arm]:
        return Arm.of(self.done[trial]), Arm.of(self.done[None][: len(self.done[trial])])


def _verdict(trial: Trial, ours: Arm, theirs: Arm, data: Dataset, overall: Luck, within: Luck) -> Verdict:
    # Mixed labels teach a model to be unsure, which is no harm.
    scores = (ours.calibrated, theirs.calibrated) if trial.mixes else (ours.scores, theirs.scores)
    comparison = compare(*scores, data.groups, overall)
    harms = class_harms(data, *scores, ours.guesses, theirs.guesses, within)
    return Verdict(trial, comparison.verdict, comparison, classes=harms)


def _title(trial: Trial | None) -> str:
    return "control" if trial is None else f"{trial.op.name}:{trial.magnitude}{', sparing' * bool(trial.spares)}"
