import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_default_encoder(tmp_path_factory):
    """`auto` finds no encoder, as when offline, unless a test gives it one."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("choosing", "choosing_text"):
            patch.setattr(f"safeaug.jobs.{module}.DEFAULT_ENCODER", str(tmp_path_factory.mktemp("no_encoder")))
        yield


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


@pytest.fixture
def table(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def brief():
    """Short phases of fixed length, so that a generous budget never binds and tests stay quick."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("safeaug.jobs.procedure.Procedure._enough", lambda *_: 100)
        patch.setattr("safeaug.jobs.phases._LEAST_GAIN", 1)
        patch.setattr("safeaug.jobs.phases._FIRST_ROUND", 30)
        patch.setattr("safeaug.learners.network.Network.suited_width", lambda *_: 32)
        patch.setattr("safeaug.verdicts.audit._affordable", lambda *_: (1, 10))
        yield


@pytest.fixture(scope="module")
def trained(brief, digits, tmp_path_factory):
    """One whole run, with a pool and test data."""
    import safeaug

    images, labels = digits
    return safeaug.fit(
        (images[:300], labels[:300]),
        unlabeled=images[300:1200],
        test=(images[1200:], labels[1200:]),
        ops="vflip,translate,hue",
        budget="1h",
        out=tmp_path_factory.mktemp("trained"),
    )
