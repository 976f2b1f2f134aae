"""What the scripts have in common: their options, the form of their tables and the style of their figures."""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, RED, GREEN, ORANGE, SKY, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7"
GREY, BLACK, PALE = "#888888", "#222222", "#B3DDF5"
ESTIMATORS = {
    "standard": {"color": BLUE, "linestyle": "--"},
    "augmented": {"color": RED, "linestyle": "-"},
    "X-regularized": {"color": GREEN, "linestyle": "-."},
}
_STYLE = {
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
}


def options(description, argv=None, *, draws=None):
    """The command line. A script that samples passes its default number of `draws`."""
    parser = argparse.ArgumentParser(description=description)
    figures = Path(__file__).resolve().parents[1] / "docs" / "figures"
    parser.add_argument("--out", type=Path, default=figures, metavar="FOLDER", help="for figures; default docs/figures")
    if draws:
        parser.add_argument("--draws", type=int, default=draws, help="for each mean; default %(default)s")
        parser.add_argument("--seed", type=int, default=0, help="default %(default)s")
    given = parser.parse_args(argv)
    if draws and (given.draws < 2 or given.seed < 0):
        parser.error(f"--draws must be 2 or more and --seed 0 or more, got {given.draws} and {given.seed}")
    try:
        given.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {given.out}: {error.strerror}")
    return given


def mean_and_error(samples):
    """The mean over the first axis, and its standard error."""
    samples = np.asarray(samples)
    return samples.mean(0), samples.std(0, ddof=1) / np.sqrt(len(samples))


def plus_minus(mean, error):
    return f"{_visible(mean):.3g} ± {_visible(error):.2g}"


def print_table(title, header, rows):
    """A Markdown table, padded so that it also reads well in a terminal."""
    cells = [[f"{_visible(cell):.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    print(f"{title}\n")
    for row in (header, ["-" * width for width in widths], *cells):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")
    print()


def style():
    """The context in which to draw and save."""
    return matplotlib.rc_context(_STYLE)


def panels(columns, rows=1, *, height=3.4, **layout):
    """A figure of the width that all share, and its axes."""
    figure = Figure(figsize=(9.6, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **layout)


def band(axes, x, mean, error, **line):
    """A mean, shaded to two standard errors on either side."""
    axes.plot(x, mean, **line)
    axes.fill_between(x, mean - 2 * error, mean + 2 * error, color=line["color"], alpha=0.18, linewidth=0)


def save(figure, path):
    figure.savefig(path, dpi=100, metadata={"Software": None}, pil_kwargs={"optimize": True})
    print(f"Wrote {path}\n")


def _visible(value):
    """Rounding error prints as 0, so that the tables do not depend on the machine."""
    return 0.0 if abs(value) < 1e-13 else value
