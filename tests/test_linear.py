"""The closed forms against exact reference values, direct solves and simulation."""

import itertools
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.linalg import block_diag, hadamard, null_space
from sklearn.linear_model import Ridge

from safeaug import InputError
from safeaug.linear import (
    diagnose,
    interpolate,
    mixup_moment,
    refined,
    ridge,
    ridge_error,
    score_candidates,
    x_regularize,
)


@st.composite
def problems(draw):
    """Standard rows, extra rows, a test moment of any rank, and the true coefficients."""
    rng, d = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(2, 9))
    rows, extra, pool = (rng.normal(size=(draw(st.integers(least, d + 1)), d)) for least in (1, 0, 1))
    return rows, extra, pool.T @ pool / len(pool), rng.normal(size=d)


def risk(theta, truth, moment):
    return (theta - truth) @ moment @ (theta - truth)


def nearest_directly(rows, labels, anchor, moment):
    """Among the least-squares fits, the nearest to `anchor` in `moment`, through an explicit null space."""
    fit, free = np.linalg.lstsq(rows, labels)[0], null_space(rows)
    return fit + free @ np.linalg.solve(free.T @ moment @ free, free.T @ moment @ (anchor - fit))


def test_every_exact_reference_case(shared):
    cases = json.loads((shared / "golden" / "linear.json").read_text())["cases"]
    assert cases
    for case in cases:
        given = case["inputs"]
        X, y, extra, extra_y = (np.array(given[key]) for key in ("X_std", "y_std", "X_ext", "y_ext"))
        options = {"covariance": given.get("Sigma"), "X_unlabeled": given.get("X_unlabeled"), "norm": given.get("M")}
        found = diagnose(X, extra, theta=given["theta_star"], noise=given["sigma"], **options)
        got = {
            "theta_std": interpolate(X, y, norm=given.get("M")),
            "theta_aug": interpolate([*X, *extra], [*y, *extra_y], norm=given.get("M")),
            "theta_xreg": x_regularize(X, y, extra, extra_y, **options),
            **dict(zip(("bias_std", "bias_aug", "bias_xreg"), found.bias, strict=True)),
            **dict(zip(("variance_std", "variance_aug", "variance_xreg"), found.variance, strict=True)),
            **dict(zip(("rank_std", "rank_aug"), found.ranks, strict=True)),
            **{key: getattr(found, key) for key in ("bias_change", "worst_bias_change", "mean_bias_change")},
            "safe_for_all": float(found.safe),
        }
        for key in case["outputs"].keys() - {"xreg_needs_tie_break"}:
            want = np.array(case["outputs"][key], dtype=float)
            assert abs(got[key] - want).max() <= case["tol"] * max(1, abs(want).max()), (case["name"], key)


@pytest.mark.parametrize("penalty", ["integral", "second_difference"])
def test_the_spline_staircase_with_its_singular_norm(shared, penalty):
    stored = json.loads((shared / "golden" / "spline.json").read_text())
    setup, want = stored["setup"], stored["results"][penalty]
    basis = BSpline(setup["knot_vector"], np.eye(22), 3)
    # The second derivative is linear between knots, so two Gauss points on each piece integrate its square exactly.
    nodes = (np.arange(19)[:, None] / 2 + 0.25 + np.array([-1, 1]) / (4 * np.sqrt(3))).ravel()
    root = basis(nodes, 2) / 2 if penalty == "integral" else np.diff(np.eye(22), 2, axis=0)
    test, chance = basis(setup["t"]), np.array(setup["probability"])
    options = {"covariance": test.T @ (chance[:, None] * test), "norm": root.T @ root}
    (X, y), (extra, extra_y) = ((basis(setup[key]), np.floor(setup[key])) for key in ("t_std", "t_ext"))
    fits = {
        "std": interpolate(X, y, norm=options["norm"]),
        "aug": interpolate([*X, *extra], [*y, *extra_y], norm=options["norm"]),
        "xreg": x_regularize(X, y, extra, extra_y, **options),
    }
    for name, theta in fits.items():
        assert theta == pytest.approx(want[f"theta_{name}"], abs=1e-9)
        assert chance @ (test @ theta - setup["y"]) ** 2 == pytest.approx(want[f"risk_{name}"], abs=1e-9)
    changes = score_candidates(X, test, theta=np.linalg.lstsq(test, setup["y"])[0], **options).bias_change
    assert changes == pytest.approx(want["single_point_risk_change"], abs=1e-9)


