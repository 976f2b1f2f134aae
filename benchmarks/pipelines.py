"""The pipelines and photographs that the engine is timed on. A pipeline maps each library to a maker of its version."""

from contextlib import suppress
from pathlib import Path

import kornia.augmentation as K
import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from timm.data.auto_augment import rand_augment_transform
from torchvision.transforms import v2

from safeaug import Policy, Stage, Step, image

with suppress(ImportError):  # The GPU benchmark does without.
    import albumentations as A
    import cv2


def _albumentations_ops(side):
    shift, factor, nearest = round(side * 0.094), (0.73, 1.27), {"interpolation": cv2.INTER_NEAREST, "p": 1}
    return [
        A.NoOp(),
        A.AutoContrast(p=1),
        A.Equalize(p=1),
        A.Solarize((0.7, 0.7), p=1),
        A.Posterize(7, p=1),
        A.Affine(rotate=(-9, 9), **nearest),
        A.Affine(shear={"x": (-5, 5), "y": 0}, **nearest),
        A.Affine(shear={"x": 0, "y": (-5, 5)}, **nearest),
        A.Affine(translate_px={"x": (-shift, shift), "y": 0}, **nearest),
        A.Affine(translate_px={"x": 0, "y": (-shift, shift)}, **nearest),
        A.RandomBrightnessContrast(0.27, 0, p=1),
        A.RandomBrightnessContrast(0, 0.27, p=1),
        A.ColorJitter(0, 0, factor, 0, p=1),
        A.Sharpen(p=1),
    ]


def randaugment(side):
    """Two of 14 ops at level 9 of 30. Three peers use nearest neighbour, their fastest; safeaug is bilinear."""
    return {
        "safeaug": lambda: image.rand_augment(2, 0.3),
        "torchvision": lambda: v2.RandAugment(2, 9),
        "albumentations": lambda: A.SomeOf(_albumentations_ops(side), n=2, replace=True),
        "kornia": lambda: K.auto.RandAugment(2, 9),
        "timm": lambda: rand_augment_transform("rand-m9-n2-p1.0", {"interpolation": Image.Resampling.NEAREST}),
    }


def affine(side):
    """Rotation, shift, zoom and shear in one bilinear resampling."""
    return {
        "safeaug": lambda: image.chain("affine", magnitude=1 / 3),
        "torchvision": lambda: v2.RandomAffine(30, (0.1, 0.1), (0.8, 1.25), 10, v2.InterpolationMode.BILINEAR),
        "albumentations": lambda: A.Affine(
            scale=(0.8, 1.25), translate_percent=(-0.1, 0.1), rotate=(-30, 30), shear=10, p=1
        ),
        "kornia": lambda: K.RandomAffine(30, (0.1, 0.1), (0.8, 1.25), 10, p=1),
    }


def colour_jitter(side):
    """Brightness, contrast and saturation within 0.4, and HSV hue within 0.1."""
    tones = image.chain("brightness", "contrast", "saturation", magnitude=0.4)
    return {
        "safeaug": lambda: tones + image.chain("hue", magnitude=0.2),
        "torchvision": lambda: v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        "albumentations": lambda: A.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1),
        "kornia": lambda **options: K.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1, **options),
    }


def jitter_without_hue(side):
    """The same without hue, which is the costly part for every library."""
    return {
        "safeaug": lambda: image.chain("brightness", "contrast", "saturation", magnitude=0.4),
        "torchvision": lambda: v2.ColorJitter(0.4, 0.4, 0.4),
        "albumentations": lambda: A.ColorJitter(0.4, 0.4, 0.4, 0, p=1),
        "kornia": lambda **options: K.ColorJitter(0.4, 0.4, 0.4, p=1, **options),
    }


def crop_flip_cutout(side):
    """Pad by an eighth and crop back, mirror half, and erase a square of half the side."""
    pad, hole, erase = side // 8, (side // 2,) * 2, {"scale": (0.25, 0.25), "ratio": (1.0, 1.0), "p": 1}
    return {
        "safeaug": lambda: image.crop_flip() + Policy((Stage.of(Step("cutout", (0.5, 0.5))),)),
        "torchvision": lambda: v2.Compose(
            [v2.RandomCrop(side, pad), v2.RandomHorizontalFlip(), v2.RandomErasing(**erase)]
        ),
        "albumentations": lambda: A.Sequential(
            [A.Pad(pad), A.RandomCrop(side, side), A.HorizontalFlip(), A.CoarseDropout((1, 1), hole, hole, p=1)], p=1
        ),
        "kornia": lambda **options: torch.nn.Sequential(
            K.RandomCrop((side, side), pad, **options), K.RandomHorizontalFlip(), K.RandomErasing(**erase)
        ),
    }


PIPELINES = (randaugment, affine, colour_jitter, jitter_without_hue, crop_flip_cutout)
# Other ways for kornia to do the same work, which are tried beside its defaults.
KORNIA_OPTIONS = {
    "colour_jitter": {"order": (0, 1, 2, 3)},
    "jitter_without_hue": {"order": (0, 1, 2)},
    "crop_flip_cutout": {"cropping_mode": "resample"},
}


def photos(folder, count, side):
    """Random square parts of real photographs, since histograms and branches behave differently on noise."""
    files = sorted(Path(folder).rglob("*.jpg"))[:count] if folder else load_sample_images().filenames
    pictures, rng, out = [Image.open(file).convert("RGB") for file in files], np.random.default_rng(0), []
    for number in range(count):
        picture = pictures[number % len(pictures)]
        size = min(picture.size) * rng.uniform(0.5, 1)
        left, top = rng.uniform(0, np.subtract(picture.size, size))
        out.append(picture.resize((side, side), box=(left, top, left + size, top + size)))
    return np.stack(out)
