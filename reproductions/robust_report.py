"""The tables and the figure of `robust.py`."""

import numpy as np
import output
from robust_sizes import ADVERSARIAL, CONTROL, LONG, RST, STANDARD, XREG
from study import grouped, of, spread

LINES = {
    ADVERSARIAL: {**output.ESTIMATORS["augmented"], "marker": "o"},
    XREG: {**output.ESTIMATORS["X-regularized"], "marker": "s"},
    RST: {"color": output.PURPLE, "linestyle": "-", "marker": "^"},
    CONTROL: {"color": output.GREY, "linestyle": ":", "marker": "D"},
}


def report(done, figure):
    def errors(runs):
        return [spread(of(runs, key)) for key in ("error", "robust_error")]

    if next(iter(done)).validation:
        fields = "labels", "method", "steps", "unlabeled_weight", "clean_weight", "soft", "keep", "onward"
        rows = [[*key, *errors(runs)] for key, runs in grouped(done, *fields).items()]
        output.print_table("Validation error, %", [*fields, "clean", "robust"], rows)
        return
    table = {cell: result for cell, result in done.items() if (cell.threat, cell.strength) == ("linf", 2)}
    groups = dict(sorted(grouped(table, "labels", "method").items(), key=lambda item: item[0][0]))
    rows = [
        [f"{labels:,}", method, len(runs), f"{of(runs, 'passes', 1e-6)[0]:.2f}", *errors(runs)]
        for (labels, method), runs in groups.items()
    ]
    header = ["labels", "method", "seeds", "million passes", "clean", "robust"]
    output.print_table("Test error, %: mean ± standard deviation over seeds", header, rows)

    def gap(labels, method, other, key):
        """Differences in points, between models of the same seed and so of the same labels."""
        own, others = groups.get((labels, method), {}), groups.get((labels, other), {})
        return 100 * np.array([own[seed][key] - others[seed][key] for seed in own if seed in others])

    counts, rows = sorted({labels for labels, _ in groups}), []
    pairs = [(STANDARD, "error"), (LONG, "error"), (CONTROL, "error"), (ADVERSARIAL, "robust_error")]
    for labels in (labels for labels in counts if len(gap(labels, XREG, STANDARD, "error"))):
        relative = gap(labels, XREG, STANDARD, "error").mean() / of(groups[labels, STANDARD], "error").mean()
        rows.append([f"{labels:,}", f"{relative:+.0%}", *(spread(gap(labels, XREG, *pair), "+.1f") for pair in pairs)])
    header = [
        "labels",
        "clean, relative to standard",
        "clean − standard",
        "clean − full cost",
        "clean − control",
        "robust − adversarial",
    ]
    output.print_table("X-regularized against the others, in points", header, rows)

    swept = {(cell.labels, cell.seed) for cell in done if cell not in table}
    sweeps = grouped(
        {cell: done[cell] for cell in done if (cell.labels, cell.seed) in swept}, "threat", "strength", "method"
    )
    methods, rows = (STANDARD, ADVERSARIAL, XREG), []
    for threat, strength in sorted({key[:2] for key in sweeps}):
        title = f"{strength:g}/255" if threat == "linf" else f"{strength:g}°"
        rows.append([title, *(" / ".join(errors(sweeps.get((threat, strength, one), {}))) for one in methods)])
    output.print_table("Sweeps, one seed: clean / robust test error, %", ["threat", *methods], rows)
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
    output.save(figure, path)