@given(problems())
def test_without_noise_the_risk_falls_by_exactly_the_distance_moved_from_any_anchor(problem):
    X, extra, moment, truth = problem
    anchor = np.arange(len(truth), dtype=float)
    theta = x_regularize(X, X @ truth, extra, extra @ truth, covariance=moment, anchor=anchor)
    assert np.vstack([X, extra]) @ (theta - truth) == pytest.approx(0, abs=1e-7)
    assert risk(anchor, truth, moment) - risk(theta, truth, moment) == pytest.approx(risk(theta, anchor, moment))


@given(problems())
def test_the_diagnosis_matches_direct_fits_and_the_witness_attains_the_worst_case(problem):
    X, extra, moment, truth = problem
    hidden = [np.eye(len(truth)) - np.linalg.pinv(rows) @ rows for rows in (X, np.vstack([X, extra]))]
    change = hidden[1] @ moment @ hidden[1] - hidden[0] @ moment @ hidden[0]
    found = diagnose(X, extra, covariance=moment, theta=truth, noise=2)
    assert found.bias_change == pytest.approx(truth @ change @ truth, abs=1e-8)
    assert found.worst_bias_change == pytest.approx(np.linalg.eigvalsh(change)[-1], abs=1e-8)
    assert found.mean_bias_change == pytest.approx(np.trace(change), abs=1e-8)
    assert found.variance.standard == pytest.approx(4 * np.trace(np.linalg.pinv(X).T @ moment @ np.linalg.pinv(X)))
    if not found.safe:
        assert np.linalg.norm(found.witness) == pytest.approx(1)
        assert found.witness @ change @ found.witness == pytest.approx(found.worst_bias_change, abs=1e-8)


@given(problems())
def test_each_candidates_score_is_its_own_diagnosis(problem):
    X, extra, moment, truth = problem
    candidates = np.vstack([extra, X.sum(0), np.zeros(len(truth))])
    scores = score_candidates(X, candidates, covariance=moment, theta=truth)
    for row, candidate in enumerate(candidates):
        alone = diagnose(X, [candidate], covariance=moment, theta=truth)
        for key, values in scores._asdict().items():
            assert float(values[row]) == pytest.approx(float(getattr(alone, key)), rel=1e-6, abs=1e-7)


def test_a_point_can_be_safe_without_being_an_eigenvector_and_can_triple_the_variance():
    assert diagnose([[1, 1]], [[1, -1]], covariance=np.diag([1, 4])).safe
    assert diagnose([[1, 0]], [[1, 1]], covariance=np.eye(2)).variance[:2] == pytest.approx((1, 3))


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    rows = rng.normal(3, 1, size=(48, 12))
    return rows[:5], rng.normal(size=(5, 2)), rows[5:8], rng.normal(size=(3, 2)), rows[8:]


def test_the_penalised_form_solves_its_normal_equations_and_has_the_right_limits(noisy):
    X, y, extra, extra_y, pool = noisy
    design, anchor = np.vstack([X, extra]), np.linalg.pinv(X) @ y
    distance = pool.T @ pool / 40 + 0.3 * np.eye(12)
    expected = np.linalg.solve(
        design.T @ design / 8 + 2 * distance, design.T @ [*y, *extra_y] / 8 + 2 * distance @ anchor
    )

    def fit(penalty):
        return x_regularize(X, y, extra, extra_y, X_unlabeled=pool, penalty=penalty, shrinkage=0.3)

    assert fit(2) == pytest.approx(expected)
    assert fit(1e-10) == pytest.approx(fit(0), abs=1e-6)
    assert fit(0) == pytest.approx(nearest_directly(design, [*y, *extra_y], anchor, distance))
    assert fit(np.inf) == pytest.approx(anchor)


