"""Probes on frozen encoders, the choice between a probe and a network, and extra images. Encoders here are random."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file

import safeaug
from safeaug.core.dataset import fingerprints
from safeaug.image import chain
from safeaug.learners.encoder import Encoder
from safeaug.train.pretrained import Frozen, Pretrained

pytestmark = pytest.mark.usefixtures("brief")


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    """Folders with a tiny model of each kind."""
    import timm
    import transformers as hf

    root = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    small = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 48}
    hf.Dinov2Model(hf.Dinov2Config(**small, patch_size=28, initializer_range=0.2)).save_pretrained(root / "dinov2")
    hf.ViTForImageClassification(hf.ViTConfig(**small, patch_size=32)).save_pretrained(root / "vit")
    hf.ResNetModel(hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 48], depths=[1, 1])).save_pretrained(
        root / "resnet"
    )
    text, vision = {**small, "vocab_size": 9}, {**small, "patch_size": 28}
    hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=vision)).save_pretrained(root / "clip")
    hf.BertModel(hf.BertConfig(**small, vocab_size=9)).save_pretrained(root / "bert")
    network = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, 64, 64)})
    timm.models.save_for_hf(network, root / "timm", safe_serialization=True)
    return root


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("safeaug.jobs.choosing._SIDES", (84,))
    monkeypatch.setattr("safeaug.jobs.choosing._TRIAL_STEPS", (1, 40))


@pytest.fixture(scope="module")
def stripes():
    """Two colours, with fine stripes that mean nothing: a task that even a random encoder solves."""
    rng, labels = np.random.default_rng(0), np.arange(160) % 2
    colours = np.array([[170, 90, 90], [90, 90, 170]])[labels, None, None]
    return (colours + rng.integers(-60, 60, (160, 1, 12, 3)) + np.zeros((9, 1, 1))).astype(np.uint8), labels


@pytest.mark.parametrize("name", ["dinov2", "vit", "resnet", "clip", "timm"])
def test_a_probe_fits_and_its_run_loads_without_the_encoders_folder(encoders, stripes, name):
    images, labels = stripes
    shutil.copytree(encoders / name, "encoder")
    options = {"model": "linear:encoder", "policy": "crop_flip", "method": "xreg", "ops": "hflip,vflip", "budget": "1h"}
    run = safeaug.fit((images[:40], labels[:40]), unlabeled=images[40:80], test=(images[80:], labels[80:]), **options)
    shutil.rmtree("encoder")
    assert [one["verdict"] for one in run.verdicts][1] == "no_effect"
    assert (run.verdicts[0]["learner"], run.result["shipped"]) == ("linear probe on frozen encoder", "xreg")
    assert (safeaug.load(run.path).predict(images[80:]) != labels[80:]).mean() == run.result["test"]["error"] < 0.1
    assert "These verdicts hold for the linear probe" in (run.path / "report.html").read_text()


def test_features_are_the_librarys_own_and_each_view_is_embedded_once(encoders, photos, monkeypatch):
    import transformers as hf
    from timm.layers import resample_abs_pos_embed

    monkeypatch.setattr("safeaug.train.hardware.fast_dtype", lambda _: torch.float32)
    images = np.stack([Image.fromarray(photo).resize((84, 84)) for photo in photos])
    encoder = Encoder(Frozen.fitting(Pretrained.fetch(str(encoders / "dinov2")), 84), torch.device("cpu"))
    pixels = torch.tensor((images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(0, 3, 1, 2).float()
    theirs = hf.AutoModel.from_pretrained(encoders / "dinov2")
    positions = theirs.embeddings.position_embeddings
    positions.data = resample_abs_pos_embed(positions.data, [3, 3])  # timm antialiases, and transformers does not.
    wanted = theirs(pixels).pooler_output.detach().numpy()
    embedded, embed = [], encoder._embed._embed
    monkeypatch.setattr(encoder._embed, "_embed", lambda batch: embedded.append(len(batch)) or embed(batch))
    assert encoder(images[[0, 1, 0]]) == pytest.approx(wanted[[0, 1, 0]], abs=1e-4)
    assert encoder(images) == pytest.approx(wanted, abs=1e-4)
    assert embedded == [2, 6]


def test_a_run_stores_an_encoder_under_the_names_that_it_was_published_with(encoders, stripes):
    run = safeaug.fit(stripes, model=f"linear:{encoders / 'dinov2'}", ops="vflip", budget="1h")
    stored, published = (load_file(folder / "model.safetensors") for folder in (run.path, encoders / "dinov2"))
    assert all(np.array_equal(stored[f"body.encoder.network.model.{key}"], published[key]) for key in published)
    del stored[f"body.encoder.network.model.{min(published)}"]
    save_file(stored, run.path / "model.safetensors")
    with pytest.raises(safeaug.InputError, match="damaged"):
        safeaug.load(run.path).predict(stripes[0])


def test_a_transformers_model_can_be_fine_tuned(encoders, stripes):
    run = safeaug.fit(stripes, model=f"finetune:{encoders / 'resnet'}", policy="none", ops="vflip", budget="1h")
    assert (safeaug.load(run.path).predict(stripes[0]) == stripes[1]).mean() > 0.9


def test_a_text_model_is_refused(encoders, stripes):
    with pytest.raises(safeaug.InputError, match="not an image encoder"):
        safeaug.fit(stripes, model=encoders / "bert")


def test_auto_keeps_the_network_where_the_encoder_is_of_no_use(encoders, digits, monkeypatch):
    monkeypatch.setattr("safeaug.jobs.choosing.DEFAULT_ENCODER", str(encoders / "vit"))
    run = safeaug.fit((digits[0][:300], digits[1][:300]), ops="hue", budget="1h")
    choice = run.result["choice"]
    assert (choice["chosen"], run.result["model"]["architecture"]["kind"]) == ("network", "small")
    assert choice["network"]["error"] < choice["probe"]["error"]


def test_auto_keeps_the_probe_where_it_is_far_ahead_and_a_repeat_agrees(encoders, stripes, monkeypatch):
    monkeypatch.setattr("safeaug.jobs.choosing.DEFAULT_ENCODER", str(encoders / "timm"))
    monkeypatch.setattr("safeaug.learners.network.Network.train", lambda self, *_, seed: self.new(seed))
    run = safeaug.fit(stripes, ops="noise", policy="trivial", budget="1h")
    assert (run.result["choice"]["chosen"], run.result["model"]["architecture"]["kind"]) == ("probe", "probe")
    assert "Why a probe" in (run.path / "report.html").read_text()
    again = safeaug.fit(stripes, repeat=run.path)
    assert (again.path / "model.safetensors").read_bytes() == (run.path / "model.safetensors").read_bytes()


def test_a_clearly_good_probe_of_large_images_needs_no_rival_and_self_trains(encoders, stripes, monkeypatch):
    monkeypatch.setattr("safeaug.jobs.choosing.DEFAULT_ENCODER", str(encoders / "timm"))
    monkeypatch.setattr("safeaug.jobs.choosing._NEGLIGIBLE", 0)
    images, labels = stripes[0].repeat(7, 1).repeat(5, 2), stripes[1]
    run = safeaug.fit((images[:40], labels[:40]), unlabeled=images[40:], ops="vflip", budget="1h")
    assert run.result["choice"].keys() == {"chosen", "probe"}
    assert (run.result["pool"]["checked"], run.result["shipped"]) == (120, "self_training")


def test_offline_auto_goes_on_with_the_built_in_network_and_says_so(stripes, tmp_path):
    np.savez("data.npz", x=stripes[0], y=stripes[1])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "empty")}
        words = [sys.executable, "-m", "safeaug", "audit", "data.npz", "--ops", "vflip", "--json"]
        done = subprocess.run(words, env=os.environ | offline, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert result["verdicts"][0]["learner"].startswith("small CNN")
    assert "no encoder was at hand" in result["notes"][0]
    assert "Retrying" not in done.stderr


@pytest.mark.parametrize(("shift", "verdict"), [(0, "helps"), (1, "hurts")])
def test_a_network_audits_extra_images_and_uses_only_good_ones(digits, shift, verdict, monkeypatch):
    monkeypatch.setattr("safeaug.verdicts.audit._affordable", lambda *_: (2, 25))
    images, labels = digits
    extra, test = (images[100:900], (labels[100:900] + shift) % 10), (images[1200:], labels[1200:])
    result = safeaug.fit(
        (images[:50], labels[:50]), extra=extra, test=test, model="small", ops="hue", budget="1h"
    ).result
    assert (result["verdicts"][0]["op"], result["verdicts"][0]["verdict"]) == ("extra", verdict)
    assert result["training"]["extra"] == 800 * (not shift)
    assert result["test"]["error"] <= (1 if shift else 0.5) * result["test"]["baseline_error"]


@pytest.mark.parametrize("model", ["small", "linear:{}/dinov2"])
def test_augmented_copies_given_as_extra_images_cannot_make_noise_predictable(encoders, digits, model):
    data = digits[0][:60], np.random.default_rng(0).integers(3, size=60)
    copies = np.load(safeaug.augment(data, policy=chain("noise", magnitude=0.1), copies=3, out="copies.npz"))
    order = np.random.default_rng(0).permutation(180)
    extra = copies["x"][order], copies["y"][order]
    result = safeaug.fit(data, extra=extra, model=model.format(encoders), ops="hue", budget="1h").result
    assert result["verdicts"][0]["verdict"] != "helps"
    assert result["estimate"]["error"] > 0.35


def test_a_group_column_keeps_images_together(digits, monkeypatch):
    from safeaug.jobs.procedure import Procedure

    images, sites, held, start = digits[0][:60], np.arange(60) // 5, [], Procedure.run
    for number, image in enumerate(images):
        Image.fromarray(image).save(f"{number}.png")
    paths = [f"{number}.png" for number in range(60)]
    pd.DataFrame({"path": paths, "label": digits[1][:60] % 2, "site": sites}).to_csv("data.csv", index=False)
    monkeypatch.setattr(Procedure, "run", lambda self: held.append(self.phases.check.inputs) or start(self))
    safeaug.fit("data.csv", group="site", model="small", ops="hue", budget="1h")
    checked = np.isin(fingerprints(images), fingerprints(held[0]))
    assert checked.any()
    assert not set(sites[checked]) & set(sites[~checked])


@pytest.mark.parametrize("out", ["copies", "copies.npz"])
def test_fitting_on_augmented_copies_keeps_those_of_one_image_together(encoders, digits, out):
    data = digits[0][:60], np.random.default_rng(0).integers(3, size=60)
    safeaug.augment(data, policy=chain("noise", magnitude=0.02), copies=4, out=out)
    result = safeaug.fit(out, model=f"linear:{encoders / 'dinov2'}", ops="hue", budget="1h").result
    assert result["estimate"]["error"] > 0.45


def test_a_named_model_is_weighed_against_fine_tuning_and_network_options_mean_a_network(
    encoders, stripes, monkeypatch
):
    monkeypatch.setattr("safeaug.jobs.choosing._NEGLIGIBLE", 0)
    options = {"model": encoders / "timm", "ops": "vflip", "budget": "1h"}
    assert safeaug.audit(stripes, **options).result["choice"]["network"]["count"] == 32
    result = safeaug.fit(stripes, clean_weight=0, policy="none", **options).result
    assert (result["choice"], result["model"]["architecture"]["kind"]) == (None, "timm")


def test_a_probe_judges_mixing_uses_it_if_it_helps_and_can_be_attacked(encoders, stripes, monkeypatch):
    noise = stripes[0], np.random.default_rng(1).permutation(stripes[1])
    options = {"model": f"linear:{encoders / 'resnet'}", "ops": "mixup,cutmix", "budget": "1h"}
    # If a copy stayed in while its partner was left out, it would give that label away and seem to help.
    assert {one["verdict"] for one in safeaug.audit(noise, **options).verdicts} <= {"unclear", "hurts"}
    monkeypatch.setattr("safeaug.verdicts.verdict.Audit.mixing", property(lambda found: found.verdicts[0].trial))
    monkeypatch.setattr("safeaug.jobs.shipping._LEAST_SHARE", 0)
    monkeypatch.setattr("safeaug.verdicts.intervals.Comparison.verdict", "unclear")
    run = safeaug.fit(stripes, **options)
    assert (run.result["training"]["mixing"], run.policy.stages) == ("mixup", ())
    figures = safeaug.evaluate(run, (stripes[0][:8], stripes[1][:8]), robust=0.5)
    assert figures["error"] < figures["robust_error"]
