"""The layout of the small plots of how often uncertainty sampling kept each op."""

from typing import Any

import numpy as np

_WIDTH, _HEIGHT = 160, 60


def plots(usage: dict[str, Any]) -> list[dict[str, Any]]:
    """For each op that only some candidates had, most favoured first: SVG points from 0 to 3 times its usual share."""
    across = _WIDTH * np.array(usage["steps"]) / max(usage["steps"], default=1)
    lengths, found = np.diff(usage["steps"], prepend=0), []
    whole = lengths > lengths.max(initial=0) / 2  # A last period of a few steps is mostly noise.
    for name, shares in usage["ops"].items():
        offered, kept = shares["offered"], np.array(shares["kept"])
        if 0 < offered < 1:
            heights = 1 + (_HEIGHT - 2) * (1 - np.minimum(kept / offered / 3, 1))
            points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across[whole], heights[whole], strict=True))
            mean = float(np.average(kept, weights=lengths))
            found.append({"op": name, "offered": offered, "kept": mean, "points": points})
    return sorted(found, key=lambda one: -one["kept"] / one["offered"])
