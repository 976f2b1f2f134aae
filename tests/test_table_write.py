import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from safeaug import InputError
from safeaug.table import PRESETS, chain
from safeaug.table.read import locate
from safeaug.table.schema import Schema
from safeaug.table.write import preview, write_copies

SOURCE = """id;kg;note;paid;day;site;price;split
007;1,234;=cmd;Yes;2024-01-01;n;1,5;train
008;NA;-x;no;2024-02-01;n;2,25;train
009;3,5;=cmd;no;2024-03-01;s;;train
010;4,5;@x;no;2024-04-01;s;4;test
011;5,5;'=y;no;;s;8;train
012;9;=cmd;no;2024-06-01;s;9;train
"""
KINDS = ["csv", "tsv", "jsonl", "parquet", "xlsx"]


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source.csv").write_text(SOURCE)
    return tmp_path / "source.csv"


@pytest.mark.parametrize("kind", KINDS)
def test_unchanged_copies_read_back_as_the_training_rows(source, kind):
    path, options = source.with_name(f"out.{kind}"), {"target": "price", "group": "site"}
    assert write_copies(source, PRESETS["none"](), path, copies=2, notes=[], **options) == 8
    before, after = locate(source, **options).train, locate(path, **options).train
    assert (after.names, after.labels, after.groups) == (before.names * 2, before.labels * 2, before.groups * 2)
    assert list(after.cells) == list(before.cells)
    assert after.cells["note"].tolist() == ["=cmd", "-x", "'=y", "=cmd"] * 2
    schema = Schema.infer(before.cells, [])
    np.testing.assert_array_equal(schema.values(after.cells), np.tile(schema.values(before.cells), (2, 1)))


@pytest.mark.parametrize("kind", KINDS)
def test_mixed_copies_keep_their_targets_true(tmp_path, kind):
    X, path = np.random.default_rng(0).normal(size=(20, 2)), tmp_path / f"out.{kind}"
    write_copies((X, X @ [2, 3]), chain("mix"), path, copies=2, notes=[])
    rows = locate(path).train
    assert rows.cells.to_numpy() @ [2, 3] == pytest.approx(np.array(rows.labels, float), abs=1e-12)
    assert len(set(rows.labels)) > 30


def test_columns_keep_their_order_and_untouched_cells_their_spelling(source):
    write_copies(source, chain("noise"), path := source.with_name("out.csv"), copies=2, target="price", notes=[])
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert list(frame) == [*SOURCE.split()[0].split(";"), "safeaug_origin"]
    assert frame["safeaug_origin"].tolist() == list("01230123")
    assert frame.loc[1, ["id", "kg", "paid", "price"]].tolist() == ["008", "NA", "no", "2.25"]
    assert frame.loc[0, "kg"] not in (frame.loc[4, "kg"], "1.234")
    assert frame["day"].str.fullmatch(r"(\d{4}-\d\d-\d\d)?").all()


def test_text_is_never_a_formula(tmp_path):
    frame = pd.DataFrame({"=head": ["=cmd", "+x", "=cmd"], "kg": [-1, 2, 3], "label": ["@a", "b", "b"]})
    for kind in ("csv", "xlsx"):
        write_copies(frame, PRESETS["none"](), tmp_path / f"out.{kind}", notes=[])
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows[:2] == [["'=head", "kg", "label", "safeaug_origin"], ["'=cmd", "-1", "'@a", "0"]]
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("out.txt", {"target": "price"}, ".csv, .tsv"),
        ("out.csv", {}, "--target"),
        ("out.xlsx", {"target": "price", "copies": 300_000}, "worksheet"),
    ],
)
def test_an_impossible_request_is_refused_with_the_cause(source, name, options, words):
    with pytest.raises(InputError, match=words):
        write_copies(source, chain("mix"), source.parent / name, notes=[], **options)


def test_a_preview_is_narrow_and_aligned():
    X = np.random.default_rng(0).normal(size=(30, 300))
    *lines, footer = preview(X, chain("noise")).splitlines()
    assert len(lines) == 16
    assert len({len(line) for line in lines}) == 1
    assert lines[1].split()[:3] == ["row", "0", f"{X[0, 0]:.6g}"]
    assert footer == "(8 of 300 input columns)"


def test_a_column_of_numbers_may_have_a_long_name(tmp_path):
    (tmp_path / "a.csv").write_text("weight of the sample in kg,size\n1,2\n3,5\n")
    assert write_copies(tmp_path / "a.csv", PRESETS["none"](), tmp_path / "b.csv", notes=[]) == 2
