"""The scripts in reproductions/ against values found another way, and the examples in docs/corrections.md."""

import importlib
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import BSpline

from safeaug import linear

ROOT = Path(__file__).parents[1]
SMALL = {"spline": ["--draws", "4"], "cones": [], "variance": ["--draws", "20"], "ridge": ["--draws", "4"]}
SKEWED = np.diag([1, 4, 1])


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "reproductions")
    return importlib.import_module


@pytest.mark.parametrize(
    ("script", "row"),
    [
        ("spline", "| integral | 0.025 | 1.414 | 0.00119 |"),
        ("cones", "| 4 | 35.3° to 144.7° | -45.0° to 5.2° | 0.7026 |"),
        ("variance", "| (1, 0) and (1, 1), mixed | 1 | 3 |"),
        ("ridge", "β = (1, 1), noise 2 | 1 | -3 |"),
    ],
    ids=SMALL,
)
def test_each_script_prints_its_table_and_writes_the_figures_that_the_docs_show(load, tmp_path, capsys, script, row):
    load(script).main(["--out", str(tmp_path / "new"), *SMALL[script]])
    assert row in re.sub(" +", " ", capsys.readouterr().out)
    shown = re.findall(rf"\(figures/({script}\w*\.png)\)", (ROOT / "docs" / "reproductions.md").read_text())
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == sorted(shown)
    assert all((ROOT / "docs" / "figures" / name).stat().st_size < 100_000 for name in shown)


def test_a_second_run_as_a_command_gives_the_same_bytes(load, tmp_path, capsys):
    arguments = ["--out", str(tmp_path), *SMALL["ridge"]]
    load("ridge").main(arguments)
    figure = (tmp_path / "ridge.png").read_bytes()
    command = [sys.executable, "-X", "utf8", ROOT / "reproductions" / "ridge.py", *arguments]
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    assert again.stdout == capsys.readouterr().out
    assert (tmp_path / "ridge.png").read_bytes() == figure


def test_one_draw_is_refused_since_it_has_no_spread(load, tmp_path, capsys):
    with pytest.raises(SystemExit):
        load("variance").main(["--out", str(tmp_path), "--draws", "1"])
    assert "--draws must be 2 or more" in capsys.readouterr().err


@pytest.mark.parametrize(("penalty", "key"), [("integral", "integral"), ("second differences", "second_difference")])
def test_the_staircase_matches_exact_arithmetic(load, shared, penalty, key):
    stored = json.loads((shared / "golden" / "spline.json").read_text())
    script, problem, want = load("spline"), load("staircase").Staircase(penalty=penalty), stored["results"][key]
    assert problem.probability == pytest.approx(stored["setup"]["probability"])
    for name, theta in zip(("std", "aug", "xreg"), problem.fits(script.STANDARD, script.EXTRA), strict=True):
        assert theta == pytest.approx(want[f"theta_{name}"], abs=1e-9)
        assert problem.risk(theta) == pytest.approx(want[f"risk_{name}"], abs=1e-9)
    assert problem.single_point_changes(script.STANDARD) == pytest.approx(want["single_point_risk_change"], abs=1e-9)


def test_the_line_misses_by_half_on_every_offset_and_x_regularization_only_on_the_rare_ones(load):
    problem = load("staircase").Staircase(delta=0.2)
    standard, _, regularized = map(problem.risk, problem.fits(np.arange(5), np.arange(5) + 0.5))
    assert (standard, regularized) == pytest.approx((0.2 / 4, 0.2 / 4 * 0.05 / 1.05))


def test_on_sampled_inputs_augmentation_usually_hurts_and_x_regularization_never_does(load):
    problem, rng = load("staircase").Staircase(delta=0.01), np.random.default_rng(0)
    standard, augmented, regularized = problem.sampled_risks(rng, 22, 50).T
    assert np.median(standard) == pytest.approx(0.01 / 4)
    assert (augmented > standard).mean() > 0.9
    assert (regularized <= standard + 1e-12).all()
    assert problem.sampled_risks(rng, 5000, 2)[:, 1:] == pytest.approx(0)


def test_eigenfunctions_run_from_global_to_local(load):
    problem = load("staircase").Staircase()
    found = problem.spectrum([0, 1], [1.5, 5])
    values = found.functions @ problem.features(problem.inputs).T
    assert (np.diff(np.sign(values)) != 0).sum(1).tolist() == list(range(20))
    assert ((found.unseen[:2] > 1e-5) & (found.unseen[:2] < 1e-3)).all()
    centre = {name: share @ np.arange(20) for name, share in found.shares.items()}
    assert centre["t = 5"] < centre["t = 1.5"] < centre["θ*"]


