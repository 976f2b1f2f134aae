"""Time the image engine beside torchvision v2, albumentations, kornia and timm: one run, one thread, drawing included.

    python benchmarks/engine.py [--photos FOLDER]

Every library is tried in each form that it offers (container, batch size) and is credited with its fastest. Inputs
are converted beforehand, so conversion is free. torchvision is called image by image, because a batch would share
one draw.
"""

import argparse
import os
import statistics
import time
import warnings

os.environ.update(OMP_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")

import albumentations as A
import cv2
import numpy as np
import torch
from PIL import Image
from pipelines import KORNIA_OPTIONS, PIPELINES, photos
from record import Results, table

PEERS = ("torchvision", "albumentations", "kornia", "timm")


def forms(library, transform, pixels):
    """Yield (name, function that augments all of `pixels`) for each way of calling the library."""
    tensor = torch.from_numpy(pixels).permute(0, 3, 1, 2)
    if library == "safeaug":
        yield "uint8 batch", lambda: transform(pixels, threads=1)
    if library == "albumentations":
        composed = A.Compose([transform])
        yield "arrays", lambda: [composed(image=one) for one in pixels]
        yield "arrays, no Compose", lambda: [transform(image=one) for one in pixels]
    if library in ("torchvision", "timm"):
        pictures = [Image.fromarray(one) for one in pixels]
        yield "PIL", lambda: [transform(one) for one in pictures]
    for layout, batch in (("channels last", tensor), ("channels first", tensor.contiguous())):
        if library == "torchvision":
            for kind, images in (("uint8", batch), ("float", batch / 255)):
                yield f"{kind}, {layout}", lambda images=images: [transform(one) for one in images]
        if library == "kornia":
            for size in (len(batch) // 16, len(batch) // 4, len(batch)):
                parts = (batch / 255).split(size)
                yield f"batches of {size}, {layout}", lambda parts=parts: [transform(part) for part in parts]


def rate(function, count, seconds):
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        function()
        calls += 1
    return calls * count / elapsed


def measure(case, pixels, rounds=5):
    """Find each library's fastest form, then time those in turn, so that drift in the machine falls on all alike."""
    fastest = {}
    for library, make in case(pixels.shape[1]).items():
        tried = dict(forms(library, make(), pixels))
        if library == "kornia" and (options := KORNIA_OPTIONS.get(case.__name__)):
            tried |= {f"{name}, {options}": run for name, run in forms(library, make(**options), pixels)}
        for function in tried.values():
            function()
        name = max(tried, key=lambda name: rate(tried[name], len(pixels), 0.3))
        fastest[library] = name, tried[name]
    rates = [{library: rate(run, len(pixels), 0.4) for library, (_, run) in fastest.items()} for _ in range(rounds)]
    return {library: {"form": form, "rates": [one[library] for one in rates]} for library, (form, _) in fastest.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", help="a folder of JPEGs; the default is scikit-learn's two sample photographs")
    folder = parser.parse_args().photos
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cv2.setNumThreads(1)
    results, rows = Results("engine", "safeaug", *PEERS, "opencv-python-headless", "numba"), []
    for case in PIPELINES:
        for side, count in ((32, 256), (224, 64)):
            found = measure(case, photos(folder, count, side))
            results.save({"case": case.__name__, "side": side, "batch": count}, found)
            median = {library: statistics.median(entry["rates"]) for library, entry in found.items()}
            best = max(set(median) - {"safeaug"}, key=median.get)
            ratios = np.divide(found["safeaug"]["rates"], found[best]["rates"])
            rates = [f"{median[library]:,.0f}" if library in median else "" for library in ("safeaug", *PEERS)]
            lead = f"**{np.median(ratios):.1f}×** ({ratios.min():.1f} to {ratios.max():.1f})"
            rows.append([case.__name__.replace("_", " "), side, *rates, lead])
    print(table(["pipeline", "px", "safeaug", *PEERS, "lead over the best peer"], rows))


if __name__ == "__main__":
    main()
