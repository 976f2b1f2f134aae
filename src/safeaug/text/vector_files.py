"""Reads word vectors: a word2vec, GloVe or fastText file, or the input embeddings of a transformers model."""

import gzip
import re
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

MAX_WORDS = 100_000
"""These files list the commonest words first, and the rest are mostly names and misspellings."""

_HEADER = re.compile(r"\s*\d+ \d+\s*")
_INPUT_EMBEDDINGS = re.compile(r"(^|\.)(word_embeddings|tok_embeddings|embed_tokens|wte|shared)\.weight$|^embeddings$")


def read_file(path: Path) -> tuple[list[str], np.ndarray]:
    """The first `MAX_WORDS` words and their vectors. A .bin file is word2vec's binary; any may be gzipped."""
    opener: Any = gzip.open if path.suffix == ".gz" else open
    if path.name.removesuffix(".gz").endswith(".bin"):
        with opener(path, "rb") as file:
            return _binary(file)
    with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as file:
        return _text(file)


def _text(file: IO[str]) -> tuple[list[str], np.ndarray]:
    first = file.readline()
    first = file.readline() if _HEADER.fullmatch(first) else first
    size = first.rstrip().count(" ")
    if not size:
        raise ValueError("its lines are not a word and then numbers, parted by spaces")
    words = []

    def numbers(line: str) -> str:
        word, _, rest = line.partition(" ")
        words.append(word)
        return rest

    # GloVe's largest file has a few words with spaces in them.
    lines = (line for line in map(str.rstrip, chain([first], file)) if 0 < line.count(" ") <= size)
    matrix = np.loadtxt(map(numbers, islice(lines, MAX_WORDS)), dtype=np.float32, comments=None, ndmin=2)
    return words, matrix


def _binary(file: IO[bytes]) -> tuple[list[str], np.ndarray]:
    if not _HEADER.fullmatch(header := file.readline(64).decode("latin-1")):
        raise ValueError("it is not in word2vec's binary format; of fastText's files, give the .vec")
    count, size = map(int, header.split())
    words, rows = [], []
    for _ in range(min(count, MAX_WORDS)):
        word = b"".join(iter(lambda: file.read(1).strip(b" "), b""))
        words.append(word.strip().decode(errors="replace"))
        rows.append(np.frombuffer(file.read(4 * size), dtype="<f4", count=size))
    return words, np.stack(rows)


def read_model(folder: Path) -> tuple[dict[str, int], np.ndarray]:
    """The whole words of a model's vocabulary with their ids, and their input embeddings."""
    from safetensors import safe_open
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    opening = tokenizer.encode(" a", add_special_tokens=False).tokens[0]
    mark = opening[0] if opening[0] in "\u0120\u2581" else ""  # How byte pairs and SentencePiece open a word.
    ids = {}
    for token, row in sorted(tokenizer.get_vocab(with_added_tokens=False).items(), key=lambda item: item[1]):
        word = token.removeprefix(mark)
        if token.startswith(mark) and word.isalpha() and word == word.lower() and (word.isascii() or mark != "\u0120"):
            ids[word] = row
    with safe_open(folder / "model.safetensors", "np") as file:
        name = next(filter(_INPUT_EMBEDDINGS.search, file.keys()), None)
        if name is None:
            raise ValueError("it has no input embeddings")
        matrix = None if file.get_slice(name).get_dtype() == "BF16" else file.get_tensor(name)
    if matrix is None:  # NumPy has no bfloat16.
        with safe_open(folder / "model.safetensors", "pt") as file:
            matrix = file.get_tensor(name).float().numpy()
    return ids, _all_but_the_top(matrix[list(ids.values())].astype(np.float32))


def _all_but_the_top(rows: np.ndarray) -> np.ndarray:
    """Mu and Viswanath 2018. The mean and the leading directions encode frequency, and make all common words alike."""
    rows = rows - rows.mean(axis=0)
    sample = rows[:: 1 + len(rows) // 4096]
    top = np.linalg.eigh(sample.T @ sample).eigenvectors[:, ::-1][:, : rows.shape[1] // 100].copy()
    return rows - rows @ top @ top.T
