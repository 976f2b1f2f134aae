"""Images too many for memory give what they would give in memory. Here, many is more than 100 kB."""

import gzip
import re
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import safeaug
from safeaug.core import stream
from safeaug.core.errors import InputError
from safeaug.image.read import ImageFormat, decode, locate, locate_inputs

IMAGES = np.random.default_rng(0).integers(0, 256, (1000, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(1000) % 3


@pytest.fixture(autouse=True, scope="module")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "LARGE", 100_000)
        patch.setenv("SAFEAUG_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@given(st.lists(st.integers(-1000, 999), max_size=80), st.slices(1000))
def test_selecting_and_joining_give_what_numpy_does(rows, part):
    rows = np.array(rows, dtype=int)
    ours = stream.concatenate([stream.select(IMAGES, LABELS == 1), IMAGES[:5], stream.select(IMAGES, part), IMAGES])
    theirs = np.concatenate([IMAGES[LABELS == 1], IMAGES[:5], IMAGES[part], IMAGES])
    assert isinstance(ours, stream.Stream) and ours.shape == theirs.shape
    assert np.array_equal(ours[rows], theirs[rows]) and np.array_equal(ours[-7], theirs[-7])
    assert np.array_equal(list(ours[part]), list(theirs[part]))


def write_idx(path):
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(struct.pack(">HBB4I", 0, 8, 4, *IMAGES.shape) + IMAGES.tobytes())


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", lambda path: np.save(path, IMAGES)),
        ("channels-first.npy", lambda path: np.save(path, IMAGES.transpose(0, 3, 1, 2).copy())),
        ("floats.npy", lambda path: np.save(path, IMAGES / np.float32(255))),
        ("a.npz", lambda path: np.savez(path, x_train=IMAGES[:600], x_val=np.asfortranarray(IMAGES[600:]))),
        ("packed.npz", lambda path: np.savez_compressed(path, x=np.asfortranarray(IMAGES))),
        ("train-images-idx4-ubyte.gz", write_idx),
    ],
)
def test_a_large_file_is_read_without_being_held_in_memory(tmp_path, cache, name, write):
    write(tmp_path / name)
    tracemalloc.start()
    try:
        images = decode(locate_inputs(tmp_path / name).take(np.arange(1, 1000)), ImageFormat(32, 32, 3))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < IMAGES.nbytes / 3
    assert np.array_equal(images, IMAGES[1:])
    assert list(cache.iterdir()) == []


def test_a_large_array_that_is_cut_short_or_pickled_is_refused(tmp_path):
    np.savez(tmp_path / "objects.npz", x=np.array([bytes(200_000), None], dtype=object))
    with pytest.raises(InputError, match="pickled"):
        locate(tmp_path / "objects.npz")
    np.savez(tmp_path / "short.npz", x=IMAGES, y=LABELS)
    (tmp_path / "short.npz").write_bytes((tmp_path / "short.npz").read_bytes().replace(b"(1000, 32", b"(1001, 32", 1))
    with pytest.raises(InputError, match="cut short"):
        locate(tmp_path / "short.npz")


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SAFEAUG_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(InputError, match=r"cannot be written .* set SAFEAUG_CACHE"):
        stream.allocate((200_000,))


def test_augment_writes_the_same_copies(tmp_path, monkeypatch):
    options = {"policy": "trivial", "copies": 2, "originals": True}
    streamed = safeaug.augment((IMAGES[:100], LABELS[:100]), out=tmp_path / "streamed.npz", **options)
    monkeypatch.setattr(stream, "LARGE", 2**30)
    whole = safeaug.augment((IMAGES[:100], LABELS[:100]), out=tmp_path / "whole.npz", **options)
    assert np.array_equal(np.load(streamed)["x"], np.load(whole)["x"])


def test_fit_trains_the_same_weights_and_never_copies_a_stream(brief, digits, tmp_path, monkeypatch):
    images, labels = digits
    data = {"data": (images[:600], labels[:600]), "unlabeled": images[550:1200], "test": (images[1200:], labels[1200:])}
    with monkeypatch.context() as patch:
        patch.setattr(stream, "LARGE", 20_000)
        patch.setattr("safeaug.train.loop._SCORED_VALUES", 20_000)
        patch.setattr(stream.Stream, "__array__", lambda *_, **__: pytest.fail("a stream was copied"))
        streamed = safeaug.fit(**data, ops="translate", model="small", budget="1h", out=tmp_path / "streamed")
        patch.setattr(stream, "LARGE", 2**30)
        whole = safeaug.fit(**data, repeat=streamed.path, out=tmp_path / "whole")
    assert streamed.result["data"]["unlabeled"] == 600
    assert (streamed.path / "model.safetensors").read_bytes() == (whole.path / "model.safetensors").read_bytes()


def test_a_stream_is_attacked_as_its_images_would_be():
    torch.manual_seed(0)
    model, rows = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3072, 3)), np.arange(100, 0, -1)
    streamed, labels = stream.select(IMAGES, rows), safeaug.train.pseudo_label(model, IMAGES[rows]).targets
    errors = [safeaug.train.robust_error(model, one, labels, 0.003, steps=2) for one in (streamed, IMAGES[rows])]
    assert isinstance(streamed, stream.Stream) and 0 < errors[0] == errors[1] < 1


def test_the_manuals_examples_learn_and_pack_a_folder(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "scale.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)), names := {})
    assert (safeaug.train.pseudo_label(names["model"], names["images"]).targets == names["digits"].target).mean() > 0.7
    folder = safeaug.augment((IMAGES[:60], LABELS[:60]), policy="none", out=tmp_path / "folder")
    names["pack"](folder, tmp_path / "packed.npz", side=32)
    assert np.array_equal(locate(tmp_path / "packed.npz").train.items[:20], IMAGES[:60:3])
