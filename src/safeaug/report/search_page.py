"""A search's report: one HTML file that needs no network and runs no script."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.report import examples, search_words
from safeaug.report.filling import fill
from safeaug.report.forest import Axis

_WIDTH, _HEIGHT = 600, 160
_SMOOTHED = 8  # The trend averages about one part in so many of the points.


def render(result: dict[str, Any], policy: Any, data: Dataset, format: Any, folder: Path) -> str:
    """The page for `result`. `policy` is anything that is called as one, and is shown on a few examples of `data`."""
    search, modality = result["search"], result["data"]["modality"]
    measured = {key: search["check"][key] for key in ("test", "held_out") if key in search["check"]}
    return fill(
        "search.html",
        result,
        search=search,
        method=search_words.METHODS[search["method"]],
        rivals=search_words.RIVALS,
        conclusion=search_words.conclusion(result),
        measured=measured,
        axis=Axis.covering([one[name]["found"] for one in measured.values() for name in ("trivial", "none")]),
        curve=_curve(np.array(search["progress"])),
        ops=sorted(search["ops"], key=lambda op: -op["usage"]),
        most_used=max(max(op["usage"], op["start"]) for op in search["ops"]),
        shown=examples.shower(modality, data, format)(policy, 3),
        functions=not hasattr(policy, "stages"),
        folder=folder.as_posix(),
        quoted=shlex.quote(folder.as_posix()),
    )


def _curve(scores: np.ndarray) -> dict[str, Any]:
    """SVG points for the scores and for their moving mean, with the ends of the scale."""
    across = np.linspace(0, _WIDTH, len(scores))
    heights = _HEIGHT * (scores.max() - scores) / (np.ptp(scores) or 1)
    window = np.ones(1 + 2 * (len(scores) // _SMOOTHED // 2))
    trend = np.convolve(heights, window, "same") / np.convolve(np.ones(len(scores)), window, "same")
    return {
        "dots": list(zip(across.round(1).tolist(), heights.round(1).tolist(), strict=True)),
        "trend": " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, trend, strict=True)),
        "low": f"{scores.min():,.4g}",
        "high": f"{scores.max():,.4g}",
    }
