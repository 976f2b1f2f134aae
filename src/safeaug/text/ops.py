"""The text ops. Each edits a batch of sentences in place, and finds in `Words` where its new words come from."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from safeaug.core.op import Kind, Op
from safeaug.core.words import Words
from safeaug.text import sources
from safeaug.text.inflection import ROOTS
from safeaug.text.opposites import opposed
from safeaug.text.sentence import Sentence
from safeaug.text.tfidf import weights
from safeaug.text.tokens import ADDRESS, FREE, KINDS, PROTECTED, STOP, TOKENS
from safeaug.text.typos import mistype

Batch = Sequence[Sentence]
Emit = Callable[[Batch, Words], None]

OPS: dict[str, Op] = {}
_TRIES = 8


def _op(done: str, kind: Kind = "graded") -> Callable[[Emit], Emit]:
    def describe(magnitude: float) -> str:
        return done if kind == "switch" else f"{100 * magnitude:.3g}% of words {done}"

    def register(emit: Emit) -> Emit:
        OPS[emit.__name__] = Op(emit.__name__, kind, describe, emit)
        return emit

    return register


def _choices(sentence: Sentence, find: Callable[[Sentence, int], list[str]]) -> list[tuple[int, str]]:
    """Up to `sentence.count` places of content words, each with one of the words that `find` offers for it."""
    chosen = []
    for at in sentence.shuffled(sentence.content()):
        if (found := find(sentence, at)) and (offered := [new for new in found if sentence.admits(new, at)]):
            chosen.append((at, offered[sentence.below(len(offered))]))
            if len(chosen) == sentence.count:
                break
    return chosen


def _replace(batch: Batch, find: Callable[[Sentence, int], list[str]]) -> None:
    for sentence in batch:
        for at, new in _choices(sentence, find):
            sentence.replace(at, new)


@_op("replaced by synonyms")
def synonym(batch: Batch, words: Words) -> None:
    _replace(batch, sources.thesaurus(words.synonyms).synonyms)


@_op("replaced by their neighbours")
def embedding(batch: Batch, words: Words) -> None:
    _replace(batch, sources.vectors(words.vectors, words.synonyms).substitutes)


@_op("replaced by a masked model")
def contextual(batch: Batch, words: Words) -> None:
    model = sources.masked_model(words.masked_model, words.synonyms)
    places = [[at for at, _ in _choices(sentence, model.vectors.substitutes)] for sentence in batch]
    for (sentence, at), guesses in model.guesses(batch, places, gaps=False):
        for new in guesses:
            if model.vectors.stands_for(sentence.key(at), new) and sentence.admits(new, at):
                sentence.replace(at, new)
                break


@_op("replaced, the least telling first")
def tfidf(batch: Batch, words: Words) -> None:
    assert words.corpus  # The engine counts the batch if the policy has none.
    table, wordnet = weights(words.corpus), sources.wordnet(words.synonyms)
    for sentence in batch:
        if sentence.tags_each_word or not table.words:
            continue
        places = [*sentence.content(), *(at for at, kind in enumerate(sentence.kinds) if kind == STOP)]
        for at in table.dullest_first(sentence, places)[: sentence.count]:
            for _ in range(_TRIES):
                old, new = sentence.key(at), table.word(sentence.uniform())
                if new != old and sentence.admits(new, at) and not opposed(old, new, wordnet):
                    sentence.replace(at, new)
                    break


@_op("added, as synonyms of others")
def insert(batch: Batch, words: Words) -> None:
    find = sources.thesaurus(words.synonyms).synonyms
    for sentence in batch:
        for (like, new), at in zip(_choices(sentence, find), sentence.shuffled(sentence.openings()), strict=False):
            sentence.insert(at, new, like)


@_op("added by a masked model")
def contextual_insert(batch: Batch, words: Words) -> None:
    model = sources.masked_model(words.masked_model, words.synonyms)
    batch = [sentence for sentence in batch if not sentence.tags_each_word]
    places = [list(islice(one.shuffled(one.openings()), one.count)) for one in batch]
    for (sentence, at), guesses in model.guesses(batch, places, gaps=True):
        beside = ROOTS[sentence.key(at - 1)] | ROOTS[sentence.key(at)]
        harmless = (new for new in guesses if sentence.admits(new, at) and beside.isdisjoint(ROOTS[new]))
        # An adverb adds the least to what is said.
        if new := _first(filter(model.vectors.neutral, harmless), preferring=model.vectors.is_adverb):
            sentence.insert(at, new)


def _first(words: Iterator[str], preferring: Callable[[str], bool]) -> str:
    first = next(words, "")
    return first and next(filter(preferring, chain([first], words)), first)


@_op("swapped in pairs")
def swap(batch: Batch, words: Words) -> None:
    for sentence in batch:
        left, waiting = sentence.count, -1
        for at in sentence.shuffled(sentence.free()):
            if waiting < 0:
                waiting = at
            elif sentence.tokens[at] != sentence.tokens[waiting]:
                sentence.swap(waiting, at)
                left, waiting = left - 2, -1
                if left < 2:
                    break


@_op("deleted")
def delete(batch: Batch, words: Words) -> None:
    for sentence in batch:
        free = sentence.free()
        for at in islice(sentence.shuffled(free), max(0, min(sentence.count, sentence.words - 1))):
            sentence.delete(at)


@_op("mistyped")
def typo(batch: Batch, words: Words) -> None:
    for sentence in batch:
        left = sentence.count
        for at in sentence.shuffled(sentence.free()):
            old = TOKENS[sentence.tokens[at]].word
            for _ in range(_TRIES):
                # A slip must not make "not" of "note", nor "ten" of "then".
                if (new := mistype(old, sentence.below)) == old:
                    break
                if KINDS[new] in FREE:
                    sentence.write(at, new)
                    left -= 1
                    break
            if not left:
                break


@_op("in lower case", "switch")
def lowercase(batch: Batch, words: Words) -> None:
    for sentence in batch:
        pairs = zip(sentence.tokens, sentence.kinds, strict=True)
        sentence.tokens[:] = [token if kind in (ADDRESS, PROTECTED) else token.lower() for token, kind in pairs]
