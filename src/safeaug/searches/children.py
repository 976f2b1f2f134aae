"""Searches that judge a policy by training a child with it: random search, RandAugment's grid, and AutoAugment."""

from itertools import product
from typing import Any

import numpy as np

from safeaug.core.keys import derive
from safeaug.core.policy import Policy, Stage
from safeaug.searches.bench import Bench, Found
from safeaug.searches.controller import Controller, standardised
from safeaug.searches.space import DEPTH, LEVELS, PROBABILITIES, Space

_SUBPOLICIES = 5
_JOINED = 5  # The best policies, which make the result together.
_BATCH, _EPOCHS, _ENTROPY = 4, 3, 0.01
_REMEMBERED = 20  # Children, in the moving baseline.
_GRID = [(count, level) for level, count in product((0.3, 0.1, 0.5, 0.7, 0.9), (2, 1, 3))]


def random_search(bench: Bench) -> Found:
    """AutoAugment without its controller: policies are drawn uniformly."""
    sizes = _sizes(bench.space) * DEPTH * _SUBPOLICIES
    bench.run(lambda turn: _try(bench, np.random.default_rng(derive(bench.seed, turn)).integers(sizes)))
    return _best(bench, {})


def autoaugment(bench: Bench, *, rate: float) -> Found:
    """Cubuk et al. 2018: a recurrent controller proposes policies, and PPO rewards it for their children's scores."""
    controller = Controller(_sizes(bench.space), DEPTH * _SUBPOLICIES, rate=rate, seed=bench.seed)
    bench.notebook.track("controller", controller, controller.optimizer)
    for turn in bench.rounds(lambda turn: _try(bench, controller.sample(1, derive(bench.seed, turn))[0]), _BATCH):
        if (turn + 1) % _BATCH == 0:
            scores = np.array([trial["score"] for trial in bench.trials[-_REMEMBERED:]])
            choices = np.array([trial["choices"] for trial in bench.trials[-_BATCH:]])
            advantages = -standardised(scores[-_BATCH:], scores)
            controller.improve(choices, advantages[:, None], entropy=_ENTROPY, epochs=_EPOCHS)
    proposed = bench.space.usage(_genes(controller.sample(1000, bench.seed)))
    return _best(bench, {"controller_usage": proposed.round(4).tolist()})


def randaugment(bench: Bench) -> Found:
    """Cubuk et al. 2019: a grid over how many ops, and at what level. Each pass over it has a seed of its own."""
    space, ops = bench.space, len(bench.space.ops)

    def policy(count: int, level: float) -> Policy:
        return space.policy([Stage(((), *((space.step(op, level=level),) for op in range(ops))))] * count)

    bench.run(lambda turn: {"score": _child(bench, policy(*_GRID[turn % len(_GRID)]), turn // len(_GRID))})
    scores = np.array([trial["score"] for trial in bench.trials])
    width = min(len(scores), len(_GRID))
    means = scores[: len(scores) // width * width].reshape(-1, width).mean(0)  # A broken-off pass would be unfair.
    count, level = _GRID[means.argmin()]
    grid = [{"n": n, "magnitude": m, "score": mean} for (n, m), mean in zip(_GRID, means.tolist(), strict=False)]
    usage = np.full(ops, count / (ops + 1))
    return Found(policy(count, level), usage, 2 / (ops + 1), {"n": count, "magnitude": level, "grid": grid})


def _child(bench: Bench, policy: Policy, seed: int = 0) -> float:
    """The mean of the child's error and its Brier score. Error alone is too coarse on a few hundred labels."""
    return float(np.mean(bench.subject.child(bench.space.base, policy, derive(bench.seed, 52, seed))))


def _sizes(space: Space) -> list[int]:
    return [len(space.ops), len(PROBABILITIES), len(LEVELS)]


def _genes(choices: np.ndarray) -> np.ndarray:
    op, probability, level = np.moveaxis(choices.reshape(-1, DEPTH, 3), 2, 0)
    return np.stack([op, PROBABILITIES[probability], LEVELS[level]], axis=2)


def _try(bench: Bench, choices: np.ndarray) -> dict[str, Any]:
    policy = bench.space.policy([bench.space.stage(_genes(choices))])
    return {"score": _child(bench, policy), "choices": choices.tolist()}


def _best(bench: Bench, facts: dict[str, list[float]]) -> Found:
    best = sorted(bench.trials, key=lambda trial: trial["score"])[: np.clip(len(bench.trials) // 4, 1, _JOINED)]
    space, genes = bench.space, _genes(np.array([trial["choices"] for trial in best]))
    return Found(space.policy([space.stage(genes)]), space.usage(genes), DEPTH / 2 / len(space.ops), facts)
