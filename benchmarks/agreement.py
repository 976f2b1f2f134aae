"""Scores an audit against the effects that retraining in full shows on a large test set."""

import numpy as np
from record import table

CLEAR = 3  # Standard errors.


def brier(run, inputs, labels):
    """Each test example's Brier score."""
    return np.square(run.predict_proba(inputs) - np.equal.outer(np.asarray(labels, str), run.classes)).sum(1)


def true_effect(losses, control, labels):
    """From (seeds, test examples) losses with an op and without; `control` may be one row.

    `paired_error` is the standard error of one paired comparison on so many `labels`.
    """
    changes = np.asarray(losses) - np.asarray(control)
    return {
        "change": changes.mean(),
        "seed_spread": changes.mean(1).std(ddof=1),
        "paired_error": np.sqrt(changes.var(1, ddof=1).mean() / labels),
    }


def agreement(pairs, placebos, audit_seconds, refit_seconds):
    """The four criteria, as a Markdown table.

    `pairs` has an entry of a result's `verdicts` with its `true_effect`, for each op and repeat. `placebos` has the
    placebo's verdict in each repeat. `refit_seconds` is the cost of refitting for each op on the audit's folds.
    """
    pairs = [(one, true) for one, true in pairs if one["verdict"] != "no_effect"]
    clear = [(one, true) for one, true in pairs if abs(true["change"]) > CLEAR * true["paired_error"]]
    signs = np.array(
        [{"hurts": 1, "helps": -1}.get(one["verdict"], 0) * np.sign(true["change"]) for one, true in clear]
    )
    covered = [one["low"] is not None and one["low"] <= true["change"] <= one["high"] for one, true in pairs]
    fooled, cost = [verdict in ("helps", "hurts") for verdict in placebos], audit_seconds / refit_seconds

    def row(name, marks, least=0, most=1):
        met = "not measured" if not len(marks) else "yes" if least <= np.mean(marks) <= most else "no"
        return [
            name,
            f"{np.sum(marks, dtype=int)} of {len(marks)}",
            f"≥ {least:.0%}" if least else f"≤ {most:.0%}",
            met,
        ]

    rows = [
        row("Clear effects found", signs > 0, least=0.8),
        row("Clear effects given the wrong sign", signs < 0, most=0),
        row("Intervals that cover the true effect", covered, least=0.85),
        row("Verdicts on the placebo", fooled, most=0.05),
        ["Cost, as a share of refitting", f"{cost:.2g}", "≤ 0.2", "yes" if cost <= 0.2 else "no"],
    ]
    return table(["criterion", "measured", "target", "met"], rows)


def effects(pairs):
    """Each op's true effect beside the audit's interval, times 1,000, as a Markdown table."""
    rows = [
        [
            f"{one['op']}:{one['magnitude']:g}",
            f"{1000 * true['change']:+.1f} ± {1000 * true['seed_spread']:.1f}",
            f"{true['change'] / true['paired_error']:+.1f}",
            "" if one["low"] is None else f"{1000 * one['low']:+.1f} to {1000 * one['high']:+.1f}",
            one["verdict"],
        ]
        for one, true in pairs
        if one["verdict"] != "no_effect"
    ]
    return table(["op", "true change", "in standard errors", "audit", "verdict"], rows)
