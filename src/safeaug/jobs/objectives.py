"""From the methods that `fit` was given to an objective, and to the labels of its pool."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import nn

from safeaug import train
from safeaug.core.dataset import Dataset, Foreign
from safeaug.core.policy import Policy, Stage
from safeaug.image import mixing
from safeaug.jobs.methods import Methods
from safeaug.searches.adversarial import Adversary
from safeaug.train import Examples, Objective
from safeaug.train.teaching import middle_of

CONSISTENCY = ("uda", "fixmatch")
STUDENTS = ("self_training", "label_propagation")
_WEAK = ("crop", "hflip")
_KEPT, _ANCHORED = 0.85, 0.6  # The share of each class's pseudo-labels that a student learns, and a robust model keeps.
_PERIODS = {"self_training": 100, "label_propagation": 400}  # The steps between a mentor's turns, given the time.
_FEWEST_STEPS, _FEWEST_TURNS = 10, 8
_EACH_CLASS = 50  # With fewer inputs in a turn, the classes' proportions are mostly noise.
_VISITS = 2  # A student goes through each turn's inputs about so many times.


@dataclass(frozen=True)
class Recipe:
    """How the policy, any extra examples and the pool are used."""

    methods: Methods
    policy: Policy
    extra: Foreign | None
    clean_weight: float | None
    unlabeled_weight: float
    soft: bool
    batch_size: int
    mirrored: bool = False
    """Whether the built-in network averages its predictions over an image and its mirror image."""
    usage: train.Usage = field(default_factory=train.Usage)
    adversary: Adversary | None = None
    """If there is one, it augments the labelled examples in the policy's place, and learns through all the phases."""

    @property
    def augments(self) -> bool:
        return self._changes_images or self.extra is not None

    @property
    def _changes_images(self) -> bool:
        return any(self.policy.steps()) or bool(self.methods.additions)

    def without_attack(self) -> "Recipe":
        """The standard training that a robust model starts from."""
        parts = {name: options for name, options in self.methods.parts.items() if name != self.methods.attack}
        return replace(self, methods=Methods(parts), clean_weight=None)

    def label_pool(self, use: str, teacher: nn.Module, data: Dataset, inputs: Any) -> Any:
        """What `objective` takes as the pool for that `use`. The teacher learned from `data`."""
        if use not in ("xreg", *STUDENTS):
            return inputs if use in CONSISTENCY else None
        if use == "xreg":
            return train.pseudo_label(teacher, inputs, soft=self.soft, keep=_ANCHORED if self.methods.attack else 1)
        if use == "self_training":
            shares = (np.bincount(data.labels, minlength=len(data.classes)) + 1e-6) / len(data)
            layer = middle_of(teacher)
            return train.pseudo_label(teacher, inputs, soft=self.soft, keep=_KEPT, layer=layer, proportions=shares)
        return train.propagate(teacher, Examples(data.inputs, data.labels), inputs, soft=self.soft, keep=_KEPT)

    def mentor(self, use: str, student: nn.Module, data: Dataset, inputs: Any, steps: int, seed: int) -> train.Mentor:
        """The pool for a student that has no fixed teacher, and will take about so many `steps`."""
        per_step = self.batch_size / _VISITS
        wanted = max(_PERIODS[use], _EACH_CLASS * len(data.classes) / per_step)
        period = int(max(min(wanted, steps / _FEWEST_TURNS), _FEWEST_STEPS))
        count = int(period * per_step)
        # Label propagation encodes the labelled inputs too, at every turn.
        known = data if use == "self_training" else data.sample(max(count, 2 * len(data.classes)), seed)

        def label(teacher: nn.Module, sample: Any) -> Examples:
            return self.label_pool(use, teacher, known, sample)

        labeled = Examples(data.inputs, data.labels)
        return train.Mentor(student, labeled, inputs, label, period=period, count=count, seed=seed)

    def objective(self, use: str, data: Dataset, pool: Any, progress: Callable[[], float]) -> Objective:
        if use == "baseline":
            return train.plain(Examples(data.inputs, data.labels), Policy(), clean_weight=1, batch_size=self.batch_size)
        if self.extra is not None:
            data += self.extra.data[self.extra.beside(data)]
        labeled, parts = Examples(data.inputs, data.labels), self.methods.parts
        objective = (self._robust if self.methods.attack else self._standard)(use, labeled, pool)
        if adversary := self.adversary:
            objective = Objective(
                tuple(adversary.term(one) if one.name == "augmented" else one for one in objective.terms)
            )
        if name := self.methods.mixing:
            objective = train.mixed(objective, getattr(mixing, name)(**parts[name]))
        if "uncertainty" in parts:
            options = {key: value for key, value in parts["uncertainty"].items() if key != "length"}
            objective = train.uncertainty_sampling(objective, **options, usage=self.usage)
        if use not in CONSISTENCY:
            return objective
        options = {**parts[use], **self._pool_options}
        schedule = options.pop("annealing", None)
        options |= {"weak": _weak(self.policy)} if use == "fixmatch" else {}
        objective = (train.uda if use == "uda" else train.fixmatch)(objective, self.policy, pool, **options)
        return train.annealed(objective, progress, schedule) if schedule else objective

    @property
    def _pool_options(self) -> dict[str, Any]:
        return {"unlabeled_weight": self.unlabeled_weight, "batch_size": self.batch_size}

    def _standard(self, use: str, labeled: Examples, pool: Any) -> Objective:
        clean_weight = self.clean_weight if self._changes_images else 1
        clean: dict[str, Any] = {} if clean_weight is None else {"clean_weight": clean_weight}
        if use not in ("xreg", *STUDENTS):
            size = max(1, self.batch_size // (2 if use in CONSISTENCY else 1))
            return train.plain(labeled, self.policy, batch_size=size, **clean)
        recipe: Callable[..., Objective] = train.x_regularized if use == "xreg" else train.self_training
        return recipe(labeled, self.policy, pool, **self._pool_options, **clean)

    def _robust(self, use: str, labeled: Examples, pool: Any) -> Objective:
        name, threat, policy = self.methods.attack, self.methods.threat, self.policy
        assert name and threat
        options = dict(self.methods.parts[name])
        if name == "trades":
            beta = {"beta": options.pop("beta")} if "beta" in options else {}
            taught = pool if use in STUDENTS else None
            pgd = train.PGD(threat.size, norm=threat.kind, **options)
            objective = train.trades(labeled, policy, pgd, pool=taught, **beta, **self._pool_options)
        else:
            attack = {
                "adversarial": lambda: train.PGD(threat.size, norm=threat.kind, **options),
                "n_fgsm": lambda: train.NFGSM(threat.size, **options),
                "worst_of_k": lambda: train.WorstOf(
                    max_degrees=threat.size, max_pixels=threat.shift(labeled.inputs), **options
                ),
            }[name]()
            clean = 0.5 * (name != "n_fgsm") if self.clean_weight is None else self.clean_weight
            if use in STUDENTS:
                return train.robust_self_training(
                    labeled, policy, pool, attack, clean_weight=clean, **self._pool_options
                )
            objective = train.adversarial(labeled, policy, attack, clean_weight=clean, batch_size=self.batch_size)
        return train.anchored(objective, policy, pool, **self._pool_options) if use == "xreg" else objective


def _weak(policy: Policy) -> Policy:
    """The crops and mirrorings that `policy` gives every image."""
    fixed = (step for stage in policy.stages if len(stage.choices) == 1 for step in stage.choices[0])
    return replace(policy, stages=tuple(Stage.of(step) for step in fixed if step.op in _WEAK and not step.spares))


def pseudo_label_counts(objective: Objective, classes: int) -> np.ndarray | None:
    """How many pseudo-labels of each class a trained objective used, or used last; None if it has no pool."""
    term = next((term for term in objective.terms if not term.labeled), None)
    if term is None:
        return None
    if term.stages and isinstance(term.stages[0], train.Guess):
        return np.broadcast_to(term.stages[0].accepted, classes)
    targets = (term.renew.examples if isinstance(term.renew, train.Mentor) else term.source).targets
    return np.bincount(targets if targets.ndim == 1 else targets.argmax(1), minlength=classes)
