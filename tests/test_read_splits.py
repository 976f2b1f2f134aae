"""The names that people give to splits never turn test images into training data."""

import pytest
from PIL import Image

from safeaug import InputError
from safeaug.image.read import locate


def write(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(root / file)


@pytest.mark.parametrize("splits", [("training_set", "test_set"), ("seg_train", "seg_test"), ("Train", "TestImages")])
def test_split_folders_are_known_by_their_usual_spellings(tmp_path, splits):
    write(tmp_path, *(f"{split}/{name}/0.png" for split in splits for name in ("cat", "dog")))
    found = locate(tmp_path)
    assert found.train.labels == found.test.labels == ["cat", "dog"]
    assert splits[1] in found.test.names[0]


@pytest.mark.parametrize("names", [["freight_train", "steam_train"], ["-1", "0", "1"]])
def test_class_folders_that_look_special_stay_classes(tmp_path, names):
    write(tmp_path, *(f"{name}/0.png" for name in names))
    assert locate(tmp_path).train.labels == names


def test_a_split_column_is_obeyed_or_refused_but_never_ignored(tmp_path):
    write(tmp_path, "0.png")
    table, rows = tmp_path / "table.csv", "path,label,partition\n0.png,a,train\n0.png,b,dev\n0.png,c,test\n"
    table.write_text(rows)
    found = locate(table)
    assert (found.train.labels, found.val.labels, found.test.labels) == (["a"], ["b"], ["c"])
    table.write_text(rows.replace("dev", "extra"))
    with pytest.raises(InputError, match=r"unknown splits \(extra"):
        locate(table)
