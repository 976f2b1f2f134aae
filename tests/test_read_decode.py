import io
import json
import struct
import zlib
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from safeaug.core.errors import InputError
from safeaug.image.read import ImageFormat, choose_format, decode, decode_originals, locate, locate_inputs


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def read(data, notes=None):
    source = locate_inputs(data)
    return decode(source, choose_format(source, longest=4096), notes=notes)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation_tags_turn_images_as_pillow_does(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(noise(8, 16, 3)).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert expected.shape == ((16, 8, 3) if 5 <= orientation <= 8 else (8, 16, 3))
    np.testing.assert_array_equal(read(path)[0], expected)
    with Image.open(path) as image:
        np.testing.assert_array_equal(read(image)[0], expected)


def test_damaged_metadata_does_not_spoil_a_picture(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert (read(tmp_path) == (255, 0, 0)).all()


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from(["L", "RGB", "CMYK"]), st.booleans(), st.integers(0, 2))
def test_small_jpegs_equal_pillows_own_reading(tmp_path_factory, height, width, mode, progressive, subsampling):
    path = tmp_path_factory.getbasetemp() / "small.jpg"
    Image.fromarray(noise(height, width, 3)).convert(mode).save(path, progressive=progressive, subsampling=subsampling)
    with Image.open(path) as image:
        np.testing.assert_array_equal(read(path)[0], np.atleast_3d(image.convert("L" if mode == "L" else "RGB")))


@given(st.floats(0, 0.95), st.sampled_from(["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP"]))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, fraction, kind):
    Image.fromarray(noise(32, 32, 3)).save(whole := io.BytesIO(), kind)
    path = tmp_path_factory.getbasetemp() / f"cut.{kind.lower()}"
    path.write_bytes(whole.getvalue()[: int(fraction * whole.tell())])
    with pytest.raises(InputError, match=path.name):
        read(path)


def test_mixed_modes_share_one_layout_with_true_colours_on_white(tmp_path):
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / "1.jpg", quality=100)
    Image.new("RGB", (8, 8), (0, 0, 255)).quantize().save(tmp_path / "2.gif")
    Image.new("L", (8, 8), 77).save(tmp_path / "3.png")
    Image.new("RGBA", (8, 8), (0, 255, 0, 51)).save(tmp_path / "4.png")
    Image.new("LA", (8, 8), (0, 0)).save(tmp_path / "5.png")
    Image.new("RGB", (8, 8), (1, 2, 3)).save(tmp_path / "6.png", transparency=(1, 2, 3))
    Image.new("1", (8, 8), 1).save(tmp_path / "7.bmp")
    Image.new("F", (8, 8), 0.2).save(tmp_path / "8.tif")
    expected = [(255, 0, 0), (0, 0, 255), (77,) * 3, (204, 255, 204), *[(255,) * 3] * 3, (51,) * 3]
    np.testing.assert_allclose(read(tmp_path)[:, 4, 4], expected, atol=1)


