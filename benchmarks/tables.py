"""`safeaug.fit` with default options on public tables, beside scikit-learn's linear models and random forests."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import table_sets
from record import Results, spread, table
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import safeaug

CASES = {"gasoline": 30, "diabetes": 60, "wine": 40, "breast_cancer": 60, "digits": 100}
CASES |= {"Ionosphere": 100, "Ozone": 100, "Soybean": 200, "Vowel": 200, "LetterRecognition": 200, "Shuttle": 200}
REGRESSIONS = {"gasoline": 3, "diabetes": 0, "Ozone": 1}  # With the digits to show.
SPLITS, MOST_ROWS = 5, 2000


def peers(own, test, regression, seed):
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    columns = make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    seen, unseen = columns.fit_transform(own.drop(columns="target")), columns.transform(test.drop(columns="target"))
    models = {
        "linear": RidgeCV(np.logspace(-4, 4, 33)) if regression else LogisticRegressionCV(cv=3),
        "forest": (RandomForestRegressor if regression else RandomForestClassifier)(random_state=seed),
    }
    guesses = {name: model.fit(seen, own.target.to_numpy()).predict(unseen) for name, model in models.items()}
    truth = test.target.to_numpy()
    return {name: np.mean(np.square(one - truth) if regression else one != truth) for name, one in guesses.items()}


def main():
    parser = table_sets.add_option(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds gasoline.csv.gz")
    options, results, rows = parser.parse_args(), Results("tables", "safeaug", "scikit-learn"), []
    warnings.simplefilter("ignore")

    def split(frame, labels, regression, seed):
        """The rest of the rows are half unlabeled and half for testing, on the classes that have labels."""
        order = np.random.default_rng(seed).permutation(len(frame))[:MOST_ROWS]
        own, pool, test = (frame.iloc[part] for part in np.split(order, [labels, (len(order) + labels) // 2]))
        test, task = (test, "regression") if regression else (test[test.target.isin(own.target)], "auto")
        with tempfile.TemporaryDirectory() as out:
            result = safeaug.fit(own, unlabeled=pool, test=test, task=task, seed=seed, out=out).result
        return {
            **peers(own, test, regression, seed),
            "baseline": result["test"]["baseline_error"],
            "shipped": result["test"]["error"],
            "estimate": result["estimate"]["error"],
            "kernel": result["choice"]["chosen"] == "kernel",
        }

    def measure(data, labels, splits):
        frame = table_sets.read(options, data)
        runs = [split(frame, labels, data in REGRESSIONS, seed) for seed in range(splits)]
        return {key: [run[key] for run in runs] for key in runs[0]}

    keys = "linear", "forest", "baseline", "shipped", "estimate"
    for data, labels in CASES.items():
        found = results.cell({"data": data, "labels": labels, "splits": SPLITS}, measure)
        errors = [spread(found[key], 1 if data in REGRESSIONS else 100, REGRESSIONS.get(data, 1)) for key in keys]
        rows.append([data, labels, *errors, f"{sum(found['kernel'])} of {SPLITS}"])
    print(table(["data", "labels", *keys, "kernel chosen"], rows))


if __name__ == "__main__":
    main()
