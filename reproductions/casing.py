"""A case-sensitive tagger trained on cased text, lowercased text, both, and half mixed (Mayhew et al. 2019)."""

import time
from dataclasses import dataclass, replace
from functools import cache
from zlib import crc32

import numpy as np
import output
import study
import torch
from torch import nn
from torch.nn import functional as F

import safeaug
from safeaug.text.conll import read_conll
from safeaug.train import hardware

METHODS = {
    "cased": {"policy": "none"},
    "lowercased": {"policy": "lowercase"},
    "both": {"policy": "lowercase", "originals": True},
    "half mixed": {"policy": "half_lowercase"},
}
BUCKETS, IGNORED = 1 << 16, -100


@dataclass(frozen=True)
class Cell:
    method: str
    corpus: str = "ewt_upos"
    seed: int = 0
    scored: str = "test"
    steps: int = 2000
    batch: int = 32
    width: int = 64
    dropout: float = 0.3
    rate: float = 5e-3


class Tagger(nn.Module):
    """A bidirectional LSTM over the sum of each token's hashed features."""

    def __init__(self, tags, width, dropout):
        super().__init__()
        self.embed, self.drop = nn.Embedding(BUCKETS, width, sparse=True), nn.Dropout(dropout)
        self.lstm, self.out = nn.LSTM(width, width, batch_first=True, bidirectional=True), nn.Linear(2 * width, tags)
        nn.init.normal_(self.embed.weight, std=0.02)

    def forward(self, features):
        kept = self.drop(torch.ones(*features.shape, 1))  # Whole features are dropped, as an unknown word's are.
        return self.out(self.drop(self.lstm((self.embed(features) * kept).sum(2))[0]))


@cache
def features(token):
    """The token, its affixes and its shape. All keep their case."""
    shape = "".join("X" if c.isupper() else "x" if c.islower() else "0" if c.isdigit() else c for c in token[:4])
    parts = token, shape, token[:1], token[:3], token[-1:], token[-2:], token[-3:], token[-4:]
    return [crc32(f"{kind} {part}".encode()) % BUCKETS for kind, part in enumerate(parts)]


def padded(sentences):
    longest = max(map(len, sentences))
    return torch.tensor(
        [[features(token) for token in tokens + [""] * (longest + 1 - len(tokens))] for tokens in sentences]
    )


def batches(lengths, cell, rng):
    """Sentences of like length, which saves padding."""
    for _ in range(-(-cell.steps // 20)):
        rows = rng.integers(len(lengths), size=20 * cell.batch)
        yield from rng.permutation(rows[np.argsort(lengths[rows])].reshape(20, -1))


def entities(tags):
    """(start, end, type) of each entity among BIO tags."""
    found = []
    for at, tag in enumerate(tags):
        if tag.startswith("I-") and found and found[-1][1:] == (at, tag[2:]):
            found[-1] = (found[-1][0], at + 1, tag[2:])
        elif tag != "O":
            found.append((at, at + 1, tag[2:]))
    return set(found)


def score(true, guessed):
    """F1 over entities if the tags are BIO, and otherwise accuracy over tokens."""
    true, guessed = ([tag for tags in one for tag in tags] for one in (true, guessed))
    if "O" not in true:
        return np.mean(np.equal(true, guessed))
    true, guessed = entities(true), entities(guessed)
    return 2 * len(true & guessed) / (len(true) + len(guessed))


def predict(model, sentences, names):
    guesses = {}
    with torch.no_grad():
        for rows in np.array_split(np.argsort(list(map(len, sentences))), -(-len(sentences) // 32)):
            guesses.update(zip(rows, model.eval()(padded([sentences[row] for row in rows])).argmax(2), strict=True))
    return [[names[at] for at in guesses[row][: len(tokens)]] for row, tokens in enumerate(sentences)]


def measure(cell, context):
    source, made = context.root / f"{cell.corpus}_train.conll.gz", context.scratch / f"{hash(cell)}.conll"
    train = read_conll(safeaug.augment(source, out=made, seed=cell.seed, **METHODS[cell.method]))
    tokens, names = [sentence.tokens for sentence in train], sorted({tag for one in train for tag in one.tags})
    tags = [torch.tensor([*map(names.index, sentence.tags), IGNORED]) for sentence in train]
    started = time.process_time()
    with hardware.seeded(cell.seed, torch.device("cpu")):
        model = Tagger(len(names), cell.width, cell.dropout)
        table, *dense = model.parameters()
        optimizers = torch.optim.SparseAdam([table], cell.rate), torch.optim.Adam(dense, cell.rate, fused=True)
        schedules = [torch.optim.lr_scheduler.LinearLR(one, 1, 0, cell.steps) for one in optimizers]
        for rows in batches(np.array(list(map(len, tokens))), cell, np.random.default_rng(cell.seed)):
            true = nn.utils.rnn.pad_sequence([tags[row] for row in rows], batch_first=True, padding_value=IGNORED)
            model.zero_grad()
            F.cross_entropy(model(padded([tokens[row] for row in rows])).flatten(0, 1), true.flatten()).backward()
            for stepper in (*optimizers, *schedules):
                stepper.step()
    seconds, test = time.process_time() - started, read_conll(context.root / f"{cell.corpus}_{cell.scored}.conll.gz")
    cased, true = [sentence.tokens for sentence in test], [sentence.tags for sentence in test]
    versions = {"cased": cased, "lowercased": [[token.lower() for token in tokens] for tokens in cased]}
    scores = {name: score(true, predict(model, sentences, names)) for name, sentences in versions.items()}
    return {**scores, "sentences": len(train), "cpu_seconds": seconds}


def report(done, figure=None):
    def scores(runs):
        cased, lowercased = study.of(runs, "cased"), study.of(runs, "lowercased")
        return map(study.spread, (cased, lowercased, (cased + lowercased) / 2))

    rows = [[*key, len(runs), *scores(runs)] for key, runs in study.grouped(done, "corpus", "method").items()]
    title = "Accuracy (tags) or F1 (entities), %, with the standard deviation over seeds"
    output.print_table(title, ["corpus", "trained on", "seeds", "cased test", "lowercased test", "mean"], rows)


def _size():
    corpora = ("ewt_upos", "wnut17_ner")
    return [[Cell(method, corpus, seed) for corpus in corpora for seed in range(3) for method in METHODS]]


def main(argv=None):
    study.main("casing", __doc__, {"cpu": _size}, measure, report, lambda cell: replace(cell, steps=20), argv)


if __name__ == "__main__":
    main()
