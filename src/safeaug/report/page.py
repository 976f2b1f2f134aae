"""The report: one HTML file that needs no network and runs no script."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy, Stage, Step
from safeaug.image.mixing import MIXES, Mixing
from safeaug.report import examples, usage, words
from safeaug.report.filling import fill
from safeaug.report.forest import Axis

_MOST_CLASSES = 40


def render(result: dict[str, Any], policy: Policy, data: Dataset, format: Any, folder: Path) -> str:
    """The page for `result`, illustrated with a few examples of `data`, which is in `format`."""
    is_image, show = policy.modality == "image", examples.shower(policy.modality, data, format)

    def at_full_size(verdict: dict[str, Any]) -> dict[str, Any]:
        if is_image and verdict["op"] in MIXES:
            return show(partial(_mixed, Mixing(verdict["op"], verdict["magnitude"])), 1)
        return show(replace(policy, stages=(Stage.of(Step(verdict["op"], verdict["magnitude"])),)), 1)

    judged = [one for one in result["verdicts"] if one["verdict"] in ("helps", "hurts", "unclear")]
    judged.sort(key=lambda verdict: verdict["change"])
    others = [one for one in result["verdicts"] if one not in judged]
    figures = result.get("test") or result.get("estimate") or result["audit"]["control"] or {"per_class": []}
    return fill(
        "report.html",
        result,
        conclusion=words.conclusion(result),
        probe="leave_one_out" in result["audit"],
        judged=judged,
        others=others,
        harmed=sorted((one for one in judged if one.get("classes")), key=lambda one: one["verdict"] == "hurts"),
        pictured=[one for one in judged + others if one["op"] != "extra" and (is_image or one in judged)],
        axis=Axis.covering(judged),
        example_of=at_full_size,
        classes=sorted(figures["per_class"], key=lambda row: -row["error"])[:_MOST_CLASSES],
        class_count=len(figures["per_class"]),
        sampled=usage.plots(sampling) if (sampling := result.get("training", {}).get("sampling")) else [],
        policy=policy,
        policy_example=show(policy.for_class(""), 3),
        describe=lambda step: policy.known_ops[step.op].describe(step.magnitude[1]),
        policy_path=repr((folder / "policy.json").as_posix()),
        run_path=repr(folder.as_posix()),
    )


def _mixed(mixing: Mixing, images: np.ndarray, seed: int, view: int) -> np.ndarray:
    return mixing.blend(images, np.roll(images, 1, axis=0), seed=seed + view, index=np.arange(len(images)))[0]
