"""The scikit-learn estimators, and the leave-one-out formulas behind them, against explicit refits."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from safeaug import InputError, linear, table
from safeaug.linear import XRegularizedClassifier, XRegularizedRegressor
from safeaug.linear.relatives import find_sources

NOISY = table.chain("noise", "mix", magnitude=0.2)


@parametrize_with_checks([XRegularizedRegressor(), XRegularizedClassifier(), XRegularizedClassifier(NOISY, copies=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def dense_fit(X, y, w, E, y_extra, U, alpha, penalty, shrinkage):
    """The penalised form with an intercept, from its normal equations and scikit-learn's ridge."""
    ridge = Ridge(alpha).fit(X, y, w)
    anchor = np.vstack([ridge.coef_.reshape(y.shape[1], -1).T, ridge.intercept_])
    A, pool = (np.column_stack([rows, np.ones(len(rows))]) for rows in (np.vstack([X, E]), U))
    weighted = A.T * np.append(w, np.ones(len(E))) / (w.sum() + len(E))
    metric = penalty * (pool.T @ pool / len(U) + np.diag([shrinkage] * X.shape[1] + [0]))
    return np.linalg.solve(weighted @ A + metric, weighted @ np.vstack([y, y_extra]) + metric @ anchor)


@given(st.integers(0, 999), st.sampled_from([2, 9, 40]), st.sampled_from([3, 14]), st.sampled_from([1e-3, 0.1, 30]))
def test_leave_one_out_equals_refitting_without_the_group_its_copies_and_its_share_of_the_anchor(
    seed, columns, group_count, penalty
):
    rng = np.random.default_rng(seed)
    X, E, U = (rng.normal(1, 1, (rows, columns)) for rows in (14, 20, 25))
    y, y_extra, w = rng.normal(size=(14, 2)), rng.normal(size=(20, 2)), rng.uniform(0.5, 2, 14)
    groups, extra_groups = rng.permutation(14) % group_count, rng.integers(-1, group_count, 20)
    options = {"alpha": 0.3, "penalty": penalty, "shrinkage": 0.05}
    model = XRegularizedRegressor(**options)
    model.fit(X, y, w, X_extra=E, y_extra=y_extra, X_unlabeled=U, groups=groups, extra_groups=extra_groups)
    whole = dense_fit(X, y, w, E, y_extra, U, **options)
    assert np.vstack([model.coef_.T, model.intercept_]) == pytest.approx(whole, abs=1e-8)
    for group in range(group_count):
        own, others = groups != group, extra_groups != group
        theta = dense_fit(X[own], y[own], w[own], E[others], y_extra[others], U, **options)
        assert model.cv_predictions_[~own] == pytest.approx(X[~own] @ theta[:-1] + theta[-1], abs=1e-7)


def test_without_an_intercept_a_fixed_penalty_is_the_closed_form():
    rng = np.random.default_rng(0)
    (X, E, U), (y, y_extra) = rng.normal(size=(3, 12, 30)), rng.normal(size=(2, 12))
    model = XRegularizedRegressor(alpha=2, penalty=0.5, fit_intercept=False)
    model.fit(X, y, X_extra=E, y_extra=y_extra, X_unlabeled=U)
    options = {"anchor": linear.ridge(X, y, 2), "penalty": 0.5, "shrinkage": np.square(U).sum() / 12**2}
    assert model.coef_ == pytest.approx(linear.x_regularize(X, y, E, y_extra, X_unlabeled=U, **options))
    model.set_params(penalty=np.inf).fit(X, y, X_extra=E, y_extra=y_extra, X_unlabeled=U)
    assert model.coef_ == pytest.approx(options["anchor"])


@pytest.mark.parametrize("columns", [3, 50])
def test_ridges_leave_one_out_is_scikit_learns(columns):
    rng = np.random.default_rng(columns)
    X, y = rng.normal(size=(25, columns)), rng.normal(size=25)
    theirs = RidgeCV([0.7], store_cv_results=True).fit(X, y).cv_results_[:, 0]
    assert np.square(XRegularizedRegressor(alpha=0.7).fit(X, y).cv_predictions_ - y) == pytest.approx(theirs)


