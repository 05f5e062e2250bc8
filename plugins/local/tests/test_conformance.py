from anyjob.conformance import *


@pytest.fixture
def target():
    return Target("local://")
