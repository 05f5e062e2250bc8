import os

from anyjob.conformance import *


@pytest.fixture
def target():
    return Target(
        "local://", {"python": os.environ.get("ANYJOB_TEST_PYTHON")}, shortest_limit="1s", recording="recording.json"
    )
