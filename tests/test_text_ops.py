"""What every text op promises, on a small WordNet, small vectors and a small masked model made here."""

import gzip
import json
import pickle
import random
import re
import subprocess
import sys
import unicodedata
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import safeaug.image
from safeaug import InputError, Policy, Stage, Step
from safeaug.text import OPS, PRESETS, chain, check, eda, sources, with_words
from safeaug.text.sources import NEEDS
from safeaug.text.trials import trials
from safeaug.text.wordnet import installed

WORD_OPS = [op for op in OPS if op != "lowercase"]
REPLACING = ["synonym", "embedding", "contextual", "tfidf"]
INSERTING = ["insert", "contextual_insert"]
SOUP = "The soup was not good and I don't recommend it"
BILL = "Dr. O'Neil paid $4.50 (v2.1.3) at the café!\t\n\xa0"
STORY = "the big car stopped near a cold house and the good film began"
SYNSETS = {
    "noun": ["soup broth", "car auto", "film movie", "house home", "café bistro", "credit_card", "card ticket"],
    "verb": ["pay settle", "recommend advise", "stop halt", "begin start", "buy purchase"],
    "adj": ["good fine", "bad awful", "big large", "cold chilly", "lavish", "frugal", "thrifty"],
    "adv": ["quickly rapidly"],
}
POINTERS = {"lavish": [("!", "frugal")], "frugal": [("!", "lavish"), ("&", "thrifty")], "thrifty": [("&", "frugal")]}
# Each group's words get nearly one vector: opposites, negations and numbers among them.
GROUPS = [
    "soup broth", "car auto cars", "film movie", "house home homes hut", "café bistro", "paid settled",
    "recommend advise", "good fine bad awful not never", "big large small seven", "cold chilly hot", "happy unhappy",
    "stopped halted", "lavish thrifty", "quickly rapidly",
]  # fmt: skip


def write_wordnet(folder):
    folder.mkdir()
    for (name, synsets), part in zip(SYNSETS.items(), "nvar", strict=True):
        offsets = {word: f"{at * 100:08}" for at, synset in enumerate(synsets) for word in synset.split()}
        lines = []
        for words in map(str.split, synsets):
            links = [f"{symbol} {offsets[word]} {part} 0000" for symbol, word in POINTERS.get(words[0], [])]
            kind, members = "s" if words == ["thrifty"] else part, " ".join(f"{word} 0" for word in words)
            lines.append(f"{offsets[words[0]]} 00 {kind} {len(words):02x} {members} {len(links):03} {' '.join(links)}")
        (folder / f"data.{name}").write_bytes(b"".join(f"{line} |".encode().ljust(99) + b"\n" for line in lines))
        index = sorted(f"{word} {part} 1 0 1 0 {offset}\n".encode() for word, offset in offsets.items())
        (folder / f"index.{name}").write_bytes(b"  1 A licence comes first.\n" + b"".join(index))
    (folder / "verb.exc").write_text("began begin\nbegun begin\nbought buy\npaid pay\nstopped stop\nstopping stop\n")
    return folder


def planted():
    rng = np.random.default_rng(0)
    return {
        word: (centre + 0.1 * rng.normal(size=64)).astype(np.float32)
        for group, centre in zip(GROUPS, rng.normal(size=(len(GROUPS), 64)), strict=True)
        for word in group.split()
    }


def as_text(vectors):
    return "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items())


def write_model(folder, biases=()):
    import torch
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    vectors = planted()
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", "a", "the", "and", *vectors]
    BertTokenizer({name: at for at, name in enumerate(names)}, strip_accents=False).save_pretrained(folder)
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        model = BertForMaskedLM(
            BertConfig(
                vocab_size=len(names), hidden_size=64, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
            )
        )
        model.get_input_embeddings().weight[-len(vectors) :] = torch.tensor(np.stack([*vectors.values()])) / 100
        for word, bias in biases:
            model.get_output_embeddings().bias[names.index(word)] = bias
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    (folder / "glove.txt").write_text(as_text(planted()), encoding="utf-8")
    return {
        "synonyms": write_wordnet(folder / "wordnet"),
        "vectors": folder / "glove.txt",
        "masked_model": write_model(folder / "model"),
        "corpus": [SOUP, STORY, "a bad soup is never hot", "seven happy cars", "they wait in the rain"],
    }


