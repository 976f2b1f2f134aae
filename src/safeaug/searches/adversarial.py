"""Adversarial AutoAugment (Zhang et al. 2020): a controller raises a classifier's loss while that trains."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.searches.bench import Bench, Found
from safeaug.searches.controller import Controller, standardised
from safeaug.searches.space import DEPTH, LEVELS, Space
from safeaug.searches.subjects import NetworkSubject
from safeaug.train import Batch, Examples, Term, cross_entropy, loop
from safeaug.train.parallel import mean

_SUBPOLICIES = 5
_ROUND = 8  # Steps between the controller's updates.
_SAMPLED = 25  # Policies, which stand for the controller in the result.


class Adversary:
    """A stage that makes a copy of each example under each of `copies` policies, and a loss that rewards them."""

    remembered = ("controller", "optimizer", "rounds", "_choices", "_losses")

    def __init__(self, space: Space, *, copies: int, rate: float, entropy: float, seed: int) -> None:
        self.space, self._copies, self._entropy, self._seed = space, copies, entropy, seed
        self.controller = Controller([len(space.ops), len(LEVELS)], DEPTH * _SUBPOLICIES, rate=rate, seed=seed)
        self.optimizer = self.controller.optimizer
        self._choices: np.ndarray = np.empty(0)
        self._policies, self._losses = list[Policy](), list[Tensor]()
        self.rounds = 0

    def term(self, term: Term) -> Term:
        """`term` with this in place of its stages. The copies make twice its batch, where the paper's make 8 times."""
        return replace(term, size=max(1, 2 * term.size // self._copies), stages=(self,), loss=self.loss)

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        if len(self._losses) == _ROUND:
            self.learn()
        if not self._losses:
            self._choices = self.controller.sample(self._copies, derive(self._seed, self.rounds))
        if not (self._losses and self._policies):
            self._policies = [self.space.policy([self.space.stage(_genes(row))]) for row in self._choices]
        parts = [
            policy(batch.inputs, seed=seed, index=batch.visits, view=view, threads=1)
            for view, policy in enumerate(self._policies)
        ]
        return batch.take(np.tile(np.arange(len(batch.visits)), self._copies))._replace(inputs=np.concatenate(parts))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        losses = cross_entropy(logits, targets)
        self._losses.append(losses.detach().view(self._copies, -1).mean(1))
        return losses

    def learn(self) -> float:
        """End a round: reward each policy for its mean loss. Returns the mean over all."""
        losses, self._losses = mean(torch.stack(self._losses).mean(0)).cpu().numpy(), []
        self.controller.improve(self._choices, standardised(losses)[:, None], entropy=self._entropy)
        self.rounds += 1
        return float(losses.mean())

    def genes(self, policies: int = _SAMPLED) -> np.ndarray:
        """Sub-policies drawn from the controller as it is now."""
        return _genes(self.controller.sample(policies, self._seed))

    def policy(self) -> Policy:
        return replace(self.space.policy([self.space.stage(self.genes())]), name="adversarial_autoaugment")


def adversarial_autoaugment(bench: Bench[NetworkSubject], *, copies: int, rate: float, entropy: float) -> Found:
    """The classifier goes on from the trunk. In the end it is scored under learned and uniform policies."""
    space, subject = bench.space, bench.subject
    adversary = Adversary(space, copies=copies, rate=rate, entropy=entropy, seed=bench.seed)
    uniform, adversary.rounds = adversary.genes(4 * _SAMPLED), len(bench.trials)
    bench.notebook.track("controller", adversary.controller, adversary.optimizer)
    model, size = copy.deepcopy(subject.trunk(space.base)), subject.network.architecture.batch_size
    learn = bench.steady("classifier", subject.network, model)
    term = adversary.term(Term("augmented", Examples(subject.seen.inputs, subject.seen.labels), size=size))
    for turn in bench.turns():
        learn(term, _ROUND, derive(bench.seed, 53, turn))
        bench.trials.append({"score": adversary.learn()})

    def held_out_loss(genes: np.ndarray) -> float:
        inputs, labels = subject.copies(subject.scored, space.policy([space.stage(genes)]), 4, bench.seed)
        return cross_entropy(torch.tensor(loop.logits(model, inputs)), torch.tensor(labels), smoothing=0).mean().item()

    genes = adversary.genes()
    facts = {"learned_loss": held_out_loss(genes), "uniform_loss": held_out_loss(uniform)}
    return Found(adversary.policy(), space.usage(genes), DEPTH / len(space.ops), facts)


def _genes(choices: np.ndarray) -> np.ndarray:
    op, level = np.moveaxis(choices.reshape(-1, DEPTH, 2), 2, 0)
    return np.stack([op, np.ones(op.shape), LEVELS[level]], axis=2)
