"""Whether the estimators' defaults remove a harmful op's harm and keep a helpful op's gain, on spectra and photos."""

from functools import cache

import numpy as np
import pandas as pd
import timm
import torch
from record import Results, spread, table
from subsets import data_folder

from safeaug import image, linear
from safeaug.image.read import ImageFormat, decode, locate
from safeaug.table import chain

COPIES = 4
OPS = {
    "gasoline": {"dropout": 0.8, "shift": 0.5, "offset,slope,gain": 0.2},
    "flowers": {"blur": 1.0, "resized_crop": 0.6},
}


def gasoline(root, op, seed):
    """30 labelled, 15 unlabeled and 15 test spectra, standardised on the labelled ones."""
    frame = pd.read_csv(root / "gasoline.csv.gz")
    y, X = frame.pop("octane").to_numpy(), frame.to_numpy()
    own, pool, test = np.split(np.random.default_rng(seed).permutation(len(y)), [30, 45])
    policy = chain(*op.split(","), magnitude=OPS["gasoline"][op])
    copies = np.vstack([policy(X[own], seed=seed, view=view) for view in range(COPIES)])
    X, copies = ((part - X[own].mean(0)) / X[own].std(0) for part in (X, copies))
    return linear.XRegularizedRegressor, X, y, copies, own, pool, test


@cache
def flower_features(root, op):
    """ResNet-18's features of each photograph at 128 px, or of each of its copies under `op`; and the classes."""
    source = locate(root / "flowers").train
    pixels, encoder = (
        decode(source, ImageFormat(128, 128, 3)),
        timm.create_model("resnet18.a1_in1k", True, num_classes=0),
    )
    mean, std = (torch.tensor(encoder.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    policy = op and image.chain(op, magnitude=OPS["flowers"][op])
    views = [policy(pixels, seed=1, view=view) for view in range(COPIES)] if op else [pixels]
    with torch.no_grad():
        batches = torch.tensor(np.concatenate(views)).permute(0, 3, 1, 2).split(32)
        features = torch.cat([encoder.eval()((batch / 255 - mean) / std) for batch in batches])
    return features.numpy().reshape(len(views), len(pixels), -1), np.array(source.labels)


def flowers(root, op, seed):
    """5 labelled photographs of each class, 125 unlabeled and 250 to test."""
    ((X,), y), rng = flower_features(root, None), np.random.default_rng(seed)
    own = np.concatenate([rng.choice(np.flatnonzero(y == name), 5, replace=False) for name in np.unique(y)])
    pool, test = np.split(rng.permutation(np.setdiff1d(np.arange(len(y)), own)), [125])
    return linear.XRegularizedClassifier, X, y, np.vstack(flower_features(root, op)[0][:, own]), own, pool, test


def main():
    root, results, rows = data_folder(__doc__), Results("harm", "safeaug", "timm"), []

    def measure(data, op, splits):
        errors = {"baseline": [], "plain": [], "default": [], "default, no pool": []}
        for seed in range(1000, 1000 + splits):
            kind, X, y, copies, own, pool, test = {"gasoline": gasoline, "flowers": flowers}[data](root, op, seed)
            more = {"X_extra": copies, "y_extra": np.tile(y[own], COPIES)}
            arms = ("auto", {}), ("plain", more), ("auto", {**more, "X_unlabeled": X[pool]}), ("auto", more)
            for found, (method, given) in zip(errors.values(), arms, strict=True):
                guesses = kind(method=method).fit(X[own], y[own], **given).predict(X[test])
                found.append(np.mean(guesses != y[test] if data == "flowers" else np.square(guesses - y[test])))
        return errors

    for data, ops in OPS.items():
        for op in ops:
            found = results.cell({"data": data, "op": op, "splits": 100}, measure)
            for splits in (10, 100):
                baseline, *others = (np.array(errors[:splits]) for errors in found.values())
                scale, digits = (100, 1) if data == "flowers" else (1000, 1)
                changes = [spread(errors - baseline, scale, digits) for errors in others]
                shares = [f"{(errors - baseline).mean() / (others[0] - baseline).mean():.0%}" for errors in others[1:]]
                rows.append([data, op, splits, spread(baseline, scale, digits), *changes, ", ".join(shares)])
    print(table(["data", "op", "splits", "baseline", "plain", "default", "without a pool", "share of plain's"], rows))


if __name__ == "__main__":
    main()
