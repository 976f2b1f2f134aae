"""Asks a masked language model for words, at many places of many sentences at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from safeaug import hub
from safeaug.core.keys import uniforms
from safeaug.text.sentence import Sentence
from safeaug.text.tokens import MAX_WORD, TOKENS
from safeaug.text.vector_files import read_model
from safeaug.text.vectors import Vectors
from safeaug.text.wordnet import WordNet

WINDOW = 64
"""A longer text is read in runs of this many tokens."""
_MIN_COSINE = 0.28
_LIKENESS = 20.0  # What a cosine of 1 with the old word adds to a new word's logit.
_CANDIDATES = 48
_TEMPERATURE = 0.5
_MAX_PIECES = 512
_PIECES_A_BATCH, _PADDING = 1024, 64


class Blank(NamedTuple):
    """A place in a sentence: its word, or the gap before it."""

    sentence: Sentence
    at: int


class MaskedModel:
    """A model on the CPU, in bfloat16 where that is native, and the `vectors` of the whole words that it knows."""

    def __init__(self, folder: Path, wordnet: WordNet | None) -> None:
        from transformers import AutoModelForMaskedLM, AutoTokenizer

        with torch.random.fork_rng([]):
            model = hub.loaded(AutoModelForMaskedLM, folder)
        self._model = model.eval().to(torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32)
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        if self._tokenizer.mask_token is None:
            raise ValueError("its tokenizer has no mask token")
        self._limit = min(_MAX_PIECES, getattr(model.config, "max_position_embeddings", _MAX_PIECES) - 2)
        ids, matrix = read_model(folder)
        self.vectors = Vectors(list(ids), matrix, wordnet, _MIN_COSINE)
        self._ids = torch.tensor([ids[word] for word in self.vectors.words])
        self._lock = Lock()

    def guesses(
        self, batch: Sequence[Sentence], places: Sequence[list[int]], *, gaps: bool
    ) -> list[tuple[Blank, list[str]]]:
        """For each of the sentences' `places`, likely words in the order of a draw without replacement.

        The places of a window are masked together, so it costs one pass. Unless they are `gaps`, the choice is among
        words like the hidden one, since the context alone seldom holds the meaning.
        """
        windows = [window for pair in zip(batch, places, strict=True) for window in self._windows(*pair, gaps)]
        if not windows:
            return []
        found = {}
        with self._lock, torch.inference_mode():
            rows = self._tokenizer([text for text, _ in windows], truncation=True, max_length=self._limit)["input_ids"]
            for group in _similar_lengths(rows):
                # A window of very long tokens is cut short, and loses its last masks.
                blanks = [b for i in group for b in windows[i][1][: rows[i].count(self._tokenizer.mask_token_id)]]
                for blank, logits in zip(blanks, self._logits([rows[i] for i in group]), strict=True):
                    found[blank] = self._likeliest(logits) if gaps else self._alike(logits, blank)
        asked = (blank for _, blanks in windows for blank in blanks if blank in found)
        return [(blank, self._drawn(blank.sentence, *found[blank])) for blank in asked]

    def _likeliest(self, logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
        top = logits[self._ids].topk(min(_CANDIDATES, len(self._ids)))
        return top.indices.numpy(), top.values.float().numpy()

    def _alike(self, logits: Tensor, blank: Blank) -> tuple[np.ndarray, np.ndarray]:
        rows, cosines = self.vectors.near[blank.sentence.key(blank.at)]
        return rows, logits[self._ids[rows]].float().numpy() + _LIKENESS * cosines

    def _windows(self, sentence: Sentence, places: list[int], gaps: bool) -> Iterator[tuple[str, list[Blank]]]:
        mask, runs = self._tokenizer.mask_token, defaultdict(list)
        for at in sorted(places):
            runs[at - at % WINDOW].append(at)
        for start, run in runs.items():
            tokens = [token[:MAX_WORD].replace(mask, " ") for token in sentence.tokens[start : start + WINDOW]]
            for at in run:
                old = TOKENS[tokens[at - start]]
                tokens[at - start] = f"{mask} {tokens[at - start]}" if gaps else old.before + mask + old.after
            yield " ".join(tokens).encode(errors="replace").decode(), [Blank(sentence, at) for at in run]

    def _logits(self, rows: list[list[int]]) -> Tensor:
        """(masks, vocabulary). The output layer, a third of the model, runs at the masks alone."""
        ids = pad_sequence(list(map(torch.tensor, rows)), True, self._tokenizer.pad_token_id or 0)
        seen = torch.arange(ids.shape[1]) < torch.tensor(list(map(len, rows)))[:, None]
        masks = ids == self._tokenizer.mask_token_id
        with self._model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: inputs[0][masks]):
            logits = self._model(input_ids=ids, attention_mask=seen).logits
        return logits[masks] if logits.ndim == 3 else logits  # A few models bypass that layer.

    def _drawn(self, sentence: Sentence, rows: np.ndarray, scores: np.ndarray) -> list[str]:
        """Gumbel's trick. The noise goes by the word and not by its rank, which rounding could change."""
        noise = uniforms(sentence.below(1 << 63), rows, 1)[:, 0]
        order = np.argsort(np.log(-np.log(noise)) - scores / _TEMPERATURE)
        return [self.vectors.words[row] for row in rows[order].tolist()]


def _similar_lengths(rows: list[list[int]]) -> Iterator[list[int]]:
    """The rows' numbers, in batches that need little padding."""
    group: list[int] = []
    for row in sorted(range(len(rows)), key=lambda row: len(rows[row])):
        size = len(rows[row])
        if group and (size * (len(group) + 1) > _PIECES_A_BATCH or sum(size - len(rows[i]) for i in group) > _PADDING):
            yield group
            group = []
        group.append(row)
    yield group
