"""Splitting the errors of models that differ only in their seed into a part like bias and a part like variance."""

from typing import Any, NamedTuple

import numpy as np

from safeaug.core.errors import InputError


class EnsembleScores(NamedTuple):
    error: float
    """The models' mean error."""
    error_score: float
    """The share of examples whose majority prediction is wrong."""
    instability: float
    """The share of all predictions that differ from their example's majority."""


def ensemble_scores(predictions: Any, labels: Any) -> EnsembleScores:
    """Score (models, examples) predicted classes. A tied vote goes to the earliest model among the tied.

    >>> ensemble_scores([["+"], ["-"], ["-"], ["+"], ["+"]], ["+"])
    EnsembleScores(error=0.4, error_score=0.0, instability=0.4)
    """
    votes, labels = np.asarray(predictions), np.asarray(labels)
    if votes.ndim != 2 or len(votes) < 2 or labels.shape != votes.shape[1:] or not labels.size:
        shapes = f"got the shapes {votes.shape} and {labels.shape}"
        raise InputError(f"give the predicted classes of two or more models, a row each, and the labels; {shapes}")
    support = sum(votes == row for row in votes)
    majority = votes[np.argmax(support, axis=0), np.arange(len(labels))]
    return EnsembleScores(*(float(wrong.mean()) for wrong in (votes != labels, majority != labels, votes != majority)))
