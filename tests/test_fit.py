"""`fit` end to end. Each phase takes a fixed number of steps here, so nothing depends on the machine's speed."""

import itertools
import json

import numpy as np
import pytest
import torch
from torch import nn

import safeaug
from safeaug import InputError, Policy
from safeaug.image import chain

pytestmark = pytest.mark.usefixtures("brief")


@pytest.fixture
def fit(digits, tmp_path):
    images, labels = digits

    def run(data=None, name="run", **options):
        options = {"ops": "hue", "budget": "1h", **options}
        return safeaug.fit(data or (images[:300], labels[:300]), out=tmp_path / name, **options)

    return run


def weights(run):
    return (run.path / "model.safetensors").read_bytes()


def test_a_run_holds_what_the_contract_says(trained, digits):
    result = json.loads((trained.path / "result.json").read_text())
    assert {path.name for path in trained.path.iterdir()} == {
        "report.html",
        "result.json",
        "policy.json",
        "model.safetensors",
    }
    assert (result["format_version"], result["classes"]) == (1, list("0123456789"))
    assert {"op", "magnitude", "verdict", "learner", "metric", "change", "low", "high"} <= result["verdicts"][0].keys()
    assert result["estimate"]["low"] <= result["estimate"]["error"] < result["estimate"]["high"]
    assert result["estimate"]["count"] == 60
    wrong = safeaug.load(trained.path).predict(digits[0][1200:]) != digits[1][1200:]
    assert result["test"]["error"] == wrong.mean() < 0.1
    assert result["test"]["balanced_error"] == pytest.approx(
        np.mean([wrong[digits[1][1200:] == k].mean() for k in range(10)])
    )


def test_a_repeat_gives_the_same_weights_whatever_the_test_data(trained, digits, tmp_path):
    images, labels = digits
    misleading = images[1200:], np.roll(labels[1200:], 1)
    again = safeaug.fit(
        (images[:300], labels[:300]), unlabeled=images[300:1200], test=misleading, repeat=trained.path, out=tmp_path
    )
    assert weights(again) == weights(trained)
    assert again.verdicts == trained.verdicts
    assert again.result["test"]["error"] > 0.5


def test_a_repeat_replays_steps_that_the_clock_cut_short(fit, digits, tmp_path, monkeypatch):
    ticks = itertools.count(0, 0.1)
    with monkeypatch.context() as patch:
        patch.setattr("safeaug.core.budget.time", type("Time", (), {"monotonic": lambda: next(ticks)}))
        hurried = fit(policy="trivial", budget="60s")
    assert hurried.result["seconds"] <= 66
    assert hurried.result["training"]["steps"]["plain"] < 100
    again = safeaug.fit((digits[0][:300], digits[1][:300]), repeat=hurried.path, out=tmp_path / "again")
    assert weights(again) == weights(hurried)


