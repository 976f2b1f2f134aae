"""Notes on what weakens a network's result."""

from collections.abc import Iterator

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.errors import listing
from safeaug.jobs.objectives import CONSISTENCY, Recipe
from safeaug.jobs.phases import Phases
from safeaug.jobs.procedure import Outcome
from safeaug.verdicts.verdict import Audit

_FEWEST_STEPS = 100
_LOPSIDED = 0.9


def about_effort(phases: Phases, outcome: Outcome, found: Audit, chosen: bool) -> Iterator[str]:
    """Too little time or too few labels. `chosen` is whether the audit chose the policy."""
    data = phases.data
    if (steps := sum(phases.steps.values())) < _FEWEST_STEPS:
        yield (
            f"The budget allowed only {steps} training steps, too few for a useful model. "
            "Raise --budget, or choose a smaller --size or --model."
        )
    untested = all(verdict.verdict in ("not_tested", "no_effect") for verdict in found.ops)
    if untested and chosen and outcome.measured.method == "plain":
        yield "No op was tested, so the policy is the broad one that an audit starts from."
    if unscored := [data.classes[label] for label in np.setdiff1d(data.labels, data.labels[phases.held])]:
        yield f"These classes have too few labels to be in the estimate: {listing(unscored)}."


def about_policy(recipe: Recipe, use: str) -> Iterator[str]:
    """A policy that gives a method too little to work with."""
    policy, remedy = recipe.policy, "raise --budget, or name a policy such as random_ops or eda"
    optional = any(len(stage.choices) > 1 for stage in policy.stages) or any(s.probability < 1 for s in policy.steps())
    if "uncertainty" in recipe.methods.parts and not optional:
        yield f"The policy gave uncertainty sampling no ops to choose between; {remedy}."
    if use in CONSISTENCY and not any(policy.steps()):
        yield f"The policy is empty, so the two views of each unlabeled example were the same; {remedy}."


def about_guesses(data: Dataset, counts: np.ndarray) -> Iterator[str]:
    """No pseudo-labels, or nearly all of one class. `counts` has those of each class that training used."""
    if not counts.any():
        yield "The unlabeled examples went unused, since no guess was confident enough; lower the threshold."
        return
    top = int(counts.argmax())
    share, expected = counts[top] / counts.sum(), np.mean(data.labels == top)
    if share >= _LOPSIDED and 1 - share < (1 - expected) / 2:
        yield (
            f"{share:.0%} of the pseudo-labels are of the class {data.classes[top]!r}, against {expected:.0%} of the "
            "labels. The unlabeled examples may be unlike the labelled ones, or the model may have collapsed."
        )
