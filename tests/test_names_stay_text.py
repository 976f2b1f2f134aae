"""Whatever a user's data is called, it stays text in pages and spreadsheets, and names no file."""

import csv
import io
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from sentences import sentences
from typer.testing import CliRunner

import safeaug
from safeaug.cli import app

MARKUP = "\"'><blink onload=x>"
FORMULAS = ["=cmd|' /C calc'!A0", "+cmd", "-cmd", "@SUM(1)"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def marked(kind):
    """A table file with markup in its name, its header, its labels and its cells."""
    count = 40
    frame = pd.DataFrame({f"{MARKUP} label": [MARKUP, f"{MARKUP}."] * (count // 2), f"{MARKUP} id": range(count)})
    if kind == "texts":
        frame[f"{MARKUP} text"] = [f"{text} {MARKUP}" for text in sentences(count).text]
    else:
        frame[f"{MARKUP} kg"] = np.arange(count) % 2 + np.random.default_rng(0).normal(size=count)
        frame[f"{MARKUP} town"] = [f"{MARKUP}{at % 3}" for at in range(count)]
    frame.to_csv(f"{MARKUP}.csv", index=False)
    return f"{MARKUP}.csv"


@pytest.mark.parametrize(("kind", "op"), [("rows", "resample"), ("texts", "swap")])
@pytest.mark.parametrize("job", ["fit", "search"])
def test_a_report_shows_markup_as_text(job, kind, op):
    options = {"method": "random:trials=2"} if job == "search" else {}
    run = getattr(safeaug, job)(marked(kind), target=f"{MARKUP} label", ops=op, out=MARKUP, budget="1h", **options)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed((run.path / "report.html").read_text())
    assert not {"blink", "onload"} & set(tags)
    assert "".join(texts).count("<blink") > 5


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx"])
def test_copies_of_texts_are_never_formulas(kind):
    frame = pd.DataFrame({"=text": [f"{formula} and some words" for formula in FORMULAS], "label": FORMULAS})
    path = safeaug.augment(frame, text="=text", policy="none", out=f"copies.{kind}")
    if kind == "xlsx":
        sheet = openpyxl.load_workbook(path).active
        assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
        assert [row[1].value for row in sheet][1:] == FORMULAS
    else:
        rows = list(csv.reader(io.StringIO(path.read_text()), delimiter=",\t"[kind == "tsv"]))
        assert rows[0][0] == "'=text" and [row[1] for row in rows[1:]] == [f"'{formula}" for formula in FORMULAS]
        assert all(row[0].startswith("'") for row in rows)


def test_predictions_are_never_formulas():
    frame = pd.DataFrame({"id": [f"=A{at}" for at in range(20)], "kg": range(20), "y": ["=cmd"] * 10 + ["@x"] * 10})
    frame.to_csv("data.csv", index=False)
    done = CliRunner().invoke(app, ["predict", str(safeaug.fit("data.csv", ops="noise").path), "data.csv"])
    rows = list(csv.reader(io.StringIO(done.stdout)))
    assert (rows[1][:2], rows[-1][:2]) == (["'=A0", "'=cmd"], ["'=A19", "'@x"])


@pytest.mark.parametrize("name", ["../x", "../../x", "..", "..\\x", "a/../../x", "{root}/x"])
def test_a_class_named_like_a_path_writes_nowhere_but_to_the_output(tmp_path, name):
    name = name.format(root=tmp_path)
    Image.new("L", (4, 4)).save("a.png")
    pd.DataFrame({"path": "a.png", "label": [name, "y"]}).to_csv("data.csv", index=False)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(safeaug.InputError, match="cannot be the names of folders"):
        safeaug.augment("data.csv", policy="none", out="copies")
    assert np.load(safeaug.augment("data.csv", policy="none", out="copies.npz"))["y"].tolist() == [name, "y"]
    assert set(tmp_path.rglob("*")) - before == {Path("copies.npz").resolve()}
