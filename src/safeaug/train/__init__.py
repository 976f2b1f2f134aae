"""Training: objectives made of terms and stages, the recipes for named methods, the models, and the one loop."""

from safeaug.train.attacks import NFGSM, PGD
from safeaug.train.guard import CollapseGuard
from safeaug.train.losses import cross_entropy, trades_loss
from safeaug.train.models import Small
from safeaug.train.objective import Batch, Examples, Objective, Term
from safeaug.train.pace import Pace
from safeaug.train.recipes import anchored, plain, self_training, x_regularized
from safeaug.train.robust_recipes import (
    adversarial,
    paper_weight,
    robust_self_training,
    trades,
    x_regularized_adversarial,
)
from safeaug.train.robustness import robust_error, spatial_error
from safeaug.train.spatial import WorstOf
from safeaug.train.stages import Augment
from safeaug.train.teaching import pseudo_label
from safeaug.train.wide import WideResNet

__all__ = [
    "NFGSM",
    "PGD",
    "Augment",
    "Batch",
    "CollapseGuard",
    "Examples",
    "Objective",
    "Pace",
    "Small",
    "Term",
    "WideResNet",
    "WorstOf",
    "adversarial",
    "anchored",
    "cross_entropy",
    "paper_weight",
    "plain",
    "pseudo_label",
    "robust_error",
    "robust_self_training",
    "self_training",
    "spatial_error",
    "trades",
    "trades_loss",
    "x_regularized",
    "x_regularized_adversarial",
]
