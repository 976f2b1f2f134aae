"""The kernel for tables, and what a probe makes of a pool."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import pairwise
from test_fit_tables import spectra

import safeaug
from safeaug.learners.columns import KernelColumns
from safeaug.linear.landmarks import Landmarks, cells
from safeaug.table.schema import Schema


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chequered(count, seed):
    X = np.random.default_rng(seed).normal(size=(count, 3))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


def test_the_features_give_the_kernel_against_any_landmark_and_the_stored_coefficients_the_same_outputs():
    X = chequered(50, 0)[0] * [1, 10, 100]
    schema = Schema.infer(pd.DataFrame(X), [])
    features, tamed = KernelColumns.around(schema, X[:30], 30, 0), np.arcsinh(schema.features(X))
    median = np.median(pairwise.manhattan_distances(tamed[:30])[np.triu_indices(30, 1)])
    points = features.landmarks.points
    products = features(X)[:, 3:] @ features(points * schema.scales + schema.typical)[:, 3:].T
    assert np.allclose(products, pairwise.laplacian_kernel(tamed, np.arcsinh(points), 0.5 / median), atol=1e-4)
    theta = np.random.default_rng(0).normal(size=(34, 2))
    stored = features.state(theta)["coefficients"]
    assert np.allclose(features.landmarks(schema.features(X)) @ stored[:-1], features(X) @ theta[:-1])


def test_with_few_rows_the_features_are_as_few_and_lose_nothing_of_the_kernel_against_those_rows():
    X = chequered(50, 0)[0]
    landmarks = Landmarks.among(X[:20], 200, 0)
    similar, among = landmarks.similarities(X), landmarks.similarities(landmarks.points)
    features = similar @ landmarks.whitening(X[:20])
    assert features.shape == (50, 20)
    assert np.allclose(features @ features[:20].T, similar @ np.linalg.solve(among, similar[:20].T), atol=1e-4)


@pytest.mark.parametrize("count, copies", [(20, 6), (150, 1)])
def test_no_labelled_row_is_in_a_stored_model_however_often_it_was_repeated(count, copies):
    X = np.random.default_rng(0).normal(size=(count, 12)).repeat(copies, 0)
    run = safeaug.fit((X, np.abs(X).sum(1)), ops="gain:0")
    state = load_file(run.path / "model.safetensors")
    assert state.keys() == {"landmarks", "bandwidth", "coefficients"}
    windows = np.lib.stride_tricks.sliding_window_view(np.hstack([array.ravel() for array in state.values()]), 12)
    for rows in (X, run.format.features(X), np.arcsinh(run.format.features(X))):
        assert cdist(rows, windows, "chebyshev").min() > 0.2


@pytest.mark.parametrize("count", [5, 9, 10, 14, 15, 99, 503])
def test_each_row_is_in_one_cell_of_five_or_more(count):
    rows = np.random.default_rng(count).standard_cauchy((count, 4))
    parts = cells(rows)
    assert sorted(np.vstack(parts).tolist()) == sorted(rows.tolist())
    assert len(parts) == count // 5 and min(map(len, parts)) >= 5


def test_landmarks_cannot_tell_which_values_in_a_cell_belong_to_one_row():
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(4, 5, 3)) + 30 * np.arange(4)[:, None, None]
    ours, shuffled = (np.sinh(one.reshape(20, 3) / 30) for one in (clusters, rng.permuted(clusters, axis=1)))
    assert np.allclose(Landmarks.among(ours, 50, 0).points, Landmarks.among(shuffled, 50, 0).points)


def test_auto_finds_an_interaction_that_the_linear_model_cannot(monkeypatch):
    test = chequered(500, 1)
    auto, linear = (safeaug.fit(chequered(150, 0), test=test, ops="mix", model=model) for model in ("auto", "linear"))
    assert auto.result["test"]["error"] < 0.1 < 0.4 < linear.result["test"]["error"]
    assert (auto.result["choice"]["chosen"], linear.result["choice"]) == ("kernel", None)
    monkeypatch.setattr("safeaug.linear.landmarks._CHUNK_VALUES", 10_000)
    assert (safeaug.load(auto.path).predict(test[0]) != test[1]).mean() == auto.result["test"]["error"]


def test_auto_stays_linear_for_a_spectrum_and_where_a_kernel_would_not_fit(monkeypatch):
    assert safeaug.fit(spectra(30, 0, 0.1), ops="gain").result["choice"]["chosen"] == "linear"
    monkeypatch.setattr("safeaug.jobs.choosing_table._MOST_VALUES", 1000)
    result = safeaug.fit(chequered(150, 0), ops="gain").result
    assert result["model"]["architecture"]["kind"] == "linear" and "Only a linear model" in " ".join(result["notes"])


def test_rows_that_are_all_alike_still_give_a_model():
    run = safeaug.fit((np.ones((40, 2)), np.arange(40) % 4 > 0), ops="noise")
    assert run.predict(np.ones((1, 2))).all()


def test_damaged_landmarks_are_named():
    run = safeaug.fit(chequered(100, 0), ops="gain")
    state = load_file(run.path / "model.safetensors")
    save_file({**state, "landmarks": state["landmarks"][1:]}, run.path / "model.safetensors")
    with pytest.raises(safeaug.InputError, match="damaged"):
        safeaug.load(run.path).predict(chequered(5, 1)[0])


def test_a_table_gains_from_a_pool_that_matches():
    X, y = load_digits(return_X_y=True)
    own, pool, test = np.split(np.random.default_rng(0).permutation(len(y)), [100, 1000])
    result = safeaug.fit((X[own], y[own]), unlabeled=X[pool], test=(X[test], y[test]), ops="gain").result
    assert (result["shipped"], result["training"]["left_out"]) == ("self_training", "in folds")
    assert result["test"]["error"] < result["test"]["baseline_error"]
    assert (result["pool"]["unlike_share"], result["pool"]["skewed"]) == (0, False)


@pytest.mark.parametrize("weights", [(1e3, 0.2), (0.2, 1e3)])
def test_of_a_tables_two_students_the_one_that_drowns_the_labels_does_not_ship(weights, monkeypatch):
    X, y = load_digits(return_X_y=True)
    models = []
    for tried in (weights, [0.2]):
        monkeypatch.setattr("safeaug.jobs.shipping._TABLE_WEIGHTS", tried)
        models.append(
            safeaug.fit((X[:300:5], y[:300:5]), unlabeled=X[1:300:2], method="self_training", ops="gain:0").model
        )
    assert np.array_equal(*models)


def test_a_pool_from_elsewhere_changes_nothing_unless_a_method_is_named():
    X, y = make_blobs(400, n_features=5, cluster_std=4, random_state=0)
    options = {"data": (X[:100], y[:100]), "ops": "gain"}
    alone = safeaug.fit(**options)
    auto, named = (safeaug.fit(unlabeled=X[100:] + 50, method=name, **options) for name in ("auto", "self_training"))
    assert np.array_equal(auto.model, alone.model) and not np.allclose(named.model, alone.model)
    assert [run.result["pool"]["left_out_share"] for run in (auto, named)] == [1, 0]
    assert all("unlike the labelled ones" in (run.path / "report.html").read_text() for run in (auto, named))


@pytest.mark.parametrize("draws", [1, 3])
def test_an_audits_interval_allows_for_the_luck_of_the_draws(draws, monkeypatch):
    monkeypatch.setattr("safeaug.verdicts.exact._DRAWS", draws)
    options = {"model": "linear", "ops": "noise:0.02"}
    found = [safeaug.audit(spectra(40, 0, 0.1), seed=seed, **options).verdicts[0] for seed in range(20)]
    mean = np.mean([one["change"] for one in found])
    assert len({one["change"] for one in found}) == 20
    assert np.mean([one["low"] < mean < one["high"] for one in found]) >= 0.95


def test_an_op_that_changes_every_row_by_next_to_nothing_gets_no_verdict():
    X, y = load_digits(return_X_y=True)
    runs = [safeaug.audit((X[start::6], y[start::6]), ops="noise:0.001") for start in range(3)]
    assert {run.verdicts[0]["verdict"] for run in runs} == {"unclear"}
