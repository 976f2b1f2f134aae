import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeaug.core.errors import InputError
from safeaug.image.read import locate, locate_inputs
from safeaug.image.read.source import join
from safeaug.table.files import read_table

CLEAN = "path,label\nimg/1.png,NA\nimg/2.png,\nimg/3.png,007\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "img").mkdir()
    for number in "123":
        (tmp_path / f"img/{number}.png").touch()

    def write(text, name="data.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def assert_clean(path):
    found = locate(path)
    assert found.train.labels == ["NA", "007"]
    assert found.train.paths == [path.parent / "img/1.png", path.parent / "img/3.png"]
    assert found.unlabeled.paths == [path.parent / "img/2.png"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        *(CLEAN.replace(",", separator) for separator in [";", "\t", "|", " , "]),
        CLEAN.replace("path,label", "File Name,LABEL"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",\n", "\n"),
        CLEAN.replace("/", "\\"),
        "My photos\n\n" + CLEAN,
        "Photos, May\n" + CLEAN,
        "Photos, May\n" + CLEAN.replace(",", ";"),
        "Photos,\nExported:,May\n,\n" + CLEAN,
        ",file,breed\n0,img/1.png,NA\n1,img/2.png,\n2,img/3.png,007\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(table, text):
    assert_clean(table(text))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.CSV.gz", lambda frame, path: path.write_bytes(gzip.compress(CLEAN.encode()))),
        ("a.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("a.parquet", lambda frame, path: frame.to_parquet(path)),
        ("a.xlsx", lambda frame, path: frame.to_excel(path, startrow=2, startcol=1, index=False)),
    ],
)
def test_every_kind_of_table_file_reads_alike(table, name, save):
    frame = pd.DataFrame({"path": ["img/1.png", "img/2.png", "img/3.png"], "label": ["NA", None, "007"]})
    save(frame, path := table("", name))
    assert_clean(path)


def test_whole_floats_are_integer_classes(table):
    assert locate(table("path,y\nimg/1.png,3.0\nimg/2.png,\nimg/3.png,3\n")).train.labels == ["3", "3"]


def test_names_that_look_alike_stay_apart_with_a_note(table):
    found = locate(table("path,label\nimg/1.png,Dog\nimg/2.png,dog.\nimg/3.png,cat\n"))
    assert found.train.labels == ["Dog", "dog.", "cat"]
    assert found.notes[0].endswith(": Dog / dog..")


def test_the_target_is_found_in_any_letter_case(table):
    assert locate(table("path,label,Breed\nimg/1.png,dog,pug\n"), target="breed").train.labels == ["pug"]
    with pytest.raises(InputError, match="did you mean 'label'"):
        locate(table(CLEAN), target="lable")


def test_a_split_column_keeps_test_rows_out_of_training(table):
    path = table("path,breed,split\nimg/3.png,a,train\nimg/1.png,b,Test\nimg/2.png,c,train\n")
    found = locate(path)
    assert (found.train.labels, found.test.labels) == (["a", "c"], ["b"])
    assert [file.stem for file in locate_inputs(path).paths] == ["3", "1", "2"]
    assert [file.stem for file in locate_inputs(path, skip_test=True).paths] == ["3", "2"]


def test_inputs_need_no_label_column(table):
    assert len(locate_inputs(table("path,a,b\nimg/1.png,1,2\n"))) == 1
    assert len(locate(table("path\nimg/1.png\nimg/2.png\n")).unlabeled) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("path,breed,colour\nimg/1.png,a,b\n", "breed, colour; use --target"),
        ("left,right,label\nimg/1.png,img/2.png,a\n", r"\(left, right\)"),
        ("text,label\nhello,a\n", "holds image paths"),
        ("img/1.png,a\nimg/2.png,b\n", "no header"),
        ("path,label\n", "no rows"),
        ("path,label,label\nimg/1.png,a,b\n", "more than one column named label"),
        ("path,label\nimg/1.png,0.5\n", "one is 0.5"),
        (CLEAN + "img/9.png,a\n,b\n", r"img/9.png \(row 5\), an empty cell \(row 6\)"),
        (CLEAN + "img/1.png,a,b\n", "more cells .* row 5"),
        (CLEAN + 'img/1.png,"a\nimg/2.png,b\n', "quote"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(table, text, words):
    with pytest.raises(InputError, match=words):
        locate(table(text))


def test_a_title_is_dropped_from_a_table_of_any_content(table):
    frame = read_table(table("Survey, May\n\nage,town,score\n31,Oslo,\n45,Lima,2\n"))
    assert frame.to_dict("index") == {
        4: {"age": "31", "town": "Oslo", "score": ""},
        5: {"age": "45", "town": "Lima", "score": "2"},
    }


cells = st.text('aé1.,;|"\n ').map(lambda text: f"<{text}>")


@given(st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1), st.sampled_from(",;\t|"))
def test_cells_survive_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["a", "b"], *rows])
    assert read_table(path).to_numpy().tolist() == rows


def test_groups_follow_their_images(table):
    path = table("path,breed,Owner\nimg/1.png,a,Ann\nimg/2.png,,Bo\nimg/3.png,b,\n")
    found = locate(path, group="owner")
    assert (found.train.labels, found.train.groups, found.unlabeled.groups) == (["a", "b"], ["Ann", ""], ["Bo"])
    assert join([found.unlabeled, locate_inputs(path)]).groups == ["Bo", "", "", ""]
    for data in (path.parent / "img", np.zeros((2, 4, 4), np.uint8)):
        with pytest.raises(InputError, match="not a table"):
            locate(data, group="owner")
