"""Against the stand-in, with sandboxes on the test bed's real GridFTP server."""

from anyjob import TryLater
from anyjob.conformance import *


@pytest.fixture
def target(grid, request):
    # Each GridFTP login makes an RSA key, which is spent only on the tests that are about files or faults.
    if request.cls not in (TestLaunch, TestStaging, TestFaults, TestRecorded):
        request.getfixturevalue("played_gridftp")
    return Target(
        grid.url if grid else "cream://localhost/cream-fork-short",
        {"poll_interval": "1s"},
        variable="TESTBED_GRIDFTP",
        wire=("post", "fetch", "log"),
        recording="recording.json",
        scratch=str(grid.directory) if grid else "",
        silence=TryLater,
        live_output=False,
    )
