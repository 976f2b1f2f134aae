"""PyTorch's and Hugging Face's datasets, and DataFrames of images, read as their arrays would be."""

import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sentences import sentences
from sklearn.datasets import load_wine
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

import safeaug
from safeaug import InputError
from safeaug.image.read import choose_format, decode, locate, locate_inputs
from safeaug.jobs.recognising import modality_of
from safeaug.table.labels import as_values

PIXELS = np.random.default_rng(0).integers(256, size=(6, 5, 7, 3), dtype=np.uint8)
PICTURES = list(map(Image.fromarray, PIXELS))
TENSORS = torch.from_numpy(PIXELS).permute(0, 3, 1, 2)
LABELS = [0, 0, 0, 1, 1, 1]
NAMES = ["cat"] * 3 + ["dog"] * 3


class Listed(Dataset):
    def __init__(self, examples, **attributes):
        self.examples = list(examples)
        vars(self).update(attributes)

    def __len__(self):
        return len(self.examples)

    def __getitem__(self, row):
        return self.examples[row]


def hub_images(labels=LABELS):
    features = datasets.Features({"img": datasets.Image(), "label": datasets.ClassLabel(names=["cat", "dog"])})
    return datasets.Dataset.from_dict({"img": PICTURES, "label": labels}, features=features)


def pixels(source):
    return decode(source, choose_format(source, longest=100))


def found(data, target=None):
    return modality_of(data, target=target).locate(data, target)


@pytest.fixture
def folder(tmp_path):
    for row, (picture, name) in enumerate(zip(PICTURES, NAMES, strict=True)):
        (tmp_path / name).mkdir(exist_ok=True)
        picture.save(tmp_path / name / f"{row}.png")
    return tmp_path


@pytest.mark.parametrize(
    "make",
    [
        lambda: TensorDataset(TENSORS, torch.tensor(LABELS)),
        lambda: TensorDataset(TENSORS / 255, torch.eye(2)[LABELS]),
        lambda: Listed(zip(PICTURES, LABELS, strict=True)),
        lambda: Listed(zip(PICTURES, LABELS, strict=True), classes=["crane", "crane"]),
        lambda: Listed(zip(PICTURES, LABELS, strict=True), classes=["a", "b"], target_transform=abs),
        lambda: Listed({"id": 7, "pixel_values": x / 255, "labels": y} for x, y in zip(TENSORS, LABELS, strict=True)),
        lambda: datasets.Dataset.from_dict({"image": PICTURES, "label": LABELS}),
        lambda: datasets.Dataset.from_dict({"image": PIXELS.tolist(), "label": LABELS}),
        lambda: pd.DataFrame({"photo": PICTURES, "digit": LABELS}),
    ],
)
def test_numbered_images_read_as_their_array_does(make):
    train = found(make()).train
    assert np.array_equal(pixels(train), PIXELS) and train.labels == list("000111") and train.numbered
    assert np.array_equal(pixels(locate_inputs(make())), PIXELS)


@pytest.mark.parametrize(
    "make",
    [
        ImageFolder,
        lambda folder: ImageFolder(folder, transforms.ToTensor()),
        lambda folder: Subset(Subset(ImageFolder(folder), [3, 4, 5, 0, 1, 2]), [3, 4, 5, 0, 1, 2]),
        lambda folder: pd.DataFrame({"file": sorted(folder.glob("*/*")), "label": NAMES}, index=[9] * 6),
        lambda folder: hub_images(),
        lambda folder: hub_images().select([3, 4, 5, 0, 1, 2]).sort("label").with_transform(lambda batch: 1 / 0),
        lambda folder: datasets.Dataset.from_dict(
            {"image": list(map(str, sorted(folder.glob("*/*")))), "label": NAMES}
        ).cast_column("image", datasets.Image()),
    ],
)
def test_classes_go_by_their_names(folder, make):
    catalogue = found(make(folder))
    assert np.array_equal(pixels(catalogue.train), PIXELS) and catalogue.train.labels == NAMES and not catalogue.notes


def test_boolean_labels_of_images_are_known_as_such():
    train = found(TensorDataset(TENSORS, torch.tensor(LABELS).bool())).train
    assert train.numbered and as_values(train.labels).tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("data", [(torch.eye(2), torch.tensor([3, 4])), Listed([([1.0, 0], 3), ([0, 1], 4)])])
def test_rows_may_be_tensors_or_lists(data):
    train = found(data).train
    assert (train.cells.to_numpy().tolist(), train.labels) == ([[1, 0], [0, 1]], ["3", "4"])