def test_the_written_down_fits_of_theorem_4_are_the_least_norm_fits(load):
    # Double knots let the second derivative jump, as it does where a flat piece ends.
    basis = BSpline(np.repeat(np.arange(-1, 17) / 2, 2), np.eye(32), 3)
    root = basis((np.arange(15)[:, None] / 2 + 0.25 + np.array([-1, 1]) / (4 * np.sqrt(3))).ravel(), 2)
    inputs, at, fits = np.array([1, 2, 2.5, 5]), np.linspace(0, 7.5, 61), load("long_staircase")
    intervals = (np.array([[1], [2], [5]]) + np.linspace(0, 0.5, 4)).ravel()
    for fit, seen in ((fits.standard_fit, inputs), (fits.augmented_fit, intervals)):
        theta = linear.interpolate(basis(seen), np.floor(seen), norm=root.T @ root)
        assert fit(inputs, at) == pytest.approx(basis(at) @ theta, abs=1e-8)


def test_the_risks_of_theorem_4_for_the_lower_half_of_the_stairs_are_those_worked_by_hand(load):
    module = load("long_staircase")
    problem, lower = module.LongStaircase(8), np.arange(4.0)
    assert 1 - (1 - problem.delta) ** 8 == pytest.approx(8**-3, rel=1e-3)
    assert problem.risk(module.standard_fit, lower) == pytest.approx(problem.delta / 12)
    assert problem.risk(module.augmented_fit, lower) == pytest.approx(0.5 / 8 * (1 + 4 + 9 + 16) / 4)


def test_the_reweighted_standard_risk_agrees_with_plain_sampling_where_offsets_are_common(load):
    module, rng = load("long_staircase"), np.random.default_rng(0)
    problem = module.LongStaircase(8)
    problem.delta = 0.05
    stairs = rng.choice(8, size=(2000, 8), p=np.repeat([15, 1], 4) / 64)
    samples = stairs + rng.uniform(0, 0.5, stairs.shape) * (rng.random(stairs.shape) < 0.05)
    plain = [problem.risk(module.standard_fit, inputs) for inputs in samples[np.ptp(stairs, axis=1) > 0]]
    mean, error = problem.standard_risk(rng, 1000)
    assert abs(mean - np.mean(plain)) < 3 * np.hypot(error, np.std(plain) / np.sqrt(len(plain))) < mean / 2


@pytest.mark.parametrize("skew", [4, 25])
def test_the_cones_have_the_edges_worked_by_hand(load, skew):
    cones = load("cones")
    edge = np.degrees(np.arcsin((skew - 1) ** -0.5))
    assert cones.harmful_arcs(skew, "extra") == pytest.approx(np.array([[edge, 180 - edge]]))
    edge = np.degrees(np.arctan((skew - 3) / (3 * skew - 1)))
    assert cones.harmful_arcs(skew, "theta") == pytest.approx(np.array([[-45, edge]]))


def test_the_variance_cases_are_those_worked_by_hand(load):
    variance = load("variance")
    want = [(1, 1 / 2), (1, 2), (1, 3), (1, 22 / 45), (1, 2.01), (1 / 2, 1 / 3), (1 / 2, 5 / 9)]
    assert np.array([*variance.cases().values()]) == pytest.approx(np.array(want))
    assert variance.copied([[1], [1]], 8)[1] == pytest.approx(0.9**2 + 0.1**2)
    inside, orthogonal, mixed = variance.sampled_ratios(np.random.default_rng(0), 200).T
    assert inside.max() <= 1 <= orthogonal.min()
    assert mixed.min() < 1 < mixed.max()


def test_the_lectures_three_claims_fail_by_the_amounts_worked_by_hand(load):
    found = np.array([*load("ridge").counterexamples().values()])
    assert found == pytest.approx(np.array([(4, 1), (1, -3), (1 / 2, 0)]))
    assert linear.ridge_error([[1, 0]], [1, 1], penalty=0, noise=2) == pytest.approx(5)


