import gzip

import pytest

import safeaug
from safeaug import InputError
from safeaug.text import chain, conll
from safeaug.text.conll import is_conll, read_conll, write_conll

NEWS = """-DOCSTART- -X- -X- O

Angela NNP B-NP B-PER
Merkel NNP I-NP I-PER
visited VBD B-VP O
lovely JJ B-NP O
sunny RB I-NP O
Paris NNP I-NP B-LOC

# # B-NP O
Great UH B-INTJ O

"""
TREE = """# sent_id = a1
# text = Dogs cannot sing
1 Dogs dog NOUN NNS _ 4 nsubj _ _
2-3 cannot _ _ _ _ _ _ _ _
2 can can AUX MD _ 4 aux _ _
3 not not PART RB _ 4 advmod _ _
4 sing sing VERB VB _ 0 root _ _
4.1 sing sing VERB VB _ _ _ _ _

"""
TREE = "\n".join(line if line.startswith("#") else line.replace(" ", "\t") for line in TREE.split("\n"))


@pytest.fixture
def file(tmp_path):
    def made(text, name="in.conll"):
        data = text if isinstance(text, bytes) else text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return made


def augmented(path, policy, **options):
    return read_conll(safeaug.augment(path, policy=policy, out=path.with_name("out.conll"), **options))


@pytest.mark.parametrize("text", [NEWS, TREE, "#\tSYM\n#tag\tX\nNew York\tPROPN\n\u00a0\tX\n\n", "a\nb\n\n"])
def test_a_file_is_written_as_it_was_read(file, text):
    path = file(text)
    write_conll(read_conll(path), out := path.with_name("out.conll"))
    assert out.read_bytes() == path.read_bytes()


def test_tokens_and_tags_are_found_in_each_layout(file):
    def read(text):
        return [(sentence.tokens, sentence.tags) for sentence in read_conll(file(text))]

    assert read(NEWS)[1] == (["#", "Great"], ["O", "O"])
    assert read(TREE) == [(["Dogs", "can", "not", "sing"], ["NOUN", "AUX", "PART", "VERB"])]
    assert read("# a remark\n1\tOslo\tB-LOC\t-\n") == [(["Oslo"], ["B-LOC"])]
    assert read("1\tNUM\n\n\n2\tNUM") == [(["1"], ["NUM"]), (["2"], ["NUM"])]


def test_line_ends_byte_order_marks_and_gzip_change_nothing(file):
    path = file("\ufeff" + NEWS.replace("\n", " \r\n").replace(" NNP", "   NNP"), "IN.IOB.gz")
    assert is_conll(path) and not is_conll("in.csv.gz")
    assert read_conll(path) == read_conll(file(NEWS))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\tO\n\nb\tO\nc O\n", "line 4 "),
        ("\n# a b\n", "no tokens"),
        (b"caf\xe9\tO", "UTF-8"),
        ("a O\n" * 30, "more than"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(file, text, words, monkeypatch):
    monkeypatch.setattr(conll, "MAX_CHARACTERS", 100)
    with pytest.raises(InputError, match=words):
        read_conll(file(text))


def test_cased_plus_lowercased_keeps_every_tag(file):
    path = file(NEWS)
    before, after = read_conll(path), augmented(path, "lowercase", originals=True)
    assert after[:2] == before
    assert [one.rows for one in after[2:]] == [tuple((a.lower(), *b) for a, *b in one.rows) for one in before]


def test_half_mixed_lowercases_half_of_the_sentences_whole(file):
    found = [" ".join(one.tokens) for one in augmented(file("New\tB-LOC\nYork\tI-LOC\n\n" * 400), "half_lowercase")]
    assert set(found) == {"New York", "new york"}
    assert found.count("new york") == pytest.approx(200, abs=30) and len(found) == 400


@pytest.mark.parametrize("op", ["delete", "swap"])
def test_columns_follow_their_token_and_spans_stay_well_formed(file, op):
    source = read_conll(path := file(NEWS))[0]
    made = augmented(path, chain(op, magnitude=0.3), copies=30)[::2]
    assert len({one.rows for one in made}) > 1
    for one in made:
        assert {(a, b, c[1:], d) for a, b, c, d in one.rows} <= {(a, b, c[1:], d) for a, b, c, d in source.rows}
        chunks = ["O", *(row[2] for row in one.rows)]
        assert all(chunks[at - 1][1:] == tag[1:] for at, tag in enumerate(chunks) if tag.startswith("I-"))


def test_a_tree_survives_lowercasing(file):
    (made,) = augmented(file(TREE), "lowercase")
    assert made.above == ("# sent_id = a1-copy1",)
    assert made.rows == read_conll(file(TREE.replace("Dogs", "dogs")))[0].rows


def test_a_tree_is_dropped_when_a_word_goes(file):
    (made,) = augmented(file(TREE), chain("delete"))
    assert [row[:4] for row in made.rows] == [
        ("1", "can", "can", "AUX"),
        ("2", "not", "not", "PART"),
        ("3", "sing", "sing", "VERB"),
    ]
    assert {row[6:9] for row in made.rows} == {("_", "_", "_")}


def test_a_preview_shows_edits_of_the_tokens(file):
    path = file(NEWS)
    assert "# [-Great-]{+great+}" in safeaug.preview(path, policy="lowercase", out=path.with_name("p.txt")).read_text()
