"""The learner that trains a neural network."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import nn

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, are_texts
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.core.learner import Cost
from safeaug.core.op import Mixer
from safeaug.core.policy import Policy
from safeaug.core.team import ALONE, working
from safeaug.image.mixing import Mixing
from safeaug.train import NFGSM, CollapseGuard, Examples, Objective, loop, mixed, plain
from safeaug.train.hardware import as_input, seeded
from safeaug.train.models import Architecture, Small, SmallCNN
from safeaug.train.pace import Pace
from safeaug.train.state import capture, restore, stages_of

_WIDTHS = (16, 24, 32, 48, 64)
ONWARD_RATE = 0.45  # The full learning rate undoes what a model has learned, and a short run cannot recover.
_RECOVERY_STEPS = 200


def state_of(model: nn.Module) -> dict[str, np.ndarray]:
    """The weights and buffers as arrays, which have no bfloat16."""
    tensors = {name: one.float() if one.dtype == torch.bfloat16 else one for name, one in model.state_dict().items()}
    return {name: one.cpu().numpy() for name, one in tensors.items()}


def head_state(theta: np.ndarray) -> dict[str, np.ndarray]:
    """A probe's coefficients, intercept last, as the state of a linear layer named `head`."""
    return {"head.weight": theta[:-1].T.astype(np.float32), "head.bias": theta[-1].astype(np.float32)}


class Phase(NamedTuple):
    """A trained model, its steps, and the step at which a collapse ended them, if one did."""

    model: nn.Module
    steps: int
    collapsed_at: int | None


