"""What the training experiments share: their options, and cells that are measured in parallel, saved and resumed."""

import argparse
import json
import multiprocessing
import os
import platform
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from pathlib import Path

import image_sets
import numpy as np
import torch

from safeaug import InputError
from safeaug.train import hardware

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Context:
    """What a cell needs beyond its own settings. `scratch` lasts for one command."""

    root: Path
    device_name: str
    smoke: bool
    path: Path
    scratch: Path

    @property
    def device(self):
        return hardware.find_device(self.device_name)

    def data(self, name):
        return image_sets.load(self.root, name, self.smoke)

    def saved(self, kind):
        """The result of each saved cell of the dataclass `kind`."""
        lines = map(json.loads, self.path.read_text().splitlines()) if self.path.exists() else ()
        return {kind(**line["settings"]): line["result"] for line in lines}


def main(name, description, sizes, measure, report, shrunk, argv=None):
    """Run the study `name`.

    `sizes` maps names to functions that give rounds of cells; a round may use what earlier ones saved. `measure` takes
    a cell and a `Context`. `report` takes the saved cells' results and a figure's path. `shrunk` makes a cell trivial.
    """
    parser = argparse.ArgumentParser(description=description, epilog="Without --data, it reports the saved cells.")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds cifar10, mnist.npz and so on")
    parser.add_argument("--size", choices=sizes, default="cpu", help="default %(default)s")
    parser.add_argument("--smoke", action="store_true", help="one step of each kind of cell, with nothing kept")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--workers", type=int, default=2, help="cells at once, which share the cores; default 2")
    parser.add_argument("--results", type=Path, default=HERE / "results", metavar="FOLDER", help="for the cells")
    parser.add_argument("--out", type=Path, default=HERE.parent / "docs" / "figures", metavar="FOLDER", help="figures")
    parser.add_argument("--commit", help="to record with each cell, where git cannot tell")
    given = parser.parse_args(argv)
    rounds = sizes[given.size]()
    with tempfile.TemporaryDirectory() as scratch:
        if given.smoke:
            given.results = given.out = Path(scratch)
            rounds = [[shrunk(cell) for cell in cells if cell.seed == cells[0].seed] for cells in rounds]
        path = given.results / f"{name}-{given.size}.jsonl"
        context, wanted = Context(given.data, given.device, given.smoke, path, Path(scratch)), [*np.concatenate(rounds)]
        try:
            for cells in rounds if given.data else ():
                done = context.saved(type(wanted[0]))
                _run([cell for cell in dict.fromkeys(cells) if cell not in done], measure, context, given)
        except InputError as error:
            parser.error(str(error))
        done = context.saved(type(wanted[0]))
        if not (found := {cell: done[cell] for cell in wanted if cell in done}):
            parser.error(f"this size has not been run; give --data to fill {path}")
        print(f"\n{len(found)} of {len(set(wanted))} cells, on", "; ".join({one["machine"] for one in found.values()}))
        given.out.mkdir(parents=True, exist_ok=True)
        report(found, given.out / f"{name}-{given.size}.png")


def _run(cells, measure, context, given):
    git = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    commit = given.commit or subprocess.run(git, cwd=HERE, capture_output=True, text=True).stdout.strip()
    for name in {cell.data for cell in cells if hasattr(cell, "data")}:
        context.data(name)  # Forked workers inherit it.
    context.path.parent.mkdir(parents=True, exist_ok=True)
    threads, workers = max(1, os.cpu_count() // given.workers), ThreadPoolExecutor(1)
    if given.workers > 1:
        workers = ProcessPoolExecutor(
            given.workers, multiprocessing.get_context("fork"), torch.set_num_threads, [threads]
        )
    try:
        futures = {workers.submit(_measure, measure, cell, context): cell for cell in cells}
        for number, future in enumerate(as_completed(futures), 1):
            line = {"settings": asdict(futures[future]), "result": future.result(), "commit": commit}
            with context.path.open("a") as file:
                print(json.dumps(line), file=file)
            print(f"{number} of {len(cells)}: {futures[future].method}", flush=True)
    finally:
        workers.shutdown(cancel_futures=True)


def _measure(measure, cell, context):
    device = context.device
    place = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    return {
        **measure(cell, context),
        "machine": f"{place}, threads: {torch.get_num_threads()}, torch {torch.__version__}",
    }


def grouped(done, *fields):
    """The results that share these fields, by seed."""
    groups = {}
    for cell, result in done.items():
        groups.setdefault(tuple(getattr(cell, field) for field in fields), {})[cell.seed] = result
    return groups


def of(runs, key, scale=100):
    return scale * np.array([run[key] for run in runs.values()])


def spread(values, form=".1f"):
    """The mean, and the standard deviation if there are several."""
    if not len(values):
        return "not run"
    return f"{np.mean(values):{form}}" + (f" ± {np.std(values, ddof=1):{form.lstrip('+')}}" if len(values) > 1 else "")
