"""The manual's examples run, and what released versions stored still opens."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import safeaug
from safeaug.image import OPS
from safeaug.image.trials import trials
from safeaug.train import hardware

DOCS = Path(__file__).parents[1] / "docs"
STORED = Path(__file__).parent / "stored"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), flags=re.DOTALL)


def test_the_policy_examples_run_and_write_the_file_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("policies.md", "python")), {})
    assert [Path("mine.json").read_text()] == blocks("policies.md", "json")


def test_the_training_example_learns():
    names = {}
    exec("\n".join(blocks("training.md", "python")), names)
    guesses = safeaug.train.pseudo_label(names["model"], names["images"]).targets
    assert (guesses == names["digits"].target).mean() > 0.7


def test_the_robust_example_gains_robustness():
    names = {}
    with hardware.seeded(0, torch.device("cpu")):
        exec(blocks("robustness.md", "python")[0], names)
    assert names["after"] < names["before"] - 0.05


def test_the_linear_example_gives_the_fit_worked_by_hand():
    names = {}
    exec("\n".join(blocks("linear.md", "python")), names)
    assert names["theta"] == pytest.approx([0.8, 0.2, 0])


def test_the_estimators_example_uses_good_extra_rows():
    names = {}
    exec("\n".join(blocks("estimators.md", "python")), names)
    assert names["model"].shares_["baseline"] < 0.5


def test_every_op_and_default_trial_is_documented():
    assert [name for name in OPS if f"`{name}`" not in (DOCS / "policies.md").read_text()] == []
    documented = set(re.findall(r"`(\w+:[\d.]+)`", (DOCS / "method.md").read_text()))
    assert documented == {f"{trial.op.name}:{trial.magnitude:g}" for trial in trials()}


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_run_opens_whole_and_scores_as_it_did(folder):
    """Each was fitted on the first 300 of scikit-learn's digits, and tested on the next 200."""
    run, digits = safeaug.load(folder), load_digits()
    images, labels = np.rint(digits.images[300:500] * 255 / 16).astype(np.uint8), digits.target[300:500]
    assert (run.predict(images) != labels).mean() == run.result["test"]["error"] < 0.3
    assert json.loads(run.policy.to_json())["stages"] == json.loads((folder / "policy.json").read_text())["stages"]
    assert (run.policy(images, seed=0) != images).any()
