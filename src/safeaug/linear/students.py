"""Self-training in closed form: a ridge student learns from a ridge teacher's sharpened guesses on unlabeled rows.

Sharpening is not linear, so there is no exact leave-one-out. The whole procedure is repeated without each fold instead.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from safeaug.core.dataset import Dataset, assign_folds
from safeaug.linear.paths import predict
from safeaug.linear.problem import Problem, stacked

Solve = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From targets, and the rows to do without, to ridge coefficients."""

POOL_WEIGHT = 0.2  # Of a labelled row's. With more, a small pool's wrong guesses drown the labels.
_ROUNDS = 3
_SHARPNESS = 6  # The gap in logits between the two likeliest classes of the median unlabeled row.
_STUDENT_PENALTY = 0.3  # Of a row's mean squared distance from the centre.
_FOLDS = 5, 20


def direct(rows: np.ndarray, weights: np.ndarray, penalty: float) -> Solve:
    """One factorisation serves all targets, and Woodbury's identity takes a few rows out of it."""
    root = np.sqrt(weights)[:, None]
    design = root * np.hstack([rows, np.ones_like(root)])
    gram = design.T @ design + np.diag(np.append(np.full(rows.shape[1], penalty), 0))
    factor = cho_factor(gram, check_finite=False)

    def solve(targets: np.ndarray, without: np.ndarray) -> np.ndarray:
        targets, dropped = root * targets, design[without]
        targets[without] = 0
        if len(without) > len(gram):
            return np.linalg.solve(gram - dropped.T @ dropped, design.T @ targets)
        both = cho_solve(factor, np.hstack([design.T @ targets, dropped.T]), check_finite=False)
        theta, pull = np.hsplit(both, [targets.shape[1]])
        return theta + pull @ np.linalg.solve(np.eye(len(without)) - dropped @ pull, dropped @ theta)

    return solve


def self_train(
    problem: Problem,
    unlabeled: np.ndarray,
    penalty: float,
    weight: float = POOL_WEIGHT,
    *,
    solver: Callable[[np.ndarray, np.ndarray, float], Solve] = direct,
    folds: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The last student's coefficients, and its held-out predictions for the scored rows.

    The first teacher is ridge on `problem` at `penalty`. Each unlabeled row has that `weight`.
    """
    weights = np.append(problem.weights, np.full(unlabeled.shape[0], weight))
    own = problem.rows[: problem.standard]
    spread = max(float((own * own).sum() / problem.standard - np.square(own.mean(0)).sum()), 1e-12)
    # A heavy penalty leaves little but the intercept, and every guess would go to the commonest class.
    teacher = solver(problem.rows, problem.weights, float(np.clip(penalty, 1e-3 * spread, spread)))
    student = solver(stacked([problem.rows, unlabeled]), weights, _STUDENT_PENALTY * spread)

    def taught(without: np.ndarray) -> np.ndarray:
        theta = teacher(problem.targets, without)
        for _ in range(_ROUNDS):
            theta = student(np.vstack([problem.targets, _sharpened(predict(unlabeled, theta))]), without)
        return theta

    scored, fold_of = problem.scored, in_folds(problem, folds).groups[problem.scored]
    held_out = np.empty((len(scored), problem.targets.shape[1]))
    for fold in np.unique(fold_of):
        rows = scored[fold_of == fold]
        held_out[fold_of == fold] = predict(problem.rows[rows], taught(problem.with_copies(rows)))
    return taught(scored[:0]), held_out


def in_folds(problem: Problem, count: int | None = None) -> Problem:
    """`problem`, with its scored groups joined into a few folds.

    With one of each class in a fold, leaving it out tilts no guess away from the held-out class.
    """
    assert problem.classes is not None
    scored, groups = problem.scored, problem.groups.copy()
    count = count or int(np.clip(len(scored) // problem.targets.shape[1], *_FOLDS))
    folds = assign_folds(Dataset(scored, problem.classes[scored], (), groups[scored]), count, seed=0)
    groups[scored] = groups.max() + 1 + folds
    return replace(problem, groups=groups)


def _sharpened(outputs: np.ndarray) -> np.ndarray:
    second, first = np.partition(outputs, -2, axis=1)[:, -2:].T
    return softmax(outputs * (_SHARPNESS / max(np.median(first - second), 1e-9)), axis=1)
