"""`fit --model small` against an expert's recipe for the same network, five minutes each.

The rival is torchvision's crop, flip (none for digits) and TrivialAugment, with all of the time for training steps.
`fit` has to read, audit, train its baseline and write its report in that time too. Both are tested afterwards.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from record import Results, spread, table
from subsets import draw, safeaug
from torchvision.transforms import v2

from safeaug import load, train
from safeaug.core.budget import Clock
from safeaug.train import loop

SETS = {"mnist.npz": 250, "fashion-mnist": 1000, "cifar10": 2500}
SIDES = ("rival", "no pool", "pool")
SECONDS, SEEDS = 300, 3


def rival(data, labeled, test, seed):
    torch.manual_seed(seed)
    (images, labels), architecture = labeled, train.Small()
    flip = [] if data == "mnist.npz" else [v2.RandomHorizontalFlip()]
    transform = v2.Compose([v2.RandomCrop(images.shape[1], 4), *flip, v2.TrivialAugmentWide()])
    pictures = [Image.fromarray(image.squeeze()) for image in images]

    def augment(batch, *_):
        return batch._replace(inputs=np.stack([np.atleast_3d(transform(pictures[row])) for row in batch.origins]))

    objective = train.Objective([train.Term("augmented", train.Examples(images, labels), stages=(augment,))])
    model, pace = architecture.build(images.shape[3], labels.max() + 1), train.Pace(10**9, Clock(SECONDS))
    loop.train(model, objective, architecture.optimizers(model), pace, seed)
    return {"error": np.mean(loop.logits(model, test[0], fast=False).argmax(1) != test[1]), "steps": sum(pace.taken)}


def ours(labeled, pool, test, seed):
    with tempfile.TemporaryDirectory() as scratch:
        data, unlabeled, run = (Path(scratch, name) for name in ("labeled.npz", "pool.npz", "run"))
        np.savez(data, x=labeled[0], y=labeled[1])
        options = {"model": "small", "budget": SECONDS, "seed": seed, "out": run}
        if pool is not None:
            np.savez(unlabeled, x=pool)
            options["unlabeled"] = unlabeled
        result, seconds, memory = safeaug("fit", data, **options)
        error = np.mean(load(run).predict(test[0]) != test[1])
    kept = {key: result[key] for key in ("shipped", "training", "notes")}
    estimate = [result["estimate"][key] for key in ("error", "low", "high")]
    verdicts = {f"{one['op']}:{one['magnitude']:g}": one["verdict"] for one in result["verdicts"]}
    return {"error": error, "seconds": seconds, "gigabytes": memory, "estimate": estimate, **kept, "verdicts": verdicts}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see subsets.py")
    parser.add_argument("--sides", nargs="*", choices=SIDES, default=SIDES, help="those to measure")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    options, results = parser.parse_args(), Results("equal_time", "safeaug", "torch", "torchvision")

    def measure(data, side, seed, **_):
        labeled, (pool, _), test = draw(options.data / data, SETS[data], seed)
        if side == "rival":
            return rival(data, labeled, test, seed)
        return ours(labeled, pool if side == "pool" else None, test, seed)

    for seed in range(options.seeds):
        for data in SETS:
            for side in options.sides:
                results.cell({"data": data, "side": side, "seed": seed, "threads": torch.get_num_threads()}, measure)

    def errors(data, side):
        cells = [cell for cell in results.cells if (cell["settings"]["data"], cell["settings"]["side"]) == (data, side)]
        return [cell["result"]["error"] for cell in cells] or [np.nan]

    ratios = np.array(
        [[np.mean(errors(data, side)) / np.mean(errors(data, "rival")) for side in SIDES] for data in SETS]
    )
    rows = [
        [data, labels, *(spread(errors(data, side), 100) for side in SIDES), *(f"{ratio:.2f}" for ratio in own[1:])]
        for (data, labels), own in zip(SETS.items(), ratios, strict=True)
    ]
    rows.append(["geometric mean", *[""] * 4, *(f"{ratio:.2f}" for ratio in np.exp(np.log(ratios).mean(0))[1:])])
    print(table(["data", "labels", *(f"{side}, %" for side in SIDES), "ratio, no pool", "ratio, pool"], rows))


if __name__ == "__main__":
    main()
