"""Named methods, each a few terms."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import nn

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.train.loop import logits
from safeaug.train.losses import cross_entropy
from safeaug.train.objective import Examples, Objective, Term
from safeaug.train.stages import Augment


def plain(labeled: Examples, policy: Policy, *, clean_weight: float = 0.0, batch_size: int = 64) -> Objective:
    """Ordinary augmented training; a share `clean_weight` of the loss goes to the examples as they are."""
    if not 0 <= clean_weight <= 1:
        raise InputError(f"clean_weight must be from 0 to 1, got {clean_weight!r}")
    size = max(1, batch_size // 2) if 0 < clean_weight < 1 else batch_size
    augmented = Term("augmented", labeled, 1 - clean_weight, size, (Augment(policy),))
    return Objective((augmented, Term("clean", labeled, clean_weight, size)))


def x_regularized(
    labeled: Examples,
    policy: Policy,
    pool: Examples,
    *,
    unlabeled_weight: float = 1.0,
    clean_weight: float = 0.5,
    batch_size: int = 64,
) -> Objective:
    """X-regularization: fit the original and augmented examples, and stay close to an anchor on unlabeled inputs.

    `pool` is `pseudo_label(anchor, inputs)`, where the anchor was trained without augmentation, on the same labels and
    not on those inputs. The pool is never augmented. `unlabeled_weight` is the paper's λ.
    """
    loss = partial(cross_entropy, smoothing=0) if pool.targets.ndim == 2 else cross_entropy
    fitting = plain(labeled, policy, clean_weight=clean_weight, batch_size=batch_size)
    return Objective((*fitting.terms, Term("unlabeled", pool, unlabeled_weight, batch_size, loss=loss)))


def self_training(
    labeled: Examples,
    policy: Policy,
    pool: Examples,
    *,
    unlabeled_weight: float = 1.0,
    clean_weight: float = 0.0,
    batch_size: int = 64,
) -> Objective:
    """Noisy-student self-training (Xie et al. 2020): as `x_regularized`, but the pool is augmented too."""
    *fitting, last = x_regularized(
        labeled, policy, pool, unlabeled_weight=unlabeled_weight, clean_weight=clean_weight, batch_size=batch_size
    ).terms
    return Objective((*fitting, replace(last, stages=(Augment(policy),)) if last.source is pool else last))


def pseudo_label(teacher: nn.Module, inputs: Any, *, soft: bool = False) -> Examples:
    """`inputs` with the teacher's most likely class, or with its probabilities if `soft`."""
    scores = logits(teacher, inputs)
    return Examples(inputs, torch.from_numpy(scores).softmax(1).numpy() if soft else scores.argmax(1))
