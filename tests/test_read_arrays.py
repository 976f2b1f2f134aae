import gzip
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from safeaug.core.errors import InputError
from safeaug.image.read import choose_format, decode, locate, locate_inputs

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 6, 5), dtype=np.uint8)


def pixels(source):
    return decode(source, choose_format(source, longest=64))


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 4), st.integers(5, 9), st.integers(5, 9), st.sampled_from([1, 3]))),
    st.sampled_from([np.uint8, np.int64, np.float16, np.float32, np.float64]),
    st.booleans(),
    st.booleans(),
)
def test_layout_and_type_do_not_change_the_pixels(images, dtype, channels_first, as_list):
    given = (images / 255 if np.issubdtype(dtype, np.floating) else images).astype(dtype)
    given = given.transpose(0, 3, 1, 2) if channels_first else given
    source = locate((list(given) if as_list else given, [0] * len(images))).train
    np.testing.assert_array_equal(pixels(source), images)
    assert source.paths is None


def test_booleans_are_black_and_white():
    np.testing.assert_array_equal(pixels(locate(IMAGES > 99).unlabeled)[..., 0], np.where(IMAGES > 99, 255, 0))


def test_tensors_are_read_channels_first():
    torch = pytest.importorskip("torch")
    batch = torch.tensor(IMAGES / 255, requires_grad=True)[None]
    source = locate((batch, torch.tensor([7]))).train
    assert source.labels == ["7"]
    np.testing.assert_array_equal(pixels(source)[0], IMAGES.transpose(1, 2, 0))
    np.testing.assert_array_equal(pixels(locate_inputs(batch[0])), pixels(source))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([2.0, 0.0, 1.0], ["2", "0", "1"]),
        (np.array([[2], [0], [1]]), ["2", "0", "1"]),
        (np.eye(3)[[2, 0, 1]], ["2", "0", "1"]),
        (np.array([b"NA", b"007", b"None"]), ["NA", "007", "None"]),
        ([-1, 1, 1], ["-1", "1", "1"]),
        ([-1, 0, 1], ["0", "1"]),
        (["a", float("nan"), "b"], ["a", "b"]),
        (pd.Series([1, None, 2], dtype="Int64"), ["1", "2"]),
    ],
)
def test_labels_become_class_names(labels, expected):
    found = locate((IMAGES, labels))
    assert found.train.labels == expected
    assert len(found.unlabeled or ()) == 3 - len(expected)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.full((2, 8, 8), 255.0), "not 255 to 255; divide by 255"),
        (np.full((2, 8, 8), -0.5), "not -0.5 to -0.5; undo"),
        (np.full((2, 8, 8), np.nan), "NaN"),
        (np.full((2, 8, 8), 300), "within 0-255, not 300"),
        (np.zeros((2, 784)), "reshape"),
        (np.zeros((0, 8, 8)), "empty"),
        ([], "empty"),
        (Image.new("RGB", (0, 0)), "empty"),
        ({"x": IMAGES}, "from type dict"),
        (None, "from type NoneType"),
        ((IMAGES, [0, 1]), "3 images but 2 labels"),
        ((IMAGES, [0, 1, 0.5]), "one is 0.5"),
        ((IMAGES, np.ones((3, 2))), "not one-hot"),
        ((IMAGES, [[0], [0, 1], [1]]), "labels as an array"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(data, words):
    with pytest.raises(InputError, match=words):
        locate(data)


@pytest.mark.parametrize(
    ("data", "count"),
    [
        (IMAGES[0], 1),
        (np.dstack(IMAGES), 1),
        (Image.new("L", (4, 4)), 1),
        (IMAGES, 3),
        ((IMAGES, [0.5, 1, 2]), 3),
        ((IMAGES[0], IMAGES[1]), 2),
        ([np.dstack(IMAGES), IMAGES[0]], 2),
        ([Image.new("L", (4, 4)), IMAGES[0]], 2),
    ],
)
def test_inputs_may_be_one_image_or_many(data, count):
    assert locate_inputs(data).names == [str(row) for row in range(count)]


@pytest.mark.parametrize("keys", ["x y", "X Y", "images labels", "x_train y_train", "train_images train_labels"])
def test_npz_arrays_are_found_by_name(tmp_path, keys):
    np.savez(tmp_path / "a.npz", **dict(zip(keys.split(), [IMAGES, [4, 5, 6]], strict=True)))
    source = locate(tmp_path / "a.npz").train
    assert source.labels == ["4", "5", "6"]
    np.testing.assert_array_equal(pixels(source)[..., 0], IMAGES)


def test_npz_test_arrays_stay_apart(tmp_path):
    np.savez(path := tmp_path / "a.npz", x_test=IMAGES[2:], y_test=[1], x_train=IMAGES[:2], y_train=[0, 1], ids=[1])
    found = locate(path)
    assert (found.train.labels, found.test.labels) == (["0", "1"], ["1"])
    assert "ids" in found.notes[0]
    assert locate_inputs(path).names == ["0", "1", "2"]
    np.testing.assert_array_equal(pixels(locate_inputs(path, skip_test=True))[..., 0], IMAGES[:2])


def test_images_alone_are_unlabeled(tmp_path):
    np.savez(tmp_path / "a.npz", pool=IMAGES)
    np.save(tmp_path / "a.npy", IMAGES)
    for found in map(locate, [tmp_path / "a.npz", tmp_path / "a.npy", IMAGES]):
        assert found.train is None and len(found.unlabeled) == 3


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"x": IMAGES, "y": np.array([{}, {}, {}])}, "pickled"),
        ({"a": IMAGES, "b": IMAGES}, r"\(a, b\)"),
        ({"x": IMAGES, "images": IMAGES}, "keep one"),
    ],
)
def test_unusable_npz_files_are_refused(tmp_path, content, words):
    np.savez(tmp_path / "a.npz", **content)
    with pytest.raises(InputError, match=words):
        locate(tmp_path / "a.npz")


def test_idx_files_pair_up_by_name(tmp_path):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES[:2])))
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(np.array([3, 4])))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(IMAGES[2:]))
    (tmp_path / "t10k-labels.idx1-ubyte").write_bytes(idx(np.array([5])))
    found = locate(tmp_path)
    assert (found.train.labels, found.test.labels) == (["3", "4"], ["5"])
    np.testing.assert_array_equal(pixels(found.train)[..., 0], IMAGES[:2])
    assert locate(tmp_path / "t10k-images.idx3-ubyte").train.labels == ["5"]


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "images-idx3-ubyte", "images-idx3-ubyte.gz", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize("content", [b"", b"some other text", idx(IMAGES)[:-1], b"\0\0\x08\x03" + b"\xff" * 12])
def test_damaged_files_are_refused_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        locate(tmp_path / name)


def test_the_readers_import_no_heavy_library():
    code = "import sys, safeaug.image.read; sys.exit(bool({'torch', 'numba', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
