"""Finding texts in what users give, and telling which are near-duplicates."""

import itertools

import numpy as np
import pytest
from sentences import sentences

from safeaug import InputError
from safeaug.jobs.recognising import modality_of
from safeaug.text import chain
from safeaug.text.read import locate, locate_inputs
from safeaug.text.relatives import near_duplicates, sources

FRAME = sentences(30)
NUMBERS = {f"x{at}": np.arange(30) * at for at in range(1, 6)}


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (FRAME, "text"),
        (FRAME.rename(columns={"text": "anything"}), "text"),
        (FRAME.assign(id=range(30), stars=3), "text"),
        (FRAME.assign(text=[f"这部电影真的非常好看{at}" for at in range(30)]), "text"),
        (FRAME.assign(text=[f"word{at}" for at in range(30)]), "text"),
        ((FRAME.text.tolist(), FRAME.label.tolist()), "text"),
        ((FRAME.text, FRAME.label), "text"),
        ((FRAME.text.to_numpy(str), np.arange(30) % 2), "text"),
        ((FRAME.text.values, FRAME.label.values), "text"),
        (list(zip(FRAME.text, FRAME.label, strict=True)), "text"),
        (FRAME.to_dict("records"), "text"),
        (FRAME.assign(text=[":-)", ":-("] * 15), "text"),
        (FRAME.assign(**NUMBERS), "table"),
        (FRAME.assign(text=FRAME.text[:5], age=range(30)), "table"),
        (FRAME.drop(columns="text").assign(day=[f"Jan {at}, 2000" for at in range(30)]), "table"),
        (FRAME.rename(columns={"text": "name"}).assign(age=range(30)), "table"),
        (FRAME.assign(text=range(30)), "table"),
        (FRAME.assign(path=[f"{at}.png" for at in range(30)]), "image"),
        (([f"my summer trip {at}.png" for at in range(30)], FRAME.label), "image"),
    ],
)
def test_the_kind_of_data_is_found(data, kind):
    assert modality_of(data).name == kind


def test_the_text_option_overrules_the_guess():
    assert modality_of(FRAME.assign(**NUMBERS), text="text").name == "text"
    assert modality_of(FRAME.assign(stars=range(30)), text="none").name == "table"
    with pytest.raises(InputError, match="--protect is for text, and this is table data"):
        modality_of(FRAME.assign(**NUMBERS), protect="soup")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet", "a.xlsx", "A.CSV.gz"])
def test_every_format_gives_the_texts_as_written(tmp_path, name):
    frame, path = FRAME.copy(), tmp_path / name
    frame.loc[:5, "text"] = ['She said "no", twice; then left', "two\nlines", "NA", "007", "café 🙂 नमस्ते", "3.50"]
    writers = {
        "a.tsv": lambda: frame.to_csv(path, sep="\t", index=False),
        "a.jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "a.parquet": lambda: frame.to_parquet(path),
        "a.xlsx": lambda: frame.to_excel(path, index=False),
    }
    writers.get(name, lambda: frame.to_csv(path, index=False))()
    assert modality_of(path).name == "text"
    found = locate(path).train
    assert (found.cells.text.tolist(), found.labels) == (frame.text.tolist(), frame.label.tolist())


def test_rows_without_a_label_are_the_pool_and_rows_without_a_text_are_left_out():
    frame = FRAME.copy()
    frame.loc[:2, "label"], frame.loc[3:4, "text"] = None, [" ", None]
    sheet = locate(frame)
    assert (len(sheet.train), sheet.unlabeled.cells.text.tolist()) == (25, FRAME.text[:3].tolist())
    assert sheet.notes == ["Left out 2 rows that have no text."]


def test_several_columns_of_sentences_need_a_name_that_decides():
    two = FRAME.assign(title=FRAME.text[::-1].tolist())
    assert locate(two).column == "text" and "not title" in locate(two).notes[0]
    with pytest.raises(InputError, match="which column holds the texts: body, title; use --text"):
        locate(two.rename(columns={"text": "body"}))
    assert locate(two, column="TITLE").train.cells.text.tolist() == two.title.tolist()
    assert locate_inputs(two, usual="Title").cells.text.tolist() == two.title.tolist()


