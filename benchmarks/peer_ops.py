"""Each image op beside what torchvision, albumentations and kornia offer for the same work, at the same strength."""

import random
from contextlib import suppress

import kornia.augmentation as K
import torch
from pipelines import affine
from torchvision.transforms import v2

from safeaug import image

with suppress(ImportError):  # The GPU benchmark does without.
    import albumentations as A
    import cv2

BILINEAR = v2.InterpolationMode.BILINEAR
PEERS = ("torchvision", "albumentations", "kornia")
COLOURED = ("saturation", "hue", "grayscale")
# As they are set here, these do the same to every image, so a peer that draws once a call may take a whole batch.
UNDRAWN = ("hflip", "vflip", "grayscale", "blur", "posterize", "solarize", "invert", "autocontrast", "equalize")


def _shift(side, across, down):
    """By whole pixels, up to an eighth of the side."""
    x, y = across * (side // 8), down * (side // 8)
    return (
        lambda: v2.RandomAffine(0, (across / 8, down / 8)),
        lambda: A.Affine(translate_px={"x": (-x, x), "y": (-y, y)}, interpolation=cv2.INTER_NEAREST, p=1),
        lambda: K.RandomAffine(0, (across / 8, down / 8), resample="nearest", p=1),
    )


def _shear(across, down):
    x, y = 17.0 * across, 17.0 * down
    return (
        lambda: v2.RandomAffine(0, shear=(-x, x, -y, y), interpolation=BILINEAR),
        lambda: A.Affine(shear={"x": (-x, x), "y": (-y, y)}, p=1),
        lambda: K.RandomShear((-x, x, -y, y), p=1),
    )


def _table(side):
    """Op -> our magnitude, then makers of torchvision's, albumentations' and kornia's version."""
    pad, size, hole = side // 8, (side, side), (side // 2,) * 2
    erase = {"scale": (0.25, 0.25), "ratio": (1.0, 1.0), "p": 1}
    return {
        "hflip": (
            1,
            lambda: v2.RandomHorizontalFlip(1),
            lambda: A.HorizontalFlip(p=1),
            lambda: K.RandomHorizontalFlip(p=1),
        ),
        "vflip": (1, lambda: v2.RandomVerticalFlip(1), lambda: A.VerticalFlip(p=1), lambda: K.RandomVerticalFlip(p=1)),
        "rotate": (
            1 / 6,
            lambda: v2.RandomRotation(30, BILINEAR),
            lambda: A.Rotate(30, p=1),
            lambda: K.RandomRotation(30, p=1),
        ),
        "rotate90": (
            1,
            lambda: lambda one: v2.functional.rotate(one, 90 * random.randint(1, 3)),
            lambda: A.RandomRotate90(p=1),
            lambda: K.RandomRotation90((1, 3), p=1),
        ),
        "translate": (
            0.25,
            lambda: v2.RandomAffine(0, (1 / 8, 1 / 8), interpolation=BILINEAR),
            lambda: A.Affine(translate_percent=(-1 / 8, 1 / 8), p=1),
            lambda: K.RandomTranslate((-1 / 8, 1 / 8), (-1 / 8, 1 / 8), p=1),
        ),
        "translate_x": (0.25, *_shift(side, 1, 0)),
        "translate_y": (0.25, *_shift(side, 0, 1)),
        "shift_x": (min(pad / 32, 1), *_shift(side, 1, 0)),
        "shift_y": (min(pad / 32, 1), *_shift(side, 0, 1)),
        "shear": (0.3, *_shear(1, 1)),
        "shear_x": (0.3, *_shear(1, 0)),
        "shear_y": (0.3, *_shear(0, 1)),
        "scale": (
            1 / 3,
            lambda: v2.RandomAffine(0, scale=(0.8, 1.25), interpolation=BILINEAR),
            lambda: A.Affine(scale=(0.8, 1.25), keep_ratio=True, p=1),
            lambda: K.RandomAffine(0, scale=(0.8, 1.25), p=1),
        ),
        "affine": (1 / 3, *(affine(side)[peer] for peer in PEERS)),
        "crop": (
            0.5,
            lambda: v2.RandomCrop(side, pad),
            lambda: A.Sequential([A.Pad(pad), A.RandomCrop(side, side)], p=1),
            lambda: K.RandomCrop(size, pad, cropping_mode="resample"),
        ),
        "resized_crop": (
            1,
            lambda: v2.RandomResizedCrop(size),
            lambda: A.RandomResizedCrop(size, p=1),
            lambda: K.RandomResizedCrop(size),
        ),
        "cutout": (
            0.5,
            lambda: v2.RandomErasing(**erase),
            lambda: A.CoarseDropout((1, 1), hole, hole, p=1),
            lambda: K.RandomErasing(**erase),
        ),
        "brightness": (
            0.4,
            lambda: v2.ColorJitter(0.4),
            lambda: A.RandomBrightnessContrast(0.4, 0, p=1),
            lambda: K.RandomBrightness((0.6, 1.4), p=1),
        ),
        "contrast": (
            0.4,
            lambda: v2.ColorJitter(contrast=0.4),
            lambda: A.RandomBrightnessContrast(0, 0.4, p=1),
            lambda: K.RandomContrast((0.6, 1.4), p=1),
        ),
        "saturation": (
            0.4,
            lambda: v2.ColorJitter(saturation=0.4),
            lambda: A.ColorJitter(0, 0, 0.4, 0, p=1),
            lambda: K.ColorJitter(saturation=0.4, p=1, order=(2,)),
        ),
        "hue": (
            0.2,
            lambda: v2.ColorJitter(hue=0.1),
            lambda: A.HueSaturationValue(18, 0, 0, p=1),
            lambda: K.RandomHue((-0.1, 0.1), p=1),
        ),
        "grayscale": (1, lambda: v2.Grayscale(3), lambda: A.ToGray(p=1), lambda: K.RandomGrayscale(p=1)),
        "gamma": (
            0.4,
            lambda: lambda one: v2.functional.adjust_gamma(one, random.uniform(0.65, 1.55)),
            lambda: A.RandomGamma((65, 155), p=1),
            lambda: K.RandomGamma((0.65, 1.55), p=1),
        ),
        "sharpness": (
            0.5,
            lambda: v2.RandomAdjustSharpness(1.5, 1),
            lambda: A.Sharpen(p=1),
            lambda: K.RandomSharpness((0.5, 1.5), p=1),
        ),
        "blur": (
            0.5,
            lambda: v2.GaussianBlur(11, 1.5),
            lambda: A.GaussianBlur((11, 11), (1.5, 1.5), p=1),
            lambda: K.RandomGaussianBlur(11, (1.5, 1.5), p=1),
        ),
        "noise": (
            0.4,
            lambda: v2.GaussianNoise(sigma=0.1),
            lambda: A.GaussNoise((0.1, 0.1), p=1),
            lambda: K.RandomGaussianNoise(std=0.1, p=1),
        ),
        "posterize": (
            4 / 7,
            lambda: v2.RandomPosterize(4, 1),
            lambda: A.Posterize(4, p=1),
            lambda: K.RandomPosterize((4, 4), p=1),
        ),
        "solarize": (
            0.5,
            lambda: (
                lambda one: v2.functional.solarize(
                    one, 0.5 if torch.is_tensor(one) and one.is_floating_point() else 128
                )
            ),
            lambda: A.Solarize((0.5, 0.5), p=1),
            lambda: K.RandomSolarize((0.5, 0.5), 0, p=1),
        ),
        "invert": (1, lambda: v2.RandomInvert(1), lambda: A.InvertImg(p=1), lambda: K.RandomInvert(p=1)),
        "autocontrast": (
            1,
            lambda: v2.RandomAutocontrast(1),
            lambda: A.AutoContrast(p=1),
            lambda: K.RandomAutoContrast(p=1),
        ),
        "equalize": (1, lambda: v2.RandomEqualize(1), lambda: A.Equalize(p=1), lambda: K.RandomEqualize(p=1)),
    }


def versions(op, side):
    """Each library's maker of `op`, as a pipeline gives them."""
    magnitude, *makers = _table(side)[op]
    return {"safeaug": lambda: image.chain(op, magnitude=magnitude), **dict(zip(PEERS, makers, strict=True))}
