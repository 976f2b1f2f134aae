"""What X-regularization makes of a text op that hurts, and of one that helps, through `fit`."""

import tempfile

import numpy as np
from record import Results, spread, table
from text_sets import parser, split

import safeaug

CASES = (  # The data, labels a class, unlabeled texts, the model, the policy and the number of splits.
    ("trec6", 16, 1000, "small", "delete:0.3", 20),
    ("sst2", 50, 1000, "small", "insert:1", 20),
    ("trec6", 16, 500, "linear:google-bert/bert-base-cased", "lowercase", 5),  # Its test texts are lowercased.
    ("trec6", 16, 6000, "linear", "delete:0.3", 8),
)
METHODS = ("plain", "xreg")


def main():
    options, results, rows = parser(__doc__).parse_args(), Results("text_harm", "safeaug"), []

    def measure(data, each, unlabeled, model, policy, seed):
        (labeled, pool, test), errors = split(options, data, seed, each), {}
        test = test.assign(text=test.text.str.lower()) if policy == "lowercase" else test
        for method in METHODS:
            with tempfile.TemporaryDirectory() as folder:
                given = {"model": model, "policy": policy, "method": method, "seed": seed, "out": folder}
                run = safeaug.fit(labeled, unlabeled=pool[:unlabeled], test=test, ops="delete:0", budget="1h", **given)
            errors |= {"baseline": run.result["test"]["baseline_error"], method: run.result["test"]["error"]}
        return errors

    for *case, splits in CASES:
        settings = dict(zip(("data", "each", "unlabeled", "model", "policy"), case, strict=True))
        cells = [results.cell({**settings, "seed": seed}, measure) for seed in range(splits)]
        baseline, plain, xreg = (np.array([cell[key] for cell in cells]) for key in ("baseline", *METHODS))
        changes = [spread(errors - baseline, 100) for errors in (plain, xreg)]
        rows.append(
            [
                *case,
                splits,
                spread(baseline, 100),
                *changes,
                f"{(xreg - baseline).mean() / (plain - baseline).mean():.0%}",
            ]
        )
    print(
        table(
            ["data", "labels a class", "pool", "model", "policy", "splits", "baseline", *METHODS, "share of plain's"],
            rows,
        )
    )


if __name__ == "__main__":
    main()