@pytest.mark.parametrize("norm", [None, np.diag(np.arange(12.0))])
def test_the_intercept_is_a_column_of_ones_that_costs_nothing(noisy, norm):
    X, y, extra, extra_y, pool = noisy
    ones = [np.column_stack([rows, np.ones(len(rows))]) for rows in (X, extra, pool)]
    anchor = nearest_directly(ones[0], y, 0, block_diag(np.eye(12) if norm is None else norm, 0))
    moment = ones[2].T @ ones[2] / 40
    expected = nearest_directly(np.vstack(ones[:2]), [*y, *extra_y], anchor, moment)
    assert interpolate(X, y, norm=norm, intercept=True) == pytest.approx(anchor)
    for options in ({"X_unlabeled": pool}, {"covariance": moment, "anchor": anchor}):
        assert x_regularize(X, y, extra, extra_y, norm=norm, intercept=True, **options) == pytest.approx(expected)


def test_whole_weights_equal_repeated_rows(noisy):
    X, y, extra, extra_y, pool = noisy
    times, options = np.array([2, 0, 1, 3, 1]), {"X_unlabeled": pool, "penalty": 0.5, "intercept": True}
    weighted = x_regularize(X, y, extra, extra_y, sample_weight=times, extra_weight=[2, 2, 2], **options)
    repeated = X.repeat(times, 0), y.repeat(times, 0), extra.repeat(2, 0), extra_y.repeat(2, 0)
    assert weighted == pytest.approx(x_regularize(*repeated, **options))


def test_streamed_blocks_equal_their_moment(noisy):
    *data, pool = noisy
    streamed = x_regularize(*data, X_unlabeled=iter(np.array_split(pool, 7)))
    assert streamed == pytest.approx(x_regularize(*data, covariance=pool.T @ pool / 40))


def test_unlabeled_rows_inside_the_span_of_the_data_change_nothing(noisy):
    X, y, extra, extra_y, pool = noisy
    inside = pool[:, :8] @ np.vstack([X, extra])
    assert x_regularize(X, y, extra, extra_y, X_unlabeled=inside) == pytest.approx(
        interpolate([*X, *extra], [*y, *extra_y])
    )


def drawn(rows, pool, d=40, seed=0):
    """A design, two outputs of labels that it need not fit, an anchor, and unlabeled rows."""
    rng = np.random.default_rng(seed)
    return tuple(rng.normal(size=shape) for shape in ((rows, d), (rows, 2), (d, 2), (pool, d)))


def fit_from(design, labels, anchor, **options):
    return x_regularize(design[:1], labels[:1], design[1:], labels[1:], anchor=anchor, **options)


def nearest_by_rows(design, labels, anchor, pool, shrinkage=0.0):
    """As `nearest_directly`, but with ties going to the anchor, and without squaring `pool`."""
    move, free = np.linalg.lstsq(design, labels - design @ anchor, rcond=1e-13)[0], null_space(design, 1e-13)
    root = np.vstack(
        [pool / np.sqrt(len(pool)), np.sqrt(shrinkage) * np.eye(len(anchor))[: len(anchor) * (shrinkage > 0)]]
    )
    return anchor + move - free @ np.linalg.lstsq(root @ free, root @ move, rcond=1e-12)[0]


def gap(got, want):
    return abs(got - want).max() / abs(want).max()


def given_as(form, pool):
    forms = {"rows": pool, "blocks": iter(np.array_split(pool, 7))}
    return {"covariance": pool.T @ pool / len(pool)} if form == "covariance" else {"X_unlabeled": forms[form]}


@pytest.fixture
def no_svd(monkeypatch):
    monkeypatch.setattr("safeaug.linear.fits.SVD", None)


@pytest.mark.parametrize("form", ["covariance", "rows", "blocks"])
@pytest.mark.parametrize("shrinkage", [0, 0.3])
@pytest.mark.parametrize("rows", [2, 10, 30, 39, 40, 41, 90])
def test_the_fast_routes_cover_every_shape_and_match_a_null_space_solve(no_svd, rows, shrinkage, form):
    for count in sorted({1, 39, 40, 41, 79, 80, 400, *(max(1, 40 - rows + off) for off in (-1, 0, 1))}):
        *problem, pool = drawn(rows, count)
        got = fit_from(*problem, shrinkage=shrinkage, **given_as(form, pool))
        assert gap(got, nearest_by_rows(*problem, pool, shrinkage)) < 1e-10, count


