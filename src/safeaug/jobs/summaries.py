"""Measurements in the form that `result.json` holds."""

from typing import Any

import numpy as np

from safeaug.core.budget import format_budget
from safeaug.core.dataset import Dataset
from safeaug.verdicts.classes import ClassHarm
from safeaug.verdicts.intervals import LEVEL, Comparison, error_rate, mean_square
from safeaug.verdicts.verdict import Audit, Verdict


def errors(
    wrong: np.ndarray, data: Dataset, baseline_wrong: np.ndarray | None = None, importance: np.ndarray | None = None
) -> dict[str, Any]:
    """The error with its interval, the mean of the classes' errors, and each class's; and the baseline's if given.

    Without classes, `wrong` holds squared errors. `importance` weighs the examples of an uneven sample.
    """
    models = {"error": wrong} if baseline_wrong is None else {"error": wrong, "baseline_error": baseline_wrong}
    weights = np.ones(len(data)) if importance is None else importance
    _, low, high = (error_rate if data.classes else mean_square)(weights * wrong, data.groups)
    overall = {**{key: float((weights * marks).mean()) for key, marks in models.items()}, "low": low, "high": high}
    if not data.classes:
        variance = float(data.labels.var())
        return {**overall, "balanced_error": None, "variance": variance, "count": len(data), "per_class": []}
    counts = np.bincount(data.labels)
    present = counts.nonzero()[0]
    rates = {key: np.bincount(data.labels, marks)[present] / counts[present] for key, marks in models.items()}
    return {
        **overall,
        "balanced_error": float(rates["error"].mean()),
        "count": len(data),
        "per_class": [
            {"class": data.classes[label], "count": int(counts[label]), **{key: float(rates[key][at]) for key in rates}}
            for at, label in enumerate(present)
        ],
    }


def changes(comparison: Comparison | None, metric: str) -> dict[str, Any]:
    """A paired comparison: `change` in `metric` and `error_change` in the error, each with its interval."""
    keys = ("change", "low", "high", "error_change", "error_low", "error_high")
    values = [None] * 6 if comparison is None else [*comparison.change, *comparison.error_change]
    verdict = {} if comparison is None else {"verdict": comparison.verdict}
    return {**verdict, "metric": metric, **dict(zip(keys, values, strict=True))}


def audit_summary(found: Audit, *, before: float, share: float) -> dict[str, Any]:
    """The audit's part of a result. It began `before` seconds into the job, with a `share` of the time left."""

    def harm_entry(harm: ClassHarm) -> dict[str, Any]:
        taken_for = found.data.classes[harm.taken_for]
        confusion = {"taken_for": taken_for, "confusion": harm.confusion[1], "control_confusion": harm.confusion[0]}
        return {"class": found.data.classes[harm.label], **changes(harm.comparison, found.metric), **confusion}

    def sparing_entry(verdict: Verdict) -> dict[str, Any]:
        return {"spares": list(verdict.trial.spares), **changes(verdict.comparison, found.metric)}

    def entry(verdict: Verdict) -> dict[str, Any]:
        trial, needed = verdict.trial, verdict.seconds_needed
        return {
            "op": trial.op.name,
            "magnitude": trial.magnitude,
            "probability": trial.step.probability,
            "description": trial.op.describe(trial.magnitude),
            "learner": found.learner,
            **changes(verdict.comparison, found.metric),
            "verdict": verdict.verdict,
            "classes": [harm_entry(harm) for harm in verdict.classes],
            **({} if verdict.sparing is None else {"sparing": sparing_entry(verdict.sparing)}),
            **({} if verdict.ensemble is None else {"ensemble": verdict.ensemble._asdict()}),
            **({} if needed is None else {"budget_needed": format_budget(1.1 * (before + needed / share))}),
        }

    method = {"labels": len(found.data), **found.method, "level": LEVEL}
    control = found.control and errors(found.control.error.mean(0), found.data, importance=found.importance)
    summary = {"learner": found.learner, **method, "control": control}
    summary |= {} if found.ensemble is None else {"ensemble": found.ensemble._asdict()}
    return {"verdicts": list(map(entry, found.verdicts)), "audit": summary}