def test_the_mirrors_keep_labels_and_their_errors_match_simulated_fits(load):
    ridge, rng = load("ridge"), np.random.default_rng(0)
    (X, beta), mixing = ridge.draw_problem(rng), ridge.draw_mixing(rng, 8)
    images = X.reshape(8, 8, 8)
    rows = np.vstack([images, images[:, :, ::-1], images[:, ::-1], images[:, ::-1, ::-1]]).reshape(32, 64)
    assert rows @ beta == pytest.approx(np.tile(X @ beta, 4))
    y = (X @ beta)[:, None] + rng.normal(0, ridge.NOISES[2], (8, 5000))
    designs = [(rows[: 8 * copies], np.tile(y, (copies, 1))) for copies in (1, 2, 3, 4)]
    designs.insert(1, (np.vstack([X, mixing @ X]), np.vstack([y, mixing @ y])))
    fits = [np.linalg.solve(A.T @ A + ridge.PENALTY * np.eye(64), A.T @ labels) for A, labels in designs]
    simulated = [np.square(fit.T - beta).sum(1).mean() for fit in fits]
    assert ridge.policy_errors(X, beta, mixing)[2] == pytest.approx(simulated, rel=0.01)


def in_three_dimensions(theta, extra=((1, 1, 0),)):
    return linear.diagnose([[0, 0, 1]], extra, covariance=SKEWED, theta=theta)


def test_theorem_1_needs_a_minus_sign():
    v = linear.interpolate([[0, 0, 1], [1, 1, 0]], [0, 1])
    w = np.array([1, 0, 0]) - v
    assert (v @ SKEWED @ v, w @ SKEWED @ v) == pytest.approx((5 / 4, -3 / 4))
    assert in_three_dimensions([1, 0, 0]).bias[:2] == pytest.approx((1, 5 / 4))


def test_the_example_needs_one_extra_row_and_a_difference_of_coefficients():
    assert in_three_dimensions([1, 0, 0], extra=np.eye(3)[:2]).bias.augmented == pytest.approx(0)
    assert in_three_dimensions([1, 1, 0]).bias == pytest.approx((5, 0, 9 / 5))
    assert in_three_dimensions([3, -2, 7]).bias.augmented == pytest.approx(5**2 * 5 / 4)


def test_the_bound_on_the_norm_needs_squares_and_the_witness_makes_it_tight():
    found = in_three_dimensions([1, 0, 100])
    assert found.bias_change == pytest.approx(1 / 4)
    assert np.hypot(1, 100) - 100 < found.bias_change / found.worst_bias_change <= 1
    tight = in_three_dimensions(found.witness)
    assert np.square(found.witness[:2]).sum() == pytest.approx(tight.bias_change / tight.worst_bias_change)


def test_a_safe_row_need_not_be_an_eigenvector():
    assert linear.diagnose([[1, 1]], [[1, -1]], covariance=np.diag([1, 4])).safe


def test_the_corrected_pseudo_inverse_identity_holds_with_rows_inside_and_outside_the_span():
    rng = np.random.default_rng(0)
    standard, new = rng.normal(size=(3, 7)), rng.normal(size=(2, 7))
    extra = rng.normal(size=(4, 5)) @ np.vstack([standard, new])

    def pinv(matrix):
        return np.linalg.pinv(matrix, 1e-10)

    H, Z = pinv(standard.T @ standard), extra - extra @ pinv(standard) @ standard
    J, Y = np.eye(7) - pinv(Z) @ extra, extra - Z @ pinv(Z) @ extra
    middle = H - H @ Y.T @ np.linalg.solve(np.eye(4) + Y @ H @ Y.T, Y @ H)
    assert J @ middle @ J.T + pinv(Z) @ pinv(Z).T == pytest.approx(pinv(standard.T @ standard + extra.T @ extra))


def test_x_regularization_can_hurt_with_noise_or_an_estimated_moment():
    noisy = linear.diagnose([[1, 0]], [[1, 1]], covariance=np.eye(2), theta=[0, 0])
    assert (noisy.variance.standard, noisy.variance.x_regularized) == pytest.approx((1, 3))
    theta = linear.x_regularize([[0, 0, 1]], [0], [[1, 0, 0]], [1], X_unlabeled=[[2, 1, 0]])
    assert theta == pytest.approx([1, -2, 0])


def test_the_papers_jitter_moves_the_spline_fit_by_under_a_millionth(load):
    problem = load("staircase").Staircase()
    seen = problem.labelled(problem.inputs[:10])
    exact, jittered = (linear.interpolate(*seen, norm=problem.norm + jitter * np.eye(22)) for jitter in (0, 1e-10))
    assert 1e-10 < abs(exact - jittered).max() < 1e-6


def test_mixing_two_centred_rows_equally_halves_their_moment_unless_they_must_differ():
    rows = [[1], [-1]]
    assert np.mean([((a + b) / 2) ** 2 for a, b in itertools.product([1, -1], repeat=2)]) == 1 / 2
    assert linear.mixup_moment(rows, weight=0.5) == pytest.approx(1 / 2)
    assert linear.mixup_moment(rows, weight=0.5, distinct=True) == pytest.approx(0)
