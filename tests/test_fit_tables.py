"""Tables through every command."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_commands import Page, command

import safeaug
from safeaug.core.dataset import Dataset
from safeaug.verdicts.intervals import mean_square


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spectra(count, seed, drift):
    """Three overlapping peaks, the first one's height, and a baseline that `drift`s between samples."""
    rng, channels = np.random.default_rng(seed), np.linspace(0, 1, 60)
    heights = rng.uniform(1, 2, (count, 3))
    rows = heights @ np.exp(-(((channels - [[0.3], [0.45], [0.7]]) / 0.15) ** 2)) + drift * rng.normal(size=(count, 1))
    frame = pd.DataFrame(rows + 0.01 * rng.normal(size=rows.shape)).add_prefix("nm")
    return frame.assign(target=heights[:, 0] + 0.01 * rng.normal(size=count))


def linear_rows(count, seed, flipped=False):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 30))).add_prefix("c")
    return frame.assign(target=(-1) ** flipped * frame.sum(axis=1) + rng.normal(size=count))


def test_regression_from_the_command_line_matches_cross_validated_ridge():
    frame = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "Progress"})
    train, test = frame[:200].copy(), frame[200:]
    train.iloc[150:, -1] = np.nan
    train.to_csv("train.csv", index=False, sep=";", decimal=",")
    test.iloc[:, ::-1].to_parquet("test.parquet")
    done = command("fit", "train.csv", "--target", "progress", "--test", "test.parquet", "--out", "run", "--json")
    result = json.loads(done.stdout)
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13))).fit(
        frame.iloc[:150, :-1], frame.Progress[:150]
    )
    theirs = np.square(ridge.predict(test.iloc[:, :-1]) - test.Progress).mean()
    assert (result["classes"], result["data"]["labeled"], result["estimate"]["count"]) == ([], 150, 150)
    assert result["test"]["baseline_error"] == pytest.approx(theirs, rel=0.03)
    assert result["estimate"]["low"] < result["test"]["error"] < min(result["estimate"]["high"], 1.03 * theirs)

    rows = list(csv.DictReader(io.StringIO(command("predict", "run", "test.parquet").stdout)))
    predictions = np.array([float(row["prediction"]) for row in rows])
    assert np.square(predictions - test.Progress).mean() == pytest.approx(result["test"]["error"])
    assert safeaug.evaluate("run", "test.parquet")["error"] == pytest.approx(result["test"]["error"])
    assert command("evaluate", "run", "test.parquet").stdout.startswith("Mean squared error is")
    with pytest.raises(safeaug.InputError, match="no probabilities"):
        safeaug.load("run").predict_proba(test)


def test_classification_with_categories_missing_cells_and_hostile_names():
    rng, frame = np.random.default_rng(0), load_wine(as_frame=True).frame.sample(frac=1, random_state=0)
    frame["target"] = frame.target.map({0: "=cmd", 1: "<b>&", 2: "c"})
    frame["<i>site"] = rng.choice(["north", "<u>south", "east"], len(frame))
    frame.loc[rng.random(len(frame)) < 0.2, "ash"] = np.nan
    run = safeaug.fit(frame[:90], test=frame[90:], policy=safeaug.table.chain("resample", magnitude=0.1))
    assert (run.predict(frame[90:]) != frame.target[90:]).mean() == run.result["test"]["error"] < 0.08
    assert run.predict(frame.iloc[0].to_dict()).tolist() == [frame.target.iloc[0]]
    page, html = Page(run.path), (run.path / "report.html").read_text()
    assert "<b>&" in page.text
    assert not any(tag in html for tag in ("<i>site", "<u>south"))
    assert "These verdicts hold for the kernel model" in html
    names = {"X": frame.drop(columns="target"), "y": frame.target, "new_rows": frame}
    exec("\n".join(code for code in page.code if "safeaug." in code), names)
    assert not names["X_more"].equals(names["X"])


def test_integer_labels_in_memory_come_back_as_integers():
    X, y = load_wine(return_X_y=True)
    assert (safeaug.fit((X[::2], y[::2]), ops="noise").predict(X[1::2]) == y[1::2]).mean() > 0.9


def test_a_change_of_units_changes_no_verdict():
    frame = load_diabetes(as_frame=True, scaled=False).frame[:80]
    rescaled = frame * np.logspace(-4, 4, frame.shape[1]) + 32
    first, second = (safeaug.audit(data, task="regression").verdicts for data in (frame, rescaled))
    assert [one["verdict"] for one in first] == [one["verdict"] for one in second]
    assert [one["change"] for one in first] == pytest.approx([one["change"] for one in second], abs=1e-6)
    assert {one["op"] for one in first if one["verdict"] == "no_effect"} == {"offset", "slope", "gain", "shift"}


