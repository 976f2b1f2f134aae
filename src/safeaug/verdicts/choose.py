"""From verdicts to a policy: start broad, take out what hurts, and lean on what helps."""

from collections.abc import Sequence
from dataclasses import replace

from safeaug.core.policy import Policy, Stage, Step
from safeaug.verdicts.intervals import HINT
from safeaug.verdicts.verdict import Verdict

_FULL_EPOCHS = 100  # A shorter training cannot fit the whole of the broad policy, and gets its share of it.


def choose_policy(verdicts: Sequence[Verdict], blank: Policy, epochs: float = _FULL_EPOCHS) -> Policy:
    """Three parts: the kept base ops and symmetries; one of the promising ops; one op of the broad policy.

    A promising op is picked in proportion to its gain. The broad policy has the ops that it starts from, tested or not,
    less those that lean towards harm; and the other kept ops. Each is picked for at most a twelfth of the examples.
    """
    verdicts = [one.at_its_best for one in verdicts]
    kept = list(filter(_keep, verdicts))
    fixed = [one for one in kept if one.trial.role in ("base", "symmetry")]
    gains = _gains([one for one in kept if one not in fixed])
    others = [_broadly(one) for one in verdicts if one.trial.broad and _harmless(one)]
    others += [_always(one) for one in kept if one not in (*fixed, *gains) and not one.trial.broad]
    stages = [Stage.of(one.trial.step) for one in fixed]
    if gains:
        stages.append(_by_gain(gains, untouched=0.2))
    if others:
        total = max(12, len(others) + 1) / min(max(epochs / _FULL_EPOCHS, 0.1), 1)
        stages.append(Stage(((), *others), (round(total - len(others), 3), *[1] * len(others))))
    return replace(blank, stages=tuple(stages), name="audited")


def choose_candidates(verdicts: Sequence[Verdict], blank: Policy, length: int) -> Policy:
    """For uncertainty sampling: `length` of the kept ops, each half of the time; then the base ops and symmetries."""
    kept = list(filter(_keep, verdicts))
    fixed = [Stage.of(one.trial.step) for one in kept if one.trial.role in ("base", "symmetry")]
    free = [(replace(one.trial.step, probability=0.5),) for one in kept if one.trial.role in ("usual", "bold")]
    return replace(blank, stages=(*([Stage(tuple(free))] * length if free else ()), *fixed), name="audited")


def choose_for_probe(verdicts: Sequence[Verdict], blank: Policy) -> Policy:
    """One of the promising ops, for half of the examples. A probe gains nothing from ops that are merely harmless."""
    gains = _gains(verdicts)
    return replace(blank, stages=(_by_gain(gains, untouched=0.5),) if gains else (), name="audited")


def _gains(verdicts: Sequence[Verdict]) -> dict[Verdict, float]:
    return {one: -one.comparison.change.value for one in verdicts if one.comparison and one.promising}


def _by_gain(gains: dict[Verdict, float], untouched: float) -> Stage:
    shares = (round((1 - untouched) * gain / sum(gains.values()), 3) for gain in gains.values())
    return Stage(((), *map(_always, gains)), (untouched, *shares))


def _always(verdict: Verdict) -> tuple[Step]:
    return (replace(verdict.trial.step, probability=1.0),)


def _broadly(verdict: Verdict) -> tuple[Step]:
    return (replace(verdict.trial.step, magnitude=(0, verdict.trial.broad), probability=1.0),)


def _harmless(verdict: Verdict) -> bool:
    """Short arms are unfair to strong ops, and the broad policy uses each one seldom, so it takes more than a hint."""
    return verdict.verdict != "no_effect" and (verdict.comparison is None or verdict.comparison.lean < 1)


def _keep(verdict: Verdict) -> bool:
    """Bold ops must help and symmetries must lean that way. Mild ones stay unless they lean towards harm."""
    role = verdict.trial.role
    if verdict.comparison is None:
        return role == "base"
    limit = {"bold": -1, "symmetry": 0, "usual": HINT, "base": 1}[role]
    return verdict.verdict != "no_effect" and verdict.comparison.lean < limit