def test_a_repeat_refuses_other_data_and_other_options(trained, digits, tmp_path):
    data, pool = (digits[0][:300], digits[1][:300]), digits[0][300:1200]
    with pytest.raises(InputError, match="data differs"):
        safeaug.fit(data, unlabeled=pool[1:], repeat=trained.path, out=tmp_path / "a")
    with pytest.raises(InputError, match="seed differs"):
        safeaug.fit(data, unlabeled=pool, seed=9, repeat=trained.path, out=tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_auto_falls_back_to_the_baseline_on_evidence_of_harm(fit, digits, monkeypatch):
    monkeypatch.setattr("safeaug.jobs.training.choose_policy", lambda *_: chain("invert", "vflip"))
    run = fit(test=(digits[0][1200:], digits[1][1200:]))
    assert (run.result["shipped"], run.result["check"]["verdict"]) == ("baseline", "hurts")
    assert not run.policy.stages
    assert run.result["test"]["error"] == run.result["test"]["baseline_error"] < 0.1


def test_a_named_policy_is_kept_and_its_cost_reported(fit):
    harmful = chain("invert", "vflip")
    run = fit(policy=harmful)
    assert (run.result["shipped"], run.result["check"]["verdict"], run.policy) == ("plain", "hurts", harmful)
    assert "kept because you asked" in (run.path / "report.html").read_text()


def test_auto_restrains_a_harmful_named_policy_when_there_is_a_pool(fit, digits):
    run = fit(policy=chain("invert", "vflip"), unlabeled=digits[0][300:1200], test=(digits[0][1200:], digits[1][1200:]))
    assert run.result["shipped"] == "xreg"
    assert run.result["test"]["error"] < 0.15


def test_xreg_records_its_weights(fit, digits):
    options = {"method": "xreg", "unlabeled_weight": 3, "pseudo_labels": "soft", "policy": "crop_flip"}
    result = fit(unlabeled=digits[0][300:600], **options).result
    assert result["shipped"] == "xreg"
    assert result["training"]["weights"] == {"augmented": 0.125, "clean": 0.125, "unlabeled": 0.75}


def test_the_labelled_images_are_no_pool(fit, digits):
    result = fit(unlabeled=digits[0][:300], method="xreg", policy="trivial", clean_weight=0.25).result
    assert (result["shipped"], result["training"]["weights"]) == ("plain", {"augmented": 0.75, "clean": 0.25})
    assert any("X-regularization was not used" in note for note in result["notes"])


def test_check_labels_reach_only_the_last_phases_and_copies_stay_together(fit, digits, monkeypatch):
    from safeaug.jobs.procedure import Procedure
    from safeaug.learners.network import Network

    seen, checked, train, start = [], [], Network.phase, Procedure.run

    def spy(self, name, objective, *args, **options):
        seen.append({image.tobytes() for image in objective.terms[0].source.inputs})
        return train(self, name, objective, *args, **options)

    monkeypatch.setattr(Network, "phase", spy)
    monkeypatch.setattr(Procedure, "run", lambda self: checked.extend(self.phases.check.inputs) or start(self))
    rows = np.r_[:100, :50]
    result = fit((digits[0][rows], digits[1][rows]), ops="vflip", policy="trivial").result
    held = {image.tobytes() for image in checked}
    assert [len(images) for images in seen if images & held] == [100, 100]  # The shipped model, and its baseline.
    assert len(seen[-1]) == 100
    assert any("50 labelled images are copies" in note for note in result["notes"])


def test_a_validation_split_is_the_check_and_duplicates_across_splits_are_reported(fit, digits, tmp_path):
    splits = {"train": np.r_[:100], "val": np.r_[97:130], "test": np.r_[:5, 200:220]}
    arrays = {
        f"{key}_{split}": part[rows] for split, rows in splits.items() for key, part in zip("xy", digits, strict=True)
    }
    np.savez(tmp_path / "data.npz", **arrays)
    result = fit(tmp_path / "data.npz").result
    assert (result["estimate"]["count"], result["test"]["count"]) == (30, 25)
    assert any("3 validation images are duplicates" in note for note in result["notes"])
    assert any("5 test images are duplicates" in note for note in result["notes"])


class Own(nn.Module):
    def __init__(self, classes=10):
        super().__init__()
        self.convolution, self.head = nn.Conv2d(1, 32, 3), nn.Linear(32 * 36, classes)

    def forward(self, x):
        return self.head(self.convolution(x).relu().view(len(x), -1))


def test_the_users_own_module_trains_on_a_copy_and_loads_again(fit, digits):
    torch.manual_seed(0)
    module = Own()
    before = module.head.weight.clone()
    run = fit(model=module, policy="none")
    assert torch.equal(module.head.weight, before)
    assert (safeaug.load(run.path, model=Own()).predict(digits[0]) == digits[1]).mean() > 0.8
    with pytest.raises(InputError, match=r"model=Own\("):
        safeaug.load(run.path).predict(digits[0])
    with pytest.raises(InputError, match=r"logits of shape \(2, 10\), but it gave"):
        fit(model=Own(3), name="wrong")


@pytest.mark.parametrize(("name", "arguments"), [("test_resnet", {}), ("test_vit", {"depth": 1, "img_size": 32})])
def test_a_timm_folder_trains_and_its_run_loads_without_it(fit, digits, tmp_path, monkeypatch, name, arguments):
    import timm

    monkeypatch.setattr("safeaug.jobs.procedure.Procedure._enough", lambda *_: 2)
    monkeypatch.setattr("safeaug.jobs.phases._FIRST_ROUND", 1)
    network = timm.create_model(name, **arguments, pretrained_cfg_overlay={"input_size": (3, 32, 32)})
    timm.models.save_for_hf(network, tmp_path / "model", model_args=arguments, safe_serialization=True)
    test = digits[0][100:150], digits[1][100:150]
    run = fit((digits[0][:20], digits[1][:20]), model=f"finetune:{tmp_path / 'model'}", policy="trivial", test=test)
    (tmp_path / "model").rename(tmp_path / "gone")
    assert safeaug.evaluate(run.path, test)["per_class"] == [
        {key: row[key] for key in ("class", "count", "error")} for row in run.result["test"]["per_class"]
    ]


def test_the_fewest_labels_still_give_a_run_with_a_wide_interval(fit, digits):
    run = fit((digits[0][:4], ["a", "a", "b", "b"]), ops="vflip", policy=Policy())
    assert run.result["estimate"]["high"] - run.result["estimate"]["low"] > 0.9
    assert run.predict(digits[0][:4]).tolist() == ["a", "a", "b", "b"]


def test_the_demo_uses_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("tried to connect"))
    assert safeaug.demo(out=tmp_path, budget="1h").result["test"]["count"] == 597


