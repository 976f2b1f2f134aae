"""The main job, from located data to a run folder."""

import hashlib
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, assign_folds, fingerprints
from safeaug.core.errors import InputError, listing
from safeaug.core.keys import derive
from safeaug.core.learner import Cost
from safeaug.image.read import Catalogue, Source
from safeaug.image.trials import trials
from safeaug.jobs import reading, summaries
from safeaug.jobs.fit import Settings
from safeaug.jobs.networks import network_for, serialise
from safeaug.jobs.options import policy_for
from safeaug.jobs.procedure import Method, Outcome, Procedure
from safeaug.jobs.progress import Announce
from safeaug.jobs.run import Run, load
from safeaug.jobs.writing import write_run
from safeaug.learners.network import Network
from safeaug.train import hardware, loop
from safeaug.verdicts.audit import Verdict, audit
from safeaug.verdicts.choose import choose_policy

AUDIT_SHARE = 0.35
_MOST_CHECK_LABELS = 2000
_FEWEST_STEPS = 100
_POOL_SHARE = 0.05  # Of the time left, for decoding the pool; and as much again for labelling it.


@dataclass
class Fitting:
    """One call of `fit`. `fingerprint` is that of the data which the run being repeated was given."""

    settings: Settings
    clock: Clock
    journal: Journal
    announce: Announce
    fingerprint: str | None
    notes: list[str] = field(default_factory=list)

    def run(self, catalogue: Catalogue, unlabeled: Any, test: Any, device: str, folder: Path, name: str) -> Run:
        with hardware.threads(self.journal.decide("threads", torch.get_num_threads)):
            self._run(catalogue, unlabeled, test, device, folder, name)
        return load(folder, device=device, model=self.settings.model)

    def _run(self, catalogue: Catalogue, unlabeled: Any, test: Any, device: str, folder: Path, name: str) -> None:
        settings, notes, journal = self.settings, self.notes, self.journal
        notes += catalogue.notes
        test_source = catalogue.test if test is None else reading.locate_test(test, settings.target, notes)
        pool_source = reading.locate_pool(catalogue, unlabeled)
        network, labeled = network_for(catalogue, settings.model, settings.size, device, notes)
        data = labeled.data
        test_data, unknown = None, None
        if test_source is not None:
            test_data, unknown = reading.read_test(test_source, data.classes, labeled.format, notes)
            reading.note_overlap(test_data, data.groups, "training", notes)
        cost = network.cost(data)
        pool = self._read_pool(pool_source, labeled, cost)
        if pool is not None and test_data is not None:
            reading.note_overlap(test_data, fingerprints(pool), "unlabeled", notes)
        fingerprint = self._check_fingerprint(data, pool)

        # Two models score the test data, in float32, which takes up to three times as long as `cost` says.
        reserve = 1 + 6 * cost.example * (0 if test_data is None else len(test_data))
        work = Clock(max(self.clock.left - reserve, min(2.0, self.clock.seconds), 0.1 * self.clock.seconds))
        held, blank, before = self._held_out(labeled), policy_for(data.inputs, "none"), self.clock.used + reserve
        found = audit(
            network.auditor(),
            data[~held],
            trials(settings.ops),
            blank=blank,
            seed=settings.seed,
            clock=work.share(AUDIT_SHARE),
            journal=journal,
            announce=self.announce,
        )
        chosen = settings.policy == "auto"
        policy = choose_policy(found.verdicts, blank) if chosen else policy_for(data.inputs, settings.policy)
        method = Method(
            name=settings.method,
            policy=policy,
            may_fall_back=(chosen or not any(policy.steps()))
            and (settings.method in ("auto", "plain") or pool is None),
            clean_weight=settings.clean_weight,
            unlabeled_weight=settings.unlabeled_weight,
            soft=settings.pseudo_labels == "soft",
        )
        procedure = Procedure(network, data, held, pool, method, settings.seed, work, journal, self.announce, notes)
        outcome = procedure.run()

        training_ended = self.clock.used
        self.announce("Scoring, and writing the report")
        shipped, scores = outcome.measured.method, outcome.measured.scores
        result = {
            "classes": list(data.classes),
            "shipped": shipped,
            **summaries.audit_summary(found, before=before, share=AUDIT_SHARE),
            "estimate": summaries.errors(scores.wrong, data[held], outcome.measured_baseline.scores.wrong),
            **({} if test_data is None else {"test": {**_test(outcome, test_data), "unknown_classes": unknown}}),
            "check": _check(outcome),
            "training": {
                "weights": outcome.weights,
                "steps": procedure.steps,
                "baseline_converged": procedure.baseline_converged,
            },
            "data": {
                "name": name,
                "labeled": len(data),
                "unlabeled": 0 if pool is None else len(pool),
                "unlabeled_path": _path_of(unlabeled),
                "test_path": _path_of(test),
                "fingerprint": fingerprint,
            },
            "model": _model_summary(network, labeled, outcome),
            "settings": settings.to_json(),
            "schedule": journal.entries,
        }
        self._note_shortfalls(
            procedure, outcome, found.verdicts, overhead=before - reserve + self.clock.used - training_ended
        )
        kept = blank if shipped == "baseline" else policy
        write_run(folder, result, kept, data, notes, self.clock, weights=serialise(outcome.shipped, data.groups))

    def _note_shortfalls(
        self, procedure: Procedure, outcome: Outcome, verdicts: list[Verdict], overhead: float
    ) -> None:
        """Say where too little time or too few labels weaken the result."""
        data = procedure.data
        if self.clock.left < -0.1 * self.clock.seconds and not self.journal.repeating:
            self.notes.append(f"The budget was too short: starting, reading and scoring took {overhead:.0f} s.")
        if (steps := sum(procedure.steps.values())) < _FEWEST_STEPS:
            self.notes.append(
                f"The budget allowed only {steps} training steps, too few for a useful model. "
                "Raise --budget, or choose a smaller --size or --model."
            )
        untested = all(verdict.verdict in ("not_tested", "no_effect") for verdict in verdicts)
        if untested and self.settings.policy == "auto" and outcome.measured.method == "plain":
            self.notes.append("No op was tested, so the policy is only a cautious default.")
        if unscored := [data.classes[label] for label in np.setdiff1d(data.labels, data.labels[procedure.held])]:
            self.notes.append(f"These classes have too few labels to be in the estimate: {listing(unscored)}.")

    def _read_pool(self, source: Source | None, labeled: reading.Labeled, cost: Cost) -> np.ndarray | None:
        method, pool = self.settings.method, None
        if source is not None and method == "plain":
            self.notes.append("The method 'plain' leaves the unlabeled images unused.")
        elif source is not None:
            clock = self.clock.share(_POOL_SHARE)
            most, seed = int(clock.seconds / cost.example), derive(self.settings.seed, 20)
            pool = reading.read_pool(
                source, labeled, most=most, seed=seed, clock=clock, journal=self.journal, notes=self.notes
            )
        if pool is None and method != "plain":
            unused = "Self-training" if method == "self_training" else "X-regularization"
            self.notes.append(
                f"{unused} was not used, since it needs unlabeled images (--unlabeled). "
                "Without them, --clean-weight keeps a share of the loss on unaugmented examples."
            )
        return pool

    def _check_fingerprint(self, data: Dataset, pool: np.ndarray | None) -> str:
        digest = hashlib.sha256(data.groups.tobytes() + data.labels.astype("<i8").tobytes())
        digest.update(b"" if pool is None else pool.data)
        if self.fingerprint not in (None, digest.hexdigest()):
            raise InputError("the labelled or unlabeled data differs from the earlier run's, so it cannot be repeated")
        return digest.hexdigest()

    def _held_out(self, labeled: reading.Labeled) -> np.ndarray:
        """The check labels: the user's validation split if it can serve, or else a fifth of the labels."""
        data, validation = labeled.data, labeled.validation
        held = validation & ~np.isin(data.groups, data.groups[~validation])
        if copies := int((validation & ~held).sum()):
            self.notes.append(f"{copies:,} validation images are duplicates of training images, and were not scored.")
        if len(np.unique(data.groups[held])) >= 10 and len(np.unique(data.groups[~held])) >= reading.FEWEST_LABELS:
            return held
        if validation.any():
            self.notes.append("The validation split is too small to check on, so labels from both splits were used.")
        held = assign_folds(data, max(5, len(data) // _MOST_CHECK_LABELS), derive(self.settings.seed, 21)) == 0
        learnable = held & np.isin(data.labels, data.labels[~held])  # A class's only image is for training.
        return learnable if learnable.any() else held


def _path_of(data: Any) -> str | None:
    return str(Path(data).expanduser().resolve()) if isinstance(data, str | PathLike) else None


def _check(outcome: Outcome) -> dict[str, Any] | None:
    if outcome.comparison is None:
        return None
    return {"candidate": outcome.candidate, **summaries.changes(outcome.comparison, "calibrated Brier score")}


def _test(outcome: Outcome, data: Dataset) -> dict[str, Any]:
    models = dict.fromkeys([outcome.shipped, outcome.baseline])
    wrong = [loop.logits(model, data.inputs, fast=False).argmax(1) != data.labels for model in models]
    return summaries.errors(wrong[0], data, wrong[-1])


def _model_summary(network: Network, labeled: reading.Labeled, outcome: Outcome) -> dict[str, Any]:
    return {
        "name": network.name,
        "architecture": network.architecture.describe(),
        "format": asdict(labeled.format),
        "temperature": outcome.measured.temperature,
        "integer_labels": labeled.numbered,
    }