@pytest.mark.parametrize("route", ["_by_elimination", "_by_whitening"])
@pytest.mark.parametrize("count", [30, 50, 400])
@pytest.mark.parametrize("shrinkage", [0, 1e-6])
def test_either_route_alone_wins_back_the_digits_that_squaring_loses(no_svd, monkeypatch, route, count, shrinkage):
    for name in ("_by_elimination", "_by_whitening"):
        monkeypatch.setattr(refined, name, getattr(refined, route))
    *problem, pool = drawn(15, count)
    pool = pool * np.logspace(0, -5, 40) @ np.linalg.qr(drawn(40, 0, seed=1)[0])[0]
    got = fit_from(*problem, X_unlabeled=pool, shrinkage=shrinkage)
    assert gap(got, nearest_by_rows(*problem, pool, shrinkage)) < 1e-11


@pytest.mark.parametrize("form", ["covariance", "rows"])
@pytest.mark.parametrize("count", [10, 35, 200])
def test_repeated_mixed_and_empty_rows_with_conflicting_labels_stay_on_the_fast_routes(no_svd, count, form):
    design, labels, anchor, pool = drawn(16, count)
    design[12:] = design[0], design[0], 0.3 * design[1] + 0.7 * design[2], np.zeros(40)
    got = fit_from(design, labels, anchor, **given_as(form, pool))
    assert gap(got, nearest_by_rows(design, labels, anchor, pool)) < 1e-11
    assert gap(interpolate(design, labels), np.linalg.pinv(design, 1e-13) @ labels) < 1e-13


@pytest.mark.parametrize("rows", [4, 28])
@pytest.mark.parametrize(("count", "form"), [(10, "rows"), (60, "rows"), (400, "rows"), (20_000, "blocks")])
def test_accuracy_follows_the_pools_condition_and_not_its_square_across_every_border(rows, count, form):
    *problem, pool = drawn(rows, count)
    turn = np.linalg.qr(drawn(40, 0, seed=1)[0])[0]
    for digits in np.arange(0, 10, 0.5):
        graded = pool * np.logspace(0, -digits, 40) @ turn
        got = fit_from(*problem, **given_as(form, graded))
        assert gap(got, nearest_by_rows(*problem, graded)) < 1e-13 * 10**digits, digits


@pytest.mark.parametrize("count", [10, 35, 200])
def test_accuracy_follows_the_designs_condition_as_two_rows_close_in(count):
    design, labels, anchor, pool = drawn(20, count)
    for digits in range(10):
        close = np.vstack([design[:-1], design[0] + design[-1] / 10**digits])
        want = nearest_by_rows(close, labels, anchor, pool)
        assert gap(fit_from(close, labels, anchor, X_unlabeled=pool), want) < 1e-13 * 10**digits, digits


@pytest.mark.parametrize("power", [0, 2, 4, 6, 7, 7.5, 8, 9])
def test_a_steep_spectrum_is_solved_as_exactly_as_the_covariance_was_stored(power):
    design, labels, anchor, _ = drawn(20, 0, d=64)
    values = np.arange(1.0, 65) ** -power
    want = nearest_by_rows(design, labels, anchor, np.diag(np.sqrt(values))[values > 64 * np.finfo(float).eps])
    assert gap(fit_from(design, labels, anchor, covariance=np.diag(values)), want) < 1e-13 / np.sqrt(values[-1])
    if power <= 6:
        turn = hadamard(64) / 8
        got = turn @ fit_from(design @ turn, labels, turn @ anchor, covariance=turn * values @ turn)
        assert gap(got, want) < 1e-13 + 1e-15 / values[-1]


@pytest.mark.parametrize("form", ["covariance", "rows", "blocks"])
@pytest.mark.parametrize("rows", [5, 30])
@pytest.mark.parametrize("count", [3, 38, 400, 20_000])
def test_what_no_row_sees_stays_at_the_anchor(rows, count, form):
    design, labels, anchor, pool = drawn(rows, count)
    plain = anchor + np.linalg.pinv(design) @ (labels - design @ anchor)
    for shrinkage in (0, 1e-12, 1):
        inside = given_as(form, pool[:, :rows] @ design)
        assert gap(fit_from(design, labels, anchor, shrinkage=shrinkage, **inside), plain) < 1e-10
    for seed in range(8):
        blind = null_space(drawn(1, 0, seed=seed + 1)[0])
        flat, unlabeled = design @ blind @ blind.T, pool @ blind @ blind.T
        got = fit_from(flat, labels, anchor, **given_as(form, unlabeled))
        assert gap(got, nearest_by_rows(flat, labels, anchor, unlabeled)) < 1e-10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [10, 35, 400])