@pytest.mark.parametrize("reader", [read, lambda path: list(decode_originals(locate_inputs(path)))])
def test_one_error_names_every_unreadable_file(tmp_path, reader):
    for number in range(20):
        Image.fromarray(noise(32, 32, 3, seed=number)).save(tmp_path / f"good{number}.jpg")
    whole = (tmp_path / "good0.jpg").read_bytes()
    bad = {"cut.jpg": whole[: len(whole) * 3 // 4], "phone.HEIC": b"ftypheic"} | {f"{n}.png": b"" for n in range(12)}
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="cannot read 14 of 34") as caught:
        reader(tmp_path)
    assert all(str(tmp_path / name) in str(caught.value) for name in bad)
    assert "good" not in str(caught.value)


def test_an_image_past_the_pixel_limit_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    data = path.read_bytes()
    chunk = b"IHDR" + struct.pack(">II", 50_000, 50_000) + data[24:29]
    path.write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
    with pytest.raises(InputError, match="over the limit"):
        read(path)


def test_a_data_set_too_large_for_the_disk_is_refused_before_decoding():
    with pytest.raises(InputError, match="GiB free"):
        decode(locate_inputs(noise(30, 8, 8)), ImageFormat(10**7, 10**7, 3))


def test_the_format_is_the_median_size_scaled_down_but_never_up():
    source = locate_inputs([noise(10, 20), noise(50, 100), noise(900, 900)])
    assert choose_format(source, longest=40) == ImageFormat(20, 40, 1)
    assert choose_format(source, longest=224) == ImageFormat(50, 100, 1)
    exact = choose_format(source, longest=224, exact=True)
    assert ImageFormat(**json.loads(json.dumps(asdict(exact)))) == ImageFormat(224, 224, 1)


def test_one_colour_or_bright_image_among_thousands_decides_the_format():
    images = [np.full((2, 2), 300, np.uint16)] * 3000
    images[1], images[2] = noise(2, 2, 3), np.full((2, 2), 4000, np.uint16)
    assert choose_format(locate_inputs(images), longest=8) == ImageFormat(2, 2, 3, white=4095)


def test_sixteen_bit_images_share_one_scale(tmp_path):
    for name, value in [("a.png", 1000), ("b.tif", 4000)]:
        Image.fromarray(np.full((4, 4), value, np.uint16)).save(tmp_path / name)
    assert read(tmp_path)[:, 0, 0, 0].tolist() == [62, 249]
    assert [image[0, 0, 0] for image in decode_originals(locate_inputs(tmp_path))] == [62, 249]


@pytest.mark.parametrize(("white", "words"), [(255, "clipped"), (65535, "lost most of their levels"), (1023, None)])
def test_sixteen_bit_losses_are_noted(white, words):
    notes = []
    decode(locate_inputs(np.arange(1024, dtype=np.uint16).reshape(32, 32)), ImageFormat(8, 8, 1, white), notes=notes)
    assert [words in note for note in notes] == ([True] if words else [])


def test_dropping_colour_is_noted_only_when_there_was_some():
    notes = []
    source = locate_inputs([Image.new("RGB", (4, 4), "grey"), Image.new("RGB", (4, 4), "red")])
    assert decode(source, ImageFormat(4, 4, 1), notes=notes)[:, 0, 0, 0].tolist() == [128, 76]
    assert notes == ["The model reads grey images, so colour was dropped from these: 1."]


def test_resizing_keeps_the_edges_and_averages_fine_detail():
    stripes = np.tile(np.uint8([0, 255]), (30, 150))
    stripes[:, :40] = 255
    small = decode(locate_inputs(stripes), ImageFormat(15, 15, 1))[0, ..., 0]
    assert small[:, 0].min() > 250
    np.testing.assert_allclose(small[:, 5:], 127.5, atol=3)


@pytest.mark.parametrize("side", [8, 128])
def test_order_holds_for_small_and_large_images(side):
    source = locate_inputs([Image.new("L", (side, side), level) for level in range(200)])
    out = decode(source, ImageFormat(4, 6, 3))
    assert out.shape == (200, 4, 6, 3) and out.flags.c_contiguous
    assert (out == np.arange(200)[:, None, None, None]).all()


def test_postscript_under_an_images_name_is_never_run(tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png", "EPS")
    with pytest.raises(InputError, match="PostScript"):
        decode(locate_inputs(tmp_path), ImageFormat(4, 4, 1))


def test_an_array_already_in_the_format_is_not_copied():
    images = noise(5, 8, 8, 3)
    assert np.shares_memory(decode(locate((images, range(5))).train, ImageFormat(8, 8, 3)), images)


def test_the_callers_own_image_is_left_as_it_was(tmp_path):
    Image.fromarray(noise(200, 200, 3)).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        decode(locate_inputs(image), ImageFormat(8, 8, 1))
        assert np.asarray(image).shape == (200, 200, 3)
