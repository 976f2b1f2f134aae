import gzip
from importlib import import_module
from itertools import combinations, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeaug import InputError
from safeaug.text import geca, geca_index
from safeaug.text.recombination import Geca

CATS = ["the cat sang", "the wug sang", "the cat daxed"]


@pytest.fixture
def grammar(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "reproductions")
    return import_module("scan_grammar")


def cross(size):
    """One row and one column of a table of sentences, from which the other (size - 1)² follow."""
    return [f"name{at} likes thing0" for at in range(size)] + [f"name0 likes thing{at}" for at in range(1, size)]


def holed(tokens, fragment):
    out, at = [], 0
    while at < len(tokens):
        hole = next((hole for hole, span in enumerate(fragment) if tokens[at : at + len(span)] == span), None)
        out.append(tokens[at] if hole is None else hole)
        at += 1 if hole is None else len(fragment[hole])
    return tuple(out)


def by_definition(examples, spans, length, window):
    """GECA on tuples of tokens, comparing everything with everything. A pair has the token "|" between its sides."""
    uses = set()
    for tokens in examples:
        found = (tokens[at : at + size + 1] for at in range(len(tokens)) for size in range(length))
        found = [span for span in dict.fromkeys(found) if "|" not in span]
        for fragment in (one for size in range(spans) for one in combinations(found, size + 1)):
            if not any(set(one) & set(other) for one, other in combinations(fragment, 2)):
                uses.add((fragment, holed(tokens, fragment)))

    def sides(tokens):
        return (
            {("in", tokens[: tokens.index("|")]), ("out", tokens[tokens.index("|") :])} if "|" in tokens else {tokens}
        )

    def environment(template):
        holes = [at for at, token in enumerate(template) if isinstance(token, int)]
        return [template[max(0, at - window) : at + window + 1] for at in holes] if window else template

    def two_sided(template):
        return "|" not in template or all({0, 1, 2} & set(side) for _, side in sides(template))

    uses = [(fragment, template, environment(template)) for fragment, template in uses if two_sided(template)]
    rules = {(one[0], other[0]) for one, other in product(uses, uses) if one[2] == other[2]}
    made = {
        tuple(word for token in template for word in (new[token] if isinstance(token, int) else [token]))
        for (fragment, template, _), (old, new) in product(uses, rules)
        if fragment == old
    }
    known = set().union(*map(sides, examples))
    return {" ".join(tokens) for tokens in made if not sides(tokens) & known}


def sentences(letters, longest):
    return st.lists(st.sampled_from(letters), min_size=1, max_size=longest).map(" ".join)


def test_the_papers_example_gives_one_sentence():
    assert geca(CATS) == ["the wug daxed"]
    assert geca([(text, text.upper()) for text in CATS]) == [("the wug daxed", "THE WUG DAXED")]


def test_a_fragment_with_a_gap_is_replaced_as_one():
    corpus = ["she picks the wug up", "she puts the wug down", "Pat picks cats up"]
    assert geca(corpus) == ["Pat puts cats down"]
    assert geca(corpus, spans=1) == []


def test_every_occurrence_is_replaced():
    corpus = [("walk", "W"), ("jump", "J"), ("walk and walk twice", "W W W")]
    assert geca(corpus) == geca(dict(corpus)) == geca(pd.DataFrame(corpus)) == [("jump and jump twice", "J J J")]


def test_a_name_that_both_sides_share_is_one_span():
    corpus = [("where is Oslo", "find ( Oslo )"), ("where is Lima", "find ( Lima )"), ("Oslo 's size", "size ( Oslo )")]
    assert geca(corpus, spans=1) == [("Lima 's size", "size ( Lima )")]


def test_a_window_finds_what_whole_templates_miss():
    corpus = ["the cat sang at dawn", "then the wug sang", "a cat daxed"]
    assert geca(corpus, spans=1) == geca(corpus, spans=1, window=2) == []
    assert "a wug daxed" in geca(corpus, spans=1, window=1)


