import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def model():
    """The model's file. The services' documents are beside it."""
    return Path(os.environ.get("REACH_LIVE_MODEL") or pytest.fail("see tests/live/setup.sh"))
