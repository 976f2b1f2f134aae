"""Mixup and CutMix, alone and as a stage."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch import nn

from safeaug import InputError, Policy
from safeaug.image import chain, cutmix, mixup
from safeaug.image.mixing import Partners
from safeaug.train import Examples, mixed, plain

LABELS = np.arange(2000) % 5
FLAT = (50 * LABELS).astype(np.uint8)[:, None, None, None] + np.zeros((9, 14, 3), np.uint8)
"""Each class is one grey level, so an image's mean tells how it was mixed."""


@pytest.mark.parametrize("mixing", [mixup(), mixup(0.2, same_class=0.5), cutmix(), cutmix(3, probability=1)], ids=repr)
@pytest.mark.parametrize("kind", ["uint8", "float", "uint8 tensor", "float tensor"])
def test_the_targets_are_the_shares_of_the_pixels(mixing, kind):
    images = FLAT if "uint8" in kind else FLAT / 255
    images = torch.tensor(images).permute(0, 3, 1, 2) if "tensor" in kind else images.copy()
    before = np.asarray(images).copy()
    out, targets = mixing(images, LABELS, classes=6, seed=0)
    assert (type(out), out.dtype, out.shape, type(targets)) == (type(images), images.dtype, images.shape, type(images))
    assert np.array_equal(images, before)
    levels, targets = np.asarray(out).mean((1, 2, 3)) * (1 if "uint8" in kind else 255), np.asarray(targets)
    assert levels == pytest.approx(targets @ (50 * np.arange(6)), abs=0.51)
    assert targets.sum(1) == pytest.approx(1)
    assert (targets.max(1) < 1).mean() > 0.2


@pytest.mark.parametrize("alpha", [0.3, 1, 4])
def test_each_image_draws_its_own_share_from_the_beta_distribution(alpha):
    targets = mixup(alpha, same_class=0)(FLAT, LABELS, classes=5, seed=1)[1]
    assert stats.kstest(targets[np.arange(2000), LABELS], stats.beta(alpha, alpha).cdf).pvalue > 0.01


@pytest.mark.parametrize("mixing", [mixup(0), cutmix(0), mixup(probability=0)], ids=repr)
def test_no_mixing_changes_nothing(mixing):
    out, targets = mixing(FLAT, LABELS, classes=5)
    assert np.array_equal(out, FLAT) and np.array_equal(targets, np.eye(5)[LABELS])


def test_cutmix_pastes_one_box_from_an_unmixed_partner():
    for image, label in zip(
        cutmix(probability=1, same_class=0)(FLAT, LABELS, classes=5, seed=0)[0][:200], LABELS, strict=False
    ):
        box = image[..., 0] != 50 * label
        assert np.array_equal(box, box.any(1)[:, None] & box.any(0)) and len(np.unique(image)) <= 2


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12))
def test_partners_are_exactly_the_others_of_the_kind_asked_for(labels):
    labels, random = np.array(labels), np.tile(np.linspace(0, 0.9999, 100), (2, 1))
    for row, label in enumerate(labels):
        for same_class, allowed in ((1, labels == label), (0, labels != label), (None, labels >= 0)):
            found = set(Partners(labels)(np.full(100, row), same_class, random))
            assert found == (set(np.flatnonzero(allowed)) - {row} or {row})


def test_a_stage_finds_its_share_of_same_class_partners_among_many_classes_and_augments_them():
    labels = np.arange(1000) // 2
    labeled = Examples(np.zeros((1000, 4, 4, 1), np.uint8), labels)
    (term,) = mixed(plain(labeled, chain("invert"), batch_size=16), mixup(same_class=0.7)).terms
    batches = [term.batch(None, step, 0) for step in range(60)]
    assert np.mean([(batch.targets > 0).sum(1) == 1 for batch in batches]) == pytest.approx(0.7, abs=0.05)
    assert all((batch.inputs == 255).all() for batch in batches)


def test_a_model_may_have_classes_that_the_examples_lack():
    objective = mixed(plain(Examples(FLAT, LABELS), Policy()), mixup())
    model = nn.Sequential(nn.Flatten(), nn.Linear(9 * 14 * 3, 8))
    nn.init.zeros_(model[1].weight), nn.init.zeros_(model[1].bias)
    assert objective.loss(model, 0).item() == pytest.approx(np.log(8))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mixup(-1), "alpha"),
        (lambda: cutmix(same_class=2), "same_class"),
        (lambda: mixup()(FLAT[0], LABELS, classes=5), "batch of images"),
        (lambda: mixup()(FLAT, LABELS, classes=4), "from 0 to 3"),
        (lambda: mixed(plain(Examples(FLAT, LABELS), Policy(), clean_weight=1), mixup()), "no augmented term"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