@settings(max_examples=150)
@given(st.lists(sentences("abcde", 5), max_size=7), st.integers(1, 3), st.integers(1, 2), st.sampled_from([None, 1, 2]))
def test_sentences_agree_with_the_definition(corpus, spans, length, window):
    made = geca(corpus, spans=spans, length=length, window=window)
    assert sorted(made) == sorted(by_definition([tuple(text.split()) for text in corpus], spans, length, window))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(sentences("abcd", 3), sentences("WXYZ", 3)), max_size=8), st.integers(1, 3), st.integers(1, 2)
)
def test_pairs_agree_with_the_definition(corpus, spans, length):
    expected = by_definition([tuple(" | ".join(pair).split()) for pair in corpus], spans, length, None)
    assert sorted(map(" | ".join, geca(corpus, spans=spans, length=length))) == sorted(expected)


@pytest.mark.parametrize(("split", "count", "in_test"), [("jump", 7706, 7706), ("around right", 2740, 2272)])
def test_every_pair_made_from_scan_is_right_by_the_grammar(grammar, split, count, in_test):
    train, test = grammar.split(split)
    made = geca(train)
    assert all(grammar.actions(command) == actions for command, actions in made)
    assert (len(made), len(set(made) & set(test))) == (count, in_test)


@pytest.mark.parametrize(("split", "name"), [("jump", "addprim_jump"), ("around right", "template_around_right")])
def test_the_grammar_gives_the_published_splits(grammar, shared, split, name):
    for part, pairs in zip(("train", "test"), grammar.split(split), strict=True):
        lines = gzip.decompress((shared / "data" / "scan" / f"{name}_{part}.tsv.gz").read_bytes()).decode().splitlines()
        assert sorted(lines) == sorted(map("\t".join, pairs))


def test_a_limit_is_a_seeded_and_even_choice():
    every = geca(cross(4))
    draws = [geca(cross(4), limit=3, seed=seed) for seed in range(600)]
    assert draws[0] == geca(cross(4), limit=3) and {len(set(draw)) for draw in draws} == {3}
    assert [sum(text in draw for draw in draws) for text in every] == pytest.approx([200] * 9, abs=40)


def test_the_other_caps_hold():
    assert len(geca(cross(10), fillers=1, spans=1)) in range(9, 19)
    assert geca(CATS, frequency=1) == [] and geca(CATS, frequency=2) == ["the wug daxed"]


def test_a_huge_output_is_refused_sampled_or_streamed():
    with pytest.raises(InputError, match="set a limit"):
        geca(cross(3000))
    names = [int(text.split()[0][4:]) for text in geca(cross(3000), limit=400)]
    assert len(names) == 400 and np.mean(names) == pytest.approx(1500, abs=150)
    assert len(list(islice(Geca().stream(cross(2000)), 5))) == 5


def test_long_texts_are_indexed_only_if_they_could_share_a_template(monkeypatch):
    monkeypatch.setattr(geca_index, "MAX_BYTES", 10**6)
    essays = [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(3000, size=(50, 400))]
    assert geca(essays + CATS) == ["the wug daxed"]
    with pytest.raises(InputError, match="lower spans"):
        geca(essays, window=2)


def test_classes_are_recombined_apart_and_sources_are_named():
    made = Geca().stream([*CATS, "a cat slept", "the dog sang"], labels="aaabb")
    assert [(text, {row, donor}) for text, row, donor in made] == [("the wug daxed", {1, 2})]


def test_odd_texts_are_only_tokens():
    assert geca([]) == geca(["", " "]) == geca([("", "")]) == []
    assert geca(["\0 😀 \4", "\0 猫 \4", "😀\t\n|"]) == ["猫 |"]


@pytest.mark.parametrize(
    ("examples", "options", "words"),
    [
        ("the cat sang", {}, "got a str"),
        (["a", ("b", "c")], {}, "example 1"),
        ([("a", None)], {}, "example 0"),
        (CATS, {"spans": 0}, "spans"),
        (CATS, {"spans": 9}, "at most 4"),
        (CATS, {"limit": 1.5}, "limit"),
        (CATS, {"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_refused_with_the_cause(examples, options, words):
    with pytest.raises(InputError, match=words):
        geca(examples, **options)
