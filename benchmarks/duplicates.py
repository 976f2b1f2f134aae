"""How many planted near-duplicates join their originals, and how many images are joined when none was planted."""

import argparse
import io
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from record import Results, spread, table

from safeaug.image.read import choose_format, decode, locate
from safeaug.image.read.relatives import join_near_duplicates

SETS = {"flowers": "flowers", "CIFAR-10": "cifar10", "MNIST": "mnist.npz", "Fashion-MNIST": "fashion-mnist"}
IMAGES, COPIES, SEEDS = 2500, 50, 3


def resaved(image, rng):
    image.save(file := io.BytesIO(), "JPEG", quality=50)
    return Image.open(file)


def halved(image, rng):
    return image.resize((image.width // 2, image.height // 2)).resize(image.size)


def cropped(share, image, rng):
    corner = rng.random(2) * (1 - share)
    return image.resize(image.size, box=(*corner * image.size, *(corner + share) * image.size))


EDITS = {"JPEG 50": resaved, "half size": halved} | {
    f"{side}% crop": partial(cropped, side / 100) for side in (95, 90, 80)
}


def grouped(images, labels):
    return join_near_duplicates(images, np.arange(len(images)), labels)


def measure(images, labels):
    """Copies are planted among a sample. The whole set is grouped as it is."""
    found = {name: [] for name in EDITS}
    for rng in map(np.random.default_rng, range(SEEDS)):
        rows = rng.permutation(len(images))[:IMAGES]
        sources = rows[: COPIES * len(EDITS)]
        edits = [edit for edit in EDITS.values() for _ in range(COPIES)]
        copies = [edit(Image.fromarray(images[row].squeeze()), rng) for edit, row in zip(edits, sources, strict=True)]
        groups = grouped(np.stack([*images[rows], *map(np.atleast_3d, copies)]), labels[[*rows, *sources]])
        for name, joined in zip(
            EDITS, np.split(groups[len(rows) :] == groups[: len(sources)], len(EDITS)), strict=True
        ):
            found[name].append(joined.mean())
    start = time.process_time()
    sizes = np.unique(grouped(images, labels), return_counts=True)[1]
    seconds = time.process_time() - start
    return {
        "found": found,
        "images": len(images),
        "groups": len(sizes),
        "largest": int(sizes.max()),
        "seconds": seconds,
    }


def cell(root, data):
    source = locate(root / SETS[data]).train
    return measure(decode(source, choose_format(source, longest=96)), np.array(source.labels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help=f"the folder that holds {', '.join(SETS.values())}")
    root, results, rows = parser.parse_args().root, Results("duplicates", "numpy", "scipy"), []
    for data in SETS:
        one = results.cell({"data": data}, partial(cell, root))
        joined = f"{1 - one['groups'] / one['images']:.1%} of {one['images']:,}"
        found = [spread(shares, 100, 0) for shares in one["found"].values()]
        rows.append([data, *found, joined, one["largest"], f"{one['seconds']:.2f}"])
    print(table(["", *EDITS, "Joined unplanted", "Largest group", "Seconds"], rows))


if __name__ == "__main__":
    main()
