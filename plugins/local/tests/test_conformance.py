from anyjob.conformance import *


@pytest.fixture
def target():
    return Target("local://", shortest_limit="1s", recording="recording.json")
