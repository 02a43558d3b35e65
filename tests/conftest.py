import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("KERNELCLI_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set KERNELCLI_DATA to their folder (docs/performance.md)")
    return Path(folder).resolve()
