"""Scores a network's audit against retraining in full: the built-in network from scratch, once for each op and seed.

Each seed has its own draw of 1,000 labels, and is scored on up to 10,000 other images of the training split. The UCI
digits took no part in tuning the arms. The placebo is noise of one grey level.
"""

import argparse
import tempfile
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import torch
from agreement import agreement, effects, true_effect
from record import Results
from sklearn.datasets import load_digits
from subsets import draw

import safeaug
from safeaug import train
from safeaug.image.trials import background, trials
from safeaug.train import loop
from safeaug.verdicts.scores import score

SETS = ("cifar10", "mnist.npz", "fashion-mnist", "digits")
OPS = ("hflip:1", "crop:0.35", "rotate:0.1", "vflip:1", "cutout:0.4", "brightness:0.4", "rotate:1", "invert:1")
PLACEBO = "noise:0.016"
LABELS, STEPS, SEEDS, SCORED = 1000, 1200, 3, 10_000
AUDITED = (1, 2)  # The audit was tuned on draw 0.


def split(root, data, seed):
    if data != "digits":
        labeled, rest, _ = draw(root / data, LABELS, seed)
        rows = np.random.default_rng(0).permutation(len(rest[1]))[:SCORED]
        return labeled, tuple(part[rows] for part in rest)
    digits = load_digits()
    images = np.rint(digits.images * (255 / 16)).astype(np.uint8).repeat(2, 1).repeat(2, 2)[..., None]
    parts = np.split(np.random.default_rng(seed).permutation(len(images)), [LABELS])
    return [(images[rows], digits.target[rows]) for rows in parts]


@cache
def retrained(root, data, op, seed):
    """The Brier score and the error on each scored image, and the CPU time of the training."""
    (images, labels), scored = split(root, data, seed)
    blank, architecture = safeaug.Policy(fill=background(images)), train.Small()
    objective = train.plain(train.Examples(images, labels), trials(op)[0].augmentation(blank) if op else blank)
    torch.manual_seed(seed)
    model, start = architecture.build(images.shape[3], labels.max() + 1), time.process_time()
    loop.train(model, objective, architecture.optimizers(model), train.Pace(STEPS), seed)
    seconds = time.process_time() - start
    return *score(loop.logits(model, scored[0]), scored[1]), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see subsets.py")
    parser.add_argument("--sets", nargs="*", choices=SETS, default=SETS)
    options = parser.parse_args()
    truths, audits = (Results(name, "safeaug", "torch") for name in ("truth", "truth_audits"))

    def measure_truth(data, op, **_):
        ours, theirs = (
            list(zip(*(retrained(options.data, data, one, seed) for seed in range(SEEDS)), strict=True))
            for one in (op, None)
        )
        brier, error = (true_effect(ours[at], theirs[at], LABELS) for at in (0, 1))
        return {**brier, "error": error, "control_error": np.mean(theirs[1]), "seconds": np.mean(ours[2])}

    def measure_audit(data, seed, budget):
        with tempfile.TemporaryDirectory() as scratch:
            labeled, start = split(options.data, data, seed)[0], time.process_time()
            run = safeaug.audit(labeled, ops=[*OPS, PLACEBO], model="small", budget=budget, seed=seed, out=scratch)
        return {"verdicts": run.result["verdicts"], "seconds": time.process_time() - start}

    true = {
        data: [truths.cell({"data": data, "op": op, "steps": STEPS, "seeds": SEEDS}, measure_truth) for op in OPS]
        for data in options.sets
    }
    found = {data: [] for data in options.sets}
    for seed, data in product(AUDITED, options.sets):
        found[data].append(audits.cell({"data": data, "seed": seed, "budget": "3m"}, measure_audit))
    for data in options.sets:
        first = list(zip(found[data][0]["verdicts"], true[data], strict=False))
        print(data, effects(first), scores([(true[data], found[data])]), sep="\n\n", end="\n\n")
    print("all", scores([(true[data], found[data]) for data in options.sets]), sep="\n\n")


def scores(sets):
    """Retraining on the audit's folds would train on three folds for each op, the placebo and the control."""
    audits = [(true, one) for true, found in sets for one in found]
    pairs = [pair for true, one in audits for pair in zip(one["verdicts"], true, strict=False)]
    refitting = sum(3 * (len(OPS) + 2) * np.mean([effect["seconds"] for effect in true]) for true, _ in audits)
    placebos, seconds = [one["verdicts"][-1]["verdict"] for _, one in audits], sum(one["seconds"] for _, one in audits)
    return agreement(pairs, placebos, seconds, refitting)


if __name__ == "__main__":
    main()
