"""Loads the word lists and models that ops draw on, once in a process."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from safeaug import hub
from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.text.synonyms import Thesaurus, read_paraphrases
from safeaug.text.vector_files import read_file, read_model
from safeaug.text.vectors import Vectors
from safeaug.text.wordnet import WordNet, installed

if TYPE_CHECKING:
    from safeaug.text.masked import MaskedModel

DEFAULT_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_MASKED_MODEL = "distilbert/distilbert-base-uncased"
NEEDS = {
    "synonym": "synonyms",
    "insert": "synonyms",
    "embedding": "vectors",
    "contextual": "masked_model",
    "contextual_insert": "masked_model",
}
"""The source that an op cannot work without."""

_GET_SYNONYMS = (
    "Install WordNet with `apt install wordnet-base`, `brew install wordnet` or `python -m nltk.downloader wordnet`; "
    "or give as `synonyms` its folder or zip (https://wordnet.princeton.edu/download), or a file in PPDB's format."
)
_GET_VECTORS = (
    "Give as `vectors` a word2vec, GloVe or fastText file; a name from the Hugging Face hub, such as "
    f"{DEFAULT_VECTORS} (downloaded on first use); or a folder with such a model's files."
)
_GET_MASKED_MODEL = (
    f"Give as `masked_model` a name from the Hugging Face hub, such as {DEFAULT_MASKED_MODEL} (downloaded on first "
    "use); or a folder with such a model's config.json, tokenizer.json and model.safetensors."
)
_VECTOR_SUFFIXES = (".txt", ".vec", ".bin", ".gz")


def check(policy: Policy) -> None:
    """Load what the policy's steps need, or raise the InputError that says how to get it."""
    words = policy.words
    for step in policy.steps():
        if (need := NEEDS.get(step.op)) and step.probability * step.magnitude[1]:
            if need == "synonyms":
                thesaurus(words.synonyms)
            else:
                (vectors if need == "vectors" else masked_model)(getattr(words, need), words.synonyms)


@contextmanager
def _loading(what: str, name: object, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The readers, transformers, the hub client and the network each have their own kinds.
        reason = getattr(error, "strerror", None) or str(error).strip() or repr(error)
        raise InputError(f"cannot load the {what} {str(name)!r}: {reason.splitlines()[0]}\n{remedy}") from error


def _is_wordnet(name: str) -> bool:
    return Path(name).is_dir() or name.lower().endswith(".zip")


@cache
def wordnet(synonyms: str | None) -> WordNet | None:
    """The WordNet that `synonyms` names, or else an installed one if there is any."""
    if synonyms and not _is_wordnet(synonyms):
        return wordnet(None)
    if (path := synonyms or installed()) is None:
        return None
    with _loading("synonyms", path, _GET_SYNONYMS):
        return WordNet(Path(path))


@cache
def thesaurus(name: str | None) -> Thesaurus:
    known = wordnet(name)
    if name and not _is_wordnet(name):
        with _loading("synonyms", name, _GET_SYNONYMS):
            return Thesaurus(known, read_paraphrases(Path(name)))
    if known is None:
        wordnet.cache_clear()  # A second try, once it is installed, must look again.
        raise InputError(f"the ops synonym and insert need WordNet, and none was found.\n{_GET_SYNONYMS}")
    return Thesaurus(known)


@cache
def vectors(name: str | None, synonyms: str | None) -> Vectors:
    name, known = name or DEFAULT_VECTORS, wordnet(synonyms)
    with _loading("vectors", name, _GET_VECTORS):
        if Path(name).is_file() or name.endswith(_VECTOR_SUFFIXES):
            return Vectors(*read_file(Path(name)), known)
        ids, matrix = read_model(hub.model_folder(name, needed=hub.TOKENIZER))
        return Vectors(list(ids), matrix, known)


@cache
def masked_model(name: str | None, synonyms: str | None) -> "MaskedModel":
    name, known = name or DEFAULT_MASKED_MODEL, wordnet(synonyms)
    with _loading("masked model", name, _GET_MASKED_MODEL):
        folder = hub.model_folder(name, needed=hub.TOKENIZER)
        from safeaug.text.masked import MaskedModel

        return MaskedModel(folder, known)
