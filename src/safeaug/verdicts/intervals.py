"""95% intervals for an error rate, and for the paired change between two models."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

LEVEL = 0.95
_TAIL = (1 - LEVEL) / 2
_WIDEST = 2.0  # No change in a Brier score or an error rate can exceed it.


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def error_rate(wrong: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    """The mean of `wrong`, with Clopper and Pearson's exact interval. Copies in one group count as one example."""
    rate, count = float(wrong.mean()), float(len(wrong))
    if groups is not None:
        count = count**2 / np.square(np.unique(groups, return_counts=True)[1]).sum()  # Kish's effective size.
    low = betaincinv(rate * count, (1 - rate) * count + 1, _TAIL) if rate > 0 else 0
    high = betaincinv(rate * count + 1, (1 - rate) * count, 1 - _TAIL) if rate < 1 else 1
    return Interval(rate, float(low), float(high))


def paired_change(changes: np.ndarray, *clusterings: np.ndarray) -> Interval:
    """The mean of per-example `changes`, with the widest of the t intervals that the clusterings give.

    Clustering by example (or group of copies) allows for which examples happened to be held out. Clustering by fold
    also allows for the luck of each training run, which moves all of a fold's examples together.
    """
    mean = float(changes.mean())
    half = max(_half_width(changes - mean, clusters) for clusters in clusterings)
    return Interval(mean, max(mean - half, -_WIDEST), min(mean + half, _WIDEST))


def _half_width(residuals: np.ndarray, clusters: np.ndarray) -> float:
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    if len(totals) < 2:
        return np.inf
    error = np.sqrt(np.square(totals).sum() * len(totals) / (len(totals) - 1)) / len(residuals)
    return float(stdtrit(len(totals) - 1, 1 - _TAIL) * error)
