"""Whatever its bytes, a file gives a result or an InputError."""

import gzip
import json
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeaug import InputError, Policy, image, table, text
from safeaug.image.read import choose_format, decode, locate
from safeaug.jobs.modalities import TABLE
from safeaug.jobs.recognising import modality_of
from safeaug.table.schema import Schema
from safeaug.table.targets import Target
from safeaug.text.conll import read_conll, write_conll

MANY = settings(max_examples=150)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@st.composite
def damaged(draw, contents):
    """One of `contents` with up to two stretches replaced, or else any bytes."""
    data = draw(st.one_of(contents, contents, contents, st.binary()))
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(st.binary(max_size=2)) + data[start + draw(st.integers(0, 3)) :]
    return data


def joined(separators, parts, **sizes):
    return st.builds(str.join, st.sampled_from(separators), st.lists(parts, **sizes))


@st.composite
def idx(draw, dimensions):
    code, size = draw(st.sampled_from([(8, 1), (9, 1), (11, 2), (12, 4), (13, 4), (14, 8)]))
    shape = [2, *draw(st.lists(st.integers(0, 4), min_size=dimensions - 1, max_size=dimensions + 1))]
    length = size * int(np.prod(shape))
    values = draw(st.just(bytes(length)) | st.binary(min_size=length, max_size=length))
    return struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape) + values


@MANY
@given(images=idx(3) | damaged(idx(3)), labels=idx(1) | damaged(idx(1)))
def test_idx_files(folder, images, labels):
    (folder / "a-images-idx3-ubyte").write_bytes(images)
    (folder / "a-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    with suppress(InputError), pytest.MonkeyPatch.context() as patch:
        patch.setattr("safeaug.core.stream.room", lambda: 0)  # A damaged header must not reserve the disk.
        found = locate(folder / "a-images-idx3-ubyte")
        source = found.train or found.unlabeled
        assert decode(source, choose_format(source, longest=4)).dtype == np.uint8


conll_cells = st.sampled_from(
    ["a", "1", "2", "1-2", "O", "B-PER", "I-NP", "#", "# text =", "-DOCSTART-", "_", "\xa0", ""]
)
conll = st.integers(1, 10).flatmap(
    lambda width: joined(
        ["\n", "\r\n", "\n\n"], joined("\t\t ", conll_cells, min_size=width, max_size=width), max_size=5
    )
)


@MANY
@given(data=damaged(conll.map(str.encode)), name=st.sampled_from(["a.conll"] * 5 + ["a.conll.gz"]))
def test_conll_files(folder, data, name):
    (folder / name).write_bytes(data)
    with suppress(InputError):
        sentences = read_conll(folder / name)
        assert sentences and all(len(one.tokens) == len(one.tags) == len(one.marks) for one in sentences)
        write_conll(sentences, folder / "out.conll")


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from([10**400, "noise"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=5,
)
POLICIES = [
    image.chain("rotate", "cutout"),
    table.trivial_augment(),
    text.with_words(text.chain("tfidf"), protect="not", corpus=["a b", "b c"]),
]


@st.composite
def policies(draw):
    """A policy file in which one value, at any depth, is replaced."""
    node = stored = json.loads(draw(st.sampled_from(POLICIES)).to_json())
    while True:
        key = draw(st.sampled_from(list(node)[::-1] if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or not node[key] or not draw(st.integers(0, 4)):
            node[key] = draw(json_values)
            return json.dumps(stored).encode()
        node = node[key]


@MANY
@given(data=policies() | damaged(policies()))
def test_policy_files(folder, data):
    (folder / "policy.json").write_bytes(data)
    try:
        policy = Policy.load(folder / "policy.json")
    except InputError:
        return
    policy.sampler.draw(3, seed=0)
    assert Policy.from_dict(json.loads(policy.to_json())).stages == policy.stages


WORDS = [
    "1",
    "2.5",
    "1,234",
    "-",
    "",
    "5%",
    "1e999",
    "2024-13-01",
    "31/01/2024",
    "yes",
    "test",
    "a b c d",
    "a.png",
    '"',
]
NAMES = ["kg", "town", "id", "split", "text", "", " kg", "safeaug_origin"]
delimited = st.integers(1, 3).flatmap(
    lambda width: st.builds(
        lambda mark, names, rows: "\n".join(map(mark.join, [["label", *names], *rows])),
        st.sampled_from(",;\t"),
        st.lists(st.sampled_from(NAMES), min_size=width, max_size=width),
        st.lists(st.lists(st.sampled_from(WORDS), min_size=width + 1, max_size=width + 1), min_size=2, max_size=5),
    )
)
cells = json_values | st.sampled_from([*WORDS, "\ud83d"])
records = st.fixed_dictionaries({"label": cells, "kg": cells}, optional=dict.fromkeys(NAMES[2:], cells))


@pytest.mark.parametrize(
    ("name", "contents"),
    [("a.csv", delimited), ("a.jsonl", joined("\n", records.map(json.dumps), min_size=2, max_size=4))],
)
@settings(max_examples=100)
@given(data=st.data())
def test_table_files(folder, name, contents, data):
    (folder / name).write_bytes(data.draw(contents.map(str.encode) | damaged(contents.map(str.encode))))
    with suppress(InputError):
        modality = modality_of(folder / name)
        rows = modality.locate(folder / name, None).train
        if modality is TABLE and rows is not None:
            schema = Schema.infer(rows.cells, [])
            assert np.isfinite(schema.features(schema.values(rows.cells))).all()
            Target.infer(rows.labels, "auto", [])
