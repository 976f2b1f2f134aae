"""An LSTM with attention on SCAN's compositional splits, with and without 400 pairs from GECA."""

import time
from dataclasses import dataclass, replace

import numpy as np
import output
import scan_grammar
import study
import torch
from torch import nn
from torch.nn import functional as F

from safeaug.text import geca
from safeaug.train import hardware

PAD, START, END = range(3)
SYNTHETIC_SHARE = 0.3


@dataclass(frozen=True)
class Cell:
    method: str
    split: str = "jump"
    seed: int = 0
    pairs: int = 400
    steps: int = 3000
    batch: int = 48
    width: int = 96
    dropout: float = 0.1
    rate: float = 5e-3


class Model(nn.Module):
    """A bidirectional LSTM, and an LSTM that attends to it (Luong et al. 2015, without input feeding)."""

    def __init__(self, words, width, dropout):
        super().__init__()
        self.embed, self.drop = nn.Embedding(words, 32), nn.Dropout(dropout)
        self.encoder = nn.LSTM(32, width // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(32, width, batch_first=True)
        self.query, self.mix, self.out = nn.Linear(width, width), nn.Linear(2 * width, width), nn.Linear(width, words)

    def forward(self, commands, earlier):
        memory, last = self.encoder(self.drop(self.embed(commands)))
        states, _ = self.decoder(self.drop(self.embed(earlier)), [torch.cat([*one], 1)[None] for one in last])
        seen = F.scaled_dot_product_attention(self.query(states), memory, memory, (commands != PAD)[:, None])
        return self.out(self.drop(self.mix(torch.cat([states, seen], 2)).tanh()))


def encoded(pairs, codes):
    """Commands padded to the longest that SCAN has, so that a batch's others change nothing; and marked actions."""
    commands, actions = np.full((len(pairs), 9), PAD), np.full((len(pairs), 50), PAD)
    for row, (command, meaning) in enumerate(pairs):
        commands[row, : command.count(" ") + 1] = [codes[word] for word in command.split()]
        actions[row, : meaning.count(" ") + 3] = [START, *(codes[word] for word in meaning.split()), END]
    return torch.from_numpy(commands), torch.from_numpy(actions)


def batches(lengths, real, cell, rng):
    """Rows from `real` on are synthetic. Each draw is cut into short and long outputs, which saves padding."""
    for _ in range(-(-cell.steps // 2)):
        rows = rng.integers(real, size=2 * cell.batch)
        if len(lengths) > real:
            rows = np.where(rng.random(len(rows)) < SYNTHETIC_SHARE, rng.integers(real, len(lengths), len(rows)), rows)
        for half in np.split(rows[np.argsort(lengths[rows])], 2):
            yield half, lengths[half].max()


def exact(model, commands, actions):
    """Greedy decoding is exact just if every next token is right given the true earlier ones, so one pass tells."""
    with torch.no_grad():
        parts = zip(commands.split(512), actions.split(512), strict=True)
        guesses = torch.cat([model.eval()(some, true[:, :-1]).argmax(2) for some, true in parts])
    return ((guesses == actions[:, 1:]) | (actions[:, 1:] == PAD)).all(1).numpy()


def measure(cell, context=None):
    train, test = scan_grammar.split(cell.split)
    made = geca(train, limit=cell.pairs, seed=cell.seed) if cell.method == "geca" else []
    words = sorted({word for pair in train for side in pair for word in side.split()})
    codes = {word: code for code, word in enumerate(words, END + 1)}
    commands, actions = encoded(train + made, codes)
    started = time.process_time()
    with hardware.seeded(cell.seed, torch.device("cpu")):
        model = Model(END + 1 + len(codes), cell.width, cell.dropout)
        optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, cell.rate, cell.steps + 2, pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
        )
        for rows, length in batches(
            (actions != PAD).sum(1).numpy(), len(train), cell, np.random.default_rng(cell.seed)
        ):
            logits = model(commands[rows], actions[rows, : length - 1])
            optimizer.zero_grad()
            F.cross_entropy(logits.flatten(0, 1), actions[rows, 1:length].flatten(), ignore_index=PAD).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            schedule.step()
    seconds, right, synthetic = time.process_time() - started, exact(model, *encoded(test, codes)), set(made)
    given = np.array([pair in synthetic for pair in test])
    return {
        "generated": len(made),
        "wrong_pairs": sum(scan_grammar.actions(command) != meaning for command, meaning in made),
        "test_generated": given.mean(),
        "exact": right.mean(),
        "exact_on_rest": right[~given].mean(),
        "exact_on_train": exact(model, *encoded(list(dict.fromkeys(train))[::10], codes)).mean(),
        "cpu_seconds": seconds,
    }


def report(done, figure=None):
    keys = ("exact", "exact_on_rest", "test_generated", "exact_on_train")
    rows = [
        [split, method, len(runs), *(study.spread(study.of(runs, key)) for key in keys)]
        for (split, method), runs in study.grouped(done, "split", "method").items()
    ]
    header = ["split", "method", "seeds", "test", "test, not generated", "share of test generated", "training pairs"]
    output.print_table("Exact match, %, with the standard deviation over seeds", header, rows)


def _size():
    splits = ("jump", "around right")
    return [[Cell(method, split, seed) for split in splits for seed in range(3) for method in ("none", "geca")]]


def main(argv=None):
    study.main("scan", __doc__, {"cpu": _size}, measure, report, lambda cell: replace(cell, steps=20), argv)


if __name__ == "__main__":
    main()
