"""Tables in less tidy forms, and what comes back of their types."""

import json
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest

import safeaug
from safeaug import InputError
from safeaug.image.read import locate as locate_images
from safeaug.table import chain, opening, sheets
from safeaug.table.read import locate, locate_inputs
from safeaug.table.schema import Schema
from safeaug.text import read as text

DAYS = [date(2024, 2, 1), date(2024, 1, 31), date(2023, 12, 5)]


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m/%d/%Y 12:00 AM"])
def test_a_column_that_shows_its_order_of_day_and_month_is_read_so_ever_after(spelling):
    cells = pd.DataFrame({"day": [day.strftime(spelling) for day in DAYS]})
    schema = Schema.from_dict(json.loads(json.dumps(Schema.infer(cells, []).to_dict())))
    expected = [(day - date(1970, 1, 1)).days for day in DAYS]
    assert schema.values(cells).ravel().tolist() == expected
    assert schema.values(cells[:1]).item() == schema.values(pd.DataFrame({"day": ["2024-02-01"]})).item() == expected[0]
    assert np.abs(schema.values(chain("noise", magnitude=0.1)(cells, seed=0)).ravel() - expected).max() < 15


@pytest.mark.parametrize("cells", ["01/02/2024 03/04/2024", "31/01/2024 01/31/2024", "31/01/24 30/01/24"])
def test_dates_in_no_evident_order_are_refused(cells):
    with pytest.raises(InputError, match="either order"):
        Schema.infer(pd.DataFrame({"day": cells.split()}), [])


def test_dotted_dates_are_day_first_in_every_row():
    schema = Schema.infer(cells := pd.DataFrame({"day": ["1.2.2024", "31.01.2024 6:00", "05.12.2023"]}), [])
    expected = [(day - date(1970, 1, 1)).days for day in DAYS]
    assert (schema.values(cells).ravel() - expected).tolist() == [0, 0.25, 0]
    with pytest.raises(InputError, match="is not a date"):
        schema.values(pd.DataFrame({"day": ["01.02.2024", "01.31.2024"]}))


def test_a_space_joins_digits_only_before_three_of_them():
    cells = locate_inputs(
        pd.DataFrame({"kg": ["1 234 567", "12 345"], "phone": ["20 7946 0958", "20 7946 0012"]})
    ).cells
    assert cells.to_dict("list") == {"kg": [1234567, 12345], "phone": ["20 7946 0958", "20 7946 0012"]}


def test_a_text_that_looks_like_an_ambiguous_number_is_still_a_text():
    texts = ["a fine film", "1,000", "a dull film"]
    assert text.locate((texts, ["good", "bad", "bad"])).train.cells["text"].tolist() == texts


def test_one_column_saved_with_its_index_keeps_its_first_row(tmp_path):
    texts = pd.Series(["a fine film", "a dull film", "a long film"], index=[7, 8, 9], name="review")
    texts.to_csv(tmp_path / "a.csv")
    rows = text.locate_inputs(tmp_path / "a.csv")
    assert (rows.names, rows.cells["text"].tolist()) == (["7", "8", "9"], texts.tolist())


def test_a_stray_cell_in_a_workbooks_far_corner_is_named(tmp_path):
    book = openpyxl.Workbook()
    for row in (["kg", "y"], [1, "a"], [2, "b"]):
        book.active.append(row)
    book.active["XFD100000"] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"more cells than its header .* in row 100000"):
        locate(tmp_path / "a.xlsx")


@pytest.mark.parametrize(("name", "policy"), [("~draft.conll", "lowercase"), ("~draft.txt", "geca")])
def test_a_name_may_start_with_a_tilde(table, tmp_path, monkeypatch, name, policy):
    monkeypatch.chdir(tmp_path)
    table("Ada\n", name)
    assert safeaug.augment(name, policy=policy, originals=True, out=name[1:]).read_text().startswith("Ada\n")


def test_an_output_under_a_tilde_goes_to_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    rows = pd.DataFrame({"kg": [1.0, 2.0, 3.0], "y": list("aba")})
    assert safeaug.augment(rows, policy="none", out="~/a.csv") == tmp_path / "a.csv"
    assert safeaug.preview(rows, policy="none", out="~/a.txt") == tmp_path / "a.txt"


def test_spreadsheet_errors_are_missing_and_full_width_digits_are_digits(table):
    cells = locate(table("kg,y\n#DIV/0!,a\n\uff11\uff12\uff0e\uff15,b\n3,a\n")).train.cells
    np.testing.assert_array_equal(cells["kg"], [np.nan, 12.5, 3])


