"""`safeaug fit` with no options on 2,000 JPEGs of 12 megapixels: time and memory.

The files are enlarged parts of the flower photographs, with grain so that they cost as much to decode as a camera's.
Five come from each photograph, so the error says nothing. They take about 6 GB in a temporary folder.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops
from record import Results
from subsets import data_folder, safeaug

SIZE = 4000, 3000


def write_photos(flowers, folder, count):
    files, grain = sorted(flowers.glob("*/*.jpg")), Image.effect_noise(SIZE, 6).convert("RGB")

    def write(number):
        file, margins = files[number % len(files)], np.random.default_rng(number).uniform(0, 0.1, (2, 2))
        with Image.open(file) as photo:
            large = photo.resize(
                SIZE, Image.Resampling.BILINEAR, (*margins[0] * photo.size, *(1 - margins[1]) * photo.size)
            )
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        ImageChops.add(large, grain, offset=-128).save(folder / file.parent.name / f"{number}.jpg", quality=90)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(count)))


def main():
    root = data_folder(__doc__)

    def measure(photos):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "photos")
            write_photos(root / "flowers", folder, photos)
            megabytes = sum(file.stat().st_size for file in folder.glob("*/*")) / photos / 1e6
            result, seconds, memory = safeaug("fit", folder, out=Path(scratch, "run"))
        tested = sum(one["verdict"] != "not_tested" for one in result["verdicts"])
        figures = {"seconds": seconds, "gigabytes": memory, "megabytes_a_file": megabytes, "ops_tested": tested}
        return {
            **figures,
            "model": result["model"]["name"],
            **{key: result[key] for key in ("schedule", "training", "notes")},
        }

    print(Results("photos", "safeaug", "torch", "pillow").cell({"photos": 2000}, measure))


if __name__ == "__main__":
    main()
