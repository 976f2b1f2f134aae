"""Linear models, where "will this extra data hurt?" has an exact answer. Needs neither torch nor Numba."""

from typing import TYPE_CHECKING, Any

from safeaug.linear.diagnostics import CandidateScores, Diagnosis, diagnose, score_candidates
from safeaug.linear.fits import interpolate, ridge, x_regularize
from safeaug.linear.transformations import mixup_moment, ridge_error, ridge_gain

if TYPE_CHECKING:
    from safeaug.linear.estimators import XRegularizedClassifier, XRegularizedRegressor

__all__ = [
    "CandidateScores",
    "Diagnosis",
    "XRegularizedClassifier",
    "XRegularizedRegressor",
    "diagnose",
    "interpolate",
    "mixup_moment",
    "ridge",
    "ridge_error",
    "ridge_gain",
    "score_candidates",
    "x_regularize",
]


def __getattr__(name: str) -> Any:
    """The estimators are imported on first use, since scikit-learn takes a second to load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from safeaug.linear import estimators

    return getattr(estimators, name)
