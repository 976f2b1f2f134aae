"""Fast AutoAugment (Lim et al. 2019): policies under which held-out data still suits a frozen model."""

from itertools import chain, product
from operator import itemgetter
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution

from safeaug.core.budget import Clock
from safeaug.core.keys import derive
from safeaug.core.team import team
from safeaug.searches.bench import Bench, Found
from safeaug.searches.space import DEPTH
from safeaug.searches.subjects import split
from safeaug.verdicts.scores import score

_DRAWS = 5
_KEPT_SHARE, _MOST_KEPT = 0.05, 10  # Of each fold's trials: the paper's 10 of 200.
_LOWEST_LEVEL = 0.01  # At 0, a switch would be off.


def fast_autoaugment(bench: Bench, *, sampler: str, folds: int, subpolicies: int, loss: str) -> Found:
    """The folds take turns, each with a study of its own. A trial trains nothing."""
    space, subject = bench.space, bench.subject
    kinds = CategoricalDistribution(range(len(space.ops))), FloatDistribution(0, 1), FloatDistribution(_LOWEST_LEVEL, 1)
    dimensions: dict[str, Any] = {
        f"{step}.{at}": kinds[at] for step, at in product(range(subpolicies * DEPTH), range(3))
    }
    seeds = (derive(bench.seed, fold, len(bench.trials)) + team().rank for fold in range(folds))
    studies, asked = [_study(sampler, seed) for seed in seeds], {}
    parts = [(subject.frozen(space.base, fold), split(subject.data, fold, bench.seed)[1]) for fold in range(folds)]

    def attempt(turn: int) -> dict[str, Any]:
        study, (model, held) = studies[turn % folds], parts[turn % folds]
        asked[turn] = study.ask(dimensions)
        genes = list(itemgetter(*dimensions)(asked[turn].params))
        policy = space.alone(space.stage(np.reshape(genes, (-1, DEPTH, 3))))
        inputs, labels = subject.copies(held, policy, _DRAWS, bench.seed)
        stopwatch = Clock(0)
        outputs = model(inputs)
        forward = stopwatch.used
        losses = score(outputs, labels, 1).loss.reshape(_DRAWS, -1)
        value = float((losses if loss == "mean" else losses.min(0)).mean())
        return {"score": value, "genes": genes, "forward": round(forward, 4)}

    for turn in chain(range(len(bench.trials)), bench.rounds(attempt)):
        study, trial = studies[turn % folds], bench.trials[turn]
        if turn in asked:
            study.tell(asked.pop(turn), trial["score"])
        else:  # An earlier sitting's, or another process's.
            params = dict(zip(dimensions, trial["genes"], strict=True))
            study.add_trial(optuna.create_trial(params=params, distributions=dimensions, value=trial["score"]))
    best = []
    for trials in (bench.trials[fold::folds] for fold in range(folds)):
        kept = int(np.clip(_KEPT_SHARE * len(trials), 1, _MOST_KEPT))
        best += [trial["genes"] for trial in sorted(trials, key=itemgetter("score"))[:kept]]
    pooled = np.reshape(best, (-1, DEPTH, 3))
    whole, bare = np.sum([(trial["seconds"], trial["forward"]) for trial in bench.trials], 0).round(3).tolist()
    facts = {"trial_seconds": whole, "forward_seconds": bare}
    return Found(space.policy([space.stage(pooled)]), space.usage(pooled), DEPTH / 2 / len(space.ops), facts)


def _study(sampler: str, seed: int) -> Any:
    seed %= 2**32
    chosen = optuna.samplers.GPSampler(seed=seed) if sampler == "gp" else optuna.samplers.TPESampler(seed=seed)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce each new study.
    study = optuna.create_study(sampler=chosen)
    optuna.logging.set_verbosity(verbosity)
    return study
