from anyjob.conformance import *

pytestmark = pytest.mark.live


@pytest.fixture(params=["testbed-bash", "testbed-tcsh", "testbed-zsh", "testbed-fish"])
def target(request):
    """Each of these logins prints banners, on both streams."""
    return Target(f"ssh://{request.param}", {"ssh_config": setting("TESTBED_SSH_CONFIG")}, shortest_limit="1s")
