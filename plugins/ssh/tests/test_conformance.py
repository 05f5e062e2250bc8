import os

from anyjob.conformance import *


@pytest.fixture(params=["testbed-bash", "testbed-tcsh", "testbed-zsh", "testbed-fish"])
def target(request):
    """Each of these logins prints banners, on both streams."""
    options = {"ssh_config": os.environ.get("TESTBED_SSH_CONFIG")}
    recording = "recording.json" if request.param == "testbed-bash" else None
    return Target(
        f"ssh://{request.param}", options, shortest_limit="1s", variable="TESTBED_SSH_CONFIG", recording=recording
    )
