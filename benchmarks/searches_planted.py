"""Whether the searches drop destructive ops that are planted among useful ones, and the adversary raises the loss."""

import tempfile
from pathlib import Path

import torch
from record import Results, table
from subsets import data_folder, lay_out

import safeaug

USEFUL = "crop,rotate:0.1,scale,translate,shear,affine,cutout"
PLANTED = ("vflip", "rotate90", "invert")
METHODS = ("autoaugment", "fast-autoaugment", "tanda", "tanda:generator=recurrent", "adversarial-autoaugment")
BUDGET = "1m"


def ratios(search, usage):
    """The planted ops' use over their use at the start; and the same for their share of all use."""
    planted = sum(used for op, used in zip(search["ops"], usage, strict=True) if op["op"] in PLANTED)
    start = len(PLANTED) * search["ops"][0]["start"]
    return f"{planted / start:.2f} ({planted / sum(usage) / (len(PLANTED) / len(usage)):.2f})"


def main():
    root, results = data_folder(__doc__), Results("searches_planted", "safeaug", "torch", "optuna")
    torch.set_num_threads(1)

    def measure(data, labels, **options):
        with tempfile.TemporaryDirectory() as scratch:
            labeled, pool, _ = lay_out(root / data, labels, options["seed"], Path(scratch))
            pool = pool if "tanda" in options["method"] else None
            return safeaug.search(labeled, unlabeled=pool, out=Path(scratch, "run"), **options).result["search"]

    rows, shared = [], {"data": "mnist.npz", "labels": 1000, "ops": ",".join([USEFUL, *PLANTED])}
    for method in METHODS:
        settings = {**shared, "method": method, "budget": BUDGET}
        runs = [results.cell({**settings, "seed": seed}, measure) for seed in (1, 2, 3)]
        if "learned_loss" in runs[0]:
            rows.append(
                [f"{method}, loss", *(f"{one['learned_loss']:.2f} / {one['uniform_loss']:.2f}" for one in runs)]
            )
            continue
        rows.append([method, *(ratios(one, [op["usage"] for op in one["ops"]]) for one in runs)])
        if "controller_usage" in runs[0]:
            rows.append([f"{method}'s controller", *(ratios(one, one["controller_usage"]) for one in runs)])
    print(table(["search", "seed 1", "seed 2", "seed 3"], rows))


if __name__ == "__main__":
    main()
