import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that EQDISC_DATA names."""
    folder = os.environ.get("EQDISC_DATA", "")
    if not Path(folder, "INDEX.md").is_file():
        pytest.skip("set EQDISC_DATA to the folder of public data sets")
    return Path(folder)
