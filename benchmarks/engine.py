"""Time every image op, pipeline and command beside torchvision v2, albumentations, kornia and timm.

    python benchmarks/engine.py [PART ...] [--photos FOLDER] [--saved]

It prints the tables of docs/speed.md, and takes about five minutes.
"""

import argparse
import os
import warnings
from functools import cache
from statistics import geometric_mean, median

os.environ.update(OMP_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")

import cv2
import end_to_end
import numpy as np
import torch
from peer_ops import COLOURED, UNDRAWN, versions
from pipelines import KORNIA_OPTIONS, PIPELINES, photos
from record import Results, table
from timing import CONTESTS, Inputs, race

from safeaug import image

PEERS = ("torchvision", "albumentations", "kornia", "timm")
# Side and channels -> the images in a batch.
SHAPES = {(28, 1): 256, (32, 3): 256, (224, 1): 32, (224, 3): 64, (1024, 3): 1}
MAIN_SIDES = (32, 224)


def lead(found, contest="batch"):
    """How many times faster we were than the best peer, in each round."""
    return np.divide(found["peers"][contest]["times"], found["ours"][contest])


def ranged(ratios):
    return f"**{median(ratios):.1f}×** ({min(ratios):.1f} to {max(ratios):.1f})"


def name_of(side, channels):
    return f"{side:,} px {'grey' if channels == 1 else 'RGB'}"


def pipelines(cell, pixels):
    rows, leads = [], {side: [] for side in MAIN_SIDES}
    for side in MAIN_SIDES:
        for case in PIPELINES:
            options = {"options": KORNIA_OPTIONS.get(case.__name__), "each_library": True, "rounds": 5, "least": 0.02}
            found = cell(
                {"pipeline": case.__name__, "side": side},
                lambda case=case, side=side, options=options: race(case(side), Inputs(pixels(side)), **options),
            )
            times = [found["ours"]["batch"], *(found["peers"].get(peer, {}).get("times") for peer in PEERS)]
            rates = [f"{1e6 / median(one):,.0f}" if one else "" for one in times]
            leads[side].append(median(lead(found)))
            single = f"{median(lead(found, 'single')):.1f}×"
            rows.append([case.__name__.replace("_", " "), side, *rates, ranged(lead(found)), single])
        rows.append(["*geometric mean*", side, *[""] * 5, f"**{geometric_mean(leads[side]):.1f}×**", ""])
    yield ["Pipeline", "px", "safeaug", *PEERS, "Lead over the best", "Singly, over albumentations"], rows


def ops(cell, pixels):
    found = {}
    for side, channels in SHAPES:
        inputs = cache(lambda side=side, channels=channels: Inputs(pixels(side, channels)))
        found[side, channels] = {
            op: cell(
                {"op": op, "side": side, "channels": channels},
                lambda op=op, side=side, inputs=inputs: race(versions(op, side), inputs(), whole=op in UNDRAWN),
            )
            for op in image.OPS
            if channels == 3 or op not in COLOURED
        }

    def columns(one):
        ours, times = one["ours"], median(lead(one))
        copies = median(np.divide(ours["batch"], ours["copy"]))
        return [
            f"{median(ours['batch']):.3g}",
            f"{times:.1f}×{'' if times >= 2 or copies <= 2 else ' †'}",
            f"{copies:.1f}",
        ]

    header = [
        f"{what}, {side} px" if what == "µs" else what for side in MAIN_SIDES for what in ("µs", "Lead", "Copies")
    ]
    yield (
        ["Op", *header],
        [[f"`{op}`", *(text for side in MAIN_SIDES for text in columns(found[side, 3][op]))] for op in image.OPS],
    )

    def summary(results, contest):
        leads = {op: median(lead(one, contest)) for op, one in results.items() if contest in one["peers"]}
        worst, behind = min(leads, key=leads.get), sum(one < 1 for one in leads.values())
        return f"**{geometric_mean(leads.values()):.1f}×**; {behind} behind; `{worst}` {leads[worst]:.1f}×"

    yield (
        ["Images", *CONTESTS],
        [[name_of(*shape), *(summary(one, contest) for contest in CONTESTS)] for shape, one in found.items()],
    )


def threads(cell, pixels):
    rows = []
    for side, count in ((32, 4096), (224, 128), (1024, 8)):

        def gains(name, policy, side=side, count=count):
            settings = {"threads": name, "side": side, "batch": count}
            found = cell(settings, lambda: end_to_end.threads(policy, pixels(side, 3, count)))
            return [median(np.divide(found["1"], found[key])) for key in ("2", max(found, key=int))]

        whole = [gains(case.__name__, case(side)["safeaug"]()) for case in PIPELINES]
        alone = [gains(op, versions(op, side)["safeaug"]()) for op in image.OPS]
        rows.append([side, count, *(ranged(column) for group in (whole, alone) for column in zip(*group, strict=True))])
    yield ["px", "Batch", *(f"{what}, {how}" for what in ("Pipelines", "Ops") for how in ("two", "all"))], rows


def step(cell, pixels):
    rows = []
    for shape in ((28, 1), (32, 3)):
        found = cell({"step": list(shape)}, lambda shape=shape: end_to_end.training_step(pixels(*shape)))
        rows.append([name_of(*shape), *found.values(), f"**{found['augmentation'] / found['step']:.1%}**"])
    yield ["Images", "Step, ms", "Augmentation, ms", "Share"], rows


def loading(cell, pixels):
    rows = []
    for stored, side, count in ((32, 32, 2048), (500, 224, 256)):
        measure = lambda stored=stored, side=side, count=count: end_to_end.loading(pixels(stored, 3, 64), count, side)  # noqa: E731
        rates = {
            way: max(found) for way, found in cell({"jpegs": count, "stored": stored, "side": side}, measure).items()
        }
        best = [
            max(rate for way, rate in rates.items() if way.startswith(name))
            for name in ("torchvision", "collate_fn", "first", "later")
        ]
        rows.append(
            [
                f"{count:,} of {stored} px",
                side,
                f"{best[0]:,}",
                *(f"{rate:,} (**{rate / best[0]:.1f}×**)" for rate in best[1:]),
            ]
        )
    yield ["Files", "To px", "torchvision", "As `collate_fn`", "Decoded once: first epoch", "Later epochs"], rows


def commands(cell, pixels):
    found = cell({"start": "up"}, end_to_end.start_up)
    yield ["In a new process", "Seconds"], [[what, f"{median(times):.2f}"] for what, times in found.items()]
    found = cell({"commands": "all"}, lambda: end_to_end.commands(pixels(32)))
    rows = []
    for name, (first, *more) in found.items():
        rates = (f"{end_to_end.MANY / spent:,.0f}" for spent in more)
        rows.append([f"`{name}`", f"{first:.1f}", *(rates if more else ("", ""))])
    yield ["Command", "Seconds", f"Files a second, of {end_to_end.MANY:,}", "The same from Python"], rows


PARTS = {part.__name__: part for part in (pipelines, ops, threads, step, loading, commands)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; the default is all")
    parser.add_argument("--photos", help="a folder of JPEGs; the default is scikit-learn's two sample photographs")
    parser.add_argument("--saved", action="store_true", help="measure only what results/engine.jsonl lacks")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    results = Results("engine", "safeaug", *PEERS, "opencv-python-headless", "numba")

    def cell(settings, measure):
        return results.cell(settings, lambda **_: measure()) if given.saved else results.save(settings, measure())

    @cache
    def pixels(side, channels=3, count=None):
        return np.ascontiguousarray(photos(given.photos, count or SHAPES[side, channels], side)[..., :channels])

    for part in given.parts or PARTS:
        for header, rows in PARTS[part](cell, pixels):
            print(table(header, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