def test_inputs_may_be_lines_a_list_or_one_text_but_never_a_mistyped_path(tmp_path):
    (tmp_path / "new.txt").write_bytes('\ufeffone, with a comma\r\n\r\n"two\r\n'.encode())
    assert locate_inputs(tmp_path / "new.txt").names == ["one, with a comma", '"two']
    assert locate_inputs(["a", "", None]).cells.text.tolist() == ["a", "", ""]
    assert locate_inputs("Is it and/or?").names == ["Is it and/or?"]
    assert locate_inputs(FRAME.assign(id=range(100, 130))).names[0] == "100"
    for path in ("missing.csv", "./missing", "My Data/new.ndjson", "my inbox.txt.csv", "data/inbox", str(tmp_path)):
        with pytest.raises(InputError, match="no table file"):
            locate_inputs(path)


@pytest.mark.parametrize("header", ["text", "remark"])
def test_one_column_keeps_its_commas_and_semicolons(tmp_path, header):
    texts = [*FRAME.text[:20], "I like it; it is fine", "Yes, and no", "Well, well", *FRAME.text[20:]]
    (tmp_path / "a.csv").write_text("\n".join([header, *texts]))
    assert locate_inputs(tmp_path / "a.csv").names == texts
    (tmp_path / "a.csv").write_text("\n".join(texts))
    with pytest.raises(InputError, match="add a first row"):
        locate_inputs(tmp_path / "a.csv", usual="text")


def test_a_tabbed_file_that_quotes_nothing_keeps_its_stray_quotes(tmp_path):
    texts = ['"Never closed, it seems', *FRAME.text[:5], 'a pizza of 12"', '" a quoted start " and more']
    (tmp_path / "a.tsv").write_text("".join(f"{text}\tx\n" for text in ["text", *texts]).replace("\tx", "\tlabel", 1))
    assert locate(tmp_path / "a.tsv").train.cells.text.tolist() == texts


def test_a_later_table_without_texts_is_refused():
    with pytest.raises(InputError, match="which column holds the texts: age; name it 'body'"):
        locate_inputs(FRAME.assign(age=3)[["age"]], usual="body")


def test_texts_without_labels_and_texts_past_the_limit_are_refused():
    with pytest.raises(InputError, match="have no labels"):
        locate(FRAME.text.tolist())
    with pytest.raises(InputError, match="row 1 has more than 1,000,000 characters"):
        locate((["short", "long " * 200_001], [0, 1]))


def test_near_duplicates_are_those_that_comparing_all_pairs_finds():
    own = sentences(150).text.tolist()
    texts = own + chain("typo", magnitude=0.1)(own[:40], seed=0) + [text.upper() + " !" for text in own[40:50]]
    groups = near_duplicates(texts)

    def runs(text):
        plain = f" {text.lower().replace('.', '').replace(' !', '')} "
        return {plain[at : at + 4] for at in range(len(plain) - 3)}

    sets = list(map(runs, texts))
    pairs = itertools.combinations(range(len(texts)), 2)
    near = {(i, j) for i, j in pairs if len(sets[i] & sets[j]) >= 0.65 * len(sets[i] | sets[j])}
    assert len(near) >= 45 and all(groups[i] == groups[j] for i, j in near)
    assert len(set(groups)) == len(texts) - len(near)
    assert {(at, at) for at in range(40)} <= set(sources(own, texts[150:190]))


def test_texts_from_one_template_do_not_become_one_group_nor_part_the_others():
    texts = [f"Dear customer, your order has been shipped and is on its way to {city}" for city in range(200)]
    own = FRAME.text.tolist()
    groups = near_duplicates([*own, *(text + " indeed" for text in own), *texts, *["no comment"] * 40])
    assert np.bincount(groups[60:260]).max() <= 30 and np.array_equal(groups[:30], groups[30:60])


def test_odd_texts_have_groups_too():
    groups = near_duplicates(["", "", "🙂", "🙁", "?", "!", "\ud800", "x" * 100_000])
    assert groups[0] == groups[1] and len(set(groups)) == 7