@pytest.mark.parametrize(("noise", "pool", "most"), [(0, 400, 0.9), (0, 10, 0.9), (0.5, 10, 1.1), (1.5, 400, 1.1)])
def test_defaults_are_safe_where_equation_8_is_not(noise, pool, most):
    scales, risks = 1 / np.arange(1, 41), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        truth = rng.normal(size=40)
        truth /= np.linalg.norm(truth * scales)
        X, E, U = (rng.normal(size=(rows, 40)) * scales for rows in (20, 10, pool))
        y, y_extra = (rows @ truth + noise * rng.normal(size=len(rows)) for rows in (X, E))
        ours = XRegularizedRegressor(fit_intercept=False).fit(X, y, X_extra=E, y_extra=y_extra, X_unlabeled=U).coef_
        ridge = RidgeCV(np.logspace(-6, 3, 19), fit_intercept=False).fit(X, y).coef_
        raw = linear.x_regularize(X, y, E, y_extra, X_unlabeled=U)
        risks.append([np.square((theta - truth) * scales).sum() for theta in (ours, ridge, raw)])
    ours, ridge, raw = np.mean(risks, axis=0)
    assert ours < most * ridge
    assert raw > 2 * ridge or (noise, pool) == (0, 400)


def mirrored_problem(seed):
    """The truth is symmetric, so reversing a row is a valid augmentation, and shuffling it is not."""
    rng = np.random.default_rng(seed)
    X, U, test = np.split(rng.normal(size=(1000, 60)), [35, 500])
    half = rng.normal(size=30)
    truth = np.append(half, half[::-1])
    return X, X @ truth + rng.normal(size=35), U, test, test @ truth


def test_an_augmenter_is_used_when_valid_and_dropped_when_not():
    X, y, U, test, wanted = mirrored_problem(0)

    def error(augmenter):
        return np.square(XRegularizedRegressor(augmenter).fit(X, y, X_unlabeled=U).predict(test) - wanted).mean()

    assert error(lambda rows: rows[:, ::-1]) < 0.3 * error(None)
    assert error(lambda rows: -rows) < 1.05 * error(None)


@pytest.mark.parametrize("kind", ["in order", "shuffled", "mixed"])
def test_copies_given_as_extra_rows_do_not_leak_their_labels(kind):
    rng = np.random.default_rng(1)
    X, y, order = rng.normal(size=(40, 150)), rng.integers(2, size=40), rng.permutation(120)
    origins = np.tile(np.arange(40), 3)[np.arange(120) if kind == "in order" else order]
    extra = X[origins] + rng.normal(size=(120, 150)) * (1.0 if kind == "in order" else 0.4)
    if kind == "mixed":
        extra = 0.6 * X[origins] + 0.4 * X[[rng.choice(np.flatnonzero(y == y[row])) for row in origins]]

    def accuracy(**groups):
        model = XRegularizedClassifier().fit(X, y, X_extra=extra, y_extra=y[origins], **groups)
        return (model.cv_predictions_.argmax(1) == y).mean()

    assert accuracy() < 0.75 < 0.9 < accuracy(extra_groups=np.full(120, -1))  # The labels are pure noise.


def test_independent_rows_are_seldom_taken_for_copies():
    rng = np.random.default_rng(0)
    (X, extra), (y, y_extra) = rng.normal(size=(2, 100, 200)), rng.normal(size=(2, 100))
    assert find_sources(X, y, extra, y_extra, np.arange(100)).nnz <= 2


def test_equal_rows_of_a_few_categories_are_separate_examples():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 2))
    y = X[:, 0] ^ (rng.random(600) < 0.1)
    assert XRegularizedClassifier().fit(X, y).predict_proba([[1, 0]])[0, 1] == pytest.approx(0.9, abs=0.05)


