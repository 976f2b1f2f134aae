"""`search` from end to end. Trials are counted, so the generous budgets never bind."""

import json
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sentences import sentences
from sklearn.datasets import load_diabetes, load_wine
from typer.testing import CliRunner

import safeaug
from safeaug import InputError, Step, image, table
from safeaug.cli import app
from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset
from safeaug.learners.columns import Columns
from safeaug.learners.network import Network
from safeaug.report.search_words import conclusion
from safeaug.searches.notebook import Notebook
from safeaug.searches.subjects import ProbeSubject
from safeaug.table.schema import Schema

WINE = load_wine(return_X_y=True)
STORED = Path(__file__).parent / "stored" / "format-1-search"


@pytest.fixture(autouse=True)
def short(monkeypatch):
    monkeypatch.setattr("safeaug.searches.subjects._MOST_STEPS", 3)
    monkeypatch.setattr("safeaug.searches.subjects._CHECK_CHILDREN", 1)
    monkeypatch.setattr("safeaug.searches.check._MOST_SEEDS", 1)


@pytest.fixture
def few(digits):
    return digits[0][:200], digits[1][:200]


@pytest.fixture
def search(tmp_path):
    def run(data, method, out="run", budget="1h", **options):
        return safeaug.search(data, method=method, out=tmp_path / out, budget=budget, device="cpu", **options)

    return run


def share(run, op):
    """Of all the ops that the policy draws."""
    sampler = run.policy.sampler
    drawn = sampler.draw(5000, seed=0).op
    return (drawn == sampler.ops.index(op)).sum() / (drawn >= 0).sum() if op in sampler.ops else 0


@pytest.mark.parametrize(
    "method",
    [
        "random:trials=5",
        "autoaugment:trials=10",
        "tanda:trials=6,generator=recurrent",
        "adversarial-autoaugment:trials=4",
    ],
)
def test_a_stopped_search_resumes_to_the_same_policy(method, few, search, monkeypatch):
    whole = search(few, method, "whole", ops="rotate,invert,cutout")

    def stop(notebook):
        notebook.save()
        if len(notebook.trials) == int(re.search(r"\d+", method)[0]) // 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Notebook, "save_if_due", stop)
        search(few, method, ops="rotate,invert,cutout")
    with pytest.raises(InputError, match="--resume goes on"):
        search(few, method, ops="rotate,invert,cutout")
    resumed = search(few, method, ops="rotate,invert,cutout", resume=True)
    assert resumed.policy == whole.policy
    assert resumed.result["search"]["progress"] == whole.result["search"]["progress"]