def test_a_harmful_op_is_found_and_restrained_unless_plain_training_is_asked_for():
    data, options = spectra(40, 0, 0.1), {"test": spectra(300, 1, 0.1), "unlabeled": spectra(100, 2, 0.1)}
    harmful = safeaug.table.chain("resample", magnitude=1)
    plain, auto = (
        safeaug.fit(data, policy=harmful, ops="resample:1", method=method, **options) for method in ("plain", "auto")
    )
    baseline = plain.result["test"]["baseline_error"]
    assert (plain.verdicts[0]["verdict"], plain.result["shipped"], auto.policy) == ("hurts", "plain", harmful)
    assert plain.result["test"]["error"] > 2 * baseline
    assert auto.result["test"]["error"] < 1.1 * baseline
    assert auto.result["check"]["forced"] == {key: plain.result["check"][key] for key in auto.result["check"]["forced"]}
    assert safeaug.fit(data, ops="resample:1", **options).result["shipped"] == "baseline"
    assert "<polyline" in (plain.path / "report.html").read_text()


def test_an_op_that_matches_a_real_drift_helps_when_labels_are_few():
    runs = [
        safeaug.fit(
            spectra(5, seed, 0.3),
            test=spectra(300, 99, 0.3),
            policy=safeaug.table.chain("offset", magnitude=0.5),
            ops="offset",
        )
        for seed in range(6)
    ]
    assert all(run.result["training"]["copies"] for run in runs)
    errors = np.sum([[run.result["test"][key] for key in ("error", "baseline_error")] for run in runs], axis=0)
    assert errors[0] < errors[1]


@pytest.mark.parametrize(("flipped", "verdict", "most"), [(False, "helps", 0.2), (True, "hurts", 1)])
def test_extra_rows_are_audited_and_used_only_if_they_help(flipped, verdict, most):
    linear_rows(25, 0).to_csv("own.csv", index=False)
    linear_rows(200, 1, flipped).iloc[:, ::-1].to_csv("extra.csv", index=False)
    run = safeaug.fit("own.csv", extra="extra.csv", test=linear_rows(500, 2), ops="offset")
    assert (run.verdicts[0]["op"], run.verdicts[0]["verdict"]) == ("extra", verdict)
    assert run.result["test"]["error"] <= most * run.result["test"]["baseline_error"]
    assert run.result["training"]["extra"] == 200 * (not flipped)
    assert (
        json.loads(command("audit", "own.csv", "--extra", "extra.csv", "--json").stdout)["verdicts"][0]["verdict"]
        == verdict
    )
    again = safeaug.fit("own.csv", repeat=run.path)
    assert (again.path / "model.safetensors").read_bytes() == (run.path / "model.safetensors").read_bytes()


@pytest.mark.parametrize("op", ["noise", "mix", "dropout"])
def test_our_own_augmented_file_as_extra_rows_cannot_make_noise_predictable(op):
    linear_rows(30, 0).assign(target=np.random.default_rng(5).normal(size=30)).to_csv("own.csv", index=False)
    safeaug.table.chain(op, magnitude=0.3).save("policy.json")
    assert command("augment", "own.csv", "--policy", "policy.json", "--copies", 5, "--out", "more.csv").exit_code == 0
    pd.read_csv("more.csv").sample(frac=0.9, random_state=0).to_csv("shuffled.csv", index=False)
    result = safeaug.fit("own.csv", extra="shuffled.csv", ops="offset").result
    assert result["verdicts"][0]["verdict"] != "helps"
    assert result["estimate"]["error"] > 0.7 * result["estimate"]["variance"]


def test_a_group_column_keeps_related_rows_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    patients = np.arange(120) // 4
    frame = pd.DataFrame(rng.normal(size=(30, 50))[patients] + 0.1 * rng.normal(size=(120, 50))).add_prefix("c")
    frame = frame.assign(label=rng.choice(["ill", "well"], 30)[patients])
    frame.assign(Patient=[f"p{one}" for one in patients]).to_csv("data.csv", index=False)
    grouped = safeaug.fit("data.csv", group="patient", test="data.csv", ops="mix").result
    assert safeaug.fit(frame, ops="mix").result["estimate"]["error"] < 0.05 < 0.3 < grouped["estimate"]["error"]
    assert "Patient" not in json.dumps(grouped["model"]["format"]["columns"])
    assert any("120 test rows share a group" in note for note in grouped["notes"])


def test_equal_rows_of_a_few_categories_are_not_copies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"smokes": rng.choice(["yes", "no"], 400)})
    frame["label"] = (frame.smokes == "yes") ^ (rng.random(400) < 0.1)
    result = safeaug.fit(frame[:300], test=frame[300:]).result
    assert result["estimate"]["high"] < 0.16
    assert not [note for note in result["notes"] if "copies" in note or "duplicates" in note]


