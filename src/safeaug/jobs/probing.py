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
_POOL_ROWS_PER_FEATURE = 20  # More would hardly change their moment.
_MOST_TAUGHT = 10_000
_TAUGHT_SHARE, _STUDENT_SHARE = 0.3, 0.05  # Of the time: for the features of the pool, and for self-training on them.


@dataclass(frozen=True)
class Probing:
    job: Job
    inputs: Inputs
    features: Features
    tuning: "Tuning | None" = None

    def __post_init__(self) -> None:
        if self.job.settings.method == "self_training" and self._is_text and not self.inputs.labeled.data.classes:
            raise InputError("self-training needs classes, and the target is a number; leave out --method")
        if (option := self.job.settings.needs_network) and not (self._is_text and option == "--method self_training"):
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
        job, (labeled, _, test, _) = self.job, self.inputs
        tuning = self.tuning if self.tuning and self.tuning.epochs else None
        pool = self._read_pool(tuning is not None)
        job.check_fingerprint(self.inputs, pool)
        probe = self._probe
        reserve = self._reserve + (tuning.seconds(tuning.epochs) if tuning else 0)
        if self._self_trains:
            reserve += _SLACK * self.features.seconds_each * job.pool_size + _STUDENT_SHARE * job.clock.seconds
        before, work = job.clock.used + reserve, job.work_clock(reserve)
        found, policy = self.audit(work.share(_AUDIT_SHARE), probe.data)
        if job.settings.policy != "auto":
            policy = job.policy(labeled, job.settings.policy)
        mixing = found.mixing if job.settings.policy == "auto" and job.settings.method == "auto" else None
        augments = [policy] * any(policy.steps()) + ([mixing.augmentation(policy, always=True)] if mixing else [])
        needed = bool(augments) or (found.extra is not None and found.extra.may_help) or self._self_trains
        pool = self._if_needed(pool, needed)

        job.announce("Fitting with the augmented copies")
        pool_features = None if pool is None else self.features(pool)
        copies, foreign = self._extra_rows(probe, augments, found, work)
        parts = [part for part in (copies, foreign) if part is not None]
        extra = Extra.join(parts) if parts else None
        chosen = shipping.blended(probe, extra, pool_features, job.settings)
        if self._self_trains and pool is not None:
            job.announce("Self-training on the unlabeled texts")
            chosen = shipping.self_trained(probe, chosen, extra, pool_features, job.settings, job.notes)
        final, fit, check, shipped, augmented = tuning.challenge(probe, chosen) if tuning else chosen
        used = [len(part.targets) if part is not None and augmented else 0 for part in (copies, foreign)]

        job.announce("Scoring, and writing the report")
        fits = (final, fit), (probe, probe.anchor.fit)
        models = [(one, one.calibrated(its)[0]) for one, its in fits]
        ours, theirs = (exact.held_out_scores(*one).error for one in fits)
        result: dict[str, Any] = {
            "shipped": shipped,
            **summaries.audit_summary(found, before=before, share=_AUDIT_SHARE),
            "estimate": summaries.errors(ours, probe.scored, theirs, probe.importance),
            **({} if test is None else {"test": _test(test, models)}),
            "check": check,
            "training": {"labels": len(probe.data), "copies": used[0], "extra": used[1], "shares": fit.shares},
            "model": {"name": self.features.name, "architecture": final.features.describe(), "temperature": 1.0},
        }
        if shipped in ("self_training", "tuning") or isinstance(probe.anchor, IterativeAnchor):
            result["training"]["left_out"] = "together" if isinstance(probe.anchor, IterativeAnchor) else "in folds"
        if mixing and used[0]:
            result["training"]["mixing"] = mixing.op.name
        if missed := [row["class"] for row in result["estimate"]["per_class"] if row["error"] == 1]:
            job.notes.append(f"Once left out, no example of these classes was recognised: {listing(missed)}.")
        kept = policy if used[0] else job.policy(labeled)
        return Trained(result, kept, serialise(final.features.state(models[0][1]), labeled.fingerprints))

    @property
    def _is_text(self) -> bool:
        return self.job.modality.name == "text"

    @property
    def _self_trains(self) -> bool:
        job = self.job
        wanted = job.settings.method in ("auto", "self_training") and bool(job.pool_parts)
        return wanted and self._is_text and bool(self.inputs.labeled.data.classes)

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

    def _read_pool(self, tuning: bool) -> np.ndarray | None:
        if self.job.settings.method == "plain":
            return None
        if self._self_trains:
            return self.job.read_pool(
                self.inputs, self.features.seconds_each, _MOST_TAUGHT, _TAUGHT_SHARE / (1 + tuning / 2)
            )
        most = max(1000, _POOL_ROWS_PER_FEATURE * self.features.width)
        return self.job.read_pool(
            self.inputs, self.features.seconds_each, min(most, _MOST_TAUGHT) if self._is_text else most
        )

    def _if_needed(self, pool: np.ndarray | None, needed: bool) -> np.ndarray | None:
        job, noun, plain = self.job, self.job.modality.noun, self.job.settings.method == "plain"
        if job.pool_parts and (plain or not needed):
            cause = "the method is 'plain'" if plain else "there was no augmentation for them to restrain"
            job.notes.append(f"The unlabeled {noun} went unused, since {cause}.")
        elif pool is None and job.settings.method == "self_training":
            job.notes.append(f"Self-training was not used, since it needs unlabeled {noun} (--unlabeled).")
        elif pool is None and needed and not plain:
            job.notes.append(f"X-regularization was not used, since it needs unlabeled {noun} (--unlabeled).")
        return pool if needed else None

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
            count, share = (
                min(most // (1 + (foreign is not None)), 2 * features.most_views * len(probe.data)),
                job.settings.clean_weight or 0.5,
            )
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
