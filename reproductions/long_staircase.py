"""The set-up of the paper's Theorem 4: s stairs, n = s inputs, and whole intervals [j, j + ½] as the extra data.

No spline on knots ½ apart is flat on two such intervals, so both minimisers of ∫f″² are written down directly.
"""

import numpy as np
from output import mean_and_error
from scipy.interpolate import CubicHermiteSpline, CubicSpline
from scipy.stats import binom

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def standard_fit(inputs, at):
    """The natural cubic spline through the labelled `inputs`, which is straight beyond them."""
    knots = np.unique(inputs)
    spline, inside = CubicSpline(knots, np.floor(knots), bc_type="natural"), np.clip(at, knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (at - inside)


def augmented_fit(inputs, at):
    """Flat on each stair seen and beyond the outermost, with cubic Hermite steps between."""
    knots = (np.unique(np.floor(inputs))[:, None] + [0, 0.5]).ravel()
    return CubicHermiteSpline(knots, np.floor(knots), np.zeros(len(knots)))(np.clip(at, knots[0], knots[-1]))


class LongStaircase:
    """The upper half of the stairs has mass c/s in all. With probability δ, an input is offset by up to ½."""

    def __init__(self, stairs, c=0.5):
        self.stairs, self.delta = stairs, -np.log1p(-(stairs**-3.0)) / stairs
        self._weights = np.repeat([1 - c / stairs, c / stairs], stairs // 2) / (stairs // 2)
        self._test = (np.arange(stairs)[:, None] + np.append(0, (1 + _NODES) / 4)).ravel()
        self._probability = np.outer(self._weights, np.append(1 - self.delta, self.delta * _WEIGHTS / 2)).ravel()

    def risk(self, fit, inputs):
        """The mean squared error, with each error capped at s − 1."""
        squares = (fit(inputs, self._test) - np.floor(self._test)) ** 2
        return self._probability @ np.minimum(squares, (self.stairs - 1) ** 2)

    def draw(self, rng, first, offsets=0):
        """s inputs, starting on stair `first`, with the first few offset. They span two stairs, to fix the slope."""
        while True:
            inputs = np.append(float(first), rng.choice(self.stairs, size=self.stairs - 1, p=self._weights))
            if np.ptp(inputs):
                inputs[:offsets] += rng.uniform(0, 0.5, offsets)
                return inputs

    def standard_risk(self, rng, draws):
        """The expected risk and its standard error.

        It comes almost wholly from samples with an offset input, which have probability 1/s³ and which plain sampling
        would miss. So only those are drawn. Every other sample gives the same fit, f(t) = t.
        """
        chances = binom.pmf(np.arange(self.stairs + 1), self.stairs, self.delta)
        rare = chances[1:].sum()
        counts = 1 + rng.choice(self.stairs, size=draws, p=chances[1:] / rare)
        # An offset on the last stair seen tilts the upper half. Draw such stairs more often, and weight them less.
        above_middle = np.arange(self.stairs) - self.stairs // 2
        parts = self._weights, (above_middle >= -3) & (above_middle < 0), above_middle >= 0
        proposal = np.mean([part / part.sum() for part in parts], axis=0)
        firsts = rng.choice(self.stairs, size=draws, p=proposal)
        risks = [self.risk(standard_fit, self.draw(rng, *pair)) for pair in zip(firsts, counts, strict=True)]
        mean, error = mean_and_error(risks * (self._weights / proposal)[firsts])
        return chances[0] * self.risk(standard_fit, self.draw(rng, 0)) + rare * mean, rare * error

    def augmented_risk(self, rng, draws):
        """The expected risk and its standard error. The fit depends on the stairs seen, and not on the offsets."""
        firsts = rng.choice(self.stairs, size=draws, p=self._weights)
        return mean_and_error([self.risk(augmented_fit, self.draw(rng, first)) for first in firsts])
