"""From verdicts to a policy: start broad, take out what hurts, and lean on what helps."""

from collections.abc import Sequence
from dataclasses import replace

from safeaug.core.policy import Policy, Stage, Step
from safeaug.verdicts.audit import Verdict
from safeaug.verdicts.intervals import HINT


def choose_policy(verdicts: Sequence[Verdict], blank: Policy) -> Policy:
    """Three parts: the kept base ops and symmetries; one of the promising ops; one of the other kept ops.

    A promising op is picked in proportion to its gain, and any other for at most a twelfth of the examples. The rest
    of each part's weight goes to the identity.
    """
    kept = list(filter(_keep, verdicts))
    fixed = [one for one in kept if one.trial.role in ("base", "symmetry")]
    gains = {
        one: -one.comparison.change.value
        for one in kept
        if one not in fixed and one.comparison and one.comparison.lean < -HINT
    }
    others = [one for one in kept if one not in fixed and one not in gains]
    stages = [Stage.of(one.trial.step) for one in fixed]
    if gains:
        shares = (round(0.8 * gain / sum(gains.values()), 3) for gain in gains.values())
        stages.append(Stage(((), *map(_always, gains)), (0.2, *shares)))
    if others:
        stages.append(Stage(((), *map(_always, others)), (max(1, 12 - len(others)), *[1] * len(others))))
    return replace(blank, stages=tuple(stages), name="audited")


def _always(verdict: Verdict) -> tuple[Step]:
    return (replace(verdict.trial.step, probability=1.0),)


def _keep(verdict: Verdict) -> bool:
    """Bold ops must help and symmetries must lean that way. Mild ones stay unless they lean towards harm."""
    role = verdict.trial.role
    if verdict.comparison is None:
        return role == "base"
    limit = {"bold": -1, "symmetry": 0, "usual": HINT, "base": 1}[role]
    return verdict.verdict != "no_effect" and verdict.comparison.lean < limit
