"""When extra rows raise or lower the variance of the least-norm fit. The noise has standard deviation 1."""

import numpy as np
import output
from matplotlib.patches import Patch
from output import BLACK, ESTIMATORS, PALE, RED, print_table

from safeaug import linear

CORRELATED = np.array([[1, 0.8], [0.8, 1]])
KINDS = ("in the span", "orthogonal", "mixed")
REPEATS = np.arange(1, 21)


def fresh(standard, extra, covariance=None):
    """The variance before and after, with independent noise on every label. Σ is the identity by default."""
    covariance = np.eye(len(standard[0])) if covariance is None else covariance
    return linear.diagnose(standard, extra, covariance=covariance).variance[:2]


def copied(standard, repeats):
    """The same, for Σ = I, when the first row is repeated with its label. With θ* = 0 all error is variance."""
    zero, sources = np.zeros(len(standard[0])), np.eye(len(standard))[[0] * repeats]
    before = linear.ridge_error(standard, zero, penalty=0, noise=1)
    return before, linear.ridge_error(standard, zero, sources @ standard, sources, penalty=0, noise=1)


def cases():
    one, two = [[1, 0]], [[1], [1]]
    return {
        "(1, 0) and (1, 0), in the span": fresh(one, [[1, 0]]),
        "(1, 0) and (0, 1), orthogonal": fresh(one, [[0, 1]]),
        "(1, 0) and (1, 1), mixed": fresh(one, [[1, 1]]),
        "(1, 0) and (2, 3), mixed, correlation 0.8": fresh(one, [[2, 3]], CORRELATED),
        "(1, 0) and 100 times (1, 1)": fresh(one, [[1, 1]] * 100),
        "(1), (1) and (1) with a fresh label": fresh(two, [[1]]),
        "(1), (1) and (1) with a copied label": copied(two, 1),
    }


def sampled_ratios(rng, draws, *, columns=10, count=5):
    """(draws, kinds) of variance after / before, for one extra row. Rows are Gaussian and Σ is Wishart.

    The mixed row is the sum of the other two.
    """
    ratios = []
    for _ in range(draws):
        standard, root = rng.normal(size=(count, columns)), rng.normal(size=(columns, columns))
        row = rng.normal(size=columns)
        inside = linear.interpolate(standard, standard @ row)
        found = (fresh(standard, [extra], root.T @ root) for extra in (inside, row - inside, row))
        ratios.append([after / before for before, after in found])
    return np.array(ratios)


def plot(path):
    figure, (plane, mixed, repeated) = output.panels(3, height=3.6)
    grid = np.linspace(-4, 4, 200)
    points = np.stack(np.meshgrid(grid, grid), axis=-1)
    change = linear.score_candidates([[1, 0]], points.reshape(-1, 2), covariance=CORRELATED).variance_change
    change = change.reshape(points.shape[:2])
    plane.contourf(grid, grid, change, [change.min(), 0, change.max()], colors=[PALE, RED])
    # The span has no area, so the grid misses it.
    along = linear.score_candidates([[1, 0]], grid[:, None] * [1, 0], covariance=CORRELATED).variance_change
    plane.plot(grid, np.where(along < 0, 0, np.nan), color=PALE, linewidth=2.5)
    plane.set(title="One row added to (1, 0),\nwith correlation 0.8 in Σ", xlabel="row along e1", ylabel="row along e2")
    keys = Patch(color=PALE, label="variance falls"), Patch(color=RED, label="variance rises")
    plane.legend(handles=keys, loc="lower right", frameon=True, framealpha=1, handlelength=1)

    before, after = np.transpose([fresh([[1, 0]], [[1, 1]] * r) for r in REPEATS])
    mixed.plot(REPEATS, after, marker="o", label="fresh labels", **ESTIMATORS["augmented"])
    mixed.plot(REPEATS, before, label="standard", **ESTIMATORS["standard"])
    mixed.set(title="The row (1, 1)\nadded to (1, 0)", ylim=(0, 3.2))

    before, after = np.transpose([fresh([[1], [1]], [[1]] * r) for r in REPEATS])
    reused = [copied([[1], [1]], r)[1] for r in REPEATS]
    repeated.plot(REPEATS, reused, color=BLACK, marker="s", label="copied label")
    repeated.plot(REPEATS, before, label="standard", **ESTIMATORS["standard"])
    repeated.plot(REPEATS, after, marker="o", label="fresh labels", **ESTIMATORS["augmented"])
    repeated.set(title="The row (1)\nadded to (1), (1)", ylim=(0, 1))
    for axes, corner in ((mixed, "lower right"), (repeated, (0.45, 0.19))):
        axes.set(xlabel="times added", ylabel="variance", xticks=[1, 5, 10, 15, 20])
        axes.legend(loc=corner)
    output.save(figure, path)


def main(argv=None):
    given = output.options(__doc__, argv, draws=2000)
    rows = [[name, *variances] for name, variances in cases().items()]
    print_table("Variance, with Σ = I unless stated", ["standard and extra rows", "before", "after"], rows)
    ratios = sampled_ratios(np.random.default_rng(given.seed), given.draws)
    rows = [
        [kind, f"{(ratio > 1).mean():.1%}", *np.quantile(ratio, [0.05, 0.5, 0.95])]
        for kind, ratio in zip(KINDS, ratios.T, strict=True)
    ]
    title = f"Variance after / before for one extra row, over {given.draws} random problems"
    print_table(title, ["extra row", "above 1", "5th percentile", "median", "95th percentile"], rows)
    with output.style():
        plot(given.out / "variance.png")


if __name__ == "__main__":
    main()
