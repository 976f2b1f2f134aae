"""Scoring models under a threat, for `fit` and `evaluate`."""

from typing import Any

import numpy as np
from torch import nn

from safeaug.core.dataset import Dataset
from safeaug.jobs.threat import Threat
from safeaug.train import robust_error, spatial_error
from safeaug.verdicts.intervals import error_rate


def passes(threat: Threat) -> int:
    """The most forward passes that attacking one image can cost."""
    return 2 * 775 if threat.kind == "rotation" else 2 * 40 * 5  # Poses are scored in float32, at half the speed.


def robust_errors(threat: Threat, data: Dataset, model: nn.Module, baseline: nn.Module | None = None) -> dict[str, Any]:
    """The robust keys of a result's `estimate` or `test`."""

    def error(one: nn.Module) -> float:
        if threat.kind == "rotation":
            return spatial_error(
                one, data.inputs, data.labels, max_degrees=threat.size, max_pixels=threat.shift(data.inputs)
            )
        return robust_error(one, data.inputs, data.labels, threat.size, norm=threat.kind)

    found = error(model)
    _, low, high = error_rate(np.full(len(data), found), data.groups)
    figures = {"robust_error": found, "robust_low": low, "robust_high": high, "robust_count": len(data)}
    return {
        "robust": str(threat),
        **figures,
        **({} if baseline is None else {"baseline_robust_error": error(baseline)}),
    }
