from anyjob.conformance import *

from .conftest import URL


@pytest.fixture
def target(request):
    if hasattr(request.function, "needs_no_program"):
        request.getfixturevalue("moto")
    return Target(URL, {"job_definition": "small", "poll_interval": "1s"}, wire=("call",), runs_programs=False)