def test_a_projects_own_module_named_datasets_is_not_hugging_faces(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", torch.utils.data)
    assert len(found(TensorDataset(TENSORS, torch.tensor(LABELS))).train) == 6


def test_a_plain_image_folder_is_not_loaded_whole(folder):
    assert locate(ImageFolder(folder)).train.paths == sorted(folder.glob("*/*"))


def test_a_parquet_file_may_hold_the_images_themselves(tmp_path):
    hub_images().to_parquet(tmp_path / "train.parquet")
    assert np.array_equal(pixels(found(tmp_path / "train.parquet").train), PIXELS)


def test_the_splits_of_a_dataset_dict_are_kept_and_hidden_labels_are_none():
    hidden = hub_images([-1] * 6)
    splits = {"train": hub_images([0, -1, 0, 1, 1, 1]), "validation": hub_images(), "test": hidden}
    data = datasets.DatasetDict(splits | {"unsupervised": hidden.remove_columns("label")})
    catalogue = found(data)
    assert (len(catalogue.train), catalogue.val.labels, catalogue.test, len(catalogue.unlabeled)) == (5, NAMES, None, 7)
    assert len(locate_inputs(data, skip_test=True)) == 18


def test_a_random_transform_earns_a_note(folder):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        assert "at random" in locate(ImageFolder(folder, transforms.RandomCrop(4))).notes[0]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: TensorDataset(TENSORS / 127.5 - 1, torch.tensor(LABELS)), "undo any normalisation"),
        (lambda: TensorDataset(TENSORS.float(), torch.tensor(LABELS)), "divide by 255"),
        (lambda: TensorDataset(TENSORS, torch.ones(6, 2)), "not one-hot"),
        (lambda: TensorDataset(TENSORS, TENSORS, TENSORS), r"make it \(input, label\)"),
        (lambda: TensorDataset(TENSORS[:0]), "empty"),
        (lambda: DataLoader(TensorDataset(TENSORS)), "give its dataset"),
        (lambda: hub_images().to_iterable_dataset(), "may never end"),
        (lambda: {"train": hub_images(), "spare": hub_images()}, "'spare'"),
        (lambda: Listed([{"input_ids": torch.arange(3)}]), "give the texts"),
        (lambda: Listed([(torch.zeros(3, 1000, 1000, dtype=torch.uint8), 0)] * 6000), "more than 16 GiB"),
    ],
)
def test_a_dataset_that_would_be_misread_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        found(make())


def test_texts_are_found_beside_their_tokens():
    frame = sentences(20)
    hub = datasets.Dataset.from_pandas(frame.assign(input_ids=[list(range(99))] * 20)).class_encode_column("label")
    for data in (hub, Listed(zip(frame.text, frame.label, strict=True))):
        train = found(data).train
        assert (train.cells.text.tolist(), train.labels) == (frame.text.tolist(), frame.label.tolist())


@pytest.mark.parametrize(
    ("labels", "unlabeled"), [([0, 2, -1], 1), ([1, 1, -1], 0), ([0.5, 0, -1], 0), ([-2, 0, -1], 0)]
)
def test_minus_one_is_unlabeled_only_below_numbered_classes(labels, unlabeled):
    sheet = found(datasets.Dataset.from_dict({"kg": [1.0, 2.0, 3.0], "label": labels}))
    assert (len(sheet.train), len(sheet.notes)) == (3 - unlabeled, unlabeled)


def test_minus_one_beside_zero_and_one_is_ambiguous():
    with pytest.raises(InputError, match="-1 could be a class"):
        found(datasets.Dataset.from_dict({"kg": [1.0, 2.0, 3.0], "label": [0, 1, -1]}))


def test_a_fit_on_datasets_of_vectors_is_the_fit_on_their_arrays(tmp_path):
    X, y = load_wine(return_X_y=True)

    def torch_set(rows, labelled=True):
        return TensorDataset(*map(torch.from_numpy, (X[rows], y[rows])[: 1 + labelled]))

    def hub_set(rows, labelled=True):
        return datasets.Dataset.from_dict({"x": X[rows], "label": y[rows] if labelled else np.full(len(y[rows]), -1)})

    train, pool, test = (slice(start, None, 3) for start in range(3))
    options = {"ops": "noise", "method": "plain"}
    plain = safeaug.fit((X[train], y[train]), unlabeled=X[pool], out=tmp_path / "plain", **options)
    for make in (torch_set, hub_set):
        run = safeaug.fit(make(train), unlabeled=make(pool, False), out=tmp_path / make.__name__, **options)
        assert run.predict(make(test)).tolist() == run.predict(X[test]).tolist() == plain.predict(X[test]).tolist()
        assert safeaug.evaluate(run, make(test))["error"] == np.mean(plain.predict(X[test]) != y[test])


def test_reading_other_data_imports_neither_library():
    script = """
import sys, numpy, pandas
from safeaug.jobs.recognising import modality_of
for data in [(numpy.zeros((2, 4, 4)), [0, 1]), pandas.DataFrame({"kg": [1, 2], "y": [0, 1]})]:
    modality_of(data).locate(data, None)
assert not {"torch", "datasets"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
