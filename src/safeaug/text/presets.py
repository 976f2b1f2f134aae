"""Ready-made text policies, and a chain of your own choosing."""

from collections.abc import Callable
from dataclasses import fields, replace
from os import PathLike
from os.path import abspath, exists
from typing import Any

from safeaug.core.errors import unknown
from safeaug.core.paths import expanded
from safeaug.core.policy import Policy, Stage, Step, chained
from safeaug.core.words import Corpus, Words
from safeaug.text.containers import token_lists
from safeaug.text.tfidf import statistics


def with_words(policy: Policy, **words: Any) -> Policy:
    """The policy with each of these set, unless it is None.

    - `protect`: words or phrases that stay as they are, in any letter case; a list, or one string with commas.
    - `synonyms`: WordNet's folder or zip, or a file in PPDB's format. By default, an installed WordNet.
    - `vectors`: a word2vec, GloVe or fastText file, or the name or folder of a hub model.
    - `masked_model`: the name or folder of a masked language model.
    - `corpus`: texts, or lists of tokens, from which `tfidf` takes its statistics. By default, each batch.
    """
    names = [field.name for field in fields(Words)]
    given = {}
    for name, value in words.items():
        if name not in names:
            raise unknown("option", name, names)
        if value is None:
            continue
        if name == "corpus" and not isinstance(value, Corpus):
            value = statistics(token_lists(value, "the corpus"))
        elif name != "protect" and isinstance(value, str | PathLike) and value and exists(path := expanded(value)):  # noqa: PTH110
            value = abspath(path)  # noqa: PTH100
        given[name] = value
    return replace(policy, words=replace(policy.words, **given))


def chain(*ops: str, magnitude: float | tuple[float, float] = 0.1, probability: float = 1.0, **words: Any) -> Policy:
    """Apply each op, in order; always, unless `probability` (drawn for each op) is below 1.

    `magnitude` is the share of words that each op edits, or a range (low, high). For `words`, see `with_words`.

    >>> chain("lowercase", protect="Paris")("A Week in Paris")
    'a week in Paris'
    """
    return with_words(chained(ops, magnitude, probability, "text"), **words)


def eda(magnitude: float = 0.1, **words: Any) -> Policy:
    """EDA (Wei and Zou 2019): one of its four ops for each text. It swaps as many pairs as the others edit words."""
    steps = [Step(op, (magnitude, magnitude)) for op in ("synonym", "insert", "delete")]
    steps.append(Step("swap", (min(1.0, 2 * magnitude),) * 2))
    return with_words(Policy((Stage(tuple((step,) for step in steps)),), "eda", "text"), **words)


def trivial_augment(**words: Any) -> Policy:
    """In the manner of TrivialAugment: nothing, or one op that needs no word list, at a uniform magnitude."""
    tops = {"delete": 0.2, "swap": 0.3, "typo": 0.2, "lowercase": 1.0}
    stage = Stage(((), *((Step(op, (0, top)),) for op, top in tops.items())))
    return with_words(Policy((stage,), "trivial", "text"), **words)


def _preset(name: str, *stages: Stage) -> Callable[..., Policy]:
    return lambda **words: with_words(Policy(stages, name, "text"), **words)


PRESETS: dict[str, Callable[..., Policy]] = {
    "none": _preset("none"),
    "trivial": trivial_augment,
    "eda": eda,
    "lowercase": _preset("lowercase", Stage.of(Step("lowercase"))),
    "half_lowercase": _preset("half_lowercase", Stage.of(Step("lowercase", probability=0.5))),
}
