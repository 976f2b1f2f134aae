"""Public sample images, against values that were measured without this library."""

import numpy as np
import pytest

from safeaug.image.read import ImageFormat, choose_format, decode, decode_originals, locate_inputs

MEANS = {
    "pngsuite/basn0g01.png": [0.488],
    "pngsuite/basn0g04.png": [0.467],
    "pngsuite/basn0g08.png": [0.498],
    "pngsuite/basn0g16.png": [0.564],
    "pngsuite/basn2c08.png": [0.750, 0.750, 0.750],
    "pngsuite/basi2c08.png": [0.750, 0.750, 0.750],
    "pngsuite/basn2c16.png": [0.500, 0.500, 0.172],
    "pngsuite/basn3p02.png": [0.500, 0.500, 0.250],
    "pngsuite/basn3p08.png": [0.531, 0.531, 0.437],
    "pngsuite/s01n3p01.png": [0, 0, 1],
    "pngsuite/s39n3p04.png": [0.466, 0.440, 0.421],
    "pngsuite/basn4a08.png": [0.750],
    "pngsuite/basn4a16.png": [0.840],
    "pngsuite/basn6a08.png": [0.698, 0.875, 0.687],
    "pngsuite/basn6a16.png": [0.844, 0.844, 0.766],
    "pngsuite/tbbn3p08.png": [0.655, 0.684, 0.664],
    "pngsuite/tbrn2c08.png": [0.656, 0.684, 0.664],
    "pillow/pil_sample_cmyk.jpg": [0.119, 0.021, 0.029],
    "pillow/tiff_strip_cmyk_jpeg.tif": [0.119, 0.021, 0.029],
    "pillow/tiff_16bit_RGB.tiff": [0.165, 0.114, 0.087],
    "pillow/hopper.png": [0.352, 0.314, 0.374],
    "pillow/hopper_gray.jpg": [0.332],
}


@pytest.fixture
def read(shared):
    def read(*names, longest=4096):
        source = locate_inputs([shared / "formats" / name for name in names])
        return decode(source, choose_format(source, longest=longest)).astype(float)

    return read


@pytest.mark.parametrize("name", MEANS)
def test_each_kind_of_file_has_its_known_mean(read, name):
    np.testing.assert_allclose(read(name).mean(axis=(0, 1, 2)) / 255, np.squeeze(MEANS[name]), atol=0.005)


def test_photos_are_upright_whatever_their_orientation_tag(read, shared):
    images = read(*(f"exif/Portrait_{tag}.jpg" for tag in range(9)), longest=90)
    assert images.shape == (9, 90, 60, 3)
    assert np.abs(images - images[1]).mean(axis=(1, 2, 3)).max() < 3
    assert {image.shape for image in decode_originals(locate_inputs(shared / "formats/exif"))} == {(1800, 1200, 3)}


def test_interlacing_changes_no_pixel(read):
    np.testing.assert_array_equal(*read("pngsuite/basn2c08.png", "pngsuite/basi2c08.png"))


def test_cmyk_is_red_lettering_on_black(read):
    for image in read("pillow/pil_sample_cmyk.jpg", "pillow/tiff_strip_cmyk_jpeg.tif"):
        np.testing.assert_allclose([image[0, 0], image[-1, -1]], [(255, 13, 25), (1, 4, 5)], atol=3)


def test_a_narrow_sixteen_bit_range_keeps_its_detail_in_any_byte_order(read):
    images = read("pillow/16bit.cropped.tif", "pillow/16bit.MM.cropped.tif", "pillow/16bit.deflate.tif")
    assert (images == images[0]).all()
    assert images[0, 0, 0, 0] == round(480 * 255 / 1023)
    assert images.mean() == pytest.approx(384.11 * 255 / 1023, abs=0.1)
    assert len(np.unique(images)) > 64


def test_a_narrow_range_on_a_full_scale_earns_a_note(shared):
    notes = []
    decode(locate_inputs(shared / "formats/pillow/16bit.cropped.tif"), ImageFormat(64, 64, 1), notes=notes)
    assert "16bit.cropped.tif" in notes[0]


def test_one_picture_reads_alike_in_every_container(read):
    *images, grey = read(*(f"pillow/hopper{end}" for end in [".png", ".bmp", ".jpg", ".webp", ".gif", "_gray.jpg"]))
    np.testing.assert_array_equal(images[0], images[1])
    assert max(np.abs(image - images[0]).mean() for image in images) < 5
    assert grey.shape == (128, 128, 3) and (grey == grey[..., :1]).all()
