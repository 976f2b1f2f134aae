"""Every search beside the fixed policies and the audit's: equal search time, then the same short final training."""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from record import Results, spread, table
from subsets import data_folder, lay_out

import safeaug
from safeaug import image, train
from safeaug.image import read
from safeaug.image.trials import background
from safeaug.train import hardware, loop

SETS = {"mnist.npz": 1000, "fashion-mnist": 1000, "cifar10": 2500}
SEARCHES = ("random", "randaugment", "autoaugment", "fast-autoaugment", "tanda", "adversarial-autoaugment", "audit")
FIXED = ("none", "crop and flip", "TrivialAugment", "uncertainty sampling")
BUDGET, STEPS, WIDTH, SEEDS = "2m", 1500, 16, 3


def decoded(path):
    source = read.locate(path).train
    return read.decode(source, read.choose_format(source, longest=32)), np.unique(source.labels, return_inverse=True)[1]


def find(method, labeled, pool):
    """The policy that a search or the audit gives. Neither is shown the test data."""
    with tempfile.TemporaryDirectory() as out:
        options, start = {"budget": BUDGET, "model": "small", "out": out}, time.monotonic()
        if method == "audit":
            run = safeaug.audit(labeled, **options)
        else:
            run = safeaug.search(labeled, method=method, unlabeled=pool if method == "tanda" else None, **options)
        return {"seconds": time.monotonic() - start, "search": run.result.get("search"), "policy": run.policy.to_dict()}


def fixed(method, images, flip):
    fill = background(images)
    usual = image.crop_flip(flip=flip, fill=fill)
    if method == "uncertainty sampling":
        return image.random_ops(fill=fill) + usual
    return {"none": safeaug.Policy(), "crop and flip": usual}.get(method, usual + image.trivial_augment(fill=fill))


def final(policy, sampling, labeled, test, seed):
    start, network = time.monotonic(), train.Small(WIDTH)
    objective = train.plain(train.Examples(*labeled), policy)
    with hardware.seeded(seed, torch.device("cpu")):
        model = network.build(labeled[0].shape[3], 10)
    objective = train.uncertainty_sampling(objective) if sampling else objective
    loop.train(model, objective, network.optimizers(model), train.Pace(STEPS), seed)
    seconds = time.monotonic() - start
    return {"error": float((loop.logits(model, test[0]).argmax(1) != test[1]).mean()), "seconds": seconds}


def column(results, root, data, scratch):
    """For each method, its search's cell if it has one, and the cells of its final trainings."""
    path, pool, test_path = lay_out(root / data, SETS[data], 0, scratch)
    labeled, test, shared = decoded(path), decoded(test_path), {"data": data, "labels": SETS[data]}

    def measure(method, seed=None, **_):
        if seed is None:
            return find(method, path, pool)
        if method in FIXED:
            policy = fixed(method, labeled[0], flip=data != "mnist.npz")
        else:
            policy = safeaug.Policy.from_dict(found[method]["policy"])
        return final(policy, method == "uncertainty sampling", labeled, test, seed)

    found, finals = {}, {}
    for method in (*SEARCHES, *FIXED):
        settings = {**shared, "method": method, **({} if method in FIXED else {"budget": BUDGET})}
        found[method] = None if method in FIXED else results.cell(settings, measure)
        training = {**settings, "steps": STEPS, "width": WIDTH}
        finals[method] = [results.cell({**training, "seed": seed}, measure) for seed in range(SEEDS)]
    return found, finals


def main():
    root, results, columns = data_folder(__doc__), Results("searches", "safeaug", "torch", "optuna"), []
    torch.set_num_threads(1)
    for data in SETS:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(column(results, root, data, Path(scratch)))
    rows = [
        [
            method,
            *(spread([cell["error"] for cell in finals[method]], 100, 2) for _, finals in columns),
            0 if method in FIXED else f"{np.mean([found[method]['seconds'] for found, _ in columns]):.0f}",
            f"{np.mean([cell['seconds'] for _, finals in columns for cell in finals[method]]):.0f}",
        ]
        for method in (*FIXED, *SEARCHES)
    ]
    print(table(["policy", *(f"{data}, error %" for data in SETS), "search, s", "training, s"], rows))
    costs = [found["fast-autoaugment"]["search"] for found, _ in columns]
    ratios = ", ".join(f"{one['trial_seconds'] / one['forward_seconds']:.2f}" for one in costs)
    print(f"\nFast AutoAugment's trials over their forward passes: {ratios}")


if __name__ == "__main__":
    main()
