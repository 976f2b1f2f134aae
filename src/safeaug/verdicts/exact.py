"""A probe's audit: each op's copies join the labels, and every label is scored by a fit that did without it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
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
from safeaug.verdicts.classes import class_harms
from safeaug.verdicts.intervals import Comparison, Interval, compare
from safeaug.verdicts.scores import Scores, score
from safeaug.verdicts.verdict import Audit, Verdict, together

_FEWEST_LABELS, _MOST_LABELS = 200, 20_000  # With fewer, more ops would be reached but none would get a verdict.
_SLACK = 1.2
_DRAWS = 3
_NEGLIGIBLE = 0.005  # Of the loss. Copies that hardly differ move it by a third of that, through the choice of penalty.


def metric(data: Dataset) -> str:
    return "calibrated Brier score" if data.classes else "relative mean squared error"


def held_out_scores(probe: Probe, fit: Fit) -> Scores:
    return score(probe.calibrated(fit)[1], probe.scored.labels, 1)


def baseline_scores(probe: Probe) -> Scores:
    return held_out_scores(probe, probe.anchor.fit)


def compared(data: Dataset, ours: Scores, theirs: Scores, runs: np.ndarray | None = None) -> Comparison:
    return compare(ours, theirs, data.groups, runs, squared=not data.classes)


def against(probe: Probe, fit: Fit, control: Fit) -> Comparison:
    ours, theirs = (Scores(*probe.importance * _marks(probe, one)[:2]) for one in (fit, control))
    return compared(probe.scored, ours, theirs)


def judge(probe: Probe, trial: Trial, rows: Extra | None) -> Verdict:
    """The verdict on plain training with `rows`, which no chance had a part in."""
    if rows is None:
        return Verdict.no_effect(trial)
    comparison = against(probe, probe.anchor.plain(rows), probe.anchor.fit)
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
    in_time = seconds / max(features.seconds_each, 1e-9)
    most = int(np.clip(min(in_time, features.most_copies), _FEWEST_LABELS, _MOST_LABELS))
    labels = journal.decide("audit labels", lambda: min(len(data), most))
    probe = Probe(features, data.smaller_task(labels, derive(seed, 0)))
    copies = min(in_time / _DRAWS, probe.copies_within(seconds / _DRAWS))
    draws = journal.decide("audit draws", lambda: _DRAWS if copies >= labels else 1)
    copies = min(copies, features.most_copies)
    views = journal.decide("audit views", lambda: int(np.clip(copies // labels, 1, features.most_views)))

    def arm(trial: Trial) -> np.ndarray:
        """The `_marks` of each draw, or none if the op changes nothing."""
        policy, count = trial.augmentation(blank, always=True), views * len(probe.data)
        if (first := probe.copies(policy, count, seed=derive(seed, 2))) is None:
            return np.empty(0)
        others = (probe.copies(policy, count, seed=derive(seed, 3 + draw)) for draw in range(draws - 1))
        fits = (probe.anchor.plain(rows) if rows else probe.anchor.fit for rows in chain([first], others))
        return np.stack([_marks(probe, fit) for fit in fits])

    arms = journal.keep_each({f"audit arm {at}": partial(arm, trial) for at, trial in enumerate(trials)})
    stopwatch, verdicts, each = Clock(0), list[Verdict](), features.seconds_each * draws * views * len(probe.data)
    for at, trial in enumerate(trials):
        if not journal.decide(f"time for audit arm {at}", partial(bool, clock.left >= each)):
            break
        announce(f"Auditing: {trial.op.name} ({at + 1} of {len(trials)})")
        verdicts.append(_verdict(probe, trial, next(arms)))
        if fitted := sum(one.verdict != "no_effect" for one in verdicts):
            each = stopwatch.used / fitted
    for count, trial in enumerate(trials[len(verdicts) :], len(verdicts) + 2):
        verdicts.append(Verdict(trial, "not_tested", seconds_needed=_SLACK * max(count * each, clock.seconds)))
    method: dict[str, Any] = {"leave_one_out": True, "views": views, "draws": draws}
    scores = Scores(*(part[None] for part in baseline_scores(probe)))
    verdicts = together(verdicts, len(data.classes))
    return Audit(verdicts, features.name, metric(data), probe.scored, method, scores, probe.importance)


def _marks(probe: Probe, fit: Fit) -> np.ndarray:
    """(3, scored): the held-out scores, and the guesses."""
    outputs = probe.calibrated(fit)[1]
    return np.stack([*score(outputs, probe.scored.labels, 1), outputs.argmax(1)])


def _verdict(probe: Probe, trial: Trial, marks: np.ndarray) -> Verdict:
    """From each draw's `marks`. The interval adds the variance between draws to that between examples.

    A single draw cannot show its luck. That was measured to be about as large as the examples', so theirs counts twice.
    """
    if not len(marks):
        return Verdict.no_effect(trial)
    data, ours, theirs = probe.scored, marks.swapaxes(0, 1), _marks(probe, probe.anchor.fit)
    runs = np.indices((len(marks), len(data)))[0] if len(marks) > 1 else data.groups[None]
    new, control = (Scores(*probe.importance * one[:2]) for one in (ours, theirs))
    comparison = compared(data, new, control, runs)
    value, _, high = comparison.change
    half = float(np.hypot(high - value, _NEGLIGIBLE * (theirs[0].mean() if data.classes else 1)))
    comparison = comparison._replace(change=Interval(value, value - half, value + half))
    harms = class_harms(data, Scores(*ours[:2]), Scores(*theirs[:2]), ours[2].astype(int), theirs[2].astype(int))
    return Verdict(trial, comparison.verdict, comparison, classes=harms)
