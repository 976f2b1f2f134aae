"""Training on a GPU keeps the images there, and no step waits for it."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from sentences import save_encoder, sentences

from safeaug import Policy, image, text, train
from safeaug.train import PGD, Examples, Objective, Small, Term, loop, plain

pytestmark = [
    pytest.mark.filterwarnings("error:the Triton kernel"),
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
]
POLICY = image.crop_flip() + image.rand_augment()
METHODS = {
    "plain": lambda data: plain(data, POLICY, clean_weight=0.5),
    "self-training": lambda data: train.self_training(data, POLICY, data),
    "FixMatch": lambda data: train.fixmatch(plain(data, POLICY), POLICY, data.inputs, weak=image.crop_flip()),
    "uncertainty": lambda data: train.uncertainty_sampling(plain(data, POLICY)),
    "proportional": lambda data: train.uncertainty_sampling(plain(data, POLICY), rule="proportional"),
    "mixup": lambda data: train.mixed(plain(data, POLICY), image.mixup()),
    "CutMix": lambda data: train.mixed(plain(data, POLICY), image.cutmix()),
    "PGD": lambda data: train.adversarial(data, POLICY, PGD(0.03, steps=2)),
    "TRADES": lambda data: train.trades(data, POLICY, PGD(0.03, steps=2)),
}


@pytest.fixture
def labeled(photos):
    return Examples(np.tile(photos, (4, 1, 1, 1)), np.arange(32) % 4)


@contextmanager
def waiting_is_an_error():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def train_without_waiting(architecture, objective):
    """The first step may wait: it uploads the images."""
    model = architecture.build(3, 4).cuda()
    optimizers = architecture.optimizers(model)
    loop.train(model, objective, optimizers, [0.1], 0)
    with waiting_is_an_error():
        loop.train(model, objective, optimizers, [0.1] * 3, 1)
    return model


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_step_augments_on_the_gpu_and_never_waits(labeled, method, monkeypatch):
    monkeypatch.setattr("safeaug.image.cpu.run", lambda *_: pytest.fail("augmented on the host"))
    train_without_waiting(Small(8), method(labeled))


@pytest.mark.parametrize("kind", ["mapped", "huge", "host tensor", "GPU tensor", "floats", "in memory"])
def test_every_kind_of_source_gives_the_batches_of_the_cpu(labeled, kind, tmp_path, monkeypatch):
    np.save(tmp_path / "images.npy", labeled.inputs)
    tensor = torch.tensor(labeled.inputs).permute(0, 3, 1, 2).contiguous()
    kinds = {"host tensor": tensor, "GPU tensor": tensor.cuda(), "floats": tensor / 255}
    inputs = kinds.get(kind, np.load(tmp_path / "images.npy", mmap_mode="r" if kind == "mapped" else None))
    if kind == "huge":
        monkeypatch.setattr("safeaug.train.objective._RESIDENT_SHARE", 0)
    source = Examples(inputs, labeled.targets)
    objective, reference = (train.mixed(plain(one, image.crop_flip()), image.cutmix()) for one in (source, labeled))
    model = train_without_waiting(Small(8), objective)
    found = objective.batches(model, 5)[0].inputs
    assert (source._residents[found.device] is None) == (kind in ("mapped", "huge"))
    found = (255 * found).round() if kind == "floats" else found
    assert np.array_equal(found.cpu().permute(0, 2, 3, 1), reference.batches(model.cpu(), 5)[0].inputs)


def test_floats_out_of_range_are_still_refused(labeled):
    objective = plain(Examples(torch.full((32, 3, 8, 8), 255.0), labeled.targets), POLICY)
    with pytest.raises(ValueError, match="range 0 to 1"):
        objective.loss(Small(8).build(3, 4).cuda(), 0)


def test_your_own_stages_and_functions_still_get_arrays(labeled):
    seen = []

    def stage(batch, model, seed):
        seen.append(type(batch.inputs))
        return batch

    def function(one):
        seen.append(type(one))
        return one

    applying = train.uncertainty_sampling(train.applying(plain(labeled, POLICY), [function]))
    train_without_waiting(Small(8), Objective((*applying.terms, Term("own", labeled, stages=(stage,)))))
    assert set(seen) == {np.ndarray}


def test_without_triton_a_policy_on_the_gpu_still_never_waits(labeled, monkeypatch):
    monkeypatch.setattr("safeaug.image.tensors.has_triton", lambda device: False)
    images = torch.tensor(labeled.inputs).permute(0, 3, 1, 2).cuda()
    with waiting_is_an_error():
        assert image.chain(*image.OPS, probability=0.5)(images, seed=0).is_cuda


@pytest.mark.parametrize("kind", ["timm", "transformers"])
def test_a_pretrained_architecture_never_waits(labeled, kind):
    from safeaug.train.pretrained import Pretrained

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    stored = {
        "kind": kind,
        "name": "tiny",
        "architecture": "test_resnet",
        "arguments": {},
        "config": {"model_type": "dinov2", "image_size": 56, "patch_size": 14, **sizes},
        "preprocessing": {"input_size": [3, 56, 56], "mean": [0.5] * 3, "std": [0.5] * 3},
    }
    train_without_waiting(Pretrained.empty(stored), plain(labeled, POLICY))


def test_a_text_network_never_waits(tmp_path):
    from safeaug.train.sentences import TextModel

    texts = Examples(sentences(32).text.to_numpy(object), np.arange(32) % 3)
    encoder = TextModel.fetch(str(save_encoder(tmp_path)))
    train_without_waiting(encoder, train.fixmatch(plain(texts, Policy()), text.chain("delete"), texts.inputs))
