"""From verdicts to a policy: start broad, take out what hurts, and lean on what helps."""

from collections.abc import Sequence
from dataclasses import replace

from safeaug.core.policy import Policy, Stage, Step
from safeaug.verdicts.intervals import HINT
from safeaug.verdicts.verdict import Verdict

_FULL_EPOCHS = 100  # A shorter training cannot fit the whole of the broad policy, and gets its share of it.
_PROMISING_SHARE = 0.4


def choose_policy(verdicts: Sequence[Verdict], blank: Policy, epochs: float = _FULL_EPOCHS) -> Policy:
    """The kept base ops and symmetries, and then at most one more op: a promising one, or one of the broad policy.

    A promising op is picked in proportion to its gain. The broad policy has the ops that it starts from, tested or not,
    less those that lean towards harm; and the other kept ops. Each has at most a twelfth of that policy's examples.
    """
    verdicts = [one.at_its_best for one in verdicts]
    kept = list(filter(_keep, verdicts))
    fixed = [one for one in kept if one.trial.role in ("base", "symmetry")]
    gains = _gains([one for one in kept if one not in fixed])
    others = [_broadly(one) for one in verdicts if one.trial.broad and _harmless(one)]
    others += [_always(one) for one in kept if one not in (*fixed, *gains) and not one.trial.broad]
    stages = [Stage.of(one.trial.step) for one in fixed]
    promising = _by_gain(gains, _PROMISING_SHARE if others else 2 * _PROMISING_SHARE)
    each = (1 - sum(promising.values())) * min(max(epochs / _FULL_EPOCHS, 0.1), 1) / max(12, len(others) + 1)
    stages += _one_of([*promising.items(), *((choice, each) for choice in others)])
    return replace(blank, stages=tuple(stages), name="audited")


def choose_candidates(verdicts: Sequence[Verdict], blank: Policy, length: int) -> Policy:
    """For uncertainty sampling: `length` of the kept ops, each half of the time; then the base ops and symmetries."""
    kept = list(filter(_keep, verdicts))
    fixed = [Stage.of(one.trial.step) for one in kept if one.trial.role in ("base", "symmetry")]
    free = [(replace(one.trial.step, probability=0.5),) for one in kept if one.trial.role in ("usual", "bold")]
    return replace(blank, stages=(*([Stage(tuple(free))] * length if free else ()), *fixed), name="audited")


def choose_for_probe(verdicts: Sequence[Verdict], blank: Policy) -> Policy:
    """One of the promising ops, for half of the examples. A probe gains nothing from ops that are merely harmless."""
    return replace(blank, stages=_one_of(list(_by_gain(_gains(verdicts), 0.5).items())), name="audited")


def _gains(verdicts: Sequence[Verdict]) -> dict[Verdict, float]:
    return {one: -one.comparison.change.value for one in verdicts if one.comparison and one.promising}


def _by_gain(gains: dict[Verdict, float], share: float) -> dict[tuple[Step], float]:
    return {_always(one): share * gain / sum(gains.values()) for one, gain in gains.items()}


def _one_of(shares: list[tuple[tuple[Step], float]]) -> tuple[Stage, ...]:
    """A stage that gives each choice its share of the examples and leaves the rest alone, if there is any choice."""
    weights = [round(share, 4) for _, share in shares]
    stage = Stage(((), *(choice for choice, _ in shares)), (round(1 - sum(weights), 4), *weights))
    return (stage,) if shares else ()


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