def test_preview_prints_rows_beside_their_copies_and_tables_need_no_torch():
    linear_rows(20, 0).to_csv("data.csv", index=False)
    assert "  copy" in command("preview", "data.csv", "--policy", "trivial").stdout
    assert "  copy" in Path("preview.txt").read_text()
    script = "import sys, safeaug; safeaug.fit('data.csv').predict('data.csv'); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_interval_for_a_mean_squared_error_covers():
    rng = np.random.default_rng(0)
    for draw in (lambda: rng.normal(size=30), lambda: rng.laplace(size=100) / 2**0.5):
        intervals = [mean_square(errors**2, np.arange(len(errors))) for errors in (draw() for _ in range(400))]
        assert 0.9 < np.mean([low < 1 < high for _, low, high in intervals]) < 0.99


def test_a_sample_keeps_groups_whole_and_classes_in_proportion():
    data = Dataset(np.arange(900), np.arange(900) // 300 % 2, ("a", "b"), np.arange(900) // 3)
    sample = data.sample(90, seed=0)
    assert set(np.unique(sample.groups, return_counts=True)[1]) == {3}
    assert np.bincount(sample.labels).tolist() == [60, 30]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit plain.csv", "use --target"),
        ("fit data.csv --group nope", "unknown column"),
        ("fit data.csv --group site", "only 2 groups"),
        ("fit data.csv --task ranking", "unknown task"),
        ("fit data.csv --model resnet18", "linear model"),
        ("fit data.csv --size 32", "for images"),
        ("fit data.csv --method fixmatch", "is for networks"),
        ("fit data.csv --method self_training", "needs classes"),
        ("fit data.csv --ops hflip", "unknown op"),
        ("fit data.csv --policy mirror.json", "is for image data"),
        ("fit data.csv --extra narrow.csv", "lack the columns"),
        ("fit data.csv --unlabeled narrow.csv", "lack the columns"),
        ("fit data.csv --extra plain.csv", "use --target"),
        ("augment data.csv --policy trivial --out data.csv", "exists already"),
        ("augment data.csv --policy trivial --out more", "one of .csv"),
        ("preview data.csv --policy trivial --out p.png", ".txt"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_and_changes_nothing(words, message):
    frame = linear_rows(20, 0).assign(site=["a", "b"] * 10)
    for name, part in {"data": frame, "plain": frame.drop(columns="target"), "narrow": frame.iloc[:, 5:]}.items():
        part.to_csv(f"{name}.csv", index=False)
    safeaug.image.chain("hflip").save("mirror.json")
    before, done = sorted(Path().rglob("*")), command(*words.split())
    assert (done.exit_code, done.stdout, done.stderr.count("error: ")) == (2, "", 1)
    assert message in done.stderr
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("op", ["noise", "mix"])
def test_copies_say_what_they_were_made_from_whether_given_as_data_or_as_extra(op):
    own = linear_rows(60, 0).assign(target=np.random.default_rng(5).normal(size=60))
    copies = pd.read_csv(safeaug.augment(own, policy=safeaug.table.chain(op, magnitude=1), copies=8, out="more.csv"))
    results = [safeaug.fit(own, extra=copies.sample(frac=0.9, random_state=0), ops="offset").result]
    assert results[0]["verdicts"][0]["verdict"] != "helps"
    if op == "noise":
        results += [safeaug.fit(data, ops="offset").result for data in (copies, pd.concat([own, copies]))]
    assert all(result["estimate"]["error"] > 0.95 * own.target.var(ddof=0) for result in results)


def test_the_estimate_weighs_an_oversampled_rare_class_as_rare():
    rng = np.random.default_rng(0)
    y = (rng.random(30_000) < 0.01).astype(int)
    estimate = safeaug.fit((rng.normal(size=(30_000, 3)), y), ops="offset").result["estimate"]
    assert estimate["per_class"][1]["count"] == y.sum()
    assert (estimate["error"], estimate["balanced_error"]) == pytest.approx((y.mean(), 0.5))


def test_mixed_arrays_and_lists_of_rows_are_tables():
    frame = linear_rows(60, 0).assign(site=["a", "b"] * 30)
    X, y = frame.drop(columns="target"), frame.target
    errors = [
        safeaug.fit((rows, y), ops="offset").result["estimate"]["error"] for rows in (X, X.values, X.values.tolist())
    ]
    assert errors == pytest.approx([errors[0]] * 3)


def test_a_smaller_task_has_fewer_classes_rather_than_too_few_examples_of_each():
    data = Dataset(np.arange(1000), np.arange(1000) // 4, tuple(map(str, range(250))), np.arange(1000))
    task = data.smaller_task(200, seed=0)
    assert np.bincount(task.labels).tolist() == [4] * 50
    assert [int(task.classes[label]) for label in task.labels] == (task.inputs // 4).tolist()


def test_the_data_itself_as_extra_rows_does_not_help_even_when_the_audit_takes_a_sample(monkeypatch):
    monkeypatch.setattr("safeaug.verdicts.exact._MOST_LABELS", 200)
    data = linear_rows(1000, 0)
    result = safeaug.audit(data, extra=data.sample(frac=1, random_state=0), ops="noise").result
    assert (result["audit"]["labels"], result["verdicts"][0]["op"]) == (200, "extra")
    assert abs(result["verdicts"][0]["change"]) < 0.005