def test_a_middle_class_is_not_masked():
    X, y = load_iris(return_X_y=True)
    ours, theirs = XRegularizedClassifier().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    assert (ours.predict(X) == theirs.predict(X)).mean() > 0.97


@pytest.mark.parametrize("separation", [0, 0.15, 0.3])
def test_confidence_matches_accuracy_on_new_rows(separation):
    gaps = []
    for rng in map(np.random.default_rng, range(10)):
        y = rng.choice(4, 2300, p=[0.5, 0.3, 0.1, 0.1])
        X = rng.normal(size=(2300, 80)) + separation * rng.normal(size=(4, 80))[y]
        probabilities = XRegularizedClassifier().fit(X[:300], y[:300]).predict_proba(X[300:])
        gaps.append(probabilities.max(1).mean() - (probabilities.argmax(1) == y[300:]).mean())
    assert -0.05 < np.mean(gaps) < 0.02


def test_a_grid_search_over_a_pipeline_with_a_policy():
    X, y = load_iris(return_X_y=True)
    grid = {"xregularizedclassifier__augmenter": [None, NOISY]}
    search = GridSearchCV(make_pipeline(StandardScaler(), XRegularizedClassifier()), grid, error_score="raise")
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > 0.9


def test_a_pipeline_can_transform_the_extra_and_unlabeled_rows_too():
    X, y, U, test, _ = mirrored_problem(0)
    scaler = StandardScaler().fit(X)
    more = {"X_extra": X[:, ::-1], "X_unlabeled": U}
    direct = XRegularizedRegressor().fit(
        scaler.transform(X), y, y_extra=y, **{name: scaler.transform(rows) for name, rows in more.items()}
    )
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [("scale", StandardScaler()), ("fit", XRegularizedRegressor())]
        piped = Pipeline(steps, transform_input=list(more)).fit(X, y, y_extra=y, **more)
        assert piped.predict(test) == pytest.approx(direct.predict(scaler.transform(test)))


def test_frames_are_matched_by_name_and_units_of_the_target_do_not_matter():
    X, y, U, _, _ = mirrored_problem(0)
    X, E, U = (pd.DataFrame(rows).add_prefix("c") for rows in (X, X[:, ::-1], U))
    first = XRegularizedRegressor().fit(X, y, X_extra=E, y_extra=y, X_unlabeled=U)
    second = XRegularizedRegressor().fit(X, 1e-6 * y, X_extra=E.iloc[:, ::-1], y_extra=1e-6 * y, X_unlabeled=U)
    assert 1e6 * second.coef_ == pytest.approx(first.coef_)


@pytest.mark.parametrize("constant", ["X", "y", "U"])
def test_constant_data_gives_finite_fits(constant):
    data = dict(zip("XyU", mirrored_problem(0), strict=False))
    data[constant] = np.ones_like(data[constant])
    model = XRegularizedRegressor(lambda rows: rows + 1).fit(data["X"], data["y"], X_unlabeled=data["U"])
    assert np.isfinite(model.cv_predictions_).all()
    assert model.predict(data["X"]).mean() == pytest.approx(data["y"].mean(), abs=1)


@pytest.mark.parametrize(
    ("options", "more", "message"),
    [
        ({}, {"X_extra": np.ones((2, 3))}, "given together"),
        ({}, {"X_extra": np.ones((2, 4)), "y_extra": [0, 1]}, r"shape \(rows, 3\)"),
        ({}, {"X_extra": np.ones((2, 3)), "y_extra": [0]}, "one label for each"),
        ({}, {"X_extra": np.ones((2, 3)), "y_extra": [0, 7]}, "classes that y lacks: 7"),
        ({}, {"X_unlabeled": np.full((2, 3), np.nan)}, "NaN"),
        ({}, {"groups": [1] * 10}, "two different rows or groups"),
        ({}, {"groups": [1, 2]}, "one value for each"),
        ({"augmenter": lambda rows: rows[1:]}, {}, "one row for each"),
        ({"augmenter": "noise"}, {}, "a table policy or a function"),
        ({"augmenter": NOISY, "penalty": 1}, {}, "give X_unlabeled"),
        ({"alpha": 0}, {}, "above 0"),
        ({"alpha": "auto"}, {}, "above 0"),
        ({}, {"X_extra": sparse.eye_array(3), "y_extra": [0, 1, 0]}, "dense array"),
    ],
)
def test_bad_input_is_named(options, more, message):
    with pytest.raises(InputError, match=message):
        XRegularizedClassifier(**options).fit(np.random.default_rng(0).normal(size=(10, 3)), np.arange(10) % 2, **more)