@pytest.fixture
def no_wordnet(monkeypatch):
    def forget():
        for loader in (sources.wordnet, sources.thesaurus, sources.vectors, sources.masked_model):
            loader.cache_clear()

    monkeypatch.setattr(sources, "installed", lambda: None)
    forget()
    yield
    forget()


def copies(op, text, count=100, magnitude=0.3, **words):
    return chain(op, magnitude=magnitude, **words)([text] * count, seed=0)


def vocabulary(texts):
    return {word for text in texts for word in text.split()}


@pytest.mark.parametrize("op", OPS)
def test_magnitude_zero_is_the_identity_and_needs_no_word_list(op):
    assert chain(op, magnitude=0, synonyms="/absent", vectors="/absent", masked_model="/absent")(BILL) == BILL


@pytest.mark.parametrize("op", [*REPLACING, "typo"])
def test_replacing_one_word_leaves_every_other_character(op, words):
    for copy in copies(op, BILL, magnitude=0.01, **words):
        old, new = (re.split(r"([^\W\d]+(?:'[^\W\d]+)?)", text) for text in (BILL, copy))
        if op != "typo":  # It may move the apostrophe.
            assert old[::2] == new[::2]
        assert sum(a != b for a, b in zip(BILL.split(" "), copy.split(" "), strict=True)) == 1
        assert copy.endswith("!\t\n\xa0")


@pytest.mark.parametrize("op", INSERTING)
def test_an_insertion_adds_one_word_and_one_space(op, words):
    for copy in copies(op, BILL, magnitude=0.01, **words):
        assert BILL in {copy[: found.start()] + copy[found.end() :] for found in re.finditer(r"\w+ ", copy)}


def test_a_deletion_takes_the_word_and_one_space_and_leaves_its_punctuation():
    expected = {"(big car),\tstop!", "Hi (car),\tstop!", "Hi (big),\tstop!", "Hi (big car),\t!"}
    assert set(copies("delete", "Hi (big car),\tstop!", magnitude=0.01)) == expected
    assert set(copies("delete", "big car", magnitude=1)) == {"big", "car"}


@pytest.mark.parametrize("op", WORD_OPS)
@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (SOUP, ["was not good", "don't recommend"]),
        ("the soup is n't very good so we do n't recommend a film", ["is n't very good", "do n't recommend"]),
        ("I don\u2019t recommend the soup, NEVER a really big car", ["don\u2019t recommend", "NEVER a really big"]),
        ("a film without the car and hardly remotely good soup", ["without the car", "hardly remotely good"]),
    ],
)
def test_negations_stay_with_the_word_that_they_govern(op, text, kept, words):
    negations = re.compile(r"\b(?:not?|never|without|hardly)\b|n.t\b", re.IGNORECASE)
    out = chain(op, magnitude=(0, 1), **words)([text] * 1000, seed=0)
    assert set(out) != {text}
    for copy in set(out):
        assert all(phrase in copy for phrase in kept)
        assert negations.findall(copy) == negations.findall(text)


@pytest.mark.parametrize("op", REPLACING)
def test_no_opposite_negation_or_number_is_substituted(op, words):
    refused = {"good": "bad awful not never", "big": "small seven", "cold": "hot", "happy": "unhappy"}
    refused |= {"unhappy": "happy", "lavish": "thrifty", "thrifty": "lavish"}
    for word, others in refused.items():
        extra = {"corpus": [*words["corpus"], "lavish thrifty small"]}
        assert vocabulary(copies(op, word, **words | extra)).isdisjoint(others.split())


