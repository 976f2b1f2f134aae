"""The lecture's ridge regression under invariant, mixing and composed transformations, against the gains it claims.

Rows are 8 Gaussian images of 8 × 8 pixels, of length about 1. β has length 1 and is symmetric under both mirrors,
F1 and F2, so they keep every label. Errors are exact expectations over the label noise; images and β are sampled.
"""

import numpy as np
import output
from output import BLACK, GREY, ORANGE, RED, SKY, mean_and_error, plus_minus, print_table

from safeaug import linear

SIDE, COUNT, PENALTY = 8, 8, 0.1
NOISES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
MIXUP_NOISE, MIXUP_PENALTIES = 0.1, (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_PIXELS = np.arange(SIDE**2).reshape(SIDE, SIDE)
MIRRORS = {"F1": _PIXELS[:, ::-1].ravel(), "F2": _PIXELS[::-1].ravel(), "F1F2": _PIXELS[::-1, ::-1].ravel()}
POLICIES = {"none": (), "mixup": None, "F1": ("F1",), "F1, F2": ("F1", "F2"), "F1, F2, F1F2": ("F1", "F2", "F1F2")}


def claimed_invariant_gain(X, beta, row):
    """Results 1 and 3: (β'u)²/n, where u is the part of the new row outside the span of X."""
    return float(beta @ (row - linear.interpolate(X, X @ row))) ** 2 / len(X)


def claimed_mixup_gain(X, beta, penalty):
    """Result 2: λ²‖Xβ‖²/n²."""
    return float(penalty**2 * np.square(X @ beta).sum() / len(X) ** 2)


def counterexamples():
    """The claimed least gain and the exact gain."""
    one, pair, half = np.array([[1, 0]]), np.array([[1, 0], [-1, 0]]), np.array([[0.5, 0.5]])

    def invariant(row, beta, noise):
        claim = claimed_invariant_gain(one, np.array(beta), np.array(row))
        return claim, linear.ridge_gain(one, beta, [row], penalty=0, noise=noise)

    return {
        "x = (1, 0), Fx = (0, 2), β = (2, 1), no noise": invariant((0, 2), (2, 1), 0),
        "x = (1, 0), Fx = (0, 1), β = (1, 1), noise 2": invariant((0, 1), (1, 1), 2),
        "rows ±e1 mixed equally, β = e1, λ = 1": (
            claimed_mixup_gain(pair, one[0], 1),
            linear.ridge_gain(pair, one[0], half @ pair, half, penalty=1, noise=0),
        ),
    }


def draw_problem(rng):
    beta = rng.normal(size=SIDE**2)
    beta = beta + sum(beta[order] for order in MIRRORS.values())
    return rng.normal(size=(COUNT, SIDE**2)) / SIDE, beta / np.linalg.norm(beta)


def draw_mixing(rng, count):
    """(count, n) weights: each row mixes two different images, in a uniform proportion."""
    weight = rng.uniform(size=(count, 1))
    return rng.permuted(np.hstack([weight, 1 - weight, np.zeros((count, COUNT - 2))]), axis=1)


def invariant_gains(X, beta, mirror):
    """(noises, 2): the exact and the claimed gain from one transformed row."""
    row = X[0, MIRRORS[mirror]]
    claim = claimed_invariant_gain(X, beta, row)
    return [(linear.ridge_gain(X, beta, [row], penalty=PENALTY, noise=noise), claim) for noise in NOISES]


def mixup_gains(X, beta, mixing):
    """(penalties, 2): the exact and the claimed gain from one mixup row."""
    return [
        (
            linear.ridge_gain(X, beta, mixing @ X, mixing, penalty=penalty, noise=MIXUP_NOISE),
            claimed_mixup_gain(X, beta, penalty),
        )
        for penalty in MIXUP_PENALTIES
    ]


def policy_errors(X, beta, mixing):
    """(noises, policies): the error when every row is transformed, or when the rows of `mixing` are added."""
    errors = []
    for mirrors in POLICIES.values():
        if mirrors is None:
            extra, sources = mixing @ X, mixing
        elif mirrors:
            extra = np.vstack([X[:, MIRRORS[name]] for name in mirrors])
            sources = np.tile(np.eye(len(X)), (len(mirrors), 1))
        else:
            extra, sources = (), None
        errors.append([linear.ridge_error(X, beta, extra, sources, penalty=PENALTY, noise=noise) for noise in NOISES])
    return np.transpose(errors)


def print_gains(title, name, levels, gains):
    rows = [
        [level, *map(plus_minus, *mean_and_error(gain)), f"{(gain[:, 0] >= gain[:, 1]).mean():.0%}"]
        for level, gain in zip(levels, gains.swapaxes(0, 1), strict=True)
    ]
    print_table(title, [name, "exact gain", "claimed least gain", "claim holds"], rows)


def plot(path, invariant, mixup, errors):
    figure, (left, middle, right) = output.panels(3, height=3.6)
    claim = {"color": GREY, "linestyle": "--", "label": "claimed least gain"}
    lines = {"color": ORANGE, "marker": "s", "markersize": 7}, {"color": BLACK, "marker": ".", "linestyle": ":"}
    for (name, gains), line in zip(invariant.items(), lines, strict=True):
        output.band(left, NOISES, *mean_and_error(gains[..., 0]), label=name, **line)
    output.band(left, NOISES, *mean_and_error(np.mean([*invariant.values()], axis=0)[..., 1]), **claim)
    left.set(title=f"One transformed row, λ = {PENALTY}", xlabel="label noise", ylabel="mean gain")

    output.band(middle, MIXUP_PENALTIES, *mean_and_error(mixup[..., 0]), color=SKY, marker="D", label="mixup")
    output.band(middle, MIXUP_PENALTIES, *mean_and_error(mixup[..., 1]), **claim)
    middle.set_yscale("symlog", linthresh=1e-3)
    middle.set(title=f"One mixup row, noise {MIXUP_NOISE}", xscale="log", xlabel="penalty λ")
    middle.set(ylabel="mean gain (linear within ±0.001)")

    lines = [output.ESTIMATORS["standard"] | {"zorder": 3}]
    lines += [{"color": colour, "marker": m} for colour, m in zip((SKY, ORANGE, RED, BLACK), "Dsvo", strict=True)]
    for name, error, line in zip(POLICIES, errors.transpose(2, 0, 1), lines, strict=True):
        output.band(right, NOISES, *mean_and_error(error), label=name, **line)
    right.set(title=f"Every row transformed, λ = {PENALTY}", xlabel="label noise", ylabel="mean error")
    for axes in (left, middle):
        axes.axhline(0, color=BLACK, linewidth=0.6)
    for axes in (left, middle, right):
        axes.legend()
    output.save(figure, path)


def main(argv=None):
    given = output.options(__doc__, argv, draws=500)
    rows = [[name, *gains] for name, gains in counterexamples().items()]
    print_table("The smallest counter-examples", ["case", "claimed least gain", "exact gain"], rows)

    rng = np.random.default_rng(given.seed)
    problems = [draw_problem(rng) for _ in range(given.draws)]
    invariant = {name: np.array([invariant_gains(*problem, name) for problem in problems]) for name in ("F1", "F1F2")}
    mixup = np.array([mixup_gains(*problem, draw_mixing(rng, 1)) for problem in problems])
    errors = np.array([policy_errors(*problem, draw_mixing(rng, COUNT)) for problem in problems])

    print(f"Below: mean ± standard error over {given.draws} draws\n")
    for name, gains in invariant.items():
        print_gains(f"One row transformed by {name}, λ = {PENALTY}", "noise", NOISES, gains)
    print_gains(f"One mixup row, noise {MIXUP_NOISE}", "λ", MIXUP_PENALTIES, mixup)
    rows = [[noise, *map(plus_minus, *mean_and_error(errors[:, i]))] for i, noise in enumerate(NOISES)]
    print_table(
        f"Error with every row transformed, or with {COUNT} mixup rows, λ = {PENALTY}", ["noise", *POLICIES], rows
    )
    with output.style():
        plot(given.out / "ridge.png", invariant, mixup, errors)


if __name__ == "__main__":
    main()
