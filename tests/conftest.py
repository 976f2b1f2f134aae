import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public sample files, which the repository does not hold."""
    folder = Path(os.environ.get("SAFEAUG_SAMPLES", Path(__file__).parents[2] / "shared"))
    if not (folder / "formats").is_dir():
        pytest.skip("the public sample files are absent; set SAFEAUG_SAMPLES to their folder")
    return folder


@pytest.fixture(scope="session")
def photos():
    """Eight different 40 × 56 parts of two real photographs, as uint8 NHWC."""
    from sklearn.datasets import load_sample_images

    whole = load_sample_images().images
    return np.stack([whole[i % 2][30 * i :: 4, 50 * i :: 4][:40, :56] for i in range(8)])


@pytest.fixture(scope="session")
def digits():
    """The 1,797 8 × 8 digits that come with scikit-learn, shuffled: uint8 images and integer labels."""
    from sklearn.datasets import load_digits

    found = load_digits()
    order = np.random.default_rng(0).permutation(len(found.target))
    return np.rint(found.images[order] * 255 / 16).astype(np.uint8), found.target[order]
