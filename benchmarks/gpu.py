"""Time the image engine on a CUDA GPU beside kornia, torchvision and a plain copy; and its share of a training step.

    python benchmarks/gpu.py [--photos FOLDER]

Times are by the clock, from the call to the end of the GPU's work, drawing included. Inputs are on the GPU beforehand,
and every library is credited with its fastest form. kornia takes only floats, so its conversion from uint8 is free.
torchvision is called image by image, because a batch would share one draw, unless the op draws nothing for an image.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from functools import partial

import kornia.augmentation as K
import numpy as np
import torch
from peer_ops import UNDRAWN, versions
from pipelines import KORNIA_OPTIONS, PIPELINES, photos
from record import Results, table
from torchvision.models import resnet18

from safeaug import Policy, image
from safeaug.train import Augment, Examples, Objective, Small, Term, loop

BATCH = 256
SOME = 16  # Images that torchvision's loop is timed on.
PEERS = ("kornia", "torchvision")
TYPES = ("uint8", "float32")


def seconds(function, least=0.005):
    """The time for one call, of as many in a row as take the host `least` seconds."""
    torch.cuda.synchronize()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < least and calls < 50:
        function()
        calls += 1
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def forms(name, makers, batches):
    """Yield (library, type, form, function, the share of the batch that it augments)."""
    ours, vision, kornias = makers["safeaug"](), makers["torchvision"](), {"": makers["kornia"]}
    if name in KORNIA_OPTIONS:
        kornias[f", {KORNIA_OPTIONS[name]}"] = partial(makers["kornia"], **KORNIA_OPTIONS[name])
    if name == "resized_crop":
        kornias[", resampled"] = partial(
            K.RandomResizedCrop, makers["kornia"]().flags["size"], cropping_mode="resample"
        )
    for (kind, layout), batch in batches.items():
        yield "safeaug", kind, layout, partial(ours, batch), 1
        if name in (*UNDRAWN, "noise"):
            yield "torchvision", kind, f"{layout}, whole batch", partial(vision, batch), 1
        else:
            yield "torchvision", kind, layout, lambda some=batch[:SOME]: [vision(one) for one in some], SOME / BATCH
        for options, make in kornias.items() if kind == "float32" else ():
            yield "kornia", kind, layout + options, partial(make(), batch), 1
            if layout == "channels first":
                yield "kornia", kind, f"{layout}{options}, drawn on the GPU", partial(make().to("cuda"), batch), 1


def measure(name, makers, batches, rounds=3):
    """Find each library's fastest form, then time those in turn. Returns {type: {library: form and microseconds}}."""
    fastest = {}
    for library, kind, form, function, share in forms(name, makers, batches):
        try:
            function()
        except Exception:
            if not form.endswith("drawn on the GPU"):  # Not all of kornia's ops can.
                raise
            continue
        tried = seconds(function, 0.002) / share, form, function, share
        fastest[kind, library] = min(fastest.get((kind, library), tried), tried, key=lambda one: one[0])
    found = {kind: {} for kind in TYPES}
    for _ in range(rounds):
        for (kind, library), (_, form, function, share) in fastest.items():
            entry = found[kind].setdefault(library, {"form": form, "us": []})
            entry["us"].append(round(1e6 * seconds(function) / share, 1))
    found["uint8"]["kornia"] = found["float32"]["kornia"]
    for kind in TYPES:
        found[kind]["copy"] = {"us": [round(1e6 * seconds(batches[kind, "channels first"].clone), 1)]}
    return found


def on_gpu(pixels):
    last = torch.from_numpy(pixels).cuda().permute(0, 3, 1, 2)
    layouts = {"channels first": last.contiguous(), "channels last": last}
    return {(kind, layout): one if kind == "uint8" else one / 255 for layout, one in layouts.items() for kind in TYPES}


def engine_rows(results, cases, batches):
    for name, makers in cases:
        for side, forms in batches.items():
            found = results.save({"case": name, "side": side, "batch": BATCH}, measure(name, makers(side), forms))
            for kind in TYPES:
                us = {library: statistics.median(entry["us"]) for library, entry in found[kind].items()}
                lead = min(us[peer] for peer in PEERS) / us["safeaug"]
                yield [name, side, kind, *(f"{us[one]:,.0f}" for one in ("safeaug", *PEERS, "copy")), f"{lead:.1f}×"]


def step_times(model, optimizers, pixels, size, rounds=3):
    """Milliseconds for a training step with each way of augmenting, and for the augmentation alone."""
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, pixels.dtype, "w+", shape=pixels.shape)
    mapped[:] = pixels
    source, streamed = (Examples(one, np.arange(len(pixels)) % 10) for one in (pixels, mapped))
    augment = Augment(image.crop_flip() + image.rand_augment())
    ways = {
        "none": (source, Augment(Policy())),
        "GPU": (source, augment),
        "streamed": (streamed, augment),
        "host": (source, lambda *given: augment(*given)),  # A stage of the user's own gets arrays.
    }
    objectives = {way: Objective((Term(way, data, size=size, stages=(stage,)),)) for way, (data, stage) in ways.items()}
    steps = 16 if pixels.shape[1] < 100 else 6
    runs = {name: partial(loop.train, model, one, optimizers, [0.1] * steps, 0) for name, one in objectives.items()}
    batch = source.batch(0, size, 0, torch.device("cuda", 0))
    runs["alone"] = lambda: [augment(batch, model, step) for step in range(steps)]
    times = [
        {name: round(1e3 * seconds(run, 1e-4) / steps, 3) for name, run in runs.items()} for _ in range(1 + rounds)
    ]
    return {name: [one[name] for one in times[1:]] for name in runs}


def step_rows(results, pixels):
    small, resnet = Small().build(3, 10).cuda(), resnet18(num_classes=10).cuda().to(memory_format=torch.channels_last)
    adam = [torch.optim.AdamW(resnet.parameters(), fused=True)]
    for name, model, optimizers, side, size in (
        ("small network", small, Small().optimizers(small), 32, 64),
        ("ResNet-18", resnet, adam, 224, 32),
        ("ResNet-18", resnet, adam, 224, 256),
    ):
        found = step_times(model, optimizers, pixels[side], size)
        results.save({"case": name, "side": side, "batch": size}, found)
        ms = {way: statistics.median(times) for way, times in found.items()}
        yield [name, side, size, *(f"{one:.2f}" for one in ms.values()), f"{ms['alone'] / ms['GPU']:.1%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", help="a folder of JPEGs; the default is scikit-learn's two sample photographs")
    folder = parser.parse_args().photos
    if not torch.cuda.is_available():
        parser.error("no CUDA GPU was found")
    warnings.simplefilter("ignore")
    results = Results("gpu", "safeaug", "torch", "triton", *PEERS)
    results.context["gpu"] = torch.cuda.get_device_name()
    pixels = {side: photos(folder, BATCH, side) for side in (32, 224)}
    batches = {side: on_gpu(one) for side, one in pixels.items()}
    header = ["px", "type", "safeaug, µs", *PEERS, "copy", "lead over the best peer"]
    pipelines, ops = [(one.__name__, one) for one in PIPELINES], [(op, partial(versions, op)) for op in image.OPS]
    print(table(["pipeline", *header], engine_rows(results, pipelines, batches)), end="\n\n", flush=True)
    ways = ["no augmentation, ms", "on the GPU", "streamed to it", "on the host", "augmentation alone", "its share"]
    print(table(["network", "px", "batch", *ways], step_rows(results, pixels)), end="\n\n", flush=True)
    print(table(["op", *header], engine_rows(results, ops, batches)))


if __name__ == "__main__":
    main()
