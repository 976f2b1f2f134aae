"""The learner that a policy is sought for, as the searches see it: a network, or a probe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset, assign_folds
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.learners.network import Network
from safeaug.learners.probe import Features, Probe
from safeaug.linear.blending import Fit
from safeaug.linear.paths import predict
from safeaug.searches.notebook import Notebook
from safeaug.searches.sequences import Sequences
from safeaug.train import Augment, Examples, Objective, Pace, Term
from safeaug.verdicts.exact import held_out_scores
from safeaug.verdicts.scores import Scores, score

Model = Callable[[np.ndarray], np.ndarray]
"""From inputs to logits, or to (n, 1) predictions of a number."""

FOLDS = 5
FEWEST_STEPS = 30
_MOST_STEPS = 400
_CHILDREN = 100, 40  # The time is cut into the first many children, or into fewer if those would be too short.
_TRUNK_CHILDREN = 4  # A model from scratch trains for as long as this many children.
_CHECK_CHILDREN = 20  # And one for the check, at most.
_MOST_SCORED = 1000


def split(data: Dataset, fold: int, seed: int) -> tuple[Dataset, Dataset]:
    """Three fifths to learn from, and the rest, or a sample of it, to score."""
    held = (assign_folds(data, FOLDS, derive(seed, 50)) - fold) % FOLDS < 2
    return data[~held], data[held].sample(_MOST_SCORED, seed)


@dataclass
class NetworkSubject:
    """Children continue one shared model, the trunk, for a few steps. `clock` is the search's."""

    network: Network
    data: Dataset
    notebook: Notebook
    clock: Clock
    seed: int

    def __post_init__(self) -> None:
        self.name, self._models = self.network.name, dict[str, nn.Module]()
        self.seen, self.scored = split(self.data, 0, self.seed)
        self.steps = self.notebook.decide("child steps", self._affordable_steps)

    def trunk(self, base: Policy, fold: int = 0) -> nn.Module:
        """A model trained from scratch with `base`, on the first part of a `split`."""
        name, seed = f"fold {fold} with {[step.op for step in base.steps()]}", derive(self.seed, 51, fold)
        if name not in self._models:
            seen, steps = split(self.data, fold, self.seed)[0], _TRUNK_CHILDREN * self.steps
            stored = self.notebook.state(name)
            self._models[name] = self.network.new(0) if stored else self.network.fit(seen, base, steps=steps, seed=seed)
            self.notebook.track(name, self._models[name])
            self.notebook.save_if_due()
        return self._models[name]

    def frozen(self, base: Policy, fold: int = 0) -> Model:
        return partial(self.network.logits, self.trunk(base, fold))

    def child(self, base: Policy, policy: Policy, seed: int) -> Scores:
        """The held-out scores after training with `policy`. Children with one seed see the same batches."""
        model = self.network.fit(self.seen, policy, steps=self.steps, seed=seed, start=self.trunk(base))
        return score(self.network.logits(model, self.scored.inputs), self.scored.labels)

    def copies(self, data: Dataset, policy: Policy, views: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and labels of `views` augmented copies of `data`, one after another."""
        return policy(np.concatenate([data.inputs] * views), seed=seed, threads=1), np.tile(data.labels, views)

    def rivals(self, policies: Sequence[Any], seed: int, clock: Clock) -> tuple[list[Model], int | None]:
        """A model for each policy, from scratch on all the labels; and their steps, which the first one sets."""
        examples, size = Examples(self.data.inputs, self.data.labels), self.network.architecture.batch_size
        steps = _CHECK_CHILDREN * self.steps
        pace, models = Pace(steps, clock.share(0.95 / len(policies))), list[Model]()
        for policy in policies:
            stage = policy.stage if isinstance(policy, Sequences) else Augment(policy)
            objective = Objective((Term("augmented", examples, size=size, stages=(stage,)),))
            models.append(partial(self.network.logits, self.network.train(objective, pace, seed=seed)))
            pace = Pace(pace.taken)
        return models, sum(pace.wanted)

    def _affordable_steps(self) -> int:
        many, few = (self.clock.left / self.network.cost(self.data).step / np.array(_CHILDREN)).tolist()
        return int(np.clip(max(many, min(few, FEWEST_STEPS)), 1, _MOST_STEPS))


@dataclass
class ProbeSubject:
    """Children are closed-form fits with augmented copies, scored by exact leave-one-out."""

    features: Features
    data: Dataset
    notebook: Notebook
    seed: int
    steps = None

    def __post_init__(self) -> None:
        self.name, self._probe, self._models = self.features.name, Probe(self.features, self.data), dict[int, Model]()
        cheap = int(np.clip(self.features.most_copies // len(self.data), 1, 4))
        self._views = self.notebook.decide("views", lambda: 1 if self.features.seconds_each > 1e-3 else cheap)

    def frozen(self, base: Policy, fold: int = 0) -> Model:
        if fold not in self._models:
            probe = Probe(self.features, split(self.data, fold, self.seed)[0])
            self._models[fold] = self._model(probe, probe.anchor.fit)
        return self._models[fold]

    def child(self, base: Policy, policy: Policy, seed: int) -> Scores:
        return Scores(*self._probe.importance * np.stack(held_out_scores(self._probe, self._fit(policy, seed))))

    def copies(self, data: Dataset, policy: Policy, views: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        drawn = [self.features.augment(data, policy, np.arange(len(data)), seed, view) for view in range(views)]
        labels = [data.labels if data.classes else mixing @ data.labels for _, mixing in drawn]
        return np.concatenate([inputs for inputs, _ in drawn]), np.concatenate(labels)

    def rivals(self, policies: Sequence[Any], seed: int, clock: Clock) -> tuple[list[Model], int | None]:
        return [self._model(self._probe, self._fit(policy, seed)) for policy in policies], None

    def _fit(self, policy: Policy, seed: int) -> Fit:
        """A probe keeps only the copies that differ, so their weight has to carry how often the policy acts."""
        share = changed_share(self, self.data, policy, seed)
        copies = self._probe.copies(policy, self._views * len(self.data), seed=seed) if share else None
        anchor = self._probe.anchor
        return anchor.fit if copies is None else anchor.plain(copies._replace(weights=share * copies.weights))

    def _model(self, probe: Probe, fit: Fit) -> Model:
        theta = probe.calibrated(fit)[0]
        return lambda inputs: predict(self.features(inputs), theta)


Subject = NetworkSubject | ProbeSubject


def changed_share(subject: Subject, data: Dataset, policy: Policy, seed: int = 0) -> float:
    """The share of `data` that one draw of `policy` alters."""
    after = subject.copies(data, policy, 1, seed)[0]
    return float(((after != data.inputs) & (after == after)).reshape(len(data), -1).any(1).mean())
