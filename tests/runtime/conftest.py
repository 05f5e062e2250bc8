import anyjob_standin
import pytest

import anyjob


@pytest.fixture(autouse=True)
def world():
    anyjob_standin.world.reset()
    return anyjob_standin.world


@pytest.fixture
def plain():
    with anyjob.Service("plain://", submit_timeout="2s") as service:
        yield service


@pytest.fixture
def rich():
    with anyjob.Service("rich://") as service:
        yield service
