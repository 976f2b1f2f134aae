"""The tables and the figure of `robust.py`."""

from collections import defaultdict

import numpy as np
import output
from robust_sizes import ADVERSARIAL, CONTROL, RST, STANDARD, TAUGHT, XREG

LINES = {
    ADVERSARIAL: {**output.ESTIMATORS["augmented"], "marker": "o"},
    XREG: {**output.ESTIMATORS["X-regularized"], "marker": "s"},
    RST: {"color": output.PURPLE, "linestyle": "-", "marker": "^"},
    CONTROL: {"color": output.GREY, "linestyle": ":", "marker": "D"},
}


def report(table, sweeps, done, figure):
    """Print what `done` holds of these cells, and plot the table."""
    print(f"\n{sum(cell in done for cell in table)} of {len(table)} cells, on", *{r["machine"] for r in done.values()})
    if table[0].validation:
        _print_cells("Validation error, %", table, done, ["labels", "unlabeled_weight", "clean_weight", "soft", "keep"])
        return
    groups = defaultdict(dict)
    for cell in sorted(filter(done.__contains__, table), key=lambda cell: cell.labels):
        teacher = done.get(cell.teacher, {"passes": np.nan})["passes"] if cell.method in TAUGHT else 0
        groups[cell.labels, cell.method][cell.seed] = {**done[cell], "steps": cell.steps, "teacher": teacher}
    rows = [
        [
            f"{labels:,}",
            method,
            len(runs),
            *_costs(runs),
            *(_spread(_of(runs, key)) for key in ("error", "robust_error")),
        ]
        for (labels, method), runs in groups.items()
    ]
    header = ["labels", "method", "seeds", "steps", "million passes", "clean", "robust"]
    output.print_table("Test error, %: mean ± standard deviation over seeds", header, rows)

    def gap(labels, method, other, key):
        """Differences in points, between models of the same seed and so of the same labels."""
        own, others = groups.get((labels, method), {}), groups.get((labels, other), {})
        return 100 * np.array([own[seed][key] - others[seed][key] for seed in own if seed in others])

    counts = sorted({labels for labels, _ in groups})
    pairs = [(STANDARD, "error"), (CONTROL, "error"), (ADVERSARIAL, "robust_error")]
    rows = []
    for labels in (labels for labels in counts if len(gap(labels, XREG, STANDARD, "error"))):
        relative = gap(labels, XREG, STANDARD, "error").mean() / _of(groups[labels, STANDARD], "error").mean()
        rows.append([f"{labels:,}", f"{relative:+.0%}", *(_spread(gap(labels, XREG, *pair), "+") for pair in pairs)])
    header = ["labels", "clean, relative to standard", "clean − standard", "clean − control", "robust − adversarial"]
    output.print_table("X-regularized against the others, in points", header, rows)
    _print_cells("Sweeps, one seed: test error, %", sweeps, done, ["labels", "threat", "strength"])
    with output.style():
        _plot(figure, counts, gap)


def _plot(path, counts, gap):
    figure, panels = output.panels(2, height=3.6)
    for axes, other, key, name in zip(
        panels, (STANDARD, ADVERSARIAL), ("error", "robust_error"), ("Clean", "Robust"), strict=True
    ):
        axes.axhline(0, color=output.BLACK, linewidth=0.6)
        for method in LINES if other == STANDARD else (XREG, RST):
            gaps = {labels: values for labels in counts if len(values := gap(labels, method, other, key))}
            axes.plot(list(gaps), [values.mean() for values in gaps.values()], label=method, **LINES[method])
            for labels, values in gaps.items():
                axes.plot([labels] * len(values), values, "_", color=LINES[method]["color"], markersize=9)
        axes.set(title=f"{name} error, minus {other} training's", xscale="log", xlabel="labels (a dash for each seed)")
        axes.set(ylabel="points")
        axes.set_xticks(counts, [f"{labels:,}" for labels in counts])
        axes.minorticks_off()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(LINES))
    path.parent.mkdir(parents=True, exist_ok=True)
    output.save(figure, path)


def _print_cells(title, cells, done, fields):
    rows = [
        [cell.method, *(getattr(cell, field) for field in fields)]
        + [f"{100 * done[cell][key]:.1f}" for key in ("error", "robust_error")]
        for cell in cells
        if cell in done
    ]
    if rows:
        output.print_table(title, ["method", *fields, "clean", "robust"], rows)


def _costs(runs):
    run = next(iter(runs.values()))
    return f"{run['steps']:,}", f"{(run['passes'] + run['teacher']) / 1e6:.1f}"


def _of(runs, key):
    return 100 * np.array([run[key] for run in runs.values()])


def _spread(values, sign=""):
    if not len(values):
        return "not run"
    return f"{values.mean():{sign}.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")
