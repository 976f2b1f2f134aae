"""Near-duplicate images share a group, and mere look-alikes do not."""

import io

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from safeaug.core.dataset import fingerprints
from safeaug.image.read.relatives import join_near_duplicates


def grouped(images, labels=None):
    images = np.stack([np.atleast_3d(image) for image in images])
    return join_near_duplicates(images, fingerprints(images), [""] * len(images) if labels is None else labels)


def resaved(image):
    image.save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


@pytest.fixture(scope="module")
def scenes():
    """1,200 different smooth pictures: enough that not all pairs are compared."""
    coarse = np.random.default_rng(0).integers(256, size=(1200, 5, 5, 3), dtype=np.uint8)
    return [Image.fromarray(one).resize((40, 32), Image.Resampling.BICUBIC) for one in coarse]


@pytest.mark.parametrize(
    "edit",
    [
        resaved,
        lambda image: image.resize((20, 16)).resize(image.size),
        lambda image: image.resize(image.size, box=(1, 0, 39, 30)),
        lambda image: image.point(lambda level: 0.8 * level + 20),
    ],
)
def test_an_edited_copy_joins_its_original_and_nothing_else(scenes, edit):
    groups = grouped([*scenes, *map(edit, scenes[:100])])
    assert len(set(groups[:1200])) == 1200
    assert np.mean(groups[1200:] == groups[:100]) > 0.9


def test_the_frames_of_a_slow_pan_form_one_group(scenes):
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    frames = [photo.resize((40, 32), box=(x, 0, x + 400, 320)) for photo in photos for x in range(0, 120, 4)]
    groups = grouped([*frames, *scenes[:200]])
    assert (len(set(groups[:30])), len(set(groups[30:60])), len(set(groups))) == (1, 1, 202)


def test_handwritten_digits_stay_apart_and_keep_their_numbers(digits):
    images, labels = digits[0].repeat(3, 1).repeat(3, 2), digits[1]
    groups = grouped(images, labels)
    assert np.unique(groups, return_counts=True)[1].max() <= 3
    assert np.mean(groups == fingerprints(images)) > 0.98


def test_a_class_whose_images_all_look_the_same_is_no_group(scenes):
    noise = np.random.default_rng(0).integers(4, size=(60, 32, 40, 3), dtype=np.uint8)
    images = np.repeat(scenes[:6], 10, axis=0) // 2 + noise
    assert len(set(grouped(images))) == 6
    assert len(set(grouped(images, np.arange(60) // 10))) > 50


def test_exact_copies_stay_together_however_many_and_however_small():
    images = np.repeat(np.arange(4, dtype=np.uint8), 700).reshape(-1, 1, 1)
    assert (grouped(images).reshape(4, 700) == grouped(images)[::700, None]).all()
