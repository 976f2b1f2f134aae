"""The paper's spline staircase: fits, single points, eigenfunctions, learning curves and the ratio of Theorem 4."""

import numpy as np
import output
from long_staircase import LongStaircase
from output import BLACK, ESTIMATORS, GREY, ORANGE, SKY, plus_minus, print_table
from staircase import COMMON_STAIRS, PENALTIES, Staircase

STANDARD = np.arange(float(COMMON_STAIRS))
EXTRA = STANDARD + 0.5
COUNTS = (10, 22, 50, 100, 200, 500, 1000)
SIZES = (8, 16, 32, 64, 128, 256)
ROUNDING = 1e-12


def three_fits(out):
    problems = {penalty: Staircase(penalty=penalty) for penalty in PENALTIES}
    rows = [[name, *map(problem.risk, problem.fits(STANDARD, EXTRA))] for name, problem in problems.items()]
    print_table("Risk of each fit, δ = 0.1", ["penalty", *ESTIMATORS], rows)

    problem = problems["integral"]
    t, labels = np.linspace(0, problem.inputs[-1], 400), np.floor(problem.inputs)
    figure, panels = output.panels(3, sharey=True)
    for axes, (name, line), theta in zip(panels, ESTIMATORS.items(), problem.fits(STANDARD, EXTRA), strict=True):
        axes.plot(t, problem.features(t) @ theta, color=line["color"])
        axes.plot(problem.inputs, labels, ".", color=GREY, label="test inputs")
        axes.plot(STANDARD, STANDARD, "o", color=BLACK, markersize=6, label="standard inputs")
        if name != "standard":
            axes.plot(EXTRA, STANDARD, "s", color=BLACK, markerfacecolor="white", markersize=6, label="extra inputs")
        axes.set(title=f"{name}: risk {problem.risk(theta):.3g}", xlabel="input t")
    panels[0].set(ylabel="f(t)")
    panels[1].legend(loc="upper left")
    output.save(figure, out / "spline_fits.png")


def single_points(out):
    inputs = Staircase().inputs
    changes = [Staircase(penalty=penalty).single_point_changes(STANDARD) for penalty in PENALTIES]
    rows = [*zip(inputs[1::2], *(change[1::2] for change in changes), strict=True)]
    rows.append(["any integer, at most", *(abs(change[::2]).max() for change in changes)])
    print_table("Change in risk from adding one input", ["t", *PENALTIES], rows)

    figure, axes = output.panels(1, height=3)
    axes.axvspan(-0.25, COMMON_STAIRS - 0.25, color=GREY, alpha=0.12, linewidth=0, label="common stairs")
    for name, change, shift, colour in zip(PENALTIES, changes, (-0.1, 0.1), (BLACK, ORANGE), strict=True):
        axes.bar(inputs + shift, change, width=0.2, color=colour, label=f"penalty: {name}")
    axes.set(xticks=inputs, xlim=(-0.25, inputs[-1] + 0.3), xlabel="the one input added", ylabel="change in risk")
    axes.set_xticklabels([f"{t:g}" for t in inputs])
    axes.legend()
    output.save(figure, out / "spline_single_points.png")


def eigenfunctions(out, shown=4):
    problem = Staircase()
    found = problem.spectrum(standard=[0, 1], candidates=[1.5, 5])
    index = np.arange(1, len(found.functions) + 1)
    signs = np.sign(found.functions @ problem.features(problem.inputs).T)
    crossings = (np.diff(signs) != 0).sum(1)
    print(f"Sign changes of eigenfunctions 1 to {index[-1]}:", *crossings)
    print(f"Length of q1 and q2 outside the span of inputs 0 and 1: {found.unseen[0]:.2g}, {found.unseen[1]:.2g}\n")
    rows = [[name, *(f"{part.sum():.1%}" for part in np.split(share, [5, 10]))] for name, share in found.shares.items()]
    print_table("Where the part outside that span lies", ["vector", "q1 to q5", "q6 to q10", "q11 to q20"], rows)

    figure, (left, right) = output.panels(2)
    t = np.linspace(0, problem.inputs[-1], 400)
    curves = signs[:, :1] * found.functions @ problem.features(t).T
    curves /= abs(curves).max(1, keepdims=True)
    picked = [*range(shown), 9, len(index) - 1]
    for level, i in enumerate(picked):
        left.axhline(-level, color=GREY, linewidth=0.5)
        left.plot(t, 0.42 * curves[i] - level, color=BLACK, linewidth=1.4)
    left.set_yticks(-np.arange(len(picked)), [f"q{i + 1}" for i in picked])
    left.set(title="Eigenfunctions of Σ, each scaled to one height", xlabel="input t")
    for (name, share), colour, marker in zip(found.shares.items(), (BLACK, ORANGE, SKY), "os^", strict=True):
        right.plot(index, np.sqrt(share), color=colour, marker=marker, label=name)
    right.set(title="What inputs 0 and 1 leave unseen", xticks=[1, 5, 10, 15, 20], ylabel="size of the component")
    right.set(xlabel="eigenfunction, from global to local")
    right.legend(loc="upper center")
    output.save(figure, out / "spline_eigenfunctions.png")


