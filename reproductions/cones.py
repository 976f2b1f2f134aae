"""The paper's example in three dimensions, and its cones of safe directions.

The standard row is e3 and Σ = diag(1, λ2, 1), so everything happens in the plane of e1 and e2.
"""

from functools import partial

import numpy as np
import output
from matplotlib.patches import Circle, Patch, Wedge
from output import BLACK, ESTIMATORS, PALE, RED, print_table
from scipy.optimize import brentq

from safeaug import linear

STANDARD, EXTRA, TRUTH = (0, 0, 1), (1, 1, 0), (1, 0, 0)
SKEWS = (1, 4, 25)


def diagnosis(skew, *, extra=EXTRA, theta=TRUTH):
    return linear.diagnose([STANDARD], [extra], covariance=np.diag([1, skew, 1]), theta=theta)


def bias_change(skew, turning, degrees):
    """With the vector named by `turning`, "extra" or "theta", at that angle from e1."""
    angle = np.radians(degrees)
    return diagnosis(skew, **{turning: (np.cos(angle), np.sin(angle), 0)}).bias_change


def harmful_arcs(skew, turning):
    """(from, to) in degrees, for each range of directions that raises the bias. The opposite directions do too."""
    change = partial(bias_change, skew, turning)
    # Start where it is safe, so that edges come in pairs. Half degrees miss the angles at which it only touches 0.
    half_turn = np.arange(-89.5, 90)
    grid = min(half_turn, key=change) + np.arange(181)
    hurts = np.array([change(degrees) > 0 for degrees in grid])
    arcs = np.reshape([brentq(change, grid[i], grid[i + 1]) for i in np.flatnonzero(np.diff(hurts))], (-1, 2))
    return arcs - 180 * np.floor((arcs[:, :1] + 90) / 180)


def share(arcs):
    return float(np.diff(arcs).sum() / 180)


def draw(axes, arcs, fixed, name):
    axes.add_patch(Circle((0, 0), 1, color=PALE, linewidth=0))
    for start, end in (*arcs, *arcs + 180):
        axes.add_patch(Wedge((0, 0), 1, start, end, color=RED, linewidth=0))
    tip = np.array(fixed[:2]) / np.linalg.norm(fixed)
    axes.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "-|>", "color": BLACK, "linewidth": 1.8, "shrinkA": 0})
    axes.text(*1.05 * tip, name, verticalalignment="center")
    axes.set(xlim=(-1.1, 1.4), ylim=(-1.1, 1.1), aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])


def main(argv=None):
    given = output.options(__doc__, argv)
    rows = [[theta, *diagnosis(4, theta=theta).bias] for theta in (TRUTH, (0, 1, 0), (1, 1, 0))]
    print_table("Bias for Σ = diag(1, 4, 1) and the extra row e1 + e2", ["θ*", *ESTIMATORS], rows)

    arcs = {turning: [harmful_arcs(skew, turning) for skew in SKEWS] for turning in ("extra", "theta")}

    def words(found):
        return ", ".join(f"{start:.1f}° to {end:.1f}°" for start, end in found) or "none"

    rows = [
        [skew, words(extra), words(theta), diagnosis(skew).worst_bias_change]
        for skew, extra, theta in zip(SKEWS, *arcs.values(), strict=True)
    ]
    header = ["λ2", "extra rows that hurt θ* = e1", "θ* that e1 + e2 hurts", "worst change for a unit θ*"]
    print_table("Directions that raise the bias, as angles from e1", header, rows)

    with output.style():
        figure, panels = output.panels(len(SKEWS), 2, height=6.6)
        figure.get_layout_engine().set(h_pad=0.12)
        views = (("extra", "extra rows", "extra row", TRUTH, "θ*"), ("theta", "θ*", "θ*", EXTRA, "extra row"))
        for row, (turning, noun, symbol, fixed, name) in zip(panels, views, strict=True):
            for axes, skew, found in zip(row, SKEWS, arcs[turning], strict=True):
                draw(axes, found, fixed, name)
                if turning == "extra":
                    # A row exactly at right angles to θ* reveals nothing, so it changes nothing.
                    axes.plot([0, 0], [-1, 1], color=PALE, linewidth=1.2)
                axes.set(xlabel=f"{symbol} along e1", ylabel=f"{symbol} along e2")
                axes.set_title(f"λ2 = {skew}: {1 - share(found):.0%} of {noun} safe")
        keys = Patch(color=PALE, label="safe direction"), Patch(color=RED, label="raises the bias")
        figure.legend(handles=keys, loc="outside lower center", ncols=2)
        output.save(figure, given.out / "cones.png")


if __name__ == "__main__":
    main()