def test_a_mirrored_network_is_stored_so_and_its_baseline_is_not(fit, digits, monkeypatch):
    monkeypatch.setattr("safeaug.jobs.training.choose_policy", lambda *_: chain("hflip", probability=0.5))
    images, labels = digits
    either_way = np.where(np.random.default_rng(0).random((len(images), 1, 1)) < 0.5, images, images[:, :, ::-1])
    run = fit((either_way[:300], labels[:300]), test=(either_way[1200:], labels[1200:]))
    assert run.result["model"]["architecture"]["mirrored"]
    assert run.predict_proba(images[:50]) == pytest.approx(run.predict_proba(images[:50, :, ::-1]), abs=1e-5)
    assert np.mean(run.predict(either_way[1200:]) != labels[1200:]) == pytest.approx(run.result["test"]["error"])


def test_a_pool_from_another_domain_is_reported_and_left_out(fit, digits):
    noise = np.random.default_rng(0).integers(256, size=(600, 8, 8), dtype=np.uint8)
    mixed = fit(unlabeled=np.concatenate([digits[0][300:900], noise]), policy="translate:0.1", name="mixed").result
    assert mixed["pool"]["unlike_share"] == pytest.approx(0.5, abs=0.1)
    assert sum(mixed["training"]["pseudo_labels"]) < 650
    assert any("unlike the labelled ones" in note for note in mixed["notes"])
    foreign = fit(unlabeled=noise, policy="translate:0.1").result
    assert (foreign["shipped"], foreign["pool"]["left_out_share"]) == ("plain", 1)


def test_a_baseline_that_ships_unfinished_gets_the_candidates_time(fit, monkeypatch):
    from safeaug.jobs.phases import Phases

    def unfinished(self, *given, baseline=Phases.baseline):
        found, self.baseline_converged = baseline(self, *given), False
        return found

    monkeypatch.setattr(Phases, "baseline", unfinished)
    result = fit(unlabeled=np.random.default_rng(0).integers(256, size=(600, 8, 8), dtype="u1"), policy="none").result
    assert (result["shipped"], result["training"]["steps"]["baseline, longer"]) == ("baseline", 100)


def test_a_student_and_its_mentor_repeat(fit, digits):
    options = {"unlabeled": digits[0][300:900], "policy": "translate:0.1", "method": "self_training"}
    run = fit(**options)
    assert sum(run.result["training"]["pseudo_labels"]) == pytest.approx(0.85 * (100 // 8) * 64 / 2, abs=10)
    again = fit(**options, repeat=run.path, name="again")
    assert np.array_equal(again.predict_proba(digits[0][:50]), run.predict_proba(digits[0][:50]))
