"""The safe default: an average of fits, weighted by a prior and by their leave-one-out errors.

With few labels, the fit that cross-validates best is often just the luckiest. An average never commits to it, and
since the risk is convex, a share t of a harmful fit costs at most t, and usually t², of its harm.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from safeaug.linear.paths import AnchoredPath, RidgePath, predict
from safeaug.linear.problem import MOST_SCORED, Extra, Problem
from safeaug.linear.students import POOL_WEIGHT, in_folds, self_train

METHODS = ("baseline", "plain", "xreg")
PENALTIES, FLEXIBLE_PENALTIES = np.logspace(-2, 0, 5), np.logspace(-1, 2, 7)

# Weights go as (mean squared error)^(-trust × examples). A half is the Gaussian likelihood of one output; less leans on
# the prior. Each further output is more evidence.
_TRUST_IN_ALPHA = 0.5
_LEAST_TRUST, _TRUST_PER_OUTPUT, _MOST_TRUST = 0.1, 0.25, 1.0
_PRIOR = {"baseline": 1, "plain": 2, "xreg": 2}
_CAUTION = 3
_TINY = 1e-150


class Fit(NamedTuple):
    theta: np.ndarray
    held_out: np.ndarray
    """A prediction for each scored row, from fits and shares that did without its fold."""
    shares: dict[str, float]
    """Of "baseline", which ignores the extra rows; "plain", ridge on all rows; "xreg"; and "self_training"."""


class Anchor:
    """Ridge on the standard rows of `problem`, at `alpha` or averaged over penalties, and fits that build on it."""

    def __init__(self, problem: Problem, alpha: float | None = None) -> None:
        self.problem, self._given, self._path = problem, alpha, RidgePath(problem)
        self.fit, self.alpha = self._ridge(self._path, "baseline")

    def plain(self, extra: Extra) -> Fit:
        """Ordinary augmented training."""
        path = RidgePath(self.problem.plus(extra))
        if self.problem.flexible:  # Its least penalty matters, and must not fall merely because copies raise the rank.
            path.scale = self._path.scale * path.problem.weights.sum() / self.problem.weights.sum()
        return self._ridge(path, "plain")[0]

    def blend(
        self,
        extra: Extra,
        unlabeled: np.ndarray | None,
        *,
        methods: tuple[str, ...] = METHODS,
        penalty: float | None = None,
        shrinkage: float | None = None,
    ) -> Fit:
        """The average of `methods`. "xreg" takes part only with `unlabeled` rows.

        The prior is cautious: a fit can only do as much harm as it moves the predictions away from the anchor's, so
        the further it moves them, the more evidence it needs.
        """
        fits = [self.fit if name == "baseline" else self.plain(extra) for name in methods if name != "xreg"]
        if unlabeled is not None and "xreg" in methods:
            fits += self._anchored(extra, unlabeled, penalty, shrinkage)
        names = [name for fit in fits for name in fit.shares]
        prior = np.log([_PRIOR[name] / names.count(name) for name in names])
        prior -= _CAUTION * np.array([self._move(fit, unlabeled) for fit in fits])
        trust = np.clip(_TRUST_PER_OUTPUT * (self.problem.targets.shape[1] - 1), _LEAST_TRUST, _MOST_TRUST)
        weights, mean = _average(self.problem, np.stack([fit.held_out for fit in fits]), trust, prior)
        shares = {name: float(weights[np.equal(names, name)].sum()) for name in names}
        return Fit(np.tensordot(weights, [fit.theta for fit in fits], 1), mean, shares)

    def self_trained(self, extra: Extra | None, unlabeled: np.ndarray, weight: float = POOL_WEIGHT) -> Fit:
        """A student of ridge on the standard and `extra` rows; see `students.self_train`.

        Leaving out one label thins its class alone, and the student's folds thin all alike, which would flatter it
        beside every other fit. So its held-out predictions get the difference that this makes to the baseline's.
        """
        problem = self.problem if extra is None else self.problem.plus(extra)
        theta, held_out = self_train(problem, unlabeled, self.alpha, weight)
        handicap = self.fit.held_out - self._path.held_out(np.array([self.alpha]), in_folds(self.problem))[0]
        return Fit(theta, held_out + handicap, {"self_training": 1.0})

    def _anchored(
        self, extra: Extra, unlabeled: np.ndarray, penalty: float | None, shrinkage: float | None
    ) -> list[Fit]:
        path = AnchoredPath(self.problem.plus(extra), self._path, self.alpha, unlabeled, shrinkage)
        usual = FLEXIBLE_PENALTIES if self.problem.flexible else PENALTIES
        # What is unexplained lies outside the pool's moment, so only the shrinkage would keep it from absorbing misses.
        least = path.problem.least_penalty / path.shrinkage / path.problem.weights.sum()
        penalties = least + usual if penalty is None else np.array([penalty])
        return list(map(Fit, map(path.fit, penalties), path.held_out(penalties), [{"xreg": 1.0}] * len(penalties)))

    def _move(self, fit: Fit, unlabeled: np.ndarray | None) -> float:
        """The mean squared change in prediction on unseen rows, as a share of the anchor's error."""
        weights = self.problem.scoring_weights
        misses = self.fit.held_out - self.problem.targets[self.problem.scored]
        if unlabeled is None:
            move = np.average(np.square(fit.held_out - self.fit.held_out).sum(1), weights=weights)
        else:
            sample = unlabeled[:: 1 + unlabeled.shape[0] // MOST_SCORED]
            move = np.square(predict(sample, fit.theta - self.fit.theta)).sum(1).mean()
        return float(min(move / max(np.average(np.square(misses).sum(1), weights=weights), _TINY), 1 / _TINY))

    def _ridge(self, path: RidgePath, name: str) -> tuple[Fit, float]:
        alphas = path.penalties if self._given is None else np.array([self._given])
        shares, mean = _average(self.problem, path.held_out(alphas), _TRUST_IN_ALPHA, 0.0)
        return Fit(path.fit(alphas, shares), mean, {name: 1.0}), float(alphas[shares.argmax()])


def _average(problem: Problem, held_out: np.ndarray, trust: float, log_prior: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's share; and their mean prediction for each row, by shares that its own group had no say in."""
    scored = problem.scored
    _, group = np.unique(problem.groups[scored], return_inverse=True)
    _, bulk = problem.class_parts
    errors = np.square(held_out - problem.targets[scored]).sum(2) * problem.scoring_weights * (~bulk | bulk.all())
    by_group = np.stack([np.bincount(group, row) for row in errors], axis=1)
    totals = np.vstack([by_group.sum(0), by_group.sum(0) - by_group])
    shares = softmax(log_prior - trust * len(by_group) * np.log(np.maximum(totals, _TINY)), axis=1)
    return shares[0], np.einsum("rc,cro->ro", shares[1 + group], held_out)
