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
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")

import albumentations as A
import cv2
import kornia.augmentation as K
import numpy as np
import torch
from PIL import Image
from record import Results, table
from sklearn.datasets import load_sample_images
from timm.data.auto_augment import rand_augment_transform
from torchvision.transforms import v2

from safeaug import Policy, Stage, Step, image

PEERS = ("torchvision", "albumentations", "kornia", "timm")


def randaugment(side):
    """Two of 14 ops at level 9 of 30. Three peers use nearest neighbour, their fastest; safeaug is bilinear."""
    shift, factor, nearest = round(side * 0.094), (0.73, 1.27), {"interpolation": cv2.INTER_NEAREST, "p": 1}
    ops = [
        A.NoOp(),
        A.AutoContrast(p=1),
        A.Equalize(p=1),
        A.Solarize((0.7, 0.7), p=1),
        A.Posterize(7, p=1),
        A.Affine(rotate=(-9, 9), **nearest),
        A.Affine(shear={"x": (-5, 5), "y": 0}, **nearest),
        A.Affine(shear={"x": 0, "y": (-5, 5)}, **nearest),
        A.Affine(translate_px={"x": (-shift, shift), "y": 0}, **nearest),
        A.Affine(translate_px={"x": 0, "y": (-shift, shift)}, **nearest),
        A.RandomBrightnessContrast(0.27, 0, p=1),
        A.RandomBrightnessContrast(0, 0.27, p=1),
        A.ColorJitter(0, 0, factor, 0, p=1),
        A.Sharpen(p=1),
    ]
    return {
        "safeaug": image.rand_augment(2, 0.3),
        "torchvision": v2.RandAugment(2, 9),
        "albumentations": A.SomeOf(ops, n=2, replace=True),
        "kornia": K.auto.RandAugment(2, 9),
        "timm": rand_augment_transform("rand-m9-n2-p1.0", {"interpolation": Image.Resampling.NEAREST}),
    }


def affine(side):
    """Rotation, shift, zoom and shear in one bilinear resampling."""
    return {
        "safeaug": image.chain("affine", magnitude=1 / 3),
        "torchvision": v2.RandomAffine(30, (0.1, 0.1), (0.8, 1.25), 10, v2.InterpolationMode.BILINEAR),
        "albumentations": A.Affine(scale=(0.8, 1.25), translate_percent=(-0.1, 0.1), rotate=(-30, 30), shear=10, p=1),
        "kornia": K.RandomAffine(30, (0.1, 0.1), (0.8, 1.25), 10, p=1),
    }


def colour_jitter(side):
    """Brightness, contrast and saturation within 0.4, and HSV hue within 0.1."""
    tones = image.chain("brightness", "contrast", "saturation", magnitude=0.4)
    return {
        "safeaug": tones + image.chain("hue", magnitude=0.2),
        "torchvision": v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        "albumentations": A.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1),
        "kornia": K.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1),
    }


def jitter_without_hue(side):
    """The same without hue, which is the costly part for every library."""
    return {
        "safeaug": image.chain("brightness", "contrast", "saturation", magnitude=0.4),
        "torchvision": v2.ColorJitter(0.4, 0.4, 0.4),
        "albumentations": A.ColorJitter(0.4, 0.4, 0.4, 0, p=1),
        "kornia": K.ColorJitter(0.4, 0.4, 0.4, p=1),
    }


def crop_flip_cutout(side):
    """Pad by an eighth and crop back, mirror half, and erase a square of half the side."""
    pad, hole, erase = side // 8, (side // 2,) * 2, {"scale": (0.25, 0.25), "ratio": (1.0, 1.0), "p": 1}
    return {
        "safeaug": image.crop_flip() + Policy((Stage.of(Step("cutout", (0.5, 0.5))),)),
        "torchvision": v2.Compose([v2.RandomCrop(side, pad), v2.RandomHorizontalFlip(), v2.RandomErasing(**erase)]),
        "albumentations": A.Sequential(
            [A.Pad(pad), A.RandomCrop(side, side), A.HorizontalFlip(), A.CoarseDropout((1, 1), hole, hole, p=1)], p=1
        ),
        "kornia": torch.nn.Sequential(
            K.RandomCrop((side, side), pad), K.RandomHorizontalFlip(), K.RandomErasing(**erase)
        ),
    }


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
    for library, transform in case(pixels.shape[1]).items():
        tried = dict(forms(library, transform, pixels))
        for function in tried.values():
            function()
        name = max(tried, key=lambda name: rate(tried[name], len(pixels), 0.3))
        fastest[library] = name, tried[name]
    rates = [{library: rate(run, len(pixels), 0.4) for library, (_, run) in fastest.items()} for _ in range(rounds)]
    return {library: {"form": form, "rates": [one[library] for one in rates]} for library, (form, _) in fastest.items()}


def photos(folder, count, side):
    """Random square parts of real photographs, since histograms and branches behave differently on noise."""
    files = sorted(Path(folder).rglob("*.jpg"))[:count] if folder else load_sample_images().filenames
    pictures, rng, out = [Image.open(file).convert("RGB") for file in files], np.random.default_rng(0), []
    for number in range(count):
        picture = pictures[number % len(pictures)]
        size = min(picture.size) * rng.uniform(0.5, 1)
        left, top = rng.uniform(0, np.subtract(picture.size, size))
        out.append(picture.resize((side, side), box=(left, top, left + size, top + size)))
    return np.stack(out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", help="a folder of JPEGs; the default is scikit-learn's two sample photographs")
    folder = parser.parse_args().photos
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cv2.setNumThreads(1)
    results, rows = Results("engine", "safeaug", *PEERS, "opencv-python-headless", "numba"), []
    for case in (randaugment, affine, colour_jitter, jitter_without_hue, crop_flip_cutout):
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
