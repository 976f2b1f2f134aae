"""`fit` and `audit` with a probe: a table's columns, or a frozen encoder, under the closed forms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.jobs import summaries
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.learning import Trained
from safeaug.jobs.weights import serialise
from safeaug.learners.probe import Features, Probe
from safeaug.linear.blending import METHODS, Fit
from safeaug.linear.paths import predict
from safeaug.linear.problem import Extra
from safeaug.verdicts import exact
from safeaug.verdicts.choose import choose_for_probe
from safeaug.verdicts.scores import score
from safeaug.verdicts.verdict import Audit

_LABELS_SHARE = 0.6  # Of the time, at most, for the features of the labelled examples.
_AUDIT_SHARE = 0.7
_SLACK = 1.25
_POOL_ROWS_PER_FEATURE = 20  # More would hardly change their moment.
_LEAST_SHARE = 0.02  # If the extra rows' fits get less weight than this, they are dropped.


@dataclass(frozen=True)
class Probing:
    job: Job
    inputs: Inputs
    features: Features

    def __post_init__(self) -> None:
        settings = self.job.settings
        if settings.method == "self_training":
            raise InputError("a linear model offers the methods auto, plain and xreg, but not self_training")
        if settings.clean_weight == 0:
            raise InputError("a linear model always fits the original examples, so its clean weight must be above 0")

    def audit(self, clock: Clock, data: Dataset | None = None) -> tuple[Audit, Policy]:
        job, blank = self.job, self.job.policy(self.inputs.labeled)
        found = exact.audit(
            self.features,
            data or self.inputs.labeled.data,
            job.trials,
            blank=blank,
            seed=job.settings.seed,
            clock=clock,
            journal=job.journal,
            extra=self.inputs.extra,
            announce=job.announce,
        )
        return found, choose_for_probe(found.ops, blank)

    def fit(self) -> Trained:
        job, (labeled, _, test, _) = self.job, self.inputs
        job.announce("Fitting the baseline")
        probe = Probe(self.features, self._affordable_labels())
        before, work = job.clock.used + self._reserve, job.work_clock(self._reserve)
        found, policy = self.audit(work.share(_AUDIT_SHARE), probe.data)
        if job.settings.policy != "auto":
            policy = job.policy(labeled, job.settings.policy)
        wanted = any(policy.steps()) or self.inputs.extra is not None
        pool = self._pool(probe, wanted)
        job.check_fingerprint(self.inputs, pool)

        job.announce("Fitting with the augmented copies")
        pool_features = None if pool is None else self.features(pool)
        copies, foreign = self._extra_rows(probe, policy, found, work)
        parts = [part for part in (copies, foreign) if part is not None]
        fit, check, shipped = probe.anchor.fit, None, "baseline"
        if parts:
            fit, check, shipped = self._blend(probe, Extra.join(parts), pool_features)
        used = [0 if part is None or shipped == "baseline" else len(part.rows) for part in (copies, foreign)]

        job.announce("Scoring, and writing the report")
        fits = fit, probe.anchor.fit
        thetas = [probe.calibrated(one)[0] for one in fits]
        ours, theirs = (exact.held_out_scores(probe, one).error for one in fits)
        result = {
            "shipped": shipped,
            **summaries.audit_summary(found, before=before, share=_AUDIT_SHARE),
            "estimate": summaries.errors(ours, probe.scored, theirs),
            **({} if test is None else {"test": self._test(test, thetas)}),
            "check": check,
            "training": {"labels": len(probe.data), "copies": used[0], "extra": used[1], "shares": fit.shares},
            "model": {"name": self.features.name, "architecture": self.features.describe(), "temperature": 1.0},
        }
        kept = policy if used[0] else job.policy(labeled)
        return Trained(result, kept, serialise(self.features.state(thetas[0]), labeled.fingerprints))

    @property
    def _reserve(self) -> float:
        """Seconds for the test data and the report."""
        return 2 + _SLACK * self.features.seconds_each * len(self.inputs.test or ())

    def _affordable_labels(self) -> Dataset:
        job, data = self.job, self.inputs.labeled.data
        seconds = _LABELS_SHARE * job.work_clock(self._reserve).seconds
        most = job.journal.decide("labels", lambda: max(200, int(seconds / max(self.features.seconds_each, 1e-9))))
        sample = data.sample(most, derive(job.settings.seed, 30))
        if len(sample) < len(data):
            job.notes.append(f"Time allowed a random {len(sample):,} of the {len(data):,} labels; raise --budget.")
        return sample

    def _pool(self, probe: Probe, wanted: bool) -> np.ndarray | None:
        job, noun = self.job, self.job.modality.noun
        if job.pool_parts and (job.settings.method == "plain" or not wanted):
            cause = "the method is 'plain'" if wanted else "there was no augmentation for them to restrain"
            job.notes.append(f"The unlabeled {noun} went unused, since {cause}.")
            return None
        most = max(1000, _POOL_ROWS_PER_FEATURE * probe.width)
        pool = job.read_pool(self.inputs, self.features.seconds_each, most)
        if pool is None and wanted and job.settings.method != "plain":
            job.notes.append(f"X-regularization was not used, since it needs unlabeled {noun} (--unlabeled).")
        return pool

    def _extra_rows(self, probe: Probe, policy: Policy, found: Audit, clock: Clock) -> tuple[Extra | None, ...]:
        """The policy's copies, and the user's extra examples unless they hurt, as far as time allows."""
        job, features, extra = self.job, self.features, self.inputs.extra
        in_time = clock.left / _SLACK / max(features.seconds_each, 1e-9)
        most = job.journal.decide("extra rows", lambda: max(100, int(min(in_time, 5 * features.most_copies))))
        copies = foreign = None
        if extra is not None and found.extra is not None and found.extra.may_help:
            foreign = probe.foreign(extra, most=most // (1 + any(policy.steps())), seed=derive(job.settings.seed, 31))
            most -= len(foreign.rows)
            if len(foreign.rows) < len(extra.data):
                job.notes.append(f"Time allowed a random {len(foreign.rows):,} of the {len(extra.data):,} extra ones.")
        if any(policy.steps()):
            count, share = min(most, 2 * features.most_views * len(probe.data)), job.settings.clean_weight or 0.5
            copies = probe.copies(policy, count, seed=derive(job.settings.seed, 32), clean_weight=share)
        return copies, foreign

    def _blend(self, probe: Probe, extra: Extra, pool: np.ndarray | None) -> tuple[Fit, dict[str, Any], str]:
        """The fit to ship, its check against the baseline, and its name."""
        settings = self.job.settings
        named = settings.method == "plain" or (settings.method == "xreg" and pool is not None)
        methods = (settings.method,) if named else METHODS
        fit = probe.anchor.blend(extra, pool, methods=methods, penalty=settings.unlabeled_weight)
        comparison, name = exact.against_anchor(probe, fit), "xreg" if "xreg" in fit.shares else "plain"
        check = {"candidate": name, **summaries.changes(comparison, exact.metric(probe.data))}
        spurned = fit.shares.get("baseline", 0) > 1 - _LEAST_SHARE or comparison.verdict == "hurts"
        if spurned and settings.policy == "auto" and "baseline" in fit.shares:
            return probe.anchor.fit, check, "baseline"
        return fit, check, name

    def _test(self, test: Dataset, thetas: list[np.ndarray]) -> dict[str, Any]:
        rows = self.features(test.inputs)
        ours, theirs = (score(predict(rows, theta), test.labels, 1).error for theta in thetas)
        return summaries.errors(ours, test, theirs)
