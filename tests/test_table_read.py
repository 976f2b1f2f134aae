import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_diabetes, load_wine

from safeaug.core.errors import InputError
from safeaug.jobs.recognising import modality_of
from safeaug.table.read import holds_rows, locate, locate_inputs
from safeaug.table.rows import join
from safeaug.table.schema import Schema
from safeaug.table.targets import Target

CLEAN = "id,kg,town,label\na,1234.5,Oslo,1.5\nb,,Lima,\nc,-2,Oslo,3\n"
X = np.arange(12.0).reshape(4, 3) / 7


def assert_clean(data):
    assert modality_of(data).name == "table"
    sheet = locate(data)
    assert sheet.train.cells.to_dict("list") == {"kg": [1234.5, -2], "town": ["Oslo", "Oslo"]}
    assert (sheet.train.names, sheet.train.labels, sheet.unlabeled.names) == (["a", "c"], ["1.5", "3"], ["b"])
    assert (sheet.target, sheet.numbered, sheet.unlabeled.labels) == ("label", False, None)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Weights\n\n" + CLEAN,
        "Weights, May\nOslo, Lima\nkg, net\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-2", "($2.00)"),
        CLEAN.replace("1234.5", "1\u202f234.5 €").replace("-2", "−2").replace(",3", ",3.0"),
        CLEAN.replace("1.5", "150%").replace(",3", ",300%").replace("-2", "2-"),
        *(CLEAN.replace(",,Lima,", f",{marker},Lima,{marker}") for marker in ["NA", "n/a", "NULL", "?", "-", "NaN"]),
        CLEAN + "Total,1232.5,,4.5\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(table, text):
    assert_clean(table(text))