@pytest.mark.parametrize("scale", [1e-100, 1e-22, 1e22, 1e100])
def test_units_change_nothing(count, scale):
    design, labels, anchor, pool = drawn(10, count)
    want = nearest_by_rows(design, labels, anchor, pool)
    for form in ("rows", "covariance"):
        assert gap(fit_from(design, labels, anchor, **given_as(form, pool * scale)), want) < 1e-11
        assert gap(fit_from(design * scale, labels * scale, anchor, **given_as(form, pool)), want) < 1e-11


def test_a_moment_of_zero_and_endless_shrinkage_both_give_the_plain_fit(noisy):
    *data, pool = noisy
    plain = interpolate(np.vstack(data[::2]), np.vstack(data[1::2]))
    for options in ({"covariance": np.zeros((12, 12))}, {"X_unlabeled": 0 * pool}, {"X_unlabeled": 0 * pool[:2]}):
        assert x_regularize(*data, **options) == pytest.approx(plain)
    assert x_regularize(*data, X_unlabeled=pool, shrinkage=np.inf) == pytest.approx(plain)


def test_a_fault_anywhere_in_a_large_input_is_named():
    *problem, pool = drawn(10, 20_000, d=150)
    lopsided, indefinite = np.eye(150), pool[:50].T @ pool[:50]
    lopsided[149, 70], pool[-1, -1] = 1e-3, np.inf
    indefinite[-1, -2] = indefinite[-2, -1] = indefinite[-1, -2] + 0.1
    for options, message in (
        ({"covariance": lopsided}, "symmetric"),
        ({"covariance": indefinite, "shrinkage": 100}, "not positive semidefinite"),
        ({"X_unlabeled": pool}, "X_unlabeled holds NaN"),
        ({"X_unlabeled": iter([pool[:0]])}, "no rows"),
        ({"X_unlabeled": pool[0]}, "must have shape"),
    ):
        with pytest.raises(InputError, match=message):
            fit_from(*problem, **options)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("rows", "count"), [(5, 10), (5, 400), (30, 35), (50, 20_000)])
def test_the_callers_arrays_are_left_alone(order, rows, count):
    design, labels, anchor, pool = drawn(rows, count)
    arrays = [np.array(array, order=order) for array in (design, labels, pool, pool.T @ pool)]
    for options in ({"X_unlabeled": arrays[2]}, {"covariance": arrays[3]}):
        fit_from(*arrays[:2], anchor, shrinkage=0.1, **options)
        diagnose(arrays[0], arrays[0] + 1, **options)
    assert all(map(np.array_equal, arrays, (design, labels, pool, pool.T @ pool)))