@dataclass(frozen=True)
class Network:
    """An architecture, for images of `channels` (0 for texts) and so many `classes`, on a device."""

    architecture: Architecture
    channels: int
    classes: int
    device: torch.device
    forgetful: bool = False
    """Whether `fit` goes onward at up to the full rate. At a lower one, a model clings to what it has memorised."""

    @property
    def name(self) -> str:
        return self.architecture.name

    def auditor(self) -> "Network":
        """The learner to audit with. Arms need steps more than width, so the built-in network is at its narrowest."""
        return self.at_width(_WIDTHS[0])

    def at_width(self, width: int) -> "Network":
        """The built-in network at that width. Any other stays as it is."""
        small = self.architecture
        return replace(self, architecture=replace(small, width=width)) if isinstance(small, Small) else self

    def suited_width(self, data: Dataset, cost: Cost, seconds: float, useful_steps: int) -> int:
        """The widest that gets the steps it needs in the time. Beyond the usual width, the data must need them too."""
        usual = Small.width
        if not isinstance(self.architecture, Small):
            return usual

        def suits(width: int) -> bool:
            needed = width**3 / 10
            if width > usual and needed > min(useful_steps, seconds / cost.step):
                return False
            return needed < seconds / (cost if width == usual else self.at_width(width).cost(data)).step

        return next(filter(suits, _WIDTHS[:0:-1]), _WIDTHS[0])

    def describe(self, model: nn.Module) -> dict[str, Any]:
        """What a run stores in order to build `model` again."""
        return self.architecture.describe() | ({"mirrored": model.mirrored} if isinstance(model, SmallCNN) else {})

    def new(self, seed: int) -> nn.Module:
        """An untrained model."""
        with seeded(seed, self.device):
            return self.architecture.build(self.channels, self.classes).to(self.device)

    def train(
        self,
        objective: Objective,
        rates: Iterable[float],
        *,
        seed: int,
        start: nn.Module | None = None,
        rate: float = ONWARD_RATE,
    ) -> nn.Module:
        """A model trained on any objective: from scratch, or onward from a copy of `start` at a lower `rate`."""
        model, scale = self._starting(seed, start, rate)
        loop.train(model, objective, self.architecture.optimizers(model), (scale * one for one in rates), seed)
        return model

    def phase(
        self,
        name: str,
        objective: Objective,
        pace: Pace,
        journal: Journal,
        *,
        seed: int,
        start: nn.Module | None = None,
        rate: float = ONWARD_RATE,
        guarded: Dataset | None = None,
    ) -> Phase:
        """As `train`, under a `name` in the `journal`, which can repeat it, and resume it at any step.

        Single-step adversarial training is watched for a collapse, on a sample of `guarded`.
        """
        model, scale = self._starting(seed, start, rate)
        optimizers, stages, guard = self.architecture.optimizers(model), stages_of(objective), None
        if guarded is not None and (attack := next((one for one in stages if isinstance(one, NFGSM)), None)):
            sample = guarded.sample(2 * self.architecture.batch_size, derive(seed, 11))
            guard = CollapseGuard(model, sample.inputs, sample.labels, attack.epsilon, warn=False)
        lasting = [model, pace, guard, *stages]
        if state := journal.state(name):
            restore([*lasting, *optimizers], state, self.device)
            journal.reach(name)

        def rates() -> Iterator[float]:
            for one in pace.onward():
                yield scale * one
                journal.store(name, lambda: capture([*lasting, *optimizers]), finished=False)

        if journal.repeating:
            pace.follow(journal.recall(name))
        if not pace.ended:
            watched = rates() if guard is None else guard.watch(rates())
            loop.train(model, objective, optimizers, watched, seed, first=sum(pace.taken))
            pace.ended = True
            journal.store(name, lambda: capture(lasting))
        steps = sum(journal.decide(name, lambda: pace.taken))
        return Phase(model.eval(), steps, guard.stopped_at if guard else None)

    def fit(
        self, data: Dataset, policy: Policy | Mixer, *, steps: int, seed: int, start: nn.Module | None = None
    ) -> nn.Module:
        rate = float(np.clip(steps / _RECOVERY_STEPS, ONWARD_RATE, 1)) if self.forgetful else ONWARD_RATE
        return self.train(self._plain(data, policy), Pace(steps), seed=seed, start=start, rate=rate)

    def logits(self, model: nn.Module, inputs: np.ndarray) -> np.ndarray:
        return loop.logits(model, inputs)

    def check(self, inputs: np.ndarray) -> None:
        """Raise unless the model turns such inputs into one logit per class."""
        model, batch = self.new(0).train(), as_input(inputs[:2], self.device)
        given = f"a list of {len(batch)} texts" if are_texts(batch) else f"float images of shape {tuple(batch.shape)}"
        wanted = f"{self.name} must turn {given} into logits of shape"
        try:
            with torch.no_grad(), seeded(0, self.device):
                output = model(batch)
        except (RuntimeError, AssertionError, TypeError, ValueError) as error:
            raise InputError(f"{wanted} {(len(batch), self.classes)}, but it raised: {error}") from error
        if (found := getattr(output, "shape", type(output))) != (len(batch), self.classes):
            raise InputError(f"{wanted} {(len(batch), self.classes)}, but it gave {found}")

    def cost(self, data: Dataset) -> Cost:
        model = self.new(0)
        times: list[float] = []

        def timed_rates() -> Iterator[float]:
            while len(times) < 2 or (len(times) < 8 and sum(times[1:]) < 0.2):
                stopwatch = Clock(0)
                yield 0.1
                times.append(stopwatch.used)

        with working(ALONE):
            loop.train(model, self._plain(data, Policy()), self.architecture.optimizers(model), timed_rates(), seed=0)
        step = float(np.median(times[1:]))  # The first step also builds the convolution kernels.
        return Cost(step, step / self.architecture.batch_size / 3)  # A backward pass costs about two forward ones.

    def _starting(self, seed: int, start: nn.Module | None, rate: float) -> tuple[nn.Module, float]:
        return (self.new(seed), 1.0) if start is None else (copy.deepcopy(start), rate)

    def _plain(self, data: Dataset, policy: Policy | Mixer) -> Objective:
        if not isinstance(policy, Policy):
            return mixed(self._plain(data, Policy()), cast(Mixing, policy))
        return plain(Examples(data.inputs, data.labels), policy, batch_size=self.architecture.batch_size)
