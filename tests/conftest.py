import os
from pathlib import Path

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
