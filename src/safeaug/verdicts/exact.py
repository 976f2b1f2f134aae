"""A probe's audit: each op's copies join the labels, and every label is scored by a fit that did without it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.core.trial import Trial
from safeaug.learners.probe import Features, Probe
from safeaug.linear.blending import Fit
from safeaug.linear.problem import Extra
from safeaug.verdicts.intervals import Comparison, compare
from safeaug.verdicts.scores import Scores, score
from safeaug.verdicts.verdict import Audit, Verdict

_FEWEST_LABELS, _MOST_LABELS = 200, 20_000  # With fewer, more ops would be reached but none would get a verdict.
_SLACK = 1.2


def metric(data: Dataset) -> str:
    return "calibrated Brier score" if data.classes else "relative mean squared error"


def held_out_scores(probe: Probe, fit: Fit) -> Scores:
    return score(probe.calibrated(fit)[1], probe.scored.labels, 1)


def against_anchor(probe: Probe, fit: Fit) -> Comparison:
    return against(probe, fit, probe.anchor.fit)


def against(probe: Probe, fit: Fit, control: Fit) -> Comparison:
    ours, theirs = (Scores(*probe.importance * np.stack(held_out_scores(probe, one))) for one in (fit, control))
    return compare(ours, theirs, probe.scored.groups, squared=not probe.data.classes)


def judge(probe: Probe, trial: Trial, rows: Extra | None) -> Verdict:
    """The verdict on plain training with the `rows` that `trial` gave."""
    if rows is None:
        return Verdict.no_effect(trial)
    comparison = against_anchor(probe, probe.anchor.plain(rows))
    return Verdict(trial, comparison.verdict, comparison)


def audit(
    features: Features,
    data: Dataset,
    trials: Sequence[Trial],
    *,
    blank: Policy,
    seed: int,
    clock: Clock,
    journal: Journal,
    announce: Callable[[str], None] = lambda _: None,
) -> Audit:
    """As `verdicts.audit.audit`. The labels are a sample where the time does not allow a copy of each for every op."""
    seconds = clock.left / _SLACK / (len(trials) + 1)
    copies = min(features.most_copies, seconds / max(features.seconds_each, 1e-9))
    labels = journal.decide("audit labels", lambda: min(len(data), int(np.clip(copies, _FEWEST_LABELS, _MOST_LABELS))))
    probe = Probe(features, data.smaller_task(labels, derive(seed, 0)))
    copies = min(copies, probe.copies_within(seconds))
    views = journal.decide("audit views", lambda: int(np.clip(copies // labels, 1, features.most_views)))
    control, stopwatch, verdicts = held_out_scores(probe, probe.anchor.fit), Clock(0), list[Verdict]()
    each = features.seconds_each * views * len(probe.data)
    most = journal.recall("audit arms") if journal.repeating else len(trials)
    for trial in trials[:most]:
        if not journal.repeating and clock.left < each:
            break
        announce(f"Auditing: {trial.op.name} ({len(verdicts) + 1} of {len(trials)})")
        rows = probe.copies(trial.augmentation(blank, always=True), views * len(probe.data), seed=derive(seed, 2))
        verdicts.append(judge(probe, trial, rows))
        each = stopwatch.used / max(1, sum(one.verdict != "no_effect" for one in verdicts))
    reached = journal.decide("audit arms", lambda: len(verdicts))
    for count, trial in enumerate(trials[reached:], reached + 2):
        verdicts.append(Verdict(trial, "not_tested", seconds_needed=_SLACK * max(count * each, clock.seconds)))
    method: dict[str, Any] = {"leave_one_out": True, "views": views}
    scores = Scores(*(part[None] for part in control))
    return Audit(verdicts, features.name, metric(data), probe.scored, method, scores, probe.importance)
