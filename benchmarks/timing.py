"""Races the libraries' versions of one augmentation, each in every form in which it can be called."""

import time
from typing import NamedTuple

import albumentations as A
import numpy as np
import torch
from PIL import Image

# Each of our forms, and which of the peers' forms it is held against.
CONTESTS = {
    "batch": lambda form: True,
    "tensor": lambda form: form.library == "torchvision" and form.input == "uint8",
    "single": lambda form: form.library == "albumentations" and form.input == "uint8" and "whole" not in form.how,
    "float": lambda form: form.input == "float",
    "PIL": lambda form: form.input == "PIL",
}


class Form(NamedTuple):
    library: str
    input: str
    how: str


def _dense(out):
    """A view has put off its work until the batch is stacked."""
    if isinstance(out, np.ndarray):
        return np.ascontiguousarray(out)
    return (
        out
        if isinstance(out, Image.Image) or out.is_contiguous() or out.movedim(-3, -1).is_contiguous()
        else out.contiguous()
    )


class Inputs:
    """The same images in each container, converted before any clock starts."""

    def __init__(self, pixels):
        last = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        self.arrays = {"uint8": pixels, "float": pixels / np.float32(255)}
        self.pictures = [Image.fromarray(one.squeeze()) for one in pixels]
        self.tensors = {
            (kind, layout): batch if kind == "uint8" else batch / 255
            for kind in ("uint8", "float")
            for layout, batch in (("channels last", last), ("channels first", last.contiguous()))
        }


def _each(transform, images):
    return lambda: [_dense(transform(one)) for one in images]


def ours(policy, inputs):
    pixels = inputs.arrays["uint8"]
    return {
        "batch": lambda: policy(pixels, threads=1),
        "tensor": lambda: policy(inputs.tensors["uint8", "channels first"], threads=1),
        "single": _each(policy, list(pixels)),
        "float": lambda: policy(inputs.tensors["float", "channels first"], threads=1),
        "PIL": _each(policy, inputs.pictures),
        "copy": pixels.copy,
    }


def theirs(library, transform, inputs, whole):
    """Yield (input, how, function). A batch shares one draw in two libraries, so they get one only if `whole`."""
    if library == "albumentations":
        for kind, batch in inputs.arrays.items():
            for how, call in (("Compose", A.Compose([transform])), ("no Compose", transform)):
                yield (
                    kind,
                    how,
                    lambda call=call, images=list(batch): [_dense(call(image=one)["image"]) for one in images],
                )
            if whole:
                yield kind, "whole batch", lambda batch=batch: _dense(transform(images=batch)["images"])
    if library in ("torchvision", "timm"):
        yield "PIL", "one by one", _each(transform, inputs.pictures)
    for (kind, layout), batch in inputs.tensors.items():
        if library == "torchvision":
            yield kind, layout, _each(transform, list(batch))
            if whole:
                yield kind, f"{layout}, whole batch", _each(transform, [batch])
        if library == "kornia" and kind == "float":
            for size in {max(1, len(batch) // 8), len(batch)}:
                yield kind, f"{layout}, batches of {size}", _each(transform, batch.split(size))


def seconds(function, least=0.0, clock=time.process_time):
    """The time for one call, of as many in a row as take `least` seconds."""
    start, calls = clock(), 0
    while (elapsed := clock() - start) <= least or not calls:
        function()
        calls += 1
    return elapsed / calls


def _screened(forms):
    """Each form's time, from one call, and from another if it could be the fastest for its library and input."""
    times = {}
    for form, function in forms.items():
        try:
            times[form] = seconds(function)
        except (RuntimeError, TypeError, ValueError):  # Not every library takes every type, or grey images.
            continue
    for form in times:
        if times[form] < 3 * min(spent for other, spent in times.items() if other[:2] == form[:2]):
            times[form] = min(seconds(forms[form]), times[form])
    return times


def race(makers, inputs, *, whole=False, options=None, each_library=False, rounds=3, least=0.004):
    """Microseconds of CPU time an image in each round, for our forms and for the fastest peer in each contest.

    The finalists run in turn, so that drift in the machine falls on all alike. `options` are another way to make
    kornia's version.
    """
    peers = [(library, "", make()) for library, make in makers.items() if library != "safeaug"]
    peers += [("kornia", f", {options}", makers["kornia"](**options))] if options else []
    forms = {
        Form(library, kind, how + note): function
        for library, note, transform in peers
        for kind, how, function in theirs(library, transform, inputs, whole)
    }
    times, contests = _screened(forms), dict(CONTESTS)
    if each_library:
        contests |= {library: lambda form, library=library: form.library == library for library, _, _ in peers}
    rivals = {name: min(filter(enters, times), key=times.get, default=None) for name, enters in contests.items()}
    runs = ours(makers["safeaug"](), inputs) | {form: forms[form] for form in rivals.values() if form}
    count, found = len(inputs.pictures), {name: [] for name in runs}
    for _ in range(rounds):
        for name, function in runs.items():
            if not isinstance(name, Form) or times[name] < least:
                function()  # Brings its inputs back into the cache.
            found[name].append(float(f"{1e6 * seconds(function, least) / count:.3g}"))
    return {
        "ours": {name: spent for name, spent in found.items() if not isinstance(name, Form)},
        "peers": {name: {"form": ", ".join(form), "times": found[form]} for name, form in rivals.items() if form},
    }
