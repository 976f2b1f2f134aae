"""`fit` and `audit` with a neural network."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset, Foreign, are_texts
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.core.learner import Cost
from safeaug.core.policy import Policy, Stage
from safeaug.jobs import cautions, summaries
from safeaug.jobs.attacking import passes, robust_errors
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.learning import Trained
from safeaug.jobs.methods import ADVERSARY, Methods
from safeaug.jobs.objectives import CONSISTENCY, Recipe, pseudo_label_counts
from safeaug.jobs.phases import Phases
from safeaug.jobs.procedure import Outcome, Procedure, enough
from safeaug.jobs.weights import serialise
from safeaug.learners.network import Network, state_of
from safeaug.linear.relatives import find_sources
from safeaug.report.words import METHODS
from safeaug.searches.adversarial import Adversary
from safeaug.searches.space import Space
from safeaug.train import loop, paper_weight
from safeaug.verdicts.audit import audit
from safeaug.verdicts.choose import choose_candidates, choose_policy
from safeaug.verdicts.verdict import Audit

_AUDIT_SHARE = 0.2
_TRAINING_SHARE = 0.6  # About what the audit and the baseline leave.
_ATTACK_SHARE = 0.15  # Of the time, at most, for measuring the robust errors.
_FEWEST_ATTACKED = 20
_THUMBNAIL = 16


@dataclass
class Training:
    job: Job
    inputs: Inputs
    network: Network

    def __post_init__(self) -> None:
        data, extra = self.inputs.labeled.data, self.inputs.extra
        self.network.check(data.inputs)
        self._extra = extra if extra is None or are_texts(data.inputs) else _with_lookalikes(extra, data)

    def audit(self, clock: Clock, data: Dataset | None = None, epochs: float = inf) -> tuple[Audit, Policy]:
        job, blank = self.job, self.job.policy(self.inputs.labeled)
        found = audit(
            replace(self.network.auditor(), forgetful=True),
            data or self.inputs.labeled.data,
            job.trials,
            blank=blank,
            seed=job.settings.seed,
            clock=clock,
            journal=job.journal,
            extra=self._extra,
            ensemble=job.settings.ensemble,
            announce=job.announce,
        )
        if sampling := job.settings.methods.parts.get("uncertainty"):
            return found, choose_candidates(found.ops, blank, sampling["length"])
        if ADVERSARY in job.settings.methods.parts:
            return found, choose_candidates(found.ops, blank, 1)
        return found, job.policy(self.inputs.labeled, choose_policy(found.ops, blank, epochs))

    def fit(self) -> Trained:
        job, settings, (labeled, _, test, _) = self.job, self.job.settings, self.inputs
        data, cost, threat = labeled.data, self.network.cost(labeled.data), settings.methods.threat
        pool = self._pool(cost.example)
        job.check_fingerprint(self.inputs, pool)
        network, cost = self._sized(cost, 0 if pool is None else len(pool))

        held = job.held_out(labeled, job.notes)
        scored = {"estimate": data[held], **({} if test is None else {"test": test})}
        attacked = {} if threat is None else self._to_attack(scored, passes(threat) * cost.example)
        reserve = 1 + (0 if test is None else _test_seconds(network, test))
        reserve += 0 if threat is None else passes(threat) * cost.example * sum(map(len, attacked.values()))
        work, started, size = job.work_clock(reserve), job.clock.used, network.architecture.batch_size
        steps = job.journal.decide("steps in time", lambda: int(_TRAINING_SHARE * work.left / cost.step))
        found, policy = self.audit(work.share(_AUDIT_SHARE), data[~held], epochs=steps * size / len(data))
        chosen = settings.policy == "auto"
        if chosen and are_texts(data.inputs) and not any(policy.steps()) and _needs_views(settings.methods):
            policy = job.policy(labeled, "trivial")
            job.notes.append("The audit chose no op, and the method needs some, so the policy is 'trivial'.")
        recipe = self._recipe(found, policy if chosen else job.policy(labeled, settings.policy), pool)
        free = not settings.methods.additions and (settings.methods.use in ("auto", "plain") or pool is None)
        free &= chosen or not any(recipe.policy.steps())
        recipe = replace(recipe, mirrored=free and chosen and _mirrors(recipe.policy))
        phases = Phases(network, data, held, settings.seed, job.journal, job.notes)
        procedure = Procedure(phases, pool, recipe, free, cost.step, work, job.announce)
        outcome = procedure.run()

        job.announce("Scoring, and writing the report")
        ours, theirs = outcome.measured, outcome.measured_baseline
        used = recipe.policy if recipe.adversary is None else recipe.adversary.policy()
        augmented, counts = ours.method != "baseline", pseudo_label_counts(outcome.objective, len(data.classes))
        result = {
            "shipped": recipe.methods.title(ours.method) if augmented else "baseline",
            **summaries.audit_summary(found, before=started + reserve, share=_AUDIT_SHARE),
            "estimate": summaries.errors(ours.scores.error, data[held], theirs.scores.error),
            **({} if test is None else {"test": _test(outcome, test)}),
            "check": _check(outcome, recipe),
            "training": {
                "labels": len(data),
                "extra": len(recipe.extra.data) if recipe.extra is not None and augmented else 0,
                "weights": outcome.objective.weights,
                "steps": phases.steps,
                "baseline_converged": phases.baseline_converged,
                "augmented": augmented and any(used.steps()),
                **({} if counts is None else {"pseudo_labels": counts.tolist()}),
                **({"sampling": recipe.usage.summary()} if "uncertainty" in recipe.methods.parts else {}),
            },
            "model": {
                "name": network.name,
                "architecture": network.describe(outcome.shipped),
                "temperature": ours.temperature,
            },
        }
        models = {"estimate": (ours.model, theirs.model), "test": (outcome.shipped, outcome.baseline)}
        if threat is not None:
            for key, sample in attacked.items():
                result[key] |= robust_errors(threat, sample, *models[key])
        if outcome.standard is not None:
            result["estimate"]["standard_model_error"] = float(outcome.standard.scores.error.mean())
        if check := procedure.pool_check:
            result["pool"] = check.summary(data.classes)
            job.notes += check.notes(data.classes, job.modality.noun)
        job.notes += cautions.about_effort(phases, outcome, found, chosen)
        job.notes += cautions.about_policy(recipe, ours.method)
        job.notes += [] if counts is None else cautions.about_guesses(data, counts)
        kept = used if augmented else job.policy(labeled)
        return Trained(result, kept, serialise(state_of(outcome.shipped), labeled.fingerprints))

    def _sized(self, cost: Cost, unlabeled: int) -> tuple[Network, Cost]:
        """The network at the width that suits the time and the data, and its cost."""
        job, data, size = self.job, self.inputs.labeled.data, self.network.architecture.batch_size
        seconds, useful = _TRAINING_SHARE * job.clock.left, enough(len(data), unlabeled, size)
        width = job.journal.decide("width", lambda: self.network.suited_width(data, cost, seconds, useful))
        network = self.network.at_width(width)
        return network, cost if network == self.network else network.cost(data)

    def _recipe(self, found: Audit, policy: Policy, pool: np.ndarray | None) -> Recipe:
        settings, labels = self.job.settings, len(self.inputs.labeled.data)
        methods, weight = settings.methods, settings.unlabeled_weight or 1.0
        if settings.method == "auto" and settings.policy == "auto" and (trial := found.mixing):
            methods = Methods.parse(
                f"auto+{trial.op.name}:alpha={trial.magnitude},probability={trial.step.probability}"
            )
        return Recipe(
            methods,
            policy,
            extra=self._extra if found.extra is not None and found.extra.promising else None,
            clean_weight=settings.clean_weight,
            unlabeled_weight=paper_weight(labels / (labels + self.job.pool_size))
            if isinstance(weight, str)
            else weight,
            soft=settings.pseudo_labels == "soft",
            batch_size=self.network.architecture.batch_size,
            adversary=self._adversary(found, policy),
        )

    def _adversary(self, found: Audit, policy: Policy) -> Adversary | None:
        if (options := self.job.settings.methods.parts.get(ADVERSARY)) is None:
            return None
        if policy.spared:
            raise InputError("Adversarial AutoAugment cannot spare classes; name another policy or another method")
        job, space = self.job, Space.of(policy)
        if not space.ops and (lone := [step for step in policy.steps() if step.op not in ("crop", "hflip")]):
            base = tuple(Stage.of(step) for step in policy.steps() if step not in lone)
            space = Space(tuple({step.op: step.magnitude[1] for step in lone}.items()), replace(policy, stages=base))
        if not space.ops:
            useless = [one.trial for one in found.ops if one.verdict in ("hurts", "no_effect")]
            named, every = (
                [one for one in ops if one.role == "usual"] for ops in (job.trials, job.modality.trials(None))
            )
            harmless = (
                [one for one in named if one not in useless] or [one for one in every if one not in useless] or every
            )
            space = replace(space, ops=tuple((trial.op.name, trial.magnitude) for trial in harmless))
            job.notes.append("The policy had no ops to choose between, so the adversary chose among the mild ones.")
        return Adversary(space, **options, seed=derive(job.settings.seed, 13))

    def _to_attack(self, scored: dict[str, Dataset], seconds_each: float) -> dict[str, Dataset]:
        """As many of the held-out and the test images as there is time to attack."""
        job = self.job
        affordable = _ATTACK_SHARE * job.clock.left / len(scored) / seconds_each
        most = job.journal.decide("images attacked", lambda: max(_FEWEST_ATTACKED, int(affordable)))
        return {key: data.sample(most, derive(job.settings.seed, 12)) for key, data in scored.items()}

    def _pool(self, seconds_each: float) -> np.ndarray | None:
        job, methods, noun = self.job, self.job.settings.methods, self.job.modality.noun
        if methods.use == "plain":
            name = methods.title("plain")
            hint = f"; xreg+{name} and auto+{name} use them" * bool(methods.additions)
            job.notes += [f"The method '{name}' leaves the unlabeled {noun} unused{hint}."] * bool(job.pool_parts)
            return None
        if (pool := job.read_pool(self.inputs, seconds_each)) is None:
            unused = METHODS["xreg" if methods.use == "auto" else methods.use]
            hint = " Without them, --clean-weight keeps a share of the loss on unaugmented examples."
            job.notes.append(
                f"{unused[0].upper()}{unused[1:]} was not used, since it needs unlabeled {noun} (--unlabeled)."
                + hint * (methods.attack is None)
            )
        return pool


def _test_seconds(network: Network, test: Dataset) -> float:
    """For two models, one of which may look at each image twice."""
    model, inputs = network.new(0), test.inputs[:32]
    loop.logits(model, inputs, fast=False)  # The first pass also builds the kernels.
    stopwatch = Clock(0)
    loop.logits(model, inputs, fast=False)
    return 3 * stopwatch.used * len(test) / len(inputs)


def _mirrors(policy: Policy) -> bool:
    return any(step.op == "hflip" and not step.spares for step in policy.steps())


def _needs_views(methods: Methods) -> bool:
    return methods.use in CONSISTENCY or "uncertainty" in methods.parts


def _with_lookalikes(extra: Foreign, data: Dataset) -> Foreign:
    """`extra`, also tied to the labelled images whose pixels its own seem to be made from."""
    step = max(1, max(data.inputs.shape[1:3]) // _THUMBNAIL)
    own, others = (one.inputs[:, ::step, ::step].reshape(len(one), -1).astype(np.float32) for one in (data, extra.data))
    rows, sources = find_sources(own, data.labels, others, extra.data.labels, np.arange(len(data))).nonzero()
    return replace(extra, rows=np.append(extra.rows, rows), ties=np.append(extra.ties, data.groups[sources]))


def _check(outcome: Outcome, recipe: Recipe) -> dict[str, Any] | None:
    if outcome.comparison is None or outcome.candidate is None:
        return None
    return {
        "candidate": recipe.methods.title(outcome.candidate),
        **summaries.changes(outcome.comparison, "calibrated Brier score"),
    }


def _test(outcome: Outcome, data: Dataset) -> dict[str, Any]:
    models = dict.fromkeys([outcome.shipped, outcome.baseline])
    wrong = [loop.logits(model, data.inputs, fast=False).argmax(1) != data.labels for model in models]
    return summaries.errors(wrong[0], data, wrong[-1])
