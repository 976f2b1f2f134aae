"""`safeaug.fit` with default options on five public tables, beside scikit-learn's cross-validated linear models."""

import tempfile
import warnings

import numpy as np
import pandas as pd
from record import Results, spread, table
from sklearn import datasets
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from subsets import data_folder

import safeaug

CASES = {"gasoline": 30, "diabetes": 60, "wine": 40, "breast_cancer": 60, "digits": 100}
SPLITS = 20


def main():
    root, results, rows = data_folder(__doc__), Results("tables", "safeaug", "scikit-learn"), []
    warnings.simplefilter("ignore")

    def split(frame, labels, regression, seed):
        """The rest of the rows are half unlabeled and half for testing."""
        order = np.random.default_rng(seed).permutation(len(frame))
        own, pool, test = (frame.iloc[part] for part in np.split(order, [labels, (len(frame) + labels) // 2]))
        with tempfile.TemporaryDirectory() as out:
            result = safeaug.fit(own, unlabeled=pool, test=test, seed=seed, out=out).result
        peer = RidgeCV(np.logspace(-4, 4, 33)) if regression else LogisticRegressionCV(cv=3)
        peer = make_pipeline(StandardScaler(), peer).fit(own.drop(columns="target"), own.target)
        guesses, estimate = peer.predict(test.drop(columns="target")), result["estimate"]
        return {
            "peer": np.mean(np.square(guesses - test.target) if regression else guesses != test.target),
            "baseline": result["test"]["baseline_error"],
            "shipped": result["test"]["error"],
            "estimate": estimate["error"],
            "seconds": result["seconds"],
        }

    def measure(data, labels, splits):
        if data == "gasoline":
            frame = pd.read_csv(root / "gasoline.csv.gz").rename(columns={"octane": "target"})
        else:
            frame = getattr(datasets, f"load_{data}")(as_frame=True).frame
        runs = [split(frame, labels, data in ("gasoline", "diabetes"), seed) for seed in range(splits)]
        return {key: [run[key] for run in runs] for key in runs[0]}

    for data, labels in CASES.items():
        found = results.cell({"data": data, "labels": labels, "splits": SPLITS}, measure)
        scale, digits = {"gasoline": (1, 3), "diabetes": (1, 0)}.get(data, (100, 1))
        errors = [spread(found[key], scale, digits) for key in ("peer", "baseline", "shipped", "estimate")]
        rows.append([data, labels, *errors, f"{max(found['seconds'])} s"])
    print(table(["data", "labels", "scikit-learn", "baseline", "shipped", "estimate", "longest"], rows))


if __name__ == "__main__":
    main()
