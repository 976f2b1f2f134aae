"""`fit` and `audit` with a neural network."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset, Foreign
from safeaug.core.errors import listing
from safeaug.core.policy import Policy
from safeaug.jobs import summaries
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.learning import Trained
from safeaug.jobs.procedure import Method, Outcome, Procedure
from safeaug.jobs.weights import serialise
from safeaug.learners.network import Network, state_of
from safeaug.linear.relatives import find_sources
from safeaug.train import loop
from safeaug.verdicts.audit import audit
from safeaug.verdicts.choose import choose_policy
from safeaug.verdicts.verdict import Audit

AUDIT_SHARE = 0.35
_FEWEST_STEPS = 100
_THUMBNAIL = 16


@dataclass
class Training:
    job: Job
    inputs: Inputs
    network: Network

    def __post_init__(self) -> None:
        data, extra = self.inputs.labeled.data, self.inputs.extra
        self.network.check(data.inputs)
        self._extra = None if extra is None else _with_lookalikes(extra, data)

    def audit(self, clock: Clock, data: Dataset | None = None) -> tuple[Audit, Policy]:
        job, blank = self.job, self.job.policy(self.inputs.labeled)
        found = audit(
            self.network.auditor(),
            data or self.inputs.labeled.data,
            job.trials,
            blank=blank,
            seed=job.settings.seed,
            clock=clock,
            journal=job.journal,
            extra=self._extra,
            announce=job.announce,
        )
        return found, choose_policy(found.ops, blank)

    def fit(self) -> Trained:
        job, settings, network, (labeled, _, test, _) = self.job, self.job.settings, self.network, self.inputs
        data, cost = labeled.data, network.cost(labeled.data)
        pool = self._pool(cost.example)
        job.check_fingerprint(self.inputs, pool)

        # Two models score the test data, in float32, which takes up to three times as long as `cost` says.
        reserve = 1 + 6 * cost.example * len(test or ())
        work, held, started = job.work_clock(reserve), job.held_out(labeled, job.notes), job.clock.used
        found, policy = self.audit(work.share(AUDIT_SHARE), data[~held])
        chosen = settings.policy == "auto"
        method = Method(
            name=settings.method,
            policy=(policy := policy if chosen else job.policy(labeled, settings.policy)),
            extra=self._extra if found.extra is not None and found.extra.promising else None,
            may_fall_back=(chosen or not any(policy.steps()))
            and (settings.method in ("auto", "plain") or pool is None),
            clean_weight=settings.clean_weight,
            unlabeled_weight=settings.unlabeled_weight or 1.0,
            soft=settings.pseudo_labels == "soft",
        )
        procedure = Procedure(
            network, data, held, pool, method, settings.seed, work, job.journal, job.announce, job.notes
        )
        outcome = procedure.run()

        job.announce("Scoring, and writing the report")
        shipped, scores = outcome.measured.method, outcome.measured.scores
        result = {
            "shipped": shipped,
            **summaries.audit_summary(found, before=started + reserve, share=AUDIT_SHARE),
            "estimate": summaries.errors(scores.error, data[held], outcome.measured_baseline.scores.error),
            **({} if test is None else {"test": _test(outcome, test)}),
            "check": _check(outcome),
            "training": {
                "labels": len(data),
                "extra": 0 if method.extra is None or shipped == "baseline" else len(method.extra.data),
                "weights": outcome.weights,
                "steps": procedure.steps,
                "baseline_converged": procedure.baseline_converged,
            },
            "model": {
                "name": network.name,
                "architecture": network.architecture.describe(),
                "temperature": outcome.measured.temperature,
            },
        }
        self._note_shortfalls(procedure, outcome, found)
        kept = job.policy(labeled) if shipped == "baseline" else policy
        return Trained(result, kept, serialise(state_of(outcome.shipped), labeled.fingerprints))

    def _pool(self, seconds_each: float) -> np.ndarray | None:
        job, method = self.job, self.job.settings.method
        if method == "plain":
            job.notes += ["The method 'plain' leaves the unlabeled images unused."] * bool(job.pool_parts)
            return None
        if (pool := job.read_pool(self.inputs, seconds_each)) is None:
            unused = "Self-training" if method == "self_training" else "X-regularization"
            job.notes.append(
                f"{unused} was not used, since it needs unlabeled images (--unlabeled). "
                "Without them, --clean-weight keeps a share of the loss on unaugmented examples."
            )
        return pool

    def _note_shortfalls(self, procedure: Procedure, outcome: Outcome, found: Audit) -> None:
        """Say where too little time or too few labels weaken the result."""
        data, notes = procedure.data, self.job.notes
        if (steps := sum(procedure.steps.values())) < _FEWEST_STEPS:
            notes.append(
                f"The budget allowed only {steps} training steps, too few for a useful model. "
                "Raise --budget, or choose a smaller --size or --model."
            )
        untested = all(verdict.verdict in ("not_tested", "no_effect") for verdict in found.ops)
        if untested and self.job.settings.policy == "auto" and outcome.measured.method == "plain":
            notes.append("No op was tested, so the policy is only a cautious default.")
        if unscored := [data.classes[label] for label in np.setdiff1d(data.labels, data.labels[procedure.held])]:
            notes.append(f"These classes have too few labels to be in the estimate: {listing(unscored)}.")


def _with_lookalikes(extra: Foreign, data: Dataset) -> Foreign:
    """`extra`, also tied to the labelled images whose pixels its own seem to be made from."""
    step = max(1, max(data.inputs.shape[1:3]) // _THUMBNAIL)
    own, others = (one.inputs[:, ::step, ::step].reshape(len(one), -1).astype(np.float32) for one in (data, extra.data))
    rows, sources = find_sources(own, data.labels, others, extra.data.labels, np.arange(len(data))).nonzero()
    return replace(extra, rows=np.append(extra.rows, rows), ties=np.append(extra.ties, data.groups[sources]))


def _check(outcome: Outcome) -> dict[str, Any] | None:
    if outcome.comparison is None:
        return None
    return {"candidate": outcome.candidate, **summaries.changes(outcome.comparison, "calibrated Brier score")}


def _test(outcome: Outcome, data: Dataset) -> dict[str, Any]:
    models = dict.fromkeys([outcome.shipped, outcome.baseline])
    wrong = [loop.logits(model, data.inputs, fast=False).argmax(1) != data.labels for model in models]
    return summaries.errors(wrong[0], data, wrong[-1])