def test_a_larger_budget_extends_a_search_and_time_spent_counts(search, tmp_path, monkeypatch):
    now, save = [0.0], Notebook.save_if_due

    def ten_seconds_a_trial(notebook):
        now[0] += 10
        save(notebook)

    monkeypatch.setattr("safeaug.core.budget.time", type("Time", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(Notebook, "save_if_due", ten_seconds_a_trial)
    method = "fast-autoaugment:folds=2"
    first = search(WINE, method, budget=100).result
    assert first["search"]["trials"] == 9 and "budget was too small to learn anything" in first["notes"][-1]
    assert search(WINE, method, budget=100, resume=True).result == first
    with pytest.raises(InputError, match="give at least"):
        search(WINE, method, budget=101, resume=True)
    later = search(WINE, method, budget=200, resume=True).result
    assert (later["search"]["trials"], later["seconds"]) == (18, 180)
    assert later["search"]["progress"][:9] == first["search"]["progress"]


def test_an_extension_that_is_stopped_in_its_check_goes_on(search, monkeypatch):
    now, save = [0.0], Notebook.save_if_due
    monkeypatch.setattr("safeaug.core.budget.time", type("Time", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(Notebook, "save_if_due", lambda notebook: now.append(now.pop() + 10) or save(notebook))
    search(WINE, "random", budget=100)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("safeaug.jobs.searching.check", Mock(side_effect=KeyboardInterrupt))
        search(WINE, "random", budget=200, resume=True)
    assert search(WINE, "random", budget=200, resume=True).result["search"]["trials"] == 18


def test_a_full_disk_leaves_the_result_that_an_extension_would_replace(search, monkeypatch):
    first, opened = search(WINE, "random:trials=2"), Path.open

    def no_room_for_the_report(path, *given, **named):
        if "report.html" in path.name:
            raise OSError("No space left on device")
        return opened(path, *given, **named)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "open", no_room_for_the_report)
        search(WINE, "random:trials=9", resume=True)
    kept = safeaug.load(first.path)
    assert (kept.result, kept.policy) == (first.result, first.policy)


def test_resuming_refuses_changes_and_damage_and_leaves_the_run_alone(search):
    run = search(WINE, "random:trials=2")
    before = {path: path.read_bytes() for path in run.path.iterdir()}
    changes = {
        "method": {"method": "randaugment"},
        "seed": {"seed": 1},
        "ops": {"ops": "mix"},
        "data": {"data": (WINE[0] * 2, WINE[1])},
    }
    for name, change in changes.items():
        with pytest.raises(InputError, match=f"differs in its {name}"):
            search(**{"data": WINE, "method": "random:trials=2", **change}, budget="2h", resume=True)
    assert before == {path: path.read_bytes() for path in run.path.iterdir()}
    (run.path / "search.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match="damaged"):
        search(WINE, "random:trials=2", resume=True)


def test_neither_the_check_labels_nor_the_test_data_reach_the_search(digits, few, search, monkeypatch):
    from safeaug.jobs import searching

    seen, check, fit, logits = set(), searching.check, Network.fit, Network.logits
    monkeypatch.setattr(
        Network, "fit", lambda self, data, *a, **k: seen.update(map(bytes, data.inputs)) or fit(self, data, *a, **k)
    )
    monkeypatch.setattr(
        Network, "logits", lambda self, model, inputs: seen.update(map(bytes, inputs)) or logits(self, model, inputs)
    )

    def audited(subject, policies, scored, *rest):
        unseen = {bytes(row) for data in scored.values() for row in data.inputs}
        assert (len(seen), len(unseen), seen & unseen) == (160, 140, set())
        return check(subject, policies, scored, *rest)

    monkeypatch.setattr(searching, "check", audited)
    run = search(few, "randaugment:trials=2", test=(digits[0][-100:], digits[1][-100:]))
    assert run.result["search"]["check"]["test"]["count"] == 100
    assert run.result["search"]["base"][0] == "crop" == next(run.policy.steps()).op


@pytest.mark.parametrize("method", ["autoaugment:trials=60", "fast-autoaugment:trials=80,folds=1,subpolicies=1"])
def test_a_destructive_op_loses_half_its_share(method, search):
    run = search(load_diabetes(return_X_y=True), method, ops="noise:0.1,dropout:0.02,resample:1")
    assert share(run, "resample") < 1 / 3 / 2


def test_tanda_drops_a_destructive_function_and_its_sequences_open_again(few, digits, search):
    def negative(picture):
        return 255 - picture

    def dimmer(picture):
        return picture - picture // 16

    ops = ["rotate:0.05", Step("brightness", (0, 0.1)), negative, dimmer]
    run = search(few, "tanda:trials=50,rate=0.1,length=2", ops=ops, unlabeled=digits[0][200:400])
    assert {step.op for step in run.policy.steps()} == {"rotate", "brightness"}
    assert any("policy.json does without yours" in note for note in run.result["notes"])
    images = few[0][..., None]
    augment = safeaug.Sequences.load(run.path, [negative, dimmer])
    assert np.mean(augment.choices == 2) < 1 / 4 / 2
    assert np.array_equal(augment(images, seed=1), augment(images, seed=1))
    assert (augment(images, seed=1) != images).any((1, 2, 3)).mean() > 0.9
    with pytest.raises(InputError, match="negative, dimmer"):
        safeaug.Sequences.load(run.path, [dimmer, negative])


def test_without_the_distance_term_tanda_learns_to_do_nothing(few, search):
    ops = [safeaug.Policy(), image.chain("translate", magnitude=(0.2, 0.3))]
    idle = [
        search(few, f"tanda:trials=25,rate=0.1,length=1,distance={weight}", str(weight), ops=ops)
        .policy.stages[0]
        .weights[0]
        for weight in (0, 10)
    ]
    assert idle[0] > 0.5 > 0.2 > idle[1]


def test_the_adversary_finds_the_op_that_raises_the_loss(few, search):
    run = search(
        few, "adversarial-autoaugment:trials=12,rate=0.15", ops="rotate:0.02,brightness:0.1,gamma:0.1,rotate90"
    )
    assert share(run, "rotate90") > 1.5 / 4
    assert run.result["search"]["learned_loss"] > run.result["search"]["uniform_loss"]


def test_fit_ships_the_adversarys_policy_and_repeats(few, digits, brief, tmp_path):
    policy = safeaug.Policy(
        (safeaug.Stage([[Step(op, 0.1)] for op in ("rotate90", "gamma", "brightness", "contrast")]),)
    )
    options = {"method": "xreg+adversarial-autoaugment:rate=0.15", "policy": policy, "unlabeled": digits[0][200:300]}
    run = safeaug.fit(few, ops="hue", budget="1h", out=tmp_path / "run", **options)
    assert run.result["shipped"] == "xreg+adversarial_autoaugment"
    assert share(run, "rotate90") > 1.5 / 4
    assert (
        safeaug.fit(few, unlabeled=options["unlabeled"], repeat=run.path, out=tmp_path / "again").policy == run.policy
    )
    with pytest.raises(InputError, match="cannot join mixup"):
        safeaug.fit(few, method="adversarial-autoaugment+mixup")


def test_an_adversary_with_nothing_to_choose_gets_the_mild_ops(few, brief, tmp_path, monkeypatch):
    monkeypatch.setattr("safeaug.jobs.procedure.Procedure._enough", lambda *_: 10)
    run = safeaug.fit(few, method="adversarial-autoaugment", policy="crop_flip", ops="hue", budget="1h", out=tmp_path)
    base, learned = run.policy.stages
    assert (base,) == image.crop_flip().stages
    assert {"rotate", "gamma"} < {step.op for choice in learned.choices for step in choice}
    assert share(run, "invert") == share(run, "vflip") == 0


def test_the_grid_picks_its_best_cell_and_counts_whole_passes(search):
    found = search(WINE, "randaugment:trials=17", ops="noise:1").result["search"]
    assert [cell["score"] for cell in found["grid"]] == pytest.approx(found["progress"][:15], rel=1e-4)
    best = min(found["grid"], key=lambda cell: cell["score"])
    assert (found["n"], found["magnitude"]) == (best["n"], best["magnitude"])


@pytest.mark.parametrize(
    "method", ["autoaugment:trials=4", "fast-autoaugment:trials=12,folds=1,subpolicies=1,sampler=gp"]
)
def test_texts_are_searched_through_the_probe(method, search):
    rng, words = np.random.default_rng(0), np.array([f"word{letter}{other}" for letter in "abcdef" for other in "wxyz"])
    texts = [" ".join([*rng.choice(words, 5), ("<b>fine</b>", "awful")[row % 2]]) for row in range(60)]
    run = search((texts, np.arange(60) % 2), method, ops="delete,swap", model="small", protect="awful")
    edited = run.policy(texts * 5, seed=0)
    assert edited != texts * 5 and sum("awful" in text for text in edited) == 150
    assert "<b>fine" not in (run.path / "report.html").read_text()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("tanda", {"data": WINE}, "this is table data"),
        ("adversarial-autoaugment", {"data": WINE}, "this is table data"),
        ("random", {"data": WINE, "ops": "offset"}, "nothing to search"),
        ("random", {"data": (WINE[0][::10], WINE[1][::10])}, "at least 20"),
        ("random", {"ops": "mixup"}, "no policy can hold it"),
        ("random", {"ops": [abs]}, "tanda takes your own"),
        ("tanda", {"ops": [3]}, "an op must be"),
        ("tanda", {"ops": [image.trivial_augment()]}, "one by one"),
        ("tanda", {"ops": [lambda picture: picture[1:]]}, "must return an image like its input"),
    ],
)
def test_what_cannot_be_served_is_refused_and_leaves_nothing(method, options, message, few, search, tmp_path):
    with pytest.raises(InputError, match=message):
        search(**{"data": few, "method": method, **options})
    assert not list(tmp_path.iterdir())


def test_the_command_prints_the_conclusion_and_its_policy_trains(tmp_path):
    table, out = tmp_path / "wine.csv", tmp_path / "run"
    load_wine(as_frame=True).frame.to_csv(table, index=False)
    done = CliRunner().invoke(app, ["search", str(table), "--method", "random:trials=3", "--out", str(out)])
    assert done.exit_code == 0 and done.stdout.startswith("The policy found")
    fitted = safeaug.fit(table, policy=out, method="plain", ops="mix", out=tmp_path / "fit")
    assert fitted.policy == safeaug.load(out).policy
    with pytest.raises(InputError, match="no model"):
        safeaug.predict(out, table)


def test_the_headline_says_when_the_policy_is_no_better():
    result = safeaug.load(STORED).result
    for none, trivial, words in [
        ("helps", "helps", "beats unaugmented training and TrivialAugment."),
        ("unclear", "unclear", "does not clearly beat unaugmented training or TrivialAugment."),
        ("helps", "hurts", "beats unaugmented training, but does worse than TrivialAugment."),
    ]:
        figures = result["search"]["check"]["held_out"]
        figures["none"]["found"]["verdict"], figures["trivial"]["found"]["verdict"] = none, trivial
        assert conclusion(result)[0] == f"The policy found {words}"


def test_a_stored_search_opens_and_can_be_taken_up_again(search, tmp_path):
    run = safeaug.load(STORED)
    assert json.loads(run.policy.to_json())["stages"] == json.loads((STORED / "policy.json").read_text())["stages"]
    assert np.any(run.policy(*WINE, seed=0)[0] != WINE[0])
    shutil.copytree(STORED, tmp_path / "run")
    progress = search(WINE, "autoaugment:trials=12", resume=True).result["search"]["progress"]
    assert len(progress) == 12 and progress[:8] == run.result["search"]["progress"]


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, page = {}, (Path(__file__).parents[1] / "docs" / "search.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)[0], names)
    assert names["more"].shape == names["images"].shape and np.any(names["more"] != names["images"])


def test_resuming_refuses_another_validation_split_or_other_test_data(search):
    frame = load_wine(as_frame=True).frame.sample(frac=1, random_state=0)
    first, second = (frame.assign(split=["val"] * count + ["train"] * (178 - count)) for count in (38, 90))
    assert not any("joined" in note for note in search(first, "random:trials=2").result["notes"])
    with pytest.raises(InputError, match=r"differs in its .*validation split"):
        search(second, "random:trials=3", resume=True)
    with pytest.raises(InputError, match="differs in its test data"):
        search(first, "random:trials=3", resume=True, test=frame)


def test_a_probes_child_is_hurt_less_by_an_op_that_seldom_acts(tmp_path):
    X, y = load_diabetes(return_X_y=True)
    data, schema = Dataset(X, y, (), np.arange(len(y))), Schema.infer(pd.DataFrame(X), [])
    subject = ProbeSubject(Columns(schema), data, Notebook(tmp_path / "state", Clock(9)), seed=0)
    policies = (table.chain("noise", magnitude=1, probability=share) for share in (0, 0.1, 1))
    never, seldom, always = (subject.child(None, policy, 0).loss.mean() for policy in policies)
    assert abs(seldom - never) < (always - never) / 3


def test_the_checks_texts_lend_the_policy_no_words(search):
    frame = sentences(90).assign(split=["train", "train", "val"] * 15 + ["train", "val", "train"] * 15)
    frame.loc[frame.split == "val", "text"] += " zebra"
    run = search(frame, "random:trials=2", model="small", ops="tfidf,delete")
    assert [op["op"] for op in run.result["search"]["ops"]] == ["tfidf", "delete"]
    assert "soup" in run.policy.to_json() and "zebra" not in run.policy.to_json()
