import csv
import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import safeaug
from safeaug import InputError
from safeaug.cli import app
from safeaug.text import chain
from safeaug.text.differences import differences
from safeaug.text.read import locate

REVIEWS = pd.DataFrame(
    [
        ("007", "=A fine Film, I think", "good", "train"),
        ("008", "", "bad", "train"),
        ("009", "Nobody has read this one", "", "train"),
        ("010", 'A "dull"\nand slow Film', "bad", "train"),
        ("011", "Held out for the test", "bad", "test"),
        ("012", "'-Not my cup of thé 😀", "bad", "train"),
    ],
    columns=["id", "review", "label", "split"],
)
CATS = ["the cat sang", "the wug sang", "the cat daxed"]
PAIRS = 'walk\tW\njump\tJ\nwalk twice\t"W" W W\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    REVIEWS.to_csv("reviews.csv", index=False)
    (tmp_path / "cats.txt").write_text("\n".join(CATS))
    (tmp_path / "tags.conll").write_text("a\tO\n")
    (tmp_path / "pairs.tsv.gz").write_bytes(gzip.compress(PAIRS.encode()))
    return tmp_path


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_copies_read_back_with_their_labels_and_origins(kind):
    path = safeaug.augment("reviews.csv", policy="lowercase", copies=2, originals=True, out=f"out.{kind}")
    before, after = locate("reviews.csv").train, locate(path).train
    texts = before.cells["text"].tolist()
    assert after.cells["text"].tolist() == texts + [text.lower() for text in texts] * 2
    assert (after.labels, after.names) == (before.labels * 3, ["007", "010", "012"] * 3)
    assert after.origins == ["", "", "", *"012012"]


def test_a_text_is_never_a_formula():
    header, first, *_ = rows(safeaug.augment("reviews.csv", policy="none", out="out.csv"))
    assert header == [*REVIEWS, "safeaug_origin"]
    assert first == ["007", "'=A fine Film, I think", "good", "train", "0"]


def test_a_file_a_list_and_the_policy_itself_give_the_same_copies():
    policy = chain("typo", magnitude=0.5, protect="wug")
    expected = [text for view in range(2) for text in policy(CATS, seed=3, view=view)]
    for number, data in enumerate(["cats.txt", CATS]):
        path = safeaug.augment(
            data, policy=chain("typo", magnitude=0.5), protect="wug", copies=2, seed=3, out=f"{number}.txt"
        )
        assert path.read_text().splitlines() == expected
    assert len(set(expected)) == 6


def test_a_preview_marks_edits_and_cannot_drive_a_terminal():
    shown = safeaug.preview(
        (["A fine \x1b[2J film", "a dull one, too"], ["good", "bad"]), policy="lowercase"
    ).read_text()
    assert shown.startswith("row 0 (good)\n  A fine  [2J film\n  [-A-]{+a+} fine ")
    assert "\x1b" not in shown and shown.count("(unchanged)") == 3


@given(st.text("ab c.\n", max_size=30), st.text("ab c.\n", max_size=30), st.sampled_from([1, 90]))
def test_differences_spell_both_texts(before, after, times):
    parts = differences(before * times, after * times)
    assert "".join(text for kind, text in parts if kind != "added") == before * times
    assert "".join(text for kind, text in parts if kind != "removed") == after * times


def test_differences_in_a_long_text_are_the_edits_alone():
    words = [f"w{at}" for at in np.random.default_rng(0).integers(500, size=20_000)]
    parts = differences(" ".join(words), " ".join(word for at, word in enumerate(words) if at % 50 != 25))
    assert [text.strip() for kind, text in parts if kind != "same"] == words[25::50]


def test_geca_keeps_the_form_of_a_file_of_bare_pairs(folder):
    result = CliRunner().invoke(app, "augment pairs.tsv.gz --policy geca:spans=2,limit=9 --originals --out out.tsv")
    assert result.exit_code == 0
    assert (folder / "out.tsv").read_text() == PAIRS + 'jump twice\t"W" J J\n'


@pytest.mark.parametrize("names", [["input", "output"], ["source", "target"], ["say", "do"]])
def test_geca_finds_pairs_under_a_header(names):
    pd.DataFrame([("walk", "W"), ("jump", "J"), ("walk twice", "W W")], columns=names).to_csv("in.csv", index=False)
    assert rows(safeaug.augment("in.csv", policy="geca", out="out.csv")) == [names, ["jump twice", "J J"]]


def test_geca_takes_sentences_and_pairs_from_anywhere():
    pd.DataFrame({"line": CATS}).to_parquet("cats.parquet")
    for number, data in enumerate(["cats.txt", "cats.parquet", CATS]):
        assert safeaug.augment(data, policy="geca", out=f"{number}.txt").read_text() == "the wug daxed\n"
    pairs = [(text, text.upper()) for text in CATS]
    assert safeaug.augment(pairs, policy="geca", out="pairs.txt").read_text() == "the wug daxed\tTHE WUG DAXED\n"
    assert "the wug [-sang-]{+daxed+}" in safeaug.preview(CATS, policy="geca").read_text()


def test_geca_recombines_inside_each_class_and_names_both_sources():
    table = pd.DataFrame({"text": ["a cat slept", *CATS], "label": ["very calm"] + ["very loud"] * 3})
    assert rows(safeaug.augment(table, policy="geca", out="out.csv"))[1:] == [["the wug daxed", "very loud", "2+3"]]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx", "txt"])
