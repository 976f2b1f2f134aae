"""`safeaug fit` on three public image sets: error beside the baseline's, time and memory."""

import tempfile
from pathlib import Path

from record import Results, spread, table
from subsets import data_folder, lay_out, safeaug

SETS = (("mnist.npz", 250, "5m"), ("cifar10", 2500, "3m"), ("flowers", 300, "2m"))
CASES = [(*case, model) for case in SETS for model in ("small", "auto")]


def main():
    root, results = data_folder(__doc__), Results("fit", "safeaug", "torch")

    def measure(data, labels, budget, model, seed):
        with tempfile.TemporaryDirectory() as scratch:
            labeled, pool, test = lay_out(root / data, labels, seed, Path(scratch))
            options = {"unlabeled": pool, "test": test, "budget": budget, "seed": seed, "out": Path(scratch, "run")}
            result, seconds, memory = safeaug("fit", labeled, model=model, **options)
        return {
            **{key: result["test"][key] for key in ("error", "baseline_error")},
            "seconds": seconds,
            "gigabytes": memory,
            "shipped": result["shipped"],
            "notes": result["notes"],
            "estimate": [result["estimate"][key] for key in ("error", "low", "high")],
            "training": result["training"],
            "choice": result["choice"],
            "verdicts": {f"{one['op']}:{one['magnitude']}": one["verdict"] for one in result["verdicts"]},
        }

    cells = {case: [] for case in CASES}
    for seed in range(3):
        for data, labels, budget, model in CASES:
            settings = {"data": data, "labels": labels, "budget": budget, "model": model, "seed": seed}
            cells[data, labels, budget, model].append(results.cell(settings, measure))
    rows = [
        [
            *case,
            spread([run["baseline_error"] for run in runs], 100),
            spread([run["error"] for run in runs], 100),
            ", ".join(f"{run['error'] / run['baseline_error']:.2f}" for run in runs),
            f"{max(run['seconds'] for run in runs):.0f} s",
            f"{max(run['gigabytes'] for run in runs):.1f} GB",
        ]
        for case, runs in cells.items()
    ]
    figures = ["baseline, %", "shipped, %", "ratios", "longest", "most memory"]
    print(table(["data", "labels", "budget", "model", *figures], rows))


if __name__ == "__main__":
    main()