def learning_curves(out, rng, draws, deltas=(0.01, 0.1, 0.5)):
    risks = {(delta, n): Staircase(delta).sampled_risks(rng, n, draws) for delta in deltas for n in COUNTS}
    hurt = {key: (risk[:, 1:] > risk[:, :1] + ROUNDING).sum(0) for key, risk in risks.items()}
    rows = [[*key, *map(plus_minus, *output.mean_and_error(risk)), *hurt[key]] for key, risk in risks.items()]
    header = ["δ", "n", *ESTIMATORS, "augmented worse", "X-regularized worse"]
    print_table(f"Mean risk ± standard error over {draws} draws, and how many were worse than standard", header, rows)

    figure, (left, right) = output.panels(2)
    means, errors = output.mean_and_error(np.stack([risks[deltas[0], n] for n in COUNTS], axis=1))
    for (name, line), mean, error in zip(ESTIMATORS.items(), means.T, errors.T, strict=True):
        output.band(left, COUNTS, mean, error, marker="o", label=name, **line)
    left.set_yscale("symlog", linthresh=1e-3, linscale=0.5)
    left.set(title=f"Learning curves, δ = {deltas[0]}", ylabel="mean risk (linear below 0.001)", ylim=(-1e-4, 2))
    for delta, colour, marker in zip(deltas, (BLACK, ORANGE, SKY), "os^", strict=True):
        share = np.array([hurt[delta, n][0] for n in COUNTS]) / draws
        error = np.sqrt(share * (1 - share) / draws)
        output.band(right, COUNTS, 100 * share, 100 * error, color=colour, marker=marker, label=f"δ = {delta}")
    right.set(title="How often augmentation raises the risk", ylabel="% of draws")
    for axes in (left, right):
        _log_x(axes, COUNTS, "standard inputs n")
        axes.legend()
    output.save(figure, out / "spline_learning_curves.png")


def growth(out, rng, draws):
    standard, standard_error = np.transpose([LongStaircase(s).standard_risk(rng, draws) for s in SIZES])
    augmented, augmented_error = np.transpose([LongStaircase(s).augmented_risk(rng, draws) for s in SIZES])
    s, ratio = np.array(SIZES, dtype=float), augmented / standard
    relative = np.hypot(standard_error / standard, augmented_error / augmented)
    columns = (
        map(plus_minus, standard * s**3, standard_error * s**3),
        map(plus_minus, augmented / s, augmented_error / s),
        map(plus_minus, ratio / s**4, ratio * relative / s**4),
    )
    title = f"Theorem 4: mean risk ± standard error, over {draws} draws"
    print_table(title, ["s", "standard × s³", "augmented / s", "ratio / s⁴"], zip(SIZES, *columns, strict=True))
    (power, _), spread = np.polyfit(np.log(s), np.log(ratio), 1, w=1 / relative, cov="unscaled")
    print(f"The ratio grows as s to the power {power:.2f} ± {np.sqrt(spread[0, 0]):.2f}\n")

    figure, (left, right) = output.panels(2)
    output.band(left, s, standard, standard_error, marker="o", label="standard", **ESTIMATORS["standard"])
    output.band(left, s, augmented, augmented_error, marker="o", label="augmented", **ESTIMATORS["augmented"])
    left.set(title="Expected risk, n = s", ylabel="risk", yscale="log")
    output.band(right, s, ratio, ratio * relative, color=BLACK, marker="o", label=f"measured: power {power:.2f}")
    right.plot(s, ratio[0] * (s / s[0]) ** 4, ":", color=ORANGE, label="growth as s⁴")
    right.plot(s, ratio[0] * (s / s[0]) ** 2, "--", color=GREY, label="growth as s² (Theorem 4)")
    right.set(title="Augmented risk / standard risk", ylabel="ratio", yscale="log")
    for axes in (left, right):
        _log_x(axes, SIZES, "stairs s")
        axes.legend()
    output.save(figure, out / "spline_growth.png")


def _log_x(axes, ticks, label):
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()


def main(argv=None):
    given = output.options(__doc__, argv, draws=1000)
    rng = np.random.default_rng(given.seed)
    with output.style():
        three_fits(given.out)
        single_points(given.out)
        eigenfunctions(given.out)
        learning_curves(given.out, rng, given.draws)
        growth(given.out, rng, given.draws)


if __name__ == "__main__":
    main()
