"""The safe default: an average of fits, weighted by a prior and by their leave-one-out errors.

With few labels, the fit that cross-validates best is often just the luckiest. An average never commits to it, and
since the risk is convex, a share t of a harmful fit costs at most t, and usually t², of its harm.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from safeaug.linear.paths import AnchoredPath, RidgePath
from safeaug.linear.problem import Extra, Problem

MOST_SCORED = 5000
ALPHAS = np.logspace(-5, 3, 17)  # Times the mean eigenvalue.
PENALTIES = np.logspace(-2, 1, 7)

# Weights go as (mean squared error)^(-trust × examples). A half is the Gaussian likelihood; less leans on the prior.
_TRUST_IN_ALPHA, _TRUST_IN_METHOD = 0.5, 0.2


class Fit(NamedTuple):
    theta: np.ndarray
    held_out: np.ndarray
    """A prediction for each scored row, from fits and shares that did without its fold."""
    shares: dict[str, float]
    """Of "baseline", which ignores the extra rows; "plain", ridge on all rows; and "xreg"."""


class Anchor:
    """Ridge on the standard rows of `problem`, at `alpha` or averaged over penalties, and fits that build on it."""

    def __init__(self, problem: Problem, alpha: float | None = None) -> None:
        self.problem, self._given, self._path = problem, alpha, RidgePath(problem)
        self.fit, self.alpha = self._ridge(self._path, "baseline")

    def plain(self, extra: Extra) -> Fit:
        """Ordinary augmented training."""
        return self._ridge(RidgePath(self.problem.plus(extra)), "plain")[0]

    def blend(
        self,
        extra: Extra,
        unlabeled: np.ndarray | None,
        *,
        methods: tuple[str, ...] = ("baseline", "plain", "xreg"),
        penalty: float | None = None,
        shrinkage: float | None = None,
    ) -> Fit:
        """The average of `methods`, which have equal prior weight. "xreg" takes part only with `unlabeled` rows."""
        fits = [self.fit if name == "baseline" else self.plain(extra) for name in methods if name != "xreg"]
        held_out, prior = [fit.held_out for fit in fits], [1.0] * len(fits)
        penalties, path = PENALTIES if penalty is None else np.array([penalty]), None
        if unlabeled is not None and "xreg" in methods:
            path = AnchoredPath(self.problem.plus(extra), self._path, self.alpha, unlabeled, shrinkage)
            held_out, prior = [*held_out, *path.held_out(penalties)], prior + [1 / len(penalties)] * len(penalties)
        weights, mean = _average(self.problem, np.stack(held_out), _TRUST_IN_METHOD, np.array(prior))
        thetas = [weight * fit.theta for weight, fit in zip(weights, fits, strict=False)]
        shares = {name: float(weight) for weight, fit in zip(weights, fits, strict=False) for name in fit.shares}
        if path is not None:
            own = weights[len(fits) :]
            shares["xreg"] = float(own.sum())
            thetas.append(own.sum() * path.fit(penalties, own / (own.sum() or 1)))
        return Fit(np.sum(thetas, axis=0), mean, shares)

    def _ridge(self, path: RidgePath, name: str) -> tuple[Fit, float]:
        alphas = path.scale * ALPHAS if self._given is None else np.array([self._given])
        shares, mean = _average(self.problem, path.held_out(alphas), _TRUST_IN_ALPHA, np.ones(len(alphas)))
        return Fit(path.fit(alphas, shares), mean, {name: 1.0}), float(alphas[shares.argmax()])


def _average(problem: Problem, held_out: np.ndarray, trust: float, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's share; and their mean prediction for each row, by shares that its own group had no say in."""
    scored = problem.scored
    _, group = np.unique(problem.groups[scored], return_inverse=True)
    errors = np.square(held_out - problem.targets[scored]).sum(2) * problem.weights[scored]
    by_group = np.stack([np.bincount(group, row) for row in errors], axis=1)
    totals = np.vstack([by_group.sum(0), by_group.sum(0) - by_group])
    shares = softmax(np.log(prior) - trust * len(by_group) * np.log(np.maximum(totals, 1e-300)), axis=1)
    return shares[0], np.einsum("rc,cro->ro", shares[1 + group], held_out)
