"""Training: objectives made of terms and stages, the recipes for named methods, the models, and the one loop."""

from safeaug.train.losses import cross_entropy
from safeaug.train.objective import Batch, Examples, Objective, Term
from safeaug.train.recipes import plain, self_training, x_regularized
from safeaug.train.stages import Augment
from safeaug.train.teaching import pseudo_label

__all__ = [
    "Augment",
    "Batch",
    "Examples",
    "Objective",
    "Term",
    "cross_entropy",
    "plain",
    "pseudo_label",
    "self_training",
    "x_regularized",
]
