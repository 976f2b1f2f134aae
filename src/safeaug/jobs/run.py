"""A finished run: its result, its policy, and its model put to use."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from safeaug.core.dataset import fingerprints
from safeaug.core.errors import InputError
from safeaug.core.paths import Place, expanded
from safeaug.core.policy import Policy
from safeaug.jobs import reading
from safeaug.jobs.modalities import IMAGES, TABLE, Modality, Text
from safeaug.jobs.results import read_result
from safeaug.jobs.threat import Threat
from safeaug.table.files import is_table
from safeaug.table.labels import as_values

_CHUNK_BYTES = 1 << 28
_CLOSED_FORMS = ("linear", "kernel", "tfidf")


class Verdicts(list[dict[str, Any]]):
    """A run's verdicts: a list, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        from safeaug.report.notebook import verdicts_html

        return verdicts_html(self)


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
    def verdicts(self) -> Verdicts:
        return Verdicts(self.result["verdicts"])

    @cached_property
    def model(self) -> Any:
        """For images, an `nn.Module` from NCHW floats in [0, 1], of the size in `format`, to a logit for each class.

        For texts, an `nn.Module` from a list of them to logits. For a table or TF-IDF, the (features + 1, outputs)
        coefficients on `format.features`, on `landmarks` of those, or on `ngrams`, with the intercept last.
        """
        format = self.format
        if self._kind not in _CLOSED_FORMS:
            from safeaug.jobs.networks import restore

            return restore(self.path, self.result, getattr(format, "channels", 0), self._module, self._device)
        from safeaug.jobs.weights import damaged, stored_state

        theta = stored_state(self.path).get("coefficients", np.empty(0))
        width = len(self.ngrams.idf) if self._kind == "tfidf" else format.width
        width += len(self.landmarks.points) if self._kind == "kernel" else 0
        if theta.shape != (width + 1, len(self.classes) or 1):
            raise damaged(self.path, "its coefficients do not match its columns")
        return theta

    @cached_property
    def ngrams(self) -> Any:
        """For a model on TF-IDF, the function from a list of texts to their sparse vectors."""
        from safeaug.jobs.weights import damaged, stored_state
        from safeaug.text.ngrams import Ngrams

        if (idf := stored_state(self.path).get("idf")) is None:
            raise damaged(self.path, "it has no TF-IDF weights")
        return Ngrams(idf)

    @cached_property
    def landmarks(self) -> Any:
        """For a kernel model, the function that adds to `format.features` their similarities to its landmarks."""
        from safeaug.jobs.weights import damaged, stored_state
        from safeaug.linear.landmarks import Landmarks

        state = stored_state(self.path)
        points, bandwidth = (state.get(name, np.empty(0)) for name in ("landmarks", "bandwidth"))
        if points.shape[1:] != (self.format.width,) or bandwidth.shape != ():
            raise damaged(self.path, "its landmarks do not match its columns")
        return Landmarks(points, float(bandwidth))

    @cached_property
    def format(self) -> Any:
        """How the model reads its inputs: images' size and channels, a table's `Schema`, or the column of texts."""
        if "model" not in self.result:
            kind = "a search" if "search" in self.result else "an audit"
            raise InputError(f"{self.path} holds {kind}, which trains no model to keep; run fit for one")
        return self._modality.restore(self.result["model"]["format"])

    def predict(self, inputs: Any) -> np.ndarray:
        """Each input's number or class: its name, or an integer or boolean if the labels were such in memory."""
        outputs = self._outputs(self._locate(inputs))
        if not self.classes:
            return outputs[:, 0]
        values = as_values(self.classes) if self.result["model"]["integer_labels"] else None
        return (np.array(self.classes) if values is None else values)[outputs.argmax(1)]

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """(n, classes) probabilities, calibrated on held-out labels."""
        if not self.classes:
            raise InputError("this run predicts a number, so it has no probabilities; call predict")
        return self._probabilities(self._outputs(self._locate(inputs)))

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """The model's outputs for inputs that are already in `format`: uint8 NHWC images, values, or texts."""
        if self._kind in _CLOSED_FORMS:
            parts = self.ngrams.in_chunks(inputs) if self._kind == "tfidf" else [self.format.features(inputs)]
            parts = self.landmarks.in_chunks(parts[0]) if self._kind == "kernel" else parts
            return np.concatenate([features @ self.model[:-1] + self.model[-1] for features in parts])
        from safeaug.train.loop import logits

        return logits(self.model, inputs, fast=False)

    def _repr_html_(self) -> str:
        from safeaug.report.notebook import run_html

        return run_html(self.result, self.policy, str(self.path / "report.html"))

    @property
    def _modality(self) -> Modality:
        if (name := self.result["data"]["modality"]) != "text":
            return IMAGES if name == "image" else TABLE
        return Text(usual=self.result.get("model", {}).get("format", {}).get("column"))

    @property
    def _kind(self) -> str:
        return self.result["model"]["architecture"]["kind"]

    def _locate(self, inputs: Any) -> Any:
        return self._modality.locate_inputs(inputs)

    def _outputs(self, part: Any) -> np.ndarray:
        modality, format = self._modality, self.format
        size = max(1, _CHUNK_BYTES // modality.bytes_each(format))
        chunks = map(part.take, np.split(np.arange(len(part)), range(size, len(part), size)))
        return np.concatenate([self.logits(modality.decode(chunk, format, self.notes)) for chunk in chunks])

    def _probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp((logits - logits.max(1, keepdims=True)).astype(float) / self.result["model"]["temperature"])
        return odds / odds.sum(1, keepdims=True)


def load(path: Place, *, device: str = "auto", model: Any = None) -> Run:
    """Open a run folder. If it trained your own `nn.Module`, pass one of that class as `model`."""
    folder = expanded(path)
    return Run(folder, read_result(folder), Policy.load(folder), device, model)


def predict(run: Run | Place, inputs: Any, *, device: str = "auto") -> list[dict[str, Any]]:
    """For each input: `input` (its path, id, text or row), `prediction`, and `confidence` (None for a number)."""
    run = _opened(run, device)
    part = run._locate(inputs)
    outputs = run._outputs(part)
    if run.classes:
        guesses = [run.classes[at] for at in outputs.argmax(1).tolist()]
        confidences = run._probabilities(outputs).max(1).tolist()
    else:
        guesses, confidences = outputs[:, 0].tolist(), [None] * len(part)
    return [
        {"input": name, "prediction": guess, "confidence": confidence}
        for name, guess, confidence in zip(part.names, guesses, confidences, strict=True)
    ]


def evaluate(
    run: Run | Place, data: Any, *, robust: str | float | None = None, target: str | None = None, device: str = "auto"
) -> dict[str, Any]:
    """The model's error on labelled `data` (on its test split, if it has one), with the keys of a result's `test`.

    `robust`, such as "2/255", "l2:0.5" or "rotation:30", adds the error under that attack.
    """
    from safeaug.jobs.summaries import errors
    from safeaug.jobs.weights import trained_on
    from safeaug.verdicts.scores import score

    run, threat = _opened(run, device), None if robust is None else Threat.parse(robust)
    modality, format, notes = run._modality, run.format, list[str]()
    if threat is not None and modality is not IMAGES:
        raise InputError("--robust attacks images, and this run is not of images; leave it out")
    if target is None and (not isinstance(data, str | PathLike) or is_table(Path(data))):
        target = run.result["settings"]["target"]
    part = reading.locate_test(modality, data, target, notes, run.result["settings"].get("group"))
    test, unknown = reading.read_known(modality, part, "test", tuple(run.classes), format, notes)
    wrong = score(run.logits(test.inputs), test.labels, 1).error
    reading.note_overlap(modality.noun, fingerprints(test.inputs), trained_on(run.path), "training", notes)
    figures = errors(wrong, test)
    if threat is not None:
        from safeaug.jobs.attacking import robust_errors

        figures |= robust_errors(threat, test, run.model)
    return {**figures, "unknown_classes": unknown, "notes": notes}


def _opened(run: Run | Place, device: str) -> Run:
    return run if isinstance(run, Run) else load(run, device=device)
