"""`fit` and `audit` with a probe: a table's columns, TF-IDF or a frozen encoder, under the closed forms."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset
from safeaug.core.errors import InputError, listing
from safeaug.core.keys import derive
from safeaug.core.op import Mixer
from safeaug.core.policy import Policy
from safeaug.jobs import shipping, summaries
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.learning import Trained
from safeaug.jobs.probe_pool import ProbePool
from safeaug.jobs.weights import serialise
from safeaug.learners.probe import Features, Probe
from safeaug.linear.paths import predict
from safeaug.linear.problem import Extra
from safeaug.linear.sparse import IterativeAnchor
from safeaug.verdicts import exact
from safeaug.verdicts.choose import choose_for_probe
from safeaug.verdicts.scores import score
from safeaug.verdicts.verdict import EXTRA, Audit

if TYPE_CHECKING:
    from safeaug.jobs.tuning import Tuning

LABELS_SHARE = 0.6  # Of the time, at most, for the features of the labelled examples.
_AUDIT_SHARE = 0.7
_EXTRA_SHARE = 0.5  # Of the audit's time.
_SLACK = 1.25
_SCORED = 4096
_POOL_SHARE = 0.4  # For self-training, of the time that the labels, the test data and any tuning leave.
_STUDENT_SHARE = 0.05  # Of the budget.


@dataclass(frozen=True)
class Probing:
    job: Job
    inputs: Inputs
    features: Features
    tuning: "Tuning | None" = None

    def __post_init__(self) -> None:
        self_training = self.job.settings.needs_network == "--method self_training"
        if self_training and not self.inputs.labeled.data.classes:
            raise InputError("self-training needs classes, and the target is a number; leave out --method")
        if (option := self.job.settings.needs_network) and not self_training:
            raise InputError(f"{option} is for networks, and this is a linear model; leave it out")

    def audit(self, clock: Clock, data: Dataset | None = None) -> tuple[Audit, Policy]:
        job, blank, verdicts = self.job, self.job.policy(self.inputs.labeled), []
        if self.inputs.labeled.validation.any():
            job.notes.append("The validation split joined the other labels, since each is left out in turn.")
        if (extra := self.inputs.extra) is not None:
            job.announce("Auditing: extra")
            most = self._affordable_rows("extra rows audited", self._probe, clock.share(_EXTRA_SHARE))
            rows = self._probe.foreign(extra, most=most, seed=derive(job.settings.seed, 31))
            verdicts.append(exact.judge(self._probe, EXTRA, rows))
        found = exact.audit(
            self.features,
            data or self.inputs.labeled.data,
            job.trials,
            blank=blank,
            seed=job.settings.seed,
            clock=clock,
            journal=job.journal,
            announce=job.announce,
        )
        return found._replace(verdicts=verdicts + found.verdicts), choose_for_probe(found.ops, blank)

    def fit(self) -> Trained:
        job, labeled, unlabeled = self.job, self.inputs.labeled, ProbePool(self.job, self.inputs, self.features)
        tuning = self.tuning if self.tuning and self.tuning.epochs else None
        probe, reserve = self._probe, self._reserve + (tuning.seconds(tuning.epochs) if tuning else 0)
        pool = unlabeled.read(_POOL_SHARE * job.work_clock(reserve).seconds)
        job.check_fingerprint(self.inputs, pool)
        # A pool that is sure to be used gets its features first, so that the audit can have all the time they leave.
        checked = unlabeled.rows(probe, pool, augmented=False) if unlabeled.teaches else None
        reserve += unlabeled.teaches * _STUDENT_SHARE * job.clock.seconds
        before, work = job.clock.used + reserve, job.work_clock(reserve)
        found, policy = self.audit(work.share(_AUDIT_SHARE), probe.data)
        if job.settings.policy != "auto":
            policy = job.policy(labeled, job.settings.policy)
        mixing = found.mixing if job.settings.policy == "auto" and job.settings.method == "auto" else None
        augments = [policy] * any(policy.steps()) + ([mixing.augmentation(policy, always=True)] if mixing else [])

        job.announce("Fitting with the augmented copies")
        copies, foreign = self._extra_rows(probe, augments, found, work)
        extra = Extra.join(parts) if (parts := [part for part in (copies, foreign) if part is not None]) else None
        rows, about_pool = checked or unlabeled.rows(probe, pool, augmented=extra is not None)
        chosen = shipping.blended(probe, extra, rows, job.settings)
        if unlabeled.teaches and rows is not None:
            chosen = shipping.self_trained(probe, chosen, extra, rows, job)
        chosen = tuning.challenge(probe, chosen) if tuning else chosen

        job.announce("Scoring, and writing the report")
        used = [len(part.targets) if part is not None and chosen.augmented else 0 for part in (copies, foreign)]
        theta = chosen.probe.calibrated(chosen.fit)[0]
        result = {"shipped": chosen.name, **summaries.audit_summary(found, before=before, share=_AUDIT_SHARE)}
        result |= self._figures(chosen, theta) | ({} if about_pool is None else {"pool": about_pool})
        result["training"] |= {"copies": used[0], "extra": used[1]}
        if mixing and used[0]:
            result["training"]["mixing"] = mixing.op.name
        kept = policy if used[0] else job.policy(labeled)
        return Trained(result, kept, serialise(chosen.probe.features.state(theta), labeled.fingerprints))

    def _figures(self, chosen: shipping.Chosen, theta: np.ndarray) -> dict[str, Any]:
        """What a result says of the shipped model, whose coefficients are `theta`."""
        probe, test = self._probe, self.inputs.test
        ours, theirs = exact.held_out_scores(chosen.probe, chosen.fit), exact.baseline_scores(probe)
        estimate = summaries.errors(ours.error, probe.scored, theirs.error, probe.importance)
        if missed := [row["class"] for row in estimate["per_class"] if row["error"] == 1]:
            self.job.notes.append(f"Once left out, no example of these classes was recognised: {listing(missed)}.")
        training: dict[str, Any] = {"labels": len(probe.data), "shares": chosen.fit.shares}
        if isinstance(probe.anchor, IterativeAnchor):
            training["left_out"] = "together"
        elif chosen.fit.shares.keys() & {"self_training", "tuning"}:
            training["left_out"] = "in folds"
        models = [(chosen.probe, theta), (probe, probe.calibrated(probe.anchor.fit)[0])]
        return {
            "estimate": estimate,
            **({} if test is None else {"test": _test(test, models)}),
            "check": chosen.check,
            "training": training,
            "model": {"name": self.features.name, "architecture": chosen.probe.features.describe(), "temperature": 1.0},
        }

    @property
    def _reserve(self) -> float:
        """Seconds for the test data and the report."""
        return 2 + _SLACK * self.features.seconds_each * len(self.inputs.test or ())

    @cached_property
    def _probe(self) -> Probe:
        """Of all the labels, if time allows."""
        job, data = self.job, self.inputs.labeled.data
        job.announce("Fitting the baseline")
        seconds = LABELS_SHARE * job.work_clock(self._reserve).seconds
        most = job.journal.decide("labels", lambda: max(200, int(seconds / max(self.features.seconds_each, 1e-9))))
        sample = data.sample(most, derive(job.settings.seed, 30))
        if len(sample) < len(data):
            job.notes.append(f"Time allowed a random {len(sample):,} of the {len(data):,} labels; raise --budget.")
        return Probe(self.features, sample)

    def _affordable_rows(self, name: str, probe: Probe, clock: Clock) -> int:
        """How many more rows can get their features, and be fitted, in time."""
        embedded = clock.left / _SLACK / max(self.features.seconds_each, 1e-9)
        most = min(embedded, probe.copies_within(clock.left / 3), 5 * self.features.most_copies)
        return self.job.journal.decide(name, lambda: max(100, int(most)))

    def _extra_rows(
        self, probe: Probe, augments: list[Policy | Mixer], found: Audit, clock: Clock
    ) -> tuple[Extra | None, ...]:
        """The copies from each of `augments`, and the user's extra examples unless they hurt, as far as time allows."""
        job, features, extra = self.job, self.features, self.inputs.extra
        most = self._affordable_rows("extra rows", probe, clock)
        copies = foreign = None
        if extra is not None and found.extra is not None and found.extra.may_help:
            wanted = max(most // (1 + bool(augments)), job.journal.recall("extra rows audited"))
            foreign = probe.foreign(extra, most=wanted, seed=derive(job.settings.seed, 31))
            if wanted < len(extra.data):
                job.notes.append(f"Time allowed a random {wanted:,} of the {len(extra.data):,} extra examples.")
        if augments:
            useful = min(2 * features.most_views * len(probe.data), max(features.most_copies, len(probe.data)))
            count, share = min(most // (1 + (foreign is not None)), useful), job.settings.clean_weight or 0.5
            share = 1 / (1 + (1 - share) / share / len(augments))  # They divide the copies' weight between them.
            seed = derive(job.settings.seed, 32)
            parts = [probe.copies(one, count // len(augments), seed=seed, clean_weight=share) for one in augments]
            copies = Extra.join(made) if (made := [part for part in parts if part is not None]) else None
        return copies, foreign


def _test(test: Dataset, models: list[tuple[Probe, np.ndarray]]) -> dict[str, Any]:
    def outputs(inputs: np.ndarray) -> list[np.ndarray]:
        rows = {probe: probe.features(inputs) for probe in dict(models)}
        return [predict(rows[probe], theta) for probe, theta in models]

    both = np.hstack([outputs(test.inputs[start : start + _SCORED]) for start in range(0, len(test), _SCORED)])
    ours, theirs = (score(one, test.labels, 1).error for one in both)
    return summaries.errors(ours, test, theirs)
