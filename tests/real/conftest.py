from pathlib import Path

import pytest

from tests.real.billing import billing
from tests.real.gitea import gitea
from tests.servers import free_port


@pytest.fixture(scope="module")
def forge(program):
    with gitea(Path(program("gitea"))) as running:
        yield running


@pytest.fixture(scope="module")
def billing_url(tmp_path_factory):
    """The origin of a fresh Django REST framework server."""
    with billing(tmp_path_factory.mktemp("billing"), free_port()) as origin:
        yield origin
