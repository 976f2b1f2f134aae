from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import safeaug
from safeaug.core.errors import InputError
from safeaug.image.read import locate, locate_inputs
from safeaug.jobs.reading import read_images
from safeaug.table.labels import class_order


@pytest.fixture
def tree(tmp_path):
    def make(names):
        for name in names.split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (2, 2)).save(tmp_path / name, "PNG")
        return tmp_path

    return make


def summary(found):
    """Each part's labels, or its size when it has none."""
    parts = {name: getattr(found, name) for name in ["train", "val", "test", "unlabeled"]}
    return {name: part.labels or len(part) for name, part in parts.items() if part is not None}


@pytest.mark.parametrize(
    ("files", "expected", "note"),
    [
        ("b/1.png a/x/y/1.JPG a/2.png", {"train": ["a", "a", "b"]}, None),
        ("Train/a/1.png VALID/a/1.png test/b/1.png", {"train": ["a"], "val": ["a"], "test": ["b"]}, None),
        ("car/1.png train/1.png test/1.png", {"train": ["car", "test", "train"]}, None),
        ("car/vw/1.png train/steam/1.png train/fast/1.png", {"train": ["car", "train", "train"]}, "as a class"),
        ("a/1.png Unlabelled/x/1.png unlabeled/2.png", {"train": ["a"], "unlabeled": 2}, None),
        ("train/a/1.png train/unlabeled/1.png unlabeled/1.png", {"train": ["a"], "unlabeled": 2}, None),
        ("train/a/1.png test/1.png test/2.png", {"train": ["a"]}, "Did not use 2 test images"),
        ("train/a/1.png train/b/1.png test/a/1.png docs/1.png", {"train": ["a", "b"], "test": ["a"]}, "outside"),
        ("a/1.png a/._1.png a/Thumbs.db .git/1.png __MACOSX/a/1.png", {"train": ["a"]}, None),
        ("a/1.png a/notes.txt", {"train": ["a"]}, "notes.txt"),
        ("a/1.png b/notes.txt", {"train": ["a"]}, "folders with no images"),
        ("a/1.png cover.png", {"train": ["a"]}, "cover.png"),
        ("zip/a/1.png zip/b/1.png", {"train": ["a", "b"]}, "only folder"),
        ("1.png 2.png labels.csv", {"unlabeled": 2}, "give its own path"),
        ("cafe\u0301/1.png", {"train": ["caf\u00e9"]}, None),
    ],
)
def test_folder_names_give_the_splits_and_classes(tree, files, expected, note):
    found = locate(tree(files))
    assert summary(found) == expected
    assert note in " ".join(found.notes) if note else not found.notes


def test_inputs_come_in_natural_order_and_can_skip_the_test_split(tree):
    root = tree("train/a/10.png train/a/2.png test/1.png")
    inputs = locate_inputs(root)
    assert inputs.labels is None
    assert inputs.paths == [root / "test/1.png", root / "train/a/2.png", root / "train/a/10.png"]
    assert locate_inputs(root, skip_test=True).names == inputs.names[1:]


def test_a_class_called_test_is_not_skipped(tree):
    assert len(locate_inputs(tree("exam/1.png test/1.png"), skip_test=True)) == 2


def test_a_pool_of_only_test_images_is_refused(tree):
    with pytest.raises(InputError, match="only test images"):
        locate_inputs(tree("test/a/1.png"), skip_test=True)


def test_links_are_followed_but_not_in_circles(tree):
    root = tree("data/a/1.png elsewhere/1.png") / "data"
    (root / "b").symlink_to(root.parent / "elsewhere")
    (root / "a/loop").symlink_to(root)
    assert locate(root).train.labels == ["a", "b"]


def test_take_keeps_names_labels_and_files_together(tree):
    taken = locate(tree("a/1.png b/2.png c/3.png")).train.take(np.array([2, 0]))
    assert taken.labels == ["c", "a"]
    assert [Path(name).name for name in taken.names] == [path.name for path in taken.paths] == ["3.png", "1.png"]


@pytest.mark.parametrize(
    ("name", "words"), [("absent", "no file or folder"), ("text", "no image files"), ("a.zip", "unpack")]
)
def test_a_path_without_images_is_refused(tree, name, words):
    with pytest.raises(InputError, match=words):
        locate(tree("text/a.txt a.zip") / name)


def test_classes_are_in_natural_order():
    assert class_order(["10", "b", "2", "A", "-1", "c10", "c9", "2"]) == ("-1", "2", "10", "A", "b", "c9", "c10")


def test_a_folder_of_copies_ties_each_original_to_its_own_copies(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8)
    out = safeaug.augment((images, list("bababa")), policy="invert", originals=True, out=tmp_path / "more")
    labeled = read_images(locate(out), longest=8, size=None, notes=[]).data
    pairs = [labeled.inputs[labeled.groups == group] for group in set(labeled.groups)]
    assert len(pairs) == 6 and all((original == 255 - copy).all() for original, copy in pairs)
