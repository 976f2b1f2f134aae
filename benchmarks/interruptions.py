"""Twenty kills at random moments: does every run resume, and end with the weights of an unbroken one? Linux only.

    python benchmarks/interruptions.py

Five runs are each stopped four times. The unbroken run is `repeat` of the resumed one. A limit on the size of files
stops a run in the middle of writing: by a signal that kills it, or by an error, as a full disk would.
"""

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from record import Results, table
from sklearn.datasets import load_digits

import safeaug
from safeaug.core.checkpoint import Checkpoint

RUNS = {
    "auto": {},
    "fixmatch": {"method": "fixmatch", "policy": "trivial"},
    "uncertainty": {"method": "xreg+uncertainty", "policy": "trivial"},
    "n_fgsm": {"method": "n_fgsm", "robust": "8/255"},
    "adversary": {"method": "adversarial_autoaugment"},
}
WAYS = ("SIGKILL", "Ctrl-C", "killed while writing", "full disk")
BUDGET = 15
DIGITS = load_digits()
IMAGES = np.rint(DIGITS.images * (255 / 16)).astype(np.uint8)
DATA = {"data": (IMAGES[:300], DIGITS.target[:300]), "unlabeled": IMAGES[300:1000]}


def sitting(run, out, way):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if way == "killed while writing" else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        safeaug.fit(**DATA, **RUNS[run], ops="rotate", model="small", device="cpu", budget=BUDGET, out=out, resume=True)
    except (KeyboardInterrupt, OSError):
        sys.exit(1)


def stopped(context, run, out, way, rng):
    """Whether a sitting was stopped before it could finish."""
    process = context.Process(target=sitting, args=(run, out, way))
    process.start()
    process.join(rng.uniform(0, 0.45 * BUDGET))
    if process.is_alive() and way in WAYS[:2]:
        os.kill(process.pid, signal.SIGKILL if way == "SIGKILL" else signal.SIGINT)
    elif process.is_alive():
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, [int(rng.integers(1, 500))] * 2)
    process.join()
    return process.exitcode != 0


def unbroken(out, repeat):
    """The share of an unbroken run's time that goes to its checkpoint."""
    seconds, methods = [], {name: getattr(Checkpoint, name) for name in ("store", "reach")}

    def timed(method):
        def call(*given, **named):
            start = time.perf_counter()
            method(*given, **named)
            seconds.append(time.perf_counter() - start)

        return call

    for name, method in methods.items():
        setattr(Checkpoint, name, timed(method))
    start = time.perf_counter()
    safeaug.fit(**DATA, repeat=repeat, device="cpu", out=out)
    for name, method in methods.items():
        setattr(Checkpoint, name, method)
    return sum(seconds) / (time.perf_counter() - start)


def measure(run, seed):
    context, rng = multiprocessing.get_context("forkserver"), np.random.default_rng(seed)
    context.set_forkserver_preload(["__main__", "safeaug.jobs.choosing", "safeaug.jobs.writing", "torch._dynamo"])
    with tempfile.TemporaryDirectory() as scratch:
        out, other = Path(scratch, "resumed"), Path(scratch, "unbroken")
        stops = [way for way in rng.permutation(WAYS).tolist() if stopped(context, run, out, way, rng)]
        last = context.Process(target=sitting, args=(run, out, None))
        last.start()
        last.join()
        result, share = safeaug.load(out).result, unbroken(other, out)
        return {
            "stops": stops,
            "same_weights": (out / "model.safetensors").read_bytes() == (other / "model.safetensors").read_bytes(),
            "same_verdicts": [one["change"] for one in result["verdicts"]]
            == [one["change"] for one in safeaug.load(other).verdicts],
            "files": len(list(out.iterdir())),
            "steps": sum(result["training"]["steps"].values()),
            "seconds": result["seconds"],
            "checkpoint_share": round(share, 4),
        }


if __name__ == "__main__":
    results = Results("interruptions", "safeaug", "torch")
    cells = {run: results.cell({"run": run, "seed": seed}, measure) for seed, run in enumerate(RUNS)}
    rows = [[run, *{**cell, "stops": len(cell["stops"])}.values()] for run, cell in cells.items()]
    print(table(["run", *cells["auto"]], rows))
