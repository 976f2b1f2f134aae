"""From verdicts to a policy: start broad, take out what hurts, and lean on what helps."""

from collections.abc import Sequence
from dataclasses import replace

from safeaug.core.policy import Policy, Stage
from safeaug.verdicts.audit import Verdict


def choose_policy(verdicts: Sequence[Verdict], blank: Policy) -> Policy:
    """Three parts: the kept base ops and symmetries; one of the ops that help; one of the other kept ops.

    Either of the last two parts may pick the identity instead.
    """
    kept = [verdict for verdict in verdicts if _keep(verdict)]
    fixed = [verdict for verdict in kept if verdict.trial.role in ("base", "symmetry")]
    stages = [Stage.of(verdict.trial.step) for verdict in fixed]
    for helps in (True, False):
        picks = [one.trial.step for one in kept if one not in fixed and (one.verdict == "helps") == helps]
        if picks:
            stages.append(Stage(((), *((replace(step, probability=1.0),) for step in picks))))
    return replace(blank, stages=tuple(stages), name="audited")


def _keep(verdict: Verdict) -> bool:
    """Mild ops stay unless they hurt and bold ones need to help. A symmetry needs a test that leans its way."""
    if verdict.verdict in ("helps", "hurts", "no_effect"):
        return verdict.verdict == "helps"
    if verdict.trial.role == "symmetry":
        return verdict.comparison is not None and verdict.comparison.change.value < 0
    return verdict.trial.role != "bold"
