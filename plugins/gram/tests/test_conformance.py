import os

from anyjob import TryLater
from anyjob.conformance import *


@pytest.fixture
def target():
    return Target(
        f"{os.environ.get('TESTBED_GRAM', 'gram://localhost')}/jobmanager-fork",
        variable="TESTBED_GRAM",
        shortest_limit="1s",
        wire=("tell_gatekeeper", "ask_manager", "renew", "read_logs"),
        silence=TryLater,
        recording="recording.json",
    )
