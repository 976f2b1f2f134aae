"""Whether the searches drop destructive ops that are planted among useful ones, and the adversary raises the loss."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from record import Results, table
from subsets import data_folder, lay_out

import safeaug

USEFUL = "crop,rotate:0.1,scale,translate,shear,affine,cutout"
DROPPERS = ("autoaugment", "fast-autoaugment", "tanda")
PLANTED = {
    "vflip,rotate90,invert": (*DROPPERS, "tanda:generator=recurrent", "adversarial-autoaugment"),
    "vflip,rotate90,hflip": (*DROPPERS, "random"),
}
BUDGET = "1m"


def ratios(search, usage):
    """The use of the last three ops over their use at the start; and the same for their share of all use."""
    planted = sum(usage[-3:]) / 3
    return f"{planted / search['ops'][0]['start']:.2f} ({planted / np.mean(usage):.2f})"


def lines(method, runs):
    if "learned_loss" in runs[0]:
        yield f"{method}, loss", *(f"{one['learned_loss']:.2f} against {one['uniform_loss']:.2f}" for one in runs)
        return
    yield method, *(ratios(one, [op["usage"] for op in one["ops"]]) for one in runs)
    if "controller_usage" in runs[0]:
        yield f"{method}'s controller", *(ratios(one, one["controller_usage"]) for one in runs)


def main():
    root, results = data_folder(__doc__), Results("searches_planted", "safeaug", "torch", "optuna")
    torch.set_num_threads(1)

    def measure(data, labels, **options):
        with tempfile.TemporaryDirectory() as scratch:
            labeled, pool, _ = lay_out(root / data, labels, options["seed"], Path(scratch))
            pool = pool if "tanda" in options["method"] else None
            return safeaug.search(labeled, unlabeled=pool, out=Path(scratch, "run"), **options).result["search"]

    rows = []
    for planted, methods in PLANTED.items():
        for method in methods:
            settings = {"data": "mnist.npz", "labels": 1000, "ops": f"{USEFUL},{planted}", "method": method}
            runs = [results.cell({**settings, "budget": BUDGET, "seed": seed}, measure) for seed in (1, 2, 3)]
            rows += [[planted, *line] for line in lines(method, runs)]
    print(table(["planted", "search", "seed 1", "seed 2", "seed 3"], rows))


if __name__ == "__main__":
    main()
