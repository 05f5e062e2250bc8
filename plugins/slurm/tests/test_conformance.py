import os

from anyjob.conformance import *


@pytest.fixture(params=["slurm://", "slurm+ssh://testbed-tcsh"])
def target(request):
    if "+ssh" in request.param:
        return Target(request.param, {"ssh_config": os.environ.get("TESTBED_SSH_CONFIG")}, variable="TESTBED_SLURM")
    return Target(request.param, variable="TESTBED_SLURM", recording="recording.json")
