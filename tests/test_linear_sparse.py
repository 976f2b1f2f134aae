"""The closed forms on sparse rows, and self-training, against dense fits and plain refitting."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.linalg import orth
from scipy.special import softmax
from sentences import sentences
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import normalize

from safeaug.linear import students
from safeaug.linear.blending import PENALTIES, Anchor
from safeaug.linear.paths import RidgePath
from safeaug.linear.problem import Problem
from safeaug.linear.sparse import ExactAnchor, IterativeAnchor, iterative
from safeaug.text.ngrams import Ngrams
from safeaug.train.kernel import Kernel


def task(seed, **options):
    """A sparse problem with a repeated row, two noisy copies of each row, and a pool."""
    rng, labels = np.random.default_rng(seed), np.arange(60) % 3
    rows, noise, pool = (sparse.random_array((n, 200), density=0.05, rng=rng, format="lil") for n in (60, 120, 80))
    rows[np.arange(60), labels], pool[np.arange(80), np.arange(80) % 3] = 1, 1
    rows[3] = rows[[0]]
    problem = Problem.of(rows.tocsr(), np.eye(3)[labels], classes=labels, flexible=True, **options)
    each = sparse.vstack([sparse.eye_array(60)] * 2, "csr")
    return problem, problem.copies(each @ problem.rows + noise.tocsr() / 3, each, 0.5), pool.tocsr()


def dense(problem, extra, pool):
    return replace(problem, rows=problem.rows.toarray()), extra._replace(rows=extra.rows.toarray()), pool.toarray()


def ridge(rows, targets, weights, penalty):
    model = Ridge(penalty).fit(rows, targets, weights)
    return np.vstack([model.coef_.T, model.intercept_])


@pytest.mark.parametrize("seed", range(3))
def test_sparse_fits_equal_dense_ones(seed):
    found = []
    for kind, (problem, extra, pool) in ((ExactAnchor, task(seed)), (Anchor, dense(*task(seed)))):
        anchor = kind(problem)
        found.append([anchor.fit, anchor.plain(extra), anchor.blend(extra, pool), anchor.self_trained(extra, pool)])
    for ours, theirs in zip(*found, strict=True):
        assert ours.shares == pytest.approx(theirs.shares)
        assert np.allclose(ours.theta, theirs.theta, atol=1e-6) and np.allclose(
            ours.held_out, theirs.held_out, atol=1e-6
        )


@pytest.mark.parametrize(("solver", "tolerance"), [(students.direct, 1e-9), (iterative, 0.01)])
def test_a_solver_equals_ridge_on_the_rows_that_it_keeps(solver, tolerance):
    problem, rng = task(0)[0], np.random.default_rng(0)
    rows, weights = problem.rows.toarray(), rng.uniform(0.2, 3, 60)
    solve = solver(problem.rows if solver is iterative else rows, weights, 0.7)
    for start in (0, 7):
        expected = ridge(rows[start:], problem.targets[start:], weights[start:], 0.7)
        assert np.allclose(solve(problem.targets, np.arange(start)), expected, atol=tolerance)


def test_the_direct_solver_also_drops_more_rows_than_there_are_columns():
    rng = np.random.default_rng(0)
    rows, targets, weights = rng.normal(size=(60, 4)), rng.normal(size=(60, 2)), rng.uniform(0.2, 3, 60)
    found = students.direct(rows, weights, 0.7)(targets, np.arange(20))
    assert np.allclose(found, ridge(rows[20:], targets[20:], weights[20:], 0.7))


def test_iterative_fits_score_labels_and_their_copies_unseen():
    problem, extra, pool = task(1, together=True)
    anchor, whole = IterativeAnchor(problem), problem.plus(extra)
    kept = ~np.isin(np.arange(180) % 60, problem.scored)
    theta = ridge(whole.rows.toarray()[kept], whole.targets[kept], whole.weights[kept], anchor.alpha)
    assert np.allclose(anchor.plain(extra).held_out, problem.rows[problem.scored] @ theta[:-1] + theta[-1], atol=0.02)
    own, more, unlabeled = dense(problem, extra, pool)
    exact = Anchor(own, anchor.alpha).blend(more, unlabeled, methods=("xreg",), penalty=0.3, shrinkage=0.2)
    ours = anchor.blend(extra, pool, methods=("xreg",), penalty=0.3, shrinkage=0.2)
    assert np.abs(ours.theta - exact.theta).max() < 0.2 * np.abs(exact.theta - anchor.fit.theta).max()


def test_self_training_equals_refitting_by_hand():
    problem, _, pool = dense(*task(2))
    spread, theta = problem.rows.var(0).sum(), ridge(problem.rows, problem.targets, None, 0.5)
    for _ in range(3):
        outputs = pool @ theta[:-1] + theta[-1]
        guesses = softmax(6 * outputs / np.median(np.diff(np.sort(outputs))[:, -1]), axis=1)
        weights = np.repeat([1, 0.2], [len(problem.rows), len(pool)])
        theta = ridge(np.vstack([problem.rows, pool]), np.vstack([problem.targets, guesses]), weights, 0.3 * spread)
    assert np.allclose(students.self_train(problem, pool, 0.5)[0], theta)


def test_a_students_held_out_guess_owes_nothing_to_that_rows_target_or_copies():
    problem, extra, pool = dense(*task(2))
    whole = problem.plus(extra)
    targets = whole.targets.copy()
    targets[[5, 65, 125]] = [9, -9, 0]
    before, after = (students.self_train(one, pool, 0.5)[1] for one in (whole, replace(whole, targets=targets)))
    assert np.allclose(before[5], after[5]) and not np.allclose(before, after)


def test_the_kernels_features_give_its_formula_against_any_landmark():
    vectors = torch.randn(30, 8, generator=torch.Generator().manual_seed(0)) + 2
    kernel, unit = Kernel.among(vectors[:20], 0), normalize(vectors.numpy())
    centre, points = unit[:20].mean(0), kernel.landmarks.numpy()
    along = points @ centre
    inputs = centre + points * (np.sqrt(along**2 + 1 - centre @ centre) - along)[:, None]  # Of unit length.
    products = kernel(vectors) @ kernel(torch.from_numpy(inputs)).T
    assert np.allclose(products, np.expm1(1.5 * normalize(unit - centre) @ points.T), atol=5e-3)


def test_text_landmarks_span_only_means_of_five_and_a_repeated_vector_counts_once():
    vectors = torch.randn(40, 200, generator=torch.Generator().manual_seed(0)) + 1
    kernel = Kernel.among(torch.cat([vectors, vectors[:1].repeat(9, 1)]), 0)
    span = orth(kernel.landmarks.numpy().T, 1e-4)
    own = normalize(normalize(vectors.numpy()) - kernel.centre.numpy())
    assert span.shape[1] <= 8 and np.linalg.norm(own @ span, axis=1).max() < 0.75  # It is 1 for a vector in it.


def test_unexplained_variance_acts_as_a_private_column_that_a_rows_copies_share():
    X, y = np.split(np.random.default_rng(0).normal(size=(20, 6)), [5], axis=1)
    each = sparse.eye_array(20, format="csr")
    problems = Problem.of(X, y, unexplained=2.0), Problem.of(np.hstack([X, 2**0.5 * np.eye(20)]), y)
    ours, theirs = (RidgePath(one.plus(one.copies(one.rows, each, 1.5))) for one in problems)
    penalties = ours.penalties
    assert np.allclose(ours.held_out(penalties), theirs.held_out(penalties - 2 * 2.5))


def test_unexplained_variance_restrains_x_regularization_as_those_columns_would():
    X, y = np.split(np.random.default_rng(0).normal(size=(120, 6)), [5], axis=1)
    own, pool, each = X[:20], X[20:], sparse.eye_array(20, format="csr")
    problems = Problem.of(own, y[:20], unexplained=2.0), Problem.of(np.hstack([own, 2**0.5 * np.eye(20)]), y[:20])
    extra = problems[0].copies(own, each, 1.0)
    ours = Anchor(problems[0], 3.0)._anchored(extra, pool, None, 0.05)[0].theta
    start = Anchor(problems[0], 3.0).fit.theta
    wide = np.column_stack([problems[1].rows, np.ones(20)])
    unlabeled = np.column_stack([pool, np.zeros((100, 20)), np.ones(100)])
    metric = unlabeled.T @ unlabeled / 100 + np.diag([0.05] * 25 + [0])
    move = np.linalg.solve(
        wide.T @ wide / 20 + PENALTIES[0] * metric, wide.T @ (y[:20] - own @ start[:5] - start[5]) / 20
    )
    assert np.allclose(ours - start, move[[0, 1, 2, 3, 4, 25]])


def test_a_student_that_learns_nothing_gets_no_lead_from_being_scored_in_folds(monkeypatch):
    def idle(problem, unlabeled, penalty, weight=None):
        folds = PredefinedSplit(students.in_folds(problem).groups)
        return None, cross_val_predict(Ridge(penalty), problem.rows, problem.targets, cv=folds)

    monkeypatch.setattr("safeaug.linear.blending.self_train", idle)
    rows, labels = np.random.default_rng(0).normal(size=(40, 6)), np.arange(40) % 8
    anchor = Anchor(Problem.of(rows, np.eye(8)[labels], classes=labels))
    assert not np.allclose(idle(anchor.problem, None, anchor.alpha)[1], anchor.fit.held_out, atol=0.01)
    assert np.allclose(anchor.self_trained(None, rows).held_out, anchor.fit.held_out)


def test_hashed_tfidf_has_the_similarities_of_scikit_learns():
    texts = [text.rstrip(".") for text in sentences(40).text]
    kinds = {"token_pattern": r"\w+", "ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 5)}
    theirs = sparse.hstack([TfidfVectorizer(sublinear_tf=True, **kind).fit_transform(texts) for kind in kinds])
    ours = Ngrams.of(texts, outputs=3)(texts)
    assert np.allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray() / 2, atol=0.04)
    assert Ngrams.of(texts, outputs=3)(["", " "]).nnz == 0
