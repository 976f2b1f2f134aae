"""Adversarial training on CIFAR-10 at ε = 2/255, and whether X-regularization removes its cost in clean error.

Some of the training images keep their labels, and the rest are unlabeled. Each cell is saved as it finishes, so the
same command resumes. Without --data, it only reports the saved cells.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import robust_cell
import torch
from robust_sizes import SIZES, TAUGHT, Cell, shrunk

from safeaug import InputError
from safeaug.image import read

HERE = Path(__file__).resolve().parent
_DATA = {}  # Forked workers inherit it.


def load(path):
    """The train and test splits, each as uint8 images and class indices."""
    found = read.locate(path)
    if found.train is None or found.test is None:
        raise InputError(f"{path} needs a train and a test split")
    classes, form = sorted(set(found.train.labels)), read.ImageFormat(32, 32, 3)
    parts = {"train": found.train, "test": found.test}
    return {name: (read.decode(part, form), np.searchsorted(classes, part.labels)) for name, part in parts.items()}


def saved(path):
    lines = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {Cell(**line["settings"]): line["result"] for line in lines}


def run(cells, path, given):
    """Measure `cells` in order, several at once. A teacher is trained again if it was saved and is still needed."""
    git = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    commit = given.commit or subprocess.run(git, cwd=HERE, capture_output=True, text=True).stdout.strip()

    def save(cell, future):
        if future.cancelled() or future.exception():
            return
        result = future.result()[0]
        with path.open("a") as file:
            print(json.dumps({"settings": asdict(cell), "result": result, "commit": commit}), file=file)
        errors = f"{result['error']:.1%} clean, {result['robust_error']:.1%} robust"
        print(f"{cell.method}, {cell.labels} labels, seed {cell.seed}: {errors}", flush=True)

    def submit(cell):
        if cell not in futures:
            weights = submit(cell.teacher).result()[1] if cell.method in TAUGHT else None
            futures[cell] = workers.submit(_measure, cell, given.device, weights, given.smoke)
            if cell in cells:
                futures[cell].add_done_callback(partial(save, cell))
        return futures[cell]

    futures, workers = {}, ThreadPoolExecutor(1)
    if given.workers > 1:
        robust_cell.POLICY(_DATA["train"][0][:2])  # Compiles the kernels once for all.
        threads = max(1, os.cpu_count() // given.workers // 2)
        workers = ProcessPoolExecutor(
            given.workers, multiprocessing.get_context("fork"), torch.set_num_threads, [threads]
        )
    try:
        for future in [submit(cell) for cell in cells]:
            future.result()
    finally:
        workers.shutdown(cancel_futures=True)


def _measure(cell, device, weights, smoke):
    scoring = {"steps": 1, "restarts": 1} if smoke else robust_cell.SCORING
    return robust_cell.measure(cell, _DATA, device, weights, scoring)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="CIFAR-10, as train/<class>/ and test/<class>/ folders or a .npz")
    parser.add_argument("--size", choices=SIZES, default="gpu", help="default %(default)s")
    parser.add_argument("--sweeps", action="store_true", help="after the table, other values of ε and rotations")
    parser.add_argument("--smoke", action="store_true", help="one step of each kind of cell, with nothing kept")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--workers", type=int, default=1, help="cells at once, in forked processes that share the GPU")
    parser.add_argument("--results", type=Path, default=HERE / "results", metavar="FOLDER", help="for the cells")
    parser.add_argument("--out", type=Path, default=HERE.parent / "docs" / "figures", metavar="FOLDER", help="figures")
    parser.add_argument("--commit", help="to record with each cell, where git cannot tell")
    given = parser.parse_args(argv)
    table, sweeps = SIZES[given.size]()
    with tempfile.TemporaryDirectory() as scratch:
        if given.smoke:
            given.results = given.out = Path(scratch)
            table = [shrunk(cell) for cell in table if (cell.labels, cell.seed) == (table[0].labels, 0)]
            sweeps = list(map(shrunk, sweeps[-3:]))
        path = given.results / f"robust-{given.size}.jsonl"
        done = saved(path)
        if given.data and (cells := [cell for cell in table + sweeps * given.sweeps if cell not in done]):
            given.results.mkdir(parents=True, exist_ok=True)
            try:
                _DATA.update(load(given.data))
                if given.smoke:
                    _DATA.update({name: [part[:: -(-len(part) // 100)] for part in _DATA[name]] for name in _DATA})
                if max(cell.labels + cell.validation for cell in cells) >= len(_DATA["train"][1]):
                    raise InputError(f"{given.data} has too few training images for this size")
                run(cells, path, given)
            except InputError as error:
                parser.error(str(error))
        if not (done := saved(path)):
            parser.error(f"this size has not been run; give --data to fill {path}")
        import robust_report

        robust_report.report(table, sweeps, done, given.out / f"robust-{given.size}.png")


if __name__ == "__main__":
    main()
