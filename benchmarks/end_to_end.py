"""Speed beyond one call on one thread: on several, in a training step, from JPEG files, and from the command line.

Times here are by the clock, so they need a quiet machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timing import seconds
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.io import decode_image
from torchvision.transforms import v2

import safeaug
from safeaug import image
from safeaug.image.read import ImageFormat, decode, locate
from safeaug.train import Augment, Examples, Objective, Small, Term, loop

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
FEW, MANY = 64, 5000
POLICY = image.crop_flip() + image.rand_augment()

elapsed = partial(seconds, clock=time.perf_counter)


def threads(policy, pixels, rounds=5):
    """Microseconds an image in each round, on one thread, two and all."""
    runs = {str(count): partial(policy, pixels, threads=count) for count in (1, 2, CORES)}
    times = [{name: elapsed(run, 0.01) for name, run in runs.items()} for _ in range(1 + rounds)]
    return {name: [float(f"{1e6 * one[name] / len(pixels):.3g}") for one in times[1:]] for name in runs}


def training_step(pixels, steps=40):
    """Milliseconds for a step of the small network on all cores, and for the augmentation within it."""
    augment, spent = Augment(POLICY), []

    def timed(*given):
        start = time.perf_counter()
        batch = augment(*given)
        spent.append(time.perf_counter() - start)
        return batch

    model, source = Small().build(pixels.shape[3], 10), Examples(pixels, np.arange(len(pixels)) % 10)
    objective = Objective((Term("augmented", source, size=64, stages=(timed,)),))
    train = partial(loop.train, model, objective, Small().optimizers(model), seed=0)
    torch.set_num_threads(CORES)
    train([0.1] * 5)
    whole = elapsed(partial(train, [0.1] * steps)) / steps
    torch.set_num_threads(1)
    return {"step": round(1e3 * whole, 2), "augmentation": round(1e3 * np.mean(spent[-steps:]), 3)}


def write_jpegs(folder, pixels, count):
    """`count` files in two class folders, each a different shift of one of `pixels`."""
    for number in range(count):
        (place := folder / f"class{number % 2}").mkdir(parents=True, exist_ok=True)
        shifted = np.roll(pixels[number % len(pixels)], number // len(pixels), 1)
        Image.fromarray(shifted).save(place / f"{number}.jpg", quality=90)
    return folder


def loading(pixels, count, side, rounds=2):
    """Images a second over an epoch, from JPEG files to augmented uint8 batches of 64, at the best worker count."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, resize = write_jpegs(Path(scratch), pixels, count), v2.Resize((side, side))
        theirs = [resize, v2.RandomCrop(side, side // 8), v2.RandomHorizontalFlip(), v2.RandAugment(2, 9)]

        def epoch(steps, collate_fn=None, **reading):
            images = ImageFolder(folder, v2.Compose(steps), **reading)
            loaders = (DataLoader(images, 64, True, num_workers=n, collate_fn=collate_fn) for n in (0, CORES))
            return min(elapsed(lambda loader=loader: sum(len(labels) for _, labels in loader)) for loader in loaders)

        def read():
            return decode(locate(folder).train, ImageFormat(side, side, 3))

        def shuffled(decoded):
            for rows in np.array_split(np.random.default_rng(0).permutation(count), count // 64):
                POLICY(decoded[rows])

        ways = {
            "torchvision, PIL": lambda: epoch([*theirs, v2.PILToTensor()]),
            "torchvision, tensors": lambda: epoch(theirs, loader=decode_image),
            "collate_fn, PIL": lambda: epoch([resize], POLICY),
            "collate_fn, tensors": lambda: epoch([resize], POLICY, loader=decode_image),
            "first epoch": lambda: elapsed(lambda: shuffled(read())),
            "later epochs": partial(elapsed, partial(shuffled, read())),
        }
        times = [{name: way() for name, way in ways.items()} for _ in range(rounds)]
    return {name: [round(count / one[name]) for one in times] for name in ways}


def _python(*words, **variables):
    command, environment = [sys.executable, *map(str, words)], {**os.environ, **variables}
    del environment["OMP_NUM_THREADS"]
    return round(elapsed(partial(subprocess.run, command, env=environment, check=True, capture_output=True)), 3)


def start_up():
    """Seconds for a new process, Python's own start included."""
    first = "import numpy, safeaug; safeaug.image.rand_augment()(numpy.zeros((32, 32, 3), '{}'))"
    with tempfile.TemporaryDirectory() as cache:
        run = partial(_python, NUMBA_CACHE_DIR=cache)
        return {
            "`import safeaug`": [run("-c", "import safeaug") for _ in range(5)],
            "`safeaug --help`": [run("-m", "safeaug", "--help") for _ in range(5)],
            "The first image after installing": [run("-c", first.format("uint8"))],
            "The first image of floats": [run("-c", first.format("float32"))],
            "The first image of any later process": [run("-c", first.format("uint8")) for _ in range(3)],
        }


def commands(pixels, budget="10s"):
    """Seconds for each command. Those without a budget get `FEW` and `MANY` files, and also run within this process."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        data = {count: write_jpegs(root / str(count), pixels, count) for count in (FEW, 512, MANY)}
        run, places = partial(_python, "-m", "safeaug"), (root / f"out{number}" for number in range(99))
        small = (data[512], "--model", "small", "--budget", budget, "--out")
        found = {
            "demo": [run("demo", "--budget", budget, "--out", next(places))],
            "fit": [run("fit", *small, model := next(places))],
            "audit": [run("audit", *small, next(places))],
            "search": [run("search", *small, next(places), "--method", "random")],
            "preview": [run("preview", data[FEW], "--policy", "trivial", "--out", root / "sheet.png")],
        }
        for name in ("predict", "evaluate"):
            call = partial(getattr(safeaug, name), model)
            torch.set_num_threads(CORES)
            call(data[FEW])
            found[name] = [
                *(run(name, model, data[n]) for n in (FEW, MANY)),
                round(elapsed(partial(call, data[MANY])), 3),
            ]
            torch.set_num_threads(1)
        call = partial(safeaug.augment, data[MANY], policy="trivial", out=next(places))
        found["augment"] = [run("augment", data[n], "--policy", "trivial", "--out", next(places)) for n in (FEW, MANY)]
        found["augment"].append(round(elapsed(call), 3))
    return found