@pytest.mark.parametrize("line", ["Source: the survey", ",-,-,", "```"])
def test_a_row_with_neither_a_label_nor_values_is_no_unlabeled_example(table, line):
    sheet = locate(table(f"id,kg,town,y\n1,2,Oslo,1\n2,,Lima,\n{line}\n"))
    assert sheet.unlabeled.names == ["2"] and sheet.notes[-1].endswith("neither a label nor values: 4.")


@pytest.mark.parametrize("test_cell", ["1,5", "1.5", "some"])
def test_test_cells_have_no_say_in_how_other_rows_are_read(table, test_cell):
    path = table(f'kg,y,split\n"{test_cell}","{test_cell}",test\n"1,234","2,500",train\n950,3,train\n')
    sheet = locate(path)
    assert Schema.infer(sheet.train.cells, []).values(sheet.train.cells).tolist() == [[1234], [950]]
    assert sheet.train.labels == ["2500", "3"] and len(sheet.test) == 1
    assert locate_inputs(path, skip_test=True).cells["kg"].tolist() == [1234, 950]


def test_a_refusal_of_a_workbook_says_which_sheet_was_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["Exported in May"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"kg": [1], "y": [2]}).to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(InputError, match="the first sheet of"):
        locate(tmp_path / "a.xlsx")


def test_classes_saved_by_numpy_are_numbers_and_a_marker_among_them_earns_a_note(table):
    table("", "a.png")
    assert locate_images(table("path,y\na.png,1.000000e+00\na.png,1.2e+01\n")).train.labels == ["1", "12"]
    assert locate_images(table('path,y\na.png,1\na.png,"1,000"\n')).train.labels == ["1", "1,000"]
    assert "if it means no label" in locate_images(table("path,y\na.png,1\na.png,NA\n")).notes[0]


def test_parquet_text_may_be_stored_as_bytes_under_padded_names(tmp_path):
    pd.DataFrame({"town ": ["São Paulo".encode(), b"Oslo"], " y": [b"a", b"b"]}).to_parquet(tmp_path / "a.parquet")
    rows = locate(tmp_path / "a.parquet").train
    assert (set(Schema.infer(rows.cells, []).columns[0].levels), rows.labels) == ({"São Paulo", "Oslo"}, ["a", "b"])


def test_copies_of_json_lines_keep_the_types_of_untouched_cells(table):
    ids, labels = [2**62 + 1, 7, None, 9], [True, False, True, None]
    rows = [{"id": ids[at], "kg": 0.5 + at, "zip": "007", "paid": at > 1, "label": labels[at]} for at in range(4)]
    source = table("\n".join(map(json.dumps, rows)), "data.jsonl")
    out = safeaug.augment(source, policy="noise", group="zip", out=source.with_name("out.jsonl"))
    copies = [json.loads(line) for line in out.read_text().splitlines()]
    for name in ("id", "zip", "paid", "label"):
        assert [repr(copy[name]) for copy in copies] == [repr(row[name]) for row in rows[:3]]


def test_copies_of_parquet_keep_long_ids_beside_a_gap(tmp_path):
    ids = pd.array([2**62 + 1, 7, None, 9], "Int64")
    pd.DataFrame({"id": ids, "kg": np.arange(4) + 0.5, "label": list("abab")}).to_parquet(tmp_path / "a.parquet")
    out = safeaug.augment(tmp_path / "a.parquet", policy="noise", out=tmp_path / "out.jsonl")
    assert [json.loads(line)["id"] for line in out.read_text().splitlines()] == [2**62 + 1, 7, None, 9]


def test_boolean_labels_and_arrays_with_ids_make_the_round_trip(tmp_path):
    frame = pd.DataFrame({"id": [f"r{at}" for at in range(20)], "kg": np.arange(20.0), "site": list("abcde") * 4})
    heavy = frame.kg >= 10
    run = safeaug.load(safeaug.fit(frame.assign(label=heavy), group="site", ops="noise", out=tmp_path / "run").path)
    assert run.predict(frame).dtype == bool and np.mean(run.predict(frame) == heavy) >= 0.9
    assert (
        run.predict(frame.values).tolist() == run.predict(frame[["kg"]].values).tolist() == run.predict(frame).tolist()
    )


def test_files_past_the_limits_are_refused_before_they_are_parsed(table, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MAX_LINE", 100)
    monkeypatch.setattr(sheets, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="a line of more than 100 characters"):
        locate(table("[" * 101, "a.jsonl"))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 1001)
    with pytest.raises(InputError, match="unpacks to more than"):
        locate(tmp_path / "a.xlsx")
