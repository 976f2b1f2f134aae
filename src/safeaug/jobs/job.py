"""One call of `fit` or `audit`: its options, its clock, and its data, located at once and decoded on demand."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, Foreign, are_texts, assign_folds, fingerprints
from safeaug.core.errors import InputError, listing
from safeaug.core.keys import derive
from safeaug.core.paths import expanded
from safeaug.core.policy import Policy
from safeaug.core.stream import chunks
from safeaug.core.trial import Trial
from safeaug.jobs import reading, word_sources
from safeaug.jobs.modalities import IMAGES, Modality, Text
from safeaug.jobs.options import policy_for
from safeaug.jobs.progress import Announce
from safeaug.jobs.reading import Labeled
from safeaug.jobs.settings import Settings

_MOST_CHECK_LABELS = 2000
_POOL_SHARE = 0.05  # Of the time left, for decoding the pool; and as much again for passing it through a model.


class Given(NamedTuple):
    """The data as the user gave it. An audit reads no test data."""

    data: Any
    unlabeled: Any = None
    extra: Any = None
    test: Any = None
    scoring: bool = True

    def paths(self) -> dict[str, str | None]:
        given = {"unlabeled_path": self.unlabeled, "extra_path": self.extra, "test_path": self.test}
        return {
            key: str(expanded(data).resolve()) if isinstance(data, str | PathLike) else None
            for key, data in given.items()
        }


class Inputs(NamedTuple):
    """Everything but the pool, decoded in one format."""

    labeled: Labeled
    extra: Foreign | None
    test: Dataset | None
    unknown_classes: dict[str, int]


@dataclass
class Job:
    """`fingerprint` starts as that of the data which a run being repeated was given, and ends as that of this data."""

    settings: Settings
    modality: Modality
    given: Given
    device: str
    clock: Clock
    journal: Journal
    announce: Announce
    fingerprint: str | None = None
    notes: list[str] = field(default_factory=list)
    pool_size: int = 0

    def __post_init__(self) -> None:
        settings, modality, given = self.settings, self.modality, self.given
        if modality is IMAGES and settings.task == "regression":
            raise InputError("images can only be classified; --task regression is for tables")
        self.announce("Reading the data")
        self.found = modality.locate(given.data, settings.target, settings.group)
        self.notes += self.found.notes
        if isinstance(modality, Text):
            self.modality = modality = replace(modality, usual=self.found.column)
            word_sources.check_named(modality, settings.policy, settings.ops)
        self.labeled_part = reading.labeled_part(modality, self.found)
        self.test_part = self.found.test if given.scoring else None
        if given.test is not None:
            self.test_part = reading.locate_test(modality, given.test, settings.target, self.notes, settings.group)
        self.extra_part = None
        if given.extra is not None:
            beside = reading.locate_beside(modality, given.extra, settings.target, settings.group)
            self.extra_part = reading.labeled_part(modality, beside)
            self.notes += beside.notes
        self.pool_parts = reading.locate_pool(modality, self.found, given.unlabeled)

    @property
    def request(self) -> dict[str, Any]:
        """What was asked for, but for the budget, and as far as it is known before anything is decoded."""
        parts = {
            "labelled": self.labeled_part,
            "validation": self.found.val,
            "test": self.test_part,
            "extra": self.extra_part,
        }
        sizes = {f"{name} examples": len(part or ()) for name, part in parts.items()}
        options = {name: value for name, value in self.settings.to_json().items() if name != "budget"}
        return {**options, **sizes, "pool": list(map(len, self.pool_parts)), "command": self.given.scoring}

    @property
    def request_digest(self) -> str:
        return hashlib.sha256(json.dumps([self.request, list(map(str, self.labeled_part.labels))]).encode()).hexdigest()

    @cached_property
    def trials(self) -> list[Trial]:
        """Those of the ops that were named, or else the usual ones that need nothing which is missing."""
        modality, trials = self.modality, self.modality.trials(self.settings.ops)
        if not isinstance(modality, Text) or self.settings.ops is not None:
            return trials
        left_out = self.journal.decide("ops left out", lambda: word_sources.left_out(modality))
        self.notes += left_out
        return [trial for trial in trials if not any(trial.op.name in ops for ops in left_out.values())]

    def policy(self, labeled: Labeled, found: Policy | str = "none") -> Policy:
        policy, classes = policy_for(self.modality, labeled.data.inputs, found), labeled.data.classes
        if missing := sorted(policy.spared - set(classes)):
            raise InputError(f"the policy spares classes that the data does not have: {listing(missing)}")
        return replace(policy, classes=classes) if policy.spared else policy

    def read_images(self, longest: int) -> Labeled:
        return reading.read_images(self.found, longest=longest, size=self.settings.size, notes=self.notes)

    def read_rest(self, labeled: Labeled) -> Inputs:
        """Decode the extra and the test data as `labeled` was, and report what the test data shares with the others."""
        noun, notes = self.modality.noun, self.notes
        extra = None if self.extra_part is None else reading.read_extra(self.extra_part, labeled, notes)
        if self.test_part is None:
            return Inputs(labeled, extra, None, {})
        classes, part = labeled.data.classes, self.test_part
        test, unknown = reading.read_known(self.modality, part, "test", classes, labeled.format, notes)
        prints = fingerprints(test.inputs)
        reading.note_overlap(noun, prints, labeled.fingerprints, "training", notes)
        if extra is not None and len(labeled.fingerprints):
            reading.note_overlap(noun, prints, fingerprints(extra.data.inputs), "extra", notes)
        if shared := sum(name in labeled.named_groups for name in part.groups or ()):
            notes.append(f"{shared:,} test {noun} share a group with training {noun}, which can flatter the error.")
        return Inputs(labeled, extra, test, unknown)

    def read_pool(
        self, inputs: Inputs, seconds_each: float, most: float = np.inf, share: float = _POOL_SHARE
    ) -> np.ndarray | None:
        """What time allows of the pool, if a model takes `seconds_each` to go through an example."""
        if not self.pool_parts:
            return None
        clock, labeled = self.clock.share(share), inputs.labeled
        most, seed = int(min(most, clock.seconds / max(seconds_each, 1e-9))), derive(self.settings.seed, 20)
        pool = reading.read_pool(
            self.pool_parts, labeled, most=most, seed=seed, clock=clock, journal=self.journal, notes=self.notes
        )
        if pool is not None and inputs.test is not None and len(labeled.fingerprints):
            prints = fingerprints(inputs.test.inputs)
            reading.note_overlap(self.modality.noun, prints, fingerprints(pool), "unlabeled", self.notes)
        self.pool_size = 0 if pool is None else len(pool)
        return pool

    def check_fingerprint(self, inputs: Inputs, pool: np.ndarray | None) -> None:
        data = inputs.labeled.data
        digest = hashlib.sha256(data.groups.tobytes() + data.labels.tobytes())
        parts = [] if pool is None else [pool]
        parts += [] if np.array_equal(data.groups, inputs.labeled.fingerprints) else [data.inputs]
        parts += [] if inputs.extra is None else [inputs.extra.data.inputs, inputs.extra.data.labels]
        for part in (fingerprints(part) if are_texts(part) else part for part in parts):
            for chunk in chunks(part):
                digest.update(np.ascontiguousarray(part[chunk]).data)
        if self.fingerprint not in (None, digest.hexdigest()):
            raise InputError("the labelled or unlabeled data differs from the earlier run's, so it cannot be repeated")
        self.fingerprint = digest.hexdigest()
        split = hashlib.sha256(np.flatnonzero(inputs.labeled.validation).tobytes()).hexdigest()
        self.journal.expect({"data": self.fingerprint, "validation split": split})

    def work_clock(self, reserve: float) -> Clock:
        """The time left but for `reserve` seconds; a tenth of the budget at least, so that a run is never empty."""
        reserve += 0.01 * self.clock.seconds  # Starting and leaving Python take time that the clock does not see.
        return Clock(max(self.clock.left - reserve, min(2.0, self.clock.seconds), 0.1 * self.clock.seconds))

    def held_out(self, labeled: Labeled, notes: list[str]) -> np.ndarray:
        """A network's check labels: the user's validation split if it can serve, or else a fifth of the labels."""
        data, validation = labeled.data, labeled.validation
        held = validation & ~np.isin(data.groups, data.groups[~validation])
        if copies := int((validation & ~held).sum()):
            kin = "duplicates of" if self.settings.group is None else "duplicates of, or in a group with,"
            notes.append(f"{copies:,} validation {self.modality.noun} are {kin} training ones, and were not scored.")
        if len(np.unique(data.groups[held])) >= 10 and len(np.unique(data.groups[~held])) >= reading.FEWEST_LABELS:
            return held
        if validation.any():
            notes.append("The validation split is too small to check on, so labels from both splits were used.")
        held = assign_folds(data, max(5, len(data) // _MOST_CHECK_LABELS), derive(self.settings.seed, 21)) == 0
        learnable = held & np.isin(data.labels, data.labels[~held])  # A class's only example is for training.
        return learnable if data.classes and learnable.any() else held
