"""`safeaug audit --model small` on random draws of 1,000 MNIST labels: how often each op gets each verdict.

Noise of one grey level is the placebo. Twenty short audits of five ops are followed by one of all the ops.
"""

import tempfile
from pathlib import Path

from record import Results, spread, table
from subsets import data_folder, lay_out, safeaug

OPS = "hflip,vflip,translate,affine,noise:0.016"
WORDS = ("helps", "unclear", "hurts", "not_tested")


def main():
    root, results = data_folder(__doc__), Results("verdicts", "safeaug", "torch")

    def measure(ops, budget, seed):
        with tempfile.TemporaryDirectory() as scratch:
            labeled, _, _ = lay_out(root / "mnist.npz", 1000, seed, Path(scratch))
            options = {"ops": ops, "budget": budget, "seed": seed, "out": Path(scratch, "run")}
            result, seconds, _ = safeaug("audit", labeled, model="small", **options)
        keys = ("op", "magnitude", "verdict", "change", "low", "high", "error_change")
        return {"seconds": seconds, "verdicts": [{key: one[key] for key in keys} for one in result["verdicts"]]}

    audits = [results.cell({"ops": OPS, "budget": "30s", "seed": seed}, measure)["verdicts"] for seed in range(20)]
    rows = [
        [
            f"{found[0]['op']}:{found[0]['magnitude']:g}",
            *(sum(one["verdict"] == word for one in found) for word in WORDS),
            spread([one["error_change"] for one in found if one["verdict"] != "not_tested"], 100),
        ]
        for found in zip(*audits, strict=True)
    ]
    print(table(["op", *WORDS, "change in error, points"], rows))
    whole = results.cell({"ops": None, "budget": "5m", "seed": 20}, measure)
    for word in WORDS:
        print(word, *(f"{one['op']}:{one['magnitude']:g}" for one in whole["verdicts"] if one["verdict"] == word))


if __name__ == "__main__":
    main()
