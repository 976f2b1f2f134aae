"""Each op against Pillow, torchvision or a case worked by hand. Tolerances are in levels out of 255."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage, stats
from torchvision.transforms.v2 import functional as tv

from safeaug.image import OPS, chain

BILINEAR = tv.InterpolationMode.BILINEAR
WARP_TOLERANCE = 2


def pillow(function):
    return lambda image, m: np.atleast_3d(function(Image.fromarray(image.squeeze()), m))


def torchvision(function):
    def run(image, m):
        return function(torch.tensor(image).permute(2, 0, 1) / 255, m).permute(1, 2, 0).numpy() * 255

    return run


def affine(x, angle=0.0, translate=(0, 0), scale=1.0, shear=(0, 0)):
    return tv.affine(x, angle, list(translate), scale, list(shear), BILINEAR)


def slope(m):
    return float(np.degrees(np.arctan(m)))


REFERENCES = {
    "hflip": (pillow(lambda x, m: ImageOps.mirror(x)), 0),
    "vflip": (pillow(lambda x, m: ImageOps.flip(x)), 0),
    "invert": (pillow(lambda x, m: ImageOps.invert(x)), 0),
    "equalize": (pillow(lambda x, m: ImageOps.equalize(x)), 0),
    "posterize": (pillow(lambda x, m: ImageOps.posterize(x, 8 - round(7 * m))), 0),
    "solarize": (pillow(lambda x, m: ImageOps.solarize(x, round(256 * (1 - m)))), 0),
    "autocontrast": (pillow(lambda x, m: ImageOps.autocontrast(x)), 1),
    "grayscale": (pillow(lambda x, m: x.convert("L").convert(x.mode)), 1),
    "brightness": (pillow(lambda x, m: ImageEnhance.Brightness(x).enhance(1 + m)), 1),
    "contrast": (pillow(lambda x, m: ImageEnhance.Contrast(x).enhance(1 + m)), 2),
    "saturation": (pillow(lambda x, m: ImageEnhance.Color(x).enhance(1 + m)), 2),
    "sharpness": (pillow(lambda x, m: ImageEnhance.Sharpness(x).enhance(1 + m)), 2),
    "hue": (torchvision(lambda x, m: tv.adjust_hue(x, m / 2)), 1),
    "gamma": (torchvision(lambda x, m: tv.adjust_gamma(x, 3**m)), 1),
    "blur": (torchvision(lambda x, m: tv.gaussian_blur(x, [2 * int(np.ceil(9 * m)) + 1] * 2, [3 * m] * 2)), 1),
    "rotate": (torchvision(lambda x, m: affine(x, angle=180 * m)), WARP_TOLERANCE),
    "scale": (torchvision(lambda x, m: affine(x, scale=2**m)), WARP_TOLERANCE),
    "shear_x": (torchvision(lambda x, m: affine(x, shear=(slope(m), 0))), WARP_TOLERANCE),
    "shear_y": (torchvision(lambda x, m: affine(x, shear=(0, slope(m)))), WARP_TOLERANCE),
    "translate_x": (torchvision(lambda x, m: affine(x, translate=(round(m * x.shape[2] / 2), 0))), 0.01),
    "translate_y": (torchvision(lambda x, m: affine(x, translate=(0, round(m * x.shape[1] / 2)))), 0.01),
    "shift_x": (torchvision(lambda x, m: affine(x, translate=(round(32 * m), 0))), 0.01),
    "shift_y": (torchvision(lambda x, m: affine(x, translate=(0, round(32 * m)))), 0.01),
}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("magnitude", [0.2, 0.6, 1.0])
@pytest.mark.parametrize("name", REFERENCES)
def test_op_agrees_with_its_reference(photos, name, magnitude, channels):
    reference, tolerance = REFERENCES[name]
    images = photos[..., :channels]
    signs = (1, -1) if OPS[name].kind == "signed" else (1,)
    for image, out in zip(images, chain(name, magnitude=(magnitude, magnitude))(images, seed=0), strict=True):
        assert min(np.abs(out - reference(image, sign * magnitude).astype(float)).max() for sign in signs) <= tolerance


@pytest.mark.parametrize("name", ["translate", "shear", "affine", "resized_crop"])
def test_random_warp_agrees_with_scipy_for_the_matrix_that_it_drew(photos, name):
    from safeaug.image.plan import make_plan

    policy = chain(name, magnitude=0.6, fill=90)
    plan = make_plan(policy, photos.shape, seed=0)
    for image, out, (a, b, c, d, e, f) in zip(photos, policy(photos, seed=0), plan.parameters[:, 0], strict=True):
        matrix = [[e, d, 0, f], [b, a, 0, c], [0, 0, 1, 0]]
        expected = ndimage.affine_transform(image.astype(float), matrix, order=1, mode="grid-constant", cval=90)
        assert np.abs(out - expected).max() <= WARP_TOLERANCE


def test_translate_moves_the_stated_distance_in_every_direction():
    dot = np.zeros((200, 41, 41, 1), np.uint8)
    dot[:, 20, 20] = 255
    moved = chain("translate", magnitude=(0.5, 0.5))(dot, seed=0)[..., 0]
    down, across = (np.array([ndimage.center_of_mass(image) for image in moved]) - 20).T
    assert np.hypot(down, across) == pytest.approx(41 / 4, abs=0.05)
    assert stats.kstest(np.arctan2(down, across), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01


def test_rotate90_gives_each_of_the_three_turns(photos):
    square = photos[0, :, :40]
    outs = chain("rotate90")(np.stack([square] * 30), seed=0)
    assert {out.tobytes() for out in outs} == {np.rot90(square, turns).tobytes() for turns in (1, 2, 3)}


def test_crop_gives_every_window_of_the_padded_image(photos):
    image = photos[0, :16, :16]
    padded = np.pad(image, ((2, 2), (2, 2), (0, 0)), constant_values=7)
    windows = {padded[top : top + 16, left : left + 16].tobytes() for top in range(5) for left in range(5)}
    assert {out.tobytes() for out in chain("crop", fill=7)(np.stack([image] * 400), seed=0)} == windows


def test_resized_crop_never_shows_the_fill():
    assert (chain("resized_crop", magnitude=1)(np.full((500, 9, 14, 3), 200, np.uint8), seed=0) == 200).all()


def test_cutout_paints_one_square_that_may_overhang():
    outs = chain("cutout", fill=(1, 2, 3))(np.full((200, 20, 30, 3), 255, np.uint8), seed=0)
    holes = (outs == (1, 2, 3)).all(3)
    heights, widths = holes.any(2).sum(1), holes.any(1).sum(1)
    assert (holes.sum((1, 2)) == heights * widths).all()
    assert (heights.min(), heights.max(), widths.min(), widths.max()) == (5, 10, 5, 10)


def test_noise_is_centred_uncorrelated_and_of_the_stated_size():
    noise = chain("noise", magnitude=0.25)(np.full((2, 128, 128, 3), 128, np.uint8), seed=0).reshape(2, -1) - 128.0
    assert noise.mean() == pytest.approx(0, abs=0.2)
    assert noise.std() == pytest.approx(16, abs=0.2)
    assert abs(np.corrcoef(noise)[0, 1]) < 0.02
    assert abs(np.corrcoef(noise[0, 1:], noise[0, :-1])[0, 1]) < 0.02
