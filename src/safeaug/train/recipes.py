"""Named methods, each a few terms."""

from functools import partial

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.train.losses import cross_entropy
from safeaug.train.mentor import Mentor
from safeaug.train.objective import Examples, Objective, Stage, Term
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
    fitting = plain(labeled, policy, clean_weight=clean_weight, batch_size=batch_size)
    return Objective((*fitting.terms, pool_term(pool, unlabeled_weight, batch_size)))


def self_training(
    labeled: Examples,
    policy: Policy,
    pool: Examples | Mentor,
    *,
    unlabeled_weight: float = 1.0,
    clean_weight: float = 0.0,
    batch_size: int = 64,
) -> Objective:
    """Noisy-student self-training (Xie et al. 2020): as `x_regularized`, but the pool is augmented too."""
    fitting = plain(labeled, policy, clean_weight=clean_weight, batch_size=max(1, batch_size // 2))
    return Objective((*fitting.terms, pool_term(pool, unlabeled_weight, batch_size, Augment(policy))))


def anchored(
    objective: Objective, policy: Policy, pool: Examples, *, unlabeled_weight: float = 1.0, batch_size: int = 64
) -> Objective:
    """Any `objective`, plus λ times the loss on `pool` after `policy` and none of the objective's own stages."""
    weight = unlabeled_weight * sum(term.weight for term in objective.terms)
    return Objective((*objective.terms, pool_term(pool, weight, batch_size, Augment(policy))))


def pool_term(pool: Examples | Mentor, weight: float, size: int, *stages: Stage) -> Term:
    source, renew = (pool.examples, pool) if isinstance(pool, Mentor) else (pool, None)
    smoothed_already = source.targets.ndim == 2
    loss = partial(cross_entropy, smoothing=0) if smoothed_already else cross_entropy
    return Term("unlabeled", source, weight, size, stages, loss, renew)
