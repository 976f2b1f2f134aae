"""A finished run: its result, its policy, and its model put to use."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.image.read import ImageFormat, Source, decode, locate_inputs
from safeaug.jobs import reading
from safeaug.jobs.outputs import Place, read_result
from safeaug.table.files import is_table

if TYPE_CHECKING:
    from torch import nn

_CHUNK_BYTES = 1 << 28


@dataclass(frozen=True)
class Run:
    """A run folder. `result` is its `result.json`; `notes` collects what reading later inputs had to say."""

    path: Path
    result: dict[str, Any] = field(repr=False)
    policy: Policy = field(repr=False)
    _device: str = field(default="auto", repr=False)
    _module: Any = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)

    @property
    def classes(self) -> list[str]:
        return self.result["classes"]

    @property
    def verdicts(self) -> list[dict[str, Any]]:
        return self.result["verdicts"]

    @cached_property
    def model(self) -> nn.Module:
        """The network: NCHW floats from 0 to 1, of the size in `format`, to one logit for each of `classes`."""
        from safeaug.jobs.networks import restore

        return restore(self.path, self.result, self.format.channels, self._module, self._device)

    @property
    def format(self) -> ImageFormat:
        """The size and channels that the model reads."""
        if "model" not in self.result:
            raise InputError(f"{self.path} holds an audit, which trains no model to keep; run fit for one")
        return ImageFormat(**self.result["model"]["format"])

    def predict(self, inputs: Any) -> np.ndarray:
        """The class of each image: its name, or an integer if the run learned from an array of integers."""
        best = self.predict_proba(inputs).argmax(1)
        return np.array(self.classes).astype(int if self.result["model"]["integer_labels"] else str)[best]

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """(n, classes) probabilities, calibrated on held-out labels."""
        source = inputs if isinstance(inputs, Source) else locate_inputs(inputs)
        format = self.format
        size = max(1, _CHUNK_BYTES // (format.height * format.width * format.channels))
        chunks = np.split(np.arange(len(source)), range(size, len(source), size))
        logits = np.concatenate([self.logits(decode(source.take(rows), format, notes=self.notes)) for rows in chunks])
        odds = np.exp((logits - logits.max(1, keepdims=True)).astype(float) / self.result["model"]["temperature"])
        return odds / odds.sum(1, keepdims=True)

    def logits(self, images: np.ndarray) -> np.ndarray:
        """The network's outputs, computed in float32, for uint8 NHWC images that are already in `format`."""
        from safeaug.train.loop import logits

        return logits(self.model, images, fast=False)


def load(path: Place, *, device: str = "auto", model: Any = None) -> Run:
    """Open a run folder. If it trained your own `nn.Module`, pass one of that class as `model`."""
    return Run(Path(path), read_result(path), Policy.load(Path(path)), device, model)


def predict(run: Run | Place, inputs: Any, *, device: str = "auto") -> list[dict[str, Any]]:
    """A row for each image in `inputs`: `input` (its path or row number), `prediction` and `confidence`."""
    run, source = _opened(run, device), locate_inputs(inputs)
    return [
        {"input": name, "prediction": run.classes[row.argmax()], "confidence": float(row.max())}
        for name, row in zip(source.names, run.predict_proba(source), strict=True)
    ]


def evaluate(run: Run | Place, data: Any, *, target: str | None = None, device: str = "auto") -> dict[str, Any]:
    """The model's error on labelled `data` (on its test split, if it has one), with the keys of a result's `test`."""
    from safeaug.jobs.networks import trained_on
    from safeaug.jobs.summaries import errors

    run = _opened(run, device)
    format = run.format
    if target is None and isinstance(data, str | PathLike) and is_table(Path(data)):
        target = run.result["settings"]["target"]
    notes: list[str] = []
    test, unknown = reading.read_test(reading.locate_test(data, target, notes), tuple(run.classes), format, notes)
    wrong = run.logits(test.inputs).argmax(1) != test.labels
    reading.note_overlap(test, trained_on(run.path), "training", notes)
    return {**errors(wrong, test), "unknown_classes": unknown, "notes": notes}


def _opened(run: Run | Place, device: str) -> Run:
    return run if isinstance(run, Run) else load(run, device=device)
