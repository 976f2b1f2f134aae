"""The main job on real data that comes with scikit-learn, so that it runs offline."""

import numpy as np

from safeaug.core.paths import Place
from safeaug.jobs.fit import fit
from safeaug.jobs.folders import made_folder
from safeaug.jobs.run import Run


def demo(*, out: Place | None = None, seed: int = 0, budget: str | float = "50s", progress: bool = False) -> Run:
    """Fit the UCI handwritten digits (Alpaydin and Kaynak 1998): 200 labelled, 1,000 unlabeled and 597 to test."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, labels = np.rint(digits.images * (255 / 16)).astype(np.uint8), digits.target
    labeled, pool, test = np.split(np.random.default_rng(0).permutation(len(labels)), [200, 1200])
    with made_folder(out, "demo") as folder:
        return fit(
            (images[labeled], labels[labeled]),
            unlabeled=images[pool],
            test=(images[test], labels[test]),
            ops="vflip,affine,rotate,hue",
            model="small",
            size=16,
            out=folder,
            seed=seed,
            budget=budget,
            progress=progress,
        )
