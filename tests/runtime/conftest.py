import anyjob_standin
import pytest

import anyjob
from anyjob._runtime import engine


@pytest.fixture(autouse=True)
def world():
    anyjob_standin.world.reset()
    yield anyjob_standin.world
    # `get_job` leaves an engine tracking, which would go on calling the next test's world.
    for left in list(engine._engines):
        left.close()


@pytest.fixture
def plain():
    with anyjob.Service("plain://", submit_timeout="2s") as service:
        yield service


@pytest.fixture
def rich():
    with anyjob.Service("rich://") as service:
        yield service
