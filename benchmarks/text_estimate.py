"""Whether `fit`'s interval covers the true error, given 500 imbalanced Banking77 rows, no pool and no test file.

Classes are drawn in proportion to 1 / √rank. The true error is that on Banking77's test texts, with the classes weighed
as they were drawn. A class that the 500 rows happen to lack counts as wrong.
"""

import tempfile

import numpy as np
from record import Results, spread, table
from text_sets import parser, read

import safeaug

ROWS, SPLITS, BUDGET = 500, 10, 30


def main():
    options, results = parser(__doc__).parse_args(), Results("text_estimate", "safeaug", "transformers")
    train, test = read(options, "banking77")

    def measure(seed, budget):
        rng = np.random.default_rng(seed)
        shares = train.label.value_counts().sample(frac=1, random_state=seed)
        shares = shares * 0 + np.arange(1, len(shares) + 1) ** -0.5
        shares /= shares.sum()
        counts = zip(shares.index, rng.multinomial(ROWS, shares), strict=True)
        rows = np.concatenate([rng.permutation(np.flatnonzero(train.label == name))[:count] for name, count in counts])
        with tempfile.TemporaryDirectory() as folder:
            run = safeaug.fit(train.iloc[rows], budget=budget, seed=seed, out=folder)
            errors = test.assign(wrong=run.predict(test) != test.label).groupby("label").wrong.mean()
        estimate = {key: run.result["estimate"][key] for key in ("error", "low", "high", "balanced_error")}
        truth = {"true": (errors * shares).sum(), "true_balanced": errors[run.classes].mean()}
        return {**estimate, **truth, "notes": [note for note in run.result["notes"] if "near-dup" in note]}

    cells = [results.cell({"seed": seed, "budget": BUDGET}, measure) for seed in range(SPLITS)]
    keys = ("error", "true", "balanced_error", "true_balanced")
    covered = sum(cell["low"] <= cell["true"] <= cell["high"] for cell in cells)
    print(table([*keys, "covered"], [[*(spread([cell[key] for cell in cells], 100) for key in keys), covered]]))


if __name__ == "__main__":
    main()
