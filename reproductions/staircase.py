"""The spline staircase as a linear problem: inputs 0, ½, …, s − ½ with label ⌊t⌋, and cubic B-spline features."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from safeaug import linear

STAIRS, COMMON_STAIRS = 10, 5
PENALTIES = ("integral", "second differences")


class Spectrum(NamedTuple):
    """The eigenvectors q of Σ, largest eigenvalue first, in coordinates where the penalty is Euclidean."""

    functions: np.ndarray
    """(eigenvector, coefficient): each q as a spline."""
    unseen: np.ndarray
    """The length of each q's part in the null space of the standard rows."""
    shares: dict[str, np.ndarray]
    """For θ* and each candidate row, the squared length along each q of its part in that null space, normalised."""


class Staircase:
    """Each of the five common stairs has weight 1/5 and each rare one 0.01. A share `delta` of it is on j + ½."""

    def __init__(self, delta=0.1, penalty="integral"):
        size = 2 * STAIRS + 2
        self.inputs = np.arange(2 * STAIRS) / 2
        weights = np.where(np.arange(STAIRS) < COMMON_STAIRS, 1 / COMMON_STAIRS, 0.01)
        self.probability = np.outer(weights / weights.sum(), [1 - delta, delta]).ravel()
        # The knots go on evenly past each end. With clamped knots, second differences would bend a straight line.
        self.features = BSpline(np.arange(-3, size + 1) / 2, np.eye(size), 3)
        self._test = self.features(self.inputs)
        self.covariance = self._test.T @ (self.probability[:, None] * self._test)
        # f″ is linear between knots, so two Gauss points of weight ¼ on each piece integrate its square exactly.
        nodes = (self.inputs[:-1, None] + (1 + np.polynomial.legendre.leggauss(2)[0]) / 4).ravel()
        roots = self.features(nodes, 2) / 2, np.diff(np.eye(size), 2, axis=0)
        self._root = roots[PENALTIES.index(penalty)]
        self.norm = self._root.T @ self._root
        self.truth = linear.interpolate(*self.labelled(self.inputs), norm=self.norm)

    def labelled(self, inputs):
        return self.features(inputs), np.floor(inputs)

    def fits(self, standard, extra):
        """The standard, augmented and X-regularized coefficients, for two sets of inputs."""
        seen = self.labelled(standard)
        return (
            linear.interpolate(*seen, norm=self.norm),
            linear.interpolate(*self.labelled(np.concatenate([standard, extra])), norm=self.norm),
            linear.x_regularize(*seen, *self.labelled(extra), covariance=self.covariance, norm=self.norm),
        )

    def risk(self, theta):
        return float(self.probability @ (self._test @ theta - np.floor(self.inputs)) ** 2)

    def single_point_changes(self, standard):
        """The change in risk from adding each input alone to the `standard` ones."""
        options = {"covariance": self.covariance, "norm": self.norm, "theta": self.truth}
        return linear.score_candidates(self.features(standard), self._test, **options).bias_change

    def sampled_risks(self, rng, count, draws):
        """(draws, 3) risks, from `count` random inputs. The extra inputs are both points of each stair seen."""
        # Labels have no noise, so a fit depends only on which inputs were drawn, and many draws share one.
        patterns, which = np.unique(rng.multinomial(count, self.probability, draws) > 0, axis=0, return_inverse=True)
        risks = []
        for drawn in patterns:
            stairs = np.unique(np.floor(self.inputs[drawn]))
            fits = self.fits(self.inputs[drawn], np.concatenate([stairs, stairs + 0.5]))
            risks.append([self.risk(theta) for theta in fits])
        return np.array(risks)[which.ravel()]

    def spectrum(self, standard, candidates, jitter=1e-10):
        """For uniform test inputs. Straight lines cost nothing, so whitening needs the paper's `jitter` on the norm."""
        whiten = np.linalg.qr(np.vstack([self._root, np.sqrt(jitter) * np.eye(len(self.norm))]), mode="r")
        back = np.linalg.inv(whiten)
        # An SVD of the rows, because the eigenvalues of Σ itself span 14 orders of magnitude.
        vectors = np.linalg.svd(self._test @ back, full_matrices=False).Vh
        rows = self.features(standard) @ back
        null = np.eye(len(whiten)) - linear.interpolate(rows, rows)
        targets = {"θ*": whiten @ self.truth} | {f"t = {t:g}": self.features(t) @ back for t in candidates}
        squares = {name: (vectors @ (null @ target)) ** 2 for name, target in targets.items()}
        shares = {name: square / square.sum() for name, square in squares.items()}
        return Spectrum(vectors @ back.T, np.linalg.norm(vectors @ null, axis=1), shares)
