"""A network's audit: what each op does to held-out loss, by paired arms on rotating folds.

Every op runs once. The time that is left goes to further rotations of those whose verdict is still unclear.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isqrt

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, Foreign, assign_folds
from safeaug.core.keys import derive
from safeaug.core.learner import Cost, Learner
from safeaug.core.policy import Policy
from safeaug.core.trial import Trial
from safeaug.verdicts.arms import FOLDS, Arm, Arms, trunk_arms
from safeaug.verdicts.ensemble import EnsembleScores, ensemble_scores
from safeaug.verdicts.race import Race
from safeaug.verdicts.verdict import EXTRA, Audit, Verdict, changes

MAX_LABELS = 3000
_FEWEST_STEPS, _MOST_STEPS = 60, 250  # Shorter arms call useful ops harmful.
_MOST_ROTATIONS, _FIRST_PASSES = 6, 2
_FIRST_OPS = 8  # A short audit may reach no more, so any classes that these hurt are spared before it goes on.
_MOST_CONTROLS = 3
_METRIC = "Brier score with overconfidence removed"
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

    With an `ensemble`, every op is trained with that many seeds.
    """
    if len(data) > MAX_LABELS:
        data = data[assign_folds(data, -(-len(data) // MAX_LABELS), derive(seed, 0)) == 0]
    trials, blank = [*[EXTRA] * (extra is not None), *trials], replace(blank, classes=data.classes)
    waiting = [trial for trial in trials if trial is EXTRA or changes(trial, blank, data)]
    cost = learner.cost(data)
    rotations, steps = journal.decide(
        "audit size", lambda: _affordable(clock.left, len(waiting), cost, len(data), ensemble)
    )
    reachable = min(len(waiting), clock.left / _arm_seconds(steps, cost, len(data)) - trunk_arms(steps))
    controls = journal.decide("audit controls", lambda: _controls(int(max(reachable, 0)), ensemble))
    arms = Arms(learner, data, blank, steps, controls, bool(ensemble), seed)
    race = Race(arms, extra, clock, journal, announce, _arm_seconds(steps, cost, len(data)))
    if ensemble:
        _run_ensemble(race, waiting, ensemble)
    else:
        _run_until_clear(race, waiting, rotations)
    judged = race.verdicts()
    sparing = {replace(trial, spares=()): one for trial, one in judged.items() if trial.spares}

    def votes(trial: Trial | None) -> EnsembleScores | None:
        return ensemble_scores(Arm.of(race.done[trial]).guesses, data.labels) if ensemble and judged else None

    def verdict(trial: Trial) -> Verdict:
        if trial in judged:
            return replace(judged[trial], ensemble=votes(trial), sparing=sparing.get(trial))
        if trial not in waiting:
            return Verdict.no_effect(trial)
        before = trunk_arms(steps) + _controls(len(waiting), ensemble) + waiting.index(trial)
        needed = (before + 1) * race.seconds_each * (ensemble or 1)
        return Verdict(trial, "not_tested", seconds_needed=_SLACK * max(needed, clock.seconds))

    done = race.done.get(None, [])
    method = {"folds": FOLDS, "rotations": len(done), "steps": steps}
    control = Arm.of(done).scores if done else None
    return Audit(list(map(verdict, trials)), learner.name, _METRIC, data, method, control, ensemble=votes(None))


def _run_until_clear(race: Race, trials: list[Trial], rotations: int) -> None:
    for part in (trials[:_FIRST_OPS], trials[_FIRST_OPS:]):
        if not (race.run(part, 0) and race.run(race.sparing(), 0)):
            return
    for rotation in range(1, rotations):
        unclear = [one for one in race.verdicts().values() if one.verdict == "unclear"]
        unclear = [one for one in unclear if len(race.done[one.trial]) == rotation]
        nearest = sorted(unclear, key=lambda one: -abs(one.comparison.lean) if one.comparison else 0)
        if not race.run([one.trial for one in nearest], rotation):
            return


def _run_ensemble(race: Race, trials: list[Trial], seeds: int) -> None:
    for trial in trials:
        if not all(race.run([trial], seed) for seed in range(seeds)):
            race.done.pop(trial, None)
            return


def _affordable(seconds: float, ops: int, cost: Cost, labels: int, ensemble: int | None = None) -> tuple[int, int]:
    """The most rotations, and the steps of an arm: as many as let every op run, and some of them again."""

    def fits(steps: int) -> bool:
        trunk, each = trunk_arms(steps), _controls(ops, ensemble) + ops
        arms = _SLACK * ensemble * (trunk + each) if ensemble else trunk + _FIRST_PASSES * each
        return arms * _arm_seconds(steps, cost, labels) < seconds

    return ensemble or _MOST_ROTATIONS, next(filter(fits, range(_MOST_STEPS, _FEWEST_STEPS, -10)), _FEWEST_STEPS)


def _controls(ops: int, ensemble: int | None) -> int:
    """The root of the number of ops gives the narrowest intervals for the time (Dunnett 1955)."""
    return 1 if ensemble else min(max(isqrt(ops), 1), _MOST_CONTROLS)


def _arm_seconds(steps: int, cost: Cost, labels: int) -> float:
    return FOLDS * steps * cost.step + labels * cost.example