@pytest.mark.parametrize("kind", ["frame", "jsonl", "parquet", "xlsx"])
def test_every_kind_of_table_reads_alike(table, tmp_path, kind):
    frame, path = pd.read_csv(table(CLEAN)), tmp_path / f"a.{kind}"
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    assert_clean(frame if kind == "frame" else path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,y\n"1,234",1\n950,2\n', 1234),
        ("a,y\n1.234,1\n950,2\n", 1.234),
        ("a;y\n1,234;1\n950;2\n", 1.234),
        ("a;y\n1.234;1,5\n950;2\n", 1234),
        ("a;y\n1.234;1.5\n950;2\n", 1.234),
        ("a\ty\n1,234\t1.5\n950\t2\n", 1234),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_number(table, text, expected):
    assert locate(table(text)).train.cells["a"].tolist() == [expected, 950]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a;y\n1.234;1\n950;2\n", "'1.234' in row 2 of the column 'a' has decimals or thousands"),
        ("a\ty\n950\t1\n1,234\t2\n", "'1,234' in row 3"),
        ("a,y\n12%,1\n15,2\n", "'15' in row 3 .* no % sign"),
        ("kg,price\n1,2\n", "kg, price; use --target"),
        ("1,2.5\n3,4\n", "add a first row"),
        ("kg,label,class\n1,2,3\n", "label, class; use --target"),
        ("kg,y,split\n1,2,train\n1,2,tset\n", r"unknown splits \(tset\)"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(table, text, words):
    with pytest.raises(InputError, match=words):
        locate(table(text))


def test_images_and_their_tables_do_not_hold_rows(table, tmp_path):
    images, picture = np.zeros((4, 8, 8), np.uint8), Image.new("L", (4, 4))
    paths = table("Photos\n\npath,kg,label\nimg/1.png,2,a\n")
    others = [images, (images, [0, 1, 0, 1]), list(images[:2]), tuple(images[:2]), [picture] * 2, ["a.png", "b.png"]]
    others += [paths, table("1.png,a\n2.png,b\n", "bare.csv"), tmp_path, tmp_path / "no.csv", "", None]
    others += [pd.DataFrame({"path": ["1.png"], "kg": [2]})]
    assert {modality_of(data).name for data in others} == {"image"}
    assert all(map(holds_rows, [X, (X, [0, 1, 0, 1]), (X, X[:, :1]), (pd.DataFrame(X), pd.Series(range(4)))]))


def test_only_the_start_of_a_file_is_read_to_tell_what_it_holds(table):
    assert modality_of(table("a,y\n" + "1,2\n" * 500 + '1,"unclosed')).name == "table"


def test_splits_groups_and_ids_are_never_inputs(table):
    path = table(",Site,kg,Split,Price\n0,n,1,train,5\n1,,2,Test,6\n2,s,3,val,7\n3,s,4,test,\n4,n,5,unlabeled,9\n")
    sheet = locate(path, target="price", group="site")
    assert list(sheet.train.cells) == ["kg"]
    parts = (sheet.train, sheet.val, sheet.test, sheet.unlabeled)
    assert [(part.names, part.groups) for part in parts] == [
        (["0"], ["n"]),
        (["2"], ["s"]),
        (["1"], [""]),
        (["4"], ["n"]),
    ]
    assert sheet.target == "Price"
    assert "Did not use 1 test rows that have no label." in sheet.notes
    assert locate_inputs(path, skip_test=True).names == ["0", "2", "4"]
    assert len(locate_inputs(path)) == 5


def test_numbers_in_memory_keep_every_bit():
    sheet = locate((X, X[:, 1]))
    assert np.array_equal(Schema.infer(sheet.train.cells, []).values(X), X)
    assert np.array_equal(Target().encode(sheet.train.labels), X[:, 1])
    assert (sheet.numbered, sheet.target) == (False, None)
    assert locate((X, [1, -1, None, 0])).numbered
    assert locate((X, [1, -1, None, 0])).train.labels == ["1", "-1", "0"]
    for data, words in [(X, "give a pair"), ((X, [1, 2]), "4 rows but"), ((X[:0], []), "no rows")]:
        with pytest.raises(InputError, match=words):
            locate(data)


def test_labels_that_are_also_in_the_frame_are_no_input():
    frame = pd.DataFrame({"kg": [1, 2], "price": [3, 4], "target": [5, 6]}, index=[9, 7])
    assert list(locate((frame, frame["price"])).train.cells) == ["kg", "target"]
    assert list(locate((frame, [0, 1])).train.cells) == ["kg", "price", "target"]


@pytest.mark.parametrize(
    "row", [{"B": 2, "a": 1}, pd.Series({"b": 2, "a": 1}), np.array([1, 2]), [1, 2], [{"a": 1, "b": 2}]]
)
def test_one_row_is_an_input(row):
    schema = Schema.infer(pd.DataFrame({"a": [0, 3, 4], "b": [5, 6, 7]}), [])
    assert schema.values(locate_inputs(row).cells).tolist() == [[1, 2]]


def test_joined_rows_match_columns_by_name():
    first = locate(pd.DataFrame({"a": [1], "b": [2], "g": ["x"], "y": [0]}), group="g").train
    both = join([first, locate_inputs({"B": 4, "A": 3, "more": 5}), locate_inputs(np.array([5, 6]))]).take([2, 1, 0])
    assert both.cells.to_dict("list") == {"a": [5, 3, 1], "b": [6, 4, 2]}
    assert (both.labels, both.groups) == (None, ["", "", "x"])


def test_a_table_past_the_limits_is_refused(table, monkeypatch):
    with pytest.raises(InputError, match="more than 50,000 columns"):
        locate_inputs(np.zeros((2, 50_001)))
    monkeypatch.setattr("safeaug.table.cells.MAX_CELLS", 10)
    with pytest.raises(InputError, match="more than 10 cells"):
        locate(table(CLEAN))


def test_importing_the_file_reader_loads_nothing_heavy():
    heavy = "{'pandas', 'scipy', 'pyarrow', 'torch', 'numba'}"
    code = f"import sys, safeaug.table.files, safeaug.table.roles; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("labels", "task", "classes", "judged"),
    [
        ("b a b", "auto", ("a", "b"), False),
        ("0.5 1 0.5", "auto", (), False),
        ("0 1.0 1", "auto", ("0", "1"), False),
        ("10 2 3 " * 3, "auto", ("2", "3", "10"), True),
        ("10 2 3 7 2", "auto", (), True),
        ("007 010 007 3", "auto", ("3", "007", "010"), False),
        ("10 2 3 " * 3, "regression", (), False),
        ("0.5 1 0.50", "classification", ("0.5", "1"), False),
        ("1 2 1 2 other", "classification", ("1", "2", "other"), False),
    ],
)
def test_the_task_is_inferred_with_a_note_when_it_is_a_judgement(labels, task, classes, judged):
    notes = []
    assert Target.infer(labels.split(), task, notes).classes == classes
    assert any("--task" in note for note in notes) == judged


@pytest.mark.parametrize(
    ("labels", "task", "words"),
    [
        ("1.5 2.5 high", "auto", "'high'"),
        ("1 2 1 2 2 tow", "auto", "'tow'"),
        ("1.5 2.5 inf", "auto", "'inf'"),
        ("a b a", "regression", "'a'"),
        ("3 3.0", "auto", "every label is '3'"),
        ("a b c", "auto", "every label is different"),
        ("a b a", "ranking", "unknown task"),
    ],
)
def test_an_unusable_target_is_refused_with_the_cause(labels, task, words):
    with pytest.raises(InputError, match=words):
        Target.infer(labels.split(), task, [])


def test_an_unknown_class_is_minus_one():
    assert Target(("3", "cat")).encode(["cat", "3.0", "dog"]).tolist() == [1, 0, -1]


@pytest.mark.parametrize(("load", "classes"), [(load_wine, 3), (load_diabetes, 0)])
def test_bundled_tables_give_back_their_targets(load, classes):
    bunch = load(as_frame=True)
    labels = locate(bunch.frame).train.labels
    target = Target.infer(labels, "auto", [])
    assert len(target.classes) == classes
    assert np.array_equal(target.encode(labels), bunch.target)