def peak_bytes(task):
    tracemalloc.start()
    try:
        return task(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("source", ["refilled buffer", "float64", "float32", "memmap"])
def test_a_long_pool_takes_no_more_memory_than_a_short_one(tmp_path, source):
    *problem, pool = drawn(3, 500_000, d=8)
    pool[250_000:, 1] = pool[250_000:, 0]  # So that the stream turns from sums to QR on the way.
    pool[300_000:] += 1000
    np.save(tmp_path / "pool.npy", narrow := pool.astype(np.float32))
    pool, buffer, peaks = narrow.astype(float), np.empty((1000, 8)), []
    for count in (50_000, 500_000):
        sources = {
            "refilled buffer": (np.positive(block, out=buffer) for block in pool[:count].reshape(-1, 1000, 8)),
            "float64": pool[:count],
            "float32": narrow[:count],
            "memmap": np.load(tmp_path / "pool.npy", mmap_mode="r")[:count],
        }
        got, peak = peak_bytes(lambda rows=sources[source]: fit_from(*problem, X_unlabeled=rows))
        assert gap(got, nearest_by_rows(*problem, pool[:count])) < 1e-11
        peaks.append(peak)
    assert peaks[1] < 2 * peaks[0]


def test_very_wide_rows_give_the_answers_of_the_narrow_rows_they_were_turned_from():
    design, labels, truth, pool = drawn(9, 12, d=15)
    design[-1], pool[0] = design[0], design[1]
    turn, unseen = np.split(np.linalg.qr(drawn(4000, 0, d=16)[0])[0].T, [15])
    wide, wide_pool = design @ turn, pool @ turn
    for options in ({}, {"penalty": 0.5, "shrinkage": 0.1}):
        for count in (4, 12):
            want = turn.T @ fit_from(design, labels, None, X_unlabeled=pool[:count], **options)
            assert gap(fit_from(wide, labels, None, X_unlabeled=wide_pool[:count], **options), want) < 1e-11
    narrow = diagnose(design[:4], design[4:], X_unlabeled=pool, theta=truth)
    found, peak = peak_bytes(
        lambda: diagnose(wide[:4], wide[4:], X_unlabeled=wide_pool, theta=turn.T @ truth + unseen.T)
    )
    assert peak < 4 * (wide.nbytes + wide_pool.nbytes)
    assert found.ranks == narrow.ranks == (4, 8)
    for key in ("bias", "variance", "worst_bias_change", "mean_bias_change"):
        assert getattr(found, key) == pytest.approx(getattr(narrow, key))
    assert abs(found.witness @ turn.T @ narrow.witness) == pytest.approx(1)


@pytest.mark.parametrize("intercept", [False, True])
def test_ridge_is_scikit_learns(noisy, intercept):
    (X, y), weights = noisy[:2], [1, 2, 0.5, 3, 1]
    model = Ridge(0.7, fit_intercept=intercept).fit(X, y, weights)
    expected = np.vstack([model.coef_.T, model.intercept_]) if intercept else model.coef_.T
    assert ridge(X, y, 0.7, sample_weight=weights, intercept=intercept) == pytest.approx(expected)


def test_ridge_error_with_mixed_labels_matches_simulation(noisy):
    X, truth, mixing = noisy[0], noisy[4][0] / 10, np.array([[0.3, 0.7, 0, 0, 0], [0, 0, 1, 0, 0]])
    extra = mixing @ X + [np.zeros(12), np.linspace(-1, 1, 12)]
    labels = (X @ truth)[:, None] + np.random.default_rng(0).normal(0, 2, (5, 40_000))
    fits = Ridge(0.5, fit_intercept=False).fit([*X, *extra], [*labels, *mixing @ labels]).coef_
    simulated = np.square(fits - truth).sum(1).mean()
    assert ridge_error(X, truth, extra, mixing, penalty=0.5, noise=2) == pytest.approx(simulated, rel=0.01)


@pytest.mark.parametrize("distinct", [False, True])
def test_the_mixup_moment_is_the_mean_over_all_pairs(noisy, distinct):
    pairs = list(itertools.permutations(noisy[0], 2) if distinct else itertools.product(noisy[0], repeat=2))

    def direct(*weights):
        mixed = np.array([w * first + (1 - w) * second for first, second in pairs for w in weights])
        return mixed.T @ mixed / len(mixed)

    assert mixup_moment(noisy[0], weight=0.3, distinct=distinct) == pytest.approx(direct(0.3))
    uniform = direct(*np.linspace(0.001, 0.999, 500))
    assert mixup_moment(noisy[0], alpha=1, distinct=distinct) == pytest.approx(uniform, rel=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[np.nan, 0]]}, "X holds NaN"),
        ({"X": [["a", "b"]]}, "real numbers"),
        ({"y": [1, 2]}, r"y must have shape \(1,\)"),
        ({"X_extra": [[1, 1, 1]]}, r"X_extra must have shape \(rows, 2\)"),
        ({"y_extra": [[1, 2]]}, "outputs"),
        ({"covariance": [[1, 2], [2, 1]]}, "not positive semidefinite"),
        ({"covariance": [[1, 1], [0, 1]]}, "symmetric"),
        ({"covariance": None}, "exactly one"),
        ({"norm": [[1, 0], [0, 0]]}, "not unique"),
        ({"penalty": -1}, "0 or more"),
        ({"sample_weight": [0]}, "not all"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"X": [[1, 0]], "y": [1], "X_extra": [[1, 1]], "y_extra": [1], "covariance": np.eye(2)}
    with pytest.raises(InputError, match=message):
        x_regularize(**{**good, **change})


def test_the_closed_forms_import_neither_torch_nor_numba():
    script = (
        "import sys, safeaug; safeaug.linear.ridge([[1]], [1], 1); assert not {'torch', 'numba'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
