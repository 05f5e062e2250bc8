import os
import tempfile

from anyjob import TryLater
from anyjob.conformance import *


@pytest.fixture
def target(request):
    return Target(
        os.environ.get("TESTBED_ARC", "arc://localhost"),
        # Each test has a store of its own, so a delegation would cost the service two RSA keys each time.
        {"delegate": request.cls.__name__ in ("TestFaults", "TestKeys", "TestRecorded"), "poll_interval": "3s"},
        variable="TESTBED_ARC",
        shortest_limit="2s",
        wire=("exchange",),
        silence=TryLater,
        recording="recording.json",
        scratch=tempfile.gettempdir(),
    )
