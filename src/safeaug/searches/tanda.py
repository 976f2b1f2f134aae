"""TANDA (Ratner et al. 2017): sequences of small ops that a discriminator cannot tell from the data. No labels."""

from collections.abc import Sequence

import numpy as np
import torch

from safeaug.core.keys import derive
from safeaug.core.policy import Policy, Stage, Step
from safeaug.learners.network import Network
from safeaug.searches.bench import Bench, Found
from safeaug.searches.controller import Controller, standardised
from safeaug.searches.sequences import Move, Sequences, unroll
from safeaug.train import Examples, Small, Term

_BATCH = 64
_VEIL = Step("blur", (0.15, 0.35))  # On all that the discriminator sees, or it would know any warp by its own blur.
_DISCOUNT = 0.5
_NEAR = 1e-3  # The mean squared distance within which an image counts as unmoved.
_WIDTH = 8
_SEQUENCES = 512  # Sampled to stand for a recurrent generator.


def tanda(
    bench: Bench,
    images: np.ndarray,
    own: Sequence[Move],
    device: torch.device,
    *,
    generator: str,
    length: int,
    level: float,
    distance: float,
    entropy: float,
    rate: float,
) -> Found:
    """The moves are the space's ops, each anywhere up to `level` of its top magnitude, and then the user's `own`."""
    space, seed = bench.space, bench.seed
    moves = (*(space.alone(Stage.of(Step(op, (0, round(level * top, 4))))) for op, top in space.ops), *own)
    veil = space.alone(Stage.of(_VEIL))
    controller = Controller([len(moves)], length, rate=rate, seed=seed, recurrent=generator == "recurrent")
    network = Network(Small(_WIDTH), images.shape[3], 2, device)
    critic = network.new(seed)
    learn = bench.steady("discriminator", network, critic)
    bench.notebook.track("generator", controller, controller.optimizer)
    for turn in bench.turns():
        key = derive(seed, turn)
        real = images[np.random.default_rng(key).integers(len(images), size=_BATCH)]
        choices = controller.sample(_BATCH, key)
        states = np.stack([real, *unroll(moves, real, choices, key)], axis=1)
        shown = veil(states.reshape(-1, *real.shape[1:]), seed=key, view=length, threads=1)
        odds = np.diff(network.logits(critic, shown)).reshape(states.shape[:2])  # Their log, that an image is fake.
        moved = np.square((states.astype(np.float32) - real[:, None]) / 255).mean((2, 3, 4))
        costs = np.logaddexp(0, odds) + distance * _NEAR / (_NEAR + moved)
        controller.improve(choices, advantages(costs), entropy=entropy)
        ends = shown.reshape(states.shape)[:, [0, -1]].reshape(-1, *real.shape[1:])
        learn(Term("real or fake", Examples(ends, np.tile([0, 1], _BATCH)), size=len(ends)), 1, key)
        bench.trials.append({"score": float(np.mean([odds[:, 0] < 0, odds[:, -1] > 0]))})
    return _found(bench, moves, controller, recurrent=generator == "recurrent")


def advantages(costs: np.ndarray) -> np.ndarray:
    """From the (n, 1 + length) costs of the states to each move's advantage: minus the discounted rise from there on.

    >>> advantages(np.array([[0.0, 1.0, 1.0], [0.0, 0.0, 2.0]])).round(2).tolist()
    [[0.0, 1.41], [0.0, -1.41]]
    """
    rises, positions = np.diff(costs), np.arange(costs.shape[1] - 1)
    returns = rises @ np.tril(_DISCOUNT ** np.abs(positions[:, None] - positions))
    return standardised(returns.mean(0) - returns)


def _found(bench: Bench, moves: tuple[Move, ...], controller: Controller, *, recurrent: bool) -> Found:
    """A mean field is a policy exactly, and a recurrent generator by a sample. Both do without any functions."""
    choices = controller.sample(_SEQUENCES, bench.seed)
    chances = controller.log_chances(choices).detach().exp().mean(0).double().numpy()
    steps = [tuple(move.steps()) if isinstance(move, Policy) else () for move in moves]
    if recurrent:
        rows, counts = np.unique(choices, axis=0, return_counts=True)
        stages = [Stage(tuple(sum((steps[at] for at in row), ()) for row in rows), tuple(counts))]
    else:
        stages = [Stage(tuple(steps), tuple(weights.round(5))) for weights in chances]
    whole = all(isinstance(move, Policy) for move in moves)
    sequences = None if whole else Sequences(moves, choices)
    return Found(bench.space.policy(stages), chances.sum(0), len(chances) / len(moves), sequences=sequences)
