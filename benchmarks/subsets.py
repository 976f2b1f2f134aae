"""Lays out subsets of public image sets as a user would have them, and runs the command line on them.

The folder given as --data holds `mnist.npz` (Keras's keys), `cifar10/{train,test}/<class>/`, `flowers/<class>/`,
`fashion-mnist/` (IDX files) and `gasoline.csv.gz`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

from safeaug.image.read import choose_format, decode, locate


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help=__doc__.split("\n\n")[1])
    return parser.parse_args().data.resolve()


def lay_out(path, labels, seed, scratch):
    """Write a class-balanced random subset, the rest as a pool, and the test data. Return the three paths.

    A set without a test split is tested on the rest, and has no pool.
    """
    catalogue = locate(path)
    chosen = _choose(np.array(catalogue.train.labels), labels, seed)
    labeled, rest = _write(catalogue.train.take(chosen), scratch / "labeled"), catalogue.train.take(~chosen)
    if catalogue.test is None:
        return labeled, None, _write(rest, scratch / "test")
    return labeled, _write(rest, scratch / "pool", labeled=False), _write(catalogue.test, scratch / "test")


def draw(path, labels, seed, longest=48):
    """The same draw as (images, class indices): the subset, the rest, and the test data, which may be the rest."""
    train, test = _decoded(path, longest)
    chosen = _choose(train[1], labels, seed)
    labeled, rest = (tuple(part[rows] for part in train) for rows in (chosen, ~chosen))
    return labeled, rest, test or rest


@cache
def _decoded(path, longest):
    catalogue = locate(path)
    format = choose_format(catalogue.train, longest=longest)
    parts = catalogue.train, catalogue.test
    return [part and (decode(part, format), np.unique(part.labels, return_inverse=True)[1]) for part in parts]


def _choose(names, labels, seed):
    chosen, classes, rng = np.zeros(len(names), dtype=bool), np.unique(names), np.random.default_rng(1000 + seed)
    for name in classes:
        chosen[rng.choice(np.flatnonzero(names == name), labels // len(classes), replace=False)] = True
    return chosen


def _write(source, path, labeled=True):
    if source.paths is None:
        np.savez(path, x=source.items, **({"y": source.labels} if labeled else {}))
        return path.with_suffix(".npz")
    for number, (file, label) in enumerate(zip(source.paths, source.labels, strict=True)):
        folder = path / label if labeled else path
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}{file.suffix}").symlink_to(file)
    return path


def safeaug(command, data, **options):
    """Run a command. Return its JSON result, its wall-clock seconds, and its peak memory in GB."""
    words = [word for name, value in options.items() if value is not None for word in (f"--{name}", str(value))]
    start = time.monotonic()
    with subprocess.Popen(
        [sys.executable, "-m", "safeaug", command, data, *words, "--json"], stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return json.loads(output), time.monotonic() - start, usage.ru_maxrss * 1024 / 1e9
