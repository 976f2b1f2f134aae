"""Training: objectives made of terms and stages, the recipes for named methods, the models, and the one loop."""

from safeaug.train.attacks import NFGSM, PGD
from safeaug.train.augmenting import applying, mixed, uncertainty_sampling
from safeaug.train.consistency import Guess, annealed, fixmatch, uda
from safeaug.train.guard import CollapseGuard
from safeaug.train.losses import cross_entropy, trades_loss
from safeaug.train.mentor import Mentor
from safeaug.train.models import Small
from safeaug.train.neighbours import propagate_labels
from safeaug.train.objective import Batch, Examples, Objective, Term
from safeaug.train.pace import Pace
from safeaug.train.parallel import together
from safeaug.train.recipes import anchored, plain, self_training, x_regularized
from safeaug.train.robust_recipes import (
    adversarial,
    paper_weight,
    robust_self_training,
    trades,
    x_regularized_adversarial,
)
from safeaug.train.robustness import robust_error, spatial_error
from safeaug.train.sampling import KeepHardest, Usage
from safeaug.train.spatial import WorstOf
from safeaug.train.stages import Apply, Augment, Mix
from safeaug.train.teaching import propagate, pseudo_label
from safeaug.train.wide import WideResNet

__all__ = [
    "NFGSM",
    "PGD",
    "Apply",
    "Augment",
    "Batch",
    "CollapseGuard",
    "Examples",
    "Guess",
    "KeepHardest",
    "Mentor",
    "Mix",
    "Objective",
    "Pace",
    "Small",
    "Term",
    "Usage",
    "WideResNet",
    "WorstOf",
    "adversarial",
    "anchored",
    "annealed",
    "applying",
    "cross_entropy",
    "fixmatch",
    "mixed",
    "paper_weight",
    "plain",
    "propagate",
    "propagate_labels",
    "pseudo_label",
    "robust_error",
    "robust_self_training",
    "self_training",
    "spatial_error",
    "together",
    "trades",
    "trades_loss",
    "uda",
    "uncertainty_sampling",
    "x_regularized",
    "x_regularized_adversarial",
]
