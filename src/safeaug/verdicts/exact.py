"""A probe's audit: each op's copies join the labels, and every label is scored by a fit that did without it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, Foreign
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.core.trial import Trial
from safeaug.learners.probe import Features, Probe
from safeaug.linear.blending import Fit
from safeaug.verdicts.intervals import Comparison, compare
from safeaug.verdicts.scores import Scores, score
from safeaug.verdicts.verdict import EXTRA, Audit, Verdict, always

_FEWEST_LABELS, _MOST_LABELS = 200, 20_000  # With fewer, more ops would be reached but none would get a verdict.
_SLACK = 1.2


def metric(data: Dataset) -> str:
    return "calibrated Brier score" if data.classes else "relative mean squared error"


def held_out_scores(probe: Probe, fit: Fit) -> Scores:
    return score(probe.calibrated(fit)[1], probe.scored.labels, 1)


def against_anchor(probe: Probe, fit: Fit) -> Comparison:
    ours, theirs = held_out_scores(probe, fit), held_out_scores(probe, probe.anchor.fit)
    return compare(ours, theirs, probe.scored.groups, squared=not probe.data.classes)


def audit(
    features: Features,
    data: Dataset,
    trials: Sequence[Trial],
    *,
    blank: Policy,
    seed: int,
    clock: Clock,
    journal: Journal,
    extra: Foreign | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Audit:
    """As `verdicts.audit.audit`. The labels are a sample where the time does not allow a copy of each for every op."""
    trials = [*[EXTRA] * (extra is not None), *trials]
    labels, views = journal.decide("audit size", lambda: _affordable(features, len(data), len(trials), clock.left))
    probe = Probe(features, data.sample(labels, derive(seed, 0)))
    control, stopwatch, verdicts = held_out_scores(probe, probe.anchor.fit), Clock(0), list[Verdict]()
    each = features.seconds_each * views * len(probe.data)
    most = journal.recall("audit arms") if journal.repeating else len(trials)
    for trial in trials[:most]:
        if not journal.repeating and clock.left < each:
            break
        announce(f"Auditing: {trial.op.name} ({len(verdicts) + 1} of {len(trials)})")
        rows = (
            probe.foreign(extra, most=max(_FEWEST_LABELS, features.most_views * labels), seed=derive(seed, 1))
            if trial is EXTRA and extra is not None
            else probe.copies(always(trial, blank), views * len(probe.data), seed=derive(seed, 2))
        )
        if rows is None:
            verdicts.append(Verdict.no_effect(trial))
            continue
        comparison = against_anchor(probe, probe.anchor.plain(rows))
        verdicts.append(Verdict(trial, comparison.verdict, comparison))
        each = stopwatch.used / sum(one.verdict != "no_effect" for one in verdicts)
    reached = journal.decide("audit arms", lambda: len(verdicts))
    for count, trial in enumerate(trials[reached:], reached + 2):
        verdicts.append(Verdict(trial, "not_tested", seconds_needed=_SLACK * max(count * each, clock.seconds)))
    method: dict[str, Any] = {"leave_one_out": True, "views": views}
    scores = Scores(*(part[None] for part in control))
    return Audit(verdicts, features.name, metric(data), probe.scored, method, scores)


def _affordable(features: Features, labels: int, trials: int, seconds: float) -> tuple[int, int]:
    """How many labels to audit on, and how many copies of each to make for one op."""
    copies = min(features.most_copies, seconds / _SLACK / (trials + 1) / max(features.seconds_each, 1e-9))
    labels = min(labels, int(np.clip(copies, _FEWEST_LABELS, _MOST_LABELS)))
    return labels, int(np.clip(copies // labels, 1, features.most_views))
