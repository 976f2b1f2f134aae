"""Linear models, where "will this extra data hurt?" has an exact answer. Needs neither torch nor Numba."""

from safeaug.linear.diagnostics import CandidateScores, Diagnosis, diagnose, score_candidates
from safeaug.linear.fits import interpolate, ridge, x_regularize
from safeaug.linear.transformations import mixup_moment, ridge_error, ridge_gain

__all__ = [
    "CandidateScores",
    "Diagnosis",
    "diagnose",
    "interpolate",
    "mixup_moment",
    "ridge",
    "ridge_error",
    "ridge_gain",
    "score_candidates",
    "x_regularize",
]
