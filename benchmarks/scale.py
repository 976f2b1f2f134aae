"""How time grows with the data, the memory for a million images, and two processes against one. Linux only.

    python benchmarks/scale.py growth|memory|processes [--model small --budget 10m] [--scratch FOLDER]

`memory` writes 3 GB to the scratch folder, and as much again to the cache. It trains a light network by default,
since the whole pool is labelled twice.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from record import Results, table
from sklearn.datasets import load_digits, load_sample_images
from torch import nn

import safeaug
from safeaug.image import read

PHOTOS = np.stack(load_sample_images().images)
WINDOWS = np.lib.stride_tricks.sliding_window_view(PHOTOS, (32, 32, 3), axis=(1, 2, 3))[:, :, :, 0]
SIZES = {"npz": 10_000, "folder": 1000, "csv": 10_000}
CHUNK = 10_000


def crops(count, seed):
    """32 px parts of two photographs; the class is the photograph and its half."""
    photo, top, left = np.random.default_rng(seed).integers(WINDOWS.shape[:3], size=(count, 3)).T
    images = WINDOWS[photo, top, left]
    images[:, 0, :4, 0] = np.random.default_rng(seed).integers(256, size=(count, 4))  # So that no two are copies.
    return images, 2 * photo + (left > WINDOWS.shape[2] // 2)


def light():
    layers = nn.Conv2d(3, 8, 4, stride=4), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(512, 4)
    return nn.Sequential(*layers)


def write(kind, count, folder):
    images, labels = crops(count, count)
    path = folder / (str(count) if kind == "folder" else f"{count}.{kind}")
    if kind == "folder":
        safeaug.augment((images, labels), policy="none", out=path)
    elif kind == "npz":
        np.savez(path, x=images, y=labels)
    else:
        pd.DataFrame(images[:, 9, :8, 1] / 7).add_prefix("x").assign(label=labels).to_csv(path, index=False)
    return path


def growth(kind, scratch):
    """CPU seconds, the least of three, for some data and for ten times as much."""
    paths = [write(kind, count, scratch) for count in (SIZES[kind], 10 * SIZES[kind])]
    small = write(kind, 300, scratch)
    run = safeaug.fit(small, budget=3, out=scratch / "run", **({} if kind == "csv" else {"model": light()}))
    out = scratch / "out" / f"copies{paths[0].suffix}"

    def reading(path):
        return sum(image[0, 0, 0].item() for image in read.decode(read.locate(path).train, run.format))

    tasks = {
        **({} if kind == "csv" else {"read": reading}),
        "augment": lambda path: safeaug.augment(path, policy="trivial", out=out),
        "predict": partial(safeaug.predict, run),
    }

    def seconds(task, path):
        shutil.rmtree(out.parent, ignore_errors=True)
        start = time.process_time()
        task(path)
        return time.process_time() - start

    rounds = {name: [[seconds(task, path) for path in paths] for _ in range(3)] for name, task in tasks.items()}
    return {name: np.min(times, 0).round(4).tolist() for name, times in rounds.items()}


def fit_pool(scratch, model, budget):
    options = {"model": light() if model == "light" else model, "method": "xreg", "ops": "hflip", "device": "cpu"}
    safeaug.fit(
        crops(2000, 0), unlabeled=scratch / "pool.npz", **options, budget=budget, out=scratch / "run", resume=True
    )


def peak_bytes(scratch, model, budget, until=lambda: False):
    """The most that a sitting holds which the system cannot reclaim, sampled twenty times a second."""
    process, peak = multiprocessing.get_context("spawn").Process(target=fit_pool, args=(scratch, model, budget)), 0
    process.start()
    while process.is_alive() and not until():
        held = re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, 1024 * sum(map(int, held)))
        process.join(0.05)
    process.kill()
    process.join()
    return peak


def memory(images, model, budget, scratch):
    """A long budget takes the whole pool. The run is then killed, and resumed with the short `budget`."""
    # Marked as compressed, so that it has to go through the cache.
    with (
        zipfile.ZipFile(scratch / "pool.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive,
        archive.open("x.npy", "w", force_zip64=True) as file,
    ):
        header = {"descr": "|u1", "fortran_order": False, "shape": (images, 32, 32, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, images, CHUNK):
            file.write(crops(CHUNK, 1 + start)[0].tobytes())
    saved = scratch / "run" / "checkpoint.safetensors"
    peak = peak_bytes(scratch, model, "100h", lambda: saved.exists() and b"pool size" in saved.read_bytes())
    peak = max(peak, peak_bytes(scratch, model, budget))
    result = safeaug.load(scratch / "run").result
    return {"GB": round(peak / 1e9, 2), "pool": result["data"]["unlabeled"], "steps": result["training"]["steps"]}


def processes(seed, scratch):
    """A run; the same steps in two processes; and, for scale, a run with another seed."""
    digits = load_digits()
    images, labels = np.rint(digits.images * (255 / 16)).astype(np.uint8), digits.target
    np.savez(scratch / "digits.npz", x_train=images[:300], y_train=labels[:300], x_unlabeled=images[300:1000])
    options = {"ops": "rotate", "model": "small", "device": "cpu", "budget": 10}
    one = safeaug.fit(scratch / "digits.npz", seed=seed, out=scratch / "one", **options)
    other = safeaug.fit(scratch / "digits.npz", seed=seed + 100, out=scratch / "other", **options)
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = f"--master-addr 127.0.0.1 --local-addr 127.0.0.1 --master-port {free.getsockname()[1]}"
    torchrun = [sys.executable, *f"-m torch.distributed.run --nproc-per-node 2 {place} -m safeaug".split()]
    command = ["fit", "digits.npz", "--repeat", "one", "--device", "cpu", "--out", "two"]
    subprocess.run(torchrun + command, cwd=scratch, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True)
    runs = {"one": one, "two": safeaug.load(scratch / "two"), "other seed": other}
    guesses = {name: run.predict(images[1000:]) for name, run in runs.items()}
    return {
        "error": {name: round((guess != labels[1000:]).mean(), 4) for name, guess in guesses.items()},
        "unlike one": {name: round((guess != guesses["one"]).mean(), 4) for name, guess in guesses.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["growth", "memory", "processes"])
    parser.add_argument("--model", default="light")
    parser.add_argument("--budget", default="90s")
    parser.add_argument("--scratch", default=".")
    given = parser.parse_args()
    cells = {
        "growth": [{"kind": kind} for kind in SIZES],
        "memory": [{"images": 1_000_000, "model": given.model, "budget": given.budget}],
        "processes": [{"seed": seed} for seed in range(3)],
    }[given.part]

    def measure(part, **settings):
        with tempfile.TemporaryDirectory(dir=given.scratch) as scratch:
            return globals()[part](**settings, scratch=Path(scratch).resolve())

    results = Results("scale", "safeaug", "torch", "numpy", "accelerate")
    print(
        table(["settings", "result"], [[cell, results.cell({"part": given.part, **cell}, measure)] for cell in cells])
    )


if __name__ == "__main__":
    main()
