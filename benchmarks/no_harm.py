"""Whether `fit` ever ships something worse than its baseline, where the policy, the pool or the labels are bad.

A setting is named MODEL/DATA/TROUBLE. --images is the folder that subsets.py describes.
"""

import tempfile
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import numpy as np
import table_sets
import text_sets
from record import Results, spread, table

import safeaug
from safeaug.image.read import ImageFormat, decode, locate

SEEDS, MOST_POINTS, MOST_SHARE = 3, 1, 0.05
MODELS = {  # --model, the budget, and the most examples in the pool and in the test data.
    "table": ("auto", "30s", 2000, 2000),
    "tfidf": ("small", "10s", 1000, 2000),
    "sentences": ("linear", "10s", 1000, 500),
    "encoder": ("linear", "20s", 1000, 300),
    "small": ("small", "30s", 10_000, 2000),
}
SETTINGS = {  # With the labels of each class; for a regression, in all.
    "table/Satellite/policy=resample:0.8": 20,
    "table/Satellite/other classes": 20,
    "table/Satellite/domain=reversed": 20,
    "table/Satellite/skewed pool": 20,
    "table/LetterRecognition/wrong labels": 10,
    "table/LetterRecognition/imbalanced labels": 20,
    "table/LetterRecognition/few labels": 5,
    "table/BostonHousing/policy=noise:1": 100,
    "tfidf/trec6/policy=delete:0.6": 20,
    "tfidf/trec6/domain=sst2": 20,
    "tfidf/trec6/wrong labels": 20,
    "sentences/banking77/other classes": 5,
    "sentences/trec6/domain=sst2": 16,
    "sentences/sst2/skewed pool": 16,
    "sentences/trec6/imbalanced labels": 40,
    "encoder/cifar10/other classes": 10,
    "encoder/cifar10/skewed pool": 5,
    "encoder/cifar10/domain=fashion-mnist": 5,
    "small/mnist.npz/policy=rotate:1": 25,
    "small/cifar10/policy=invert": 100,
    "small/fashion-mnist/other classes": 50,
    "small/fashion-mnist/domain=mnist.npz": 50,
    "small/mnist.npz/skewed pool": 25,
    "small/fashion-mnist/wrong labels": 100,
    "small/cifar10/imbalanced labels": 250,
    "small/mnist.npz/few labels": 5,
}
MOST_IMAGES = 25_000


@cache
def images(path, format):
    source = locate(path).train
    source = source.take(np.sort(np.random.default_rng(0).permutation(len(source))[:MOST_IMAGES]))
    return decode(source, format), np.array(source.labels)


def read(options, model, name, like):
    """The inputs and the labels of a set's training split. Images have the format of the set that they are `like`."""
    if model == "table":
        frame = table_sets.read(options, like)
        inputs = frame.drop(columns="target").to_numpy(float)
        return inputs[:, ::-1] if name == "reversed" else inputs, np.array(frame.target.tolist())
    if model in ("tfidf", "sentences"):
        frame = text_sets.read(options, name)[0].drop_duplicates("text")
        return frame.text.to_numpy(object), frame.label.to_numpy(str)
    return images(options.images / name, ImageFormat(32, 32, 3) if like == "cifar10" else ImageFormat(28, 28, 1))


def troubled(options, setting, each, seed):
    """`fit`'s data and policy. The test data has the labels' classes, in their proportions if those are imbalanced."""
    (model, name, trouble), rng = setting.split("/"), np.random.default_rng(3000 + seed)
    (trouble, _, detail), (*_, most_pool, most_test) = trouble.partition("="), MODELS[model]
    inputs, labels = read(options, model, name, name)
    strata = np.zeros(len(labels), int) if labels.dtype.kind == "f" else np.unique(labels, return_inverse=True)[1]
    count, order = strata.max() + 1, rng.permutation(len(labels))
    rank = rng.permutation(count)[strata]
    share = 0.1 ** (rank / (count - 1)) if trouble == "imbalanced labels" else np.ones(len(labels))
    share *= rank < count / 2 if trouble == "other classes" else 1
    own = np.concatenate([order[rank[order] == at][: round(each * share[rank == at][0])] for at in range(count)])
    test, pool = np.array_split(order[~np.isin(order, own)], [min(len(order) // 3, 4 * most_test)])
    test = test[rng.random(len(test)) < share[test]][:most_test]
    if trouble == "skewed pool":  # Nine tenths are of one class.
        common = pool[rank[pool] == 0]
        pool = rng.permutation(np.append(common, pool[rank[pool] > 0][: len(common) // 9]))
    unlabeled, given = inputs[pool[:most_pool]], labels[own]
    if trouble == "domain":  # Two thirds are from elsewhere.
        others = rng.permutation(read(options, model, detail, name)[0])[: 2 * len(unlabeled) // 3]
        unlabeled = np.concatenate([unlabeled[len(others) :], others])
    if trouble == "wrong labels":
        wrong = rng.permutation(len(own))[: len(own) // 5]
        given[wrong] = np.unique(labels)[(strata[own[wrong]] + rng.integers(1, count, len(wrong))) % count]
    policy = detail if trouble == "policy" else "auto"
    return {
        "data": (inputs[own], given),
        "unlabeled": unlabeled,
        "test": (inputs[test], labels[test]),
        "policy": policy,
    }


def main():
    parser = table_sets.add_option(text_sets.parser(__doc__))
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns, such as 'small/*' or '*/skewed pool'")
    options, results, rows = parser.parse_args(), Results("no_harm", "safeaug", "torch"), []

    def measure(setting, each, model, budget, seed):
        with tempfile.TemporaryDirectory() as out:
            given = troubled(options, setting, each, seed)
            result = safeaug.fit(**given, model=model, budget=budget, seed=seed, out=out).result
        found = result.get("pool") or {}
        return {
            **{key: result["test"][key] for key in ("error", "baseline_error")},
            **{key: found.get(key) for key in ("unlike_share", "skewed")},
            **{key: result[key] for key in ("shipped", "seconds")},
            "unlabeled": result["data"]["unlabeled"],
            "regression": not result["classes"],
        }

    for setting, each in SETTINGS.items():
        if not any(fnmatch(setting, pattern) for pattern in options.only):
            continue
        model, budget, *_ = MODELS[setting.split("/")[0]]
        given = {"setting": setting, "each": each, "model": model, "budget": budget}
        runs = [results.cell({**given, "seed": seed}, measure) for seed in range(SEEDS)]
        ours, theirs = (np.array([run[key] for run in runs]) for key in ("error", "baseline_error"))
        scale, limit = (1, MOST_SHARE * theirs.mean()) if runs[0]["regression"] else (100, MOST_POINTS / 100)
        flagged = sum(bool(run["unlike_share"] or run["skewed"]) for run in runs)
        met = "yes" if (ours - theirs).mean() <= limit else "no"
        rows.append([setting, each, spread(theirs, scale), spread(ours - theirs, scale), f"{flagged} of {SEEDS}", met])
    print(table(["setting", "labels a class", "baseline", "change", "pool flagged", "met"], rows))


if __name__ == "__main__":
    main()