def test_without_wordnet_the_built_in_list_and_the_affixes_still_tell_opposites(words, no_wordnet):
    out = copies("embedding", "good big cold happy lavish", magnitude=1, vectors=words["vectors"])
    assert set(out) == {"fine large chilly happy thrifty"}  # Only WordNet knows of the last.


def test_a_neighbour_of_the_opposite_tone_is_refused_though_no_list_has_it(tmp_path, no_wordnet):
    rng = np.random.default_rng(0)
    praise, blame = "good great fine nice lovely superb fun wise", "bad poor awful ugly dull lame sad rude"
    tones = dict.fromkeys(praise.split(), 3) | dict.fromkeys(blame.split(), -3)
    tones |= {"x" + "abcdefghij"[i // 10] + "abcdefghij"[i % 10]: 0 for i in range(100)}
    vectors = {word: np.r_[tone, rng.normal(size=63)] for word, tone in tones.items()}
    topic = rng.normal(size=63)
    vectors |= {word: np.r_[tone, topic] for word, tone in {"sublime": 3, "divine": 3, "abysmal": -3}.items()}
    (tmp_path / "v.txt").write_text(as_text(vectors))
    assert set(copies("embedding", "sublime", vectors=tmp_path / "v.txt")) == {"divine"}


def test_a_typo_never_makes_a_negation_or_a_number():
    assert vocabulary(copies("typo", "note now then tent", 2000, 1)).isdisjoint({"not", "no", "ten", "none", "nor"})


@pytest.mark.parametrize("op", OPS)
def test_numbers_addresses_and_protected_phrases_stay(op, words):
    kept = ["1,200.50", "twenty-two", "https://Ex.org/Good", "Ann@ex.org", "@BigCar", "BIG\tCar", "House's", "<big>"]
    text = "Good {} soup {} film {} cold {} auto {} movie {} broth {} fine {}".format(*kept)
    out = copies(op, text, magnitude=1, protect="big car, house", **words)
    assert text not in out
    assert all(re.search(".*".join(map(re.escape, kept)), copy) for copy in out)


def test_a_protected_word_is_not_brought_in(words):
    assert set(copies("synonym", "car film", magnitude=1, protect=["Auto"], **words)) == {"car movie"}


@pytest.mark.parametrize("op", ["synonym", "embedding", "contextual"])
def test_a_replacement_keeps_case_and_spares_names(op, words):
    assert set(copies(op, "Film, (HOUSE) soup of Big House", magnitude=1, **words)) == {
        "Movie, (HOME) broth of Big House"
    }


def test_synonyms_keep_inflection_articles_and_compounds(words):
    out = copies("synonym", "films stopped buying , purchased a car , started the credit card", magnitude=1, **words)
    # "began" or "begun" is in doubt; "a auto" is wrong.
    assert set(out) == {"movies halted purchasing , bought a car , started the credit card"}


@pytest.mark.parametrize("op", WORD_OPS)
@pytest.mark.parametrize(("magnitude", "count"), [(0.01, 1), (0.2, 2), (0.6, 6)])
def test_the_magnitude_is_the_share_of_words_edited(op, magnitude, count, words):
    old = "soup car film house café good big cold recommend quickly".split()  # noqa: SIM905
    for new in map(str.split, copies(op, " ".join(old), 20, magnitude, **words)):
        edited = abs(len(new) - len(old)) or sum(a != b for a, b in zip(old, new, strict=True))
        assert edited == (max(2, count) if op == "swap" else count)
        assert op != "swap" or sorted(new) == sorted(old)


@pytest.mark.parametrize(("likely", "adverb"), [("house", "quickly"), ("hut", "rapidly")])
def test_the_masked_model_decides_among_the_words_that_are_allowed(likely, adverb, tmp_path, no_wordnet):
    model = write_model(tmp_path, [("never", 90), ("awful", 70), ("homes", 50), (likely, 40), (adverb, 30)])
    assert set(copies("contextual_insert", "the film", masked_model=model)) == {f"the {adverb} film"}
    assert set(copies("contextual", "home", masked_model=model)) == {likely}


def test_tfidf_replaces_the_word_that_every_text_has():
    corpus = [f"the {a}{b}" for a in "klmpq" for b in ("ax", "ix", "ox")]
    assert {copy.split()[1] for copy in copies("tfidf", "the kax", corpus=corpus)} == {"kax"}
    assert set(copies("tfidf", "kax lax", corpus=corpus)) == {"the lax", "kax the"}  # Their scores are equal.


@pytest.mark.parametrize("op", WORD_OPS)
def test_a_copy_depends_on_its_key_and_not_on_its_batch_or_global_state(op, words):
    policy, texts = chain(op, magnitude=(0, 0.6), probability=0.8, **words), [STORY, SOUP, "", STORY + " fine"] * 6
    state = random.getstate()
    whole = policy(texts, seed=3, epoch=2, index=5, view=1)
    assert random.getstate() == state
    assert whole == [policy(text, seed=3, epoch=2, index=5 + at, view=1) for at, text in enumerate(texts)]
    assert whole[::-2] == policy(texts[::-2], seed=3, epoch=2, index=np.arange(5, 29)[::-2], view=1)
    assert whole != policy(texts, seed=3, epoch=3, index=5, view=1)
    assert policy(texts) != policy(texts)


@given(st.integers(-(2**70), 2**70), st.integers(-5, 2**40))
def test_one_example_draws_what_it_would_in_a_batch(seed, index):
    choices = ((), (Step("swap", (0.1, 0.7), 0.5), Step("typo", 0.2)), (Step("delete", 0),), (Step("lowercase"),))
    sampler = Policy((Stage(choices, (1, 4, 1, 0)), Stage(((),)), Stage(choices)), modality="text").sampler
    assert list(sampler.turns(1, seed=seed, index=index)) == list(sampler.turns(1, seed=seed, index=[index]))


def test_places_are_drawn_evenly():
    missing = Counter(set("abcde").difference(copy).pop() for copy in copies("delete", "a b c d e", 5000, 0.2))
    assert all(900 < count < 1100 for count in missing.values())


ODD = [
    "",
    " \n",
    "😀 👩‍👩‍👧",
    "今天的汤不好喝。",
    "الحساء جيد جدا",
    "यह किताब अच्छी है",
    "big \ud800 car\udfff film",
    "\0 car",
    "[MASK] car",
]


@pytest.mark.parametrize("op", OPS)
def test_odd_and_huge_texts_pass_through(op, words):
    out = chain(op, magnitude=0.5, **words)([*ODD, "x" * 10**6, "-" * 10**5 + "car " + "a'" * 10**5], seed=0)
    assert out[:4] == ODD[:4]
    assert out[-2] == "x" * 10**6
    long = f"{SOUP}. {STORY}\n" * (200 if "contextual" in op else 9000)
    copy = chain(op, **words)(long, seed=0)
    assert copy[-2000:] != long[-2000:]
    assert copy.count("not good") == copy.count("\n") == long.count("\n")


@given(st.lists(st.sampled_from([*STORY.split(), *ODD, "n't", "(", ".", "\t"]) | st.text(max_size=5)).map(" ".join))
def test_no_chain_of_ops_fails_or_loses_what_is_not_a_word(words, text):
    copy = chain(*OPS, magnitude=0.4, **words)(text, seed=0)
    assert re.findall(r"[\d\t\n😀]", copy) == re.findall(r"[\d\t\n😀]", text)


def test_a_combining_mark_stays_with_its_letter():
    text = unicodedata.normalize("NFD", "résumé") + " किताबें"
    for copy in copies("typo", text, magnitude=1):
        assert copy != text
        assert set(re.findall(".[\u0301\u093f\u093e]", copy)) <= set(re.findall(".[\u0301\u093f\u093e]", text))


@pytest.mark.parametrize(
    "pack",
    [
        list,
        tuple,
        np.array,
        lambda texts: np.array(texts, dtype=object),
        lambda texts: np.array(texts, dtype="T"),
        lambda texts: pd.Series(texts, index=[7, 3], name="text"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.Series(texts).array,
    ],
)
def test_the_container_comes_back_whole_and_the_input_untouched(pack, words):
    texts = pack(["soup", "cold soup"])
    out, labels = chain("synonym", magnitude=1, **words)(texts, [0, 1])
    assert (type(out), list(out), labels) == (type(texts), ["broth", "chilly broth"], [0, 1])
    assert list(texts) == ["soup", "cold soup"]
    assert not isinstance(out, pd.Series) or (out.index.equals(texts.index) and out.name == texts.name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", None],), "text 1 is None"),
        ((b"bytes",), "got bytes"),
        (([["a", "b"]], [["O"]]), "one tag for each token"),
        (([["a", "b"]], [[0, 1]]), "tags must be names"),
        (([["a", 3]],), "token 1 is 3"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        chain("swap")(*arguments)


@pytest.mark.parametrize("op", WORD_OPS)
@pytest.mark.parametrize(
    "tags", ["O B-X I-X O O B-Y O O", "O B-X E-X O O S-Y O O", "O I-X I-X O O I-X O O", "O X X O O Y O O"]
)
def test_spans_stay_whole_and_apart(op, tags, words):
    tokens, tags = "good big car cold soup house fine film".split(), tags.split()  # noqa: SIM905
    out = chain(op, magnitude=(0, 1), **words)([tokens] * 100, [tags] * 100, seed=0)
    assert any(new != tokens for new in out[0])
    for new, tagged in zip(*out, strict=True):
        line = " ".join(f"{token}/{tag}" for token, tag in zip(new, tagged, strict=True) if " " not in token)
        assert f"big/{tags[1]} car/{tags[2]}" in line
        assert [pair for pair in line.split() if pair[-2:] != "/O"][2:] == [f"house/{tags[5]}"]
        assert tags[5][0] in "BS" or f"/O house/{tags[5]}" in line


@pytest.mark.parametrize("op", ["synonym", "insert", "swap", "delete", "tfidf", "contextual_insert"])
def test_every_word_has_its_own_part_of_speech_afterwards(op, words):
    parts = {word: part for part, synsets in SYNSETS.items() for word in vocabulary(synsets)}
    tokens = ["big", "car", "quickly", "buy", "cold", "soup"]
    new, tags = chain(op, magnitude=0.5, **words)([tokens] * 50, [[parts[token] for token in tokens]] * 50, seed=0)
    assert tags == [[parts[token] for token in row] for row in new]


def test_lowercasing_covers_entities_and_half_mixed_takes_half_of_the_texts():
    assert PRESETS["lowercase"]()([["NOT", "New", "York"]], [["O", "B-X", "I-X"]])[0] == [["not", "new", "york"]]
    counts = Counter(PRESETS["half_lowercase"]()(["In 4G İzmir"] * 1000, seed=0))
    assert counts.keys() == {"In 4G İzmir", "In 4G İzmir".lower()}
    assert 450 < counts["In 4G İzmir"] < 550


def test_eda_applies_one_of_four_ops_to_each_text(words):
    old = STORY.split()
    kinds = Counter(
        (len(new), sorted(new) == sorted(old)) for new in map(str.split, eda(**words)([STORY] * 800, seed=0))
    )
    assert kinds.keys() == {(len(old) - 1, False), (len(old) + 1, False), (len(old), False), (len(old), True)}
    assert min(kinds.values()) > 160


def test_a_policy_keeps_its_words_through_json_pickle_and_joining(words, tmp_path):
    policy = chain("tfidf", "embedding", protect=["a, b"], **words)
    policy.save(tmp_path / "policy.json")
    assert {Policy.load(tmp_path), pickle.loads(pickle.dumps(policy))} == {policy}
    assert Policy.load(tmp_path)([STORY] * 9, seed=1) == policy([STORY] * 9, seed=1)
    other = replace(policy, stages=chain("swap").stages)
    assert other.words == policy.words
    assert "corpus" not in other.to_dict()["words"]
    assert (chain("swap", protect="c") + policy).words == replace(policy.words, protect=("a, b", "c"))
    assert with_words(policy, vectors=None) == policy
    with pytest.raises(InputError, match="differ in their vectors"):
        policy + chain("swap", vectors="other.txt")


def test_a_tilde_is_the_home_folder_for_a_source_and_for_a_policy_file(tmp_path, monkeypatch, no_wordnet):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "ppdb.txt").write_text("[NN] ||| film ||| movie")
    chain("synonym", synonyms="~/ppdb.txt").save("~/policy.json")
    assert (tmp_path / "policy.json").exists()
    assert Policy.load("~")("film") == "movie"


def test_only_text_policies_have_words():
    assert list(json.loads(safeaug.image.chain("hflip").to_json())) == [
        "format_version",
        "name",
        "modality",
        "fill",
        "stages",
    ]
    with pytest.raises(InputError, match="only a text policy"):
        with_words(safeaug.image.chain("hflip"), protect="a")
    with pytest.raises(InputError, match="did you mean 'protect'"):
        chain("swap", protected="a")


@pytest.mark.parametrize(
    "stored",
    [
        {"vector": "a"},
        {"protect": [1]},
        {"synonyms": 3},
        {"corpus": {"texts": 1, "counts": [["a", 0, 0]]}},
        {"corpus": 3},
        [],
    ],
)
def test_malformed_words_in_a_file_are_refused(stored):
    with pytest.raises(InputError):
        Policy.from_dict({**chain("swap").to_dict(), "words": stored})


def test_a_corpus_of_any_size_is_stored_in_bounded_space():
    texts = ["".join(random.Random(at).choices("abcdefgh", k=9)) for at in range(25_000)]
    assert len(chain("tfidf", corpus=texts).words.corpus.counts) == 20_000


def test_every_vector_format_gives_the_same_copies(words, tmp_path):
    vectors = planted()
    header = f"{len(vectors)} 64\n".encode()
    binary = header + b"".join(word.encode() + b" " + row.tobytes() + b"\n" for word, row in vectors.items())
    text = header + as_text(vectors).replace("\n", " \n").encode()
    files = {"a.vec": text, "a.txt.gz": gzip.compress(text), "a.bin": binary, "a.bin.gz": gzip.compress(binary)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for source in (*(tmp_path / name for name in files), words["masked_model"]):
        out = copies("embedding", "big car café", magnitude=1, **words | {"vectors": source})
        assert set(out) == {"large auto bistro"}


def test_the_hashed_search_finds_what_an_exact_one_does():
    from safeaug.text.vectors import Vectors

    rng = np.random.default_rng(0)
    matrix = (np.repeat(rng.normal(size=(1000, 96)), 5, axis=0) + rng.normal(size=(5000, 96))).astype(np.float32)
    vectors = Vectors([f"w{at}" for at in range(5000)], matrix, None)
    unit = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    exact = {(at, row) for at in range(300) for row in np.flatnonzero(unit @ unit[at] >= 0.4)}
    found = {(at, row) for at in range(300) for row in vectors.near[f"w{at}"][0]}
    assert found <= exact
    assert len(found) > 0.99 * len(exact)


def test_ppdb_gives_its_equivalent_single_words(tmp_path, no_wordnet):
    rows = ["movie ||| f ||| 0-0 ||| Equivalence", "picture ||| f ||| 0-0", "book ||| f ||| 0-0 ||| Exclusion"]
    lines = [f"[NN] ||| film ||| {row}" for row in [*rows, "motion picture", "nothing"]] + ["[JJ] ||| good ||| bad"]
    (tmp_path / "ppdb.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert set(copies("synonym", "good film", magnitude=1, synonyms=tmp_path / "ppdb.gz")) == {
        "good movie",
        "good picture",
    }


def test_wordnet_is_found_in_nltks_zip_and_where_its_own_variable_points(words, tmp_path, monkeypatch):
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(zipped := tmp_path / "corpora" / "wordnet.zip", "w") as archive:
        for file in words["synonyms"].iterdir():
            archive.write(file, f"wordnet/{file.name}")
    assert chain("synonym", synonyms=zipped)("soup") == "broth"
    monkeypatch.delenv("WNHOME", raising=False)
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    assert installed() == zipped
    monkeypatch.setenv("WNSEARCHDIR", str(words["synonyms"]))
    assert installed() == words["synonyms"]


@pytest.mark.parametrize(
    ("op", "name", "content", "message"),
    [
        ("synonym", None, None, "none was found.*apt install wordnet-base"),
        ("insert", "absent", None, "No such file.*PPDB"),
        ("synonym", "empty.zip", b"PK\5\6" + bytes(18), "lacks WordNet's index.noun"),
        ("synonym", "prose.txt", b"hello", "no line such as"),
        ("embedding", "absent.txt", None, "No such file.*GloVe"),
        ("embedding", "prose.txt", b"hello there\n", "could not convert"),
        ("embedding", "short.bin", b"2 300\ncar abcd", "short.bin.*GloVe"),
        ("contextual", "absent", None, "No such file.*masked_model"),
    ],
)
def test_a_missing_or_broken_source_gives_one_message_before_any_draw(op, name, content, message, tmp_path, no_wordnet):
    if content:
        (tmp_path / name).write_bytes(content)
    policy = chain(op, probability=1e-9, **{NEEDS[op]: name and tmp_path / name})
    for call in (check, lambda policy: policy("soup")):
        with pytest.raises(InputError, match=re.compile(message, re.DOTALL)):
            call(policy)


def test_the_presets_but_eda_need_no_word_list_connection_or_heavy_import(tmp_path):
    code = """if True:
        import socket, sys
        socket.socket.connect = None
        import safeaug.text as text
        text.sources.installed = None
        for name in text.PRESETS.keys() - {"eda"}:
            text.PRESETS[name]()(["A big car"] * 50)
        assert not {"torch", "pandas", "numba", "huggingface_hub"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


def test_the_default_trials_cover_every_op_with_the_models_last():
    order = [trial.op.name for trial in trials()]
    assert set(order) == set(OPS)
    assert [NEEDS[op] for op in order[-3:]] == ["vectors", "masked_model", "masked_model"]


@pytest.mark.skipif(installed() is None, reason="WordNet is not installed")
def test_the_real_wordnet_gives_common_senses_and_indirect_antonyms():
    assert {"movies", "purchased", "large"} <= vocabulary(
        copies("synonym", "the films she bought are big", magnitude=1)
    )
    assert set(copies("synonym", "It is in us as I can take a soup")) == {"It is in us as I can take a soup"}
    assert "arid" in sources.wordnet(None).antonyms["soggy"]


def test_the_manuals_examples_run_and_it_lists_every_op(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "text-ops.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)), {})
    assert [name for name in [*OPS, *PRESETS] if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("Today I didn't feel happy , just rather sad", "didn't feel happy"),
        ("Why hasn't my card arrived at home yet?", "hasn't my card arrived"),
        ("Perhaps she should not go there today", "should not go"),
    ],
)
def test_a_negation_reaches_past_a_linking_verb_or_a_subject(text, held):
    for op in ("delete", "swap"):
        copies = chain(op, magnitude=0.5)([text] * 100, seed=0)
        assert all(held in copy and copy == copy.lstrip() for copy in copies) and text not in copies


def test_lowercasing_spares_fields_and_hashtags_and_pairs_are_no_tokens():
    assert chain("lowercase")("Hi {UserName} <B> #MyTag") == "hi {UserName} <B> #MyTag"
    with pytest.raises(InputError, match="pairs of a text and a label"):
        chain("delete")([("a fine film", "good"), ("dull", "bad")])
