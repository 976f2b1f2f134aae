"""One contract over every op and both back ends, and the containers that a policy accepts."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms, tv_tensors
from torchvision.transforms import v2

from safeaug import InputError
from safeaug.image import OPS, PRESETS, chain, cpu, rand_augment, tensors
from safeaug.image.plan import make_plan

CONTRACT = (
    "hflip vflip rotate rotate90 translate shear scale crop resized_crop cutout brightness contrast saturation hue "
    "grayscale gamma sharpness blur noise posterize solarize invert autocontrast equalize"
)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
shapes = st.tuples(st.integers(0, 3), st.integers(1, 40), st.integers(1, 70), st.sampled_from([1, 3]))


def nchw(images):
    return torch.tensor(images).permute(0, 3, 1, 2)


@pytest.mark.parametrize("name", CONTRACT.split())
def test_op_changes_images_at_full_magnitude_and_not_at_zero(photos, name):
    images = photos // 2
    assert not np.array_equal(chain(name, magnitude=1)(images, seed=0), images)
    for batch in (images, images / 255):
        assert np.array_equal(chain(name, magnitude=0)(batch), batch)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", OPS)
@given(shape=shapes, magnitude=st.floats(0, 1), seed=st.integers(0, 99), fill=st.sampled_from([0, (9, 99, 255)]))
def test_back_ends_agree_within_two_levels_on_any_shape(name, device, shape, magnitude, seed, fill):
    images = np.random.default_rng(seed).integers(seed, 256, shape, dtype=np.uint8)
    policy, before = chain(name, magnitude=magnitude, fill=fill), images.copy()
    compiled = policy(images, seed=seed)
    floats = tensors.run(nchw(images).to(device) / 255, make_plan(policy, shape, seed)).cpu()
    assert np.array_equal(images, before)
    assert (compiled.shape, compiled.dtype) == (shape, np.uint8)
    assert ((floats >= 0) & (floats <= 1)).all()
    assert ((255 * floats - nchw(compiled)).abs() <= 2).all()


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_back_ends_agree_on_whole_policies_for_uint8(photos, preset):
    policy, images = preset(), np.tile(photos, (16, 1, 1, 1))
    plan = make_plan(policy, images.shape, seed=0)
    difference = (tensors.run(nchw(images), plan).float() - nchw(cpu.run(images, plan))).abs()
    assert (difference <= 2).float().mean() > 0.995  # A threshold after a warp can fall either way.


def test_threads_do_not_change_the_result(photos):
    images, policy = np.tile(photos, (80, 1, 1, 1)), rand_augment()
    assert np.array_equal(policy(images, seed=0, threads=1), policy(images, seed=0, threads=4))


def test_every_container_gets_the_same_pixels_back_in_its_own_type(photos):
    policy = chain("rotate", "hue", "cutout")
    expected = policy(photos, seed=0)
    for tensor in (nchw(photos), nchw(photos).contiguous()):
        assert torch.equal(policy(tensor, seed=0), nchw(expected))
        assert torch.equal(policy(tensor[0], seed=0), nchw(expected)[0])
    assert np.array_equal(policy(photos[0], seed=0), expected[0])
    assert np.array_equal(policy(photos[::-1].copy()[::-1], seed=0), expected)
    pictures = policy([Image.fromarray(image) for image in photos], seed=0)
    assert [picture.mode for picture in pictures] == ["RGB"] * 8
    assert np.array_equal(pictures, expected)
    assert type(policy(tv_tensors.Image(nchw(photos)))) is tv_tensors.Image
    for dtype in (np.float16, np.float32, np.float64):
        assert policy((photos / 255).astype(dtype)).dtype == dtype


def test_grey_images_need_no_channel_axis(photos):
    policy, grey = chain("rotate"), photos[..., 0]
    expected = policy(grey[..., None], seed=0)[..., 0]
    assert np.array_equal(policy(grey, seed=0), expected)
    assert np.array_equal(policy(grey[0], seed=0), expected[0])
    assert np.array_equal(policy(Image.fromarray(grey[0]), seed=0), expected[0])


def test_policy_drops_into_compose(photos):
    picture, mirror = Image.fromarray(photos[0]), chain("hflip")
    expected = nchw(photos)[0].flip(2) / 255
    assert torch.equal(transforms.Compose([mirror, transforms.ToTensor()])(picture), expected)
    assert torch.equal(transforms.Compose([transforms.ToTensor(), mirror])(picture), expected)
    assert torch.allclose(v2.Compose([v2.ToImage(), mirror, v2.ToDtype(torch.float32, True)])(picture), expected)


def test_class_labels_pass_through_and_masks_are_refused(photos):
    image, label = v2.Compose([chain("hflip")])(nchw(photos)[0], 3)
    assert (label, image.tolist()) == (3, nchw(photos)[0].flip(2).tolist())
    with pytest.raises(InputError, match="masks or boxes"):
        chain("hflip")(image, torch.zeros(40, 56))


@pytest.mark.parametrize("container", [lambda image: nchw(image[None])[0], Image.fromarray])
def test_policy_serves_as_collate_fn(photos, container):
    pairs = [(container(image), label) for label, image in enumerate(photos)]
    images, labels = next(iter(torch.utils.data.DataLoader(pairs, batch_size=8, collate_fn=chain("hflip"))))
    assert torch.equal(images, nchw(photos).flip(3))
    assert labels.tolist() == list(range(8))


@pytest.mark.parametrize("container", [np.asarray, torch.tensor])
@pytest.mark.parametrize("shape", [(8, 9, 7), (3, 9, 7), (8, 9, 3)])
def test_collated_grey_images_are_not_taken_for_channels(container, shape):
    grey, policy = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), chain("noise", "hflip")
    images, _ = policy([(container(image), 0) for image in grey], seed=0)
    assert np.array_equal(images, policy(grey[..., None], seed=0)[..., 0])


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([(torch.zeros(3, 8, 8), torch.zeros(8, 8))] * 2, "masks or boxes"),
        ([(Image.new("RGB", (8, 8)), {"boxes": torch.zeros(1, 4)})] * 2, "masks or boxes"),
        ((torch.zeros(3, 8, 8), tv_tensors.Mask(torch.zeros(8, 8, dtype=torch.uint8))), "augment a mask"),
        ([(Image.new(mode, (8, 8)), 0) for mode in ("RGB", "L")], "one size and mode"),
        ([(torch.zeros(64), 0)] * 8, "need images"),
    ],
)
def test_samples_that_would_come_out_wrong_are_refused(samples, message):
    with pytest.raises(InputError, match=message):
        chain("hflip")(samples)


def test_gradients_pass_through_the_float_back_end(photos):
    images = (nchw(photos) / 255).requires_grad_()
    chain("rotate", "gamma", "hue", "blur")(images, seed=0).sum().backward()
    assert images.grad.isfinite().all()
    assert images.grad.abs().sum() > 0


def test_uint8_and_unit_floats_agree_and_floats_up_to_255_are_refused(photos):
    policy = chain("brightness", "gamma", magnitude=0.3)
    assert np.abs(policy(photos / 255, seed=0) * 255 - policy(photos, seed=0)).max() <= 2
    for bad in (photos.astype(np.float32), photos / 255 - 0.5, np.full((2, 8, 8, 3), np.nan)):
        with pytest.raises(InputError, match="range 0 to 1"):
            policy(bad)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("white", [np.uint8(255), np.float32(1)])
def test_white_image_stays_white_under_rotation_with_white_fill(channels, white):
    image = np.full((21, 30, channels), white)
    assert np.array_equal(chain("rotate", magnitude=(1 / 6, 1 / 6), fill=255)(image), image)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((2, 3, 8, 8), np.uint8), "C = 1 or 3"),
        (np.zeros((8, 8, 4), np.uint8), "C = 1 or 3"),
        (torch.zeros(2, 8, 8, 3), "C = 1 or 3"),
        (np.zeros((8, 8, 3), np.int64), "must be uint8"),
        (np.zeros((0, 8, 3), np.uint8), "sides must be"),
        (Image.new("RGBA", (4, 4)), "convert"),
        (Image.new("RGB", (0, 4)), "sides must be"),
        ("cat.jpg", "must be a NumPy array"),
    ],
)
def test_bad_images_are_refused_with_the_cause(bad, message):
    with pytest.raises(InputError, match=message):
        chain("rotate")(bad)
