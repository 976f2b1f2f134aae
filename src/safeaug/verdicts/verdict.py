"""What an audit finds, whatever the learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.op import Op
from safeaug.core.policy import Policy
from safeaug.core.trial import Trial
from safeaug.verdicts.classes import ClassHarm
from safeaug.verdicts.ensemble import EnsembleScores
from safeaug.verdicts.intervals import HINT, Comparison, Interval, multiplicity
from safeaug.verdicts.scores import Scores

EXTRA = Trial(Op("extra", "switch", lambda _: "your extra examples", lambda: None), 1.0, "base")
"""Labelled examples from elsewhere are judged as one more trial."""


@dataclass(frozen=True)
class Verdict:
    """`verdict` is "helps", "hurts", "unclear", "no_effect" or "not_tested"."""

    trial: Trial
    verdict: str
    comparison: Comparison | None = None
    seconds_needed: float | None = None
    """For an op that was not reached: the time that the audit would have needed."""
    ensemble: EnsembleScores | None = None
    classes: tuple[ClassHarm, ...] = ()
    """The classes that it clearly hurts, worst first."""
    sparing: "Verdict | None" = None
    """The verdict on the same op with those classes spared, if that was tried."""

    @classmethod
    def no_effect(cls, trial: Trial) -> "Verdict":
        return cls(trial, "no_effect", Comparison(Interval(0, 0, 0), Interval(0, 0, 0)))

    @property
    def at_its_best(self) -> "Verdict":
        """The verdict with classes spared, if that lowers both the loss and the error."""
        ours, theirs = self.comparison, self.sparing and self.sparing.comparison
        better = ours and theirs and all(new.value < old.value for new, old in zip(theirs[:2], ours[:2], strict=True))
        return self.sparing if better and self.sparing else self

    @property
    def promising(self) -> bool:
        return self.comparison is not None and self.comparison.lean < -HINT

    @property
    def may_help(self) -> bool:
        return self.comparison is not None and self.comparison.lean < HINT


class Audit(NamedTuple):
    verdicts: list[Verdict]
    learner: str
    metric: str
    data: Dataset
    """The examples used, which may be a sample of those given."""
    method: dict[str, Any]
    control: Scores | None
    """The held-out scores without augmentation, (rotations, examples), if anything was fitted."""
    importance: np.ndarray | None = None
    """The examples' weights in a mean, if some classes were sampled more than others."""
    ensemble: EnsembleScores | None = None
    """The control's scores, if an ensemble was asked for."""

    @property
    def ops(self) -> list[Verdict]:
        """The verdicts on ops that a policy can hold."""
        return [one for one in self.verdicts if one.trial is not EXTRA and not one.trial.mixes]

    @property
    def mixing(self) -> Trial | None:
        """The way of mixing examples that helps most, if any helps."""
        helpful = {one.comparison.lean: one.trial for one in self.verdicts if one.comparison and one.trial.mixes}
        return helpful[min(helpful)] if min(helpful, default=0) < -1 else None

    @property
    def extra(self) -> Verdict | None:
        return next((one for one in self.verdicts if one.trial is EXTRA), None)


def together(verdicts: Sequence[Verdict], classes: int) -> list[Verdict]:
    """The `verdicts`, and their harms to any of so many `classes`, with intervals that allow for their number."""
    judged = [one.comparison for one in verdicts if one.comparison and one.verdict != "no_effect"]
    ops = multiplicity(judged, len(judged))
    pairs = multiplicity([harm.comparison for one in verdicts for harm in one.classes], classes * len(judged))

    def widened(one: Verdict) -> Verdict:
        if one.comparison is None or one.verdict == "no_effect":
            return one
        harms = (harm._replace(comparison=harm.comparison.among(pairs)) for harm in one.classes)
        clear, comparison = (
            tuple(harm for harm in harms if harm.comparison.verdict == "hurts"),
            one.comparison.among(ops),
        )
        return replace(one, verdict=comparison.verdict, comparison=comparison, classes=clear)

    return list(map(widened, verdicts))


def changes(trial: Trial, blank: Policy, data: Dataset) -> bool:
    """Whether the op alters any image at all."""
    policy, parts = (
        trial.augmentation(blank, always=True),
        (data.inputs[at : at + 64] for at in range(0, len(data), 64)),
    )
    if not isinstance(policy, Policy):
        return trial.magnitude > 0
    return any(not np.array_equal(policy(part, seed=number), part) for number, part in enumerate(parts))
