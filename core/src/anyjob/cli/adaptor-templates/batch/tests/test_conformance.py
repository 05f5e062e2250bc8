import os
import shlex
import sys
from pathlib import Path

from anyjob.conformance import *


@pytest.fixture
def target(tmp_path_factory, monkeypatch):
    if "ACME_URL" not in os.environ:
        directory = tmp_path_factory.mktemp("standin")
        standin = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("standin.py"))])
        (directory / "acmectl").write_text(f'#!/bin/sh\nexec {standin} "$@"\n')
        (directory / "acmectl").chmod(0o755)
        monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
        monkeypatch.setenv("ACME_STANDIN", str(directory))
    return Target(os.environ.get("ACME_URL", "acme://"), recording="recording.json")