def test_geca_says_when_it_finds_nothing(kind):
    assert safeaug.augment(CATS[:2], policy="geca", out=f"out.{kind}", notes=(notes := [])).exists()
    assert "nothing new" in notes[-1]


def test_originals_come_first_for_rows_and_images_too(digits):
    images, X = digits[0][:4], np.arange(12.0).reshape(6, 2)
    made = np.load(safeaug.augment(images, policy=safeaug.image.chain("hflip"), originals=True, out="out.npz"))
    np.testing.assert_array_equal(made["x"][..., 0], np.concatenate([images, images[:, :, ::-1]]))
    assert len(list(safeaug.augment(images, policy="none", originals=True, out="pictures").glob("*.png"))) == 8
    made = pd.read_csv(safeaug.augment(X, policy=safeaug.table.chain("noise"), originals=True, out="out.csv"))
    np.testing.assert_array_equal(made.iloc[:6, :2], X)
    assert made["safeaug_origin"].isna().tolist() == [True] * 6 + [False] * 6


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ("reviews.csv", {"out": "new/out.txt"}, "no place for the labels"),
        ("reviews.csv", {"out": "out.csv.gz"}, "out.csv.gz; end its name"),
        (["word " * 7000, "a b c"], {"out": "out.xlsx"}, "at most 32,767"),
        ("tags.conll", {}, ".conll, .conllu"),
        ("tags.conll", {"out": "out.conll", "target": "tag"}, "no names"),
        ("tags.conll", {"policy": "geca"}, "does not keep tags"),
        ("cats.txt", {"policy": "geca:windw=2"}, "did you mean 'window'"),
        ("cats.txt", {"policy": "geca:limit=lots"}, "whole number"),
        ("cats.txt", {"policy": "geca", "copies": 2}, "--copies"),
        ("cats.txt", {"policy": "geca", "protect": "cat"}, "--protect"),
        ("absent.tsv", {"policy": "geca"}, "absent.tsv"),
        (np.zeros((3, 8, 8)), {"policy": "geca"}, "table"),
    ],
)
def test_an_impossible_request_is_refused_and_leaves_nothing(folder, data, options, words):
    before = sorted(folder.iterdir())
    with pytest.raises(InputError, match=words):
        safeaug.augment(data, **{"policy": "none", "out": "out.csv", **options})
    assert sorted(folder.iterdir()) == before


@pytest.mark.parametrize(
    ("name", "content", "policy", "out", "message"),
    [
        ("a.csv", "text,stars,day\nthe food was fine,5,x\nthe wine was bad,1,y\n", "geca", "b.csv", "use --target"),
        ("a.txt", "the food was fine\tgood\nthe wine was sour\tbad\n", "swap", "b.txt", "name it .tsv or .conll"),
        ("a.txt", "EU NNP B-ORG\nrejects VBZ O\n\nIt PRP O\n", "lowercase", "b.txt", "name it .tsv or .conll"),
        ("a.txt", "walk\tW\njump\tJ\nbad line\nwalk twice\tW W\n", "geca", "b.txt", "but not 'bad line'"),
        ("a.csv", "text,mood\nthe food was fine,good\nthe wine was sour,bad\n", "swap", "b.txt", "has no place for"),
        ("a.csv", "the food was fine,good\nthe wine was sour,bad\n", "trivial", "b.csv", "looks like an example"),
        ("a.csv", "the food was fine,good\nthe wine was sour,bad\n", "eda", "b.csv", "add a header"),
        ("a.bio", "O\twho\nB-ACTOR\tBruce\n", "lowercase", "b.bio", "put the tokens first"),
    ],
)
def test_labels_are_never_edited_or_dropped_in_silence(name, content, policy, out, message):
    Path(name).write_text(content)
    with pytest.raises(safeaug.InputError, match=message):
        safeaug.augment(name, policy=policy, out=out)


@pytest.mark.parametrize("after", ["{} O", "{} B-NP"])
def test_an_entity_stays_whole_whatever_column_follows(after):
    rows = [("Angela", "B-PER"), ("Merkel", "I-PER"), *((word, "O") for word in ("spoke", "very", "briefly", "today"))]
    lines = [f"{word} {after.format(tag)}" for word, tag in rows]
    Path("a.conll").write_text("\n".join([*lines, "", "Bank B-ORG B-LOC" if "O" in after else "It O O"]))
    copies = safeaug.augment("a.conll", policy="swap:1,delete:0.2", copies=9, out="b.conll").read_text().split("\n\n")
    assert all(one.startswith("\n".join(lines[:2])) and one != "\n".join(lines) for one in copies[:-1:2])


def test_json_lines_and_parquet_keep_the_types_of_other_columns():
    records = [
        {"text": f"a fine film {at}", "label": bool(at), "idx": at, "tags": ["a", "b"], "more": {"x": 1.5}, "code": "7"}
        for at in range(2)
    ]
    Path("a.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    safeaug.augment("a.jsonl", policy="none", out="b.parquet")
    for source in ("a.jsonl", "b.parquet"):
        lines = safeaug.augment(source, policy="none", out=f"{source}.jsonl").read_text().splitlines()
        assert list(map(json.loads, lines)) == [{**one, "safeaug_origin": at} for at, one in enumerate(records)]
