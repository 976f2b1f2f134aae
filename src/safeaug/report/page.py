"""The report: one HTML file that needs no network and runs no script."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy, Stage, Step
from safeaug.image import OPS
from safeaug.report import words
from safeaug.report.forest import Axis
from safeaug.report.pictures import data_uri, sheet, spread_over_classes

_MOST_CLASSES = 40


def render(result: dict[str, Any], policy: Policy, data: Dataset, folder: Path) -> str:
    """The page for `result`, illustrated with a few images of `data`."""
    samples = data.inputs[spread_over_classes(data.labels, 5, seed=0)]

    def before_and_after(shown: Policy, views: int = 1) -> str:
        return data_uri(sheet(np.stack([samples, *(shown(samples, seed=0, view=view) for view in range(views))])))

    def at_full_size(verdict: dict[str, Any]) -> str:
        step = Step(verdict["op"], verdict["magnitude"])
        return before_and_after(replace(policy, stages=(Stage.of(step),)))

    judged = [one for one in result["verdicts"] if one["verdict"] in ("helps", "hurts", "unclear")]
    judged.sort(key=lambda verdict: verdict["change"])
    figures = result.get("test") or result.get("estimate") or result["audit"]["control"] or {"per_class": []}
    environment = Environment(loader=PackageLoader("safeaug.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(percent=words.percent, signed=_signed)
    return environment.get_template("report.html").render(
        result=result,
        conclusion=words.conclusion(result),
        judged=judged,
        others=[one for one in result["verdicts"] if one not in judged],
        axis=Axis.covering(judged),
        picture_of=at_full_size,
        classes=sorted(figures["per_class"], key=lambda row: -row["error"])[:_MOST_CLASSES],
        class_count=len(figures["per_class"]),
        policy=policy,
        policy_picture=before_and_after(policy, views=3),
        describe=lambda step: OPS[step.op].describe(step.magnitude[1]),
        policy_path=repr((folder / "policy.json").as_posix()),
        run_path=repr(folder.as_posix()),
    )


def _signed(value: float, digits: int) -> str:
    return f"{round(value, digits) or 0:+.{digits}f}".replace("-", "−")
