import pytest
from helpers import put_on_path

import anyjob
from anyjob.conformance import setting


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    setting("TESTBED_SLURM")
    monkeypatch.chdir(tmp_path)
    with anyjob.Service("slurm://", cancel_on_exit=True, poll_interval="3s", absence_grace="3s") as service:
        yield service


@pytest.fixture
def wrap(monkeypatch, tmp_path):
    """Puts scripts in front of Slurm's commands, to count calls or make faults."""
    return lambda **scripts: put_on_path(monkeypatch, tmp_path, **scripts)
