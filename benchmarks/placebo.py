"""How often a network's audit gives a verdict on noise of one grey level, over draws of 1,000 labels.

The placebo is audited beside a helpful and a harmful op, since real effects make the intervals less strict.
"""

import tempfile

from record import Results, table
from subsets import data_folder, draw

import safeaug

SETS, DRAWS, OPS = ("mnist.npz", "fashion-mnist"), 10, "noise:0.016,crop,rotate:1"


def main():
    root, results = data_folder(__doc__), Results("placebo", "safeaug", "torch")

    def measure(data, ops, budget, seed):
        with tempfile.TemporaryDirectory() as out:
            labeled = draw(root / data, 1000, seed)[0]
            placebo = safeaug.audit(labeled, ops=ops, model="small", budget=budget, seed=seed, out=out).verdicts[0]
        return {key: placebo[key] for key in ("verdict", "change", "low", "high", "classes")}

    rows = []
    for data in SETS:
        found = [
            results.cell({"data": data, "ops": OPS, "budget": "30s", "seed": seed}, measure) for seed in range(DRAWS)
        ]
        judged = [one for one in found if one["verdict"] != "not_tested"]
        counts = sum(one["verdict"] != "unclear" for one in judged), sum(bool(one["classes"]) for one in judged)
        rows.append([data, len(judged), *counts])
    print(table(["data", "audits", "with a verdict", "with harm to a class"], rows))


if __name__ == "__main__":
    main()