def test_leave_one_out_on_balanced_noise_is_near_chance():
    y, draws = np.arange(40) % 2, np.random.default_rng(0).normal(size=(20, 40, 100))
    errors = [(XRegularizedClassifier().fit(X, y).cv_predictions_.argmax(1) != y).mean() for X in draws]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("counts", [[1, 1, 1, 1], [2, 2, 2, 2], [1, 2, 3, 6]])
def test_a_label_or_two_for_each_class_is_enough(counts):
    rng = np.random.default_rng(0)
    y = np.append(np.repeat(np.arange(4), counts), np.arange(400) % 4)
    X = rng.normal(size=(4, 200))[y] + rng.normal(size=(len(y), 200))
    assert XRegularizedClassifier().fit(X[:-400], y[:-400]).score(X[-400:], y[-400:]) > 0.95


@pytest.mark.parametrize(("rows", "rare"), [(5000, 10), (40_000, 40)])
def test_a_rare_but_distinct_class_is_found(rows, rare):
    rng = np.random.default_rng(0)
    y = np.repeat([1, 0, 1], [rare, rows - rare, 500])
    X = rng.normal(size=(len(y), 5)) + 6 * np.outer(y, np.eye(5)[0])
    model = XRegularizedClassifier().fit(X[:rows], y[:rows])
    assert model.predict(X[rows:]).mean() > 0.8
    assert model.predict(X[rare:rows]).mean() < 0.001


@pytest.mark.parametrize("unit", [1e3, 1e8])
def test_one_column_in_large_units_does_not_drown_the_others(unit):
    X = np.random.default_rng(0).normal(size=(200, 3))
    assert XRegularizedRegressor().fit(X * [unit, 1, 1], X.sum(1)).coef_ * [unit, 1, 1] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("groups", [np.arange(150) // 25, np.arange(150) // 10 * (np.arange(150) >= 50)])
def test_classes_of_one_or_two_groups_are_still_learned(groups):
    X, y = load_iris(return_X_y=True)
    assert XRegularizedClassifier().fit(X, y, groups=groups).score(X, y) > 0.9


@pytest.mark.parametrize("binary", [False, True])
def test_copies_sorted_by_class_do_not_leak(binary):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 50)
    X = rng.integers(2, size=(100, 20)) if binary else rng.normal(size=(100, 60))
    order = np.argsort(np.tile(y, 5), kind="stable") % 100
    extra = X[order] + (0 if binary else 0.05 * rng.normal(size=(500, 60)))
    model = XRegularizedClassifier(method="plain").fit(X, y, X_extra=extra, y_extra=y[order])
    assert (model.cv_predictions_.argmax(1) != y).mean() > 0.38


def test_leave_one_out_is_not_flattered_by_many_classes():
    rng, y, gaps = np.random.default_rng(0), np.arange(2400) % 60, []
    for _ in range(5):
        X = rng.normal(size=(2400, 200)) + 0.3 * rng.normal(size=(60, 200))[y]
        model = XRegularizedClassifier().fit(X[:480], y[:480])
        gaps.append((model.cv_predictions_.argmax(1) == y[:480]).mean() - model.score(X[480:], y[480:]))
    assert -0.07 < np.mean(gaps) < 0.02
