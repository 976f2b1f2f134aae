"""The text ops. Each edits a batch of sentences in place, and finds in `Words` where its new words come from."""

from collections.abc import Callable, Sequence
from itertools import islice

from safeaug.core.op import Kind, Op
from safeaug.core.words import Words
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


@_op("replaced, the least telling first")
def tfidf(batch: Batch, words: Words) -> None:
    table = weights(words.corpus)
    for sentence in batch:
        if sentence.tags_each_word or not table.words:
            continue
        places = sorted([*sentence.content(), *(at for at, kind in enumerate(sentence.kinds) if kind == STOP)])
        for at in table.dullest_first(sentence, places)[: sentence.count]:
            for _ in range(_TRIES):
                if (new := table.word(sentence.uniform())) != sentence.key(at) and sentence.admits(new, at):
                    sentence.replace(at, new)
                    break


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
