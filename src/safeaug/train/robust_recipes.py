"""Named methods of robust training.

`policy` is the ordinary augmentation, such as crops and flips, and goes on every term. `attack` is any stage, such as
`PGD`, `NFGSM` or `WorstOf`, and comes after it.
"""

import math
from dataclasses import replace
from functools import partial

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.train.attacks import PGD, Paired
from safeaug.train.losses import trades_loss
from safeaug.train.objective import Examples, Objective, Stage, Term
from safeaug.train.recipes import anchored, plain, pool_term
from safeaug.train.stages import Augment


def adversarial(
    labeled: Examples, policy: Policy, attack: Stage, *, clean_weight: float = 0.5, batch_size: int = 64
) -> Objective:
    """Adversarial training, with equal clean and attacked weight; `clean_weight=0` is Madry et al.'s, and N-FGSM's."""
    terms = plain(labeled, policy, clean_weight=clean_weight, batch_size=batch_size).terms
    attacked = (replace(term, name="attacked", stages=(*term.stages, attack)) for term in terms if term.stages)
    clean = (replace(term, stages=(Augment(policy),)) for term in terms if not term.stages)
    return Objective((*attacked, *clean))


def x_regularized_adversarial(
    labeled: Examples,
    policy: Policy,
    pool: Examples,
    attack: Stage,
    *,
    unlabeled_weight: float = 1.0,
    clean_weight: float = 0.5,
    batch_size: int = 64,
) -> Objective:
    """Adversarial training that stays close to a standard model on `pool`, which is never attacked.

    `pool` is `pseudo_label(standard, inputs)`, where `standard` was trained with `policy` alone on the same labels.
    """
    fitting = adversarial(labeled, policy, attack, clean_weight=clean_weight, batch_size=batch_size)
    return anchored(fitting, policy, pool, unlabeled_weight=unlabeled_weight, batch_size=batch_size)


def robust_self_training(
    labeled: Examples,
    policy: Policy,
    pool: Examples,
    attack: Stage,
    *,
    unlabeled_weight: float = 1.0,
    clean_weight: float = 0.5,
    batch_size: int = 64,
) -> Objective:
    """Adversarial training on the labels and on `pool` alike (Carmon et al. 2019), with half of a batch from each."""
    terms = adversarial(labeled, policy, attack, clean_weight=clean_weight, batch_size=max(1, batch_size // 2)).terms
    twins = (
        replace(pool_term(pool, unlabeled_weight * term.weight, term.size, *term.stages), name=f"unlabeled {term.name}")
        for term in terms
    )
    return Objective((*terms, *twins))


def trades(
    labeled: Examples,
    policy: Policy,
    attack: PGD,
    *,
    beta: float = 6.0,
    pool: Examples | None = None,
    unlabeled_weight: float = 1.0,
    batch_size: int = 64,
) -> Objective:
    """TRADES (Zhang et al. 2019), on `batch_size` / 2 pairs; with a `pool`, robust self-training with that loss."""
    if not 0 <= beta < math.inf or attack.start == 0:
        raise InputError("TRADES needs a finite beta of 0 or more, and a random start: at the image its gradient is 0")
    stages, loss = (Augment(policy), Paired(attack)), partial(trades_loss, beta=beta)
    sources = [("labeled", labeled, 1.0), *([("unlabeled", pool, unlabeled_weight)] if pool else [])]
    size = max(1, batch_size // (2 * len(sources)))
    return Objective(tuple(Term(name, source, weight, size, stages, loss) for name, source, weight in sources))


def paper_weight(labeled_share: float) -> float:
    """The X-regularization paper's λ, w / (1 − w), where w is the share of the data that is labeled, up to 0.9.

    >>> [round(paper_weight(share), 2) for share in (0.1, 0.5, 1)]
    [0.11, 1.0, 9.0]
    """
    if not 0 < labeled_share <= 1:
        raise InputError(f"labeled_share must be above 0 and at most 1, got {labeled_share!r}")
    return min(labeled_share, 0.9) / (1 - min(labeled_share, 0.9))
