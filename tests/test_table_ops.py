import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from safeaug import InputError, Policy, image
from safeaug.table import OPS, PRESETS, chain
from safeaug.table.engine import augment
from safeaug.table.schema import Schema
from safeaug.table.trials import trials

seeded = settings(derandomize=True, deadline=None, max_examples=25)
every_op = pytest.mark.parametrize("op", OPS)
SPECTRAL = ["offset", "slope", "gain", "shift"]
MANUAL = Path(__file__).parents[1] / "docs/tables.md"


def spectra(count=60, width=6.0):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(80) - np.array([[15], [40], [65]])) / width) ** 2) / 2)
    return rng.uniform(1, 2, (count, 3)) @ peaks + rng.normal(1, 0.05, (count, 1)) + rng.normal(0, 1e-3, (count, 80))


def mixed():
    rng = np.random.default_rng(1)
    others = {"kg": rng.normal(70, 9, 60), "flag": rng.integers(0, 2, 60), "town": rng.choice(["a", "b", "c"], 60)}
    frame = pd.concat([pd.DataFrame(others), pd.DataFrame(spectra()).add_prefix("nm")], axis=1)
    return frame.mask(rng.random(frame.shape) < 0.02)


FRAME = mixed()
SCHEMA = Schema.infer(FRAME, [])
VALUES = SCHEMA.values(FRAME)
CLASSES = np.arange(60) % 3


@every_op
def test_an_op_keeps_the_contract(op):
    given, policy = VALUES.copy(), chain(op, magnitude=0.8)
    out, again, other = (augment(policy, SCHEMA, given, CLASSES, seed=0, view=view).values for view in (0, 0, 1))
    np.testing.assert_array_equal(given, VALUES)
    np.testing.assert_array_equal(out, again)
    assert not np.array_equal(out, other, equal_nan=True)
    np.testing.assert_array_equal(augment(chain(op, magnitude=0), SCHEMA, given, CLASSES, seed=0).values, VALUES)
    for count in (0, 1):
        assert augment(policy, SCHEMA, given[:count], CLASSES[:count], seed=0).values.shape == (count, 83)
    assert re.search(r"\d", OPS[op].describe(0.5))


@seeded
@given(st.lists(st.sampled_from(list(OPS)), max_size=5), st.floats(0, 1), st.integers(0, 99))
def test_any_chain_keeps_cells_valid_and_classes_apart(ops, magnitude, seed):
    out, mixing = augment(chain(*ops, magnitude=magnitude), SCHEMA, VALUES, CLASSES, seed=seed)
    assert np.array_equal(np.isnan(out), np.isnan(VALUES))
    assert set(np.nan_to_num(out[:, 1])) <= {0, 1}
    assert set(np.nan_to_num(out[:, 2])) <= {0, 1, 2}
    assert mixing @ np.eye(3)[CLASSES] == pytest.approx(np.eye(3)[CLASSES])
    assert "mix" in ops or np.array_equal(mixing.toarray(), np.eye(60))


@seeded
@given(st.sampled_from(["noise", "dropout", "resample", "mix"]), st.integers(0, 99))
def test_a_change_of_units_changes_only_the_units(op, seed):
    rng, X = np.random.default_rng(seed), VALUES[:, [0, 1, 3, 50]]
    scale, origin = 10 ** rng.uniform(-6, 6, 4), rng.normal(0, 100, 4)
    out, converted = (chain(op)(rows, CLASSES, seed=seed)[0] for rows in (X, (X + origin) * scale))
    np.testing.assert_allclose(converted / scale - origin, out, atol=1e-9)


def test_noise_is_gaussian_at_its_share_of_each_deviation():
    X = np.random.default_rng(0).exponential([1, 1000], (5000, 2))
    z = (chain("noise", magnitude=0.3)(X, seed=0) - X) / (0.3 * X.std(axis=0))
    assert stats.kstest(z.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(z.T)[0, 1]) < 0.05


def test_dropout_and_resample_replace_their_share_of_cells():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    dropped, resampled = (chain(op, magnitude=0.25)(X, seed=0) for op in ("dropout", "resample"))
    assert [(dropped != X).mean(), (resampled != X).mean()] == pytest.approx([0.25, 0.25], abs=0.02)
    assert np.where(dropped != X, dropped - X.mean(axis=0), 0) == pytest.approx(0)
    assert np.isin(resampled[:, 0], X[:, 0]).all()
    assert (chain("resample", magnitude=1)(X[:3], seed=0) != X[:3]).all()


def test_mixing_says_what_each_copy_was_made_from():
    X = np.random.default_rng(0).normal(size=(50, 3))
    schema, y = Schema.infer(pd.DataFrame(X), []), X @ [1, 2, 3]
    out, mixing = augment(chain("mix", "mix", probability=0.7), schema, X, y, seed=0)
    assert mixing @ X == pytest.approx(out)
    out, targets = chain("mix")(X, y, seed=0)
    assert targets == pytest.approx(out @ [1, 2, 3])
    assert (targets != y).all()


