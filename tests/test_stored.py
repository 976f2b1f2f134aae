"""What released versions stored still opens."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sentences import sentences
from sklearn.datasets import load_digits, load_wine

import safeaug
from safeaug.jobs.settings import Settings

STORED = Path(__file__).parent / "stored"


def held_out(modality):
    """The test data of the stored runs."""
    if modality == "image":
        digits = load_digits()
        return np.rint(digits.images[300:500] * 255 / 16).astype(np.uint8), digits.target[300:500]
    if modality == "text":
        frame = sentences(100, 2)
        return frame.text.to_numpy(object), frame.label.factorize()[0]
    frame = load_wine(as_frame=True).frame[1::2]
    return frame.assign(shade=np.where(frame.hue > 1, "pale", "deep")).drop(columns=["hue", "target"]), frame.target


@pytest.mark.parametrize(
    "folder", sorted(file.parent for file in STORED.glob("*/model.safetensors")), ids=lambda folder: folder.name
)
def test_a_stored_run_opens_whole_and_scores_as_it_did(folder):
    run = safeaug.load(folder)
    inputs, labels = held_out(run.result["data"]["modality"])
    slack = 0.04 * ("probe" in run.result["model"]["architecture"]["kind"])  # An encoder's precision is the machine's.
    error = (run.predict(inputs).astype(int) != labels).mean()
    assert error == pytest.approx(run.result["test"]["error"], abs=slack) and error < 0.6
    assert json.loads(run.policy.to_json())["stages"] == json.loads((folder / "policy.json").read_text())["stages"]
    assert np.any(run.policy(inputs, seed=0) != inputs)
    assert run.result["settings"].items() <= Settings().repeating(run.result).to_json().items()


def test_a_pretrained_model_of_the_first_release_is_repeated_by_fine_tuning(tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "run")
    result = json.loads((folder / "result.json").read_text())
    result["settings"]["model"], result["model"]["architecture"]["kind"] = "resnet18", "timm"
    (folder / "result.json").write_text(json.dumps(result))
    assert Settings(model="resnet18").repeating(safeaug.load(folder).result).model == "finetune:resnet18"
