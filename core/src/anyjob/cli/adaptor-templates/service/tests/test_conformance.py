import os
import threading

from standin import Standin

from anyjob.conformance import *


@pytest.fixture
def target(tmp_path_factory):
    with Standin(tmp_path_factory.mktemp("standin")) as standin:
        threading.Thread(target=standin.serve_forever, args=[0.05]).start()
        url = os.environ.get("ACME_URL", f"acme://127.0.0.1:{standin.server_port}{standin.path}")
        yield Target(url, wire=("call",), recording="recording.json")
        standin.shutdown()
        standin.cancel(*standin.jobs)