def test_a_row_alone_in_its_class_or_without_a_label_is_not_mixed():
    X = np.arange(10.0).reshape(5, 2)
    for y in (["a", "b", "b", None, None], np.array([np.nan, 0.5, 1.5, np.nan, np.nan])):
        assert (chain("mix")(X, y, seed=0)[0] != X).any(axis=1).tolist() == [False, True, True, False, False]


@pytest.mark.parametrize("width", [2.5, 6])
def test_spectral_ops_are_a_baseline_a_tilt_a_gain_and_a_shift(width):
    X, channels = spectra(width=width), np.arange(80)
    offset, slope, gain, shift = (chain(op, magnitude=(0.5, 0.5))(X, seed=0) for op in SPECTRAL)
    size = 2 * np.median(X.std(axis=0))
    assert abs(offset - X) == pytest.approx(size)
    assert slope - X == pytest.approx((offset - X) * np.linspace(-1, 1, 80))
    signs = np.sign(offset - X)[:, :1]
    assert set(signs.ravel()) == {-1, 1}
    assert gain == pytest.approx(X * (1 + 0.1 * signs))
    expected = [np.interp(channels - sign / 2, channels, row) for row, sign in zip(X, signs, strict=True)]
    assert shift == pytest.approx(np.array(expected))


@pytest.mark.parametrize("op", SPECTRAL)
@pytest.mark.parametrize(
    ("scale", "tolerance"),
    [
        (3.7, 1e-9),
        (np.where(np.arange(80) == 0, 1000, 1), 1e-9),
        (10.0 ** np.random.default_rng(0).integers(-3, 4, 80), 1e-9),
        (np.where(np.isin(np.arange(80), [20, 22, 23, 25]), 100, 1), 1e-9),
        (np.where(np.arange(80) > 40, 2.54, 1), 0.05),
    ],
)
def test_spectral_ops_follow_the_units_of_channels(op, scale, tolerance):
    X, policy = spectra(), chain(op)
    assert policy(X * scale, seed=0) / scale == pytest.approx(policy(X, seed=0), abs=tolerance)


def test_spectral_ops_touch_only_the_spectrum():
    assert SCHEMA.spectrum == slice(3, 83)
    others = FRAME.iloc[:, :10]
    pd.testing.assert_frame_equal(chain(*SPECTRAL)(FRAME, seed=0).iloc[:, :3], FRAME.iloc[:, :3])
    pd.testing.assert_frame_equal(chain(*SPECTRAL)(others, seed=0), others)


def test_a_policy_gives_back_the_types_it_was_given():
    columns = {"id": range(8), "x": np.arange(8, dtype="f4"), "ok": [True, False] * 4, "said": ["Yes", "no"] * 4}
    columns |= {"zone": pd.Categorical(list("abcaabca")), "day": pd.date_range("2024-01-01", periods=8, tz="CET")}
    frame = pd.DataFrame(columns).set_axis(list("stuvwxyy"))
    y, policy = pd.Series(np.arange(8) / 3, frame.index, name="price"), chain("resample", "mix", "noise")
    out, targets = policy(frame, y, seed=0)
    assert out.dtypes.equals(frame.dtypes)
    assert out["id"].equals(frame["id"])
    assert set(out["said"]) == {"Yes", "no"}
    assert (out["day"] != frame["day"]).all()
    assert (targets.name, list(targets.index)) == ("price", list(frame.index))
    assert policy(np.eye(4, dtype="f4"), [0, 0, 1, 1], seed=0)[0].dtype == "f4"
    assert chain("noise")(frame[:0], seed=0).shape == (0, 6)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: chain("mix")(VALUES), r"policy\(X, y\)"),
        (lambda: chain("noise")(VALUES, [1, 2]), "60 rows but"),
        (lambda: chain("noise")(np.zeros((2, 3, 4))), "2-D"),
        (lambda: chain("rotate"), "unknown op 'rotate'"),
        (lambda: chain("noise") + image.chain("noise"), "table and image"),
        (lambda: augment(image.chain("noise"), SCHEMA, VALUES, None, seed=0), "for image data"),
        (lambda: trials("mix:2"), "50% of another row"),
    ],
)
def test_misuse_is_refused_with_the_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_its_file(name, tmp_path):
    PRESETS[name]().save(tmp_path / "policy.json")
    loaded = Policy.load(tmp_path / "policy.json")
    assert loaded(FRAME, seed=0).equals(PRESETS[name]()(FRAME, seed=0))
    assert loaded(FRAME, seed=0).equals(FRAME) == (name == "none")


def test_the_manual_lists_every_default_trial_and_its_first_example_runs():
    text = MANUAL.read_text(encoding="utf-8")
    assert {trial.op.name for trial in trials()} == set(OPS)
    assert all(f"`{trial.op.name}:{trial.magnitude:g}`" in text for trial in trials())
    exec(re.findall(r"```python\n(from sklearn.datasets import load_diabetes\n.*?)```", text, flags=re.DOTALL)[0], {})
