"""A few examples before and after a policy: a picture, edited texts, a plot of spectra, or a small table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy
from safeaug.report.pictures import data_uri, sheet, spread_over_classes

Show = Callable[[Any, int], dict[str, Any]]
"""From a policy and a number of draws to one of "image", "texts", "lines" and "table", for the template."""

_ROWS, _COLUMNS, _POINTS, _CHARACTERS = 3, 3, 240, 200


def shower(modality: str, data: Dataset, format: Any) -> Show:
    """For a few examples of `data`, which is in `format`."""
    return images(data) if modality == "image" else texts(data) if modality == "text" else rows(data, format)


def images(data: Dataset) -> Show:
    samples = data.inputs[spread_over_classes(data.labels, 5, seed=0)]

    def show(policy: Policy, views: int) -> dict[str, Any]:
        draws = (policy(samples, seed=0, view=view) for view in range(views))
        return {"image": data_uri(sheet(np.stack([samples, *draws])))}

    return show


def texts(data: Dataset) -> Show:
    from safeaug.text.differences import differences

    sample = [text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS) for text in data.sample(40, seed=0).inputs[:80]]

    def show(policy: Policy, views: int) -> dict[str, Any]:
        pairs = sorted(zip(sample, policy(sample, seed=0), strict=True), key=lambda pair: pair[0] == pair[1])
        return {"texts": [differences(*pair) for pair in pairs[: _ROWS + views - 1]]}

    return show


def rows(data: Dataset, schema: Any) -> Show:
    from safeaug.table.engine import augment

    sample = data.sample(200, seed=0)

    def show(policy: Policy, views: int) -> dict[str, Any]:
        before, after = sample.inputs, augment(policy, schema, sample.inputs, sample.labels, seed=0).values
        changed = (before != after) & ~np.isnan(before)
        shown = np.argsort(~changed.any(1), kind="stable")[:_ROWS]
        if changed[:, schema.spectrum].any():
            return {
                "lines": _spectra(*((part[shown] - schema.typical)[:, schema.spectrum] for part in (before, after)))
            }
        columns = np.sort(np.argsort(-changed[shown].sum(0), kind="stable")[:_COLUMNS])
        old, new = (schema.cells(part[shown]).iloc[:, columns].map(_brief) for part in (before, after))
        pairs = np.stack([old.to_numpy(), new.to_numpy()], axis=-1).tolist()
        return {"table": {"columns": list(old.columns), "rows": pairs}}

    return show


def _spectra(before: np.ndarray, after: np.ndarray) -> list[tuple[str, str]]:
    """For each line, its kind and its SVG points in a box of 300 × 120."""
    channels = np.linspace(0, before.shape[1] - 1, min(before.shape[1], _POINTS)).round().astype(int)
    lines = np.nan_to_num(np.stack([before, after])[..., channels])
    heights = 118 - 116 * (lines - lines.min()) / (np.ptp(lines) or 1)
    across = np.linspace(0, 300, len(channels))
    return [
        (kind, " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, line, strict=True)))
        for kind, group in zip(("before", "after"), heights, strict=True)
        for line in group
    ]


def _brief(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)[:20]
