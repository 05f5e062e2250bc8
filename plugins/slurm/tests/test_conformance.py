from anyjob.conformance import *

pytestmark = pytest.mark.live


@pytest.fixture(params=["slurm://", "slurm+ssh://testbed-tcsh"])
def target(request):
    setting("TESTBED_SLURM")
    return Target(request.param, {"ssh_config": setting("TESTBED_SSH_CONFIG")} if "+ssh" in request.param else {})
